#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "verify/report/formats.h"

namespace circlet::verify {
namespace {

using Json = nlohmann::ordered_json;

// JSON has no words for these.
Json number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <typename Item, typename Convert>
Json list_of(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

void add_place(Json& object, const Origin& origin) {
  object["module"] = origin.module_path;
  object["file"] = or_null(origin.file);
  object["line"] = origin.file.empty() ? Json() : Json(origin.line);
  object["code"] = or_null(origin.code);
}

Json blamed(const std::vector<Origin>& origins) {
  Json object = {{"source_nodes", list_of(origins, [](const Origin& origin) { return origin.node; })}};
  add_place(object, origins.empty() ? Origin() : origins.front());
  return object;
}

Json operator_json(const BlamedOperator& one) {
  const auto entry = [](const TraceEntry& step) { return Json{{"pass", step.pass}, {"place", step.place}}; };
  return {{"position", one.position}, {"op", one.op}, {"name", one.name}, {"trace", list_of(one.trace, entry)}};
}

Json picture_json(const ErrorPicture& picture) {
  // Three digits are more than a colour shows.
  const auto rounded = [](double cell) { return cell < 1e-3 ? 0.0 : std::round(cell * 1000) / 1000; };
  return {{"shape", picture.tensor_shape}, {"row_axes", picture.row_axes}, {"column_axes", picture.column_axes},
          {"rows", picture.rows},          {"columns", picture.columns},   {"cells", list_of(picture.cells, rounded)}};
}

Json finding_json(const Finding& finding, bool with_picture) {
  Json object = blamed(finding.source_nodes);
  object["check"] = check_name(finding.check);
  object["message"] = finding.message;
  object["fix"] = or_null(finding.fix);
  object["origins"] = list_of(finding.source_nodes, [](const Origin& origin) {
    Json entry = {{"node", origin.node}};
    add_place(entry, origin);
    return entry;
  });
  object["circle_operators"] = list_of(finding.operators, operator_json);
  object["probe"] = or_null(finding.probe);
  object["call"] = finding.call ? Json(*finding.call) : Json();
  object["on_samples"] = finding.on_samples;
  object["reached"] = finding.reached;
  object["times_noise"] = finding.worst ? number(finding.times_noise) : Json();
  object["worst_element"] = nullptr;
  if (const auto& worst = finding.worst) {
    object["worst_element"] = {{"index", worst->index},
                               {"expected", number(worst->expected)},
                               {"actual", number(worst->actual)},
                               {"noise", number(worst->noise)}};
  }
  object["waiver"] = or_null(finding.waiver);
  if (with_picture && finding.picture) object["picture"] = picture_json(*finding.picture);
  return object;
}

Json tensor_json(const TensorRow& row) {
  Json object = {{"node", row.source.node}, {"op", row.source_op}};
  add_place(object, row.source);
  object.update(Json{{"candidate_op", row.candidate_op},
                     {"candidate_tensor", row.candidate_name},
                     {"type", row.type},
                     {"error", number(row.error)},
                     {"noise", number(row.noise)},
                     {"noise_measured", row.noise_measured},
                     {"times_noise", number(row.times_noise)},
                     {"status", row.status}});
  return object;
}

Json segment_json(const SegmentSummary& segment, bool with_curve) {
  Json object = blamed(segment.source_nodes);
  object["evidence"] = evidence_name(segment.evidence);
  object["status"] = segment.status;
  // Five digits are more than a drawing shows.
  const auto rounded = [](double value) {
    return std::stod(fmt::format("{:.5g}", std::abs(value) < 1e-30 ? 0 : value));
  };
  if (with_curve && !segment.curve.empty()) {
    object["curve"] = list_of(segment.curve, [&](const CurvePoint& point) {
      return Json::array({rounded(point.at), rounded(point.expected), rounded(point.actual)});
    });
  }
  return object;
}

Json output_json(const OutputAccuracy& one) {
  Json object = {{"node", one.source.node}};
  for (std::size_t i = 0; i < kOutputMetrics.size(); ++i)
    object[std::string(kOutputMetrics[i].name)] = number(one.metrics[i]);
  object["calls"] = list_of(one.by_call, [](const OutputMetrics& call) {
    return Json{{"db", number(call[kDb])}, {"kl", number(call[kKl])}, {"top1", number(call[kTop1])}};
  });
  return object;
}

Json own_error_json(const LayerAccuracy& one) {
  Json object = {{"node", one.source.node},
                 {"candidate_op", one.op},
                 {"candidate_tensor", one.tensor},
                 {"type", one.type},
                 {"own_db", number(one.own_db)}};
  add_place(object, one.source);
  return object;
}

Json accuracy_json(const Accuracy& accuracy) {
  const auto layer = [&](const LayerAccuracy& one) {
    Json object = own_error_json(one);
    object.update(
        Json{{"gathered_db", number(one.gathered_db)}, {"clipped", one.clipped}, {"weights", or_null(one.weights)}});
    if (!accuracy.in_float16) return object;
    object["largest"] = one.largest ? number(*one.largest) : Json();
    object["headroom"] = one.largest ? number(highest_real(DType::Float16) / *one.largest) : Json();
    object["keep_in_float32"] = one.needs_float32;
    return object;
  };
  return {{"samples", accuracy.samples},
          {"layer_samples", accuracy.layer_samples},
          {"precision", accuracy.in_float16 ? "float16" : "float32"},
          {"db_if_kept", accuracy.db_if_kept ? number(*accuracy.db_if_kept) : Json()},
          {"outputs", list_of(accuracy.outputs, output_json)},
          {"layers", list_of(accuracy.layers, layer)}};
}

Json device_json(const DeviceSummary& device) {
  return {{"starts", device.starts},
          {"samples", device.accuracy.samples},
          {"outputs", list_of(device.accuracy.outputs, output_json)},
          {"layers", list_of(device.accuracy.layers, own_error_json)}};
}

Json report_json(const Report& report, bool with_pictures) {
  const auto finding = [&](const Finding& one) { return finding_json(one, with_pictures); };
  const auto warning = [](const Warning& one) {
    Json object = {{"kind", one.kind}, {"message", one.message}};
    object.update(blamed(one.source_nodes));
    return object;
  };
  const auto check = [&](const CheckSummary& one) {
    return Json{{"name", check_name(one.check)},
                {"passed", !report.failed(one.check)},
                {"compared", one.compared},
                {"times_noise", number(one.times_noise)}};
  };
  const auto probe = [](const ProbeSummary& one) {
    return Json{{"name", one.name},
                {"description", one.description},
                {"given", one.given},
                {"outcome", one.outcome},
                {"reason", or_null(one.reason)}};
  };
  return {{"version", kReportVersion},
          {"circlet", report.circlet_version},
          {"verdict", report.equivalent() ? "equivalent" : "different"},
          {"first_divergence", report.equivalent() ? Json() : finding_json(report.faults.front(), false)},
          {"source", report.source},
          {"candidate", report.candidate},
          {"seed", report.seed},
          {"single_call", report.single_call},
          {"checks", list_of(report.checks, check)},
          {"faults", list_of(report.faults, finding)},
          {"waived", list_of(report.waived, finding)},
          {"warnings", list_of(report.warnings, warning)},
          {"probes", list_of(report.probes, probe)},
          {"accuracy", report.accuracy ? accuracy_json(*report.accuracy) : Json()},
          {"device", report.device ? device_json(*report.device) : Json()},
          {"segments",
           list_of(report.segments, [&](const SegmentSummary& one) { return segment_json(one, with_pictures); })},
          {"tensors", list_of(report.tensors, tensor_json)}};
}

}  // namespace

std::string to_json(const Report& report) {
  return report_json(report, false).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string to_page_data(const Report& report) {
  std::string data;
  // Inside a script element, only "<" can end it or open a comment.
  for (const char character : report_json(report, true).dump(-1, ' ', true, Json::error_handler_t::replace)) {
    data += character == '<' ? std::string_view("\\u003c") : std::string_view(&character, 1);
  }
  return data;
}

}  // namespace circlet::verify

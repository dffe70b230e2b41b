#include "commands/inspect.h"

#include <map>
#include <nlohmann/json.hpp>

#include "commands/dialects.h"
#include "commands/signatures.h"
#include "runtime/core/error.h"
#include "runtime/io/arrays/arrays.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"
#include "runtime/ir/target_check.h"
#include "verify/port_names.h"

namespace circlet {
namespace {

using Json = nlohmann::ordered_json;

std::map<std::string, std::size_t> count_operators(const Model& model) {
  std::map<std::string, std::size_t> counts;
  for (const Graph& graph : model.graphs) {
    for (const Node& node : graph.nodes) ++counts[node.op];
  }
  return counts;
}

std::int64_t constant_bytes(const Model& model) {
  std::int64_t bytes = 0;
  for (const Graph& graph : model.graphs) {
    for (const Value& value : graph.values) {
      bytes += static_cast<std::int64_t>(stored_bytes(value.constant));
    }
  }
  return bytes;
}

std::string value_text(const Value& value) {
  std::string text = value.name + " " + value.type.text();
  if (is_quantized(value) && value.quantization->scales.size() == 1 && !value.quantization->zero_points.empty()) {
    text += fmt::format(" scale {} zero {}", value.quantization->scales[0], value.quantization->zero_points[0]);
  }
  return text;
}

std::string node_text(const Graph& graph, const Node& node) {
  std::string results;
  for (const ValueId id : node.outputs) results += (results.empty() ? "" : ", ") + value_text(graph.value(id));
  std::string arguments;
  for (const ValueId id : node.inputs) {
    arguments += (arguments.empty() ? "" : ", ") + (id == kNoValue ? "None" : graph.value(id).name);
  }
  for (const auto& [name, attribute] : node.attributes) {
    if (!attribute.is<Operand>())
      arguments += fmt::format("{}{}={}", arguments.empty() ? "" : ", ", name, attribute.text());
  }
  std::string text = "  " + printable(fmt::format("{} = {}({})", results, node.op, arguments)) + "\n";
  for (const Origin& origin : node.origins) text += "      from " + printable(origin.node + " " + origin.text()) + "\n";
  for (const TraceEntry& entry : node.trace)
    text += "      made by " + printable(entry.pass + " at " + entry.place) + "\n";
  return text;
}

Json values_json(const Graph& graph, std::span<const ValueId> ids) {
  Json list = Json::array();
  for (const ValueId id : ids) {
    if (id == kNoValue) {
      list.push_back(nullptr);
      continue;
    }
    const Value& value = graph.value(id);
    Json entry = {{"name", value.name}, {"dtype", dtype_name(value.type.dtype)}, {"shape", value.type.shape}};
    if (value.is_constant()) entry["constant"] = true;
    if (block_encoding(value) != nullptr) entry["stored_as"] = storage_name(value);
    if (is_quantized(value)) {
      entry["quantization"] = {{"scales", value.quantization->scales},
                               {"zero_points", value.quantization->zero_points},
                               {"axis", value.quantization->axis}};
    }
    list.push_back(std::move(entry));
  }
  return list;
}

Json node_json(const Graph& graph, const Node& node) {
  Json entry = {{"name", node.name},
                {"op", node.op},
                {"inputs", values_json(graph, node.inputs)},
                {"outputs", values_json(graph, node.outputs)},
                {"attributes", Json::object()},
                {"origins", Json::array()},
                {"trace", Json::array()}};
  for (const auto& [name, attribute] : node.attributes) entry["attributes"][name] = attribute.text();
  for (const Origin& origin : node.origins) {
    entry["origins"].push_back(
        {{"node", origin.node}, {"module", origin.module_path}, {"file", origin.file}, {"line", origin.line}});
  }
  for (const TraceEntry& step : node.trace) entry["trace"].push_back({{"pass", step.pass}, {"place", step.place}});
  return entry;
}

Json signature_json(const Model& model) {
  Json entry = {{"name", model.signature.key}, {"inputs", Json::object()}, {"outputs", Json::object()}};
  const Graph& graph = model.entry();
  for (const auto& [name, position] : model.signature.inputs)
    entry["inputs"][name] = values_json(graph, std::span(graph.inputs).subspan(position, 1))[0];
  for (const auto& [name, position] : model.signature.outputs)
    entry["outputs"][name] = values_json(graph, std::span(graph.outputs).subspan(position, 1))[0];
  return entry;
}

std::string describe_entry_point(const Model& model, bool nodes) {
  const Graph& entry = model.entry();
  std::string text = fmt::format("{}: {} graph, {} bytes of constants\n", printable(model.path),
                                 row_of(model.dialect).title, constant_bytes(model));
  const auto line = [&](std::string_view label, const std::string& content) {
    text += fmt::format("{:<9}{}\n", label, printable(content));
  };
  if (!model.description.empty()) line("made by", model.description);
  if (!model.signature.key.empty()) line("entry", model.signature.key);
  const auto ports = [&](std::string_view label, const verify::PortNames& names, const std::vector<ValueId>& ids) {
    for (std::size_t i = 0; i < names.tensors.size(); ++i)
      line(label, (names.name(i) == names.tensors[i] ? "" : names.name(i) + " = ") + value_text(entry.value(ids[i])));
  };
  ports("input", verify::inputs_of(model), entry.inputs);
  ports("output", verify::outputs_of(model), entry.outputs);
  for (const State& state : model.states)
    line("state", state.name + " " + entry.value(entry.inputs[state.input]).type.text());
  for (const std::string& note : model.notes) line("note", note);
  for (const Target target : kTargets) {
    if (model.dialect != Dialect::Circle) break;
    std::vector<TargetProblem> problems = check_target(target, model);
    for (const std::string& reason : file_refusals(target, model)) problems.push_back({.reason = reason});
    line(target_name(target), problems.empty() ? "runs it" : "cannot run it: " + problems.front().reason);
  }
  text += "operators\n";
  for (const auto& [op, count] : count_operators(model)) {
    const bool known = reference_kernels(model.dialect).find(op) != nullptr;
    text += fmt::format("{:>7}  {}{}\n", count, printable(op), known ? "" : "  (unsupported)");
  }
  for (std::size_t i = 0; nodes && i < model.graphs.size(); ++i) {
    text += fmt::format("graph {} {}\n", i, printable(model.graphs[i].name));
    for (const Node& node : model.graphs[i].nodes) text += node_text(model.graphs[i], node);
  }
  return text;
}

}  // namespace

std::string describe_model(const Model& model, bool nodes) {
  std::string text;
  for (const Model& each : entry_points(model)) text += (text.empty() ? "" : "\n") + describe_entry_point(each, nodes);
  return text;
}

std::string describe_model_as_json(const Model& model) {
  const Graph& entry = model.entry();
  Json report = {{"version", 1},
                 {"dialect", row_of(model.dialect).name},
                 {"description", model.description},
                 {"inputs", values_json(entry, std::span(entry.inputs).first(model.user_input_count()))},
                 {"outputs", values_json(entry, std::span(entry.outputs).first(model.user_output_count()))},
                 {"states", Json::array()},
                 {"constant_bytes", constant_bytes(model)},
                 {"operators", count_operators(model)},
                 {"notes", model.notes},
                 {"signatures", Json::array()},
                 {"graphs", Json::array()}};
  for (const Model& each : entry_points(model)) {
    if (!each.signature.key.empty()) report["signatures"].push_back(signature_json(each));
  }
  for (const State& state : model.states) report["states"].push_back(state.name);
  for (const Graph& graph : model.graphs) {
    Json nodes = Json::array();
    for (const Node& node : graph.nodes) nodes.push_back(node_json(graph, node));
    report["graphs"].push_back({{"name", graph.name}, {"nodes", std::move(nodes)}});
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void write_initial_state(const Model& model, const std::string& path) {
  std::vector<NamedArray> arrays;
  for (const State& state : model.states) {
    if (state.initial.defined() && state.keeper == Keeper::Caller)
      arrays.push_back({fmt::format("arr_{}", state.input), state.initial});
  }
  OutputFile file(path);
  write_npz(arrays, file);
  file.commit();
}

}  // namespace circlet

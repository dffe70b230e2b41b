#include "gate/records.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "commands/option_values.h"
#include "commands/version.h"
#include "runtime/core/error.h"

namespace circlet::gate {
namespace {

using Json = nlohmann::json;  // keeps keys sorted
using Strings = std::vector<std::string>;

std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json metrics_json(const Metrics& metrics) {
  Json object = Json::object();
  for (const auto& [metric, value] : metrics.values) {
    object[metric] = is_error(metric) ? Json(value) : Json(std::llround(value));
  }
  if (const auto& time = metrics.time) {
    object["timing"] = {{"machine", time->machine}, {"seconds", time->seconds}, {"noise", time->noise}};
  }
  return object;
}

Metrics metrics_from(const Json& object) {
  Metrics metrics;
  for (const char* metric : {"error", "error_over_calls", "float16_error", "device_error", "kl", "top1_missed",
                             "file_bytes", "memory_bytes", "operators"}) {
    if (object.contains(metric)) metrics.values[metric] = object.at(metric).get<double>();
  }
  if (const auto time = object.find("timing"); time != object.end()) {
    metrics.time = RunTime{time->at("machine"), time->at("seconds"), time->at("noise")};
  }
  return metrics;
}

// A file that people may have edited. The parser keeps no positions, so a line is found by looking for its key.
class Document {
 public:
  Document(const std::string& path, const char* kind, int version) : text_(Bytes::map_file(path).text()) {
    require(text_.find("\n<<<<<<< ") == std::string::npos, "has an unresolved merge conflict");
    refuse_repeated_keys();
    root_ = Json::parse(text_);
    require(!root_.contains("error"), "is from a run that ended without a verdict");
    require(root_.is_object() && root_.contains("version") && root_.contains("cases"), "is not {}", kind);
    require(root_["version"].is_number() && root_["version"] == version,
            "is not of version {}, the one that this Circlet reads", version);
  }

  const Json& root() const { return root_; }

  // `keys` lead to the object.
  void require_known(const Json& object, const Strings& known, Strings keys) const {
    if (!object.is_object()) fail(ErrorKind::BadInput, "line {}: an object must stand here", line_of(keys));
    for (const auto& item : object.items()) {
      if (std::find(known.begin(), known.end(), item.key()) != known.end()) continue;
      keys.push_back(item.key());
      fail(ErrorKind::BadInput, "line {}: {}", line_of(keys), unknown_key_message(item.key(), known));
    }
  }

  std::ptrdiff_t line_of(const Strings& keys) const {
    std::size_t place = 0;
    for (const std::string& key : keys) {
      const std::size_t found =
          std::min(text_.find(Json(key).dump(), place), text_.find(Json(key).dump(-1, ' ', true), place));
      if (found != std::string::npos) place = found;
    }
    return 1 + std::count(text_.begin(), text_.begin() + static_cast<std::ptrdiff_t>(place), '\n');
  }

 private:
  // A merge can leave both sides of a conflict, and the parser would silently keep the last.
  void refuse_repeated_keys() const {
    std::vector<std::set<std::string>> keys_of_open_objects;
    const Json nothing = Json::parse(text_, [&](int /*depth*/, Json::parse_event_t event, const Json& key) {
      if (event == Json::parse_event_t::object_start) keys_of_open_objects.emplace_back();
      if (event == Json::parse_event_t::object_end) keys_of_open_objects.pop_back();
      if (event == Json::parse_event_t::key && !keys_of_open_objects.back().insert(key.get<std::string>()).second) {
        fail(ErrorKind::BadInput, "has the key {} twice in one object; keep the one that is right", key.dump());
      }
      return event != Json::parse_event_t::object_end;  // the parser searches all that is kept, at each object
    });
  }

  std::string text_;
  Json root_;
};

// Without the library's "[json.exception.parse_error.101] ".
std::string cause_of(const Json::exception& error) {
  const std::string text = error.what();
  return text.substr(text.find("] ") + 2);
}

template <typename Read>
auto read_document(const std::string& path, const char* kind, int version, const Read& read) {
  return in_file(path, [&] {
    try {
      return read(Document(path, kind, version));
    } catch (const Json::exception& error) {
      throw Error(ErrorKind::BadInput, fmt::format("is not {}: {}", kind, cause_of(error)),
                  "It must be JSON, saved as UTF-8 and not as UTF-16.");
    }
  });
}

Json result_json(const CaseResult& result) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"name", result.name},
          {"source", result.source},
          {"candidate", or_null(result.candidate)},
          {"status", status_name(result.status)},
          {"message", result.message},
          {"details", result.details},
          {"notes", result.notes},
          {"metrics", metrics_json(result.metrics)},
          {"baseline", result.baseline ? metrics_json(*result.baseline) : Json()},
          {"former_name", or_null(result.former_name)},
          {"seconds", result.seconds},
          {"cached", result.cached}};
}

CaseResult result_from(const Json& object) {
  const auto text = [&](const char* key) { return object.at(key).is_null() ? "" : object.at(key).get<std::string>(); };
  CaseResult result{.name = text("name"),
                    .source = text("source"),
                    .candidate = text("candidate"),
                    .message = text("message"),
                    .details = text("details"),
                    .notes = object.at("notes").get<Strings>(),
                    .metrics = metrics_from(object.at("metrics")),
                    .former_name = text("former_name"),
                    .seconds = object.at("seconds"),
                    .cached = object.at("cached")};
  if (!object.at("baseline").is_null()) result.baseline = metrics_from(object.at("baseline"));
  // A status that is not known stays an error.
  for (int status = 0; status < static_cast<int>(Status::Error); ++status) {
    if (status_name(static_cast<Status>(status)) == text("status")) result.status = static_cast<Status>(status);
  }
  return result;
}

OptionValue option_from(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  return value.get<Strings>();
}

}  // namespace

std::string encode_job(Case one) {
  Json job = {{"circlet", version()}, {"folder", one.folder}, {"timeout", one.time_limit()}};
  job["to_beat"] = metrics_json({.time = one.time_to_beat});
  for (const Option& option : one.work_options()) {
    const OptionValue value = option_value(option);
    if (value == OptionValue(Strings()) || value == OptionValue(std::string())) continue;
    job["options"][option.name] = std::visit([](const auto& held) { return Json(held); }, value);
  }
  std::string bytes;
  Json::to_cbor(job, bytes);
  return bytes;
}

Case decode_job(std::string_view job) {
  try {
    const Json json = Json::from_cbor(job);
    const std::string sender = json.at("circlet");
    require(sender == version(), "the gate runs Circlet {}, but this worker runs {}", sender, version());
    Case one{.folder = json.at("folder"), .timeout = json.at("timeout").get<double>()};
    one.time_to_beat = metrics_from(json.at("to_beat")).time;
    const Options options = one.work_options();
    for (const auto& item : json.at("options").items())
      set_option(find_option(options, item.key()), option_from(item.value()));
    return one;
  } catch (const Json::exception& error) {
    fail(ErrorKind::BadInput, "this is not a job of the gate: {}", cause_of(error));
  }
}

std::string encode_outcome(const Outcome& outcome) {
  return dump({{"verdict", outcome.verdict},
               {"message", outcome.message},
               {"details", outcome.details},
               {"page", outcome.page},
               {"metrics", metrics_json(outcome.metrics)},
               {"seconds", outcome.seconds},
               {"notes", outcome.notes}});
}

std::optional<Outcome> decode_outcome(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    return Outcome{
        json.at("verdict"), json.at("message"), json.at("details"), json.at("page"), metrics_from(json.at("metrics")),
        json.at("seconds"), json.at("notes")};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string baseline_text(const Baseline& baseline) {
  Json cases = Json::object();
  for (const auto& [name, entry] : baseline) {
    cases[name] = metrics_json(entry.metrics);
    cases[name]["source"] = entry.source;
  }
  return dump({{"version", kBaselineVersion}, {"cases", cases}});
}

Baseline read_baseline(const std::string& path) {
  return read_document(path, "a baseline", kBaselineVersion, [](const Document& document) {
    const Json& cases = document.root().at("cases");
    require(cases.is_object(), "is not a baseline: its cases must be an object, with a key for each");
    document.require_known(document.root(), {"cases", "version"}, {});
    Baseline baseline;
    for (const auto& item : cases.items()) {
      const Json& entry = item.value();
      document.require_known(entry,
                             {"error", "error_over_calls", "float16_error", "device_error", "kl", "top1_missed",
                              "file_bytes", "memory_bytes", "operators", "source", "timing"},
                             {"cases", item.key()});
      if (entry.contains("timing")) {
        document.require_known(entry["timing"], {"machine", "noise", "seconds"}, {"cases", item.key(), "timing"});
      }
      try {
        baseline[item.key()] = {entry.at("source"), metrics_from(entry)};
      } catch (const Json::exception& error) {
        fail(ErrorKind::BadInput, "line {}: in this entry, {}", document.line_of({"cases", item.key()}),
             cause_of(error));
      }
    }
    return baseline;
  });
}

std::string to_json(const GateReport& report) {
  constexpr const char* kVerdicts[] = {"passed", "failed", "none"};
  Json cases = Json::array();
  for (const CaseResult& result : report.cases) cases.push_back(result_json(result));
  return dump({{"version", kGateReportVersion},
               {"circlet", report.circlet_version},
               {"verdict", kVerdicts[report.exit_status()]},
               {"suite", report.suite},
               {"digest", report.digest},
               {"shard", {{"index", report.shard.index}, {"count", report.shard.count}}},
               {"cases", cases}});
}

GateReport read_report(const std::string& path) {
  return read_document(path, "a JSON report of the gate", kGateReportVersion, [](const Document& document) {
    const Json& root = document.root();
    GateReport report{root.at("suite"),
                      root.at("circlet"),
                      root.at("digest"),
                      {root.at("shard").at("index"), root.at("shard").at("count")}};
    require(report.shard.index >= 1 && report.shard.index <= report.shard.count, "names a shard that cannot be");
    for (const Json& result : root.at("cases")) report.cases.push_back(result_from(result));
    return report;
  });
}

}  // namespace circlet::gate

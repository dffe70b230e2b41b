#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace circlet::gate {

// Whether the metric is an error of the outputs. The others are counts, and the time.
inline bool is_error(std::string_view metric) {
  return metric.find("error") != std::string_view::npos || metric == "kl" || metric == "top1_missed";
}

struct RunTime {
  std::string machine;  // times are compared only where this is equal
  double seconds = 0;
  double noise = 0;  // in seconds: how far the measurements lay apart
};

// What a baseline holds of a case. Less is better for each.
struct Metrics {
  std::map<std::string, double> values;  // the errors, "file_bytes", "memory_bytes" and "operators"
  std::optional<RunTime> time;
};

// What a worker finds.
struct Outcome {
  enum class Verdict { Equivalent, Different, Unsupported, None };

  Verdict verdict = Verdict::None;
  std::string message;  // one line
  std::string details, page;
  Metrics metrics;
  double seconds = 0;
  std::vector<std::string> notes;  // what went unchecked
};

enum class Status { Passed, Fixed, Dropped, KnownFailure, Different, Regressed, Missing, Error };

struct CaseResult {
  std::string name, source, candidate;
  Status status = Status::Error;
  std::string message, details;
  std::vector<std::string> notes;
  Metrics metrics;
  std::optional<Metrics> baseline;
  std::string former_name;  // of the baseline's entry, if it had another
  double seconds = 0;
  bool cached = false;
  std::string page;  // not kept in the JSON

  bool fails() const { return status >= Status::Different; }
  bool is_equivalent() const { return status <= Status::Fixed || status == Status::Regressed; }
};

struct Shard {
  std::size_t index = 1, count = 1;
};

struct GateReport {
  std::string suite, circlet_version;
  std::string digest;  // of the names and settings of all the suite's cases, so that only shards of one suite merge
  Shard shard;
  std::vector<CaseResult> cases;  // by name
  bool has_recorded = false;      // its results have become the baseline

  std::size_t count(Status status) const;
  int exit_status() const;
};

std::string_view status_name(Status status);  // "known_failure"
std::string metric_text(const std::string& metric, double value);

std::string to_terminal(const GateReport& report);
std::string to_junit(const GateReport& report);
std::string to_markdown(const GateReport& report);
// Links the pages that `pages` names, by case.
std::string to_html(const GateReport& report, const std::map<std::string, std::string>& pages = {});

}  // namespace circlet::gate

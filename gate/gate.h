#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gate/baseline.h"
#include "gate/cache.h"

namespace circlet::gate {

// What to do with a report, whether it comes from a run or from merging shards.
struct ReportSettings {
  std::string baseline;
  bool update = false;
  std::string junit, json, markdown, html;

  Options options();
  std::vector<std::string> files() const { return {junit, json, markdown, html}; }
};

struct GateSettings {
  ReportSettings reports;
  std::string shard, cache, machine;
  std::int64_t jobs = 0;
  std::optional<double> timeout;
  bool timing = false;

  Options options();
};

// One run of a suite. run_here() does the work in local processes. A caller with other means instead hands each of
// jobs() to run_jobs() wherever it likes, and each outcome to complete().
class Gate {
 public:
  using Listener = std::function<void(const std::string& line)>;  // told as each case ends

  // `program` is the circlet command.
  Gate(const std::string& suite, GateSettings settings, std::string program, Listener listener = {});

  // Of the cases that the cache did not settle. Those from untimed_jobs() on are timed, and must run alone.
  const std::vector<std::string>& jobs() const { return jobs_; }
  std::size_t untimed_jobs() const { return untimed_jobs_; }
  void complete(std::size_t job, Outcome outcome);
  void run_here();

  // Updates the baseline and writes the reports, as the settings ask.
  GateReport finish();

 private:
  void choose_cases(std::vector<Case> all, const Baseline& baseline);
  void conclude(std::size_t position, Outcome outcome);

  GateSettings settings_;
  std::string program_;
  Listener listener_;
  Cache cache_{"", ""};
  bool has_baseline_ = false;
  GateReport report_;  // its first results are those of `cases_`
  std::vector<Case> cases_;
  std::vector<std::string> keys_;  // by case
  std::vector<std::string> jobs_;
  std::vector<std::size_t> case_of_job_;
  std::size_t untimed_jobs_ = 0, concluded_ = 0;
};

// One report from the JSON reports of all the shards of a suite. Updates and writes as the settings ask.
GateReport merge_reports(const std::vector<std::string>& paths, const ReportSettings& settings);

}  // namespace circlet::gate

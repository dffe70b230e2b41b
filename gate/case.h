#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "commands/verify.h"
#include "gate/report.h"
#include "runtime/core/limits.h"

namespace circlet::gate {

// One pair of models to check. Its paths are relative to `folder`, so that no result depends on where the suite lies.
struct Case {
  std::string folder;

  std::string source, candidate;
  VerifySettings verify;
  Limits bounds = limits();
  bool timing = false;
  std::string machine;
  std::optional<RunTime> time_to_beat;  // from the baseline, slack included

  std::string name, known_failure;
  std::optional<double> timeout;
  std::vector<std::string> slack, exclude;

  Options work_options();  // those on which the worker's result depends
  Options options();       // all that a suite may set

  double time_limit() const { return timeout.value_or(600); }
  // By metric: the share of its baseline by which it may grow.
  std::map<std::string, double> parsed_slack() const;
  // Throws if the settings are wrong whatever the files hold.
  void validate() const;
};

// Whether an option names a file that the case writes, rather than one that it reads.
bool is_written(const Option& option);
// The paths that an option holds: none unless it is one that takes paths.
std::vector<std::string*> paths_in(const Option& option);

}  // namespace circlet::gate

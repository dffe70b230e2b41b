#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gate/case.h"
#include "gate/report.h"

namespace circlet::gate {

struct BaselineEntry {
  std::string source;
  Metrics metrics;
};

using Baseline = std::map<std::string, BaselineEntry>;  // by case

// The name of each case's entry, or an empty one. A case without an entry of its own takes over one with the same
// source that no case claims, so that renaming a candidate does not lose its history. Where that would leave a case
// without one, the entries stay unclaimed, and so fail the gate as missing.
std::vector<std::string> match_entries(const std::vector<Case>& cases, const Baseline& baseline);

// Holds an equivalent result against its `baseline`, and says what got worse or much better.
void compare_with_baseline(CaseResult& result, const std::map<std::string, double>& slack);

// Records the equivalent cases, drops the missing ones, and leaves every other entry as it is in the file right now.
// The report then counts what was recorded as accepted. If `before_writing` throws, nothing is.
void update_baseline(const std::string& path, GateReport& report, const std::function<void()>& before_writing);

}  // namespace circlet::gate

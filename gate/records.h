#pragma once

#include <string>

#include "gate/baseline.h"

// Everything that the gate writes in order to read it again.
namespace circlet::gate {

inline constexpr int kBaselineVersion = 1;
inline constexpr int kGateReportVersion = 1;

// All that a worker needs to know of a case, for a worker of this very version of Circlet. Binary, since a path need
// not be UTF-8.
std::string encode_job(Case one);
Case decode_job(std::string_view job);

std::string encode_outcome(const Outcome& outcome);
std::optional<Outcome> decode_outcome(std::string_view text);  // nothing if it is damaged

std::string baseline_text(const Baseline& baseline);
Baseline read_baseline(const std::string& path);

std::string to_json(const GateReport& report);
GateReport read_report(const std::string& path);

}  // namespace circlet::gate

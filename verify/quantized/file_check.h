#pragma once

#include <functional>

#include "verify/quantized/lint.h"
#include "verify/report.h"

namespace circlet::verify {

// The source's nodes that an operator of the candidate's entry graph stands for, going by the values.
using OperatorBlame = std::function<std::vector<Origin>(std::size_t node)>;

// Reports what the lint found. An operator is blamed by its recorded origins where the source has those nodes, and
// otherwise by `by_values`, if that is given.
void report_lint(const std::vector<LintItem>& items, const Model& source, const Model& candidate,
                 const OperatorBlame& by_values, const std::map<std::string, std::string>& waivers, Report& report);

}  // namespace circlet::verify

#pragma once

#include <functional>
#include <map>

#include "verify/quantized/lint.h"
#include "verify/report.h"

namespace circlet::verify {

// The source's nodes that an operator of the candidate's entry graph stands for, going by the values.
using OperatorBlame = std::function<std::vector<Origin>(std::size_t node)>;

// Blames an operator by its recorded origins where the source has those nodes, and otherwise by `by_values`, if that is
// given.
class OperatorOrigins {
 public:
  OperatorOrigins(const Model& source, const Model& candidate, OperatorBlame by_values);

  std::vector<Origin> of(std::size_t position, std::size_t graph = 0) const;

 private:
  const Model& candidate_;
  OperatorBlame by_values_;
  std::map<std::string_view, const Node*> source_nodes_;
};

// Reports what the lint found.
void report_lint(const std::vector<LintItem>& items, const Model& source, const Model& candidate,
                 const OperatorBlame& by_values, const std::map<std::string, std::string>& waivers, Report& report);

}  // namespace circlet::verify

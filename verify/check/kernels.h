#pragma once

#include <map>
#include <optional>
#include <set>

#include "runtime/exec/replanner.h"
#include "verify/probe/probe.h"
#include "verify/side.h"

namespace circlet::verify {

// Runs a model on its fast kernels, and can hold each fast step against the reference on the same inputs. A failure
// blames a kernel.
class FastRun {
 public:
  FastRun(const Subject& subject, Parallel& parallel, Report& report);

  // The outputs, as reals; nothing if the model fails in float32.
  std::optional<std::vector<Tensor>> run(const std::vector<Tensor>& inputs, const Probe& probe, bool checks_steps);

 private:
  using Values = std::map<ValueId, Tensor>;

  void advance_checked(Execution& execution, const Probe& probe);
  // The step's nodes on the reference kernels, in float64. Returns the most terms in any sum.
  std::int64_t evaluate(const Step& step, Values& values, Observer* observer) const;
  void compare(const Step& step, const Values& operands, const Values& expected, std::int64_t terms,
               const Execution& execution, const Probe& probe);
  Finding& add_fault(const Step& step, const Probe& probe, const std::string& what);

  Side side_;
  Report& report_;
  Replanner executions_;
  std::set<std::size_t> faulty_;  // by first node
};

}  // namespace circlet::verify

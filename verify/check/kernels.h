#pragma once

#include <optional>
#include <set>

#include "runtime/exec/replanner.h"
#include "verify/part.h"
#include "verify/probe/probe.h"

namespace circlet::verify {

// Runs a model on its fast kernels, and can hold each fast step against the reference on the same inputs. A failure
// blames a kernel.
class FastRun {
 public:
  FastRun(const Subject& subject, bool runs_once, Parallel& parallel, Report& report);

  // The outputs, as reals; nothing if the model fails in float32.
  std::optional<std::vector<Tensor>> run(const std::vector<Tensor>& inputs, const Probe& probe, bool checks_steps);

 private:
  void advance_checked(Execution& execution, const Probe& probe);
  void compare(const Step& step, Part& part, const std::vector<Tensor>& operands, const std::vector<Tensor>& expected,
               const Execution& execution, const Probe& probe);
  Finding& add_fault(const Step& step, const Probe& probe, const std::string& what);

  Side side_;
  Report& report_;
  Replanner executions_;
  std::set<std::size_t> faulty_;  // by first node
};

}  // namespace circlet::verify

#pragma once

#include <map>
#include <memory>
#include <string>

#include "commands/dialects.h"
#include "runtime/exec/schedule.h"

namespace circlet {

// Circlet's kernels, with those that a user of the library has added.
class KernelSet {
 public:
  static constexpr std::string_view kUserKernelName = "user";  // as Step::kernel

  static std::shared_ptr<const KernelSet> builtin();

  // Says what an operator means. Throws if Circlet has a reference of its own, which a verdict must be able to rely on.
  void add_reference(const std::string& op, Kernel::Run run);
  // Runs the operator's nodes in the entry graph in place of the fast kernels. The reference stays, to check it.
  void add_tuned(const std::string& op, Kernel::Run run);

  const KernelTable& references(Dialect dialect) const;
  Planner planner() const;
  Planner lean_planner() const;  // for a single run, if there is one

 private:
  std::map<Dialect, KernelTable> extended_;  // empty until a reference is added
  std::map<std::string, Kernel::Run> tuned_;
};

// A node's results from a user's kernel, as the graph declares them: floats are rounded only if `rounds`. Throws
// Unsupported, never an error that could be taken for the model's own, if they do not fit.
std::vector<Tensor> as_declared(const Call& call, std::vector<Tensor> results, bool rounds);

}  // namespace circlet

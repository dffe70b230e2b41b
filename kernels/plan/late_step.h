#pragma once

#include <optional>

#include "kernels/plan/in_place.h"
#include "kernels/plan/program.h"
#include "runtime/exec/execution.h"
#include "runtime/ir/cut.h"

namespace circlet::plan {

// A node whose sizes follow from data. It is planned alone once they are known, and again whenever they change.
class LateStep {
 public:
  // For a node that planning has left to its reference.
  static bool suits(const Program& program, const InPlaceHazards& hazards, const Node& node);

  LateStep(const Program& program, std::size_t position);

  const Cut& cut() const { return cut_; }
  // `step` is the one that is running, and learns which kernel has done its work.
  void run(const FastCall& call, Step& step);

 private:
  bool is_planned_for(std::span<const Tensor> operands) const;
  void plan(std::span<const Tensor> operands, Parallel& parallel);

  Cut cut_;
  CutModel alone_;
  const KernelTable& kernels_;
  std::vector<bool> is_fixed_;  // By operand: its content is the same in every run.
  std::vector<Facts> facts_;
  Parallel* parallel_ = nullptr;
  std::optional<Execution> execution_;
};

}  // namespace circlet::plan

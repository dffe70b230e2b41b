#include "kernels/plan/planner.h"

#include <stdexcept>

#include "kernels/fast/isa.h"
#include "kernels/plan/emit.h"
#include "kernels/plan/fusion.h"
#include "kernels/plan/program.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

Schedule plan_with(plan::Packing packing, const Model& model, const KernelTable& kernels,
                   std::span<const TensorType> inputs, Parallel& parallel) {
  try {
    fast::active_isa();
  } catch (const std::invalid_argument& refusal) {
    throw Error(ErrorKind::BadInput, refusal.what());
  }
  plan::Program program = plan::read_program(model, kernels, inputs, parallel);
  plan::fuse(program);
  return plan::emit(program, parallel, packing);
}

}  // namespace

Schedule plan_fast(const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                   Parallel& parallel) {
  return plan_with(plan::Packing::kAhead, model, kernels, inputs, parallel);
}

Schedule plan_lean(const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                   Parallel& parallel) {
  return plan_with(plan::Packing::kInEachRun, model, kernels, inputs, parallel);
}

}  // namespace circlet

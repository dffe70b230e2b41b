#include "kernels/plan/planner.h"

#include <stdexcept>

#include "kernels/fast/isa.h"
#include "kernels/plan/emit.h"
#include "kernels/plan/fusion.h"
#include "kernels/plan/program.h"
#include "runtime/core/error.h"

namespace circlet {

Schedule plan_fast(const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                   Parallel& parallel) {
  try {
    fast::active_isa();
  } catch (const std::invalid_argument& refusal) {
    throw Error(ErrorKind::BadInput, refusal.what());
  }
  plan::Program program = plan::read_program(model, kernels, inputs, parallel);
  plan::fuse(program);
  return plan::emit(program, parallel);
}

}  // namespace circlet

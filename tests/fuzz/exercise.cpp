#include "tests/fuzz/exercise.h"

#include <algorithm>

#include "kernels/plan/planner.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"

namespace circlet::fuzz {
namespace {

std::vector<Tensor> inputs_for(const Model& model) {
  if (model.sample_inputs.size() == model.user_input_count()) return model.sample_inputs;
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < model.user_input_count(); ++i) {
    TensorType type = model.entry().value(model.entry().inputs[i]).type;
    std::replace(type.shape.begin(), type.shape.end(), kDynamic, std::int64_t{3});
    Tensor& input = inputs.emplace_back(Tensor::zeros(type.dtype, type.shape));
    for (std::int64_t at = 0; at < std::min<std::int64_t>(input.size(), 64); ++at) input.set_integer(at, (at + 1) % 2);
  }
  return inputs;
}

}  // namespace

void stage(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
  }
}

void run_on_both_kernel_sets(const Model& model, const KernelTable& reference) {
  const std::vector<Tensor> inputs = inputs_for(model);
  stage([&] { Session(model, reference).call(inputs); });
  stage([&] { Session(model, reference, plan_fast).call(inputs); });
}

}  // namespace circlet::fuzz

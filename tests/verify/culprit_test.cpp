#include "commands/kernel_set.h"
#include "commands/load.h"
#include "kernels/plan/planner.h"
#include "runtime/io/arrays/arrays.h"
#include "tests/verify/support.h"

namespace circlet::verify {
namespace {

// The real plan, but each step that holds a GELU gets one element slightly wrong.
Schedule plan_with_wrong_gelu(const Model& model, const KernelTable& kernels, std::span<const TensorType> types,
                              Parallel& parallel) {
  Schedule schedule = plan_fast(model, kernels, types, parallel);
  for (Step& step : schedule.steps) {
    if (!step.fast || step.nodes.empty() || model.entry().nodes[step.nodes.back()].op != "GELU") continue;
    step.fast = [right = step.fast](const FastCall& call) {
      right(call);
      call.outputs[0]->mutable_values<float>().back() += 1e-3F;
    };
  }
  return schedule;
}

TEST(Culprit, IsTheKernelWhenAFastKernelIsWrong) {
  const Model source = demo_model();
  const Model candidate = conversion_of(source);
  const Report report = verify({source, reference_kernels(Dialect::Aten), plan_fast},
                               {candidate, reference_kernels(Dialect::Circle), plan_with_wrong_gelu}, {});
  ASSERT_EQ(report.faults.size(), 1U) << report;
  EXPECT_EQ(report.faults[0].check, Check::Kernels);
  EXPECT_EQ(report.faults[0].operators.back().op, "GELU");
}

TEST(Culprit, IsTheModelWhenItCancels) {
  const Report report = check(program("cancelling"), conversion_of(program("cancelling")));
  EXPECT_TRUE(report.equivalent()) << report;
  EXPECT_TRUE(warns(report, "ill_conditioned"));
  EXPECT_FALSE(warns(check(demo_model(), conversion_of(demo_model())), "ill_conditioned"));
}

TEST(Culprit, IsTheDeviceWhenRecordedOutputsAreOff) {
  const Model source = demo_model();
  const Model candidate = conversion_of(source);
  Tensor recorded = read_arrays("examples/demo/expected.npz")[0].tensor.clone();  // PyTorch's own float32 results
  Settings settings = with_inputs(source.sample_inputs);
  settings.device_outputs = {recorded};
  EXPECT_TRUE(check(source, candidate, settings).equivalent());

  for (float& element : recorded.mutable_values<float>()) element *= 1.001F;
  const Report report = check(source, candidate, settings);
  EXPECT_TRUE(report.failed(Check::Device));
  EXPECT_FALSE(report.failed(Check::Conversion));

  settings.device_outputs = {recorded.reshaped({recorded.size()})};
  EXPECT_TRUE(check(source, candidate, settings).failed(Check::Device));
}

}  // namespace
}  // namespace circlet::verify

#include "verify/bounds/bounds.h"

#include "commands/kernel_set.h"
#include "commands/load.h"
#include "runtime/exec/session.h"
#include "tests/converter/sketch.h"
#include "tests/support/recorded_programs.h"
#include "tests/verify/random_programs.h"
#include "tests/verify/support.h"
#include "verify/match/source_prints.h"

namespace circlet::verify {
namespace {

// A model with its bounds, at the sizes of some inputs.
struct Bounded {
  Bounded(const Model& model, const std::vector<Tensor>& inputs)
      : opened(model, reference_kernels(model.dialect), false),
        side(opened, Parallel::serial()),
        finder(side, inputs, settings) {}

  void expect_inside(const std::vector<Tensor>& inputs) {
    for (Stepper run(side, inputs, false); !run.done();) {
      for (const ValueId id : side.node(run.advance()).outputs) {
        if (!side.holds_data(id) || side.is_shaped_by_data(id)) continue;
        const std::vector<double> values = run.read(id).to_reals();
        const Bounds bounds = finder.of(id);
        for (std::size_t i = 0; i < values.size(); ++i) {
          const Interval range = bounds.at(static_cast<std::int64_t>(i));
          const double beyond = std::max(range.lowest - values[i], values[i] - range.highest);
          // Runs keep every bit, and a state is rounded between calls.
          ASSERT_FALSE(beyond > 1e-6 * std::abs(values[i]) + 1e-12)
              << side.graph().value(id).name << " is " << values[i] << ", outside " << range.lowest << " to "
              << range.highest;
        }
      }
    }
  }

  Settings settings;
  OpenedModel opened;
  Side side;
  BoundsFinder finder;
};

TEST(Bounds, HoldTheValuesOfRandomPrograms) {
  const auto first = static_cast<std::uint64_t>(number_from("CIRCLET_SEED", 0));
  for (std::uint64_t seed = first; seed < first + number_from("CIRCLET_PROGRAMS", 30); ++seed) {
    SCOPED_TRACE(fmt::format("CIRCLET_SEED={}", seed));
    const Model model =
        RandomProgram(seed, seed % 2 == 0 ? RandomProgram::Edit::None : RandomProgram::Edit::Right).model;
    std::mt19937_64 random(seed);
    Session session(model, reference_kernels(Dialect::Aten), {}, {});
    Bounded bounded(model, session.graph_inputs(random_inputs(random)));
    for (int call = 0; call < 6; ++call) {
      const std::vector<Tensor> inputs = random_inputs(random);
      bounded.expect_inside(session.graph_inputs(inputs));
      session.call(inputs);
    }
  }
}

TEST(Bounds, HoldTheValuesOfRecordedProgramsAndTheirConversions) {
  for (const std::string& name : circlet::testing::program_names()) {
    SCOPED_TRACE(name);
    const Model source = load_model(circlet::testing::kPrograms + name + "/model.pt2");
    const Session session(source, reference_kernels(Dialect::Aten), {}, {});
    const std::vector<Tensor> inputs = session.graph_inputs(source.sample_inputs);
    Bounded(source, inputs).expect_inside(inputs);
    const Model converted = conversion_of(source);
    Report unused;
    const std::vector<Tensor> fed = Boundary(source, converted, {}, unused).candidate_inputs(inputs, converted.entry());
    Bounded(converted, fed).expect_inside(fed);
  }
}

// A normalised row of n elements has the length sqrt(n), so its product with w is at most |w| sqrt(n). Intervals alone
// would allow the sum of |w| times that.
TEST(Bounds, FollowARowsLengthThroughAProduct) {
  circlet::testing::Sketch sketch;
  const ValueId row =
      sketch.add("aten.rms_norm.default", {1, 16}, {sketch.input({1, 16})}, {{"normalized_shape", Shape{16}}});
  const ValueId weights = sketch.constant(Tensor::full(DType::Float32, {1, 16}, Scalar::real(0.5)));
  const ValueId product = sketch.add("aten.linear.default", {1, 1}, {row, weights});
  Bounded bounded(sketch.finish({product}), {Tensor::zeros(DType::Float32, {1, 16})});
  EXPECT_NEAR(bounded.finder.of(row).at(0).highest, 4, 1e-6);
  EXPECT_NEAR(bounded.finder.of(product).at(0).lowest, -8, 1e-6);
}

}  // namespace
}  // namespace circlet::verify

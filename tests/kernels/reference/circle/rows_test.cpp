// Holds each operator's row to its reference kernel.

#include <algorithm>
#include <cmath>

#include "runtime/ir/circle_operator.h"
#include "tests/support/one_node.h"

namespace circlet {
namespace {

TEST(Rows, EveryKernelHasOneAndEveryRowHasAKernel) {
  const std::vector<std::string_view> names = circle_operator_names();
  EXPECT_EQ(std::vector<std::string>(names.begin(), names.end()), circle_reference().operators());
}

TEST(Rows, AFusedActivationVoidsTheForm) {
  const Traits& traits = circle_reference().at("ADD").traits;
  EXPECT_EQ(traits.form_of({.attributes = {{"fused_activation_function", "NONE"}}}), Form::Additive);
  EXPECT_EQ(traits.form_of({.attributes = {{"fused_activation_function", "RELU"}}}), Form::Other);
}

// From `turn` outwards, on one side of it.
std::vector<double> sweep(double turn, double side) {
  std::vector<double> points;
  for (double step = 1e-3; step < 1e3; step *= 1.1) points.push_back(turn + side * step);
  return points;
}

void expect_form_holds(const std::string& op, const Traits& traits, std::vector<double> results) {
  std::erase_if(results, [](double y) { return std::isnan(y); });
  for (const double y : results) EXPECT_TRUE(y >= traits.lowest && y <= traits.highest) << op << " gives " << y;
  if (traits.form < Form::Monotone || traits.form > Form::Casts) return;
  EXPECT_TRUE(std::is_sorted(results.begin(), results.end()) || std::is_sorted(results.rbegin(), results.rend())) << op;
}

TEST(Rows, ElementwiseFormsAndRangesHoldOnFloats) {
  const Attributes options{{"alpha", -0.5}, {"min", -1.0}, {"max", 2.0}, {"num_bits", 8}};
  std::size_t sweeps = 0;
  for (const std::string& op : circle_reference().operators()) {
    const CircleOperator& row = circle_operator(op);
    const bool is_unary = row.operands.family == Family::Unary;
    if (!is_unary && row.operands.family != Family::Broadcasts) continue;
    EXPECT_TRUE(is_elementwise(row.traits.form)) << op;
    for (const double side : {-1, 1}) {
      const std::vector<double> points = sweep(row.traits.turn, side);
      const Tensor x = reals({std::ssize(points)}, points), other = reals({}, {-3});
      using Orders = std::vector<std::vector<Tensor>>;
      for (const auto& operands : is_unary ? Orders{{x}} : Orders{{x, other}, {other, x}}) {
        try {
          expect_form_holds(op, row.traits, run_node(op, operands, options).to_reals());
          ++sweeps;
        } catch (const Error&) {  // it takes no floats
        }
      }
    }
  }
  EXPECT_GT(sweeps, 100U);
}

}  // namespace
}  // namespace circlet

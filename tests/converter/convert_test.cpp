// Refusals, training information, stripping, and the accuracy of composed functions.
#include "converter/convert.h"

#include <gtest/gtest.h>

#include <cmath>

#include "converter/source/source_passes.h"
#include "kernels/reference/circle/circle_reference.h"
#include "runtime/exec/session.h"
#include "tests/converter/sketch.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

TEST(Convert, ListsEveryNodeThatItRefuses) {
  Sketch s;
  const ValueId x = s.add("aten.exp.default", {4}, {s.add("vendor.first.default", {4}, {s.input({4})})});
  s.add("vendor.unread_.default", {4}, {x});
  const Model& source = s.finish({s.add("aten.dropout.default", {4}, {x}, {{"p", 0.5}, {"train", true}})});
  for (const char* words :
       {"3 nodes", "vendor.first", "sketch.py:1", "vendor.unread_", "sketch.py:3", "random", "sketch.py:4"}) {
    expect_error(ErrorKind::Unsupported, words, [&] { convert(source, {}); });
  }
}

TEST(Convert, RefusesAnArgumentThatNoLoweringReads) {
  Sketch s;
  const Model& source = s.finish({s.add("aten.exp.default", {4}, {s.input({4})}, {{"base", 2}})});
  expect_error(ErrorKind::Unsupported, "base=2", [&] { convert(source, {}); });
}

TEST(Convert, RemovesTrainingInformationFromACopy) {
  Sketch s;
  const ValueId weights = s.weights({4});
  s.graph().value(weights).aten = {.requires_grad = true, .is_parameter = true};
  const ValueId kept = s.add("aten.dropout.default", {4}, {s.input({4})}, {{"p", 0.5}, {"train", false}});
  const Model& source = s.finish({s.add("aten.mul.Tensor", {4}, {kept, weights})});
  const Model cleaned = converter::without_training_information(source);
  EXPECT_EQ(operators_of(cleaned), "aten.mul.Tensor");
  for (const Value& value : cleaned.entry().values) EXPECT_FALSE(value.aten.requires_grad || value.aten.is_parameter);
  EXPECT_EQ(operators_of(source), "aten.dropout.default aten.mul.Tensor");
  EXPECT_TRUE(source.entry().value(weights).aten.requires_grad);
}

TEST(Convert, StrippingKeepsOnlyTheBoundarysNames) {
  Sketch s;
  const Model& source = s.finish({s.convolution(s.input({1, 2, 4, 4}), 3)});
  const Model model = convert_faithfully(source, {.strip = true});
  for (const Node& node : model.entry().nodes)
    EXPECT_TRUE(node.origins.empty() && node.trace.empty() && node.name.empty());
  std::string names;
  for (const Value& value : model.entry().values) names += value.name;
  EXPECT_EQ(names, "input_0node_1");
}

TEST(Convert, WritesReachEveryViewOfTheirStorage) {
  Sketch s;
  const ValueId base = s.add("aten.exp.default", {3, 3}, {s.input({3, 3})});
  const ValueId row = s.add("aten.select.int", {3}, {base}, {{"dim", 0}, {"index", 1}});
  const ValueId before = s.add("aten.neg.default", {3}, {row});
  s.add("aten.mul_.Tensor", {3}, {s.add("aten.diagonal.default", {3}, {base}), s.input({3})});
  s.add("aten.add_.Tensor", {3}, {row, before});
  convert_faithfully(s.finish({base, row, before}));
}

// Depth must not turn into recursion, nor one busy value into quadratic work.
TEST(Convert, TakesALongChain) {
  constexpr std::size_t kLength = 20'000;
  Sketch s;
  const ValueId x = s.input({2, 3});
  ValueId last = x;
  for (std::size_t i = 0; i < kLength; ++i) last = s.add("aten.add.Tensor", {2, 3}, {last, x});
  EXPECT_EQ(convert(s.finish({last}), {}).model.entry().nodes.size(), kLength);
}

struct Function {
  const char* name;
  double (*exact)(double);
};

class ComposedFunction : public ::testing::TestWithParam<Function> {};

// In float32 and element by element, so that a form that cancels near zero or overflows far from it fails.
TEST_P(ComposedFunction, KeepsItsRelativeAccuracy) {
  std::vector<double> points{0, 1, -1, 0.5, 0.9999, 1.0001, 88.9, -88.9};
  for (double magnitude = 1e-30; magnitude < 1e30; magnitude *= 1.37)
    points.insert(points.end(), {magnitude, -magnitude});
  const Tensor input = Tensor::of_reals(DType::Float32, {std::ssize(points)}, points);
  Sketch s;
  const ValueId result =
      s.add(fmt::format("aten.{}.default", GetParam().name), input.shape(), {s.input(input.shape())});
  const Model model = convert(s.finish({result}), {}).model;
  const Tensor actual = Session(model, circle_reference()).call({input}).front();
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const double wanted = round_to(DType::Float32, GetParam().exact(input.real(i))), got = actual.real(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    ASSERT_NEAR(got, wanted, 8 * unit_roundoff(DType::Float32) * std::abs(wanted) + 1e-36) << "at " << input.real(i);
  }
}

double log_of_one_plus_exp(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

INSTANTIATE_TEST_SUITE_P(
    Converter, ComposedFunction,
    ::testing::Values(Function{"erf", std::erf}, Function{"expm1", std::expm1}, Function{"log1p", std::log1p},
                      Function{"asin", std::asin}, Function{"acos", std::acos}, Function{"atan", std::atan},
                      Function{"sinh", std::sinh}, Function{"cosh", std::cosh}, Function{"asinh", std::asinh},
                      Function{"acosh", std::acosh}, Function{"atanh", std::atanh},
                      Function{"log_sigmoid", [](double x) { return -log_of_one_plus_exp(-x); }},
                      Function{"mish", [](double x) { return x * std::tanh(log_of_one_plus_exp(x)); }}),
    [](const auto& info) { return std::string(info.param.name); });

}  // namespace
}  // namespace circlet::testing

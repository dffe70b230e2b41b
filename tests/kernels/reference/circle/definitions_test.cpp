// What no recording pins: exact formulas, limits, precision, and refusals.

#include <cmath>

#include "kernels/reference/circle/quantized_path.h"
#include "runtime/core/limits.h"
#include "runtime/io/arrays/arrays.h"
#include "runtime/io/circle/circle_reader.h"
#include "tests/support/one_node.h"

namespace circlet {
namespace {

using Reals = std::vector<double>;

TEST(Definitions, InstanceNormUsesTheBiasedVarianceOfEachChannel) {
  // Channel 0 is {1, 3}: mean 2, variance 1. Channel 1 is {10, 20}: mean 15, variance 25.
  const Tensor y =
      run_node("INSTANCE_NORM", {reals({1, 1, 2, 2}, {1, 10, 3, 20}), reals({2}, {2, 3}), reals({1}, {0.5})},
               {{"epsilon", 3.0}, {"fused_activation_function", "RELU"}});
  EXPECT_EQ(y.real(0), 0);
  EXPECT_EQ(y.real(1), 0);
  EXPECT_DOUBLE_EQ(y.real(2), 2 / std::sqrt(4) + 0.5);
  EXPECT_DOUBLE_EQ(y.real(3), 15 / std::sqrt(28) + 0.5);
}

TEST(Definitions, InstanceNormAtRankThreeHasItsChannelsFirst) {
  const Tensor y =
      run_node("INSTANCE_NORM", {reals({1, 2, 2}, {1, 3, 10, 20}), reals({2}, {2, 3}), reals({2}, {0, 1})});
  EXPECT_EQ(y.to_reals(), (Reals{-2, 2, -2, 4}));
}

TEST(Definitions, GruResetsTheStateAfterItsProduct) {
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  double h = 0.5;
  for (const double x : {1.0, -2.0}) {
    const double keep = logistic(0.25 * h + 1 + 2 * x), reset = logistic(-0.5 * h + 2 + 0.75 * x);
    h = keep * h + (1 - keep) * std::tanh(reset * (1.5 * h + 3) - x);
  }
  const Tensor y = run_node("GRU", {reals({2, 1, 1}, {1, -2}), reals({3, 1}, {2, 0.75, -1}), Tensor(),
                                    reals({3, 1}, {0.25, -0.5, 1.5}), reals({3}, {1, 2, 3}), reals({1, 1}, {0.5})});
  EXPECT_NEAR(y.real(0), h, 1e-15);
}

Graph scalar_function(const std::string& op, double operand, DType result) {
  Graph graph = one_node(op, {reals({}, {0}), reals({}, {operand})}, {}, {result, {}});
  graph.values[0].constant = Tensor();
  graph.inputs = {0};
  return graph;
}

Model doubling_loop(double start) {
  const Attributes options{{"cond_subgraph_index", Subgraph{1}}, {"body_subgraph_index", Subgraph{2}}};
  return {.graphs = {one_node("WHILE", {reals({}, {start})}, options, {}), scalar_function("LESS", 100, DType::Bool),
                     scalar_function("MUL", 2, DType::Float32)}};
}

TEST(Definitions, WhileRunsUntilItsConditionFailsOrTheLimitIsPassed) {
  EXPECT_EQ(Session(doubling_loop(3), circle_reference()).call({})[0].real(0), 192);
  EXPECT_EQ(Session(doubling_loop(300), circle_reference()).call({})[0].real(0), 300);
  const auto usual = std::exchange(limits().loop_iterations, 50);
  expect_error(ErrorKind::Limit, "--max-loop-iterations",
               [] { Session(doubling_loop(0), circle_reference()).call({}); });
  limits().loop_iterations = usual;
}

TEST(Definitions, IfRunsOneBranch) {
  for (const bool condition : {true, false}) {
    const Attributes options{{"then_subgraph_index", Subgraph{1}}, {"else_subgraph_index", Subgraph{2}}};
    const Model model{
        .graphs = {one_node("IF", {Tensor::of_integers(DType::Bool, {1}, {condition}), reals({}, {5})}, options, {}),
                   scalar_function("ADD", 1, DType::Float32), scalar_function("MUL", 2, DType::Float32)}};
    EXPECT_EQ(Session(model, circle_reference()).call({})[0].real(0), condition ? 6 : 10);
  }
}

TEST(Definitions, OnlyANarrowingCastRounds) {
  const Tensor third = run_node("DIV", {reals({}, {1}), reals({}, {3})});
  EXPECT_EQ(third.real(0), 1.0 / 3);
  EXPECT_EQ(run_node("CAST", {third}, {{"out_data_type", DType::Float32}}).real(0), 1.0 / 3);
  EXPECT_EQ(run_node("CAST", {third}, {{"out_data_type", DType::BFloat16}}).real(0), 171.0 / 512);
}

TEST(Definitions, InfinitiesPass) {
  EXPECT_EQ(run_node("ADD", {reals({}, {-INFINITY}), reals({}, {1})}).real(0), -INFINITY);
  EXPECT_EQ(run_node("SOFTMAX", {reals({2}, {-INFINITY, 3})}, {{"beta", 1.0}}).to_reals(), (Reals{0, 1}));
}

TEST(Definitions, LargeIntegersStayExact) {
  const auto big = [](std::int64_t value) { return Tensor::of_integers(DType::Int64, {1}, {value}); };
  EXPECT_EQ(run_node("ADD", {big(1LL << 60), big(1)}).integer(0), (1LL << 60) + 1);
  EXPECT_EQ(run_node("EQUAL", {big(1LL << 60), big((1LL << 60) + 1)}).integer(0), 0);
  EXPECT_EQ(run_node("DIV", {big(INT64_MIN), big(-1)}).integer(0), INT64_MIN);
}

TEST(Definitions, BadDataIsUndefinedAndBadOperandsAreBadInput) {
  const Tensor x = reals({3}, {1, 2, 3});
  expect_error(ErrorKind::Undefined, "is -1, but axis 0 has size 3", [&] { run_node("GATHER", {x, ints({1}, {-1})}); });
  expect_error(ErrorKind::Undefined, "is 3", [&] { run_node("GATHER_ND", {x, ints({1, 1}, {3})}); });
  expect_error(ErrorKind::Undefined, "divided by zero", [] { run_node("FLOOR_MOD", {ints({}, {1}), ints({}, {0})}); });
  expect_error(ErrorKind::BadInput, "does not promote", [&] { run_node("ADD", {x, ints({}, {1})}); });
  expect_error(ErrorKind::BadInput, "do not broadcast", [&] { run_node("MUL", {x, reals({2}, {1, 2})}); });
  expect_error(ErrorKind::Limit, "too large", [&] { run_node("TILE", {x, ints({1}, {INT32_MAX})}); });
}

TEST(Definitions, AWholeInt8NetworkIsBitExact) {
  const std::string folder = "tests/fixtures/circle/int8-tflite/";
  const Model model = read_circle(Bytes::map_file(folder + "int8.tflite"));
  const auto results = Session(model, circle_reference()).call({read_arrays(folder + "inputs.npz")[0].tensor});
  EXPECT_EQ(results[0].to_reals(), read_arrays(folder + "expected_int8.npz")[0].tensor.to_reals());
}

TEST(Definitions, EachInt16SlopeOfAPreluHasItsOwnScale) {
  const auto stored = [](Shape shape, const std::vector<std::int64_t>& values) {
    return Tensor::of_integers(DType::Int16, std::move(shape), values);
  };
  Model model{.graphs = {one_node("PRELU", {stored({2, 2}, {-1000, -1000, 7, -3}), stored({1, 2}, {100, 100})}, {},
                                  {DType::Int16, {2, 2}})}};
  model.entry().values[0].quantization = Quantization{{1}, {0}};
  model.entry().values[1].quantization = Quantization{{0x1p-7F, 0x1p-9F}, {0, 0}, 1};
  model.entry().values[2].quantization = Quantization{{0.25F}, {0}};
  EXPECT_EQ(quantized_path(model.entry(), model.entry().nodes[0]), QuantizedPath::Integer);
  EXPECT_EQ(Session(model, circle_reference()).call({})[0].to_reals(), (Reals{-3125, -781, 28, -2}));
}

TEST(Definitions, WeightsOnlyModelsComputeInFloat) {
  const Tensor weights = Tensor::of_integers(DType::UInt4, {2, 2}, {0, 15, 9, 4});
  Model model{.graphs = {one_node("FULLY_CONNECTED", {reals({1, 2}, {1, 10}), weights}, {}, {DType::Float32, {1, 2}})}};
  model.entry().values[1].quantization = Quantization{{0.5F, 2}, {8, 4}};
  EXPECT_EQ(Session(model, circle_reference()).call({})[0].to_reals(), (Reals{-4 + 35, 10}));
}

}  // namespace
}  // namespace circlet

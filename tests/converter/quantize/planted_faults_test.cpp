// Each test makes one mistake in a right quantized file.

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "tests/converter/quantize/support.h"

namespace circlet {
namespace {

class Planted : public Quantized {
 protected:
  // The layers' source nodes: conv2d, max_pool2d, conv2d_1, add, relu, conv2d_2, sigmoid, cat, flatten, linear.
  void expect_blamed(const std::string& node, const std::string& words = {}, const VerifySettings& settings = {}) {
    const verify::Report report = verified(model_, settings);
    ASSERT_FALSE(report.equivalent()) << "not caught";
    const auto& blamed = report.faults[0].source_nodes;
    EXPECT_LE(blamed.size(), 4);
    EXPECT_TRUE(std::any_of(blamed.begin(), blamed.end(), [&](const Origin& origin) { return origin.node == node; }))
        << verify::to_terminal(report);
    EXPECT_NE(verify::to_json(report).find(words), std::string::npos) << verify::to_terminal(report);
  }

  Value& second(std::size_t slot) { return input(model_, find(model_, "CONV_2D", 1), slot); }
  static void rescale(Value& value, float factor) {
    for (float& scale : value.quantization->scales) scale *= factor;
  }

  Model model_ = quantized({.dtype = "int8"});
};

TEST_F(Planted, ABiasScaleThatIsNotTheProduct) {
  // The reals stay the same, so only the file itself shows it.
  const Tensor real = dequantize(second(2).constant, *second(2).quantization);
  rescale(second(2), 0.5F);
  second(2).constant = quantize(real, *second(2).quantization, DType::Int32);
  expect_blamed("conv2d_1", "bias scale");
  for (Node& node : model_.entry().nodes) node.origins.clear();
  expect_blamed("conv2d_1", "bias scale");
}

TEST_F(Planted, AZeroPointOutsideItsType) {
  result(model_, find(model_, "CONV_2D", 1)).quantization->zero_points[0] = 200;
  expect_blamed("conv2d_1", "outside int8");
}

TEST_F(Planted, ARangeThatExcludesZero) {
  result(model_, find(model_, "CONV_2D", 1)).quantization = Quantization{{2.0F / 255}, {-128}, 0, {1}, {3}};
  expect_blamed("conv2d_1", "excludes zero");
}

TEST_F(Planted, ScalesOnTheWrongAxisWhetherOrNotTheyFitIt) {
  for (const std::int32_t axis : {3, 1, 7}) {
    second(1).quantization->axis = axis;
    expect_blamed("conv2d_1", "wrong axis");
  }
}

TEST_F(Planted, AChangeOfScaleAcrossAnOperatorThatOnlyMoves) {
  const Model right = model_;
  for (const auto& [op, node] : {std::pair{"TRANSPOSE", "conv2d"}, {"RESHAPE", "flatten"}}) {
    model_ = right;
    rescale(result(model_, find(model_, op)), 1.25F);
    expect_blamed(node, std::string("scale changes across ") + op);
  }
}

TEST_F(Planted, UnequalScalesOnAConcatenationAreAFaultOnlyWhereTheTargetIgnoresThem) {
  model_ = quantized({.dtype = "uint8"});
  Node& join = find(model_, "CONCATENATION");
  join.inputs[1] = find(model_, "LOGISTIC").outputs[0];
  const verify::Report report = verified(model_);
  EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
  EXPECT_NE(verify::to_json(report).find("CONCATENATION has unequal scales"), std::string::npos);
  expect_blamed("cat", "unequal scales", {.conversion = {.target = "luci"}});
}

TEST_F(Planted, PaddingThatWrecksTheRange) {
  const Node& pad = find(model_, "PADV2");
  for (Value* value : {&result(model_, pad), &input(model_, pad, 2)})
    value->quantization = Quantization{{3.4e38F / 255}, {127}};
  expect_blamed("max_pool2d", "wrecked the range");
}

TEST_F(Planted, AWrongWeightScaleEvenWithAMatchingBias) {
  rescale(second(1), 1.1F);
  rescale(second(2), 1.1F);
  expect_blamed("conv2d_1");
}

TEST_F(Planted, AWrongScaleOfOneChannel) {
  for (const std::size_t slot : {1, 2}) second(slot).quantization->scales[5] *= 1.1F;
  expect_blamed("conv2d_1");
}

TEST_F(Planted, AWrongOutputScaleThatTheNextLayerDoesNotShare) {
  rescale(result(model_, find(model_, "ADD")), 2);
  expect_blamed("add", "bias scale");
}

TEST_F(Planted, OneWrongWeight) {
  const Model right = model_;
  for (const auto& [op, nth, node] :
       {std::tuple{"CONV_2D", 1, "conv2d_1"}, {"DEPTHWISE_CONV_2D", 0, "conv2d_2"}, {"FULLY_CONNECTED", 0, "linear"}}) {
    model_ = right;
    Tensor& weights = input(model_, find(model_, op, nth), 1).constant;
    weights = weights.clone();
    weights.set_integer(40, weights.integer(40) + (weights.integer(40) > 0 ? -32 : 32));
    expect_blamed(node);
  }
}

}  // namespace
}  // namespace circlet

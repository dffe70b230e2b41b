// What the passes make of small graphs, and what they must leave alone.
#include <gtest/gtest.h>

#include <algorithm>

#include "runtime/ir/target_check.h"
#include "tests/converter/sketch.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

const Shape kImage{1, 4, 6, 5};

ValueId batch_norm(Sketch& s, ValueId x) {
  const Shape shape = s.graph().value(x).type.shape, channels{shape[1]};
  return s.add("aten.batch_norm.default", shape,
               {x, s.weights(channels), s.weights(channels), s.weights(channels), s.weights(channels)},
               {{"training", false}, {"momentum", 0.1}, {"eps", 1e-3}, {"cudnn_enabled", false}});
}

ValueId on_grid(Sketch& s, ValueId x, double scale, int lowest = -128, int highest = 127) {
  return s.add("aten.fake_quantize_per_tensor_affine.default", s.graph().value(x).type.shape, {x},
               {{"scale", scale}, {"zero_point", 0}, {"quant_min", lowest}, {"quant_max", highest}});
}

TEST(Passes, ResidualBlockStaysChannelsLastAndFuses) {
  Sketch s;
  const ValueId stem = s.add("aten.relu_.default", kImage, {batch_norm(s, s.convolution(s.input(kImage), 4))});
  const ValueId sum = s.add("aten.add_.Tensor", kImage, {batch_norm(s, s.convolution(stem, 4)), stem});
  const ValueId pooled =
      s.add("aten.mean.dim", {1, 4}, {s.add("aten.relu.default", kImage, {sum})}, {{"dim", Shape{2, 3}}});
  const Model model = convert_faithfully(s.finish({pooled}));
  ASSERT_EQ(operators_of(model), "TRANSPOSE CONV_2D CONV_2D ADD MEAN");
  const Node& first = model.entry().nodes[1];
  EXPECT_EQ(first.attributes.at("fused_activation_function").string(), "RELU");
  std::vector<std::int64_t> lines;
  for (const Origin& origin : first.origins) lines.push_back(origin.line);
  EXPECT_EQ(lines, (Shape{1, 2, 3}));
  EXPECT_EQ(first.trace.back().pass, "fuse");
  EXPECT_TRUE(std::any_of(first.trace.begin(), first.trace.end(), [](const TraceEntry& entry) {
    return entry.pass == "lower" && entry.place.starts_with("convolutions.cpp:");
  }));
}

TEST(Passes, TransposesCancelAcrossPadsSlicesAndConcatenation) {
  Sketch s;
  const ValueId x = s.convolution(s.input(kImage), 4);
  const ValueId padded =
      s.add("aten.constant_pad_nd.default", {1, 4, 6, 7}, {x}, {{"pad", Shape{2, 0}}, {"value", 1.5}});
  const ValueId cut = s.add("aten.slice.Tensor", kImage, {padded}, {{"dim", 3}, {"start", 1}, {"end", 6}});
  const ValueId both = s.add("aten.cat.default", {1, 8, 6, 5}, {x, cut},
                             {{"tensors", Attribute::List{Operand{0}, Operand{1}}}, {"dim", 1}});
  EXPECT_EQ(operators_of(convert_faithfully(s.finish({s.convolution(both, 2)}))),
            "TRANSPOSE CONV_2D PADV2 STRIDED_SLICE CONCATENATION CONV_2D TRANSPOSE");
}

TEST(Passes, GroupNormAndPixelShuffleKeepTheLayoutThatTheyFind) {
  for (const bool after_convolution : {false, true}) {
    Sketch s;
    const ValueId x = after_convolution ? s.convolution(s.input(kImage), 4) : s.input(kImage);
    const ValueId normed = s.add("aten.group_norm.default", kImage, {x}, {{"num_groups", 2}});
    const ValueId spread = s.add("aten.pixel_shuffle.default", {1, 1, 12, 10}, {normed}, {{"upscale_factor", 2}});
    const ValueId back = s.add("aten.pixel_unshuffle.default", kImage,
                               {s.add("aten.sin.default", {1, 1, 12, 10}, {spread})}, {{"downscale_factor", 2}});
    const std::string operators = operators_of(convert_faithfully(s.finish({back, spread})));
    EXPECT_EQ(operators.starts_with("RESHAPE MEAN"), !after_convolution) << operators;
    EXPECT_EQ(operators.find("DEPTH_TO_SPACE") != std::string::npos, after_convolution) << operators;
  }
}

TEST(Passes, OnertGetsNoOutputThatANodeReads) {
  Sketch s;
  const ValueId y = s.add("aten.sin.default", kImage, {s.input(kImage)});
  EXPECT_EQ(operators_of(convert_faithfully(s.finish({y, y}), {.target = Target::Onert})), "SIN RESHAPE RESHAPE");
}

TEST(Passes, AResultWithAnotherReaderTakesNoActivation) {
  Sketch s;
  const ValueId y = s.convolution(s.input(kImage), 4);
  const ValueId sum = s.add("aten.add.Tensor", kImage, {s.add("aten.relu.default", kImage, {y}), y});
  EXPECT_EQ(operators_of(convert_faithfully(s.finish({sum}))), "TRANSPOSE CONV_2D RELU ADD TRANSPOSE");
}

TEST(Passes, BatchNormAlongAnotherAxisStaysOutOfTheWeights) {
  Sketch s;
  const ValueId y = s.add("aten.linear.default", {2, 3, 3}, {s.input({2, 3, 3}), s.weights({3, 3})});
  EXPECT_EQ(operators_of(convert_faithfully(s.finish({batch_norm(s, y)}))), "FULLY_CONNECTED MUL ADD");
}

TEST(Passes, ConstantsFoldAndEqualWorkIsShared) {
  Sketch s;
  const ValueId x = s.input({16});
  const auto scaled = [&](double last) {
    Tensor content = Tensor::full(DType::Float32, {16}, Scalar::real(2));
    content.set_real(15, last);
    return s.add("aten.mul.Tensor", {16}, {x, s.add("aten.exp.default", {16}, {s.constant(content)})});
  };
  const ValueId twins = s.add("aten.add.Tensor", {16}, {scaled(1), scaled(1)});
  EXPECT_EQ(operators_of(convert_faithfully(s.finish({s.add("aten.sub.Tensor", {16}, {twins, scaled(3)})}))),
            "MUL ADD MUL SUB");
}

TEST(Passes, WeightsThatKeepTheirLayoutAreNotCopied) {
  Sketch s;
  const ValueId weights = s.weights({5, 8});
  const ValueId transposed = s.add("aten.t.default", {8, 5}, {weights});
  const Model model = convert_faithfully(s.finish({s.add("aten.mm.default", {2, 5}, {s.input({2, 8}), transposed})}));
  ASSERT_EQ(operators_of(model), "FULLY_CONNECTED");
  EXPECT_TRUE(model.entry()
                  .value(model.entry().nodes[0].inputs[1])
                  .constant.shares_storage_with(s.graph().value(weights).constant));
}

TEST(Passes, BroadcastingStaysWithinRankFour) {
  Sketch s;
  const ValueId product =
      s.add("aten.mul.Tensor", {2, 2, 3, 3, 2, 4}, {s.input({2, 1, 3, 1, 2, 4}), s.input({1, 2, 1, 3, 2, 1})});
  const ValueId mixed =
      s.add("aten.permute.default", {4, 3, 2, 2, 3, 2}, {product}, {{"dims", Shape{5, 2, 0, 4, 3, 1}}});
  const Model& source = s.finish({mixed});
  const Model model = convert_faithfully(source);
  for (const Node& node : model.entry().nodes) {
    EXPECT_TRUE(node.op != "MUL" || model.entry().value(node.outputs[0]).type.shape.size() <= 4);
  }
  for (const Target target : kTargets) EXPECT_TRUE(check_target(target, convert_faithfully(source, {target})).empty());
}

TEST(Passes, InstanceNormIsDecomposedOnlyWhereItIsLacking) {
  Sketch s;
  const Model& source =
      s.finish({s.add("aten.instance_norm.default", kImage, {s.input(kImage), s.weights({4}), s.weights({4})},
                      {{"use_input_stats", true}, {"momentum", 0.1}, {"eps", 0.25}, {"cudnn_enabled", false}})});
  EXPECT_EQ(operators_of(convert_faithfully(source)), "TRANSPOSE INSTANCE_NORM TRANSPOSE");
  EXPECT_EQ(operators_of(convert_faithfully(source, {Target::Litert})).find("INSTANCE_NORM"), std::string::npos);
  const std::vector<std::string> notes = portability_notes(convert(source, {}).model);
  ASSERT_EQ(notes.size(), 2U);
  EXPECT_TRUE(notes[1].starts_with("litert has no INSTANCE_NORM")) << notes[1];
}

TEST(Passes, FakeQuantizedConvolutionBecomesAnIntegerOne) {
  Sketch s;
  const ValueId x = on_grid(s, s.input(kImage), 0.03), filter = on_grid(s, s.weights({3, 4, 3, 3}), 0.0125);
  const ValueId y = s.add("aten.conv2d.default", {1, 3, 6, 5}, {x, filter}, {{"padding", Shape{1, 1}}});
  const Model model = convert_faithfully(s.finish({on_grid(s, s.add("aten.relu.default", {1, 3, 6, 5}, {y}), 0.21)}));
  const auto& nodes = model.entry().nodes;
  const auto convolution =
      std::find_if(nodes.begin(), nodes.end(), [](const Node& node) { return node.op == "CONV_2D"; });
  ASSERT_NE(convolution, nodes.end());
  EXPECT_EQ(nodes.size(), 5U) << operators_of(model);
  EXPECT_EQ(model.entry().value(convolution->inputs[1]).type.dtype, DType::Int8);
  EXPECT_EQ(model.entry().value(convolution->outputs[0]).type.dtype, DType::Int8);
  EXPECT_FLOAT_EQ(model.entry().value(convolution->inputs[2]).quantization->scales.at(0), 0.03F * 0.0125F);
}

TEST(Passes, ARangeNarrowerThanItsTypeStillClamps) {
  Sketch s;
  const Model model = convert_faithfully(s.finish({on_grid(s, s.input({64}), 0.1, -7, 7)}));
  EXPECT_EQ(operators_of(model), "MAXIMUM MINIMUM QUANTIZE DEQUANTIZE");
}

TEST(Passes, IntegersOfAKnownRangeAreOnlyCast) {
  Sketch s;
  const ValueId small = s.add("aten.clamp.default", {4}, {s.input({4}, DType::Int64)}, {{"min", -99}, {"max", 99}});
  const ValueId divisor = s.constant(Tensor::of_integers(DType::Int64, {1}, {7}));
  const Model& source = s.finish({s.add("aten.floor_divide.default", {4}, {small, divisor})});
  EXPECT_EQ(operators_of(convert_faithfully(source, {Target::Litert})), "MAXIMUM MINIMUM CAST FLOOR_DIV CAST");
}

TEST(Passes, IntegersThatATargetCannotHoldAreRefusedWithAWayOut) {
  Sketch s;
  const Model& source = s.finish({s.add("aten.sum.default", {}, {s.input({kDynamic}, DType::Int64)})});
  expect_error(ErrorKind::Unsupported, "or compute in int32", [&] { convert(source, {Target::Onert}); });
}

std::size_t most_origins(const Model& model) {
  std::size_t most = 0;
  for (const Node& node : model.entry().nodes) most = std::max(most, node.origins.size());
  return most;
}

// Origins that are handed on whole make the work, and the file, grow with the square of the graph.
TEST(Passes, ChainsAndCopiesHandOnFewOrigins) {
  Sketch chain, equal;
  ValueId last = chain.input({64});
  const ValueId x = equal.input({8});
  std::vector<ValueId> outputs;
  for (std::int64_t i = 0; i < 500; ++i) {
    const Shape shape{2 << (i % 3), 32 >> (i % 3)};
    last = chain.add("aten.reshape.default", shape, {last}, {{"shape", shape}});
    outputs.push_back(equal.add("aten.tanh.default", {8}, {x}));
  }
  EXPECT_LT(most_origins(convert_faithfully(chain.finish({last}))), 50U);
  EXPECT_LT(convert_faithfully(equal.finish(outputs)).entry().nodes.back().origins.size(), 50U);
}

}  // namespace
}  // namespace circlet::testing

#include <cmath>

#include "commands/inputs.h"
#include "converter/quantize/grids.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/target_check.h"
#include "tests/converter/quantize/support.h"

namespace circlet {
namespace {

double output_db(const verify::Report& report) { return report.accuracy.value().outputs.at(0).metrics.back(); }

TEST(Grids, FollowOnesRules) {
  EXPECT_EQ(grid_for({-1, 4.1}, DType::UInt8).quantization, (Quantization{{0.02F}, {50}}));
  EXPECT_EQ(grid_for({-1, 4.1}, DType::Int8).quantization, (Quantization{{0.02F}, {-78}}));
  EXPECT_EQ(grid_for({-32.767, 2}, DType::Int16).quantization, (Quantization{{0.001F}, {0}}));
  EXPECT_EQ(grid_for({0, 1e-9}, DType::UInt8).quantization, (Quantization{{1e-5F}, {0}}));
  EXPECT_EQ(prescribed_grid("TANH", DType::UInt8, {})->quantization, (Quantization{{2.0F / 256}, {128}}));
  EXPECT_EQ(prescribed_grid("SOFTMAX", DType::Int16, {})->quantization, (Quantization{{1.0F / 32767}, {0}}));
}

TEST(Grids, TinyWeightsLeaveRoomForTheirBias) {
  const Tensor weights = Tensor::of_reals(DType::Float32, {2, 1}, {1e-12, 1.27}),
               bias = Tensor::of_reals(DType::Float32, {2}, {5, 5});
  const QuantizedType data = grid_for({0, 2.55}, DType::Int8);
  const QuantizedType grid = weight_grid(weights, 0, {DType::Int8, true}, bias, 0.01F), sums = bias_grid(data, grid);
  EXPECT_FLOAT_EQ(grid.quantization.scales[1], 0.01F);
  EXPECT_NEAR(dequantize(quantize(bias, sums.quantization, sums.dtype), sums.quantization).real(0), 5, 1e-6);
}

TEST_F(Quantized, EachTypeVerifiesAndGainsAboutSixDecibelsABit) {
  with_probes_ = true;
  for (const auto& [dtype, least] : {std::pair{"uint8", 28}, {"int8", 28}, {"int16", 70}}) {
    Model model = quantized({.dtype = dtype});
    const verify::Report report = verified(model);
    EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
    EXPECT_GT(output_db(report), least) << dtype;
    EXPECT_LT(output_db(report), least + 25) << dtype;
    EXPECT_EQ(dtype_name(result(model, find(model, "CONV_2D")).type.dtype), dtype);
    EXPECT_EQ(input(model, find(model, "DEPTHWISE_CONV_2D"), 1).quantization->axis, 3);
    EXPECT_EQ(model.entry().value(model.entry().inputs[0]).type.dtype, DType::Float32);
    EXPECT_EQ(model.entry().value(model.entry().outputs[0]).type.dtype, DType::Float32);
  }
}

TEST_F(Quantized, PaddingBeforeAMaxPoolKeepsTheRangeOfTheData) {
  Model model = quantized({.dtype = "uint8"});
  const Node& pad = find(model, "PADV2");
  EXPECT_EQ(result(model, pad).quantization, result(model, find(model, "CONV_2D")).quantization);
  EXPECT_EQ(input(model, pad, 2).constant.integer(0), 0);
}

TEST_F(Quantized, ChosenLayersStayWiderOrInFloat) {
  Model model = quantized({.dtype = "int8", .layers = {"first=float", "FULLY_*=int16"}});
  EXPECT_EQ(result(model, find(model, "CONV_2D")).type.dtype, DType::Float32);
  EXPECT_EQ(result(model, find(model, "CONV_2D", 1)).type.dtype, DType::Int8);
  EXPECT_EQ(result(model, find(model, "FULLY_CONNECTED")).type.dtype, DType::Int16);
  EXPECT_TRUE(verified(model).equivalent());
  EXPECT_THROW(quantized({.dtype = "int8", .layers = {"frist=float"}}), Error);
}

TEST_F(Quantized, APercentileTradesClippingForAFinerGrid) {
  Model whole = quantized({.dtype = "int8"}), cut = quantized({.dtype = "int8", .percentile = 97.5});
  // The distance between NumPy's percentiles of the samples.
  EXPECT_NEAR(result(cut, find(cut, "QUANTIZE")).quantization->scales[0] * 255, 4.106, 0.04);
  EXPECT_GT(result(whole, find(whole, "QUANTIZE")).quantization->scales[0] * 255, 6);
  const verify::Report report = verified(cut, {.inputs = {kImages}});
  EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
  const auto& layers = report.accuracy->layers;
  const auto first =
      std::find_if(layers.begin(), layers.end(), [](const auto& layer) { return layer.op == "CONV_2D"; });
  ASSERT_NE(first, layers.end());
  EXPECT_NEAR(first->clipped, 0.05, 0.005);
  EXPECT_EQ(report.accuracy->samples, 4);
}

TEST_F(Quantized, AQuantizedBoundaryIsCrossedWithItsScales) {
  const Model model = quantized({.dtype = "uint8", .quantized_io = true});
  EXPECT_EQ(model.entry().value(model.entry().inputs[0]).type.dtype, DType::UInt8);
  EXPECT_EQ(model.entry().value(model.entry().outputs[0]).type.dtype, DType::UInt8);
  const verify::Report report = verified(model);
  EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
  EXPECT_GT(output_db(report), 28);
}

TEST_F(Quantized, WhatATargetCannotRunQuantizedStaysInFloat) {
  for (const Target target : kTargets) {
    for (const char* dtype : {"uint8", "int8"}) {
      const Model model = quantized({.dtype = dtype}, kClassifier, {.target = std::string(target_name(target))});
      for (const TargetProblem& problem : check_target(target, model)) ADD_FAILURE() << dtype << ": " << problem.reason;
    }
  }
  // onert has no int16 layers, so nothing is left.
  EXPECT_THROW(quantized({.dtype = "int16"}, kClassifier, {.target = "onert"}), Error);
}

TEST_F(Quantized, FloatsReachInt8ByWayOfUInt8OnOnert) {
  Model model = quantized({.dtype = "int8"}, kClassifier, {.target = "onert"});
  const Node &first = find(model, "QUANTIZE"), &second = find(model, "QUANTIZE", 1);
  ASSERT_EQ(second.inputs[0], first.outputs[0]);
  const Quantization &unsigned_grid = *result(model, first).quantization,
                     &signed_grid = *result(model, second).quantization;
  EXPECT_EQ(unsigned_grid.scales, signed_grid.scales);
  EXPECT_EQ(unsigned_grid.zero_points[0], signed_grid.zero_points[0] + 128);
  EXPECT_EQ(result(model, find(model, "CONV_2D")).type.dtype, DType::Int8);
  const verify::Report report = verified(model, {.conversion = {.target = "onert"}});
  EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
  EXPECT_GT(output_db(report), 28);
}

TEST_F(Quantized, ALayerWithQuantizedWeightsAloneHasItsError) {
  MemorySink sink;
  convert_model(load_model(kClassifier), {}, sink);
  Model model = load_checked(sink.take(), "float").model;
  Value& weights = input(model, find(model, "FULLY_CONNECTED"), 1);
  weights.quantization = weight_grid(weights.constant, 0, {DType::Int4, true}).quantization;
  weights.constant = quantize(weights.constant, *weights.quantization, weights.type.dtype = DType::Int4);
  const verify::Report report = verified(model);
  EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
  ASSERT_EQ(report.accuracy.value().layers.size(), 1);
  EXPECT_EQ(report.accuracy->layers[0].source.node, "linear");
  EXPECT_NEAR(report.accuracy->layers[0].own_db, output_db(report), 0.01);
  EXPECT_LT(output_db(report), 35);
}

TEST_F(Quantized, ASampleWithANanIsNamedAndLeftOutOfTheAccuracy) {
  const Model model = quantized({.dtype = "int8"});
  OutputFile file(scratch_ + "/nan0");
  file.write(Tensor::full(DType::Float32, {1, 3, 12, 12}, Scalar::real(NAN)).bytes());
  file.commit();
  const verify::Report report = verified(model, {.inputs = {kImages + "/0.npz", scratch_ + "/nan"}});
  EXPECT_EQ(report.accuracy.value().samples, 1);
  EXPECT_EQ(output_db(report), output_db(verified(model)));
  EXPECT_NE(verify::to_json(report).find("hold a NaN"), std::string::npos);
}

TEST_F(Quantized, AVarianceIsNotTakenForItselfPlusEpsilon) {
  const std::string source = kFolder + "norms.pt2", rows = kFolder + "rows.npz";
  const verify::Report report =
      verified(quantized({.dtype = "int16", .calibration = rows}, source), {.inputs = {rows}}, source);
  EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
}

TEST_F(Quantized, AMaskThatTheSamplesNeverUseStillWorks) {
  const std::string source = kFolder + "attention.pt2";
  const Model model = quantized({.dtype = "int16", .calibration = kFolder + "unmasked.npz"}, source);
  const verify::Report report = verified(model, {.inputs = {kFolder + "masked.npz"}}, source);
  EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
  EXPECT_GT(output_db(report), 20);
}

TEST_F(Quantized, ABadSampleIsNamed) {
  const auto refusal = [&] {
    try {
      quantized({.dtype = "uint8", .calibration = scratch_});
    } catch (const Error& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  const auto save = [&](const std::string& name, const Tensor& image) {
    OutputFile file(scratch_ + name);
    write_npz({{"image", image}}, file);
    file.commit();
  };
  EXPECT_NE(refusal().find("no sample"), std::string::npos);
  save("/good.npz", Tensor::zeros(DType::Float32, {1, 3, 12, 12}));
  for (const auto& [image, cause] : {std::pair{Tensor::zeros(DType::Float32, {1, 3, 12, 11}), "shape"},
                                     {Tensor::full(DType::Float32, {1, 3, 12, 12}, Scalar::real(NAN)), "NaN"}}) {
    save("/other.npz", image);
    EXPECT_NE(refusal().find("other.npz"), std::string::npos) << refusal();
    EXPECT_NE(refusal().find(cause), std::string::npos) << refusal();
  }
}

TEST_F(Quantized, AccuracyFailsOnlyAgainstTheUsersLimit) {
  const Model model = quantized({.dtype = "int8"});
  EXPECT_TRUE(verified(model, {.limits = {"cosine=0.99", "mpeir=0.1", "own_db=20"}}).equivalent());
  for (const char* limit : {"db=60", "mae=1e-6", "own_db=70", "gathered_db=60"}) {
    const verify::Report report = verified(model, {.limits = {limit}});
    ASSERT_EQ(report.faults.size(), 1) << limit;
    EXPECT_EQ(report.faults[0].check, verify::Check::Accuracy);
  }
  EXPECT_THROW(verified(model, {.limits = {"psnr=3"}}), Error);
}

TEST_F(Quantized, TheCoarseLayerIsRankedFirst) {
  const verify::Report report = verified(quantized({.dtype = "int16", .layers = {"depthwise=int8"}}));
  const verify::Accuracy& accuracy = report.accuracy.value();
  const verify::LayerAccuracy& worst = accuracy.layers.at(verify::rank_layers(accuracy).at(0));
  EXPECT_EQ(worst.source.module_path, "depthwise");
  // The last layer is fine by itself, but has gathered that error.
  EXPECT_GT(accuracy.layers.back().own_db, 75);
  EXPECT_LT(accuracy.layers.back().gathered_db, 70);
}

TEST(Metrics, FollowTheirDefinitions) {
  const verify::OutputMetrics metrics =
      verify::OutputMeter().add(Tensor::of_reals(DType::Float32, {6}, {1, 2, 4, 8, 5, -2}),
                                Tensor::of_reals(DType::Float32, {6}, {1, 2, 4, 4, 5, 2}));
  const double shared = std::exp(1) + std::exp(2) + std::exp(4) + std::exp(5);
  const double total = shared + std::exp(8) + std::exp(-2), other_total = shared + std::exp(4) + std::exp(2);
  const double kl = 4 * (std::exp(8) - std::exp(-2)) / total + std::log(other_total / total);
  const verify::OutputMetrics expected{
      8.0 / 6, 250.0 / 6, 0.4, 32.0 / 6, 0, 0.8, 74 / std::sqrt(114.0 * 66), kl, 10 * std::log10(114.0 / 32)};
  for (std::size_t i = 0; i < metrics.size(); ++i)
    EXPECT_NEAR(metrics[i], expected[i], 1e-12) << verify::kOutputMetrics[i].name;
}

}  // namespace
}  // namespace circlet

#include <cmath>

#include "tests/kernels/plan/sketch.h"

namespace circlet {
namespace {

constexpr DType kTypes[] = {DType::Int8, DType::UInt8, DType::Int16};

double steps_of(DType dtype) { return dtype == DType::Int16 ? 32768 : 128; }

// Scales for values of about `size`. Every fourth set is a power of two, on which ties are common.
Quantization grid(Sketch& s, DType dtype, double size, std::int64_t channels = 1, bool symmetric = false) {
  Quantization quantization;
  const bool round = s.between(0, 3) == 0;
  for (std::int64_t i = 0; i < channels; ++i) {
    const double scale = size / steps_of(dtype) * static_cast<double>(s.between(500, 1500)) / 1000;
    quantization.scales.push_back(static_cast<float>(round ? std::exp2(std::round(std::log2(scale))) : scale));
    quantization.zero_points.push_back(
        dtype == DType::Int16 || symmetric ? 0 : s.between(-20, 20) + (dtype == DType::UInt8 ? 128 : 0));
  }
  return quantization;
}

ValueId data(Sketch& s, DType dtype, const Shape& shape) {
  return s.quantized(s.input(s.noise(shape, dtype)), grid(s, dtype, 1));
}
Value result(Sketch& s, DType dtype, double size) { return {.type = {dtype}, .quantization = grid(s, dtype, size)}; }
Value like(const Sketch& s, ValueId id) { return s.model.entry().value(id); }
const char* activation(Sketch& s) {
  return s.between(0, 1) == 0 ? "NONE" : s.between(0, 1) == 0 ? "RELU" : "RELU_N1_TO_1";
}

std::string check_layer(unsigned trial, const std::string& op) {
  Sketch s(trial);
  const DType dtype = kTypes[trial % 3];
  const bool depthwise = op == "DEPTHWISE_CONV_2D";
  const std::int64_t channels = trial < 3 ? 600 : s.between(1, 35);
  const std::int64_t outputs = depthwise ? channels : s.between(1, trial < 3 ? 9 : 70);
  ValueId x = data(s, dtype, {s.between(1, 2), 5, trial < 3 ? 3 : s.between(3, trial < 6 ? 70 : 9), channels});
  Shape filter{depthwise ? 1 : outputs, s.between(1, 3), s.between(1, 3), channels};
  Attributes options{{"fused_activation_function", activation(s)}};
  if (op == "FULLY_CONNECTED") {
    filter = {outputs, channels};
  } else {
    x = s.add("PAD", {x, s.list({4, 2}, {0, 0, 1, 0, s.between(0, 2), 2, 0, 0})}, {}, like(s, x));
    options.set("padding", s.between(0, 1) == 0 ? "SAME" : "VALID");
    for (const char* name : {"stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"})
      options.set(name, s.between(1, 2));
  }
  Quantization scales = grid(s, dtype, 1, s.between(0, 2) == 0 ? 1 : outputs, dtype == DType::Int8);
  scales.axis = depthwise ? 3 : 0;
  const ValueId weights = s.quantized(s.constant(s.noise(filter, dtype)), scales);
  const ValueId bias = s.constant(s.noise({outputs}, dtype == DType::Int16 ? DType::Int64 : DType::Int32));
  s.add(op, {x, weights, bias}, options, result(s, dtype, std::sqrt(element_count(filter) / outputs)));
  return s.check();
}

TEST(Quantized, LayersGiveTheReferencesBits) {
  for (unsigned trial = 0; trial < 36 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    EXPECT_EQ(check_layer(trial, "CONV_2D"), "integer_gemm");
    EXPECT_EQ(check_layer(trial, "FULLY_CONNECTED"), "integer_gemm");
    EXPECT_EQ(check_layer(trial, "DEPTHWISE_CONV_2D"), "integer_depthwise_convolution");
  }
}

TEST(Quantized, TheLargestInt16SumsDoNotOverflow) {
  Sketch s;
  const auto lowest = [&](const Shape& shape) { return Tensor::full(DType::Int16, shape, Scalar::integer(-32768)); };
  const Quantization unit{{0x1p-15F}, {0}};
  const ValueId x = s.quantized(s.input(lowest({2, 3000})), unit);
  s.add("FULLY_CONNECTED", {x, s.quantized(s.constant(lowest({3, 3000})), unit), kNoValue}, {},
        result(s, DType::Int16, 9000));
  EXPECT_EQ(s.check(), "integer_gemm");
}

TEST(Quantized, ArithmeticGivesTheReferencesBitsAtEveryTail) {
  for (unsigned trial = 0; trial < 105 && !HasFailure(); ++trial) {
    Sketch s(trial);
    const DType dtype = kTypes[trial % 3];
    const ValueId left = data(s, dtype, {17, trial / 3 + 1});
    const ValueId right = data(s, dtype, {trial % 2 == 0 ? 17 : 1, trial / 3 + 1});
    for (const char* op : {"ADD", "SUB", "MUL"}) {
      s.output(s.add(op, {left, right}, {{"fused_activation_function", activation(s)}}, result(s, dtype, 1.5)));
    }
    const std::string kernels = s.check();
    if (kernels == "integer_binary integer_binary integer_binary") continue;
    // Sums on int16 scales that are all powers of two are left to the reference.
    for (const ValueId id : {left, right}) {
      EXPECT_EQ(std::remainder(std::log2(like(s, id).quantization->scales[0]), 1), 0) << kernels;
    }
    EXPECT_EQ(dtype, DType::Int16);
  }
}

TEST(Quantized, BoundariesFunctionsAndPoolsGiveTheReferencesBits) {
  for (const DType dtype : kTypes) {
    Sketch s;
    const Value stored{.type = {dtype}, .quantization = Quantization{{0x1p-6F}, {dtype == DType::Int16 ? 0 : 5}}};
    Tensor real = s.noise({2, 11, 11, 19});
    const double odd[] = {NAN, INFINITY, -INFINITY, 0.5 / 64, -0.5 / 64, 2.5 / 64, 0.49999997 / 64, 1e30};
    for (std::int64_t i = 0; i < std::ssize(odd); ++i) real.set_real(i, odd[i]);
    const ValueId x = s.add("QUANTIZE", {s.input(real)}, {}, stored);
    const ValueId y = s.add("GELU", {x}, {}, result(s, dtype, 1));
    const Attributes window{
        {"padding", "SAME"}, {"stride_h", 2}, {"stride_w", 1}, {"filter_height", 3}, {"filter_width", 2}};
    s.output(x);
    s.output(s.add("DEQUANTIZE", {y}));
    s.output(s.add("MAX_POOL_2D", {y}, window, like(s, y)));
    s.output(s.add("AVERAGE_POOL_2D", {x}, window, like(s, x)));
    Attributes clamped = window;
    clamped.set("fused_activation_function", "RELU_N1_TO_1");
    s.output(s.add("AVERAGE_POOL_2D", {x}, clamped, like(s, x)));
    s.output(s.add("MEAN", {y, s.list({1, 2})}, {}, result(s, dtype, 0.4)));
    EXPECT_EQ(s.check(), "quantize look_up look_up integer_pool integer_pool integer_pool integer_reduce");
  }
}

TEST(Quantized, MatrixProductsGiveTheReferencesBits) {
  for (unsigned trial = 0; trial < 32 && !HasFailure(); ++trial) {
    Sketch s(trial);
    const DType dtype = kTypes[trial % 3];
    const bool turns_left = (trial & 2) != 0, turns_right = (trial & 4) != 0;
    const std::int64_t rows = s.between(1, 20), depth = s.between(1, trial < 16 ? 40 : 900), columns = s.between(1, 40);
    const ValueId left = data(s, dtype, turns_left ? Shape{2, 3, depth, rows} : Shape{2, 3, rows, depth});
    const ValueId right = data(s, dtype, turns_right ? Shape{3, columns, depth} : Shape{1, depth, columns});
    s.add("BATCH_MATMUL", {left, right}, {{"adjoint_lhs", turns_left}, {"adjoint_rhs", turns_right}},
          result(s, dtype, std::sqrt(depth)));
    EXPECT_EQ(s.check(), "integer_batched_gemm") << trial;
  }
}

TEST(Quantized, SumsAndMeansOverAnyNeighbouringAxesGiveTheReferencesBits) {
  for (unsigned trial = 0; trial < 24 && !HasFailure(); ++trial) {
    Sketch s(trial);
    const DType dtype = kTypes[trial % 3];
    const Shape axes[] = {{-1}, {0}, {2, 1}, {0, 1, 2}};
    const ValueId x = data(s, dtype, {s.between(2, 5), s.between(2, 20), s.between(2, 70)});
    const Attributes options{{"keep_dims", trial >= 12}};
    s.output(s.add("MEAN", {x, s.list(axes[trial % 4])}, options, result(s, dtype, 0.4)));
    s.output(s.add("SUM", {x, s.list(axes[trial % 4])}, options, result(s, dtype, 10)));
    EXPECT_EQ(s.check(), "integer_reduce integer_reduce") << trial;
  }
}

TEST(Quantized, WeightsAloneAreDequantizedOnce) {
  Sketch s;
  const ValueId weights = s.quantized(s.constant(s.noise({5, 12}, DType::Int8)), grid(s, DType::Int8, 1, 5));
  s.add("FULLY_CONNECTED", {s.input({3, 12}), weights, s.weights({5})});
  EXPECT_EQ(s.check(), "gemm");
}

TEST(Quantized, ADepthwiseLayerOnOneChannelIsAPlainOne) {
  for (unsigned trial = 0; trial < 6; ++trial) {
    Sketch s(trial);
    const DType dtype = kTypes[trial % 3];
    Quantization scales = grid(s, dtype, 1, 5, dtype == DType::Int8);
    scales.axis = 3;
    const ValueId weights = s.quantized(s.constant(s.noise({1, 3, 4, 5}, dtype)), scales);
    const Attributes options{{"padding", "SAME"}, {"stride_h", 2}, {"stride_w", 1}, {"depth_multiplier", 5}};
    s.add("DEPTHWISE_CONV_2D", {data(s, dtype, {2, 7, 6, 1}), weights, kNoValue}, options, result(s, dtype, 3));
    EXPECT_EQ(s.check(), "integer_gemm");
  }
}

TEST(Quantized, ASoftmaxOnBytesGivesTheReferencesBits) {
  for (unsigned trial = 0; trial < 90 && !HasFailure(); ++trial) {
    Sketch s(trial);
    const DType in = kTypes[trial % 2], out = trial % 3 == 0 ? DType::Int16 : in;
    const Shape shape{3, trial < 3 ? 20000 : s.between(1, 50)};
    const ValueId x = s.quantized(s.input(s.noise(shape, in)), grid(s, in, std::exp2(s.between(-6, 9))));
    const Quantization whole{{static_cast<float>(0.5 / steps_of(out))}, {lowest_integer(out)}};
    s.add("SOFTMAX", {x}, {{"beta", 0.75}}, {.type = {out}, .quantization = whole});
    EXPECT_EQ(s.check(), "integer_softmax");
  }
}

TEST(Quantized, Int16GoesToAnyOtherGrid) {
  for (unsigned trial = 0; trial < 24; ++trial) {
    Sketch s(trial);
    const DType out = trial % 4 < 3 ? kTypes[trial % 4] : DType::Int32;
    s.add("QUANTIZE", {data(s, DType::Int16, {3, 50})}, {}, result(s, out, std::exp2(s.between(-12, 2))));
    EXPECT_EQ(s.check(), "requantize");
  }
}

TEST(Quantized, AChangeOfScaleIsLeftToTheReference) {
  Sketch s;
  const ValueId x = data(s, DType::Int8, {4, 6});
  s.add("CONCATENATION", {x, x}, {{"axis", 1}}, result(s, DType::Int8, 3));
  EXPECT_EQ(s.check(), "reference");
}

}  // namespace
}  // namespace circlet

#include <cmath>

#include "tests/kernels/plan/sketch.h"

namespace circlet {
namespace {

const Attributes kKeep{{"keep_dims", true}};

Attributes window(const char* padding, int stride, int size = 0) {
  Attributes options{{"padding", padding}, {"stride_h", stride}, {"stride_w", stride}};
  if (size > 0) options.set("filter_height", size), options.set("filter_width", size);
  return options;
}

ValueId border(Sketch& s) { return s.list({4, 2}, {0, 0, 1, 2, 2, 1, 0, 0}); }

ValueId linear(Sketch& s, ValueId x, std::int64_t outputs) {
  return s.add("FULLY_CONNECTED", {x, s.weights({outputs, s.shape(x).back()}), kNoValue}, {{"keep_num_dims", true}});
}

ValueId inverse_deviation(Sketch& s, ValueId d, std::int64_t axis) {
  const ValueId variance = s.add("MEAN", {s.add("MUL", {d, d}), s.list({axis})}, kKeep);
  return s.add("RSQRT", {s.add("ADD", {variance, s.number(1e-2)})});
}

ValueId centred(Sketch& s, ValueId x, std::int64_t axis) {
  return s.add("SUB", {x, s.add("MEAN", {x, s.list({axis})}, kKeep)});
}

TEST(Fusion, AResidualBlockIsOneStep) {
  for (const int stride : {1, 2}) {
    Sketch s;
    const ValueId padded = s.add("PAD", {s.input({1, 19, 19, 32}), border(s)});
    const ValueId sum = s.add("CONV_2D", {padded, s.weights({48, 3, 3, 32}), s.weights({48})}, window("VALID", stride));
    s.add("GELU", {s.add("ADD", {s.input(s.shape(sum)), sum}, {{"fused_activation_function", "RELU6"}})});
    EXPECT_EQ(s.check(), stride == 1 ? "winograd_4x4" : "direct_convolution");
  }
}

TEST(Fusion, OnlyTheRightPaddingJoinsAWindow) {
  const auto pooled = [](const char* op, double element, const char* padding) {
    Sketch s;
    s.add(op, {s.add("PADV2", {s.input({2, 5, 6, 3}), border(s), s.number(element)})}, window(padding, 2, 3));
    return s.check();
  };
  EXPECT_EQ(pooled("MAX_POOL_2D", -INFINITY, "SAME"), "pool");
  EXPECT_EQ(pooled("MAX_POOL_2D", 0, "VALID"), "pad pool");
  EXPECT_EQ(pooled("AVERAGE_POOL_2D", 0, "VALID"), "pool");
  EXPECT_EQ(pooled("AVERAGE_POOL_2D", 0, "SAME"), "pad pool");
  EXPECT_EQ(pooled("AVERAGE_POOL_2D", 1, "VALID"), "pad pool");
}

TEST(Fusion, AGatedLayerIsTwoProducts) {
  Sketch s;
  const ValueId x = s.input({2, 5, 12});
  const ValueId gate = s.add("ADD", {linear(s, x, 20), s.weights({20})});
  s.add("MUL", {s.add("MUL", {gate, s.add("LOGISTIC", {gate})}), linear(s, x, 20)});
  EXPECT_EQ(s.check(), "gemm gemm");
}

TEST(Fusion, OnlyTheRightConstantsMakeAGelu) {
  const auto spelled = [](double cubic, bool by_power) {
    Sketch s;
    const ValueId x = linear(s, s.input({5, 12}), 40), half = s.add("MUL", {x, s.number(0.5)});
    const ValueId cube = by_power ? s.add("POW", {x, s.number(3)}) : s.add("MUL", {s.add("MUL", {x, x}), x});
    const ValueId sum = s.add("ADD", {x, s.add("MUL", {s.number(cubic), cube})});
    const ValueId curve = s.add("TANH", {s.add("MUL", {sum, s.number(std::sqrt(2 / M_PI))})});
    s.add("MUL", {half, s.add("ADD", {curve, s.number(1)})});
    return s.check();
  };
  EXPECT_EQ(spelled(0.044715, false), "gemm");
  EXPECT_EQ(spelled(0.044715, true), "gemm");
  EXPECT_NE(spelled(0.0447, false), "gemm");
}

TEST(Fusion, ASumAfterAnActivationStaysAfterIt) {
  Sketch s;
  s.add("ADD", {s.add("RELU", {linear(s, s.input({5, 12}), 7)}), s.input({5, 7})});
  EXPECT_EQ(s.check(), "gemm binary");
}

TEST(Fusion, SpelledOutNormsAreOneStep) {
  for (const bool centres : {true, false}) {
    Sketch s;
    const ValueId x = s.input({3, 4, 40});
    const ValueId d = centres ? centred(s, x, 2) : x;
    s.add("ADD", {s.add("MUL", {s.add("MUL", {d, inverse_deviation(s, d, 2)}), s.weights({40})}), s.weights({1, 40})});
    EXPECT_EQ(s.check(), centres ? "layer_norm" : "rms_norm");
  }
}

TEST(Fusion, ANormKeepsWhatOthersRead) {
  Sketch s;
  const ValueId d = centred(s, s.input({4, 40}), 1);
  s.output(s.add("MUL", {d, inverse_deviation(s, d, 1)}));
  s.output(d);
  EXPECT_EQ(s.check(), "reduce binary rms_norm");
}

TEST(Fusion, ANormOverOtherAxesIsNotALayerNorm) {
  Sketch s;
  const ValueId d = centred(s, s.input({6, 6}), 0);
  s.add("MUL", {s.add("MUL", {d, inverse_deviation(s, d, 1)}), s.weights({6, 1})});
  EXPECT_EQ(s.check(), "reduce binary rms_norm binary");
}

TEST(Fusion, AttentionReadsAndWritesItsHeadsInPlace) {
  Sketch s;
  const ValueId order = s.list({0, 2, 1, 3});
  const auto heads = [&] {
    return s.add("TRANSPOSE", {s.add("RESHAPE", {s.input({2, 9, 24}), s.list({2, 9, 3, 8})}), order});
  };
  const ValueId query = heads(), key = heads(), value = heads();
  const ValueId scores = s.add("MUL", {s.add("BATCH_MATMUL", {query, key}, {{"adjoint_rhs", true}}), s.number(0.35)});
  const ValueId weights = s.add("SOFTMAX", {s.add("ADD", {scores, s.input({2, 1, 1, 9})})}, {{"beta", 1.0}});
  s.add("RESHAPE", {s.add("TRANSPOSE", {s.add("BATCH_MATMUL", {weights, value}), order}), s.list({2, 9, 24})});
  EXPECT_EQ(s.check(), "attention");
}

// Chains of views, products and sums, whose results are read at random distances, so that memory is used again.
ValueId add_random_node(Sketch& s, const std::vector<ValueId>& live) {
  const auto pick = [&] {
    return live[live.size() - 1 - s.between(0, std::min<std::int64_t>(3, std::ssize(live) - 1))];
  };
  const ValueId x = pick();
  Shape sizes = s.shape(x);
  const std::int64_t axis = s.between(0, 2);
  ValueId twin = x;
  for (const ValueId other : live) twin = other != x && s.shape(other) == sizes ? other : twin;
  switch (element_count(sizes) > 2000 ? 0 : s.between(0, 13)) {
    case 0:
      return s.add("STRIDED_SLICE", {x, s.list({0, -1, sizes[2] / 2}), s.list({0, 0, 0}), s.list({2, -1, 1})},
                   {{"end_mask", 7}});
    case 1:
    case 2:
      return s.add("TRANSPOSE", {x, s.list(axis == 0 ? Shape{1, 0, 2} : axis == 1 ? Shape{0, 2, 1} : Shape{2, 0, 1})});
    case 3:
      return s.add("RESHAPE",
                   {x, s.list(axis == 0 ? Shape{sizes[0] * sizes[1], 1, -1} : Shape{sizes[2], sizes[0], -1})});
    case 4:
      return s.add("TILE", {x, s.list({1, 1 + axis, 2})});
    case 5:
      return s.add("CONCATENATION", {x, twin}, {{"axis", axis}});
    case 6:
      return s.add("PAD", {x, s.list({3, 2}, {0, 1, axis, 0, 1, 1})});
    case 7:
      return s.add(axis == 0 ? "REDUCE_MAX" : "MEAN", {x, s.list(axis == 1 ? Shape{0, 2} : Shape{s.between(0, 2)})},
                   kKeep);
    case 8:
      return s.add("TANH", {s.add("ADD", {linear(s, x, sizes[2]), twin})});
    case 9:
      return s.add(axis == 0 ? "SIN" : axis == 1 ? "RELU" : "LOGISTIC", {x});  // SIN runs on its reference.
    case 10:
      sizes[axis] = 1;
      return s.add("SUB", {s.weights(sizes), x});
    case 11:
      return s.add("GATHER", {x, s.list({sizes[axis] - 1, 0, 0})}, {{"axis", axis}});
    case 12:
      return s.add("MINIMUM", {s.add("MAXIMUM", {x, s.number(0.3 * axis - 0.2)}), s.number(0.3)});
    default:
      return s.add("MUL", {x, twin});
  }
}

TEST(Fusion, RandomGraphsMatchTheReference) {
  for (unsigned trial = 0; trial < 120 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Sketch s(trial);
    std::vector<ValueId> live{s.input({s.between(1, 4), s.between(1, 6), s.between(1, 8)})};
    for (int i = 0; i < 16; ++i) live.push_back(add_random_node(s, live));
    for (std::size_t i = live.size() - 1; i > 4; i -= static_cast<std::size_t>(s.between(1, 4))) s.output(live[i]);
    s.check();
  }
}

}  // namespace
}  // namespace circlet

#include <algorithm>
#include <cmath>

#include "kernels/fast/integer_convolution.h"
#include "kernels/fast/integer_elementwise.h"
#include "tests/kernels/fast/harness.h"
#include "tests/kernels/fast/windows.h"

namespace circlet::fast {
namespace {

CIRCLET_ON_EVERY_PATH(Integers);

// The runtimes' rescaling, in arithmetic that is exact at these sizes: a rounding with ties up, and one with ties away.
double rescaled(double sum, double factor) {
  int exponent = 0;
  const double mantissa = std::round(std::frexp(factor, &exponent) * 0x1p31);
  const long double product = std::floor(static_cast<long double>(sum) * mantissa * 0x1p-31L + 0.5L);
  return std::round(std::ldexp(static_cast<double>(product), exponent));
}

TEST_P(Integers, ConvolutionsFollowTheDefinitionAtEveryTail) {
  for (Index trial = 0; trial < 2 * kLongestTail; ++trial) {
    const bool depthwise = trial % 2 == 0;
    const Index outputs = trial / 2 + 1;
    const Index channels = depthwise ? outputs : between(1, 20);
    const Index depth = depthwise ? 1 : channels;
    const bool winograd = trial % 6 == 1;
    const bool is_large = trial == 64 || trial == 66;   // Several bands of lines.
    const std::int32_t low = trial % 5 < 2 ? 3 : -100;  // From the zero point up, rounding takes a shorter way.
    const auto axis = [&] {
      return axis_of(is_large ? 90 : between(4, trial == 1 ? 30 : 7), winograd ? 3 : between(1, 3),
                     winograd ? 1 : between(1, 2), 1, between(0, 1), between(0, 1));
    };
    IntegerLayer layer{
        {is_large ? 2 : 1, axis(), axis(), channels}, {IntegerType::kInt8, -7}, {IntegerType::kInt8, 3, low, 127}};
    layer.rounding = trial % 3 == 0 ? Rounding::kFloat64 : Rounding::kTwice;
    const Index taps = taps_of(layer.window);
    const Index reach = trial % 4 == 1 ? 255 : 127;
    for (Index i = 0; i < outputs * taps * depth; ++i)
      layer.weights.push_back(static_cast<std::int16_t>(between(-reach, reach)));
    for (Index o = 0; o < outputs; ++o) {
      layer.bias.push_back(between(-999, 999));
      const double usual = o % 3 == 0 ? 0x1p-8 : 1.0 / static_cast<double>(between(200, 900));
      layer.factors.push_back(o == 1 && trial % 7 == 0 ? 0.3 : usual);
    }
    const Guarded<std::int8_t> in(pixels_in(layer.window) * channels);
    const Guarded<std::int8_t> out(pixels_out(layer.window) * outputs);
    for (Index i = 0; i < in.size(); ++i) in[i] = static_cast<std::int8_t>(between(-128, 127));
    if (depthwise) {
      IntegerDepthwiseConvolution(layer, store).run(in.data(), out.data(), scratch, three_workers());
    } else if (winograd) {
      IntegerWinogradConvolution(layer, store, three_workers()).run(in.data(), out.data(), scratch, three_workers());
    } else {
      IntegerConvolution(layer, store, three_workers()).run(in.data(), out.data(), scratch, three_workers());
    }
    for (Index i = 0; i < out.size(); ++i) {
      const Index o = i % outputs;
      auto sum = static_cast<double>(layer.bias[o]);
      for (Index k = 0; k < taps * depth; ++k) {
        const Index pixel = pixel_under(layer.window, i / outputs, k / depth);
        if (pixel < 0) continue;
        sum += (in[pixel * channels + (depthwise ? o : k % depth)] + 7) *
               layer.weights[depthwise ? k * outputs + o : o * taps * depth + k];
      }
      const double steps =
          layer.rounding == Rounding::kTwice ? rescaled(sum, layer.factors[o]) : std::round(sum * layer.factors[o]);
      ASSERT_EQ(out[i], std::clamp<double>(steps + 3, low, 127)) << "trial " << trial << ", element " << i;
    }
  }
}

TEST_P(Integers, ElementwiseKernelsFollowTheDefinitionAtEveryTail) {
  const Stored stored{IntegerType::kUInt8, 100, 0, 255};
  for (Index count = 1; count <= kLongestTail; ++count) {
    const Floats reals = normal(count, 0, 20);
    reals[0] = -0.125F;
    const Guarded<std::uint8_t> left(count), right(count), out(count);
    quantize(reals.data(), 0.25F, stored, left.data(), count, Parallel::serial());
    for (Index i = 0; i < count; ++i) right[i] = static_cast<std::uint8_t>(between(0, 255));
    const IntegerBinary binary{
        Binary::kSubtract,        stored, stored, stored, 20, to_fixed_point(0.5), to_fixed_point(0.3),
        to_fixed_point(0x1.8p-20)};
    combine_integers(binary, left.data(), right.data(), out.data(), count, Parallel::serial());
    for (Index i = 0; i < count; ++i) {
      ASSERT_EQ(left[i], std::clamp(std::round(reals[i] * 4.0) + 100, 0.0, 255.0));
      const double difference = rescaled((left[i] - 100) * 0x1p20, 0.5) - rescaled((right[i] - 100) * 0x1p20, 0.3);
      ASSERT_EQ(out[i], std::clamp(rescaled(difference, 0x1.8p-20) + 100, 0.0, 255.0));
    }
  }
}

}  // namespace
}  // namespace circlet::fast

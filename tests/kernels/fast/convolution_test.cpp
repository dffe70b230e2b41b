#include "kernels/fast/convolution.h"

#include <cmath>

#include "kernels/fast/image.h"
#include "tests/kernels/fast/harness.h"
#include "tests/kernels/fast/windows.h"

namespace circlet::fast {
namespace {

CIRCLET_ON_EVERY_PATH(Convolutions);

// A convolution by its definition, in doubles and as the plain float32 sum.
struct Definition {
  Definition(const Window& window, Index outputs, Index groups, const float* in, const float* filter,
             bool filter_by_tap = false) {
    const Index depth = window.channels / groups;
    const Index taps = taps_of(window);
    for (Index i = 0; i < pixels_out(window) * outputs; ++i) {
      const Index o = i % outputs;
      double sum = 0, size = 0;
      float plain = 0;
      for (Index tap = 0; tap < taps; ++tap) {
        const Index pixel = pixel_under(window, i / outputs, tap);
        if (pixel < 0) continue;
        const float* x = in + pixel * window.channels + o / (outputs / groups) * depth;
        const float* w = filter + (filter_by_tap ? tap * outputs + o : (o * taps + tap) * depth);
        for (Index c = 0; c < depth; ++c) {
          const double term = double{x[c]} * w[c];
          sum += term, size += term < 0 ? -term : term, plain += x[c] * w[c];
        }
      }
      sums.push_back(sum);
      magnitudes.push_back(size);
      if (std::isfinite(sum)) plain_error = std::fmax(plain_error, std::abs(plain - sum));
    }
  }

  // Against -max(sum + bias + addend, -1).
  void check(const std::vector<float>& out, const Floats& bias, const Floats& addend, double error_factor = 0) const {
    for (Index i = 0; i < std::ssize(out); ++i) {
      const double exact = sums[i] + bias[i % bias.size()] + addend[i];
      const double allowance = error_factor > 0 ? error_factor * plain_error : 12 * kUnit * (magnitudes[i] + 2);
      ASSERT_TRUE(is_near(out[i], exact < -1 ? 1 : -exact, allowance)) << "element " << i;
    }
  }

  std::vector<double> sums, magnitudes;
  double plain_error = 0;
};

Epilogue epilogue_with(const Floats& addend) { return {addend.data(), {-1, kInfinity}, Unary::kNegate}; }

TEST_P(Convolutions, DirectFollowsTheDefinition) {
  for (Index trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const auto axis = [&] {
      return axis_of(between(5, 9), between(1, 3), between(1, 3), between(1, 2), between(0, 2), between(0, 2));
    };
    const Index groups = between(1, 3);
    const Index outputs = groups * between(1, 20);
    const Window window{between(1, 2), axis(), axis(), groups * (trial == 0 ? 200 : between(1, 5))};
    const Floats in = normal(pixels_in(window) * window.channels);
    const Floats filter = normal(outputs * taps_of(window) * window.channels / groups);
    const Floats bias = normal(outputs), addend = normal(pixels_out(window) * outputs);
    const auto out = result_of(addend.size(), [&](float* to, Parallel& pool) {
      DirectConvolution(window, outputs, groups, filter.data(), store, pool)
          .run(in.data(), bias.data(), epilogue_with(addend), to, scratch, pool);
    });
    Definition(window, outputs, groups, in.data(), filter.data()).check(out, bias, addend);
  }
}

TEST_P(Convolutions, WinogradKeepsItsFactorAndConfinesInfinities) {
  for (Index trial = 0; trial < 16 && !HasFailure(); ++trial) {
    const auto axis = [&] { return axis_of(trial < 2 ? 34 : between(5, 10), 3, 1, 1, between(0, 2), between(0, 2)); };
    const Index outputs = trial < 2 ? 8 : between(8, trial < 4 ? 70 : 20);
    const Window window{trial < 2 ? 1 : between(1, 2), axis(), axis(), trial < 2 ? 9 : between(8, kLongestTail)};
    const Floats in = normal(pixels_in(window) * window.channels, trial % 3);
    if (trial >= 14) in[in.size() / 2] = kInfinity;
    const Floats filter = normal(outputs * 9 * window.channels);
    const Floats bias = normal(outputs), addend = normal(pixels_out(window) * outputs);
    const Index tile = trial % 2 == 0 ? 2 : 4;
    const WinogradConvolution convolution(window, outputs, tile, filter.data(), store, three_workers());
    const auto out = result_of(addend.size(), [&](float* to, Parallel& pool) {
      convolution.run(in.data(), bias.data(), epilogue_with(addend), to, scratch, pool);
    });
    Definition(window, outputs, 1, in.data(), filter.data())
        .check(out, bias, addend, WinogradConvolution::error_factor(tile));
  }
}

TEST_P(Convolutions, DepthwiseFollowsTheDefinition) {
  for (Index trial = 0; trial < 2 * kLongestTail && !HasFailure(); ++trial) {
    const Index size = 2 * between(1, 3) + (trial % 7 == 0 ? 0 : 1);
    const Index channels = trial % kLongestTail + 1;
    const Window window{
        between(1, 2), axis_of(5, between(1, 3), between(1, 2), between(1, 2), between(0, 3), 1),
        axis_of(between(13, 36), size, between(1, 2), trial % 5 == 0 ? 2 : 1, between(0, 3), between(0, 3)), channels};
    const Floats in = normal(pixels_in(window) * channels), filter = normal(taps_of(window) * channels);
    const Floats bias = normal(channels), addend = normal(pixels_out(window) * channels, 0, trial % 2);
    Epilogue epilogue = epilogue_with(addend);
    if (trial % 2 == 0) epilogue.addend = nullptr;
    const auto out = result_of(addend.size(), [&](float* to, Parallel& pool) {
      depthwise_convolution(window, in.data(), filter.data(), bias.data(), epilogue, to, pool);
    });
    Definition(window, channels, channels, in.data(), filter.data(), true).check(out, bias, addend);
  }
}

TEST_P(Convolutions, PoolsFollowTheDefinition) {
  for (Index channels = 1; channels <= kLongestTail; ++channels) {
    const auto axis = [&] {
      return axis_of(between(3, 8), between(2, 3), between(1, 3), 1, between(0, 1), between(0, 1));
    };
    const Window window{2, axis(), axis(), channels};
    const Floats in = normal(pixels_in(window) * channels, -1);
    in[between(0, in.size() - 1)] = NAN;
    for (int kind = 0; kind < 3; ++kind) {
      const auto out = result_of(pixels_out(window) * channels, [&](float* to, Parallel& threads) {
        pool(Pooling(kind), window, in.data(), {}, to, threads);
      });
      for (Index i = 0; i < std::ssize(out); ++i) {
        double largest = -INFINITY, sum = 0, inside = 0;
        for (Index tap = 0; tap < taps_of(window); ++tap) {
          const Index pixel = pixel_under(window, i / channels, tap);
          if (pixel < 0) continue;
          const double x = in[pixel * channels + i % channels];
          largest = std::fmax(largest, x), sum += x, ++inside;
        }
        const double exact[] = {std::isnan(sum) ? sum : largest, sum / inside, sum / taps_of(window)};
        ASSERT_TRUE(is_near(out[i], exact[kind], kind == 0 ? 0 : 7 * kUnit * 4));
      }
    }
  }
}

TEST_P(Convolutions, BilinearResizeReproducesAPlane) {
  const std::vector<Between> places{{0, 0, 0}, {0, 1, 0.25}, {1, 2, 0.6}, {2, 2, 0}};
  for (Index channels = 1; channels <= kLongestTail; ++channels) {
    const auto plane = [](Index batch, auto y, auto x, Index c) { return double(100 * batch + 10 * y + 3 * x + c); };
    const Floats in(18 * channels);
    for (Index i = 0; i < in.size(); ++i)
      in[i] = float(plane(i / channels / 9, i / channels / 3 % 3, i / channels % 3, i % channels));
    const auto out = result_of(32 * channels, [&](float* to, Parallel& pool) {
      resize_bilinear(in.data(), 2, 3, 3, channels, places, places, to, pool);
    });
    for (Index i = 0; i < std::ssize(out); ++i) {
      const Between y = places[i / channels / 4 % 4], x = places[i / channels % 4];
      const double exact = plane(i / channels / 16, y.low + y.high_weight, x.low + x.high_weight, i % channels);
      ASSERT_TRUE(is_near(out[i], exact, 5 * kUnit * 160));
    }
  }
}

}  // namespace
}  // namespace circlet::fast

#include "kernels/fast/statistics.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tests/kernels/fast/harness.h"

namespace circlet::fast {
namespace {

CIRCLET_ON_EVERY_PATH(Statistics);

std::vector<Index> lengths() {
  std::vector<Index> all{64, 131, 1500, 20011};
  for (Index n = 1; n <= kLongestTail; ++n) all.push_back(n);
  return all;
}

TEST_P(Statistics, ReducesRowsAndColumns) {
  for (const Index n : lengths()) {
    for (const auto& sizes : {std::pair<Index, Index>{n, 1}, {n > 200 ? 3 : 41, n}}) {
      const Index count = sizes.first;
      const Index inner = sizes.second;
      const Floats in = normal(2 * count * inner, -5);
      in[between(0, count * inner - 1)] = NAN;
      for (int kind = 0; kind < 4; ++kind) {
        const auto out = result_of(2 * inner, [&](float* to, Parallel& pool) {
          reduce(Reduction(kind), in.data(), 2, count, inner, to, pool);
        });
        for (Index i = 0; i < 2 * inner; ++i) {
          double sum = 0, high = -INFINITY, low = INFINITY;
          for (Index k = 0; k < count; ++k) {
            const double x = in[(i / inner * count + k) * inner + i % inner];
            sum += x, high = std::fmax(high, x), low = std::fmin(low, x);
          }
          const double exact[] = {sum, sum / count, high, low};
          ASSERT_TRUE(is_near(out[i], std::isnan(sum) ? sum : exact[kind], kind < 2 ? -20 * kUnit * exact[kind] : 0))
              << "kind " << kind << " of " << count << " by " << inner;
        }
      }
    }
  }
}

TEST_P(Statistics, SoftmaxKeepsItsBound) {
  for (const Index n : lengths()) {
    const Floats in = normal(4 * n, -1000, 10);
    in[n] = -kInfinity;
    in[3 * n - 1] = NAN;
    in[3 * n] = kInfinity;
    const auto out = result_of(4 * n, [&](float* to, Parallel& pool) { softmax(in.data(), 2, to, 4, n, pool); });
    for (Index row = 0; row < 4; ++row) {
      const double largest = *std::max_element(&in[row * n], &in[row * n] + n);
      double sum = 0;
      for (Index i = row * n; i < (row + 1) * n; ++i) sum += std::exp(2 * (in[i] - largest));
      for (Index i = row * n; i < (row + 1) * n; ++i) {
        const double exact = std::exp(2 * (in[i] - largest)) / sum;
        ASSERT_TRUE(is_near(out[i], exact, 8 * kUnit * exact + FLT_MIN)) << "row " << row << " of " << n;
      }
    }
  }
}

// Checks one normalised group: `count` elements from `first`, `stride` apart.
void check_group(const Floats& in, const std::vector<float>& out, Index first, Index count, Index stride, bool centred,
                 const Normalization& norm, Index parameter, Index parameter_step) {
  double mean = 0;
  double variance = 0;
  for (Index i = 0; centred && i < count; ++i) mean += in[first + i * stride];
  mean /= count;
  for (Index i = 0; i < count; ++i) variance += std::pow(in[first + i * stride] - mean, 2) / count;
  std::vector<double> exact;
  double largest = 0;
  for (Index i = 0; i < count; ++i, parameter += parameter_step) {
    const double scaled = (in[first + i * stride] - mean) / std::sqrt(variance + norm.epsilon) * norm.gamma[parameter];
    exact.push_back(scaled + norm.beta[parameter]);
    largest = std::max(largest, std::abs(scaled) + std::abs(norm.beta[parameter]));
  }
  for (Index i = 0; i < count; ++i) {
    ASSERT_TRUE(is_near(out[first + i * stride], exact[i], 8 * kUnit * largest)) << count << " around " << mean;
  }
}

// Ordinary; a mean 10,000 times the spread; constant; squares that overflow; squares that vanish.
const std::pair<double, double> kMeansAndSpreads[] = {{0, 1}, {1e4, 1}, {0.1, 0}, {0, 1e25}, {0, 1e-25}};

TEST_P(Statistics, RowNormsKeepTheirBound) {
  for (const Index n : lengths()) {
    for (const auto& [mean, spread] : kMeansAndSpreads) {
      const Index rows = n > 1000 ? 2 : 10;
      const Floats in = normal(rows * n, mean, spread);
      // The second row's middle, from which the mean is first estimated, is unlike the rest.
      for (Index i = std::max<Index>(0, n / 2 - 20); i < std::min(n, n / 2 + 20); ++i) in[n + i] += float(300 * spread);
      const Floats gamma = normal(std::max(n, rows), 1, 0.2);
      const Floats beta = normal(std::max(n, rows));
      const Normalization norm{spread == 1e-25 ? 0 : 1e-5, gamma.data(), beta.data()};
      const auto layer =
          result_of(in.size(), [&](float* to, Parallel& pool) { norm.layer(in.data(), to, rows, n, pool); });
      const auto rms =
          result_of(in.size(), [&](float* to, Parallel& pool) { norm.root_mean_square(in.data(), to, rows, n, pool); });
      const auto planar = result_of(
          in.size(), [&](float* to, Parallel& pool) { norm.instance_planar(in.data(), to, 2, rows / 2, n, pool); });
      for (Index row = 0; row < rows && !HasFailure(); ++row) {
        check_group(in, layer, row * n, n, 1, true, norm, 0, 1);
        check_group(in, rms, row * n, n, 1, false, norm, 0, 1);
        check_group(in, planar, row * n, n, 1, true, norm, row % (rows / 2), 0);
      }
    }
  }
}

TEST_P(Statistics, InterleavedInstanceNormKeepsItsBound) {
  for (Index channels = 1; channels <= kLongestTail; ++channels) {
    for (const auto& [mean, spread] : kMeansAndSpreads) {
      const Index pixels = channels == 6 ? 8200 : between(2, 70);
      const Floats in = normal(2 * pixels * channels, mean, spread);
      // In the large image, these are the pixels from which the mean is first estimated.
      for (Index pixel = 0; pixel < pixels; pixel += 264) in[pixel * channels] += float(3000 * spread);
      const Floats gamma = normal(channels, 1, 0.2);
      const Floats beta = normal(channels);
      const Normalization norm{1e-5, gamma.data(), beta.data()};
      const auto out = result_of(in.size(), [&](float* to, Parallel& pool) {
        norm.instance_interleaved(in.data(), to, 2, pixels, channels, scratch, pool);
      });
      for (Index i = 0; i < 2 * channels && !HasFailure(); ++i) {
        check_group(in, out, i / channels * pixels * channels + i % channels, pixels, channels, true, norm,
                    i % channels, 0);
      }
    }
  }
}

}  // namespace
}  // namespace circlet::fast

#include "verify/compare/deviation.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace circlet::verify {
namespace {

constexpr int kExponentBias = 1023;

// Sentinels are large, and lie far above everything else in the tensor.
double find_sentinels(std::span<const double> elements) {
  constexpr int kLeastExponent = 9;
  constexpr int kGap = 9;
  constexpr int kLeastOrdinaryExponent = -14;
  std::array<bool, 2048> present{};
  for (const double element : elements) present[std::bit_cast<std::uint64_t>(element) >> 52U & 0x7ffU] = true;
  std::optional<int> below;
  for (int exponent = kLeastOrdinaryExponent; exponent <= kExponentBias; ++exponent) {
    const int slot = exponent + kExponentBias;
    if (!present[static_cast<std::size_t>(slot)]) continue;
    const bool is_far = below ? exponent - *below > kGap : present[0] && exponent > 2 * kGap + kLeastExponent;
    if (exponent >= kLeastExponent && is_far) return std::ldexp(1.0, exponent);
    below = exponent;
  }
  return kInfinity;
}

// Four running maxima, so that the loop is not one long chain of dependencies. NaN is passed over.
template <typename Magnitude>
double largest_of(std::size_t count, Magnitude magnitude) {
  std::array<double, 4> lanes{};
  std::size_t i = 0;
  for (; i + lanes.size() <= count; i += lanes.size()) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] = std::max(lanes[lane], magnitude(i + lane));
  }
  for (; i < count; ++i) lanes[0] = std::max(lanes[0], magnitude(i));
  return *std::max_element(lanes.begin(), lanes.end());
}

Deviation integer_deviation(const Tensor& expected, const Tensor& actual) {
  const Tensor wanted = expected.cast(DType::Int64);
  const Tensor got = actual.cast(DType::Int64);
  const auto first = wanted.values<std::int64_t>();
  const auto second = got.values<std::int64_t>();
  Deviation found;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i] == second[i]) continue;
    const double difference = std::max(1.0, std::abs(static_cast<double>(first[i]) - static_cast<double>(second[i])));
    found.squares += 1;
    if (difference <= found.largest[0]) continue;
    found.largest[0] = difference;
    found.where[0] = static_cast<std::int64_t>(i);
  }
  return found;
}

// The usual case: no sentinels, and nothing infinite. Returns nothing otherwise.
std::optional<Deviation> plain_deviation(std::span<const double> first, std::span<const double> second,
                                         const Scale& scale, double highest) {
  if (scale.sentinels_from != kInfinity) return std::nullopt;
  Deviation found;
  double worst = 0;
  double squares = 0;
  double energy = 0;
  double along = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const double difference = std::abs(first[i] - second[i]);
    squares += difference * difference;
    energy += first[i] * first[i];
    along += first[i] * (second[i] - first[i]);
    if (difference > worst) [[unlikely]] {
      worst = difference;
      found.where[0] = static_cast<std::int64_t>(i);
    }
  }
  if (!std::isfinite(squares) || std::abs(first[static_cast<std::size_t>(found.where[0])]) > highest)
    return std::nullopt;
  found.largest[0] = worst;
  if (energy > 0 && 2 * along * (along / energy) > squares) found.gain = along / energy;
  found.squares = scale.largest[0] > 0 ? squares / scale.largest[0] / scale.largest[0] : squares;
  return found;
}

}  // namespace

ByClass larger(const ByClass& first, const ByClass& second) {
  return {std::max(first[0], second[0]), std::max(first[1], second[1])};
}

double rounding_of(DType dtype) { return dtype == DType::Float64 ? 0x1p-44 : unit_roundoff(dtype); }

bool varies(const Tensor& tensor) {
  for (std::int64_t i = 1; i < tensor.size(); ++i) {
    if (tensor.real(i) != tensor.real(0)) return true;
  }
  return false;
}

Scale scale_of(const Tensor& expected) {
  constexpr double kLeastSentinel = 512;
  const Tensor plain = expected.cast(DType::Float64);
  const auto elements = plain.values<double>();
  Scale scale;
  scale.largest[0] = largest_of(elements.size(), [&](std::size_t i) { return std::abs(elements[i]); });
  if (!is_floating(expected.dtype())) return scale;
  if (scale.largest[0] >= kLeastSentinel) {
    const double highest = highest_real(expected.dtype());
    scale = {.sentinels_from = find_sentinels(elements)};
    for (const double element : elements) {
      double& largest = scale.largest[scale.class_of(element)];
      if (std::abs(element) <= highest) largest = std::max(largest, std::abs(element));
    }
  }
  // Below the smallest normal number, a rounding no longer shrinks with the value.
  const double smallest_normal = 4 / highest_real(expected.dtype());
  for (std::size_t i = 0; i < 2; ++i) {
    scale.least_noise[i] = rounding_of(expected.dtype()) * std::max(scale.largest[i], smallest_normal);
  }
  return scale;
}

double element_difference(double expected, double actual, DType dtype, Nans nans) {
  if (std::isnan(expected)) return nans == Nans::Unchecked || std::isnan(actual) ? 0 : kInfinity;
  if (std::isnan(actual)) return kInfinity;
  const double highest = highest_real(dtype);
  if (is_floating(dtype) && std::min(std::abs(expected), std::abs(actual)) > highest) {
    return std::signbit(expected) == std::signbit(actual) ? 0 : kInfinity;
  }
  return std::abs(expected - actual);
}

Deviation deviation(const Tensor& expected, const Tensor& actual, const Scale& scale, Nans nans) {
  if (expected.size() == 0) return {};
  if (!is_floating(expected.dtype()) && !is_floating(actual.dtype())) return integer_deviation(expected, actual);
  const Tensor wanted = expected.cast(DType::Float64);
  const Tensor got = actual.cast(DType::Float64);
  const auto first = wanted.values<double>();
  const auto second = got.values<double>();
  if (const auto plain = plain_deviation(first, second, scale, highest_real(expected.dtype()))) return *plain;

  Deviation found;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (std::isnan(first[i]) && nans == Nans::Unchecked) ++found.unchecked;
    if (first[i] == second[i]) continue;
    const double difference = element_difference(first[i], second[i], expected.dtype(), nans);
    if (difference == kInfinity) {
      if (found.broken_at < 0) found.broken_at = static_cast<std::int64_t>(i);
      found.squares += 1;
      continue;
    }
    const std::size_t group = scale.class_of(first[i]);
    const double relative = scale.largest[group] > 0 ? difference / scale.largest[group] : difference;
    found.squares += relative * relative;
    if (difference <= found.largest[group]) continue;
    found.largest[group] = difference;
    found.where[group] = static_cast<std::int64_t>(i);
  }
  return found;
}

Score score(const Deviation& deviation, const Scale& scale, const ByClass& measured_noise, double slack) {
  const ByClass noise = larger(scale.least_noise, measured_noise);
  if (deviation.broken_at >= 0) return {kInfinity, kInfinity, noise[0], deviation.broken_at};
  Score worst{0, deviation.largest[0], noise[0], deviation.where[0]};
  for (std::size_t i = 0; i < noise.size(); ++i) {
    const double excess = deviation.largest[i] - slack;
    if (excess <= 0) continue;
    const double ratio = noise[i] > 0 ? excess / noise[i] : kInfinity;
    if (ratio > worst.times_noise) worst = {ratio, deviation.largest[i], noise[i], deviation.where[i]};
  }
  return worst;
}

WorstElement worst_element(const Tensor& expected, const Tensor& actual, const Score& score) {
  WorstElement worst{Shape(expected.rank()), expected.real(score.where), actual.real(score.where), score.noise};
  std::int64_t rest = score.where;
  for (std::size_t axis = expected.rank(); axis-- > 0;) {
    worst.index[axis] = rest % expected.shape()[axis];
    rest /= expected.shape()[axis];
  }
  return worst;
}

Score score_by_tolerance(const Tensor& expected, const Tensor& actual, double atol, double rtol, Nans nans) {
  if (!is_floating(expected.dtype())) return score(deviation(expected, actual, {}, nans), {});
  const std::vector<double> first = expected.to_reals();
  const std::vector<double> second = actual.to_reals();
  Score worst;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const double difference = element_difference(first[i], second[i], expected.dtype(), nans);
    const double tolerance = atol + (std::isfinite(first[i]) ? rtol * std::abs(first[i]) : 0);
    const double ratio = difference == 0 ? 0 : tolerance > 0 ? difference / tolerance : kInfinity;
    if (ratio > worst.times_noise) worst = {ratio, difference, tolerance, static_cast<std::int64_t>(i)};
  }
  return worst;
}

Tensor clamped(const Tensor& real, const Interval& range) {
  Tensor result = Tensor::wide_uninitialized(is_floating(real.dtype()) ? real.dtype() : DType::Float32, real.shape());
  result.assign(real);
  for (double& element : result.mutable_values<double>()) element = std::clamp(element, range.lowest, range.highest);
  return result;
}

}  // namespace circlet::verify

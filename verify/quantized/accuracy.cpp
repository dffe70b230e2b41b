#include "verify/quantized/accuracy.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace circlet::verify {
namespace {

using Values = std::vector<double>;

std::vector<std::size_t> largest_positions(const Values& values, std::size_t count) {
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](std::size_t i) { return std::pair(std::isnan(values[i]) ? HUGE_VAL : -values[i], i); };
  std::partial_sort(order.begin(), order.begin() + static_cast<std::ptrdiff_t>(count), order.end(),
                    [&](std::size_t a, std::size_t b) { return key(a) < key(b); });
  order.resize(count);
  return order;
}

double top_match(const Values& expected, const Values& actual, std::size_t count) {
  count = std::min(count, expected.size());
  if (count == 0) return 1;
  const std::vector<std::size_t> wanted = largest_positions(expected, count), got = largest_positions(actual, count);
  const auto is_wanted = [&](std::size_t i) { return std::find(wanted.begin(), wanted.end(), i) != wanted.end(); };
  return static_cast<double>(std::count_if(got.begin(), got.end(), is_wanted)) / static_cast<double>(count);
}

}  // namespace

void Power::add(const Tensor& expected, const Tensor& actual) {
  const Tensor wanted = expected.cast(DType::Float64), got = actual.cast(DType::Float64);
  const std::span<const double> a = wanted.values<double>(), b = got.values<double>();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i])) continue;  // padding and masks
    signal += a[i] * a[i];
    error += (a[i] - b[i]) * (a[i] - b[i]);
  }
}

double Power::decibels() const {
  return error == 0 ? HUGE_VAL : std::isnan(error) ? -HUGE_VAL : 10 * std::log10(signal / error);
}

OutputMetrics measure_output(const Tensor& expected, const Tensor& actual) {
  const Values a = expected.to_reals(), b = actual.to_reals();
  double absolute = 0, relative = 0, nonzero = 0, peak = 0, squared = 0, lowest = HUGE_VAL, highest = -HUGE_VAL;
  double product = 0, a_squared = 0, b_squared = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i]) && (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])))) continue;
    const double difference = std::isnan(a[i] - b[i]) ? HUGE_VAL : std::fabs(a[i] - b[i]);
    absolute += difference;
    squared += difference * difference;
    peak = std::max(peak, difference);
    if (a[i] != 0) {
      relative += difference / std::fabs(a[i]);
      ++nonzero;
    }
    lowest = std::min(lowest, a[i]);
    highest = std::max(highest, a[i]);
    product += a[i] * b[i];
    a_squared += a[i] * a[i];
    b_squared += b[i] * b[i];
  }
  const double count = std::max(1.0, static_cast<double>(a.size()));
  const double cosine = a_squared == 0 || b_squared == 0 ? (a_squared == b_squared ? 1 : 0)
                                                         : product / std::sqrt(a_squared) / std::sqrt(b_squared);
  return {absolute / count,
          100 * relative / std::max(nonzero, 1.0),
          peak / (highest > lowest ? highest - lowest : 1),
          squared / count,
          top_match(a, b, 1),
          top_match(a, b, 5),
          cosine,
          Power{a_squared, squared}.decibels()};
}

std::vector<std::size_t> rank_layers(const Accuracy& accuracy) {
  std::vector<std::size_t> order(accuracy.layers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return accuracy.layers[a].own_db < accuracy.layers[b].own_db; });
  return order;
}

}  // namespace circlet::verify

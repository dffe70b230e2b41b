#include "verify/quantized/accuracy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace circlet::verify {
namespace {

using Values = std::span<const double>;

// The positions of a row's five largest elements, the largest first, and of equal ones the earliest.
std::vector<std::size_t> leaders(Values row) {
  constexpr std::size_t kCount = 5;
  const auto key = [&](std::size_t i) { return std::isnan(row[i]) ? -HUGE_VAL : row[i]; };
  const auto precedes = [&](std::size_t a, std::size_t b) { return key(a) > key(b); };
  std::vector<std::size_t> best;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (best.size() == kCount && !precedes(i, best.back())) continue;
    best.insert(std::upper_bound(best.begin(), best.end(), i, precedes), i);
    best.resize(std::min(best.size(), kCount));
  }
  return best;
}

double log_sum_of_exponentials(Values row) {
  const double largest = *std::max_element(row.begin(), row.end());
  double sum = 0;
  for (const double logit : row) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

// Of the softmax of `actual` from that of `expected`, in nats. A row that has no softmax in the source counts as 0.
double kl_divergence(Values expected, Values actual) {
  const double expected_total = log_sum_of_exponentials(expected), actual_total = log_sum_of_exponentials(actual);
  if (!std::isfinite(expected_total)) return 0;
  double sum = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double log_p = expected[i] - expected_total, p = std::exp(log_p);
    if (p > 0) sum += p * (log_p - (actual[i] - actual_total));
  }
  return std::isnan(sum) ? HUGE_VAL : std::max(sum, 0.0);
}

// Adds each row's metrics to `sums`, and counts the rows.
void add_rows(Shape shape, Values a, Values b, OutputMetrics& sums, OutputMetrics& counts) {
  const auto length = [&] { return shape.empty() ? std::size_t{1} : static_cast<std::size_t>(shape.back()); };
  for (std::size_t first = 0; first < a.size(); first += length(), ++counts[kKl]) {
    sums[kKl] += kl_divergence(a.subspan(first, length()), b.subspan(first, length()));
  }
  // Classes may be followed by axes of size 1, as a convolution leaves them.
  while (!shape.empty() && shape.back() == 1) shape.pop_back();
  for (std::size_t first = 0; first < a.size(); first += length(), ++counts[kTop1], ++counts[kTop5]) {
    const std::vector<std::size_t> wanted = leaders(a.subspan(first, length())),
                                   got = leaders(b.subspan(first, length()));
    const auto is_wanted = [&](std::size_t i) { return std::find(wanted.begin(), wanted.end(), i) != wanted.end(); };
    sums[kTop1] += wanted[0] == got[0] ? 1 : 0;
    sums[kTop5] +=
        static_cast<double>(std::count_if(got.begin(), got.end(), is_wanted)) / static_cast<double>(got.size());
  }
}

// Those that are no means over rows.
OutputMetrics of_elements(Values a, Values b, Power& power) {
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
  power = {a_squared, squared};
  const double count = std::max(1.0, static_cast<double>(a.size()));
  const double cosine = a_squared == 0 || b_squared == 0 ? (a_squared == b_squared ? 1 : 0)
                                                         : product / std::sqrt(a_squared) / std::sqrt(b_squared);
  return {absolute / count,
          100 * relative / std::max(nonzero, 1.0),
          peak / (highest > lowest ? highest - lowest : 1),
          squared / count,
          0,
          0,
          cosine};
}

OutputMetrics means(OutputMetrics sums, const OutputMetrics& counts, const Power& power) {
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] = counts[i] > 0 ? sums[i] / counts[i] : kOutputMetrics[i].higher_is_better ? 1 : 0;
  }
  sums[kDb] = power.decibels();
  return sums;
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
  if (error == 0) return HUGE_VAL;
  return std::isnan(signal / error) ? -HUGE_VAL : 10 * std::log10(signal / error);
}

OutputMetrics OutputMeter::add(const Tensor& expected, const Tensor& actual) {
  const Tensor wanted = expected.cast(DType::Float64), got = actual.cast(DType::Float64);
  Power power;
  OutputMetrics sums = of_elements(wanted.values<double>(), got.values<double>(), power);
  OutputMetrics counts;
  counts.fill(1);
  counts[kTop1] = counts[kTop5] = counts[kKl] = 0;
  add_rows(expected.shape(), wanted.values<double>(), got.values<double>(), sums, counts);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums_[i] += sums[i];
    counts_[i] += counts[i];
  }
  power_ = {power_.signal + power.signal, power_.error + power.error};
  is_real_ = is_floating(expected.dtype());
  return means(sums, counts, power);
}

OutputMetrics OutputMeter::metrics() const { return means(sums_, counts_, power_); }

std::string miss_text(const MetricInfo& metric, const std::string& subject, double value, double limit) {
  return fmt::format("{} of {} is {:.4g}, {} the limit of {:.4g}", metric.name, subject, value,
                     metric.higher_is_better ? "below" : "above", limit);
}

std::string Miss::text() const {
  return miss_text(kOutputMetrics[metric], fmt::format("the output '{}'", output->source.node), output->metrics[metric],
                   limit);
}

std::vector<Miss> find_misses(const std::vector<OutputAccuracy>& outputs, const AccuracyLimits& limits,
                              bool has_floor) {
  std::vector<Miss> misses;
  for (const OutputAccuracy& output : outputs) {
    for (std::size_t i = 0; i < kOutputMetrics.size(); ++i) {
      const auto given = limits.find(std::string(kOutputMetrics[i].name));
      if (given == limits.end() && !(i == kDb && has_floor && output.has_signal)) continue;
      const double limit = given == limits.end() ? kLeastDecibels : given->second;
      if (kOutputMetrics[i].is_worse(output.metrics[i], limit)) misses.push_back({&output, i, limit});
    }
  }
  return misses;
}

std::vector<std::size_t> rank_layers(const Accuracy& accuracy) {
  std::vector<std::size_t> order(accuracy.layers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return accuracy.layers[a].own_db < accuracy.layers[b].own_db; });
  return order;
}

}  // namespace circlet::verify

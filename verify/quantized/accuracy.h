#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet::verify {

// A tensor that both graphs compute and that the candidate quantizes. Decibels are signal over error.
struct LayerAccuracy {
  Origin source;
  std::string op, tensor, type;  // the candidate's
  double own_db = 0;             // from exact operands: its weights, and the rounding and clipping of its result
  double gathered_db = 0;        // as the model runs, with the error of all layers before it
  double clipped = 0;            // the share of the source's values that lie outside its range
};

struct MetricInfo {
  std::string_view name;
  bool higher_is_better;
};

// circle-eval-diff's metrics, and two more.
inline constexpr std::array<MetricInfo, 8> kOutputMetrics{{{"mae", false},
                                                           {"mape", false},
                                                           {"mpeir", false},
                                                           {"mse", false},
                                                           {"top1", true},
                                                           {"top5", true},
                                                           {"cosine", true},
                                                           {"db", true}}};
inline constexpr std::array<MetricInfo, 3> kLayerMetrics{{{"own_db", true}, {"gathered_db", true}, {"clipped", false}}};

using OutputMetrics = std::array<double, kOutputMetrics.size()>;

struct OutputAccuracy {
  Origin source;
  OutputMetrics metrics{};  // each is the mean over the samples, but `db` is of all samples together
};

// What quantization costs.
struct Accuracy {
  std::size_t samples = 0;
  std::vector<LayerAccuracy> layers;  // in the candidate's order
  std::vector<OutputAccuracy> outputs;
};

// The worst value that the user accepts, by the name of a metric.
using AccuracyLimits = std::map<std::string, double>;

// Sums of squares, from which decibels follow.
struct Power {
  double signal = 0, error = 0;

  void add(const Tensor& expected, const Tensor& actual);
  double decibels() const;
};

// The metrics of one sample. Elements where both hold the same infinity or NaN count as equal.
OutputMetrics measure_output(const Tensor& expected, const Tensor& actual);

// The layers' positions, the largest own error first.
std::vector<std::size_t> rank_layers(const Accuracy& accuracy);

}  // namespace circlet::verify

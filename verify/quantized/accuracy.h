#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet::verify {

// A tensor that both graphs compute, and that the candidate rounds or computes with rounded numbers; or a QUANTIZE.
// Decibels are signal over error.
struct LayerAccuracy {
  Origin source;
  std::string op, tensor, type;   // the candidate's
  double own_db = 0;              // from exact operands: its weights, and the rounding and clipping of all its tensors
  double gathered_db = 0;         // as the model runs, with the error of all layers before it
  double clipped = 0;             // the largest share of values outside their range, among its tensors
  std::string weights;            // how they are stored, if they are rounded: "q4_0"
  std::optional<double> largest;  // in float16: the largest magnitude that it has to hold
  bool needs_float32 = false;
};

struct MetricInfo {
  std::string_view name;
  bool higher_is_better;

  bool is_worse(double value, double than) const { return !(higher_is_better ? value >= than : value <= than); }
};

// circle-eval-diff's metrics, and three more.
inline constexpr std::array<MetricInfo, 9> kOutputMetrics{{{"mae", false},
                                                           {"mape", false},
                                                           {"mpeir", false},
                                                           {"mse", false},
                                                           {"top1", true},
                                                           {"top5", true},
                                                           {"cosine", true},
                                                           {"kl", false},
                                                           {"db", true}}};
// Positions in kOutputMetrics.
inline constexpr std::size_t kTop1 = 4, kTop5 = 5, kKl = 7, kDb = 8;
inline constexpr std::array<MetricInfo, 3> kLayerMetrics{{{"own_db", true}, {"gathered_db", true}, {"clipped", false}}};

using OutputMetrics = std::array<double, kOutputMetrics.size()>;

struct OutputAccuracy {
  Origin source;
  OutputMetrics metrics{};
  bool has_signal = true;              // it holds reals, not all of them zero, so that its decibels mean something
  std::vector<OutputMetrics> by_call;  // for a model with state, as the samples run in a row
};

// What quantization or half precision costs.
struct Accuracy {
  std::size_t samples = 0;
  std::vector<LayerAccuracy> layers;  // in the candidate's order
  std::vector<OutputAccuracy> outputs;
  std::size_t layer_samples = 0;  // the first so many, on which the layers were measured
  bool in_float16 = false;
  std::optional<double> db_if_kept;  // of the worst output, once the layers that need it are kept in float32
};

// The worst value that the user accepts, by the name of a metric.
using AccuracyLimits = std::map<std::string, double>;

// Below this an output is about as much noise as signal.
inline constexpr double kLeastDecibels = 10;

// A limit that an output does not keep.
struct Miss {
  const OutputAccuracy* output;
  std::size_t metric;
  double limit;

  std::string text() const;  // "db of the output 'logits' is 3.5, below the limit of 10"
};
// With `has_floor`, kLeastDecibels stands in for an absent limit on db.
std::vector<Miss> find_misses(const std::vector<OutputAccuracy>& outputs, const AccuracyLimits& limits, bool has_floor);
std::string miss_text(const MetricInfo& metric, const std::string& subject, double value, double limit);

// Sums of squares, from which decibels follow.
struct Power {
  double signal = 0, error = 0;

  void add(const Tensor& expected, const Tensor& actual);
  double decibels() const;
};

// The metrics of one output over many samples. `db` is of all elements together, top1, top5 and kl are means over all
// rows, and the others are means over the samples. Elements where both hold the same infinity or NaN count as equal.
class OutputMeter {
 public:
  OutputMetrics add(const Tensor& expected, const Tensor& actual);  // returns those of this sample
  OutputMetrics metrics() const;
  bool has_signal() const { return is_real_ && power_.signal > 0; }

 private:
  OutputMetrics sums_{}, counts_{};
  Power power_;
  bool is_real_ = false;
};

// The layers' positions, the largest own error first.
std::vector<std::size_t> rank_layers(const Accuracy& accuracy);

}  // namespace circlet::verify

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/option.h"
#include "runtime/ir/graph.h"
#include "runtime/ir/targets.h"

namespace circlet {

struct QuantizeSettings {
  std::string dtype;  // empty leaves the data in float
  std::string calibration;
  std::optional<double> percentile;
  bool per_tensor = false, quantized_io = false;
  std::vector<std::string> layers;
  std::string weights;
  std::int64_t group = 0;  // 0 is the default
  bool sequence = false;
  std::vector<std::string> limits;
  std::int64_t threads = 0;

  Options options();  // all but the last two, which `verify` has its own of
  bool shrinks() const { return !dtype.empty() || !weights.empty(); }
  void check() const;  // throws if they do not go together
};

// Quantizes `converted`, the float Circle form of `source`, or rounds its weights, within the limits on its accuracy.
Model quantize_converted(const Model& source, Model converted, const QuantizeSettings& settings,
                         std::optional<Target> target, const Progress& progress, std::vector<std::string>& notes);

}  // namespace circlet

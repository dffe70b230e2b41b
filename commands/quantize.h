#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/option.h"
#include "runtime/ir/graph.h"
#include "runtime/ir/targets.h"

namespace circlet {

struct QuantizeSettings {
  std::string dtype;  // empty leaves the model in float
  std::string calibration;
  std::optional<double> percentile;
  bool per_tensor = false, quantized_io = false;
  std::vector<std::string> layers;

  Options options();
  void check() const;  // throws if they do not go together
};

// Calibrates and quantizes `converted`, the float Circle form of `source`.
Model quantize_converted(const Model& source, Model converted, const QuantizeSettings& settings,
                         std::optional<Target> target, const Progress& progress, std::vector<std::string>& notes);

}  // namespace circlet

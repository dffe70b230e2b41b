#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/quantize/calibration.h"
#include "converter/quantize/layers.h"
#include "runtime/ir/targets.h"

namespace circlet {

struct QuantizeOptions {
  DType dtype = DType::UInt8;
  std::optional<double> percentile;  // each range leaves out this far end of its values; otherwise it covers all
  bool per_channel = true;           // for weights
  bool quantized_boundary = false;   // the user's inputs and outputs are quantized too
  std::vector<LayerChoice> layers;   // the last match wins
  std::optional<Target> target;      // what it cannot run quantized stays in float
};

// Quantizes the float32 operators of a Circle model's entry graph, with the ranges that calibrate() has
// measured. Returns how many it has quantized, and notes what stays in float.
std::size_t quantize_model(Model& model, const QuantizeOptions& options, std::vector<Range> ranges,
                           std::vector<std::string>& notes);

}  // namespace circlet

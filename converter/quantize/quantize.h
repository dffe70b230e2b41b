#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/convert.h"
#include "converter/quantize/calibration.h"

namespace circlet {

// Gives some layers another type than the rest: UInt8, Int8, Int16, or Float32 to leave them as they are.
struct LayerChoice {
  std::string pattern;  // a shell pattern for a source node, a module and all inside it, or a Circle operator
  DType dtype = DType::Float32;
};

struct QuantizeOptions {
  DType dtype = DType::UInt8;
  std::optional<double> percentile;  // each range leaves out this far end of its values; otherwise it covers all
  bool per_channel = true;           // for weights
  bool quantized_boundary = false;   // the user's inputs and outputs are quantized too
  std::vector<LayerChoice> layers;   // the last match wins
  std::optional<Target> target;      // what it cannot run quantized stays in float
};

// Quantizes the float32 operators of a Circle model's entry graph, with ranges measured on the samples.
Conversion quantize_model(Model model, const QuantizeOptions& options, const CalibrationSet& samples,
                          Parallel& parallel);

}  // namespace circlet

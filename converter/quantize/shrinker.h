#pragma once

#include "converter/convert.h"
#include "converter/quantize/quantize.h"
#include "converter/quantize/small_weights.h"

namespace circlet {

struct ShrinkOptions {
  std::optional<QuantizeOptions> quantize;  // its layers are unused
  WeightOptions weights;                    // for what stays in float
  std::vector<LayerChoice> layers;          // the user's
};

// Makes smaller forms of a float Circle model. Ranges are measured once, and serve any number of attempts.
class Shrinker {
 public:
  // Calibrates on the samples if the options quantize. Throws if one of their layers matches nothing.
  Shrinker(Model model, ShrinkOptions options, const CalibrationSet& samples, Parallel& parallel);

  const Model& original() const { return model_; }
  const ShrinkOptions& options() const { return options_; }

  struct Attempt : Conversion {
    std::size_t changed = 0;  // operators that are quantized, or have smaller weights
  };
  // With these choices, and after them the user's.
  Attempt shrink(std::vector<LayerChoice> layers);
  // With one choice, and all else in float.
  Attempt shrink_only(const LayerChoice& layer);

  // Whether this node's table is stored as int8 rows, since a quantized layer has the same weights.
  bool shares_table(const Node& node) const;

 private:
  Attempt apply(const std::vector<LayerChoice>& layers, bool with_boundary);

  Model model_;
  ShrinkOptions options_;
  std::vector<Range> ranges_;
  WeightRounder rounder_;
};

}  // namespace circlet

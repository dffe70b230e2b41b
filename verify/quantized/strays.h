#pragma once

#include <map>

#include "runtime/core/parallel.h"
#include "verify/quantized/lint.h"

namespace circlet::verify {

struct WeightCheck {
  std::vector<LintItem> faults;
  std::map<ValueId, Tensor> unrounded;  // for each constant that is only one of the source's, rounded: that one
};

// A few wrong weights hide in the rounding of a long sum, so they are looked for directly. Where nearly all of a
// layer's small weights are the nearest steps to one of the source's constants, in some layout and times a factor for
// each channel, the others are faults. Weights that were chosen in another way are left to the comparison of results.
WeightCheck check_weights(const Model& source, const Model& candidate, Parallel& parallel);

}  // namespace circlet::verify

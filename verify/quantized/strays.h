#pragma once

#include "runtime/core/parallel.h"
#include "verify/quantized/lint.h"

namespace circlet::verify {

// A few wrong weights hide in the rounding of a long sum, so they are looked for directly. Where nearly all of a
// layer's small weights are the nearest steps to one of the source's constants, in some layout and times a factor for
// each channel, the others are faults. Weights that were chosen in another way are left to the comparison of results.
std::vector<LintItem> find_stray_weights(const Model& source, const Model& candidate, Parallel& parallel);

}  // namespace circlet::verify

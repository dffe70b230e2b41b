#pragma once

#include "kernels/fast/memory.h"

namespace circlet::fast {

// The `k` largest of each row, and their places: largest first, NaN before all, and equal ones in their order.
// `places` is optional. A row has fewer than 2^31 elements.
void top_k(const float* in, Index rows, Index count, Index k, float* values, std::int32_t* places, Scratch& scratch,
           Parallel& parallel);

}  // namespace circlet::fast

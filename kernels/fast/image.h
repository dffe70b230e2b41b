#pragma once

#include <span>

#include "kernels/fast/types.h"
#include "runtime/core/parallel.h"

// Pooling and resizing of NHWC images.
namespace circlet::fast {

enum class Pooling {
  kMaximum,        // Exact, and passes NaN on.
  kMeanOfInside,   // Leaves padding out. Within (height + width + 1) u of the mean of magnitudes.
  kMeanWithZeros,  // Counts padding as zeros. The same bound.
};

// Every window holds at least one pixel of the input.
void pool(Pooling pooling, const Window& window, const float* in, Clamp clamp, float* out, Parallel& parallel);

// An output position lies between two of the input.
struct Between {
  Index low = 0;
  Index high = 0;
  double high_weight = 0;
};

// Within 5 u of the largest of the four corners.
void resize_bilinear(const float* in, Index batches, Index height, Index width, Index channels,
                     std::span<const Between> rows, std::span<const Between> columns, float* out, Parallel& parallel);

}  // namespace circlet::fast

#pragma once

#include "kernels/fast/loops.h"
#include "kernels/fast/simd/vector.h"

namespace circlet::fast::CIRCLET_ISA {

// The inner loop of every matrix product: sums[r][v] = accumulate(a word of row r, vector v of the panel, sums[r][v]).
template <typename Sum, int kRows, int kVectors, typename Accumulate>
CIRCLET_INLINE void sum_tile(const Tile& tile, Sum (&sums)[kRows][kVectors], Accumulate accumulate) {
  const float* left[kRows];
  CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) {
    left[r] = tile.left[r];
    CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Sum{};
  }
  const float* panel = tile.panel;
  [[maybe_unused]] const char* prefetch = tile.prefetch;
  [[maybe_unused]] const Index prefetch_step = tile.prefetch_step;
  const Segment* segment = tile.segments;
  do {
    Index k = segment->offset;
    const Index end = k + segment->depth;
    do {
      if constexpr (kVectors > 1) {  // A narrow tile has no load to spare.
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += prefetch_step;
      }
      Vec right[kVectors];
      CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = load(panel + v * kLanes);
      panel += kVectors * kLanes;
      CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec factor = splat(left[r][k]);
        CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = accumulate(factor, right[v], sums[r][v]);
      }
    } while (++k != end);
  } while (++segment != tile.segments + tile.segment_count);
}

}  // namespace circlet::fast::CIRCLET_ISA

#pragma once

#include "kernels/fast/loops.h"
#include "kernels/fast/simd/vector.h"

namespace circlet::fast::CIRCLET_ISA {

// The inner loop of every matrix product: sums[r][v] = accumulate(a word of row r, vector v of the panel, sums[r][v]).
// Each round takes `kTerms` terms.
template <int kTerms = 1, typename Sum, int kRows, int kVectors, typename Accumulate>
CIRCLET_INLINE void sum_tile(const Tile& tile, Sum (&sums)[kRows][kVectors], Accumulate accumulate) {
  const float* left[kRows];
  CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) {
    left[r] = tile.left[r];
    CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Sum{};
  }
  const float* panel = tile.panel;
  [[maybe_unused]] const char* prefetch = tile.prefetch;
  [[maybe_unused]] const Index prefetch_step = tile.prefetch_step;
  const auto add_terms = [&](Index k, int count) CIRCLET_LAMBDA {
    if constexpr (kVectors > 1) {  // A narrow tile has no load to spare.
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += prefetch_step * count;
    }
    CIRCLET_UNROLL for (int term = 0; term < count; ++term, panel += kVectors * kLanes) {
      Vec right[kVectors];
      CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = load(panel + v * kLanes);
      CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec factor = splat(left[r][k + term]);
        CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = accumulate(factor, right[v], sums[r][v]);
      }
    }
  };
  const Segment* segment = tile.segments;
  do {
    Index k = segment->offset;
    const Index end = k + segment->depth;
    for (; kTerms > 1 && k + kTerms <= end; k += kTerms) add_terms(k, kTerms);
    for (; k != end; ++k) add_terms(k, 1);
  } while (++segment != tile.segments + tile.segment_count);
}

}  // namespace circlet::fast::CIRCLET_ISA

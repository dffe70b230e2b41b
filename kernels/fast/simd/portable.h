#pragma once

#include "kernels/fast/simd/four_lanes.h"

namespace circlet::fast::portable {

inline constexpr int kTileRows = 4;
inline constexpr int kTileVectors = 2;

// Rounds twice, unlike the other paths.
CIRCLET_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
CIRCLET_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }
CIRCLET_INLINE Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
CIRCLET_INLINE float sum_of_lanes(Vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }

CIRCLET_INLINE Vec square_root(Vec x) {
  return Vec{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
}

CIRCLET_INLINE bool any_less(Vec a, Vec b) {
  const Ints less = a < b;
  return (less[0] | less[1] | less[2] | less[3]) != 0;
}

CIRCLET_INLINE float largest_lane(Vec x) {
  x = larger(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
  return x[0] > x[1] ? x[0] : x[1];
}

}  // namespace circlet::fast::portable

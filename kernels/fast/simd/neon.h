#pragma once

#include <arm_neon.h>

#include "kernels/fast/simd/four_lanes.h"

namespace circlet::fast::CIRCLET_ISA {

inline constexpr int kTileRows = 7;
inline constexpr int kTileVectors = 3;

CIRCLET_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
CIRCLET_INLINE Vec larger(Vec a, Vec b) { return vmaxq_f32(a, b); }
CIRCLET_INLINE Vec smaller(Vec a, Vec b) { return vminq_f32(a, b); }
CIRCLET_INLINE Vec square_root(Vec x) { return vsqrtq_f32(x); }
CIRCLET_INLINE bool any_less(Vec a, Vec b) { return vmaxvq_u32(vcltq_f32(a, b)) != 0; }
CIRCLET_INLINE float sum_of_lanes(Vec x) { return vaddvq_f32(x); }
CIRCLET_INLINE float largest_lane(Vec x) { return vmaxvq_f32(x); }

}  // namespace circlet::fast::CIRCLET_ISA

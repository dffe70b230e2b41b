#pragma once

#include "kernels/fast/simd/vector.h"

// The transforms of F(2, 3). They only add and subtract, so they serve integers as well as floats.
namespace circlet::fast::CIRCLET_ISA {

template <typename V>
CIRCLET_INLINE void spread(const V (&d)[4], V (&out)[4]) {
  out[0] = d[2] - d[0];
  out[1] = d[2] + d[1];
  out[2] = d[2] - d[1];
  out[3] = d[3] - d[1];
}

template <typename V>
CIRCLET_INLINE void collect(const V (&m)[4], V (&out)[2]) {
  out[0] = m[0] + m[1] + m[2];
  out[1] = m[1] - m[2] + m[3];
}

}  // namespace circlet::fast::CIRCLET_ISA

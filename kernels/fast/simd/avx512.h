#pragma once

// GCC 12 warns about the undefined values that its own intrinsics start from.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

namespace circlet::fast::avx512 {

inline constexpr int kLanes = 16;
inline constexpr int kTileRows = 8;
inline constexpr int kTileVectors = 3;

using Vec = float __attribute__((vector_size(64)));
using Ints = std::int32_t __attribute__((vector_size(64)));

// The first `count` lanes, from 0 to all.
struct Part {
  CIRCLET_INLINE explicit Part(Index lanes) : count(static_cast<int>(lanes)), mask((1U << count) - 1) {}
  int count;
  __mmask16 mask;
};

CIRCLET_INLINE Vec splat(float x) { return _mm512_set1_ps(x); }
CIRCLET_INLINE Vec load(const float* from, Part part) { return _mm512_maskz_loadu_ps(part.mask, from); }
CIRCLET_INLINE void store(float* to, Vec value, Part part) { _mm512_mask_storeu_ps(to, part.mask, value); }

CIRCLET_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
CIRCLET_INLINE Vec larger(Vec a, Vec b) { return _mm512_max_ps(a, b); }
CIRCLET_INLINE Vec smaller(Vec a, Vec b) { return _mm512_min_ps(a, b); }
CIRCLET_INLINE Vec square_root(Vec x) { return _mm512_sqrt_ps(x); }
CIRCLET_INLINE bool any_less(Vec a, Vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ) != 0; }
CIRCLET_INLINE float sum_of_lanes(Vec x) { return _mm512_reduce_add_ps(x); }
CIRCLET_INLINE float largest_lane(Vec x) { return _mm512_reduce_max_ps(x); }
CIRCLET_INLINE Vec permute(Vec x, Ints lanes) { return _mm512_permutexvar_ps(reinterpret_cast<__m512i>(lanes), x); }

CIRCLET_INLINE void transpose(Vec (&rows)[kLanes]) {
  Vec mixed[kLanes];
  CIRCLET_UNROLL for (int i = 0; i < 16; i += 2) {
    mixed[i] = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
    mixed[i + 1] = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
  }
  CIRCLET_UNROLL for (int i = 0; i < 16; i += 4) {
    rows[i] = _mm512_shuffle_ps(mixed[i], mixed[i + 2], 0x44);
    rows[i + 1] = _mm512_shuffle_ps(mixed[i], mixed[i + 2], 0xEE);
    rows[i + 2] = _mm512_shuffle_ps(mixed[i + 1], mixed[i + 3], 0x44);
    rows[i + 3] = _mm512_shuffle_ps(mixed[i + 1], mixed[i + 3], 0xEE);
  }
  CIRCLET_UNROLL for (int pair = 0; pair < 8; ++pair) {
    const int i = pair % 4 + pair / 4 * 8;
    mixed[i] = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0x88);
    mixed[i + 4] = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0xDD);
  }
  CIRCLET_UNROLL for (int i = 0; i < 8; ++i) {
    rows[i] = _mm512_shuffle_f32x4(mixed[i], mixed[i + 8], 0x88);
    rows[i + 8] = _mm512_shuffle_f32x4(mixed[i], mixed[i + 8], 0xDD);
  }
}

}  // namespace circlet::fast::avx512

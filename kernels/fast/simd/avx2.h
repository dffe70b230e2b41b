#pragma once

#include <immintrin.h>

namespace circlet::fast::avx2 {

inline constexpr int kLanes = 8;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = 2;

using Vec = float __attribute__((vector_size(32)));
using Ints = std::int32_t __attribute__((vector_size(32)));

// The first `count` lanes, from 0 to all.
struct Part {
  CIRCLET_INLINE explicit Part(Index lanes)
      : count(static_cast<int>(lanes)), mask(reinterpret_cast<__m256i>(Ints{0, 1, 2, 3, 4, 5, 6, 7} < count)) {}
  int count;
  __m256i mask;
};

CIRCLET_INLINE Vec splat(float x) { return _mm256_set1_ps(x); }
CIRCLET_INLINE Vec load(const float* from, Part part) { return _mm256_maskload_ps(from, part.mask); }

// In pieces, because a masked store is slow on AMD processors.
CIRCLET_INLINE void store(float* to, Vec value, Part part) {
  if (part.count == kLanes) return _mm256_storeu_ps(to, value);
  __m128 rest = _mm256_castps256_ps128(value);
  if (part.count & 4) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(value, 1);
    to += 4;
  }
  if (part.count & 2) {
    _mm_storeu_si64(to, _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
    to += 2;
  }
  if (part.count & 1) _mm_store_ss(to, rest);
}

CIRCLET_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
CIRCLET_INLINE Vec larger(Vec a, Vec b) { return _mm256_max_ps(a, b); }
CIRCLET_INLINE Vec smaller(Vec a, Vec b) { return _mm256_min_ps(a, b); }
CIRCLET_INLINE Vec square_root(Vec x) { return _mm256_sqrt_ps(x); }
CIRCLET_INLINE bool any_less(Vec a, Vec b) { return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)) != 0; }
CIRCLET_INLINE Vec permute(Vec x, Ints lanes) { return _mm256_permutevar8x32_ps(x, reinterpret_cast<__m256i>(lanes)); }

CIRCLET_INLINE float sum_of_lanes(Vec x) {
  x += _mm256_permute2f128_ps(x, x, 1);
  x += _mm256_permute_ps(x, 0x4E);
  return x[0] + x[1];
}

CIRCLET_INLINE float largest_lane(Vec x) {
  x = larger(x, _mm256_permute2f128_ps(x, x, 1));
  x = larger(x, _mm256_permute_ps(x, 0x4E));
  return larger(x, _mm256_permute_ps(x, 0xB1))[0];
}

CIRCLET_INLINE void transpose(Vec (&rows)[kLanes]) {
  Vec pairs[kLanes];
  Vec quads[kLanes];
  CIRCLET_UNROLL for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  CIRCLET_UNROLL for (int i = 0; i < 8; i += 4) {
    quads[i] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], 0x44);
    quads[i + 1] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], 0xEE);
    quads[i + 2] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], 0x44);
    quads[i + 3] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], 0xEE);
  }
  CIRCLET_UNROLL for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}

}  // namespace circlet::fast::avx2

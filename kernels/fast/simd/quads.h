#pragma once

#include "kernels/fast/simd/halves.h"

// Dot products of bytes. A vector is seen as pieces of 16 bytes, each from a row of its own.
//   load_pieces: 16 bytes from each row;
//   repeat_piece: the same 16 bytes in each piece;
//   spread_floats, spread_float16: each row's number, in the four lanes of its piece;
//   add_octets: sum + the four products of `low` with `of_low` in each lane, + those of `high` with `of_high`.
// The first operands of those products are unsigned on x86. With AVX2 they must be below 64, or sums saturate.
#if defined(CIRCLET_LOOPS_AVX512) || defined(CIRCLET_LOOPS_AVX2) || defined(CIRCLET_LOOPS_NEON_DOT)
#define CIRCLET_HAS_OCTETS

namespace circlet::fast::CIRCLET_ISA {

inline constexpr int kPieces = kLanes / 4;

#if defined(CIRCLET_LOOPS_AVX512)

CIRCLET_INLINE Ints load_pieces(const std::uint8_t* const* rows, Index at) {
  __m512i all = _mm512_castsi128_si512(unaligned<__m128i>(rows[0] + at));
  all = _mm512_mask_broadcast_i32x4(all, 0x00F0, unaligned<__m128i>(rows[1] + at));
  all = _mm512_mask_broadcast_i32x4(all, 0x0F00, unaligned<__m128i>(rows[2] + at));
  return lanes_of(_mm512_mask_broadcast_i32x4(all, 0xF000, unaligned<__m128i>(rows[3] + at)));
}

CIRCLET_INLINE Ints repeat_piece(const void* from) {
  return lanes_of(_mm512_broadcast_i32x4(_mm_loadu_si128(static_cast<const __m128i*>(from))));
}

CIRCLET_INLINE Vec spread_floats(const float* const* rows, Index at) {
  __m512 all = _mm512_mask_broadcastss_ps(splat(rows[0][at]), 0x00F0, _mm_load_ss(rows[1] + at));
  all = _mm512_mask_broadcastss_ps(all, 0x0F00, _mm_load_ss(rows[2] + at));
  return _mm512_mask_broadcastss_ps(all, 0xF000, _mm_load_ss(rows[3] + at));
}

CIRCLET_INLINE Vec spread_float16(const std::uint8_t* const* rows, Index at) {
  const auto word = [=](int row) CIRCLET_LAMBDA { return _mm256_set1_epi32(unaligned<int>(rows[row] + at)); };
  const __m256i words =
      _mm256_blend_epi32(_mm256_blend_epi32(word(0), word(1), 0x0C), _mm256_blend_epi32(word(2), word(3), 0xC0), 0xF0);
  constexpr long long kFirst = 0x0100010001000100, kSecond = 0x0908090809080908;
  return _mm512_cvtph_ps(_mm256_shuffle_epi8(words, __m256i{kFirst, kSecond, kFirst, kSecond}));
}

#elif defined(CIRCLET_LOOPS_AVX2)

CIRCLET_INLINE Ints load_pieces(const std::uint8_t* const* rows, Index at) {
  return lanes_of(_mm256_set_m128i(unaligned<__m128i>(rows[1] + at), unaligned<__m128i>(rows[0] + at)));
}

CIRCLET_INLINE Ints repeat_piece(const void* from) {
  return lanes_of(_mm256_broadcastsi128_si256(_mm_loadu_si128(static_cast<const __m128i*>(from))));
}

CIRCLET_INLINE Vec spread_floats(const float* const* rows, Index at) {
  return _mm256_blend_ps(splat(rows[0][at]), splat(rows[1][at]), 0xF0);
}

CIRCLET_INLINE Vec spread_float16(const std::uint8_t* const* rows, Index at) {
  const auto half = [=](int row) CIRCLET_LAMBDA { return _mm_set1_epi16(unaligned<short>(rows[row] + at)); };
  return _mm256_cvtph_ps(_mm_blend_epi32(half(0), half(1), 0x0C));
}

CIRCLET_INLINE Ints add_octets(Ints low, Ints of_low, Ints high, Ints of_high, Ints sum) {
  const __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16(native(low), native(of_low)),
                                         _mm256_maddubs_epi16(native(high), native(of_high)));
  return add_pair_products(lanes_of(pairs), Ints{} + 0x10001, sum);
}

#else

CIRCLET_INLINE Ints load_pieces(const std::uint8_t* const* rows, Index at) { return unaligned<Ints>(rows[0] + at); }
CIRCLET_INLINE Ints repeat_piece(const void* from) { return unaligned<Ints>(static_cast<const std::uint8_t*>(from)); }
CIRCLET_INLINE Vec spread_floats(const float* const* rows, Index at) { return splat(rows[0][at]); }
CIRCLET_INLINE Vec spread_float16(const std::uint8_t* const* rows, Index at) { return splat_float16(rows[0] + at); }

#endif

#if defined(CIRCLET_HAS_QUADS)
CIRCLET_INLINE Ints add_octets(Ints low, Ints of_low, Ints high, Ints of_high, Ints sum) {
  return add_quad_products(high, of_high, add_quad_products(low, of_low, sum));
}
#endif

}  // namespace circlet::fast::CIRCLET_ISA

#endif

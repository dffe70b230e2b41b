#pragma once

#include "kernels/fast/simd/integers.h"

// Float16 and bfloat16 as floats, from bytes of any alignment, and back to the nearest, with ties to even.
namespace circlet::fast::CIRCLET_ISA {

using Halves = std::uint16_t __attribute__((vector_size(2 * kLanes)));

template <typename T>
CIRCLET_INLINE T unaligned(const std::uint8_t* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

#if defined(CIRCLET_LOOPS_AVX512)

CIRCLET_INLINE Ints load_halves(const std::uint8_t* from) {
  return lanes_of(_mm512_cvtepu16_epi32(unaligned<__m256i>(from)));
}
CIRCLET_INLINE Vec load_float16(const std::uint8_t* from) { return _mm512_cvtph_ps(unaligned<__m256i>(from)); }
CIRCLET_INLINE Vec splat_float16(const std::uint8_t* from) {
  return _mm512_cvtph_ps(_mm256_set1_epi16(unaligned<short>(from)));
}
CIRCLET_INLINE Halves to_float16(Vec x) { return reinterpret_cast<Halves>(_mm512_maskz_cvtps_ph(0xFFFF, x, 0)); }

#elif defined(CIRCLET_LOOPS_AVX2)

CIRCLET_INLINE Ints load_halves(const std::uint8_t* from) {
  return lanes_of(_mm256_cvtepu16_epi32(unaligned<__m128i>(from)));
}
CIRCLET_INLINE Vec load_float16(const std::uint8_t* from) { return _mm256_cvtph_ps(unaligned<__m128i>(from)); }
CIRCLET_INLINE Vec splat_float16(const std::uint8_t* from) {
  return _mm256_cvtph_ps(_mm_set1_epi16(unaligned<short>(from)));
}
CIRCLET_INLINE Halves to_float16(Vec x) { return reinterpret_cast<Halves>(_mm256_cvtps_ph(x, 0)); }

#else

CIRCLET_INLINE Ints load_halves(const std::uint8_t* from) {
  return __builtin_convertvector(unaligned<Halves>(from), Ints);
}

CIRCLET_INLINE Vec float16_values(Halves halves) {
#if defined(CIRCLET_LOOPS_NEON)
  return vcvt_f32_f16(vreinterpret_f16_u16(halves));
#else
  const Words bits = __builtin_convertvector(halves, Words);
  const Ints moved = as_ints((bits & 0x8000U) << 16U | (bits & 0x7fffU) << 13U);
  // The two exponent biases differ by 112.
  return (bits & 0x7c00U) == 0x7c00U ? from_bits(moved | 0x7f800000) : from_bits(moved) * 0x1p112F;
#endif
}

CIRCLET_INLINE Halves to_float16(Vec x) {
#if defined(CIRCLET_LOOPS_NEON)
  return vreinterpret_u16_f16(vcvt_f16_f32(x));
#else
  const Vec size = magnitude(x);
  const Words bits = as_words(bits_of(size));
  // The last bit of a half is worth as much as that of a subnormal float16.
  const Words subnormal = as_words(bits_of(size + 0.5F) - bits_of(splat(0.5F)));
  const Words normal = (bits + 0xFFF + (bits >> 13U & 1U) - (112U << 23U)) >> 13U;
  const Words rounded = size < 0x1p-14F ? subnormal
                        : size < 65520  ? normal
                        : x == x        ? Words{} + 0x7C00
                                        : Words{} + 0x7E00;
  return __builtin_convertvector(rounded | (as_words(bits_of(x)) >> 16U & 0x8000U), Halves);
#endif
}

CIRCLET_INLINE Vec load_float16(const std::uint8_t* from) { return float16_values(unaligned<Halves>(from)); }
CIRCLET_INLINE Vec splat_float16(const std::uint8_t* from) {
  return float16_values(Halves{} + unaligned<std::uint16_t>(from));
}

#endif

CIRCLET_INLINE Vec load_bfloat16(const std::uint8_t* from) {
  return from_bits(as_ints(as_words(load_halves(from)) << 16U));
}

CIRCLET_INLINE Halves to_bfloat16(Vec x) {
  const Words bits = as_words(bits_of(x));
  return __builtin_convertvector((x == x ? bits + 0x7FFF + (bits >> 16U & 1U) : bits | 0x400000U) >> 16U, Halves);
}

}  // namespace circlet::fast::CIRCLET_ISA

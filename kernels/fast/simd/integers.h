#pragma once

#include "kernels/fast/simd/vector.h"

// Vectors of 32-bit integers, loaded from narrower ones and stored to them.
namespace circlet::fast::CIRCLET_ISA {

CIRCLET_INLINE Words as_words(Ints x) { return reinterpret_cast<Words>(x); }
CIRCLET_INLINE Ints as_ints(Words x) { return reinterpret_cast<Ints>(x); }
CIRCLET_INLINE Ints wrapping_sum(Ints a, Ints b) { return as_ints(as_words(a) + as_words(b)); }
using UnalignedInts [[gnu::aligned(1), gnu::may_alias]] = std::int32_t __attribute__((vector_size(sizeof(Vec))));
CIRCLET_INLINE Ints load(const std::int32_t* from) { return *reinterpret_cast<const UnalignedInts*>(from); }
CIRCLET_INLINE void store(std::int32_t* to, Ints x) { store(reinterpret_cast<float*>(to), from_bits(x)); }
using Reals = double __attribute__((vector_size(sizeof(Vec))));

// For each instruction set:
//   to_reals, and truncated, which goes back from at most `limit`;
//   load_widened, and store_narrowed for values that fit;
//   add_pair_products: sum + a.low * b.low + a.high * b.high, on the 16-bit halves of each lane;
//   high_product: (a * b + 2^30) >> 31, where b is not negative, and halved_high_product: the same >> 32;
//   add_quad_products, where there is one: sum + the products of the four bytes of each lane. The right ones are
//   signed, and the left ones are as kSignedQuads says.

#if defined(CIRCLET_LOOPS_AVX512) || defined(CIRCLET_LOOPS_NEON_DOT)
#define CIRCLET_HAS_QUADS
#endif

#if defined(CIRCLET_LOOPS_NEON_DOT)
inline constexpr bool kSignedQuads = true;

CIRCLET_INLINE Ints add_quad_products(Ints a, Ints b, Ints sum) {
  return vdotq_s32(sum, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
}
#else
inline constexpr bool kSignedQuads = false;
#endif

#if defined(CIRCLET_LOOPS_AVX512)

CIRCLET_INLINE __m512i native(Ints x) { return reinterpret_cast<__m512i>(x); }
CIRCLET_INLINE Ints lanes_of(__m512i x) { return reinterpret_cast<Ints>(x); }
CIRCLET_INLINE __mmask16 mask_of(Whole) { return 0xFFFF; }
CIRCLET_INLINE __mmask16 mask_of(Part part) { return part.mask; }

template <typename T, typename Lanes>
CIRCLET_INLINE Ints load_widened(const T* from, Lanes lanes) {
  if constexpr (sizeof(T) == 2) {
    return lanes_of(_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(mask_of(lanes), from)));
  } else {
    const __m128i bytes = _mm_maskz_loadu_epi8(mask_of(lanes), from);
    return lanes_of(T(-1) < T(1) ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
  }
}

template <typename T, typename Lanes>
CIRCLET_INLINE void store_narrowed(T* to, Ints x, Lanes lanes) {
  if constexpr (sizeof(T) == 2) {
    _mm256_mask_storeu_epi16(to, mask_of(lanes), _mm512_cvtepi32_epi16(native(x)));
  } else if constexpr (sizeof lanes == sizeof(Whole)) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(native(x)));
  } else {
    _mm_mask_storeu_epi8(to, mask_of(lanes), _mm512_cvtepi32_epi8(native(x)));
  }
}

CIRCLET_INLINE void to_reals(Ints x, Reals (&halves)[2]) {
  halves[0] = _mm512_cvtepi32_pd(_mm512_castsi512_si256(native(x)));
  halves[1] = _mm512_cvtepi32_pd(_mm512_extracti64x4_epi64(native(x), 1));
}

CIRCLET_INLINE Ints truncated(const Reals (&halves)[2], double limit) {
  const auto half = [&](int i)
                        CIRCLET_LAMBDA { return _mm512_cvttpd_epi32(_mm512_min_pd(halves[i], Reals{} + limit)); };
  return lanes_of(_mm512_inserti64x4(_mm512_castsi256_si512(half(0)), half(1), 1));
}

// In assembly, because GCC 12 copies the sum to another register around each of these intrinsics.
CIRCLET_INLINE Ints add_pair_products(Ints a, Ints b, Ints sum) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

CIRCLET_INLINE Ints add_quad_products(Ints unsigned_bytes, Ints signed_bytes, Ints sum) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
  return sum;
}

CIRCLET_INLINE Ints high_product(Ints a, Ints b) {
  const __m512i half = _mm512_set1_epi64(1 << 30);
  const __m512i even = _mm512_mul_epi32(native(a), native(b)) + half;
  const __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64(native(a), 32), _mm512_srli_epi64(native(b), 32)) + half;
  return lanes_of(_mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64(even, 31), _mm512_slli_epi64(odd, 1)));
}

CIRCLET_INLINE Ints halved_high_product(Ints a, Ints b) {
  const __m512i half = _mm512_set1_epi64(1 << 30);
  const __m512i even = _mm512_mul_epi32(native(a), native(b)) + half;
  const __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64(native(a), 32), _mm512_srli_epi64(native(b), 32)) + half;
  return lanes_of(_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB));
}

#else

#if defined(CIRCLET_LOOPS_AVX2)

CIRCLET_INLINE __m256i native(Ints x) { return reinterpret_cast<__m256i>(x); }
CIRCLET_INLINE Ints lanes_of(__m256i x) { return reinterpret_cast<Ints>(x); }

template <typename T>
CIRCLET_INLINE Ints load_widened(const T* from, Whole) {
  if constexpr (sizeof(T) == 2) {
    return lanes_of(_mm256_cvtepi16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
  } else {
    const __m128i bytes = _mm_loadu_si64(from);
    return lanes_of(T(-1) < T(1) ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
  }
}

template <typename T>
CIRCLET_INLINE void store_narrowed(T* to, Ints x, Whole) {
  const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(native(x)), _mm256_extracti128_si256(native(x), 1));
  if constexpr (sizeof(T) == 2) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), halves);
  } else {
    _mm_storeu_si64(to, T(-1) < T(1) ? _mm_packs_epi16(halves, halves) : _mm_packus_epi16(halves, halves));
  }
}

CIRCLET_INLINE void to_reals(Ints x, Reals (&halves)[2]) {
  halves[0] = _mm256_cvtepi32_pd(_mm256_castsi256_si128(native(x)));
  halves[1] = _mm256_cvtepi32_pd(_mm256_extracti128_si256(native(x), 1));
}

CIRCLET_INLINE Ints truncated(const Reals (&halves)[2], double limit) {
  const auto half = [&](int i)
                        CIRCLET_LAMBDA { return _mm256_cvttpd_epi32(_mm256_min_pd(halves[i], Reals{} + limit)); };
  return lanes_of(_mm256_set_m128i(half(1), half(0)));
}

CIRCLET_INLINE Ints add_pair_products(Ints a, Ints b, Ints sum) {
  return wrapping_sum(sum, lanes_of(_mm256_madd_epi16(native(a), native(b))));
}

CIRCLET_INLINE Ints high_product(Ints a, Ints b) {
  const __m256i half = _mm256_set1_epi64x(1 << 30);
  const __m256i even = _mm256_mul_epi32(native(a), native(b)) + half;
  const __m256i odd = _mm256_mul_epi32(_mm256_srli_epi64(native(a), 32), _mm256_srli_epi64(native(b), 32)) + half;
  return lanes_of(_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_slli_epi64(odd, 1), 0xAA));
}

#else

template <typename T>
CIRCLET_INLINE Ints load_widened(const T* from, Whole) {
  return Ints{from[0], from[1], from[2], from[3]};
}

template <typename T>
CIRCLET_INLINE void store_narrowed(T* to, Ints x, Whole) {
  CIRCLET_UNROLL for (int lane = 0; lane < kLanes; ++lane) to[lane] = static_cast<T>(x[lane]);
}

CIRCLET_INLINE void to_reals(Ints x, Reals (&halves)[2]) {
  halves[0] = __builtin_convertvector(__builtin_shufflevector(x, x, 0, 1), Reals);
  halves[1] = __builtin_convertvector(__builtin_shufflevector(x, x, 2, 3), Reals);
}

CIRCLET_INLINE Ints truncated(const Reals (&halves)[2], double limit) {
  const auto half = [&](int i) CIRCLET_LAMBDA { return halves[i] < limit ? halves[i] : Reals{} + limit; };
  return __builtin_convertvector(__builtin_shufflevector(half(0), half(1), 0, 1, 2, 3), Ints);
}

#if defined(CIRCLET_LOOPS_NEON)

CIRCLET_INLINE Ints add_pair_products(Ints a, Ints b, Ints sum) {
  const int16x8_t left = vreinterpretq_s16_s32(a);
  const int16x8_t right = vreinterpretq_s16_s32(b);
  return wrapping_sum(sum, vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right)));
}

CIRCLET_INLINE Ints high_product(Ints a, Ints b) { return vqrdmulhq_s32(a, b); }

#else

CIRCLET_INLINE Ints add_pair_products(Ints a, Ints b, Ints sum) {
  const auto low = [](Ints x) CIRCLET_LAMBDA { return as_ints(as_words(x) << 16) >> 16; };
  return wrapping_sum(wrapping_sum(sum, low(a) * low(b)), (a >> 16) * (b >> 16));
}

CIRCLET_INLINE Ints high_product(Ints a, Ints b) {
  CIRCLET_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
    a[lane] = static_cast<std::int32_t>((std::int64_t{a[lane]} * b[lane] + (1 << 30)) >> 31);
  }
  return a;
}

#endif
#endif

CIRCLET_INLINE Ints halved_high_product(Ints a, Ints b) { return high_product(a, b) >> 1; }

template <typename T>
CIRCLET_INLINE Ints load_widened(const T* from, Part part) {
  T whole[kLanes] = {};
  CIRCLET_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < part.count) whole[lane] = from[lane];
  }
  return load_widened(whole, Whole{});
}

template <typename T>
CIRCLET_INLINE void store_narrowed(T* to, Ints x, Part part) {
  CIRCLET_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < part.count) to[lane] = static_cast<T>(x[lane]);
  }
}

#endif

}  // namespace circlet::fast::CIRCLET_ISA

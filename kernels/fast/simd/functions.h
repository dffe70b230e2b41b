#pragma once

#include "kernels/fast/simd/vector.h"

// Elementary functions on vectors. Polynomials are minimax fits, lowest power first; types.h states the bounds.
namespace circlet::fast::CIRCLET_ISA {

// Adding this rounds a small float to a whole number, and leaves that number in the low bits.
inline constexpr float kRounder = 12582912.0F;
inline constexpr float kLog2E = 1.44269504F;

template <int kTerms>
CIRCLET_INLINE Vec polynomial(Vec x, const float (&coefficients)[kTerms]) {
  Vec sum = splat(coefficients[kTerms - 1]);
  CIRCLET_UNROLL for (int i = kTerms - 2; i >= 0; --i) sum = multiply_add(sum, x, splat(coefficients[i]));
  return sum;
}

// 2^n, from n + kRounder, for n from -126 to 127.
CIRCLET_INLINE Vec power_of_two(Vec rounded) { return from_bits(((bits_of(rounded) & 0x1FF) + 127) << 23); }

// e^x / 2^n, for the n nearest to x / ln 2.
CIRCLET_INLINE Vec exp_mantissa(Vec x, Vec n) {
  constexpr float kSeries[] = {
      1, 1, 4.999999341e-01F, 1.666652008e-01F, 4.166839428e-02F, 8.368783225e-03F, 1.381447706e-03F};
  // ln 2 in two parts, the first short enough for an exact product.
  return polynomial(multiply_add(n, splat(2.12194440e-4F), multiply_add(n, splat(-0.693359375F), x)), kSeries);
}

CIRCLET_INLINE Vec exponential(Vec x) {
  x = clamped(x, splat(-105), splat(89));
  const Vec n = multiply_add(x, splat(kLog2E), splat(kRounder)) - kRounder;
#if defined(CIRCLET_LOOPS_AVX512)
  return _mm512_scalef_ps(exp_mantissa(x, n), n);
#else
  // In two halves, so that the result can overflow or be subnormal.
  const Vec half = multiply_add(n, splat(0.5F), splat(kRounder));
  return exp_mantissa(x, n) * power_of_two(half) * power_of_two(n - (half - kRounder) + kRounder);
#endif
}

// e^x for x <= 0, with zero in place of results below the smallest normal number.
CIRCLET_INLINE Vec decay(Vec x) {
  const Vec rounded = multiply_add(x, splat(kLog2E), splat(kRounder));
  const Vec n = rounded - kRounder;
#if defined(CIRCLET_LOOPS_AVX512)
  return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, splat(-87.33F), _CMP_NLT_UQ), exp_mantissa(x, n), n);
#else
  return x < -87.33F ? Vec{} : exp_mantissa(x, n) * power_of_two(rounded);
#endif
}

CIRCLET_INLINE Vec logistic(Vec x) {
  const Vec small = exponential(-magnitude(x));
  return (x < 0 ? small : splat(1)) / (small + 1);
}

CIRCLET_INLINE Vec silu(Vec x) {
  const Vec result = x * logistic(x);
  if (__builtin_expect(!any_less(x, splat(-80)), 1)) return result;
  // The logistic is subnormal there, so it is scaled down only after the product.
  constexpr float kExpOfMinus64 = 1.603810891e-28F;
  return x < -80 ? x * exponential(x + 64) * kExpOfMinus64 : result;
}

CIRCLET_INLINE Vec hyperbolic_tangent(Vec x) {
  constexpr float kSeries[] = {-3.333328194e-01F, 1.333144205e-01F, -5.373970174e-02F, 2.063904147e-02F,
                               -5.704933525e-03F};
  const Vec size = magnitude(x);
  const Vec square = x * x;
  const Vec near_zero = multiply_add(polynomial(square, kSeries) * square, size, size);
  const Vec small = decay(size * -2);
  const Vec result = size < 0.625F ? near_zero : 1 - (small + small) / (small + 1);
  return from_bits(bits_of(result) | (bits_of(x) & INT32_MIN));
}

}  // namespace circlet::fast::CIRCLET_ISA

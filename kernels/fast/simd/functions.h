#pragma once

#include "kernels/fast/simd/vector.h"

// Elementary functions on vectors. Polynomials are minimax fits, lowest power first; functions.inc states the bounds.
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
CIRCLET_INLINE Vec power_of_two(Vec rounded) {
  return reinterpret_cast<Vec>((reinterpret_cast<Words>(rounded) + 127) << 23);
}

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

// To the nearest whole number, with ties to even. From 2^23 on, every float is whole.
CIRCLET_INLINE Vec nearest_whole(Vec x) {
  const Vec size = magnitude(x);
  return size < 0x1p23F ? from_bits(bits_of((size + 0x1p23F) - 0x1p23F) | (bits_of(x) & INT32_MIN)) : x;
}

// x is 2^n (1 + f) with 1 + f between the root of a half and that of 2, and log(1 + f) is 2 atanh(f / (2 + f)).
CIRCLET_INLINE Vec logarithm(Vec x) {
  constexpr std::int32_t kRootOfHalf = 0x3F3504F3;
  constexpr float kSeries[] = {2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9};
  const Ints is_subnormal = x < 0x1p-126F;
  const Ints from_root = bits_of(magnitude(is_subnormal ? x * 0x1p23F : x)) - kRootOfHalf;
  const Vec n = __builtin_convertvector((from_root >> 23) + (is_subnormal & -23), Vec);
  const Vec f = from_bits((from_root & 0x7FFFFF) + kRootOfHalf) - 1;
  const Vec s = f / (f + 2);
  const Vec rest = s * (polynomial(s * s, kSeries) * (s * s) - f);
  const Vec result = multiply_add(n, splat(0.693359375F), f + multiply_add(n, splat(-2.12194440e-4F), rest));
  const Vec at_the_ends = x == 0 ? splat(-kInfinity) : x < 0 ? splat(__builtin_nanf("")) : x;
  return ((x > 0) & (x < kInfinity)) ? result : at_the_ends;
}

// The sine or the cosine. Half turns are taken off in float64, which keeps the relative precision near a zero.
template <bool kCosine>
CIRCLET_INLINE Vec sine(Vec x) {
  using Doubles = double __attribute__((vector_size(2 * sizeof(Vec))));
  constexpr double kPiHead = 0x1.921FB544p1, kPiTail = 0x1.0B4611A626331p-33;  // the head times 2^20 is exact
  constexpr float kLargest = 0x1p16F;
  constexpr float kSeries[] = {-1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800, 1 / 6227020800.0F};
  const Vec turns = multiply_add(x, splat(0.318309886F), splat(kCosine ? 0.5F : 0)) + kRounder;
  const Doubles n = __builtin_convertvector(turns - kRounder, Doubles) - (kCosine ? 0.5 : 0);
  const Vec r = __builtin_convertvector(__builtin_convertvector(x, Doubles) - n * kPiHead - n * kPiTail, Vec);
  const Vec near = multiply_add(polynomial(r * r, kSeries) * (r * r), r, r);
  Vec result = (bits_of(turns) & 1) != 0 ? -near : near;
  if (__builtin_expect(!any_less(splat(kLargest), magnitude(x)), 1)) return result;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (__builtin_fabsf(x[lane]) > kLargest) result[lane] = kCosine ? __builtin_cosf(x[lane]) : __builtin_sinf(x[lane]);
  }
  return result;
}

// Below this, e^-x comes near the largest number.
inline constexpr float kLogisticFarLeft = -80;

// 1 + e^-x, for x from there on.
CIRCLET_INLINE Vec logistic_divisor(Vec x) {
  x = larger(splat(kLogisticFarLeft), -x);
  const Vec rounded = multiply_add(x, splat(kLog2E), splat(kRounder));
  return multiply_add(exp_mantissa(x, rounded - kRounder), power_of_two(rounded), splat(1));
}

CIRCLET_INLINE Vec logistic(Vec x) {
  const Vec result = 1 / logistic_divisor(x);
  if (__builtin_expect(!any_less(x, splat(kLogisticFarLeft)), 1)) return result;
  return x < kLogisticFarLeft ? exponential(x) : result;
}

CIRCLET_INLINE Vec silu(Vec x) {
  const Vec result = x / logistic_divisor(x);
  if (__builtin_expect(!any_less(x, splat(kLogisticFarLeft)), 1)) return result;
  // The logistic is subnormal there, so it is scaled down only after the product.
  constexpr float kExpOfMinus64 = 1.603810891e-28F;
  return x < kLogisticFarLeft ? x * exponential(x + 64) * kExpOfMinus64 : result;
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

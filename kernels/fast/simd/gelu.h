#pragma once

#include "kernels/fast/simd/functions.h"

// Both forms of gelu are max(x, 0) - |x| Q(|x|), where Q is the upper tail of a distribution.
namespace circlet::fast::CIRCLET_ISA {

// Beyond this, Q is below u / 3.
inline constexpr float kGeluReach = 5.5F;
// Below this the result is tiny, and a slower formula keeps its relative error small.
inline constexpr float kGeluFarLeft = -4.0F;

struct ErfForm {
  // Q(a) = 2^(a p(a) - 1)
  static constexpr float kExponent[] = {-1.151108097e+00F, -4.591757981e-01F, -5.261188153e-02F, 7.249101855e-03F,
                                        -2.889020865e-04F, -1.206683109e-04F, 2.528909525e-05F,  -1.649142707e-06F};

  static double tail(double a) { return 0.5 * __builtin_erfc(a * 0.70710678118654752); }

  CIRCLET_INLINE static Vec far_left(Vec x) {
    constexpr float kMillsRatio[] = {3.989413799e-01F, -3.986604273e-01F, 1.168745571e+00F, -4.744404233e+00F,
                                     1.379205423e+01F};
    const Vec square = x * x;
    // x - x makes NaN of -infinity, as the definition does.
    return (x - x) - exponential(square * -0.5F) * polynomial(1 / square, kMillsRatio);
  }
};

struct TanhForm {
  static constexpr float kExponent[] = {-1.151101981e+00F, -4.592405649e-01F, -5.147384917e-02F, 7.915458881e-03F,
                                        -7.881841838e-04F, 6.185233010e-04F,  -8.166069518e-04F, 2.810796494e-04F,
                                        -4.072906203e-05F, 2.223933645e-06F};

  static double tail(double a) { return 1 / (1 + __builtin_exp(1.5957691216057308 * (a + 0.044715 * a * a * a))); }

  CIRCLET_INLINE static Vec far_left(Vec x) {
    const Vec small = exponential(x * multiply_add(x * x, splat(7.135481627e-02F), splat(1.595769122F)));
    return x * multiply_add(-small, small, small);
  }
};

#if defined(CIRCLET_LOOPS_AVX512)

// -Q as 32 quartic pieces, whose coefficients stay in registers and are looked up by a permutation.
template <typename Form>
class NegatedTail {
 public:
  NegatedTail() {
    static const Pieces pieces = interpolate();
    CIRCLET_UNROLL for (int term = 0; term < kTerms; ++term) {
      low_[term] = load(pieces.coefficients[term]);
      high_[term] = load(pieces.coefficients[term] + kLanes);
    }
  }

  CIRCLET_INLINE Vec operator()(Vec a) const {
    const Vec rounded = multiply_add(a, splat(kPiecesPerUnit), splat(kRounder));
    const Vec offset = multiply_add(a, splat(kPiecesPerUnit), kRounder - rounded);
    const auto coefficient = [&](int term) CIRCLET_LAMBDA -> Vec {
      return _mm512_permutex2var_ps(low_[term], _mm512_castps_si512(rounded), high_[term]);
    };
    Vec sum = coefficient(kTerms - 1);
    CIRCLET_UNROLL for (int term = kTerms - 2; term >= 0; --term) sum = multiply_add(sum, offset, coefficient(term));
    return sum;
  }

 private:
  static constexpr int kTerms = 5;
  static constexpr int kPieces = 32;
  static constexpr float kPiecesPerUnit = 5.625F;
  static_assert(kGeluReach * kPiecesPerUnit < kPieces - 0.5F);

  struct Pieces {
    float coefficients[kTerms][kPieces];
  };

  // Newton's interpolation through the Chebyshev nodes of each piece.
  static Pieces interpolate() {
    constexpr double kNodes[kTerms] = {0, -0.29389262614623657, 0.29389262614623657, -0.47552825814757677,
                                       0.47552825814757677};
    Pieces pieces{};
    for (int piece = 0; piece < kPieces; ++piece) {
      double terms[kTerms];
      for (int i = 0; i < kTerms; ++i) terms[i] = -Form::tail((piece + kNodes[i]) / kPiecesPerUnit);
      for (int order = 1; order < kTerms; ++order) {
        for (int i = kTerms - 1; i >= order; --i)
          terms[i] = (terms[i] - terms[i - 1]) / (kNodes[i] - kNodes[i - order]);
      }
      for (int node = kTerms - 2; node >= 0; --node) {
        for (int i = node; i < kTerms - 1; ++i) terms[i] -= kNodes[node] * terms[i + 1];
      }
      for (int i = 0; i < kTerms; ++i) pieces.coefficients[i][piece] = static_cast<float>(terms[i]);
    }
    return pieces;
  }

  Vec low_[kTerms];
  Vec high_[kTerms];
};

#else

template <typename Form>
struct NegatedTail {
  CIRCLET_INLINE Vec operator()(Vec a) const {
    constexpr float kMinusHalfExp2[] = {
        -0.5F, -3.465734888e-01F, -1.201112100e-01F, -2.77536688e-02F, -4.835758988e-03F, -6.63237113e-04F};
    const Vec slope = polynomial(a, Form::kExponent);
    const Vec rounded = multiply_add(slope, a, splat(kRounder));
    const Vec mantissa = polynomial(multiply_add(slope, a, kRounder - rounded), kMinusHalfExp2);
    return reinterpret_cast<Vec>(reinterpret_cast<Words>(mantissa) + (reinterpret_cast<Words>(rounded) << 23));
  }
};

#endif

template <typename Form>
class Gelu {
 public:
  // Right for all but the far left.
  CIRCLET_INLINE Vec near(Vec x) const {
    const Vec size = smaller(splat(kGeluReach), magnitude(x));
    return multiply_add(size, negated_tail_(size), larger(Vec{}, x));
  }

  CIRCLET_INLINE Vec operator()(Vec x) const {
    const Vec result = near(x);
    if (__builtin_expect(!any_less(x, splat(kGeluFarLeft)), 1)) return result;
    return x < kGeluFarLeft ? Form::far_left(x) : result;
  }

 private:
  NegatedTail<Form> negated_tail_;
};

}  // namespace circlet::fast::CIRCLET_ISA

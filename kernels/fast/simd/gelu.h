#pragma once

#include "kernels/fast/simd/functions.h"

// Both forms of gelu are max(x, 0) - |x| Q(|x|), where Q is the upper tail of a distribution.
namespace circlet::fast::CIRCLET_ISA {

// Below this the result is tiny, and a slower formula keeps its relative error small.
inline constexpr float kGeluFarLeft = -4.0F;

// 2^y to within 4 u, for y <= 0, with zero in place of results below the smallest normal number.
CIRCLET_INLINE Vec small_power_of_two(Vec y) {
  constexpr float kSeries[] = {
      1, 6.931469776e-01F, 2.4022242e-01F, 5.55073376e-02F, 9.671517976e-03F, 1.326474226e-03F};
  const Vec rounded = larger(splat(-127), y) + kRounder;
  return polynomial(larger(splat(-127), y) - (rounded - kRounder), kSeries) * power_of_two(rounded);
}

// Each form has its reach, beyond which Q is below u, and the p of Q(a) = (2^(-1/8) + a p(a))^8.
struct ErfForm {
  static constexpr float kReach = 5.5F;
  static constexpr float kRoot[] = {-9.145770222e-02F, -3.192748874e-02F, -6.716998760e-04F, 1.502624480e-03F,
                                    3.611477950e-05F,  -6.108282105e-05F, 7.651890883e-06F,  -3.093886960e-07F};

  static double tail(double a) { return 0.5 * __builtin_erfc(a * 0.70710678118654752); }

  CIRCLET_INLINE static Vec far_left(Vec x) {
    constexpr float kMillsRatio[] = {3.989413799e-01F, -3.986604273e-01F, 1.168745571e+00F, -4.744404233e+00F,
                                     1.379205423e+01F};
    const Vec square = x * x;
    // x - x makes NaN of -infinity, as the definition does.
    return (x - x) - small_power_of_two(square * (-kLog2E / 2)) * polynomial(1 / square, kMillsRatio);
  }
};

struct TanhForm {
  static constexpr float kReach = 5;
  static constexpr float kRoot[] = {-9.145745635e-02F, -3.193147108e-02F, -5.766763934e-04F, 1.515917946e-03F,
                                    5.200911255e-05F,  -6.385116285e-05F, -3.122605267e-05F, 1.988118856e-05F,
                                    -3.695502528e-06F, 2.371771899e-07F};

  static double tail(double a) { return 1 / (1 + __builtin_exp(1.5957691216057308 * (a + 0.044715 * a * a * a))); }

  CIRCLET_INLINE static Vec far_left(Vec x) {
    // Times 16, so that it does not vanish before its product with x would.
    const Vec small = small_power_of_two(x * multiply_add(x * x, splat(1.029432396e-01F), splat(2.302208198F)) + 4);
    return x * multiply_add(small * (-1.0F / 256), small, small * (1.0F / 16));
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

  // sums -= a Q(a)
  template <int kCount>
  CIRCLET_INLINE void add_to(Vec (&sums)[kCount], const Vec (&a)[kCount]) const {
    CIRCLET_UNROLL for (int i = 0; i < kCount; ++i) sums[i] = multiply_add(a[i], at(a[i]), sums[i]);
  }

 private:
  CIRCLET_INLINE Vec at(Vec a) const {
    const Vec rounded = multiply_add(a, splat(kPiecesPerUnit), splat(kRounder));
    const Vec offset = multiply_add(a, splat(kPiecesPerUnit), kRounder - rounded);
    const auto coefficient = [&](int term) CIRCLET_LAMBDA -> Vec {
      return _mm512_permutex2var_ps(low_[term], _mm512_castps_si512(rounded), high_[term]);
    };
    Vec sum = coefficient(kTerms - 1);
    CIRCLET_UNROLL for (int term = kTerms - 2; term >= 0; --term) sum = multiply_add(sum, offset, coefficient(term));
    return sum;
  }

  static constexpr int kTerms = 5;
  static constexpr int kPieces = 32;
  static constexpr float kPiecesPerUnit = 5.625F;
  static_assert(Form::kReach * kPiecesPerUnit < kPieces - 0.5F);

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
  // sums -= a Q(a). Each step is taken for all vectors in turn, since one alone would leave the processor waiting.
  template <int kCount>
  CIRCLET_INLINE void add_to(Vec (&sums)[kCount], const Vec (&a)[kCount]) const {
    constexpr int kTerms = sizeof Form::kRoot / sizeof(float);
    constexpr float kEighthRoot = 0.917004049F, kFourthRoot = 0.840896428F, kSquareRoot = 0.707106769F;  // of a half
    Vec p[kCount];
    CIRCLET_UNROLL for (Vec& each : p) each = splat(Form::kRoot[kTerms - 1]);
    CIRCLET_UNROLL for (int term = kTerms - 2; term >= 0; --term) {
      CIRCLET_UNROLL for (int i = 0; i < kCount; ++i) p[i] = multiply_add(p[i], a[i], splat(Form::kRoot[term]));
    }
    // The roots are squared as distances from their values at 0, so that near there no rounding is multiplied.
    CIRCLET_UNROLL for (int i = 0; i < kCount; ++i) p[i] =
        p[i] * a[i] * multiply_add(p[i], a[i], splat(2 * kEighthRoot));
    CIRCLET_UNROLL for (Vec& each : p) each = multiply_add(each, each + 2 * kFourthRoot, splat(kSquareRoot));
    CIRCLET_UNROLL for (int i = 0; i < kCount; ++i) sums[i] = multiply_add(-(a[i] * p[i]), p[i], sums[i]);
  }
};

#endif

template <typename Form>
class Gelu {
 public:
  template <int kCount>
  CIRCLET_INLINE void operator()(const Vec (&x)[kCount], Vec (&results)[kCount]) const {
    Vec sizes[kCount];
    Vec lowest{};
    CIRCLET_UNROLL for (int i = 0; i < kCount; ++i) {
      sizes[i] = smaller(splat(Form::kReach), magnitude(x[i]));
      results[i] = larger(Vec{}, x[i]);
      lowest = x[i] < lowest ? x[i] : lowest;
    }
    negated_tail_.add_to(results, sizes);
    if (__builtin_expect(!any_less(lowest, splat(kGeluFarLeft)), 1)) return;
    // Trained models come here often, and a branch for each vector would be guessed wrong.
    CIRCLET_UNROLL for (int i = 0; i < kCount; ++i) results[i] =
        x[i] < kGeluFarLeft ? Form::far_left(x[i]) : results[i];
  }

 private:
  NegatedTail<Form> negated_tail_;
};

}  // namespace circlet::fast::CIRCLET_ISA

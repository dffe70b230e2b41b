#pragma once

#include "converter/expression/math.h"

// Functions that Circle has no operator for, composed so that they hold their type's accuracy on their whole domain.
namespace circlet::converter {

Expr is_nan(Expr x);
Expr is_infinite(Expr x);
Expr sign_bit(Expr x);  // true for -0 too
Expr sign(Expr x);
Expr truncate(Expr x);
Expr with_sign_of(Expr magnitude, Expr x);

Expr expm1(Expr x);
Expr log1p(Expr x);
Expr softplus(Expr x);  // log(1 + exp(x))
Expr erf(Expr x);
Expr erfc(Expr x);
Expr atan2(Expr y, Expr x);
Expr hypot(Expr a, Expr b);
Expr power(Expr x, double exponent);
Expr cubic_weight(Expr distance, double a);  // Keys's cubic convolution kernel

// The first position of the largest element, or else of the first or the last NaN, as PyTorch has it.
enum class WhichNan { First, Last };
Expr arg_largest(Expr x, int axis, DType dtype, WhichNan which = WhichNan::First);

Expr softmax(Expr x, int axis);
Expr log_softmax(Expr x, int axis);
Expr logsumexp(Expr x, const Axes& axes, bool keep);
Expr logaddexp(Expr a, Expr b);

// (x - mean) / sqrt(variance + epsilon) over the axes, with the parts that it is made from, their axes kept.
struct Standardized {
  Expr result, mean, inverse_deviation;
};
Standardized standardize(Expr x, const Axes& axes, double epsilon);
Expr rms_normalize(Expr x, const Axes& axes, double epsilon);

}  // namespace circlet::converter

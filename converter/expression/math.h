#pragma once

#include <limits>

#include "converter/expression/builder.h"

// Elementwise operators and reductions, each one Circle operator or little more. They broadcast and never promote.
namespace circlet::converter {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// An operand: a tensor, or a number or size that takes the type of the tensor that it meets.
class Term {
 public:
  // NOLINTBEGIN(google-explicit-constructor): formulas are written with plain numbers.
  Term(Expr tensor) : tensor_(tensor) {}
  Term(double real) : real_(real) {}
  Term(int integer) : size_(integer) {}
  Term(std::int64_t integer) : size_(integer) {}
  Term(const Size& size) : size_(size) {}
  // NOLINTEND(google-explicit-constructor)

  Expr tensor() const { return tensor_; }
  Expr like(Expr other) const;

 private:
  Expr tensor_;
  std::optional<double> real_;
  Size size_;
};

Expr cast(Expr x, DType dtype);
Expr unary(const char* op, Expr x);
Expr binary(const char* op, const Term& a, const Term& b);

Expr operator+(const Term& a, const Term& b);
Expr operator-(const Term& a, const Term& b);
Expr operator*(const Term& a, const Term& b);
Expr operator/(const Term& a, const Term& b);  // truncates integers
Expr operator-(Expr x);
Expr operator<(const Term& a, const Term& b);
Expr operator<=(const Term& a, const Term& b);
Expr operator>(const Term& a, const Term& b);
Expr operator>=(const Term& a, const Term& b);
Expr equal(const Term& a, const Term& b);
Expr not_equal(const Term& a, const Term& b);
Expr operator&(Expr a, Expr b);
Expr operator|(Expr a, Expr b);
Expr operator!(Expr x);

// At least one of the choices is a tensor.
Expr select(Expr condition, const Term& chosen, const Term& otherwise);
Expr maximum(const Term& a, const Term& b);
Expr minimum(const Term& a, const Term& b);
Expr clamp(Expr x, const Term& low, const Term& high);
Expr floor_div(const Term& a, const Term& b);
Expr floor_mod(const Term& a, const Term& b);
Expr square(Expr x);

inline Expr abs(Expr x) { return is_floating(x.dtype()) ? unary("ABS", x) : maximum(x, -x); }
inline Expr ceil(Expr x) { return is_floating(x.dtype()) ? unary("CEIL", x) : x; }
inline Expr floor(Expr x) { return is_floating(x.dtype()) ? unary("FLOOR", x) : x; }
inline Expr round_even(Expr x) { return is_floating(x.dtype()) ? unary("ROUND", x) : x; }
inline Expr relu(Expr x) { return is_floating(x.dtype()) ? unary("RELU", x) : maximum(x, 0); }
inline Expr cos(Expr x) { return unary("COS", x); }
inline Expr exp(Expr x) { return unary("EXP", x); }
inline Expr log(Expr x) { return unary("LOG", x); }
inline Expr rsqrt(Expr x) { return unary("RSQRT", x); }
inline Expr sigmoid(Expr x) { return unary("LOGISTIC", x); }
inline Expr sin(Expr x) { return unary("SIN", x); }
inline Expr sqrt(Expr x) { return unary("SQRT", x); }
inline Expr tanh(Expr x) { return unary("TANH", x); }

// The value that no element of the type lies below, or above.
Expr lowest_like(Expr x);
Expr highest_like(Expr x);
// The same elements in the opposite order of size, without overflow.
Expr order_reversed(Expr x);

// Over no axes, a reduction gives its operand.
Expr reduce(const char* op, Expr x, Axes axes, bool keep);
inline Expr sum(Expr x, const Axes& axes, bool keep = false) { return reduce("SUM", x, axes, keep); }
inline Expr mean(Expr x, const Axes& axes, bool keep = false) { return reduce("MEAN", x, axes, keep); }
inline Expr amax(Expr x, const Axes& axes, bool keep = false) { return reduce("REDUCE_MAX", x, axes, keep); }
inline Expr amin(Expr x, const Axes& axes, bool keep = false) { return reduce("REDUCE_MIN", x, axes, keep); }
inline Expr any(Expr x, const Axes& axes, bool keep = false) { return reduce("REDUCE_ANY", x, axes, keep); }
// The first position of the extreme, as int32 unless told otherwise. `op` is ARG_MAX or ARG_MIN.
Expr arg_extreme(const char* op, Expr x, int axis, DType dtype = DType::Int32);
Expr cumsum(Expr x, int axis, bool exclusive = false);

}  // namespace circlet::converter

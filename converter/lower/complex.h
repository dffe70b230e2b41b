#pragma once

#include "converter/lower/arguments.h"

// Circle has no complex arithmetic. A complex tensor is stored as pairs of reals, and computed on part by part.
namespace circlet::converter {

struct Complex {
  Expr real, imaginary;  // an undefined imaginary part is zero

  Expr imaginary_or_zero() const;
  Expr pairs() const;

  template <typename Function>
  Complex each(Function function) const {
    return {function(real), imaginary.defined() ? function(imaginary) : imaginary};
  }
};

Complex parts_of(Expr pairs);
// Any argument, be it real or complex, a tensor or a number.
Complex complex_operand(Arguments& args, std::string_view name, DType dtype);
inline Complex complex_operand(Arguments& args, std::string_view name) {
  return complex_operand(args, name, args.dtype());
}

// The complex form of a product of reals.
Complex product_of(const Complex& a, const Complex& b, Expr (*multiply)(Expr, Expr));
Complex operator*(const Complex& a, const Complex& b);

}  // namespace circlet::converter

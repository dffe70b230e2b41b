#include "converter/expression/sizes.h"

#include <algorithm>

#include "converter/expression/math.h"

namespace circlet::converter {
namespace {

bool both_known(const Size& a, const Size& b) { return a.known() && b.known(); }

Size at_run_time(const char* op, const Size& a, const Size& b) {
  Builder& builder = (a.known() ? b : a).run_time().builder();
  return Size(binary(op, builder.scalar(a), builder.scalar(b)));
}

void require_no_overflow(bool overflowed) { require(!overflowed, "a size overflows 64 bits"); }

}  // namespace

Size operator+(const Size& a, const Size& b) {
  if (!both_known(a, b)) return at_run_time("ADD", a, b);
  std::int64_t sum = 0;
  require_no_overflow(__builtin_add_overflow(a.value(), b.value(), &sum));
  return sum;
}

Size operator-(const Size& a, const Size& b) {
  if (a.same_as(b)) return 0;
  if (!both_known(a, b)) return at_run_time("SUB", a, b);
  std::int64_t difference = 0;
  require_no_overflow(__builtin_sub_overflow(a.value(), b.value(), &difference));
  return difference;
}

Size operator*(const Size& a, const Size& b) {
  if (a.is(0) || b.is(0)) return 0;
  if (!both_known(a, b)) return at_run_time("MUL", a, b);
  std::int64_t result = 0;
  require_no_overflow(__builtin_mul_overflow(a.value(), b.value(), &result));
  return result;
}

Size operator/(const Size& a, const Size& b) {
  require(!b.is(0), "a size is divided by zero");
  if (b.is(1)) return a;
  if (b.is(-1)) return Size(0) - a;
  if (!both_known(a, b)) return at_run_time("FLOOR_DIV", a, b);
  const bool inexact = a.value() % b.value() != 0;
  return a.value() / b.value() - (inexact && (a.value() < 0) != (b.value() < 0) ? 1 : 0);
}

Size operator%(const Size& a, const Size& b) { return a - a / b * b; }

Size ceil_div(const Size& a, const Size& b) { return (a + (b - 1)) / b; }

Size larger(const Size& a, const Size& b) {
  if (a.same_as(b)) return a;
  return both_known(a, b) ? Size(std::max(a.value(), b.value())) : at_run_time("MAXIMUM", a, b);
}

Size smaller(const Size& a, const Size& b) {
  if (a.same_as(b)) return a;
  return both_known(a, b) ? Size(std::min(a.value(), b.value())) : at_run_time("MINIMUM", a, b);
}

Size product(const Sizes& sizes) {
  Size fixed = 1, varying = 1;
  for (const Size& size : sizes) {
    Size& part = size.known() ? fixed : varying;
    part = part * size;
  }
  return varying * fixed;
}

Size wrapped(const Size& position, const Size& size) {
  if (position.known()) return position.value() < 0 ? position + size : position;
  const Expr given = position.run_time();
  return Size(select(given < 0, given + size, given));
}

Sizes sizes_of(const Integers& values) { return {values.begin(), values.end()}; }

Shape declared_shape(const Sizes& sizes) {
  Shape shape;
  for (const Size& size : sizes) {
    require(!size.known() || size.value() >= 0, "a size is negative: {}", size.declared());
    shape.push_back(size.declared());
  }
  return shape;
}

Sizes joined(Sizes first, const Sizes& second, const Sizes& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

Sizes broadcast_sizes(const Sizes& a, const Sizes& b) {
  if (a.size() < b.size()) return broadcast_sizes(b, a);
  Sizes result = a;
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    Size& size = result[a.size() - b.size() + axis];
    // An export takes two symbolic sizes that meet to be equal.
    if (size.is(1) || (!size.known() && b[axis].known() && !b[axis].is(1))) size = b[axis];
  }
  return result;
}

Sizes sizes_with(Expr tensor, int axis, const Size& size) {
  axis = tensor.axis(axis);
  return joined(tensor.sizes(0, axis), {size}, tensor.sizes(axis + 1, tensor.rank()));
}

Axes axis_range(int first, int end) {
  Axes axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

bool contains(const Axes& axes, std::int64_t axis) { return std::find(axes.begin(), axes.end(), axis) != axes.end(); }

Axes inverse_order(const Axes& order) {
  Axes inverse(order.size());
  for (std::size_t position = 0; position < order.size(); ++position) {
    inverse.at(static_cast<std::size_t>(order[position])) = static_cast<std::int64_t>(position);
  }
  return inverse;
}

}  // namespace circlet::converter

#pragma once

#include "converter/expression/builder.h"

namespace circlet::converter {

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
Size operator/(const Size& a, const Size& b);  // rounds down
Size operator%(const Size& a, const Size& b);  // has the divisor's sign
Size ceil_div(const Size& a, const Size& b);
Size larger(const Size& a, const Size& b);
Size smaller(const Size& a, const Size& b);
Size product(const Sizes& sizes);

// Python's reading of a position along an axis: negative ones count from the end.
Size wrapped(const Size& position, const Size& size);

Sizes sizes_of(const Integers& values);
Shape declared_shape(const Sizes& sizes);
Sizes joined(Sizes first, const Sizes& second, const Sizes& third = {});
Sizes broadcast_sizes(const Sizes& a, const Sizes& b);
// The sizes of the tensor, with that of one axis changed.
Sizes sizes_with(Expr tensor, int axis, const Size& size);

// first, first + 1, ..., end - 1
Axes axis_range(int first, int end);
bool contains(const Axes& axes, std::int64_t axis);
Axes inverse_order(const Axes& order);

template <typename Items>
Items permuted(const Items& items, const Axes& order) {
  Items result;
  for (const std::int64_t axis : order) result.push_back(items.at(static_cast<std::size_t>(axis)));
  return result;
}

}  // namespace circlet::converter

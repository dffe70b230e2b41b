#pragma once

#include <optional>
#include <span>

#include "runtime/core/shape.h"

namespace circlet::plan {

// Where the elements of a tensor lie in a block of memory, counted in elements.
struct Layout {
  static Layout dense(const Shape& shape) { return {shape, row_major_strides(shape), 0}; }

  bool is_dense() const;
  // Whether the last axis is contiguous.
  bool has_dense_rows() const { return shape.back() == 1 || strides.back() == 1; }

  // The same elements in row-major order, or nothing if strides cannot describe that.
  std::optional<Layout> reshaped(const Shape& sizes) const;
  Layout permuted(const Shape& order) const;
  Layout broadcast(const Shape& sizes) const;
  Layout sliced(const Shape& starts, const Shape& steps, const Shape& sizes) const;
  // Along one axis only.
  Layout narrowed(std::size_t axis, std::int64_t start, std::int64_t size) const;

  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
};

// Of the sizes [first, end).
std::int64_t product(const Shape& shape, std::size_t first, std::size_t end);
Shape identity_order(std::size_t rank);
Shape permuted(const Shape& values, const Shape& order);
Shape inverse(const Shape& order);

}  // namespace circlet::plan

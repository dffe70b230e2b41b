#include "kernels/plan/layout.h"

#include <numeric>

namespace circlet::plan {

bool Layout::is_dense() const {
  std::int64_t expected = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
  }
  return true;
}

// From the last axis on, each new axis is cut from a run of old axes that follow one another in memory.
std::optional<Layout> Layout::reshaped(const Shape& sizes) const {
  Layout result{sizes, Shape(sizes.size()), offset};
  std::size_t unread = shape.size();
  std::int64_t run = 1;
  std::int64_t stride = 1;
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    while (run % sizes[axis] != 0) {
      --unread;
      if (shape[unread] == 1) continue;
      if (run == 1) stride = strides[unread];
      if (strides[unread] != stride * run) return std::nullopt;
      run *= shape[unread];
    }
    result.strides[axis] = stride;
    stride *= sizes[axis];
    run /= sizes[axis];
  }
  return result;
}

Layout Layout::permuted(const Shape& order) const {
  return {plan::permuted(shape, order), plan::permuted(strides, order), offset};
}

Layout Layout::broadcast(const Shape& sizes) const {
  Layout result{sizes, Shape(sizes.size()), offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) result.strides[sizes.size() - shape.size() + axis] = strides[axis];
  }
  return result;
}

Layout Layout::sliced(const Shape& starts, const Shape& steps, const Shape& sizes) const {
  Layout result{sizes, strides, offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    result.offset += starts[axis] * strides[axis];
    if (sizes[axis] > 1) result.strides[axis] *= steps[axis];
  }
  return result;
}

Layout Layout::narrowed(std::size_t axis, std::int64_t start, std::int64_t size) const {
  Layout result = *this;
  result.offset += start * strides[axis];
  result.shape[axis] = size;
  return result;
}

std::int64_t product(const Shape& shape, std::size_t first, std::size_t end) {
  return element_count(std::span(shape).subspan(first, end - first));
}

Shape identity_order(std::size_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape permuted(const Shape& values, const Shape& order) {
  Shape result;
  for (const std::int64_t axis : order) result.push_back(values[static_cast<std::size_t>(axis)]);
  return result;
}

Shape inverse(const Shape& order) {
  Shape result(order.size());
  for (std::size_t i = 0; i < order.size(); ++i)
    result[static_cast<std::size_t>(order[i])] = static_cast<std::int64_t>(i);
  return result;
}

}  // namespace circlet::plan

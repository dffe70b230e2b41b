#pragma once

#include <vector>

#include "runtime/core/tensor.h"

namespace circlet::verify {

// How a candidate's tensor holds a source's: the source's axes in this order, then any reshape. Empty keeps the order.
class Layout {
 public:
  Layout() = default;
  explicit Layout(std::vector<std::size_t> axes);
  static Layout nhwc() { return Layout({0, 2, 3, 1}); }

  // The orders that give different sequences of elements: the source's own first, then channels last, then the rest.
  static std::vector<Layout> all_of(const Shape& source);

  const std::vector<std::size_t>& axes() const { return axes_; }
  bool keeps_order() const { return axes_.empty(); }
  bool is_channels_last(const Shape& source) const;
  bool fits(const Shape& source) const { return axes_.empty() || axes_.size() == source.size(); }
  Shape permuted(const Shape& source) const;
  // For each of the source's axes, its stride among the candidate's elements.
  Shape strides_in_candidate(const Shape& source) const;

  Tensor to_source(const Tensor& candidate, const Shape& source) const;
  Tensor to_candidate(const Tensor& source, const Shape& candidate) const;

  bool operator==(const Layout&) const = default;

 private:
  std::vector<std::size_t> axes_;
};

Shape without_ones(Shape shape);
// How a candidate's type differs from the source's, or nothing.
std::string type_mismatch(const TensorType& expected, const Layout& layout, const TensorType& actual);

}  // namespace circlet::verify

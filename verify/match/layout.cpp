#include "verify/match/layout.h"

#include <algorithm>
#include <numeric>

namespace circlet::verify {
namespace {

std::vector<std::size_t> in_order(std::size_t rank) {
  std::vector<std::size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::vector<std::size_t> channels_last(std::size_t rank, std::size_t channel_axis) {
  std::vector<std::size_t> axes = in_order(rank);
  const auto channels = axes.begin() + static_cast<std::ptrdiff_t>(channel_axis);
  std::rotate(channels, channels + 1, axes.end());
  return axes;
}

std::vector<std::size_t> long_axes(std::vector<std::size_t> axes, const Shape& shape) {
  std::erase_if(axes, [&](std::size_t axis) { return shape[axis] == 1; });
  return axes;
}

}  // namespace

Layout::Layout(std::vector<std::size_t> axes) : axes_(std::move(axes)) {
  if (std::is_sorted(axes_.begin(), axes_.end())) axes_.clear();
}

std::vector<Layout> Layout::all_of(const Shape& source) {
  constexpr std::size_t kMostAxesToPermute = 5;
  const std::vector<std::size_t> places = long_axes(in_order(source.size()), source);
  std::vector<Layout> layouts(1);
  std::vector<std::size_t> order = places;
  while (places.size() <= kMostAxesToPermute && std::next_permutation(order.begin(), order.end())) {
    std::vector<std::size_t> axes = in_order(source.size());
    for (std::size_t i = 0; i < places.size(); ++i) axes[places[i]] = order[i];
    layouts.emplace_back(std::move(axes));
  }
  std::stable_partition(layouts.begin() + 1, layouts.end(),
                        [&](const Layout& one) { return one.is_channels_last(source); });
  return layouts;
}

bool Layout::is_channels_last(const Shape& source) const {
  if (source.size() < 3 || axes_.size() != source.size()) return false;
  return long_axes(axes_, source) == long_axes(channels_last(source.size(), 1), source);
}

Shape Layout::permuted(const Shape& source) const {
  Shape shape = source;
  for (std::size_t i = 0; i < axes_.size(); ++i) shape[i] = source[axes_[i]];
  return shape;
}

Shape Layout::strides_in_candidate(const Shape& source) const {
  const Shape dense = row_major_strides(permuted(source));
  Shape strides = dense;
  for (std::size_t i = 0; i < axes_.size(); ++i) strides[axes_[i]] = dense[i];
  return strides;
}

Tensor Layout::to_source(const Tensor& candidate, const Shape& source) const {
  const Tensor dense = candidate.contiguous();
  return dense.view(source, strides_in_candidate(source), dense.offset()).contiguous();
}

Tensor Layout::to_candidate(const Tensor& source, const Shape& candidate) const {
  return source.view(permuted(source.shape()), permuted(source.strides()), source.offset()).reshaped(candidate);
}

std::string type_mismatch(const TensorType& expected, const Layout& layout, const TensorType& actual) {
  const TensorType wanted{expected.dtype, layout.permuted(expected.shape)};
  return wanted == actual ? "" : "is " + actual.text() + " in the candidate, but should be " + wanted.text();
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace circlet::verify

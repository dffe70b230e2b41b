#include <algorithm>

#include "kernels/plan/layout.h"
#include "kernels/plan/translation.h"
#include "runtime/core/limits.h"

namespace circlet::plan {
namespace {

// Keeps sums and products of sizes from a file far from overflow.
constexpr std::int64_t kLargestSize = std::int64_t{1} << 31;

bool is_size(std::int64_t size) { return size > 0 && size < kLargestSize; }

}  // namespace

const TensorType& Translation::type(ValueId id) const {
  expect(id != kNoValue && program_.facts(id).type.has_value());
  const TensorType& known = *program_.facts(id).type;
  expect(std::all_of(known.shape.begin(), known.shape.end(), is_size));
  expect(static_cast<std::uint64_t>(element_count(known.shape)) <= limits().tensor_bytes / byte_width(known.dtype));
  return known;
}

Shape Translation::float_shape(ValueId id) const {
  expect(type(id).dtype == DType::Float32);
  return shape(id);
}

Shape Translation::index_shape(ValueId id) const {
  expect(type(id).dtype == DType::Int32 || type(id).dtype == DType::Int64);
  return shape(id);
}

std::size_t Translation::axis(std::int64_t given, std::size_t rank) const {
  const auto count = static_cast<std::int64_t>(rank);
  expect(given >= -count && given < count);
  return static_cast<std::size_t>(given < 0 ? given + count : given);
}

const Tensor& Translation::content(ValueId id) const {
  expect(id != kNoValue && program_.facts(id).content.defined());
  return program_.facts(id).content;
}

ValueId Translation::constant(const Tensor& content) {
  program_.values.push_back({content.type(), content});
  return static_cast<ValueId>(program_.values.size() - 1);
}

const Shape& Translation::ruled_shape(std::size_t slot) const {
  expect(slot < ruled_.size() && is_static(ruled_[slot].shape));
  return ruled_[slot].shape;
}

Operation Translation::reshape(ValueId x, Shape sizes) const {
  const std::int64_t count = element_count(shape(x));
  if (const auto open = std::find(sizes.begin(), sizes.end(), -1); open != sizes.end()) {
    *open = 1;
    expect(element_count(sizes) > 0);
    *open = count / element_count(sizes);
  }
  expect(element_count(sizes) == count);
  return {View{View::Kind::kReshape, shape(x)}, {x}, {type(x).dtype, std::move(sizes)}};
}

Operation Translation::permute(ValueId x, Shape order) const {
  const Shape from = shape(x);
  for (std::int64_t& entry : order) entry = static_cast<std::int64_t>(axis(entry, from.size()));
  const Shape all = identity_order(from.size());
  expect(std::is_permutation(order.begin(), order.end(), all.begin(), all.end()));
  return {View{View::Kind::kPermute, from, order}, {x}, {type(x).dtype, permuted(from, order)}};
}

Operation Translation::broadcast(ValueId x, const Shape& sizes) const {
  expect(std::all_of(sizes.begin(), sizes.end(), is_size) && broadcast_shape(shape(x), sizes) == sizes);
  return {View{View::Kind::kBroadcast, shape(x), sizes}, {x}, {type(x).dtype, sizes}};
}

Operation Translation::tile(ValueId x, const Shape& repeats) const {
  Shape sizes = shape(x);
  expect(repeats.size() >= sizes.size() && 2 * repeats.size() <= limits().rank);
  sizes.insert(sizes.begin(), repeats.size() - sizes.size(), 1);
  View view{View::Kind::kBroadcast};
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    expect(is_size(repeats[i]));
    view.as.insert(view.as.end(), {1, sizes[i]});
    view.sizes.insert(view.sizes.end(), {repeats[i], sizes[i]});
    sizes[i] *= repeats[i];
  }
  return {std::move(view), {x}, {type(x).dtype, std::move(sizes)}};
}

Operation Translation::slice(ValueId x, const Shape& starts, const Shape& steps, const Shape& sizes) const {
  const Shape from = shape(x);
  expect(starts.size() == from.size() && steps.size() == from.size() && sizes.size() == from.size());
  for (std::size_t i = 0; i < from.size(); ++i) {
    const auto inside = [&](std::int64_t position) { return position >= 0 && position < from[i]; };
    expect(is_size(sizes[i]) && steps[i] > -kLargestSize && steps[i] < kLargestSize);
    expect(inside(starts[i]) && inside(starts[i] + (sizes[i] - 1) * steps[i]));
  }
  return {View{View::Kind::kSlice, from, sizes, starts, steps}, {x}, {type(x).dtype, sizes}};
}

Operation Translation::slice_axis(ValueId x, std::size_t axis, std::int64_t start, std::int64_t step,
                                  std::int64_t size) const {
  Shape sizes = shape(x);
  Shape starts(sizes.size(), 0);
  Shape steps(sizes.size(), 1);
  starts[axis] = start;
  steps[axis] = step;
  sizes[axis] = size;
  return slice(x, starts, steps, sizes);
}

Operation Translation::gather(ValueId x, std::size_t axis, ValueId indices, bool wraps) const {
  Shape sizes = shape(x);
  const Gather work{product(sizes, 0, axis), sizes[axis], product(sizes, axis + 1, sizes.size()), wraps};
  const Shape picked = index_shape(indices);
  sizes.insert(sizes.erase(sizes.begin() + static_cast<std::ptrdiff_t>(axis)), picked.begin(), picked.end());
  return {work, {x, indices}, {type(x).dtype, std::move(sizes)}};
}

Operation Translation::pad(ValueId x, const Shape& before, const Shape& after, ValueId element) const {
  Shape sizes = shape(x);
  expect(before.size() == sizes.size() && after.size() == sizes.size());
  expect(type(element).dtype == type(x).dtype && element_count(shape(element)) == 1);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    expect(before[i] >= 0 && before[i] < kLargestSize && after[i] >= 0 && after[i] < kLargestSize);
    sizes[i] += before[i] + after[i];
  }
  return {Pad{before}, {x, element}, {type(x).dtype, std::move(sizes)}};
}

Operation Translation::concatenate(const std::vector<ValueId>& pieces, std::int64_t along) const {
  expect(!pieces.empty());
  TensorType joined = type(pieces.front());
  const std::size_t joint = axis(along, joined.shape.size());
  std::int64_t total = 0;
  for (const ValueId piece : pieces) {
    expect(shape(piece).size() == joined.shape.size());
    total += joined.shape[joint] = shape(piece)[joint];
    expect(type(piece) == joined);
  }
  joined.shape[joint] = total;
  return {Concatenate{joint}, pieces, std::move(joined)};
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  Shape sizes = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    std::int64_t& size = sizes[a.size() - b.size() + i];
    expect(size == b[i] || size == 1 || b[i] == 1);
    size = std::max(size, b[i]);
  }
  return sizes;
}

}  // namespace circlet::plan

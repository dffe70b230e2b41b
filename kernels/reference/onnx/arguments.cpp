#include "kernels/reference/onnx/arguments.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/limits.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

constexpr std::int64_t kLargestSize = std::int64_t{1} << 56U;

std::string shown(Shape shape) {
  for (std::int64_t& size : shape) size = std::max(size, kDynamic);
  return shape_text(shape);
}

}  // namespace

std::int64_t Arguments::opset() const { return opset_of(node_); }

const Fact& Arguments::fact(std::size_t slot) const {
  require(has(slot), "operand {} is missing", slot);
  return operands_[slot];
}

void Arguments::require_floating(std::size_t slot) const {
  if (slot > 0 && !has(slot)) return;
  require(is_floating(dtype(slot)), "operand {} must be floating, not {}", slot, dtype_name(dtype(slot)));
}

void Arguments::require_indices(std::size_t slot) const {
  if (slot > 0 && !has(slot)) return;
  require(dtype(slot) == DType::Int64 || dtype(slot) == DType::Int32, "operand {} must be int64 or int32, not {}", slot,
          dtype_name(dtype(slot)));
}

void Arguments::require_rank(std::size_t slot, int lowest, int highest) const {
  if (slot > 0 && !has(slot)) return;
  if (rank(slot) >= lowest && rank(slot) <= highest) return;
  fail(ErrorKind::BadInput, "operand {} cannot have the shape {}: its rank is wrong", slot, shown(shape(slot)));
}

void Arguments::require_same_dtype(std::initializer_list<std::size_t> slots) const {
  const DType first = dtype(*slots.begin());
  for (const std::size_t slot : slots) {
    if (!has(slot)) continue;
    require(dtype(slot) == first, "its operands must have one type, not {} and {}", dtype_name(first),
            dtype_name(dtype(slot)));
  }
}

void Arguments::require_shape(std::size_t slot, const Shape& wanted) const {
  if (!has(slot) || may_equal(shape(slot), wanted)) return;
  fail(ErrorKind::BadInput, "operand {} must have the shape {}, not {}", slot, shown(wanted), shown(shape(slot)));
}

std::int64_t Arguments::integer(std::string_view name, std::int64_t fallback) const {
  return node_.attributes.get_or(name, fallback).integer();
}

double Arguments::real(std::string_view name, float fallback) const {
  return node_.attributes.get_or(name, double{fallback}).real();
}

Integers Arguments::integers(std::string_view name, const Integers& fallback) const {
  return node_.attributes.get_or(name, fallback).integers();
}

std::string Arguments::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  std::string given = node_.attributes.get_or(name, std::string(*choices.begin())).string();
  if (std::find(choices.begin(), choices.end(), given) == choices.end()) {
    refuse("the {} '{}' is not supported", name, printable(given));
  }
  return given;
}

int Arguments::axis(std::int64_t fallback) const { return axis_in(integer("axis", fallback), shape().size()); }

std::optional<Integers> Arguments::list(std::size_t slot, std::string_view name) const {
  if (!name.empty() && has_attribute(name)) {
    require(!has(slot), "it has its {} both as an attribute and as an operand", name);
    return integers(name, {});
  }
  require_indices(slot);
  require_rank(slot, 0, 1);
  if (product(shape(slot)) == 0) return Integers();
  return knows(slot) ? std::optional((*this)[slot].to_integers()) : std::nullopt;
}

std::int64_t Arguments::length(std::size_t slot) const {
  require_rank(slot, 0, 1);
  const std::int64_t count = product(shape(slot));
  if (is_open(count)) throw UnknownRank{};
  require(std::cmp_less_equal(count, 2 * limits().rank), "operand {} has {} entries, which no rank calls for", slot,
          count);
  return count;
}

Integers Arguments::marked(std::size_t slot) const {
  require_indices(slot);
  const std::int64_t count = length(slot);
  if (!fact(slot).content.defined()) return Integers(count, mark_of(kDynamic));
  Integers elements = (*this)[slot].to_integers();
  require(fact(slot).is_partial || std::none_of(elements.begin(), elements.end(), is_mark),
          "operand {} is out of range", slot);
  return elements;
}

Shape Arguments::sizes(std::size_t slot) const {
  Shape all = marked(slot);
  for (std::int64_t& entry : all) {
    require(is_mark(entry) || (entry >= 0 && entry <= kLargestSize), "operand {} holds {}, which is no size", slot,
            entry);
    if (is_mark(entry)) entry = size_of_mark(entry);
  }
  return all;
}

std::int64_t Arguments::size(std::size_t slot) const {
  const Shape all = sizes(slot);
  require(all.size() == 1, "operand {} must be one number, not {}", slot, all.size());
  return all[0];
}

Scalar Arguments::scalar(std::size_t slot) const {
  require((*this)[slot].size() == 1, "operand {} must be one number, not {}", slot, (*this)[slot].size());
  return (*this)[slot].at(0);
}

void Arguments::note_terms(std::int64_t terms) const {
  if (call_ != nullptr) call_->note_terms(std::max<std::int64_t>(terms, 1));
}

int axis_in(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  require(axis >= -count && axis < count, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

Integers axes_in(Integers axes, std::size_t rank) {
  std::vector<bool> seen(rank);
  for (std::int64_t& axis : axes) {
    axis = axis_in(axis, rank);
    require(!seen[axis], "axis {} is named twice", axis);
    seen[axis] = true;
  }
  return axes;
}

Integers axis_range(int first, int end) {
  Integers axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

bool contains(const Integers& list, std::int64_t value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

std::int64_t plus(std::int64_t size, std::int64_t more) {
  if (more == 0) return size;
  if (is_open(size)) return kDynamic;
  require(more >= -size && more <= kLargestSize - size, "the size {} cannot change by {}", size, more);
  return size + more;
}

std::int64_t times(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  if (is_open(a) || is_open(b)) return kDynamic;
  require(a <= kLargestSize / b, "the size {} times {} is too large", a, b);
  return a * b;
}

std::int64_t product(const Shape& shape, int first, int end) {
  return std::accumulate(shape.begin() + first, shape.begin() + end, std::int64_t{1}, times);
}

std::int64_t product(const Shape& shape) { return product(shape, 0, static_cast<int>(shape.size())); }

std::int64_t agreed(std::int64_t a, std::int64_t b) {
  require(a == b || is_open(a) || is_open(b), "its operands do not fit: a size is {} in one and {} in another", a, b);
  return a == kDynamic || !is_open(b) ? b : a;
}

bool may_equal(const Shape& a, const Shape& b) {
  const auto fit = [](std::int64_t x, std::int64_t y) { return x == y || is_open(x) || is_open(y); };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), fit);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    std::int64_t& size = result[a.size() - b.size() + i];
    if (b[i] == 1 || b[i] == size) continue;
    if (size != 1 && !is_open(size) && !is_open(b[i])) {
      fail(ErrorKind::BadInput, "the shapes {} and {} do not broadcast", shown(a), shown(b));
    }
    // Either of two open sizes may turn out to be 1.
    size = size == 1 ? b[i] : std::max({size, b[i], kDynamic});
  }
  return result;
}

void require_broadcasts_to(const Shape& from, const Shape& to) {
  if (may_equal(broadcast_shapes(to, from), to)) return;
  fail(ErrorKind::BadInput, "the shape {} does not broadcast to {}", shown(from), shown(to));
}

Shape part_of(const Shape& shape, int first, int end) { return {shape.begin() + first, shape.begin() + end}; }

Shape joined(Shape first, const Shape& second, const Shape& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

Shape with_size(Shape shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

}  // namespace circlet::onnx

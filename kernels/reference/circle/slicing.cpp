// Operators that read or replace a box of a tensor.

#include <algorithm>
#include <cstring>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

// The positions taken along one axis.
struct Stretch {
  std::int64_t first = 0, count = 0, stride = 1;
};

Offsets box_offsets(const Shape& shape, const std::vector<Stretch>& box) {
  const Shape steps = element_steps(shape);
  Offsets offsets;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Stretch& s = box[axis];
    offsets.push_back(progression(s.count, s.first * steps[axis], s.count > 1 ? s.stride * steps[axis] : 0));
  }
  return offsets;
}

TensorType slice_rule(const Operands& operands) {
  Shape shape = operands.shape(0);
  const auto begin = operands.integers(1), size = operands.integers(2);
  for (const auto& given : {begin, size}) {
    require(!given || given->size() == shape.size(), "begin and size must have {} entries", shape.size());
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t whole = shape[axis], first = begin ? (*begin)[axis] : 0, count = size ? (*size)[axis] : -1;
    if (first < 0 || count < -1 || (whole != kDynamic && std::max<std::int64_t>(count, 0) > whole - first)) {
      fail(ErrorKind::Undefined, "{} elements from {} leave axis {} of size {}", count, first, axis, whole);
    }
    shape[axis] = count >= 0 ? count : begin && size && whole != kDynamic ? whole - first : kDynamic;
  }
  return {operands.dtype(0), shape};
}

std::vector<Stretch> box_at(const Integers& corner, const Shape& shape) {
  std::vector<Stretch> box;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) box.push_back({corner[axis], shape[axis]});
  return box;
}

Tensor slice(Call& call, const TensorType& type) {
  return pick(call.input(0), box_offsets(call.input(0).shape(), box_at(call.input(1).to_integers(), type.shape)));
}

// Resolves STRIDED_SLICE's vectors and masks, any of which may be unknown, against a shape.
class StridedSlice {
 public:
  StridedSlice(const Node& node, const Shape& shape, std::size_t entries, std::optional<Integers> begin,
               std::optional<Integers> end, std::optional<Integers> strides)
      : node_(node), begin_(std::move(begin)), end_(std::move(end)), strides_(std::move(strides)) {
    require(entries <= 32, "the masks cannot cover {} entries", entries);
    for (const auto* given : {&begin_, &end_, &strides_}) {
      require(!*given || (*given)->size() == entries, "begin, end and strides must each have {} entries", entries);
    }
    std::size_t named_axes = 0;
    for (std::size_t i = 0; i < entries; ++i)
      named_axes += is_set("ellipsis_mask", i) || is_set("new_axis_mask", i) ? 0 : 1;
    require(named_axes <= shape.size(), "{} axes are sliced at rank {}", named_axes, shape.size());
    std::size_t unnamed_axes = shape.size() - named_axes;
    const auto take_unnamed_axes = [&] {
      for (; unnamed_axes > 0; --unnamed_axes) result.push_back(box.emplace_back(Stretch{0, shape[box.size()]}).count);
    };
    for (std::size_t i = 0; i < entries; ++i) {
      if (is_set("ellipsis_mask", i)) {
        take_unnamed_axes();
      } else if (is_set("new_axis_mask", i)) {
        result.push_back(1);
      } else if (is_set("shrink_axis_mask", i)) {
        box.push_back(single(i, shape[box.size()]));
      } else {
        result.push_back(box.emplace_back(stretch(i, shape[box.size()])).count);
      }
    }
    take_unnamed_axes();
  }

  std::vector<Stretch> box;  // one for each axis of the operand
  Shape result;

 private:
  bool is_set(std::string_view mask, std::size_t entry) const {
    return (integer_option(node_, mask) >> entry & 1) != 0;
  }

  Stretch single(std::size_t entry, std::int64_t size) const {
    if (!begin_ || size == kDynamic) return {0, 1};
    const std::int64_t position = is_set("begin_mask", entry) ? 0 : (*begin_)[entry];
    if (position < -size || position >= size) {
      fail(ErrorKind::Undefined, "there is no position {} on an axis of size {}", position, size);
    }
    return {position < 0 ? position + size : position, 1};
  }

  Stretch stretch(std::size_t entry, std::int64_t size) const {
    const bool from_edge = is_set("begin_mask", entry), to_edge = is_set("end_mask", entry);
    if (!strides_ || size == kDynamic || (!begin_ && !from_edge) || (!end_ && !to_edge)) return {0, kDynamic};
    const std::int64_t stride = std::max((*strides_)[entry], -INT64_MAX);
    require(stride != 0, "a stride is 0");
    const std::int64_t lowest = stride > 0 ? 0 : -1, highest = size + lowest;
    const auto placed = [&](std::int64_t position) {
      return std::clamp(position < 0 ? position + size : position, lowest, highest);
    };
    const std::int64_t first = from_edge ? (stride > 0 ? lowest : highest) : placed((*begin_)[entry]);
    std::int64_t stop = stride > 0 ? highest : lowest;
    if (!to_edge) {
      const std::int64_t given = (*end_)[entry];
      stop =
          placed(flag_option(node_, "offset") ? first + std::clamp<std::int64_t>(given, INT32_MIN, INT32_MAX) : given);
    }
    const std::int64_t distance = stride > 0 ? stop - first : first - stop;
    return {first, distance <= 0 ? 0 : (distance - 1) / std::abs(stride) + 1, stride};
  }

  const Node& node_;
  std::optional<Integers> begin_, end_, strides_;
};

TensorType strided_slice_rule(const Operands& operands) {
  const std::int64_t entries = operands.shape(1, 1)[0];
  const StridedSlice slice(operands.node(), operands.shape(0),
                           entries == kDynamic ? operands.shape(0).size() : static_cast<std::size_t>(entries),
                           operands.integers(1), operands.integers(2), operands.integers(3));
  return {operands.dtype(0), slice.result};
}

Tensor strided_slice(Call& call, const TensorType& type) {
  const Tensor& x = call.input(0);
  const StridedSlice slice(call.node(), x.shape(), static_cast<std::size_t>(call.input(1).size()),
                           call.input(1).to_integers(), call.input(2).to_integers(), call.input(3).to_integers());
  return pick(x, box_offsets(x.shape(), slice.box)).reshaped(type.shape);
}

TensorType update_slice_rule(const Operands& operands) {
  const Shape &whole = operands.shape(0), &part = operands.shape(1, whole.size());
  operands.require_same_dtype(0, 1);
  operands.require_integer(2);
  same_size(operands.shape(2, 1)[0], std::ssize(whole), "the number of start positions and the rank");
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    require(whole[axis] == kDynamic || part[axis] <= whole[axis], "the update is larger on axis {}", axis);
  }
  return operands.type(0);
}

// The start is moved as far as it takes for the update to fit.
Tensor update_slice(Call& call, const TensorType& type) {
  const Tensor update = call.input(1).widened();
  Tensor y = call.input(0).widened().clone();
  if (type.shape.empty()) return update;
  if (update.size() == 0) return y;
  const Integers start = call.input(2).to_integers();
  const Shape steps = element_steps(type.shape), &part = update.shape();
  const auto width = static_cast<std::int64_t>(byte_width(y.stored_as()));
  for (std::int64_t from = 0; from < update.size(); from += part.back()) {
    std::int64_t to = 0, rest = from;
    for (std::size_t axis = part.size(); axis-- > 0; rest /= part[axis]) {
      to += (std::clamp<std::int64_t>(start[axis], 0, type.shape[axis] - part[axis]) + rest % part[axis]) * steps[axis];
    }
    std::copy_n(update.bytes().data() + from * width, part.back() * width, y.mutable_bytes().data() + to * width);
  }
  return y;
}

}  // namespace

void define_slicing(Definitions& d) {
  d.add("SLICE", slice_rule, slice);
  d.add("STRIDED_SLICE", strided_slice_rule, strided_slice);
  d.add("DYNAMIC_UPDATE_SLICE", update_slice_rule, update_slice);
}

}  // namespace circlet::circle

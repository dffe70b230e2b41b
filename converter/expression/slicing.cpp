#include <algorithm>

#include "converter/expression/movement.h"

namespace circlet::converter {
namespace {

std::int64_t clamped_position(std::int64_t position, std::int64_t size) {
  return std::clamp<std::int64_t>(position < 0 ? position + size : position, 0, size);
}

Size within_32_bits(const Size& position) {
  return position.known() ? Size(std::clamp(position.value(), -kToTheEnd, kToTheEnd)) : position;
}

Expr strided_slice(Expr x, int axis, const Size& begin, const Size& end, std::int64_t step, Shape shape) {
  Builder& builder = x.builder();
  Sizes begins(x.rank(), 0), ends, steps(x.rank(), 1);
  for (const std::int64_t size : x.shape()) ends.emplace_back(size == kDynamic ? kToTheEnd : size);
  begins[axis] = begin;
  ends[axis] = end;
  steps[axis] = std::min(step, kToTheEnd);
  const std::int64_t shrink = std::ssize(shape) < x.rank() ? std::int64_t{1} << axis : 0;
  return builder.emit_as({x.dtype(), std::move(shape)}, "STRIDED_SLICE",
                         {x, builder.vector(begins), builder.vector(ends), builder.vector(steps)},
                         {{"shrink_axis_mask", shrink}});
}

Expr padded(const char* op, Expr x, const Margins& margins, const Exprs& more, Attributes options) {
  Sizes amounts, sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    amounts.insert(amounts.end(), {margins[axis].before, margins[axis].after});
    sizes.push_back(x.size(axis) + (margins[axis].before + margins[axis].after));
  }
  if (std::all_of(amounts.begin(), amounts.end(), [](const Size& amount) { return amount.is(0); })) return x;
  Exprs inputs{x, reshape(x.builder().vector(amounts), {x.rank(), 2})};
  inputs.insert(inputs.end(), more.begin(), more.end());
  return x.builder().emit_as({x.dtype(), declared_shape(sizes)}, op, inputs, std::move(options));
}

}  // namespace

Expr slice(Expr x, int axis, const Size& begin, const Size& end, std::int64_t step) {
  require(step > 0, "a slice's step must be positive, not {}", step);
  axis = x.axis(axis);
  Shape shape = x.shape();
  const std::int64_t size = shape[axis];
  if (size == kDynamic || !begin.known() || !end.known()) {
    const bool to_the_end = end.known() ? end.value() >= kToTheEnd : end.same_as(x.size(axis));
    if (begin.is(0) && to_the_end && step == 1) return x;
    shape[axis] = kDynamic;
    return strided_slice(x, axis, within_32_bits(begin), within_32_bits(end), step, shape);
  }
  const std::int64_t first = clamped_position(begin.value(), size), last = clamped_position(end.value(), size);
  shape[axis] = last > first ? (last - first - 1) / step + 1 : 0;
  if (shape[axis] == size) return x;
  if (x.is_constant() && shape[axis] > 0) {
    const Tensor whole = x.constant();
    Shape strides = whole.strides();
    const std::int64_t offset = whole.offset() + first * strides[axis];
    strides[axis] *= std::min(step, size);
    return x.builder().constant(whole.view(shape, strides, offset));
  }
  return strided_slice(x, axis, first, last, step, shape);
}

Expr pick(Expr x, int axis, const Size& position) {
  axis = x.axis(axis);
  const Size at = wrapped(position, x.size(axis));
  // GATHER checks a position that is known only at run time; a slice would clamp it.
  if (!at.known() || x.dim(axis) == kDynamic) return gather(x, axis, x.builder().scalar(at));
  require(at.value() >= 0 && at.value() < x.dim(axis), "position {} is out of range along axis {} of {}",
          position.value(), axis, x.value().type.text());
  if (x.dim(axis) == 1 || x.is_constant()) return squeeze(slice(x, axis, at, at + 1), {axis});
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return strided_slice(x, axis, at, at + 1, 1, shape);
}

Exprs split(Expr x, int axis, const Sizes& lengths) {
  axis = x.axis(axis);
  const auto is_plain = [](const Size& length) { return length.known() && length.value() > 0; };
  if (lengths.size() > 1 && !x.is_constant() && std::all_of(lengths.begin(), lengths.end(), is_plain)) {
    std::vector<TensorType> types;
    for (const Size& length : lengths) {
      types.push_back(x.value().type);
      types.back().shape[axis] = length.value();
    }
    Builder& builder = x.builder();
    const Attributes options{{"num_splits", std::ssize(lengths)}};
    if (std::count(types.begin(), types.end(), types.front()) == std::ssize(types)) {
      return builder.emit_many_as(types, "SPLIT", {builder.scalar(axis), x}, options);
    }
    return builder.emit_many_as(types, "SPLIT_V", {x, builder.vector(lengths), builder.scalar(axis)}, options);
  }
  Exprs parts;
  Size begin = 0;
  for (const Size& length : lengths) {
    const Size end = begin + length;
    parts.push_back(slice(x, axis, begin, end));
    begin = end;
  }
  return parts;
}

Expr concatenate(Exprs parts, int axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  const Expr first = parts.front();
  axis = first.axis(axis);
  std::erase_if(parts, [&](Expr part) { return part.dim(axis) == 0; });
  if (parts.size() <= 1) return parts.empty() ? first : parts.front();
  return first.builder().emit("CONCATENATION", parts, {{"axis", axis}});
}

Expr stack(const Exprs& parts, int axis) {
  require(!parts.empty(), "there is nothing to stack");
  if (parts.size() == 1) return unsqueeze(parts.front(), axis);
  return parts.front().builder().emit("PACK", parts, {{"axis", axis < 0 ? axis + parts.front().rank() + 1 : axis}});
}

Expr gather(Expr x, int axis, Expr indices) {
  // Every runtime's GATHER takes int64 too, and checks an index that a cast would wrap into range.
  if (indices.dtype() != DType::Int64 || indices.is_constant()) indices = cast(indices, DType::Int32);
  return x.builder().emit("GATHER", {x, indices}, {{"axis", x.axis(axis)}});
}

Expr pad(Expr x, Margins margins, const Term& value) {
  require(std::ssize(margins) == x.rank(), "the padding does not fit {}", x.value().type.text());
  const Margins asked = margins;
  Sizes sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    margins[axis] = {larger(asked[axis].before, 0), larger(asked[axis].after, 0)};
    sizes.push_back(x.size(axis) + (margins[axis].before + margins[axis].after));
  }
  const Expr filler = value.like(x);
  if (x.is_empty()) {
    x = broadcast_to(filler, sizes);
  } else {
    x = filler.is_all(0) ? padded("PAD", x, margins, {}, {}) : padded("PADV2", x, margins, {filler}, {});
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size front = margins[axis].before - asked[axis].before, back = margins[axis].after - asked[axis].after;
    x = slice(x, axis, front, back.is(0) ? Size(kToTheEnd) : sizes[axis] - back);
  }
  return x;
}

Expr pad_axis(Expr x, int axis, const Margin& margin, const Term& value) {
  Margins margins(x.rank());
  margins[x.axis(axis)] = margin;
  return pad(x, margins, value);
}

Expr mirror_pad(Expr x, const Margins& margins) { return padded("MIRROR_PAD", x, margins, {}, {{"mode", "REFLECT"}}); }

Expr dilate(Expr x, int axis, std::int64_t step) {
  axis = x.axis(axis);
  if (step == 1 || x.dim(axis) == 1) return x;
  const Size size = x.size(axis);
  const Expr rows = reshape(x, {product(x.sizes(0, axis + 1)), 1, product(x.sizes(axis + 1, x.rank()))});
  const Expr spread = reshape(pad_axis(rows, 1, {0, step - 1}), sizes_with(x, axis, size * step));
  return slice(spread, axis, 0, (size - 1) * step + 1);
}

}  // namespace circlet::converter

// Operators that reshape, cut, join, pad and make tensors.
#include <algorithm>

#include "converter/onnx/operands.h"

namespace circlet::converter::from_onnx {
namespace {

std::ptrdiff_t dynamic_axes(const Arguments& args) {
  return std::count(args.result().shape.begin(), args.result().shape.end(), kDynamic);
}

// With several sizes open, an entry of the shape may turn out to be 0 or -1 only at run time.
Expr reshape_to(Arguments& args) {
  const Expr x = given(args);
  const Shape& shape = args.result().shape;
  const bool copies_zeros = !args.flag("allowzero");
  if (dynamic_axes(args) <= 1 && (dynamic_axes(args) == 0 || !contains(shape, 0))) return reshape(x, sizes_of(shape));
  Sizes sizes = result_sizes(args, listed_sizes(args, 1));
  for (int axis = 0; copies_zeros && axis < std::min<int>(x.rank(), static_cast<int>(shape.size())); ++axis) {
    Size& size = sizes[axis];
    if (shape[axis] != kDynamic || size.same_as(x.size(axis))) continue;
    const Expr stated = args.builder().scalar(size);
    size = Size(select(equal(stated, 0), args.builder().scalar(x.size(axis)), stated));
  }
  return args.builder().emit_as(args.result(), "RESHAPE", {x, args.builder().vector(sizes)});
}

Expr flatten_at(Arguments& args) {
  const Expr x = given(args);
  const int axis = integer(args, "axis", 1) == x.rank() ? x.rank() : axis_of(args, 1);
  return reshape(x, {product(x.sizes(0, axis)), product(x.sizes(axis, x.rank()))});
}

Expr squeeze_axes(Arguments& args) {
  const Expr x = given(args);
  const Axes axes = listed_axes(args, 1, x.rank());
  if (axes.empty() && !x.is_static()) refuse("which axes it drops is known only at run time");
  return axes.empty() ? reshape(x, sizes_of(args.result().shape)) : squeeze(x, axes);
}

Expr unsqueeze_axes(Arguments& args) {
  Sizes sizes = given(args).sizes();
  Axes axes = listed_axes(args, 1, static_cast<int>(args.result().shape.size()));
  std::sort(axes.begin(), axes.end());
  for (const std::int64_t axis : axes) sizes.insert(sizes.begin() + axis, 1);
  return reshape(given(args), sizes);
}

Expr transpose_axes(Arguments& args) {
  const Axes ascending = axis_range(0, given(args).rank());
  return transpose(given(args), integers(args, "perm", {ascending.rbegin(), ascending.rend()}));
}

// It broadcasts both ways, and a size that is open may be 1.
Expr expand(Arguments& args) {
  if (dynamic_axes(args) == 0 && given(args).is_static())
    return broadcast_to(given(args), sizes_of(args.result().shape));
  const Expr x = with_rank(given(args), static_cast<int>(args.result().shape.size()));
  Sizes sizes = listed_sizes(args, 1);
  sizes.insert(sizes.begin(), x.rank() - sizes.size(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size own = x.size(axis);
    Size& size = sizes[axis];
    if (size.is(1)) {
      size = own;
    } else if (!size.known() && !own.is(1)) {
      size = Size(select(equal(size.run_time(), 1), args.builder().scalar(own), size.run_time()));
    }
  }
  return args.builder().emit_as(args.result(), "BROADCAST_TO", {x, args.builder().vector(result_sizes(args, sizes))});
}

Expr depth_to_space(Arguments& args) {
  const Expr x = given(args);
  const Size block = args.size("blocksize"), depth = x.size(1) / (block * block);
  const Expr blocks = text(args, "mode", "DCR") == "DCR"
                          ? transpose(unflatten(x, 1, {block, block, depth}), {0, 3, 4, 1, 5, 2})
                          : transpose(unflatten(x, 1, {depth, block, block}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.size(0), depth, x.size(2) * block, x.size(3) * block});
}

Expr space_to_depth(Arguments& args) {
  const Expr x = given(args);
  const Size block = args.size("blocksize");
  const Expr blocks = reshape(x, {x.size(0), x.size(1), x.size(2) / block, block, x.size(3) / block, block});
  return flatten(transpose(blocks, {0, 3, 5, 1, 2, 4}), 1, 4);
}

Exprs dropout(Arguments& args) {
  args.ignore({"ratio", "seed"});
  if (has(args, 2) && !given(args, 2).is_all(0) && !(has(args, 1) && given(args, 1).is_all(0))) {
    refuse("it may draw random numbers; export in eval mode");
  }
  return {given(args), broadcast_to(args.builder().integer(DType::Bool, 1), given(args).sizes())};
}

// A backward slice is a forward one of the reversed axis, but that a start before the beginning takes the first
// element.
Expr cut(Expr x, int axis, const Size& start, const Size& end, std::int64_t step) {
  if (step > 0) return slice(x, axis, start, end, step);
  const Size last = x.size(axis) - 1;
  return slice(reverse(x, axis), axis, Size(-1) - larger(start, Size(-1) - last), Size(-1) - end, -step);
}

Expr slice_axes(Arguments& args) {
  Expr x = given(args);
  const Sizes starts = listed_sizes(args, 1, "starts"), ends = listed_sizes(args, 2, "ends");
  const Axes axes = listed_axes(args, 3, x.rank());
  const Integers steps = listed_integers(args, 4);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    x = cut(x, static_cast<int>(axes.empty() ? i : axes.at(i)), starts[i], ends.at(i), steps.empty() ? 1 : steps.at(i));
  }
  return x;
}

Exprs split_axis(Arguments& args) {
  const Expr x = given(args);
  const int axis = axis_of(args, 0);
  const auto count = static_cast<std::int64_t>(args.result_count());
  args.ignore({"num_outputs"});
  Sizes lengths = listed_sizes(args, 1, "split");
  if (lengths.empty()) {
    lengths.assign(count, ceil_div(x.size(axis), count));
    lengths.back() = x.size(axis) - lengths[0] * (count - 1);
  }
  return split(x, axis, lengths);
}

Expr pad_axes(Arguments& args) {
  const Expr x = given(args);
  const Sizes pads = listed_sizes(args, 1, "pads");
  const Axes axes = has(args, 3) ? listed_axes(args, 3, x.rank()) : axis_range(0, x.rank());
  Margins margins(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) margins[axes[i]] = {pads.at(i), pads.at(i + axes.size())};
  const std::string mode = text(args, "mode", "constant");
  const Term value =
      has(args, 2) && !given(args, 2).is_empty() ? Term(reshape(given(args, 2), {})) : Term(real(args, "value", 0));
  if (mode == "constant") return pad(x, margins, value);

  // What a negative pad cuts off is gone before the other end is filled.
  Margins cuts = margins;
  for (int axis = 0; axis < x.rank(); ++axis) {
    cuts[axis] = {smaller(margins[axis].before, 0), smaller(margins[axis].after, 0)};
    margins[axis] = {larger(margins[axis].before, 0), larger(margins[axis].after, 0)};
  }
  Expr kept = pad(x, cuts);
  bool mirrors_once = mode == "reflect";
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size widest = larger(margins[axis].before, margins[axis].after);
    mirrors_once = mirrors_once && (widest.is(0) || (widest.known() && widest.value() < kept.dim(axis)));
  }
  if (mirrors_once) return mirror_pad(kept, margins);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto& [before, after] = margins[axis];
    if (before.is(0) && after.is(0)) continue;
    const Size size = kept.size(axis), last = size - 1;
    const Expr at = iota(args.builder(), size + (before + after)) - before;
    const Expr mirrored = last - abs(floor_mod(at, larger(last * 2, 1)) - last);
    kept = gather(kept, axis, mode == "edge" ? clamp(at, 0, last) : mode == "wrap" ? floor_mod(at, size) : mirrored);
  }
  return kept;
}

// An odd element is cut from, or added to, the end.
Expr center_crop(Arguments& args) {
  Expr x = given(args);
  const Sizes sizes = listed_sizes(args, 1);
  const Axes axes = integers(args, "axes", axis_range(0, x.rank()));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Size change = sizes.at(i) - x.size(axes[i]), before = (change + larger(smaller(Size(0) - change, 1), 0)) / 2;
    x = pad_axis(x, static_cast<int>(axes[i]), {before, change - before});
  }
  return x;
}

Expr above_diagonal(Expr x) { return iota(x.builder(), x.size(-1)) - unsqueeze(iota(x.builder(), x.size(-2)), 1); }

Expr triangle(Arguments& args) {
  const Expr x = given(args), above = above_diagonal(x);
  const Size diagonal = has(args, 1) ? listed_sizes(args, 1).at(0) : 0;
  const Expr kept = integer(args, "upper", 1) != 0 ? above >= diagonal : above <= diagonal;
  return x.dtype() == DType::Bool ? x & kept : select(kept, computed(args), 0);
}

Expr shape_of(Arguments& args) {
  const Expr x = given(args);
  const auto bound = [&](const char* name, std::int64_t fallback) {
    const std::int64_t position = integer(args, name, fallback);
    return static_cast<int>(std::clamp<std::int64_t>(position < 0 ? position + x.rank() : position, 0, x.rank()));
  };
  return args.builder().vector(x.sizes(bound("start", 0), bound("end", x.rank())));
}

Expr filled(Arguments& args) {
  const Expr value = args.has("value") ? reshape(args.tensor("value"), {}) : args.builder().number(DType::Float32, 0);
  return broadcast_to(value, result_sizes(args, listed_sizes(args, 0)));
}

Expr range(Arguments& args) {
  const auto scalar = [&](std::size_t slot) { return reshape(computed(args, slot), {}); };
  const Expr start = scalar(0), span = scalar(1) - start, step = scalar(2);
  const Expr count = is_floating(start.dtype()) ? ceil(span / step) : -floor_div(-span, step);
  return cast(iota(args.builder(), result_sizes(args, {larger(Size(count), 0)})[0]), start.dtype()) * step + start;
}

}  // namespace

void add_movement(Lowerings& table) {
  table.add("Identity", [](Arguments& a) { return given(a); });
  table.add("Dropout", dropout);
  table.add("Reshape", reshape_to);
  table.add("Flatten", flatten_at);
  table.add("Squeeze", squeeze_axes);
  table.add("Unsqueeze", unsqueeze_axes);
  table.add("Transpose", transpose_axes);
  table.add("Expand", expand);
  table.add("Tile", [](Arguments& a) { return tile(given(a), listed_sizes(a, 1)); });
  table.add("DepthToSpace", depth_to_space);
  table.add("SpaceToDepth", space_to_depth);
  table.add("Slice", slice_axes);
  table.add("Split", split_axis);
  table.add("Concat", [](Arguments& a) { return concatenate(all_given(a), axis_of(a, 0)); });
  table.add("Pad", pad_axes);
  table.add("CenterCropPad", center_crop);
  table.add("Trilu", triangle);
  table.add("Shape", shape_of);
  table.add("Size", [](Arguments& a) { return a.builder().scalar(product(given(a).sizes())); });
  table.add("ConstantOfShape", filled);
  table.add("EyeLike", [](Arguments& a) {
    return equal(above_diagonal(given(a)), std::clamp(integer(a, "k", 0), -kToTheEnd, kToTheEnd));
  });
  table.add("Range", range);
}

}  // namespace circlet::converter::from_onnx

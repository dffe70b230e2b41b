// Operators that cut, join and pad.
#include <algorithm>
#include <numeric>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"

namespace circlet::onnx {
namespace {

struct Cut {
  int axis;
  std::int64_t first, count, step;
};

Cut cut_of(int axis, std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step) {
  require(step != 0, "a slice's step must not be 0");
  if (is_open(size) || is_mark(start) || is_mark(end) || is_mark(step)) {
    const bool is_whole = start == 0 && step == 1 && (end >= INT32_MAX || (size < kDynamic && end == mark_of(size)));
    return {axis, 0, is_whole ? size : kDynamic, 1};
  }
  if (size == 0) return {axis, 0, 0, 1};
  step = std::clamp(step, -size, size);
  const std::int64_t last = step > 0 ? size : size - 1;
  start = std::clamp<std::int64_t>(start < 0 ? start + size : start, 0, last);
  end = std::clamp<std::int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
  const std::int64_t span = step > 0 ? end - start : start - end;
  return {axis, start, span <= 0 ? 0 : (span - 1) / std::abs(step) + 1, step};
}

std::vector<Cut> cuts_of(const Arguments& args) {
  const auto entries = [&](std::size_t slot, const char* name) {
    return args.has_attribute(name) ? args.integers(name, {}) : args.marked(slot);
  };
  const Integers starts = entries(1, "starts"), ends = entries(2, "ends");
  const Integers steps = args.has(4) ? args.marked(4) : Integers(starts.size(), 1);
  Integers axes = args.has_list(3, "axes") ? entries(3, "axes") : axis_range(0, static_cast<int>(starts.size()));
  require(ends.size() == starts.size() && steps.size() == starts.size() && axes.size() == starts.size(),
          "its starts, ends, axes and steps differ in length");
  std::vector<Cut> cuts;
  if (std::any_of(axes.begin(), axes.end(), is_mark)) {
    for (int axis = 0; axis < args.rank(); ++axis) cuts.push_back({axis, 0, kDynamic, 1});
    return cuts;
  }
  axes = axes_in(axes, args.shape().size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    cuts.push_back(cut_of(static_cast<int>(axes[i]), args.shape()[axes[i]], starts[i], ends[i], steps[i]));
  }
  return cuts;
}

TensorType slice_type(const Arguments& args) {
  TensorType type = args.type();
  for (const Cut& cut : cuts_of(args)) type.shape[cut.axis] = cut.count;
  return type;
}

Tensor slice(const Arguments& args) {
  Tensor x = args[0];
  for (const Cut& cut : cuts_of(args)) x = sliced(x, cut.axis, cut.first, cut.count, cut.step);
  return x;
}

Shape lengths_of(const Arguments& args, std::int64_t size) {
  const auto count = static_cast<std::int64_t>(args.result_count());
  require(count > 0 && args.integer("num_outputs", count) == count, "num_outputs is not its number of results");
  if (args.has_list(1, "split")) {
    const std::optional<Integers> given = args.list(1, "split");
    if (!given) return Shape(count, kDynamic);
    if (!given->empty()) {
      require(std::ssize(*given) == count && is_static(*given), "its lengths do not fit its {} results", count);
      agreed(std::accumulate(given->begin(), given->end(), std::int64_t{0}, plus), size);
      return *given;
    }
  }
  if (is_open(size)) return Shape(count, kDynamic);
  require(size % count == 0 || args.has_attribute("num_outputs"), "the size {} has no {} equal parts", size, count);
  Shape lengths(count, (size + count - 1) / count);
  lengths.back() = size - lengths[0] * (count - 1);
  require(lengths.back() >= 0, "the size {} cannot be cut into {} parts", size, count);
  return lengths;
}

Types split_types(const Arguments& args) {
  const int axis = args.axis(0);
  Types types;
  for (const std::int64_t length : lengths_of(args, args.shape()[axis])) {
    types.push_back({args.dtype(), with_size(args.shape(), axis, length)});
  }
  return types;
}

Tensors split(const Arguments& args) {
  const int axis = args.axis(0);
  Tensors parts;
  std::int64_t first = 0;
  for (const std::int64_t length : lengths_of(args, args.shape()[axis])) {
    parts.push_back(sliced(args[0], axis, std::exchange(first, first + length), length));
  }
  return parts;
}

TensorType concat_type(const Arguments& args) {
  const int axis = args.axis(args.integer("axis"));
  Shape shape = args.shape();
  for (std::size_t slot = 1; slot < args.count(); ++slot) {
    const Shape& next = args.shape(slot);
    args.require_same_dtype({0, slot});
    args.require_shape(slot, with_size(shape, axis, kDynamic));
    const std::int64_t total = is_open(next[axis]) ? kDynamic : plus(shape[axis], next[axis]);
    shape[axis] = next[axis];
    std::transform(shape.begin(), shape.end(), next.begin(), shape.begin(), agreed);
    shape[axis] = total;
  }
  return {args.dtype(), shape};
}

Tensor concat(const Arguments& args) {
  Tensors parts;
  for (std::size_t slot = 0; slot < args.count(); ++slot) parts.push_back(args[slot]);
  return concatenated(parts, args.axis(0));
}

std::string pad_mode(const Arguments& args) { return args.choice("mode", {"constant", "reflect", "edge", "wrap"}); }

// All the starts and then all the ends, with marks for those that are not known yet.
Integers pads_of(const Arguments& args) {
  const int rank = args.rank();
  const Integers given = args.has_attribute("pads") ? args.integers("pads", {}) : args.marked(1);
  const std::optional<Integers> named = args.has(3) ? args.list(3) : axis_range(0, rank);
  if (!named) return Integers(2 * args.shape().size(), mark_of(kDynamic));
  const Integers axes = axes_in(*named, rank);
  require(given.size() == 2 * axes.size(), "it has {} pads for {} axes", given.size(), axes.size());
  Integers pads(2 * args.shape().size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    pads[axes[i]] = given[i];
    pads[axes[i] + rank] = given[i + axes.size()];
  }
  return pads;
}

TensorType pad_type(const Arguments& args) {
  pad_mode(args);
  args.require_same_dtype({0, 2});
  const Integers pads = pads_of(args);
  TensorType type = args.type();
  for (int axis = 0; axis < args.rank(); ++axis) {
    const std::int64_t before = pads[axis], after = pads[axis + args.rank()];
    std::int64_t& size = type.shape[axis];
    size = is_mark(before) || is_mark(after) ? kDynamic
                                             : plus(plus(size, std::max(before, after)), std::min(before, after));
  }
  return type;
}

// Where a position beyond the ends is read from; negative for the constant.
std::int64_t source_of(std::int64_t position, std::int64_t size, std::string_view mode) {
  if (position >= 0 && position < size) return position;
  if (mode == "constant") return -1;
  if (size == 0) fail(ErrorKind::Undefined, "an empty axis has nothing to pad with");
  if (mode == "edge" || size == 1) return std::clamp<std::int64_t>(position, 0, size - 1);
  const std::int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const std::int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

// What a negative pad cuts off is gone before the other end is filled.
Tensor padded(Tensor x, int axis, std::int64_t before, std::int64_t size, std::string_view mode, Scalar filler) {
  const std::int64_t own = x.shape()[axis];
  if (before == 0 && size == own) return x;
  const std::int64_t first = std::clamp<std::int64_t>(-before, 0, own);
  const std::int64_t kept = std::clamp(size - before, first, own) - first;
  Tensor positions = Tensor::uninitialized(DType::Int64, {size});
  for (std::int64_t i = 0; i < size; ++i) wholes_of(positions)[i] = source_of(i - before - first, kept, mode);
  return gathered(sliced(x, axis, first, kept), axis, positions, filler);
}

Tensor pad(const Arguments& args) {
  const Integers pads = pads_of(args);
  const Scalar filler = args.has(2) && args[2].size() > 0 ? args.scalar(2) : Scalar::real(args.real("value", 0));
  Tensor x = args[0];
  for (int axis = 0; axis < args.rank(); ++axis) {
    x = padded(x, axis, pads[axis], args.result().shape[axis], pad_mode(args), filler);
  }
  return x;
}

TensorType center_crop_type(const Arguments& args) {
  const Integers axes = axes_in(args.integers("axes", axis_range(0, args.rank())), args.rank());
  const Shape sizes = args.sizes(1);
  require(sizes.size() == axes.size(), "it has {} sizes for {} axes", sizes.size(), axes.size());
  TensorType type = args.type();
  for (std::size_t i = 0; i < axes.size(); ++i) type.shape[axes[i]] = sizes[i];
  return type;
}

Tensor center_crop(const Arguments& args) {
  Tensor x = args[0];
  for (int axis = 0; axis < args.rank(); ++axis) {
    const std::int64_t size = args.result().shape[axis];
    x = padded(x, axis, (size - x.shape()[axis]) / 2, size, "constant", Scalar::integer(0));
  }
  return x;
}

TensorType triangle_type(const Arguments& args) {
  args.require_rank(0, 2, INT32_MAX);
  args.require_indices(1);
  return args.type();
}

Tensor triangle(const Arguments& args) {
  const std::int64_t diagonal = args.has(1) ? args.scalar(1).as_integer() : 0;
  const std::int64_t rows = args.shape()[args.rank() - 2], columns = args.shape().back();
  const bool upper = args.flag("upper", true);
  Tensor x = args[0].widened().clone();
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const std::int64_t above = i % columns - i / columns % rows;
    if (upper ? above < diagonal : above > diagonal) x.set_integer(i, 0);
  }
  return x;
}

TensorType reverse_sequence_type(const Arguments& args) {
  args.require_rank(0, 2, INT32_MAX);
  const Integers axes = axes_in({args.integer("batch_axis", 1), args.integer("time_axis", 0)}, 2);
  args.require_indices(1);
  require(may_equal(args.shape(1), {args.shape()[axes[0]]}), "it needs a length for each sequence");
  return args.type();
}

Tensor reverse_sequence(const Arguments& args) {
  const int batch = axis_in(args.integer("batch_axis", 1), 2);
  const Tensor result = args[0].widened().clone();
  for (std::int64_t i = 0; i < args.shape()[batch]; ++i) {
    const std::int64_t length = args[1].integer(i);
    if (length < 0 || length > args.shape()[1 - batch])
      fail(ErrorKind::Undefined, "a sequence has the length {}", length);
    sliced(picked(result, batch, i), 0, 0, length).assign(sliced(picked(args[0], batch, i), 0, length - 1, length, -1));
  }
  return result;
}

}  // namespace

void add_slicing(Operators& table) {
  using enum Numerics;
  table["Slice"] = {5, "starts ends axes", Moves, slice_type, slice};
  table["Split"] = {2, "axis split num_outputs", Moves, split_types, split};
  table["Concat"] = {kAnyNumber, "axis", Moves, concat_type, concat};
  table["Pad"] = {4, "mode pads value", Moves, pad_type, pad};
  table["CenterCropPad"] = {2, "axes", Moves, center_crop_type, center_crop};
  table["Trilu"] = {2, "upper", Moves, triangle_type, triangle};
  table["ReverseSequence"] = {2, "batch_axis time_axis", Moves, reverse_sequence_type, reverse_sequence};
}

}  // namespace circlet::onnx

#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/passes/rewrites.h"

namespace circlet::converter {
namespace {

Expr first(Builder& builder, const Node& node) { return builder.input(node, 0); }
Expr second(Builder& builder, const Node& node) { return builder.input(node, 1); }
Axes listed(Expr constant) { return constant.constant().to_integers(); }
bool is_set(const Node& node, std::string_view option) { return node.attributes.get_or(option, false).boolean(); }

Expr activated(Expr x, const Node& node) {
  if (!has_activation(node)) return x;
  return x.builder().emit(node.attributes.at("fused_activation_function").string(), {x});
}

// The same reduction or search with another operator, on another operand.
Expr redone(const char* op, Expr x, const Node& node) {
  return x.builder().emit(op, {x, second(x.builder(), node)}, node.attributes);
}

Expr instance_norm(Builder& builder, const Node& node) {
  const Expr x = first(builder, node);
  if (x.rank() != 4) return {};
  const Expr normalized = standardize(x, {1, 2}, node.attributes.at("epsilon").real()).result;
  return activated(normalized * second(builder, node) + builder.input(node, 2), node);
}

Expr running_sum(Builder& builder, const Node& node) {
  Expr x = first(builder, node);
  const int axis = x.axis(listed(second(builder, node)).at(0));
  if (is_set(node, "reverse")) return {};
  if (x.dim(axis) == kDynamic) {
    const Expr at = iota(builder, x.size(axis)), row = unsqueeze(at, 1);
    return transform_axis(x, axis, cast(is_set(node, "exclusive") ? at < row : at <= row, x.dtype()));
  }
  const auto shifted = [&](std::int64_t by) { return pad_axis(x, axis, {by, -by}); };
  if (is_set(node, "exclusive")) x = shifted(1);
  for (std::int64_t reach = 1; reach < x.dim(axis); reach *= 2) x = x + shifted(reach);
  return x;
}

Expr mirror(Builder& builder, const Node& node) {
  Expr x = first(builder, node);
  if (node.attributes.get_or("mode", "REFLECT").string() != "REFLECT") return {};
  const Integers margins = listed(second(builder, node));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t before = margins.at(2 * axis), after = margins.at(2 * axis + 1);
    if (before == 0 && after == 0) continue;
    const Size last = x.size(axis) - 1;
    x = gather(x, axis, last - abs(abs(iota(builder, x.size(axis) + (before + after)) - before) - last));
  }
  return x;
}

Expr range(Builder& builder, const Node& node) {
  const Expr start = first(builder, node), step = builder.input(node, 2);
  if (start.dtype() != DType::Int32 || !step.is_all(1)) return {};
  const Expr count = reshape(second(builder, node) - start, {1});
  const Expr ones = builder.emit_as({DType::Float32, {kDynamic}}, "FILL", {count, builder.number(DType::Float32, 1)});
  return cast(cumsum(ones, 0, true), DType::Int32) + start;
}

Expr nearest(Builder& builder, const Node& node) {
  if (is_set(node, "align_corners")) return {};
  Expr x = first(builder, node);
  for (int axis = 1; axis <= 2; ++axis) {
    const Size from = x.size(axis), to(pick(second(builder, node), 0, axis - 1));
    const Expr centres = cast(iota(builder, to), DType::Float32) + (is_set(node, "half_pixel_centers") ? 0.5 : 0.0);
    const Expr ratio = builder.scalar(from, DType::Float32) / to;
    x = gather(x, axis, minimum(floor(centres * ratio), from - 1));
  }
  return x;
}

Expr scatter_nd(Builder& builder, const Node& node) {
  const Expr rows = first(builder, node), updates = second(builder, node);
  if (rows.rank() != 2 || rows.dim(1) != 1 || updates.rank() != 2) return {};
  const Expr all = unsqueeze(iota(builder, Size(pick(builder.input(node, 2), 0, 0))), 1);
  return batch_matmul(cast(equal(all, flatten(rows)), updates.dtype()), updates);
}

Expr transposed_convolution(Builder& builder, const Node& node) {
  const Expr filter = second(builder, node), x = builder.input(node, 2);
  Windows windows;
  for (int axis = 1; axis <= 2; ++axis) {
    Window window{filter.size(axis).value(), node.attributes.at(axis == 1 ? "stride_h" : "stride_w").integer()};
    const Size excess = (x.size(axis) - 1) * window.stride + window.size - Size(pick(first(builder, node), 0, axis));
    const bool is_same = node.attributes.get_or("padding", "SAME").string() == "SAME";
    window.margin.before = is_same ? larger(excess, 0) / 2 : Size(0);
    window.margin.after = excess - window.margin.before;
    windows.push_back(window);
  }
  return activated(convolve_spread(x, filter, builder.input(node, 3), windows, 1), node);
}

// For a runtime that always gives a matrix.
Expr flat_product(Builder& builder, const Node& node) {
  if (!is_set(node, "keep_num_dims")) return {};
  Exprs operands = builder.inputs(node);
  const Expr x = operands[0];
  operands[0] = flatten(x, 0, x.rank() - 1);
  Attributes options = node.attributes;
  options.erase("keep_num_dims");
  return unflatten(builder.emit(node.op, operands, options), 0, x.sizes(0, x.rank() - 1));
}

// For a runtime that takes no constant on the left. A RESHAPE that is not folded hides it.
Expr computed_left(Builder& builder, const Node& node) {
  const Expr left = first(builder, node);
  if (!left.is_constant()) return {};
  const NewNode hiding{
      "RESHAPE", {flatten(left).id(), builder.integers(left.shape()).id()}, {}, {left.value().type}, &node};
  const Position place = Position::before(builder.editor().producer(node.outputs[0]));
  const Expr hidden = builder.at(builder.editor().insert(place, hiding).result());
  return emit_like(builder, node, {hidden, second(builder, node)}, {builder.at(node.outputs[0]).value().type})[0];
}

// For a runtime that needs a slice's bounds in advance.
Expr slice_by_gathering(Builder& builder, const Node& node) {
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "offset"}) {
    if (is_set(node, mask)) return {};
  }
  if (second(builder, node).is_constant() && builder.input(node, 2).is_constant()) return {};
  Expr x = first(builder, node);
  const std::int64_t shrink = node.attributes.get_or("shrink_axis_mask", 0).integer();
  for (int axis = x.rank(); axis-- > 0;) {
    const Size begin = entry(second(builder, node), axis), end = entry(builder.input(node, 2), axis);
    const std::int64_t step = entry(builder.input(node, 3), axis).value();
    if (step <= 0) return {};
    const auto within = [&](const Size& bound) {
      return clamp(wrap_indices(builder.scalar(bound), x.size(axis)), 0, x.size(axis));
    };
    if ((shrink >> axis & 1) != 0) {
      x = squeeze(gather(x, axis, unsqueeze(within(begin), 0)), {axis});
    } else if (begin.known() && end.known()) {
      x = slice(x, axis, begin, end, step);
    } else {
      const Expr start = within(begin);
      const Size count(floor_div(maximum(within(end) - start, 0) + (step - 1), step));
      x = gather(x, axis, iota(builder, count) * step + start);
    }
  }
  return x;
}

// For a runtime that cannot read an empty shape.
Expr to_scalar(Builder& builder, const Node& node) {
  const Expr x = first(builder, node), result = builder.at(node.outputs[0]);
  if (result.rank() != 0) return {};
  return builder.emit_as(result.value().type, "SQUEEZE", {x}, {{"squeeze_dims", axis_range(0, x.rank())}});
}

Expr broadcast(Builder& builder, const Node& node) {
  const Expr x = first(builder, node), shape = second(builder, node);
  if (x.dtype() == DType::Bool) return {};
  const Expr ones = builder.emit_as(builder.at(node.outputs[0]).value().type, "FILL", {shape, Term(1).like(x)});
  return builder.emit("MUL", {x, ones});
}

// Exact for integers of any width, where a cast to a type that has the kernel would not be.
Expr extreme(Builder& builder, const Node& node) {
  const Expr a = first(builder, node), b = second(builder, node);
  if (is_floating(a.dtype())) return {};
  return select(node.op == "MAXIMUM" ? a > b : a < b, a, b);
}

// Likewise. The difference may wrap round, and then wraps back.
Expr choice(Builder& builder, const Node& node) {
  const Expr condition = first(builder, node), a = second(builder, node), b = builder.input(node, 2);
  if (a.dtype() == DType::Bool) return (condition & a) | ((!condition) & b);
  if (is_floating(a.dtype())) return {};
  return cast(condition, a.dtype()) * (a - b) + b;
}

const Decomposition kDecompositions[] = {
    {"ARG_MIN", [](Builder& b, const Node& n) { return redone("ARG_MAX", order_reversed(first(b, n)), n); }, true},
    {"BATCH_MATMUL", computed_left},
    {"BROADCAST_TO", broadcast},
    {"CEIL", [](Builder& b, const Node& n) { return -floor(-first(b, n)); }, true},
    {"CUMSUM", running_sum},
    {"FULLY_CONNECTED", flat_product},
    {"HARD_SWISH", [](Builder& b, const Node& n) { return first(b, n) * clamp(first(b, n) + 3, 0, 6) * (1.0 / 6); }},
    {"INSTANCE_NORM", instance_norm},
    {"MAXIMUM", extreme},
    {"MINIMUM", extreme},
    {"MIRROR_PAD", mirror},
    {"PRELU",
     [](Builder& b, const Node& n) { return select(first(b, n) >= 0, first(b, n), first(b, n) * second(b, n)); }},
    {"RANGE", range},
    {"REDUCE_ANY",
     [](Builder& b, const Node& n) { return redone("REDUCE_MAX", cast(first(b, n), DType::Float32), n) > 0; }},
    {"REDUCE_MIN",
     [](Builder& b, const Node& n) { return order_reversed(redone("REDUCE_MAX", order_reversed(first(b, n)), n)); },
     true},
    {"RESHAPE", to_scalar},
    {"RESIZE_NEAREST_NEIGHBOR", nearest},
    {"RMS_NORM",
     [](Builder& b, const Node& n) {
       return rms_normalize(first(b, n), {-1}, n.attributes.at("epsilon").real()) * second(b, n);
     }},
    {"SCATTER_ND", scatter_nd},
    {"SELECT_V2", choice},
    {"STRIDED_SLICE", slice_by_gathering},
    {"TRANSPOSE_CONV", transposed_convolution},
};

}  // namespace

std::span<const Decomposition> decompositions() { return kDecompositions; }

Exprs split_by_slicing(Builder& builder, const Node& node) {
  const Expr x = first(builder, node);
  const int axis = x.axis(listed(builder.input(node, 2)).at(0));
  Exprs parts;
  Size begin = 0;
  for (const ValueId output : node.outputs) {
    const Size end = begin + builder.at(output).dim(axis);
    if (builder.at(output).dim(axis) == kDynamic) return {};
    parts.push_back(slice(x, axis, begin, end));
    begin = end;
  }
  return parts;
}

Exprs keeping_axes(Builder& builder, const Node& node) {
  if (is_set(node, "keep_dims")) return {};
  const Axes axes = listed(second(builder, node));
  return {squeeze(reduce(node.op.c_str(), first(builder, node), axes, true), axes)};
}

Exprs top_by_counting(Builder& builder, const Node& node) {
  const Expr x = first(builder, node), rows = flatten(x, 0, x.rank() - 1);
  const Size count(reshape(second(builder, node), {}));
  const Expr at = iota(builder, rows.size(1)), own = unsqueeze(rows, 2), other = unsqueeze(rows, 1);
  const Expr beaten = (other > own) | (equal(other, own) & (at < unsqueeze(at, 1)));
  const Expr place = unsqueeze(sum(cast(beaten, DType::Float32), {2}), 1);
  const Expr wanted = unsqueeze(cast(iota(builder, count), DType::Float32), 1);
  const Expr found = arg_extreme("ARG_MAX", cast(equal(place, wanted), DType::Float32), 2);
  const Sizes sizes = sizes_with(x, -1, count);
  return {reshape(gather_along(rows, 1, found), sizes), reshape(found, sizes)};
}

}  // namespace circlet::converter

#include <algorithm>

#include "converter/expression/products.h"
#include "converter/passes/rewrites.h"

namespace circlet::converter {
namespace {

// [everything before the axis, the axis, everything after it]
Expr around(Expr x, int axis) { return flatten(flatten(x, axis + 1, x.rank()), 0, axis); }

// Applies `change`, which works on the middle axis of three, to one axis.
template <typename Change>
Expr along(Expr x, int axis, Change change) {
  const Expr changed = change(around(x, axis));
  return reshape(changed, sizes_with(x, axis, changed.size(1)));
}

Expr broadcast_by_axis(Expr x, const Sizes& sizes) {
  x = with_rank(x, static_cast<int>(sizes.size()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) != 1 || sizes[axis].is(1)) continue;
    x = along(x, axis, [&](Expr rows) { return broadcast_to(rows, sizes_with(rows, 1, sizes[axis])); });
  }
  return x;
}

// Merges neighbouring axes along which the same operands are broadcast. Where that leaves more than four, the
// operands are broadcast along the leading ones beforehand.
Expr broadcasting(Builder& builder, const Node& node) {
  const Expr old_result = builder.at(node.outputs[0]);
  Exprs operands = builder.inputs(node);
  Sizes sizes;
  for (Expr& operand : operands) {
    operand = with_rank(operand, old_result.rank());
    sizes = broadcast_sizes(sizes, operand.sizes());
  }
  std::vector<int> starts;
  for (int axis = 0, previous = -1; axis < old_result.rank(); ++axis) {
    if (sizes[axis].is(1)) continue;
    const auto differs = [&](Expr operand) { return (operand.dim(axis) == 1) != (operand.dim(previous) == 1); };
    if (previous < 0 || std::any_of(operands.begin(), operands.end(), differs))
      starts.push_back(previous < 0 ? 0 : axis);
    previous = axis;
  }
  if (starts.empty()) starts.push_back(0);
  if (starts.size() > 4) {
    starts.erase(starts.begin() + 1, starts.end() - 3);
    for (Expr& operand : operands) {
      if (product(operand.sizes(0, starts[1])).is(1)) continue;
      const Sizes leading(sizes.begin(), sizes.begin() + starts[1]);
      operand = broadcast_by_axis(operand, joined(leading, operand.sizes(starts[1], operand.rank())));
    }
  }
  starts.push_back(old_result.rank());
  for (Expr& operand : operands) {
    Sizes merged;
    for (std::size_t i = 0; i + 1 < starts.size(); ++i)
      merged.push_back(product(operand.sizes(starts[i], starts[i + 1])));
    operand = reshape(operand, product(merged).is(1) ? Sizes() : merged);
  }
  return reshape(builder.emit(node.op, operands, node.attributes), sizes);
}

// Merges axes that stay together. Where that leaves more than four, they go to their places one at a time.
Expr transposition(Builder& builder, const Node& node) {
  const Expr input = builder.input(node, 0);
  const Axes order = order_of(builder, node);
  Axes kept = order;
  std::erase_if(kept, [&](std::int64_t axis) { return input.dim(axis) == 1; });
  std::vector<std::pair<std::int64_t, Size>> runs;  // first axis and size, in the result's order
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const bool continues = i > 0 && kept[i] > kept[i - 1] &&
                           product(input.sizes(static_cast<int>(kept[i - 1]) + 1, static_cast<int>(kept[i]))).is(1);
    if (!continues) runs.emplace_back(kept[i], 1);
    runs.back().second = runs.back().second * input.size(kept[i]);
  }
  Axes present = axis_range(0, static_cast<int>(runs.size()));  // which run each axis holds
  std::sort(present.begin(), present.end(), [&](auto a, auto b) { return runs[a].first < runs[b].first; });
  Sizes sizes;
  for (const std::int64_t run : present) sizes.push_back(runs[run].second);
  Expr x = reshape(input, sizes);
  if (x.rank() <= 4) return reshape(transpose(x, inverse_order(present)), permuted(input.sizes(), order));
  for (int place = 0; place < x.rank(); ++place) {
    const int from = static_cast<int>(std::find(present.begin(), present.end(), place) - present.begin());
    if (from == place) continue;
    const Sizes four{product(x.sizes(0, place)), product(x.sizes(place, from)), x.size(from),
                     product(x.sizes(from + 1, x.rank()))};
    std::rotate(present.begin() + place, present.begin() + from, present.begin() + from + 1);
    std::rotate(sizes.begin() + place, sizes.begin() + from, sizes.begin() + from + 1);
    x = reshape(swap_axes(reshape(x, four), 1, 2), sizes);
  }
  return reshape(x, permuted(input.sizes(), order));
}

Expr slicing(Builder& builder, const Node& node) {
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "offset"}) {
    if (node.attributes.get_or(mask, 0).boolean()) return {};
  }
  Expr x = builder.input(node, 0);
  const std::int64_t shrink = node.attributes.get_or("shrink_axis_mask", 0).integer();
  for (int axis = x.rank(); axis-- > 0;) {
    const Size begin = entry(builder.input(node, 1), axis), end = entry(builder.input(node, 2), axis);
    const std::int64_t step = entry(builder.input(node, 3), axis).value();
    if (step <= 0) return {};
    if ((shrink >> axis & 1) != 0) {
      x = squeeze(along(x, axis, [&](Expr rows) { return unsqueeze(pick(rows, 1, begin), 1); }), {axis});
    } else if (!begin.is(0) || step != 1 || !(end.is(kToTheEnd) || end.same_as(x.size(axis)))) {
      x = along(x, axis, [&](Expr rows) { return slice(rows, 1, begin, end, step); });
    }
  }
  return x;
}

Expr padding(Builder& builder, const Node& node) {
  Expr x = builder.input(node, 0);
  if (node.op == "MIRROR_PAD" && node.attributes.get_or("mode", "REFLECT").string() != "REFLECT") return {};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Margin margin{entry(builder.input(node, 1), 2 * axis), entry(builder.input(node, 1), 2 * axis + 1)};
    if (margin.before.is(0) && margin.after.is(0)) continue;
    x = along(x, axis, [&](Expr rows) {
      if (node.op == "MIRROR_PAD") return mirror_pad(rows, {{}, margin, {}});
      return pad_axis(rows, 1, margin, node.op == "PAD" ? Term(0) : Term(builder.input(node, 2)));
    });
  }
  return x;
}

Expr batched_product(Builder& builder, const Node& node) {
  Exprs operands = builder.inputs(node);
  const auto batch_of = [](Expr x) { return x.sizes(0, x.rank() - 2); };
  const Sizes batch = broadcast_sizes(batch_of(operands[0]), batch_of(operands[1]));
  for (Expr& x : operands) {
    const Sizes matrix = x.sizes(x.rank() - 2, x.rank());
    x = product(batch_of(x)).is(1)
            ? reshape(x, matrix)
            : reshape(broadcast_by_axis(x, joined(batch, matrix)), joined({product(batch)}, matrix));
  }
  const Expr result = builder.emit(node.op, operands, node.attributes);
  return reshape(result, joined(batch, {result.size(-2), result.size(-1)}));
}

// One run of neighbouring axes at a time.
Expr reduction(Builder& builder, const Node& node) {
  Expr x = builder.input(node, 0);
  Axes axes = builder.input(node, 1).constant().to_integers();
  for (std::int64_t& axis : axes) axis = x.axis(axis);
  for (int end = x.rank(); end > 0; --end) {
    int first = end;
    while (contains(axes, first - 1)) --first;
    if (first == end) continue;
    const Expr reduced = reduce(node.op.c_str(), around(flatten(x, first, end), first), {1}, false);
    x = reshape(reduced, joined(x.sizes(0, first), Sizes(end - first, 1), x.sizes(end, x.rank())));
    end = first + 1;
  }
  return node.attributes.get_or("keep_dims", false).boolean() ? x : squeeze(x, axes);
}

// An operator that works along one axis, or along none.
Expr along_one_axis(Builder& builder, const Node& node) {
  Exprs inputs = builder.inputs(node);
  const Expr x = inputs[0];
  if (is_in(Family::Unary, node) || is_one_of(node, {"SOFTMAX", "LOG_SOFTMAX"})) {
    const Expr rows = flatten(x, 0, x.rank() - 1);
    return reshape(emit_like(builder, node, {rows}, {{builder.at(node.outputs[0]).dtype(), rows.shape()}})[0],
                   x.sizes());
  }
  if (!is_one_of(node, {"GATHER", "CONCATENATION", "PACK", "REVERSE_V2", "ARG_MAX", "ARG_MIN"})) return {};
  if (has_activation(node) || node.attributes.get_or("batch_dims", 0).boolean()) return {};
  const bool is_option = is_one_of(node, {"GATHER", "CONCATENATION", "PACK"});
  if (!is_option && inputs[1].constant().size() != 1) return {};
  const int axis = builder.at(node.op == "PACK" ? node.outputs[0] : x.id())
                       .axis(is_option ? node.attributes.get_or("axis", 0).integer() : inputs[1].constant().integer(0));
  if (node.op == "REVERSE_V2") return along(x, axis, [](Expr rows) { return reverse(rows, 1); });
  if (node.op == "GATHER") {
    return unflatten(along(x, axis, [&](Expr rows) { return gather(rows, 1, flatten(inputs[1])); }), axis,
                     inputs[1].sizes());
  }
  if (!is_option) {
    const Expr found = arg_extreme(node.op.c_str(), around(x, axis), 1, builder.at(node.outputs[0]).dtype());
    return reshape(found, joined(x.sizes(0, axis), x.sizes(axis + 1, x.rank())));
  }
  for (Expr& part : inputs) part = around(node.op == "PACK" ? unsqueeze(part, axis) : part, axis);
  const Expr all = concatenate(inputs, 1);
  return reshape(all, sizes_with(node.op == "PACK" ? unsqueeze(x, axis) : x, axis, all.size(1)));
}

Expr rewritten(Builder& builder, const Node& node) {
  if (is_in(Family::Broadcasts, node)) return broadcasting(builder, node);
  if (node.op == "TRANSPOSE") return transposition(builder, node);
  if (node.op == "STRIDED_SLICE") return slicing(builder, node);
  if (is_in(Family::Pads, node)) return padding(builder, node);
  if (node.op == "BATCH_MATMUL") return batched_product(builder, node);
  if (is_in(Family::Reduces, node)) return reduction(builder, node);
  if (node.op != "BROADCAST_TO") return along_one_axis(builder, node);
  Sizes sizes;
  for (int axis = 0; axis < builder.at(node.outputs[0]).rank(); ++axis)
    sizes.push_back(entry(builder.input(node, 1), axis));
  return broadcast_by_axis(builder.input(node, 0), sizes);
}

}  // namespace

Exprs at_lower_rank(Builder& builder, const Node& node) {
  const Expr result = rewritten(builder, node);
  return result.defined() ? Exprs{result} : Exprs();
}

}  // namespace circlet::converter

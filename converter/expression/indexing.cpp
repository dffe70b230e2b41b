#include "converter/expression/indexing.h"

#include <algorithm>

namespace circlet::converter {
namespace {

// [b, n, m]: whether update m of batch b goes to row n.
Expr hits(Expr base, Expr indices) {
  return equal(unsqueeze(indices, 1), unsqueeze(iota(base.builder(), base.size(1)), 1));
}

// [b, n]: n for a row that keeps its content, or else the row count plus the number of the last update to it.
Expr last_writers(Expr base, Expr indices) {
  Builder& builder = base.builder();
  if (!indices.is_constant() || base.dim(1) == kDynamic) {
    const Expr own = unsqueeze(iota(builder, base.size(1)), 1);
    return amax(select(hits(base, indices), iota(builder, indices.size(1)) + base.size(1), own), {2});
  }
  const std::int64_t batches = indices.dim(0), updates = indices.dim(1), rows = base.dim(1);
  const Integers targets = indices.constant().to_integers();
  Tensor writers = Tensor::uninitialized(DType::Int32, {batches, rows});
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    for (std::int64_t row = 0; row < rows; ++row) writers.set_integer(batch * rows + row, row);
    for (std::int64_t update = 0; update < updates; ++update) {
      const std::int64_t row = targets[batch * updates + update];
      require(row >= 0 && row < rows, "index {} is out of range for an axis of size {}", row, rows);
      writers.set_integer(batch * rows + row, rows + update);
    }
  }
  return builder.constant(writers);
}

// [b, m] rows within a batch, as rows of all batches together.
Expr across_batches(Expr rows, const Size& rows_per_batch) {
  return rows + unsqueeze(iota(rows.builder(), rows.size(0)) * rows_per_batch, 1);
}

Expr scatter_add(Expr base, Expr indices, Expr updates) {
  if (base.dtype() == DType::Bool) {
    return cast(scatter_add(cast(base, DType::Int32), indices, cast(updates, DType::Int32)), DType::Bool);
  }
  const Expr rows = unsqueeze(flatten(across_batches(indices, base.size(1))), 1);
  const Sizes sizes{base.size(0) * base.size(1), base.size(2)};
  const Expr sums = base.builder().emit_as({base.dtype(), declared_shape(sizes)}, "SCATTER_ND",
                                           {rows, flatten(updates, 0, 2), base.builder().vector(sizes)});
  return base + reshape(sums, base.sizes());
}

}  // namespace

Expr wrap_indices(Expr indices, const Size& size) {
  indices = cast(indices, DType::Int32);
  return select(indices < 0, indices + size, indices);
}

Expr positions(Builder& builder, const Sizes& sizes) { return reshape(iota(builder, product(sizes)), sizes); }

Expr positions_along(Expr x, int axis, Expr indices) {
  Builder& builder = x.builder();
  axis = x.axis(axis);
  Expr others = builder.scalar(0), own;
  Size stride = 1;
  for (int current = x.rank(); current-- > 0; stride = stride * x.size(current)) {
    if (current == axis) {
      own = cast(indices, DType::Int32) * stride;
    } else {
      others = others + along_axis(iota(builder, indices.size(current)) * stride, current, x.rank());
    }
  }
  return own + others;
}

Expr gather_along(Expr x, int axis, Expr indices) {
  if (x.rank() == 0 || indices.rank() == 0) return gather(flatten(x), 0, indices);
  return gather(flatten(x), 0, positions_along(x, axis, indices));
}

Expr nonzero(Expr mask) { return mask.builder().emit_as({DType::Int64, {kDynamic, mask.rank()}}, "WHERE", {mask}); }

Expr scatter_rows(Expr base, Expr indices, Expr updates, Combine combine) {
  if (indices.is_empty() || base.is_empty()) return base;
  indices = cast(indices, DType::Int32);
  if (combine == Combine::Add) return scatter_add(base, indices, updates);
  if (combine == Combine::Replace) {
    const Expr both = concatenate({base, updates}, 1);
    return gather(flatten(both, 0, 2), 0, across_batches(last_writers(base, indices), both.size(1)));
  }
  const auto reduced = [&](const char* op, const Term& neutral) {
    return reduce(op, select(unsqueeze(hits(base, indices), 3), unsqueeze(updates, 1), neutral), {2}, false);
  };
  if (combine == Combine::Multiply) return base * reduced("REDUCE_PROD", 1);
  if (combine == Combine::Maximum) return maximum(base, reduced("REDUCE_MAX", lowest_like(base)));
  return minimum(base, reduced("REDUCE_MIN", highest_like(base)));
}

Expr scatter_slices(Expr base, int axis, Expr indices, Expr updates, Combine combine) {
  if (indices.is_empty() || base.is_empty()) return base;
  axis = base.axis(axis);
  const Expr targets = unsqueeze(cast(indices, DType::Int32), 0);
  if (combine == Combine::Replace) {
    const Expr writers = last_writers(unsqueeze(iota(base.builder(), base.size(axis)), 0), targets);
    return gather(concatenate({base, updates}, axis), axis, flatten(writers));
  }
  const auto as_rows = [&](Expr x) { return unsqueeze(flatten(move_axis(x, axis, 0), 1, x.rank()), 0); };
  const Expr result = scatter_rows(as_rows(base), targets, as_rows(updates), combine);
  return move_axis(reshape(result, move_axis(base, axis, 0).sizes()), 0, axis);
}

Expr scatter_along(Expr base, int axis, Expr indices, Expr updates, Combine combine) {
  if (indices.is_empty()) return base;
  if (base.rank() == 0 || indices.rank() == 0) {
    return reshape(scatter_slices(flatten(base), 0, flatten(indices), flatten(updates), combine), base.sizes());
  }
  axis = base.axis(axis);
  for (int other = 0; other < base.rank(); ++other) {
    // Where the indices cover less than the base, the rest of it passes through.
    if (other == axis || indices.size(other).same_as(base.size(other))) continue;
    if (indices.dim(other) == kDynamic && base.dim(other) == kDynamic) {
      const Expr targets = flatten(positions_along(base, axis, indices));
      return reshape(scatter_slices(flatten(base), 0, targets, flatten(updates), combine), base.sizes());
    }
    const Expr covered = slice(base, other, 0, indices.size(other));
    base.builder().remember_sizes(covered, sizes_with(base, other, indices.size(other)));
    const Expr written =
        scatter_along(reshape(covered, sizes_with(base, other, indices.size(other))), axis, indices, updates, combine);
    return concatenate({written, slice(base, other, indices.size(other))}, other);
  }
  const auto as_rows = [&](Expr x) { return flatten(move_axis(x, axis, -1), 0, x.rank() - 1); };
  const Expr result =
      scatter_rows(unsqueeze(as_rows(base), 2), as_rows(indices), unsqueeze(as_rows(updates), 2), combine);
  return move_axis(reshape(result, move_axis(base, axis, -1).sizes()), -1, axis);
}

std::pair<Expr, Expr> top_elements(Expr x, int axis, const Size& count, bool largest) {
  Builder& builder = x.builder();
  if (x.rank() == 0) return {x, builder.scalar(0)};
  const Expr lanes = move_axis(x, axis, -1);
  // PyTorch ranks NaN above infinity, and TOPK_V2 does not say where it goes.
  Expr keys = lanes;
  if (is_floating(x.dtype())) keys = select(equal(keys, keys), minimum(keys, highest_real(x.dtype())), kInfinity);
  if (!largest) keys = order_reversed(keys);
  Shape shape = keys.shape();
  shape.back() = count.declared();
  const Expr found =
      builder.emit_many_as({{x.dtype(), shape}, {DType::Int32, shape}}, "TOPK_V2", {keys, builder.scalar(count)})[1];
  return {move_axis(gather_along(lanes, -1, found), -1, axis), move_axis(found, -1, axis)};
}

}  // namespace circlet::converter

#pragma once

#include "converter/expression/movement.h"

// Reading and writing elements by index tensors, from GATHER and comparisons, which every runtime has.
namespace circlet::converter {

// The indices as int32, with negative ones counted from the end.
Expr wrap_indices(Expr indices, const Size& size);
// The row-major position of each element of a tensor of these sizes.
Expr positions(Builder& builder, const Sizes& sizes);
// For each element of `indices`, the row-major position in `x` that torch.gather reads and torch.scatter writes.
Expr positions_along(Expr x, int axis, Expr indices);
// torch.gather
Expr gather_along(Expr x, int axis, Expr indices);
// The coordinates of the true elements, as int64 [count, rank].
Expr nonzero(Expr mask);

enum class Combine { Replace, Add, Multiply, Maximum, Minimum };

// Writes updates[b, m, r] to base[b, indices[b, m], r]. Where indices repeat, the last replaces the others.
Expr scatter_rows(Expr base, Expr indices, Expr updates, Combine combine);
// The same along one axis: the vector `indices` says where each slice of `updates` goes.
Expr scatter_slices(Expr base, int axis, Expr indices, Expr updates, Combine combine);
// torch.scatter, with `updates` of the shape of `indices`.
Expr scatter_along(Expr base, int axis, Expr indices, Expr updates, Combine combine);

// The values and int32 positions of the `count` largest or smallest elements, in order; ties by position, and NaN as
// the largest.
std::pair<Expr, Expr> top_elements(Expr x, int axis, const Size& count, bool largest);

}  // namespace circlet::converter

#pragma once

#include "converter/expression/math.h"
#include "converter/expression/sizes.h"

// Operators that rearrange or make elements. One that would change nothing adds no node.
namespace circlet::converter {

// One size may be -1, for whatever is left.
Expr reshape(Expr x, Sizes sizes);
Expr flatten(Expr x);
Expr flatten(Expr x, int first, int end);  // merges these axes into one; an empty range gives an axis of size 1
Expr unflatten(Expr x, int axis, const Sizes& sizes);
Expr unsqueeze(Expr x, int axis);  // `axis` counts among the result's axes
Expr squeeze(Expr x, const Axes& axes);
Expr with_rank(Expr x, int rank);  // adds leading axes
// A vector or scalar, shaped to broadcast along `axis` of a tensor of that rank.
Expr along_axis(Expr vector, int axis, int rank);

Expr transpose(Expr x, const Axes& order);
Expr move_axis(Expr x, int from, int to);
Expr swap_axes(Expr x, int a, int b);
inline Expr channels_last(Expr x) { return move_axis(x, 1, -1); }
inline Expr channels_first(Expr x) { return move_axis(x, -1, 1); }

Expr broadcast_to(Expr x, const Sizes& sizes);
Expr tile(Expr x, const Sizes& repeats);
Expr reverse(Expr x, int axis);
// 0, 1, ..., count - 1 as int32.
Expr iota(Builder& builder, const Size& count);

inline constexpr std::int64_t kToTheEnd = std::numeric_limits<std::int32_t>::max();
// Python's x[begin:end:step] along one axis, for a positive step.
Expr slice(Expr x, int axis, const Size& begin, const Size& end = kToTheEnd, std::int64_t step = 1);
// Python's x[position] along one axis.
Expr pick(Expr x, int axis, const Size& position);
Exprs split(Expr x, int axis, const Sizes& lengths);
Expr concatenate(Exprs parts, int axis);
Expr stack(const Exprs& parts, int axis);
// The axis is replaced by those of `indices`, which are not negative.
Expr gather(Expr x, int axis, Expr indices);

// Elements to add at the two ends of an axis. Negative ones are cut off.
struct Margin {
  Size before, after;
};
using Margins = std::vector<Margin>;

// One margin for each axis.
Expr pad(Expr x, Margins margins, const Term& value = 0);
Expr pad_axis(Expr x, int axis, const Margin& margin, const Term& value = 0);
Expr mirror_pad(Expr x, const Margins& margins);
// Puts step - 1 zeros between neighbours along the axis.
Expr dilate(Expr x, int axis, std::int64_t step);

}  // namespace circlet::converter

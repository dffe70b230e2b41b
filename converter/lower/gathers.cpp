
#include "converter/expression/indexing.h"
#include "converter/lower/advanced_index.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr index(Arguments& args) {
  const Expr x = args.tensor("self");
  const AdvancedIndex where(x, args.tensors("indices"));
  return gather(where.merged(x), where.first, where.positions);
}

Expr index_select(Arguments& args) {
  const Expr x = args.tensor("self");
  const Expr result = gather(with_rank(x, 1), args.axis("dim", x.rank()), flatten(args.tensor("index")));
  return x.rank() == 0 ? reshape(result, {}) : result;
}

Expr take(Expr x, Expr indices) { return gather(flatten(x), 0, wrap_indices(indices, product(x.sizes()))); }

Expr take_along(Arguments& args) {
  const Expr x = args.tensor("self"), indices = args.tensor("indices");
  if (!args.has("dim")) return take(x, flatten(indices));
  const int axis = args.axis("dim", x.rank());
  if (x.rank() == 0) return x;
  const Sizes sizes = broadcast_sizes(sizes_with(x, axis, 1), indices.sizes());
  const Expr source = broadcast_to(x, broadcast_sizes(x.sizes(), sizes_with(indices, axis, 1)));
  return gather_along(source, axis, broadcast_to(wrap_indices(indices, x.size(axis)), sizes));
}

Expr coordinates(Arguments& args) {
  const Expr mask = args.operand("self", DType::Bool);
  return mask.rank() == 0 ? slice(nonzero(flatten(mask)), 1, 0, 0) : nonzero(mask);
}

Exprs coordinates_by_axis(Arguments& args) {
  const Expr all = nonzero(with_rank(args.operand(args.either("self", "condition"), DType::Bool), 1));
  Exprs columns;
  for (std::int64_t axis = 0; axis < all.dim(1); ++axis) columns.push_back(pick(all, 1, axis));
  return columns;
}

Expr masked_select(Arguments& args) {
  const Expr x = args.tensor("self"), mask = args.operand("mask", DType::Bool);
  const Sizes sizes = broadcast_sizes(x.sizes(), mask.sizes());
  return gather(flatten(broadcast_to(x, sizes)), 0, flatten(nonzero(flatten(broadcast_to(mask, sizes)))));
}

Expr one_hot(Arguments& args) {
  const Expr x = args.operand("self", DType::Int32);
  Size classes = args.size("num_classes");
  if (classes.is(-1)) classes = Size(amax(x, axis_range(0, x.rank()))) + 1;
  return equal(unsqueeze(x, -1), iota(args.builder(), classes));
}

Expr masked_index(Arguments& args) {
  const Expr x = args.self();
  Exprs indices = args.operands("indices", DType::Int32);
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    if (indices[axis].defined()) indices[axis] = clamp(indices[axis], Size(0) - x.size(axis), x.size(axis) - 1);
  }
  const AdvancedIndex where(x, indices);
  return select(args.operand("mask", DType::Bool), gather(where.merged(x), where.first, where.positions),
                args.operand("fill"));
}

}  // namespace

void add_gathers(Lowerings& table) {
  table.add("index _unsafe_index", index);
  table.add("index_select", index_select);
  table.add("embedding", [](Arguments& a) {
    a.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});  // these shape only the gradient
    return gather(a.tensor("weight"), 0, a.tensor("indices"));
  });
  table.add("gather", [](Arguments& a) {
    a.ignore({"sparse_grad"});
    return gather_along(a.tensor("self"), a.axis("dim", a.tensor("self").rank()), a.tensor("index"));
  });
  table.add("take", [](Arguments& a) { return take(a.tensor("self"), a.tensor("index")); });
  table.add("take_along_dim", take_along);
  table.add("nonzero argwhere", coordinates);
  table.add("nonzero_numpy where.default", coordinates_by_axis);
  table.add("masked_select", masked_select);
  table.add("one_hot", one_hot);
  table.add("_unsafe_masked_index", masked_index);
}

}  // namespace circlet::converter

#include <algorithm>

#include "converter/expression/indexing.h"
#include "converter/lower/advanced_index.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// x[mask] = one value for all, which needs no positions and so no size that depends on the data.
Expr fill_under_mask(Expr x, const Exprs& indices, Expr values, bool accumulate) {
  const auto given = std::find_if(indices.begin(), indices.end(), [](Expr index) { return index.defined(); });
  if (given == indices.end() || !is_mask(*given)) return {};
  if (std::any_of(given + 1, indices.end(), [](Expr index) { return index.defined(); })) return {};
  const int trailing = x.rank() - static_cast<int>(given - indices.begin()) - given->rank();
  const int extra = std::max(values.rank() - trailing, 0);
  if (!product(values.sizes(0, extra)).is(1)) return {};
  values = squeeze(values, axis_range(0, extra));
  const Expr mask = reshape(cast(*given, DType::Bool), joined(given->sizes(), Sizes(trailing, 1)));
  return select(mask, accumulate ? x + values : values, x);
}

Expr index_put(Arguments& args) {
  const Expr x = args.self();
  Expr values = args.operand("values");
  const Exprs indices = args.tensors("indices");
  const bool accumulate = args.flag("accumulate");
  if (const Expr filled = fill_under_mask(x, indices, values, accumulate); filled.defined()) return filled;
  const AdvancedIndex where(x, indices);
  const Expr base = where.merged(x);
  const Sizes sizes =
      joined(base.sizes(0, where.first), where.positions.sizes(), base.sizes(where.first + 1, base.rank()));
  values = broadcast_to(squeeze(values, axis_range(0, values.rank() - static_cast<int>(sizes.size()))), sizes);
  const Expr written = scatter_slices(base, where.first, flatten(where.positions),
                                      flatten(values, where.first, where.first + where.positions.rank()),
                                      accumulate ? Combine::Add : Combine::Replace);
  return transpose(reshape(written, permuted(x.sizes(), where.order)), inverse_order(where.order));
}

using Scatter = Expr (*)(Expr base, int axis, Expr indices, Expr updates, Combine combine);

// scatter_reduce and index_reduce, which differ in how `scatter` reads the indices.
Expr reduce_into(Arguments& args, Scatter scatter, Expr x, int axis, Expr indices, Expr updates) {
  const std::string how = args.one_of("reduce", {"sum", "add", "prod", "multiply", "mean", "amax", "amin"});
  const bool multiplies = how == "prod" || how == "multiply";
  const Combine combine = multiplies      ? Combine::Multiply
                          : how == "amax" ? Combine::Maximum
                          : how == "amin" ? Combine::Minimum
                                          : Combine::Add;
  const bool includes_self = !args.has("include_self") || args.flag("include_self");
  const auto all = [](Expr like, int value) { return broadcast_to(Term(value).like(like), like.sizes()); };
  const Expr counts = scatter(all(x, 0), axis, indices, all(updates, 1), Combine::Add);
  if (!includes_self) {
    const Expr neutral = how == "amax"   ? lowest_like(x)
                         : how == "amin" ? highest_like(x)
                                         : Term(multiplies ? 1 : 0).like(x);
    x = select(counts > 0, neutral, x);
  }
  const Expr result = scatter(x, axis, indices, updates, combine);
  if (how != "mean") return result;
  const Expr divisor = includes_self ? counts + 1 : maximum(counts, 1);
  return is_floating(x.dtype()) ? result / divisor : floor_div(result, divisor);
}

Expr scatter(Arguments& args) {
  const Expr x = args.self(), indices = args.tensor("index");
  const int axis = args.axis("dim", x.rank());
  Expr updates = args.operand(args.either("src", "value"));
  if (indices.is_empty()) {
    args.ignore({"reduce", "include_self"});
    return x;
  }
  for (int own = 0; own < updates.rank(); ++own) updates = slice(updates, own, 0, with_rank(indices, 1).size(own));
  updates = updates.rank() == 0 ? broadcast_to(updates, indices.sizes()) : reshape(updates, indices.sizes());
  if (args.has("reduce")) return reduce_into(args, scatter_along, x, axis, indices, updates);
  return scatter_along(x, axis, indices, updates, args.name_has("add") ? Combine::Add : Combine::Replace);
}

Expr write_slices(Arguments& args) {
  const Expr original = args.self(), x = with_rank(original, 1), indices = flatten(args.tensor("index"));
  const int axis = args.axis("dim", x.rank());
  Expr updates = reshape(args.operand("source"), sizes_with(x, axis, indices.size(0)));
  if (args.has("alpha")) updates = updates * args.operand("alpha");
  const Expr result = args.has("reduce") ? reduce_into(args, scatter_slices, x, axis, indices, updates)
                                         : scatter_slices(x, axis, indices, updates,
                                                          args.name_has("add") ? Combine::Add : Combine::Replace);
  return original.rank() == 0 ? reshape(result, {}) : result;
}

Expr index_fill(Arguments& args) {
  const Expr x = args.self();
  const int axis = args.axis("dim", x.rank());
  const Size size = with_rank(x, 1).size(axis);
  const Expr hit =
      any(equal(unsqueeze(iota(args.builder(), size), 1), wrap_indices(flatten(args.tensor("index")), size)), {1});
  return select(x.rank() == 0 ? reshape(hit, {}) : along_axis(hit, axis, x.rank()), args.operand("value"), x);
}

Expr masked_scatter(Arguments& args) {
  const Expr x = args.tensor("self"), source = flatten(args.tensor("source"));
  const Sizes sizes = broadcast_sizes(x.sizes(), args.tensor("mask").sizes());
  const Expr mask = broadcast_to(args.operand("mask", DType::Bool), sizes);
  if (source.is_empty()) return broadcast_to(x, sizes);
  const Expr taken = minimum(cumsum(cast(flatten(mask), DType::Int32), 0, true), source.size(0) - 1);
  return select(mask, reshape(gather(source, 0, taken), sizes), x);
}

// Writes `part` over the axis from `begin` on.
Expr overwritten(Expr x, int axis, const Size& begin, Expr part) {
  return concatenate({slice(x, axis, 0, begin), part, slice(x, axis, begin + part.size(axis))}, axis);
}

Expr slice_scatter(Arguments& args) {
  const Expr x = args.tensor("self"), part = args.operand("src", x.dtype());
  const int axis = args.axis("dim", x.rank());
  const std::int64_t step = args.integer("step");
  const Size given = args.has("start") ? args.size("start") : 0, begin = larger(wrapped(given, x.size(axis)), 0);
  args.ignore({"end"});  // the size of `src` says the same
  if (part.is_empty()) return x;
  if (begin.is(0) && step == 1 && part.size(axis).same_as(x.size(axis))) return part;
  if (step == 1) return overwritten(x, axis, begin, part);
  return scatter_slices(x, axis, iota(args.builder(), part.size(axis)) * step + begin, part, Combine::Replace);
}

Expr select_scatter(Arguments& args) {
  const Expr x = args.tensor("self");
  const int axis = args.axis("dim", x.rank());
  return overwritten(x, axis, wrapped(args.size("index"), x.size(axis)),
                     unsqueeze(args.operand("src", x.dtype()), axis));
}

Expr fill_diagonal(Arguments& args) {
  const Expr x = args.self();
  const auto along = [&](int axis) { return along_axis(iota(args.builder(), x.size(axis)), axis, x.rank()); };
  const Expr rows = args.flag("wrap") ? floor_mod(along(0), x.size(1) + 1) : along(0);
  Expr is_on = equal(rows, along(1));
  for (int axis = 2; axis < x.rank(); ++axis) is_on = is_on & equal(rows, along(axis));
  return select(is_on, args.operand("fill_value"), x);
}

}  // namespace

void add_scatters(Lowerings& table) {
  table.add("index_put _unsafe_index_put", index_put);
  table.add("scatter scatter_add scatter_reduce", scatter);
  table.add("index_add index_copy index_reduce", write_slices);
  table.add("index_fill", index_fill);
  table.add("masked_scatter", masked_scatter);
  table.add("slice_scatter", slice_scatter);
  table.add("select_scatter", select_scatter);
  table.add("fill_diagonal", fill_diagonal);
}

}  // namespace circlet::converter

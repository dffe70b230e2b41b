
#include <algorithm>
#include <tuple>

#include "converter/expression/indexing.h"
#include "converter/expression/special.h"
#include "converter/lower/delegate.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// A reduction along `dim`, or over all elements without it.
struct Lane {
  Expr x;
  int axis;
  bool keep;
  Sizes kept_sizes;

  Expr shaped(Expr reduced) const { return keep ? reshape(reduced, kept_sizes) : reduced; }
};

Lane lane_of(Arguments& args) {
  const Expr x = args.own_type("self");
  const bool keep = args.flag("keepdim");
  const int axis = args.has("dim") ? args.axis("dim", x.rank()) : 0;
  if (!args.has("dim") || x.rank() == 0) return {flatten(x), 0, keep, Sizes(x.rank(), 1)};
  return {x, axis, keep, sizes_with(x, axis, 1)};
}

Exprs extreme(Arguments& args) {
  const Lane lane = lane_of(args);
  const bool is_max = args.name_has("max");
  const Expr at = lane.shaped(arg_largest(is_max ? lane.x : order_reversed(lane.x), lane.axis, DType::Int64));
  if (args.name_has("arg")) return {at};
  return {lane.shaped(reduce(is_max ? "REDUCE_MAX" : "REDUCE_MIN", lane.x, {lane.axis}, false)), at};
}

Exprs sort(Arguments& args) {
  const Expr x = args.own_type("self");
  const int axis = args.axis("dim", x.rank());
  // The result is sorted and stable whether or not that is asked for.
  args.ignore({"stable", "sorted"});
  const Size count = args.has("k") ? args.size("k") : with_rank(x, 1).size(axis);
  const auto top = top_elements(x, axis, count, args.flag(args.either("largest", "descending")));
  return args.name_has("arg") ? Exprs{top.second} : Exprs{top.first, top.second};
}

Exprs ranked(Arguments& args) {
  const Lane lane = lane_of(args);
  const Size place = args.has("k") ? args.size("k") - 1 : (lane.x.size(lane.axis) - 1) / 2;
  const auto top = top_elements(lane.x, lane.axis, place + 1, false);
  Expr value = pick(top.first, lane.axis, place), at = pick(top.second, lane.axis, place);
  if (args.name_has("median") && is_floating(value.dtype())) {
    const Expr gaps = cast(not_equal(lane.x, lane.x), DType::Float32), has_gap = amax(gaps, {lane.axis}) > 0;
    value = select(has_gap, kNaN, value);
    at = select(has_gap, arg_extreme("ARG_MAX", gaps, lane.axis), at);
  }
  return {lane.shaped(value), lane.shaped(at)};
}

Exprs median_of_present(Arguments& args) {
  const Lane lane = lane_of(args);
  const auto top = top_elements(lane.x, lane.axis, lane.x.size(lane.axis), false);
  const Expr place = floor_div(maximum(sum(cast(equal(lane.x, lane.x), DType::Int32), {lane.axis}, true) - 1, 0), 2);
  const auto chosen = [&](Expr all) { return lane.shaped(squeeze(gather_along(all, lane.axis, place), {lane.axis})); };
  return {chosen(top.first), chosen(top.second)};
}

// In a stable order, the first of the longest runs ends in the last place of the smallest commonest value.
Exprs mode(Arguments& args) {
  const Lane lane = lane_of(args);
  const auto top = top_elements(move_axis(lane.x, lane.axis, -1), -1, lane.x.size(lane.axis), false);
  const Expr starts =
      lower_as("aten.searchsorted.Tensor", {{"sorted_sequence", top.first}, {"self", top.first}}, {})[0];
  const Expr repeats = iota(args.builder(), lane.x.size(lane.axis)) - starts;
  const Expr place = unsqueeze(arg_extreme("ARG_MAX", cast(repeats, DType::Float32), -1), -1);
  const auto chosen = [&](Expr all) { return lane.shaped(squeeze(gather_along(all, -1, place), {-1})); };
  return {chosen(top.first), chosen(top.second)};
}

Exprs unique(Arguments& args) {
  const Expr x = args.own_type("self");
  args.ignore({"sorted", "return_inverse", "return_counts", "dim"});  // a result that is not asked for is empty
  if (args.has("dim") && x.rank() > 1) refuse("unique slices along a dimension are not supported");
  if (x.is_empty()) return {flatten(x), x, flatten(x)};
  Expr values = flatten(x), order;
  const Size count = values.size(0);
  if (!args.name_has("consecutive")) std::tie(values, order) = top_elements(values, 0, count, false);
  const Expr is_first = not_equal(values, gather(values, 0, maximum(iota(args.builder(), count) - 1, 0))) |
                        equal(iota(args.builder(), count), 0);
  const Expr starts = cast(flatten(nonzero(is_first)), DType::Int32);
  Expr groups = cumsum(cast(is_first, DType::Int32), 0) - 1;
  if (order.defined()) groups = scatter_slices(groups * 0, 0, order, groups, Combine::Add);
  const Expr ends = slice(concatenate({starts, args.builder().vector({count})}, 0), 0, 1);
  return {gather(values, 0, starts), reshape(groups, x.sizes()),
          args.flag("return_counts") ? ends - starts : args.builder().integers({})};
}

bool is_short_and_sorted(Expr bounds) {
  if (!bounds.is_constant() || bounds.rank() != 1 || bounds.dim(0) > 64) return false;
  const std::vector<double> values = bounds.constant().to_reals();
  return std::is_sorted(values.begin(), values.end());
}

// By halving, as PyTorch does it, so that bounds out of order give its result too.
Expr search(Arguments& args) {
  auto [bounds, x] = args.promoted(args.either("boundaries", "sorted_sequence"), "self");
  args.ignore({"out_int32"});  // result() has the type
  const bool names_right = args.has("side") && args.one_of("side", {"left", "right"}) == "right";
  const bool is_right = args.flag("right") || names_right;
  const auto precedes = [is_right](Expr value, Expr bound) { return is_right ? value < bound : value <= bound; };
  if (args.has("sorter")) bounds = gather_along(bounds, -1, args.tensor("sorter"));
  const Size count = bounds.size(-1);
  if (is_short_and_sorted(bounds)) return count - sum(cast(precedes(unsqueeze(x, -1), bounds), DType::Int32), {-1});
  Expr first = broadcast_to(args.builder().scalar(0), x.sizes()), end = first + count;
  for (std::int64_t left = count.known() ? count.value() : kToTheEnd; left > 0; left /= 2) {
    const Expr middle = first + floor_div(end - first, 2), at = minimum(middle, count - 1);
    const Expr goes_down = precedes(x, bounds.rank() == 1 ? gather(bounds, 0, at) : gather_along(bounds, -1, at));
    first = select(goes_down, first, minimum(middle + 1, end));
    end = select(goes_down, middle, end);
  }
  return first;
}

}  // namespace

void add_ordering(Lowerings& table) {
  table.add("argmax argmin max.dim min.dim", extreme);
  table.add("sort argsort topk", sort);
  table.add("kthvalue median", ranked);
  table.add("bucketize searchsorted", search);
  table.add("nanmedian", median_of_present);
  table.add("mode", mode);
  table.add("_unique _unique2 unique_consecutive", unique);
}

}  // namespace circlet::converter

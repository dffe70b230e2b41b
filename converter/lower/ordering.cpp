
#include "converter/expression/indexing.h"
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
  const Expr at = lane.shaped(arg_extreme(is_max ? "ARG_MAX" : "ARG_MIN", lane.x, lane.axis, DType::Int64));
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

Expr search(Arguments& args) {
  auto [bounds, x] = args.promoted(args.either("boundaries", "sorted_sequence"), "self");
  // A count does not depend on the order of the bounds, and result() has the type.
  args.ignore({"sorter", "out_int32"});
  const bool names_right = args.has("side") && args.one_of("side", {"left", "right"}) == "right";
  const bool is_right = args.flag("right") || names_right;
  if (bounds.rank() > 1) bounds = unsqueeze(bounds, -2);
  x = unsqueeze(x, -1);
  return bounds.size(-1) - sum(cast(is_right ? x < bounds : x <= bounds, DType::Int32), {-1});
}

}  // namespace

void add_ordering(Lowerings& table) {
  table.add("argmax argmin max.dim min.dim", extreme);
  table.add("sort argsort topk", sort);
  table.add("kthvalue median", ranked);
  table.add("bucketize searchsorted", search);
}

}  // namespace circlet::converter

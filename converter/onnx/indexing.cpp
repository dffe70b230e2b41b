// Operators that read, write and find elements by index.
#include "converter/expression/indexing.h"

#include "converter/onnx/operands.h"

namespace circlet::converter::from_onnx {
namespace {

// In their own type, so that GATHER still sees an index that is out of range.
Expr from_the_start(Expr indices, const Size& size) { return select(indices < 0, indices + size, indices); }

Expr gather_slices(Arguments& args) {
  const Expr x = given(args, 0), indices = given(args, 1);
  const int axis = axis_of(args, 0);
  const bool picks_one = indices.rank() == 0 && indices.is_constant() && x.dim(axis) != kDynamic;
  return picks_one ? pick(x, axis, Size(indices)) : gather(x, axis, from_the_start(indices, x.size(axis)));
}

Expr element_indices(Arguments& args) { return wrap_indices(given(args, 1), given(args).size(axis_of(args, 0))); }

// For each tuple, the row-major position of its slice among the axes that the batch and the tuples reach.
std::pair<Expr, int> tuple_positions(Arguments& args) {
  const Expr x = given(args, 0), tuples = given(args, 1);
  const int batch = static_cast<int>(integer(args, "batch_dims", 0)),
            reached = batch + static_cast<int>(tuples.size(-1).value());
  Expr at = reshape(positions(args.builder(), x.sizes(0, batch)),
                    joined(x.sizes(0, batch), Sizes(tuples.rank() - 1 - batch, 1)));
  for (int axis = batch; axis < reached; ++axis)
    at = at * x.size(axis) + wrap_indices(pick(tuples, -1, axis - batch), x.size(axis));
  return {broadcast_to(at, tuples.sizes(0, tuples.rank() - 1)), reached};
}

Expr gather_tuples(Arguments& args) {
  const auto [at, reached] = tuple_positions(args);
  return gather(flatten(given(args), 0, reached), 0, at);
}

Combine combination_of(Arguments& args) {
  static const std::map<std::string, Combine> kinds = {{"none", Combine::Replace},
                                                       {"add", Combine::Add},
                                                       {"mul", Combine::Multiply},
                                                       {"max", Combine::Maximum},
                                                       {"min", Combine::Minimum}};
  return kinds.at(text(args, "reduction", "none"));
}

Expr scatter_elements(Arguments& args) {
  return scatter_along(computed(args), axis_of(args, 0), element_indices(args), computed(args, 2),
                       combination_of(args));
}

Expr scatter_tuples(Arguments& args) {
  const Expr x = computed(args);
  const auto [at, reached] = tuple_positions(args);
  const Expr updates = flatten(computed(args, 2), 0, at.rank());
  return reshape(scatter_slices(flatten(x, 0, reached), 0, flatten(at), updates, combination_of(args)), x.sizes());
}

Expr update_cache(Arguments& args) {
  const Expr cache = computed(args, 0), update = computed(args, 1);
  const int axis = axis_of(args, -2);
  Expr at = along_axis(iota(args.builder(), update.size(axis)), axis, cache.rank());
  if (has(args, 2)) at = at + along_axis(cast(given(args, 2), DType::Int32), 0, cache.rank());
  if (text(args, "mode", "linear") == "circular") at = floor_mod(at, cache.size(axis));
  return scatter_along(cache, axis, broadcast_to(at, update.sizes()), update, Combine::Replace);
}

Expr reverse_sequences(Arguments& args) {
  const Expr x = given(args);
  const int batch = x.axis(integer(args, "batch_axis", 1)), time = x.axis(integer(args, "time_axis", 0));
  const Expr lengths = along_axis(cast(given(args, 1), DType::Int32), batch, x.rank());
  const Expr step = along_axis(iota(args.builder(), x.size(time)), time, x.rank());
  return gather_along(x, time, broadcast_to(select(step < lengths, lengths - 1 - step, step), x.sizes()));
}

Expr compress(Arguments& args) {
  const Expr at = flatten(nonzero(given(args, 1)));
  return args.has("axis") ? gather(given(args), axis_of(args, 0), at) : gather(flatten(given(args)), 0, at);
}

Expr one_hot(Arguments& args) {
  const Size depth(reshape(given(args, 1), {}));
  const Expr indices = unsqueeze(from_the_start(cast(given(args), DType::Int64), depth), -1);
  const Expr is_on = equal(indices, cast(iota(args.builder(), depth), DType::Int64));
  return gather(given(args, 2), 0,
                move_axis(cast(is_on, DType::Int32), -1, static_cast<int>(integer(args, "axis", -1))));
}

Expr extreme(Arguments& args) {
  const Expr x = computed(args);
  const int axis = axis_of(args, 0);
  const char* op = args.node().op == "ArgMax" ? "ARG_MAX" : "ARG_MIN";
  const Expr at = args.flag("select_last_index") ? (x.size(axis) - 1) - arg_extreme(op, reverse(x, axis), axis)
                                                 : arg_extreme(op, x, axis, DType::Int64);
  return integer(args, "keepdims", 1) != 0 ? unsqueeze(at, axis) : at;
}

Exprs top(Arguments& args) {
  args.ignore({"sorted"});  // the result is sorted whether or not that is asked for
  const Size count = args.has("k") ? args.size("k") : listed_sizes(args, 1).at(0);
  const auto [values, at] = top_elements(computed(args), axis_of(args, -1), count, integer(args, "largest", 1) != 0);
  return {values, at};
}

// In a stable order, each run of equal elements begins with the first of them.
Exprs unique(Arguments& args) {
  if (args.has("axis") && (axis_of(args, 0) != 0 || given(args).rank() > 1)) refuse("unique slices are not supported");
  const Expr x = flatten(computed(args));
  const Size count = x.size(0);
  const auto [sorted, order] = top_elements(x, 0, count, false);
  const Expr place = iota(args.builder(), count);
  const Expr begins = not_equal(sorted, gather(sorted, 0, maximum(place - 1, 0))) | equal(place, 0);
  const Expr starts = cast(flatten(nonzero(begins)), DType::Int32);
  Expr firsts = gather(order, 0, starts), groups = cumsum(cast(begins, DType::Int32), 0) - 1;
  Expr counts = slice(concatenate({starts, args.builder().vector({count})}, 0), 0, 1) - starts;
  if (integer(args, "sorted", 1) == 0) {
    const auto [earliest, by_appearance] = top_elements(firsts, 0, firsts.size(0), false);
    groups = gather(top_elements(by_appearance, 0, firsts.size(0), false).second, 0, groups);
    counts = gather(counts, 0, by_appearance);
    firsts = earliest;
  }
  return {gather(x, 0, firsts), firsts, scatter_slices(groups * 0, 0, order, groups, Combine::Add), counts};
}

// Goes through each class of each sample on its own.
Expr suppress(Arguments& args) {
  constexpr std::int64_t kMostRows = 1024;
  const Expr scores = computed(args, 1), all = computed(args, 0), first = slice(all, 2, 0, 2),
             second = slice(all, 2, 2);
  const Expr boxes = args.flag("center_point_box") ? concatenate({first - second / 2, first + second / 2}, 2)
                                                   : concatenate({minimum(first, second), maximum(first, second)}, 2);
  const std::int64_t classes = scores.size(1).value(), rows = scores.size(0).value() * classes;
  if (rows > kMostRows) refuse("more than {} classes in all samples together are not supported", kMostRows);
  const Size most = has(args, 2) ? larger(listed_sizes(args, 2).at(0), 0) : 0;
  const double overlap = has(args, 3) ? given(args, 3).constant().real(0) : 0;
  Exprs chosen;
  for (std::int64_t row = 0; row < rows; ++row) {
    const Expr own = pick(flatten(scores, 0, 2), 0, row);
    Expr kept = lower_as(args, "torchvision.nms.default", {{"dets", pick(boxes, 0, row / classes)}, {"scores", own}},
                         {{"iou_threshold", overlap}})[0];
    if (has(args, 4)) kept = gather(kept, 0, flatten(nonzero(gather(own, 0, kept) > reshape(computed(args, 4), {}))));
    const Expr column = pad_axis(unsqueeze(slice(kept, 0, 0, most), 1), 1, {2, 0});
    chosen.push_back(column + args.builder().integers({row / classes, row % classes, 0}));
  }
  return concatenate(chosen, 0);
}

}  // namespace

void add_indexing(Lowerings& table) {
  table.add("Gather", gather_slices);
  table.add("GatherElements", [](Arguments& a) { return gather_along(given(a), axis_of(a, 0), element_indices(a)); });
  table.add("GatherND", gather_tuples);
  table.add("Scatter ScatterElements", scatter_elements);
  table.add("ScatterND", scatter_tuples);
  table.add("TensorScatter", update_cache);
  table.add("ReverseSequence", reverse_sequences);
  table.add("NonZero", [](Arguments& a) { return swap_axes(nonzero(cast(given(a), DType::Bool)), 0, 1); });
  table.add("Compress", compress);
  table.add("OneHot", one_hot);
  table.add("ArgMax ArgMin", extreme);
  table.add("TopK", top);
  table.add("Unique", unique);
  table.add("NonMaxSuppression", suppress);
}

}  // namespace circlet::converter::from_onnx

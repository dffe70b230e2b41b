// Operators that collect elements into groups which the data decides: bags, bins and experts.
#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// [groups, count]: whether each position lies from the group's start to before its end.
Expr membership(Expr starts, Expr ends, const Size& count) {
  const Expr at = iota(starts.builder(), count);
  return (at >= unsqueeze(starts, 1)) & (at < unsqueeze(ends, 1));
}

// The results that serve the backward pass: each index's bag, and twice each bag's size or else the rows that won.
Exprs bag_facts(Arguments& args, Expr edges, Expr sizes, Expr winners) {
  const Expr at = unsqueeze(iota(args.builder(), args.tensor("indices").size(0)), 1);
  const Expr bags = sum(cast(at >= slice(edges, 0, 1, -1), DType::Int32), {1});
  Exprs facts{bags, sizes, winners.defined() ? winners : sizes};
  facts.resize(args.result_count() - 1);
  for (std::size_t i = 0; i < facts.size(); ++i) {
    const Shape& shape = args.result(i + 1).shape;
    if (shape.size() == 1 && is_static(shape)) facts[i] = pad_axis(facts[i], 0, {0, shape[0] - facts[i].size(0)});
  }
  return facts;
}

Exprs embedding_bag(Arguments& args) {
  constexpr std::int64_t kMean = 1, kMax = 2;
  args.ignore({"scale_grad_by_freq", "sparse"});
  const Expr table = args.operand("weight"), indices = args.operand("indices", DType::Int32);
  Expr rows = gather(table, 0, indices), edges = args.operand("offsets", DType::Int32);
  if (args.has("per_sample_weights")) rows = rows * unsqueeze(args.operand("per_sample_weights"), 1);
  if (!args.flag("include_last_offset")) edges = concatenate({edges, args.builder().vector({indices.size(0)})}, 0);
  Expr members = membership(slice(edges, 0, 0, -1), slice(edges, 0, 1), indices.size(0));
  if (args.has("padding_idx")) {
    const Size padding = args.size("padding_idx");  // the internal forms say "none" with -1
    members = members &
              not_equal(indices, args.node().op.ends_with(".padding_idx") ? wrapped(padding, table.size(0)) : padding);
  }
  const std::int64_t mode = args.integer("mode");
  const Expr shares = cast(members, rows.dtype()), counts = sum(shares, {1}, true);
  Expr result = batch_matmul(shares, rows), winners;
  if (mode == kMean) result = result / maximum(counts, 1);
  if (mode == kMax) {
    const Expr candidates = select(unsqueeze(members, 2), rows, -kInfinity);
    result = select(counts > 0, amax(candidates, {1}), 0);
    winners = select(counts > 0, gather(indices, 0, arg_extreme("ARG_MAX", candidates, 1)), 0);
  }
  Exprs results = bag_facts(args, edges, flatten(counts) * (mode == kMean || mode == kMax ? 1 : 0), winners);
  results.insert(results.begin(), result);
  return results;
}

Expr histc(Arguments& args) {
  const Expr x = flatten(args.operand("self", is_floating(args.dtype()) ? args.dtype() : DType::Float32));
  const Size bins = args.size("bins");
  Expr low = args.operand("min", x.dtype()), high = args.operand("max", x.dtype());
  if (x.is_empty()) return broadcast_to(Term(0).like(x), {bins});
  if (args.real("min") == args.real("max")) {
    const Expr widening = cast(equal(amin(x, {0}), amax(x, {0})), x.dtype());
    low = amin(x, {0}) - widening;
    high = amax(x, {0}) + widening;
  }
  const Expr own_bins = select((x >= low) & (x <= high), minimum(floor((x - low) * bins / (high - low)), bins - 1), -1);
  return sum(cast(equal(own_bins, unsqueeze(cast(iota(args.builder(), bins), x.dtype()), 1)), x.dtype()), {1});
}

Expr bincount(Arguments& args) {
  const Expr x = args.operand("self", DType::Int32);
  const Size bins = larger(x.is_empty() ? Size(0) : Size(amax(x, {0})) + 1, args.size("minlength"));
  const Expr zero = args.builder().number(args.dtype(), 0);
  const Expr weights = args.has("weights") ? args.operand("weights") : broadcast_to(zero + 1, x.sizes());
  return scatter_slices(broadcast_to(zero, {bins}), 0, x, weights, Combine::Add);
}

// Every expert multiplies every row, since Circle's shapes cannot follow the offsets; each row keeps its own expert's.
Expr grouped_product(Arguments& args) {
  const Expr rows = args.self(), ends = args.operand("offs", DType::Int32);
  const Expr members = membership(pad_axis(ends, 0, {1, -1}), ends, rows.size(0));
  return sum(select(unsqueeze(members, 2), matmul(rows, args.operand("weight")), 0), {0});
}

}  // namespace

void add_groupings(Lowerings& table) {
  table.add("embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bag);
  table.add("bincount", bincount);
  table.add("histc", histc);
  table.add("transformers::grouped_mm_fallback", grouped_product);
}

}  // namespace circlet::converter

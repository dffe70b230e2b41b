// TICO's attention over a cache, written out in plain operators, since no released runtime has ATTENTION.
#include <cmath>

#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr cached_attention(Arguments& args) {
  const Expr x = args.operand("hidden_states"), past_keys = args.operand("past_key");
  const Expr mask = args.tensor("attention_mask"), places = args.tensor("cache_position");
  if (!is_floating(mask.dtype())) refuse("its mask is added to the scores, so it must be floating");
  require(x.rank() == 3 && past_keys.rank() == 4 && mask.rank() == 4,
          "the operand, cache and mask must have ranks 3, 4 and 4");
  const std::int64_t depth = past_keys.size(3).value();
  require(depth > 0 && depth % 2 == 0, "heads of depth {} cannot be rotated", depth);

  const auto heads_of = [&](const char* name) {
    const Expr weights = args.operand(name);
    return swap_axes(unflatten(linear(x, weights), 2, {weights.size(0) / depth, depth}), 1, 2);
  };
  const Expr cosines = unsqueeze(args.operand("position_cos"), 1), sines = unsqueeze(args.operand("position_sin"), 1);
  const auto rotated = [&](Expr heads) {
    return heads * cosines + concatenate({-slice(heads, 3, depth / 2), slice(heads, 3, 0, depth / 2)}, 3) * sines;
  };
  const Expr queries = rotated(heads_of("wq"));
  // A static cache has a fixed length, which its mask does not exceed.
  const bool is_static = mask.dim(3) != kDynamic && mask.dim(3) <= past_keys.dim(2);
  const auto cached = [&](Expr past, Expr fresh) {
    const Expr all = is_static ? scatter_slices(slice(past, 2, 0, mask.size(3)), 2, cast(places, DType::Int32), fresh,
                                                Combine::Replace)
                               : concatenate({past, fresh}, 2);
    if (all.dim(1) == queries.dim(1)) return all;
    return gather(all, 1, floor_div(iota(args.builder(), queries.size(1)), queries.size(1) / all.size(1)));
  };
  const Expr keys = cached(past_keys, rotated(heads_of("wk"))),
             values = cached(args.operand("past_value"), heads_of("wv"));
  const Expr scores = batch_matmul(queries, keys, true) * (1 / std::sqrt(static_cast<double>(depth))) +
                      cast(slice(mask, 3, 0, keys.size(2)), x.dtype());
  return linear(flatten(swap_axes(batch_matmul(softmax(scores, -1), values), 1, 2), 2, 4), args.operand("wo"));
}

}  // namespace

void add_cached_attention(Lowerings& table) { table.add("circle_custom::attention", cached_attention); }

}  // namespace circlet::converter

#include <cmath>

#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// Repeats each head of keys or values for the queries of its group.
Expr for_each_query_head(Expr x, Expr queries) {
  if (x.rank() < 3 || queries.rank() < 3 || x.dim(-3) == 1 || x.dim(-3) == queries.dim(-3)) return x;
  return gather(x, -3, floor_div(iota(x.builder(), queries.size(-3)), queries.size(-3) / x.size(-3)));
}

// What is added to the scores, and 0 or 1 for each query: PyTorch gives zeros for one that may see no key.
struct Mask {
  Expr offsets, sees_any;
};

Mask mask_of(Arguments& args, Expr queries, Expr keys) {
  Builder& builder = args.builder();
  const Expr zero = Term(0).like(queries);
  Expr offsets = args.tensor("attn_mask"), allowed;
  if (offsets.defined() && offsets.dtype() == DType::Bool) allowed = std::exchange(offsets, {});
  if (args.flag("is_causal")) {
    const Expr earlier = iota(builder, keys.size(-2)) <= unsqueeze(iota(builder, queries.size(-2)), 1);
    if (!args.has("attn_mask")) return {select(earlier, zero, -kInfinity)};
    allowed = allowed.defined() ? allowed & earlier : earlier;
  }
  offsets = offsets.defined() ? cast(offsets, queries.dtype()) : zero;
  if (!args.has("attn_mask")) return {offsets};
  if (allowed.defined()) offsets = select(allowed, offsets, -kInfinity);
  const Expr sees_any = amax(with_rank(offsets, 1), {-1}, true) > -kInfinity;
  if (sees_any.is_all(1)) return {offsets};
  return {select(sees_any, offsets, zero), cast(sees_any, queries.dtype())};
}

Exprs attention(Arguments& args) {
  if (args.real("dropout_p") != 0) refuse("it draws random numbers; export in eval mode");
  const Expr queries = args.operand("query");
  args.ignore({"enable_gqa"});  // without it, an export has equal numbers of heads or one
  const Expr keys = for_each_query_head(args.operand("key"), queries);
  const Expr values = for_each_query_head(args.operand("value"), queries);
  const Size depth = queries.size(-1);
  const Expr scale = args.has("scale") ? args.operand("scale")
                     : depth.known()   ? Term(1 / std::sqrt(static_cast<double>(depth.value()))).like(queries)
                                       : rsqrt(Term(depth).like(queries));
  const Mask mask = mask_of(args, queries, keys);
  const Expr scores = batch_matmul(queries, keys, true) * scale + mask.offsets;
  const Expr result = batch_matmul(softmax(scores, -1), values);
  return {mask.sees_any.defined() ? result * mask.sees_any : result,
          args.is_needed(1) ? logsumexp(scores, {-1}, false) : Expr()};
}

}  // namespace

void add_attention(Lowerings& table) {
  table.add("scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", attention);
}

}  // namespace circlet::converter

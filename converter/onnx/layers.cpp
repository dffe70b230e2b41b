// Matrix products, attention and rotary embeddings.
#include <cmath>

#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/onnx/operands.h"

namespace circlet::converter::from_onnx {
namespace {

Expr gemm(Arguments& args) {
  const Expr a = computed(args, 0), b = computed(args, 1);
  const double alpha = real(args, "alpha", 1), beta = real(args, "beta", 1);
  if (!is_floating(a.dtype()) && (alpha != 1 || beta != 1)) refuse("factors for integers are not supported");
  const Expr x = args.flag("transA") ? swap_axes(a, 0, 1) : a, weights = args.flag("transB") ? b : swap_axes(b, 0, 1);
  const Expr bias = has(args, 2) && beta != 0 ? computed(args, 2) * beta : Expr();
  if (alpha == 1) return linear(x, weights, bias);
  const Expr scaled = linear(x, weights) * alpha;
  return bias.defined() ? scaled + bias : scaled;
}

// In float64 the sums are exact. A vector of zero points has one for each row on the left, or each column on the right.
Expr integer_product(Arguments& args) {
  const auto centred = [&](std::size_t slot) {
    const Expr own = cast(given(args, slot), DType::Float64);
    if (!has(args, slot + 2)) return own;
    const Expr zero_points = cast(given(args, slot + 2), DType::Float64);
    return own - (slot == 0 && zero_points.rank() == 1 && own.rank() > 1 ? unsqueeze(zero_points, 1) : zero_points);
  };
  return matmul(centred(0), centred(1));
}

Expr einsum(Arguments& args) {
  NamedOperands operands;
  Attribute::List slots;
  for (const Expr operand : all_given(args)) {
    slots.emplace_back(Operand{operands.size()});
    operands.emplace_back("", operand);
  }
  return lower_as(args, "aten.einsum.default", operands, {{"equation", args.raw("equation")}, {"tensors", slots}})[0];
}

// [batch, heads, length, depth], which an operand of rank 3 holds as [batch, length, heads * depth].
Expr by_head(Arguments& args, std::size_t slot, const char* heads_attribute) {
  const Expr x = computed(args, slot);
  const Size heads = integer(args, heads_attribute, 1);
  return x.rank() == 4 ? x : swap_axes(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 1, 2);
}

Expr as_result(Arguments& args, Expr heads) {
  return given(args).rank() == 4 ? heads : flatten(swap_axes(heads, 1, 2), 2, 4);
}

enum Slot { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };

// What is added to the scores. Keys beyond the end of the mask are hidden.
Expr offsets_of(Arguments& args, Expr queries, Expr keys) {
  Builder& builder = args.builder();
  const Expr zero = zero_like(queries), key = iota(builder, keys.size(2));
  Expr offsets = zero;
  if (const Expr mask = given(args, kMask); mask.defined()) {
    offsets = mask.dtype() == DType::Bool ? select(mask, zero, -kInfinity) : cast(mask, zero.dtype());
    offsets = pad_axis(offsets, -1, {0, keys.size(2) - mask.size(-1)}, -kInfinity);
  }
  if (args.flag("is_causal")) {
    const Size past = has(args, kPastKeys) ? given(args, kPastKeys).size(2) : 0;
    offsets = offsets + select(key <= unsqueeze(iota(builder, queries.size(2)), 1) + past, zero, -kInfinity);
  }
  if (!has(args, kKeyCounts)) return offsets;
  return offsets + select(key < along_axis(cast(given(args, kKeyCounts), DType::Int32), 0, 4), zero, -kInfinity);
}

Exprs attention(Arguments& args) {
  args.ignore({"softmax_precision"});  // half precision is computed in float32 as it is
  const auto present = [&](std::size_t slot, std::size_t past) {
    const Expr own = by_head(args, slot, "kv_num_heads");
    return has(args, past) ? concatenate({computed(args, past), own}, 2) : own;
  };
  const Expr queries = by_head(args, kQueries, "q_num_heads"), keys = present(kKeys, kPastKeys),
             values = present(kValues, kPastValues);
  const auto for_each_query_head = [&](Expr x) {
    if (x.dim(1) == 1 || x.size(1).same_as(queries.size(1))) return x;
    return gather(x, 1, floor_div(iota(args.builder(), queries.size(1)), queries.size(1) / x.size(1)));
  };
  const Expr scale =
      args.has("scale") ? Term(args.real("scale")).like(queries) : rsqrt(Term(queries.size(3)).like(queries));
  const double cap = real(args, "softcap", 0);
  Exprs stages{batch_matmul(queries, for_each_query_head(keys), true) * scale};
  stages.push_back(stages.back() + offsets_of(args, queries, keys));
  stages.push_back(cap == 0 ? stages.back() : tanh(stages.back() / cap) * cap);
  stages.push_back(softmax(stages.back(), -1));
  const Expr heads = batch_matmul(cast(stages.back(), values.dtype()), for_each_query_head(values));
  return {as_result(args, heads), keys, values, stages.at(integer(args, "qk_matmul_output_mode", 0))};
}

Expr rotary(Arguments& args) {
  const Expr x = by_head(args, 0, "num_heads");
  const auto table = [&](std::size_t slot) {
    return unsqueeze(has(args, 3) ? gather(computed(args, slot), 0, given(args, 3)) : computed(args, slot), 1);
  };
  const Expr cosines = table(1), sines = table(2);
  const Size depth = integer(args, "rotary_embedding_dim", 0) == 0 ? x.size(3) : args.size("rotary_embedding_dim");
  const bool interleaved = args.flag("interleaved");
  const Expr first = interleaved ? slice(x, 3, 0, depth, 2) : slice(x, 3, 0, depth / 2);
  const Expr second = interleaved ? slice(x, 3, 1, depth, 2) : slice(x, 3, depth / 2, depth);
  const Exprs parts{first * cosines - second * sines, first * sines + second * cosines};
  const Expr turned = interleaved ? flatten(stack(parts, 4), 3, 5) : concatenate(parts, 3);
  return as_result(args, concatenate({turned, slice(x, 3, depth)}, 3));
}

}  // namespace

void add_layers(Lowerings& table) {
  table.add("MatMul", [](Arguments& a) { return matmul(computed(a, 0), computed(a, 1)); });
  table.add("MatMulInteger", integer_product);
  table.add("Gemm", gemm);
  table.add("Einsum", einsum);
  table.add("Det", [](Arguments& a) { return lower_as(a, "aten.linalg_det.default", {{"A", computed(a)}}, {})[0]; });
  table.add("Attention", attention);
  table.add("RotaryEmbedding", rotary);
}

}  // namespace circlet::converter::from_onnx

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/products.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

// Repeats each head of a key or value for all the query heads of its group.
Tensor with_heads(const Tensor& tensor, const Tensor& query) {
  if (tensor.rank() < 3 || query.rank() < 3) return tensor;
  const std::int64_t own = tensor.shape()[tensor.rank() - 3], wanted = query.shape()[query.rank() - 3];
  if (own == wanted || own <= 1) return tensor;
  require(wanted % own == 0, "{} query heads cannot share {} heads", wanted, own);
  return taken_along(tensor, tensor.rank() - 3, offsets_of({own, wanted / own}, {1, 0}));
}

// One matrix of a tensor whose leading axes broadcast to `batch`.
Tensor matrix_at(const Tensor& tensor, const Shape& batch, std::int64_t position) {
  Tensor result = expanded(tensor, joined(batch, part_of(tensor.shape(), tensor.rank() - 2, tensor.rank())));
  for (std::size_t axis = batch.size(); axis-- > 0; position /= batch[axis])
    result = selected(result, axis, position % batch[axis]);
  return result;
}

// softmax(query * key^T * scale + mask) * value, and the logarithm of each softmax's divisor.
Tensors attention(const Arguments& args) {
  if (args.exact_real("dropout_p") != 0) fail(ErrorKind::Unsupported, "attention with dropout is random");
  Tensor query = args.tensor("query"), key = args.tensor("key"), value = args.tensor("value");
  for (const Tensor* operand : {&query, &key, &value}) require_rank(*operand, 2, SIZE_MAX, "query, key and value");
  const DType dtype = floating_type(query.dtype());
  // PyTorch keeps the scores of half-precision operands in float32, so no step here may round to their type.
  const auto plain = [&](const Tensor& operand) { return converted(operand, dtype).cast(DType::Float64); };
  query = plain(query);
  key = with_heads(plain(key), query);
  value = with_heads(plain(value), query);
  Tensor mask = args.has("attn_mask") ? with_rank(args.tensor("attn_mask"), 2) : Tensor();
  if (mask.defined() && !is_floating(mask.dtype())) mask = where(mask, Term::real(0), Term::real(-HUGE_VAL));

  Shape batch;
  for (const Tensor* operand : {&query, &key, &value, &mask}) {
    if (operand->defined()) batch = broadcast_shapes(batch, part_of(operand->shape(), 0, operand->rank() - 2));
  }
  const std::int64_t queries = query.shape()[query.rank() - 2], keys = key.shape()[key.rank() - 2];
  const auto features = static_cast<double>(query.shape().back());
  const double scale =
      round_to(scalar_type(dtype), args.has("scale") ? args.exact_real("scale") : 1 / std::sqrt(features));
  const bool is_causal = args.flag("is_causal"), wants_divisors = args.call().node().outputs.size() > 1;
  const Tensor result = Tensor::wide(dtype, joined(batch, {queries, value.shape().back()}));
  Tensor divisors = Tensor::wide(scalar_type(dtype), joined(batch, {queries}));

  constexpr std::int64_t kBlock = 128;  // queries at a time, so that the scores stay in cache
  const std::int64_t blocks = (queries + kBlock - 1) / kBlock;
  args.parallel().for_each(static_cast<std::size_t>(element_count(batch) * blocks), [&](std::size_t task, std::size_t) {
    const std::int64_t head = static_cast<std::int64_t>(task) / blocks,
                       first = static_cast<std::int64_t>(task) % blocks * kBlock;
    const std::int64_t count = std::min(kBlock, queries - first);
    const auto block_of = [&](const Tensor& matrix) { return narrowed(matrix, 0, first, count); };
    Tensor scores =
        linear(block_of(matrix_at(query, batch, head)), matrix_at(key, batch, head), {}, Parallel::serial());
    for (double& score : scores.mutable_values<double>()) score *= scale;
    if (mask.defined()) scores = add(scores, block_of(expanded(matrix_at(mask, batch, head), {queries, keys})));
    for (std::int64_t i = 0; i < count; ++i) {
      const std::span<double> row = scores.mutable_values<double>().subspan(i * keys, keys);
      if (is_causal) std::fill(row.begin() + std::min(keys, first + i + 1), row.end(), -HUGE_VAL);
      if (wants_divisors) divisors.set_real(head * queries + first + i, log_sum_exp(row));
      softmax_of(row, row, /*zero_if_masked=*/true);
    }
    block_of(matrix_at(result, batch, head)).assign(matmul(scores, matrix_at(value, batch, head), Parallel::serial()));
  });
  args.note_terms(std::max(keys, query.shape().back()));
  return wants_divisors ? Tensors{result, divisors} : Tensors{result};
}

}  // namespace

void add_attention(Registry& registry) {
  registry.add("scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu",
               {Numerics::Sums, Form::Attends}, attention);
}

}  // namespace circlet::aten

// Attention and rotary embeddings.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

enum Slot { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };

// [batch, heads, length, depth], which an operand of rank 3 holds as [batch, length, heads * depth].
Shape shape_by_head(const Arguments& args, std::size_t slot, const char* heads_attribute) {
  const Shape& shape = args.shape(slot);
  args.require_rank(slot, 3, 4);
  if (shape.size() == 4) return shape;
  const Whole heads = args.integer(heads_attribute);
  require(heads > 0 && (is_open(shape[2]) || shape[2] % heads == 0), "operand {} has no {} heads", slot, heads);
  return {shape[0], heads, shape[1], is_open(shape[2]) ? kDynamic : shape[2] / heads};
}

Tensor by_head(const Arguments& args, std::size_t slot, const char* heads_attribute) {
  const Shape shape = shape_by_head(args, slot, heads_attribute);
  return args.rank(slot) == 4 ? args[slot]
                              : moved_axis(args[slot].reshaped({shape[0], shape[2], shape[1], shape[3]}), 2, 1);
}

Tensor as_result(const Arguments& args, const Tensor& heads) {
  return (args.rank() == 4 ? heads : moved_axis(heads, 1, 2)).reshaped(args.result().shape);
}

Shape with_past(const Arguments& args, std::size_t slot, std::size_t past) {
  const Shape shape = shape_by_head(args, slot, "kv_num_heads");
  args.require_floating(slot);
  args.require_same_dtype({slot, past});
  args.require_shape(past, with_size(shape, 2, kDynamic));
  if (!args.has(past)) return shape;
  return with_size(shape, 2, is_open(shape[2]) ? kDynamic : plus(args.shape(past)[2], shape[2]));
}

Types attention_types(const Arguments& args) {
  const Shape q = shape_by_head(args, kQueries, "q_num_heads");
  const Shape k = with_past(args, kKeys, kPastKeys), v = with_past(args, kValues, kPastValues);
  args.require_same_dtype({kQueries, kKeys});
  require(may_equal(with_size(k, 3, v[3]), v) && may_equal({q[0], q[3]}, {k[0], k[3]}) &&
              (is_open(q[1]) || is_open(k[1]) || (k[1] > 0 && q[1] % k[1] == 0)),
          "its queries, keys and values do not fit each other");
  const Shape scores = with_size(q, 3, k[2]);
  if (args.has(kMask)) {
    args.require_rank(kMask, 1, 4);
    require_broadcasts_to(with_size(args.shape(kMask), args.rank(kMask) - 1, 1), scores);
    require(is_open(k[2]) || args.shape(kMask).back() <= k[2], "its mask is longer than its keys");
  }
  args.require_indices(kKeyCounts);
  args.require_shape(kKeyCounts, {q[0]});
  const Whole mode = args.integer("qk_matmul_output_mode", 0);
  require(mode >= 0 && mode <= 3, "its qk_matmul_output_mode is unknown");
  const Shape result = args.rank() == 4 ? with_size(q, 3, v[3]) : Shape{q[0], q[2], times(q[1], v[3])};
  return {{args.dtype(), result}, {args.dtype(), k}, {args.dtype(kValues), v}, {args.dtype(), scores}};
}

// Keys beyond the end of the mask are hidden.
Tensor masked(const Arguments& args, Tensor scores) {
  const Shape shape = scores.shape();
  if (args.has(kMask)) {
    const bool is_bool = args.dtype(kMask) == DType::Bool;
    const Tensor given = map(args[kMask], [=](double x) { return !is_bool ? x : x != 0 ? 0 : -kInfinity; });
    const int last = args.rank(kMask) - 1;
    const Tensor rest =
        broadcast_to(number(-kInfinity), with_size(given.shape(), last, shape[3] - given.shape()[last]));
    scores = scores + concatenated({given, rest}, last);
  }
  const bool is_causal = args.flag("is_causal");
  const Whole past = args.has(kPastKeys) ? args.shape(kPastKeys)[2] : 0;
  for (Whole row = 0; row * shape[3] < scores.size(); ++row) {
    Whole seen = is_causal ? row % shape[2] + past + 1 : shape[3];
    if (args.has(kKeyCounts)) seen = std::clamp<Whole>(args[kKeyCounts].integer(row / shape[2] / shape[1]), 0, seen);
    for (Whole key = seen; key < shape[3]; ++key) reals_of(scores)[row * shape[3] + key] -= kInfinity;
  }
  return scores;
}

Tensors attention(const Arguments& args) {
  const auto present = [&](std::size_t slot, std::size_t past) {
    const Tensor own = by_head(args, slot, "kv_num_heads");
    return concatenated(args.has(past) ? Tensors{args[past], own} : Tensors{own}, 2);
  };
  const Tensor queries = by_head(args, kQueries, "q_num_heads");
  const Tensor keys = present(kKeys, kPastKeys), values = present(kValues, kPastValues);
  const Shape &q = queries.shape(), &k = keys.shape();
  args.note_terms(std::max(q[3], k[2]));
  // The query heads of one group read the same keys, so they are rows of one matrix.
  const auto grouped = [&](const Tensor& x) { return x.reshaped({q[0], k[1], q[1] / k[1] * q[2], x.shape()[3]}); };
  const double scale = args.has_attribute("scale") ? args.real("scale", 1) : 1 / std::sqrt(static_cast<double>(q[3]));
  const double cap = args.real("softcap", 0);

  Tensors stages{
      matrix_product(grouped(queries), moved_axis(keys, 2, 3), args.parallel()).reshaped(with_size(q, 3, k[2])) *
      number(scale)};
  stages.push_back(masked(args, stages.back().clone()));
  stages.push_back(cap == 0 ? stages.back() : map(stages.back(), [=](double x) { return cap * std::tanh(x / cap); }));
  stages.push_back(softmax(stages.back(), 3));
  const Tensor heads = matrix_product(grouped(stages.back()), values, args.parallel());
  return {as_result(args, heads.reshaped(with_size(q, 3, values.shape()[3]))), keys, values,
          stages[args.integer("qk_matmul_output_mode", 0)]};
}

Whole rotated_depth(const Arguments& args) {
  const Whole depth = shape_by_head(args, 0, "num_heads")[3], given = args.integer("rotary_embedding_dim", 0);
  require(given >= 0 && (is_open(depth) || given <= depth), "it cannot rotate {} of {} elements", given, depth);
  return given == 0 ? depth : given;
}

TensorType rotary_type(const Arguments& args) {
  const Shape x = shape_by_head(args, 0, "num_heads");
  const Whole depth = rotated_depth(args), half = is_open(depth) ? kDynamic : depth / 2;
  require(is_open(depth) || depth % 2 == 0, "it cannot rotate an odd number of elements");
  args.require_same_dtype({0, 1, 2});
  args.require_indices(3);
  args.require_rank(3, 2, 2);
  for (const std::size_t slot : {1, 2}) {
    args.require_shape(slot, args.has(3) ? Shape{kDynamic, half} : Shape{kDynamic, kDynamic, half});
    require_broadcasts_to(part_of(args.shape(args.has(3) ? 3 : slot), 0, 2), {x[0], x[2]});
  }
  return same_floating_type(args);
}

Tensor rotary(const Arguments& args) {
  const auto at_positions = [&](const Tensor& table) {
    if (!args.has(3)) return unsqueezed(table, 1);
    const auto checked = [&](Whole position, Whole) { return checked_index(position, table.shape()[0]); };
    return unsqueezed(gathered(table, 0, zip_integers(args[3], args[3], checked)), 1);
  };
  const Tensor cosines = at_positions(args[1]), sines = at_positions(args[2]);
  const Tensor x = by_head(args, 0, "num_heads").widened().clone();
  const Whole half = rotated_depth(args) / 2;
  const bool interleaved = args.flag("interleaved");
  Tensor first = sliced(x, 3, 0, half, interleaved ? 2 : 1);
  Tensor second = interleaved ? sliced(x, 3, 1, half, 2) : sliced(x, 3, half, half);
  const Tensor real = first * cosines - second * sines, imaginary = first * sines + second * cosines;
  first.assign(real);
  second.assign(imaginary);
  return as_result(args, x);
}

bool has_no_past(const Node& node) { return node.inputs.size() <= kPastKeys && node.outputs.size() == 1; }

}  // namespace

void add_attention(Operators& table) {
  table["Attention"] = {7, "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
                        Traits(Numerics::Sums, Form::Attends).only_if(has_no_past), attention_types, attention};
  table["RotaryEmbedding"] = {4, "interleaved num_heads rotary_embedding_dim", Numerics::Sums, rotary_type, rotary};
}

}  // namespace circlet::onnx

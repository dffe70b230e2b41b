// ATTENTION is Hugging Face's LlamaAttention with a cache of keys and values. The caches are read and not written.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

enum Slot : std::size_t {
  kHidden,  // [batch, tokens, features]
  kQueryWeights,
  kKeyWeights,
  kValueWeights,
  kOutputWeights,
  kCosines,  // [batch, tokens, depth]
  kSines,
  kMask,  // [batch, heads, tokens, places], added to the scores
  kPastKeys,
  kPastValues,
  kPlaces,  // [tokens]
};

// TICO writes the caches as [batch, heads, places, depth], and ONE's tools turn them to [batch, places, heads, depth].
// The first kind grows by the new tokens if the mask outreaches it. Otherwise they take the places that kPlaces names.
struct Cache {
  Cache(const Shape& shape, Long shared_heads, Long tokens, Long mask_length) : heads(shared_heads) {
    // Where both readings fit, it is ONE's if onert could run it, which reads whole blocks of 32 places.
    const bool is_ones = shape[2] == heads && (shape[1] != heads || (heads % 32 == 0 && mask_length <= heads));
    require(is_ones || shape[1] == heads, "the cache {} does not have the {} heads of the keys' weights",
            shape_text(shape), heads);
    has_heads_first = !is_ones;
    length = shape[is_ones ? 1 : 2];
    grows = has_heads_first && mask_length > length;
    visible = grows ? length + tokens : std::min(length, mask_length);
    require(mask_length >= visible, "the mask covers {} places, but there are {} past and {} new tokens", mask_length,
            length, tokens);
  }

  Long row(Long batch, Long head, Long place) const {
    return has_heads_first ? (batch * heads + head) * length + place : (batch * length + place) * heads + head;
  }

  Long heads, length = 0, visible = 0;
  bool has_heads_first = true, grows = false;
};

void require_broadcast(const Operands& operands, Slot slot, const Shape& shape) {
  same_shape(shape, broadcast_shape(shape, operands.shape(slot, shape.size())));
}

TensorType attention_rule(const Operands& operands) {
  require(operands.count() == kPlaces + 1, "there must be {} operands, not {}", kPlaces + 1, operands.count());
  for (std::size_t slot = kHidden; slot < kPlaces; ++slot) operands.require_floating(slot);
  operands.require_integer(kPlaces);
  const Shape &x = operands.shape(kHidden, 3), &mask = operands.shape(kMask, 4);
  const Shape past = same_shape(operands.shape(kPastKeys, 4), operands.shape(kPastValues, 4));
  const Shape shared = same_shape(operands.shape(kKeyWeights, 2), operands.shape(kValueWeights, 2));
  const Shape &query = operands.shape(kQueryWeights, 2), &output = operands.shape(kOutputWeights, 2);
  const Long depth = same_size(past[3], operands.shape(kCosines, 3)[2], "the depths of the cache and the cosines");
  exact_quotient(depth, 2);
  const Long heads = exact_quotient(query[0], depth), shared_heads = exact_quotient(shared[0], depth);
  exact_quotient(heads, shared_heads);
  for (const Long features : {query[1], shared[1]})
    same_size(x[2], features, "the features of the operand and weights");
  same_size(query[0], output[1], "the sizes of the queries and of the output's weights");
  same_size(x[0], past[0], "the batches of the operand and the cache");
  same_shape(operands.shape(kCosines), operands.shape(kSines));
  require_broadcast(operands, kCosines, {x[0], x[1], depth});
  require_broadcast(operands, kMask, {x[0], heads, x[1], mask[3]});
  same_size(x[1], operands.shape(kPlaces, 1)[0], "the numbers of tokens and of their places");
  if (std::min({past[1], past[2], shared_heads, x[1], mask[3]}) != kDynamic) Cache(past, shared_heads, x[1], mask[3]);
  return {operands.dtype(kHidden), {x[0], x[1], output[0]}};
}

// `rows` rows of x times the transpose of the operand in `slot`.
void project(const Call& call, const double* x, Long rows, Slot slot, double* y) {
  const Long outputs = call.input(slot).shape()[0], inputs = call.input(slot).shape()[1];
  const Matrices weights(call.input(slot));
  dense_product({x, rows, inputs, inputs}, weights.at(0, outputs, inputs, inputs).transposed(), y, outputs,
                DenseUpdate::Overwrite, call.parallel());
}

// [batch, tokens, heads, depth]. Queries and keys are rotated, channel i with channel i + depth / 2.
Result<double> heads_of(const Call& call, Slot slot, Long depth) {
  const Shape& x = call.input(kHidden).shape();
  const Long width = call.input(slot).shape()[0], half = depth / 2;
  Result<double> y({DType::Float64, {x[0], x[1], width}});
  project(call, Reals(call.input(kHidden)).data(), x[0] * x[1], slot, y.data());
  if (slot == kValueWeights) return y;
  const Reals cosine(broadcast(call.input(kCosines), {x[0], x[1], depth}));
  const Reals sine(broadcast(call.input(kSines), {x[0], x[1], depth}));
  for (Long head = 0; head < y.size(); head += depth) {
    for (Long i = 0, at = head / width * depth; i < half; ++i, ++at) {
      const double first = y[head + i], second = y[head + half + i];
      y[head + i] = first * cosine[at] - second * sine[at];
      y[head + half + i] = second * cosine[at + half] + first * sine[at + half];
    }
  }
  return y;
}

// For each visible place: the new token that takes it, or kOutside.
Integers new_tokens(const Call& call, const Cache& cache) {
  const Integers places = call.input(kPlaces).to_integers();
  Integers tokens(static_cast<std::size_t>(cache.visible), kOutside);
  for (Long token = 0; token < std::ssize(places); ++token) {
    const Long place = cache.grows ? cache.length + token : places[static_cast<std::size_t>(token)];
    if (place < 0 || place >= cache.visible)
      fail(ErrorKind::Undefined, "a token's place in the cache is {}, but there are {}", place, cache.visible);
    tokens[static_cast<std::size_t>(place)] = token;
  }
  return tokens;
}

Tensor attention(Call& call, const TensorType& type) {
  const Long batches = type.shape[0], tokens = type.shape[1], depth = call.input(kPastKeys).shape()[3];
  const Long heads = call.input(kQueryWeights).shape()[0] / depth, mask_length = call.input(kMask).shape()[3];
  const Cache cache(call.input(kPastKeys).shape(), call.input(kKeyWeights).shape()[0] / depth, tokens, mask_length);
  const Integers taken_by = new_tokens(call, cache);
  Result<double> queries = heads_of(call, kQueryWeights, depth), keys = heads_of(call, kKeyWeights, depth),
                 values = heads_of(call, kValueWeights, depth);
  const Reals past_keys(call.input(kPastKeys)), past_values(call.input(kPastValues));
  const Reals mask(broadcast(call.input(kMask), {batches, heads, tokens, mask_length}));
  const double scale = round_to(DType::Float32, 1 / std::sqrt(static_cast<double>(depth)));

  std::vector<double> mixed(static_cast<std::size_t>(queries.size())), scores(taken_by.size());
  for (Long row = 0; row < batches * tokens * heads; ++row) {
    const Long head = row % heads, token = row / heads % tokens, batch = row / heads / tokens;
    const Long shared = head / (heads / cache.heads);
    const auto at = [&](const Reals& past, Result<double>& fresh, std::size_t place) {
      if (taken_by[place] == kOutside) return past.data() + cache.row(batch, shared, static_cast<Long>(place)) * depth;
      return static_cast<const double*>(&fresh[((batch * tokens + taken_by[place]) * cache.heads + shared) * depth]);
    };
    const double *query = &queries[row * depth],
                 *offsets = mask.data() + ((batch * heads + head) * tokens + token) * mask_length;
    for (std::size_t place = 0; place < scores.size(); ++place)
      scores[place] =
          std::inner_product(query, query + depth, at(past_keys, keys, place), 0.0) * scale + offsets[place];
    const double peak = *std::max_element(scores.begin(), scores.end());
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - peak);
    for (std::size_t place = 0; place < scores.size(); ++place) {
      const double* value = at(past_values, values, place);
      for (Long i = 0; i < depth; ++i)
        mixed[static_cast<std::size_t>(row * depth + i)] += scores[place] / total * value[i];
    }
  }
  Result<double> y(type);
  project(call, mixed.data(), batches * tokens, kOutputWeights, y.data());
  call.note_terms(call.input(kHidden).shape()[2] + cache.visible + heads * depth);
  return y.finish();
}

}  // namespace

void define_attention(Definitions& d) { d.add("ATTENTION", attention_rule, attention); }

}  // namespace circlet::circle

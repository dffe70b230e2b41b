// circle_custom.attention, which PyTorch cannot run. It stands for Hugging Face's LlamaAttention with a cache.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/products.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

// The projection as [batch, heads, tokens, depth].
Tensor heads_of(const Arguments& args, std::string_view weights) {
  const Tensor all = linear(args.self(), args.tensor(weights), {}, args.parallel());
  return transposed(reshaped(all, {all.shape()[0], all.shape()[1], -1, args.tensor("past_key").shape()[3]}), 1, 2);
}

Tensor rotated(const Arguments& args, const Tensor& x) {
  const std::int64_t half = x.shape()[3] / 2;
  const Tensor turned =
      concatenated({multiply(narrowed(x, 3, half, half), Term::real(-1)), narrowed(x, 3, 0, half)}, 3);
  return add(multiply(x, unsqueezed(args.tensor("position_cos"), 1)),
             multiply(turned, unsqueezed(args.tensor("position_sin"), 1)));
}

// A cache that the mask outreaches is a dynamic one, which grows. In a static one the tokens replace what was there.
Tensor updated(const Arguments& args, const Tensor& past, const Tensor& fresh) {
  const std::int64_t length = past.shape()[2], visible = args.tensor("attention_mask").shape()[3];
  require(
      past.shape()[0] == fresh.shape()[0] && past.shape()[1] == fresh.shape()[1] && past.shape()[3] == fresh.shape()[3],
      "a cache of shape {} cannot take {}", shape_text(past.shape()), shape_text(fresh.shape()));
  if (visible > length) return concatenated({past, fresh}, 2);
  const std::vector<std::int64_t> places = args.tensor("cache_position").to_integers();
  require(std::ssize(places) == fresh.shape()[2], "there are {} positions for {} tokens", places.size(),
          fresh.shape()[2]);
  const Tensor cache = writable_copy(narrowed(past, 2, 0, visible));
  for (std::int64_t token = 0; token < fresh.shape()[2]; ++token) {
    const std::int64_t place = places[static_cast<std::size_t>(token)];
    if (place < 0 || place >= visible)
      fail(ErrorKind::Undefined, "cache_position is {}, but the cache has {} places", place, visible);
    selected(cache, 2, place).assign(selected(fresh, 2, token));
  }
  return cache;
}

Tensor cached_attention(const Arguments& args) {
  for (const char* name : {"hidden_states", "position_cos", "position_sin"})
    require_rank(args.tensor(name), 3, 3, name);
  for (const char* name : {"wq", "wk", "wv", "wo"}) require_rank(args.tensor(name), 2, 2, name);
  for (const char* name : {"attention_mask", "past_key", "past_value"}) require_rank(args.tensor(name), 4, 4, name);
  const Tensor mask = args.tensor("attention_mask");
  require(is_floating(mask.dtype()), "attention_mask is added to the scores, so it must be floating");
  const std::int64_t depth = args.tensor("past_key").shape()[3];
  require(depth > 0 && depth % 2 == 0, "heads of depth {} cannot be rotated", depth);

  const Tensor query = rotated(args, heads_of(args, "wq"));
  const Tensor key = updated(args, args.tensor("past_key"), rotated(args, heads_of(args, "wk")));
  const Tensor value = updated(args, args.tensor("past_value"), heads_of(args, "wv"));
  const std::int64_t heads = query.shape()[1], shared = key.shape()[1], places = key.shape()[2];
  require(shared > 0 && heads % shared == 0 && value.shape() == key.shape() && places <= mask.shape()[3],
          "{} query heads do not fit the keys {}, the values {} and the mask {}", heads, shape_text(key.shape()),
          shape_text(value.shape()), shape_text(mask.shape()));
  const std::vector<std::int64_t> groups = offsets_of({shared, heads / shared}, {1, 0});
  const Tensor products = matmul(query, transposed(taken_along(key, 1, groups), 2, 3), args.parallel());
  const Tensor scores =
      add(multiply(products, Term::real(1 / std::sqrt(static_cast<double>(depth)))), narrowed(mask, 3, 0, places));
  const Tensor shares = map_lanes<double>(Lanes(scores, {3}), query.dtype(), [](auto row, auto result) {
    softmax_of(row, result, /*zero_if_masked=*/false);
  });
  const Tensor mixed = transposed(matmul(shares, taken_along(value, 1, groups), args.parallel()), 1, 2);
  args.note_terms(args.self().shape()[2] + places + heads * depth);
  return linear(reshaped(mixed, {mixed.shape()[0], mixed.shape()[1], heads * depth}), args.tensor("wo"), {},
                args.parallel());
}

}  // namespace

void add_cached_attention(Registry& registry) {
  registry.add("circle_custom.attention", Numerics::Sums, cached_attention);
}

}  // namespace circlet::aten

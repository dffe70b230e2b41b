// The backward operators of norms and embeddings. Those of convolutions and pools stand beside their forward ones.
#include "kernels/reference/aten/gradients.h"

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/indexing.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

// For an input that is normalized over `inner`, and parameters that are shared over `shared`.
Tensors norm_gradients(const Arguments& args, const Tensor& gradient, const Tensor& input, const Tensor& weight,
                       const Axes& inner, const Axes& shared) {
  Shape statistics = input.shape();
  std::int64_t count = 1;
  for (const std::size_t axis : inner) count *= std::exchange(statistics[axis], 1);
  args.note_terms(std::max(count, element_count(statistics)));
  const Tensor factor = reshaped(args.tensor("rstd"), statistics);
  const Tensor normal = multiply(subtract(input, reshaped(args.tensor("mean"), statistics)), factor);
  const Tensor inward = weight.defined() ? multiply(gradient, weight) : gradient;
  const auto average = [&](const Tensor& x) { return divide(summed(x, inner, true), Term::integer(count)); };
  const Tensor spread = add(average(inward), multiply(normal, average(multiply(inward, normal))));
  Tensors results{multiply(subtract(inward, spread), factor), summed(multiply(gradient, normal), shared),
                  summed(gradient, shared)};
  for (Tensor& result : results) result = converted(result, input.dtype());
  return results;
}

Tensors layer_norm_backward(const Arguments& args) {
  const Tensor input = args.tensor("input");
  const std::size_t count = args.integers("normalized_shape").size();
  require_rank(input, count, SIZE_MAX, "input");
  const std::size_t first = input.rank() - count;
  return asked_for(args,
                   norm_gradients(args, expanded(args.self(), input.shape()), input, args.optional_tensor("weight"),
                                  axis_range(first, input.rank()), axis_range(0, first)));
}

Tensors group_norm_backward(const Arguments& args) {
  const std::int64_t groups = args.integer("group"), channels = args.integer("C");
  require(groups > 0 && channels % groups == 0, "{} channels do not make {} groups", channels, groups);
  const Shape shape{args.integer("N"), groups, channels / groups, args.integer("HxW")};
  const Tensor weight = args.has("weight") ? reshaped(args.tensor("weight"), {groups, shape[2], 1}) : Tensor();
  const Tensors all =
      norm_gradients(args, reshaped(args.self(), shape), reshaped(args.tensor("input"), shape), weight, {2, 3}, {0, 3});
  return asked_for(args, {reshaped(all[0], args.tensor("input").shape()), reshaped(all[1], {channels}),
                          reshaped(all[2], {channels})});
}

Tensor embedding_backward(const Arguments& args) {
  require_rank(args.self(), 1, SIZE_MAX, "grad_output");
  const std::int64_t rows = args.integer("num_weights"), width = args.self().shape().back();
  const std::vector<std::int64_t> indices =
      checked_indices(args.tensor("indices"), "indices", 0, rows, Negative::Refused);
  const Tensor gradients = reshaped(args.self(), {std::ssize(indices), width});
  const Tensor result = Tensor::wide(gradients.dtype(), {rows, width});
  std::map<std::int64_t, std::int64_t> counts;
  for (const std::int64_t index : indices) args.note_terms(std::max(args.call().terms(), ++counts[index]));
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] == args.integer("padding_idx")) continue;
    const std::int64_t sharers = args.flag("scale_grad_by_freq") ? counts[indices[i]] : 1;
    Tensor row = selected(result, 0, indices[i]);
    row.assign(add(row, divide(selected(gradients, 0, i), Term::integer(sharers))));
  }
  return result;
}

}  // namespace

Tensors asked_for(const Arguments& args, const Tensors& gradients) {
  if (args.call().node().outputs.size() == gradients.size()) return gradients;
  const Shape mask = args.per_axis("output_mask", gradients.size(), {});
  Tensors results;
  for (std::size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] != 0) results.push_back(gradients[i]);
  }
  return results;
}

void add_gradients(Registry& registry) {
  registry.add("native_layer_norm_backward", Numerics::Sums, layer_norm_backward);
  registry.add("native_group_norm_backward", Numerics::Sums, group_norm_backward);
  registry.add("embedding_dense_backward", Numerics::Sums, embedding_backward);
}

}  // namespace circlet::aten

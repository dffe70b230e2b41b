#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

// The p-norm along the last axis.
Tensor length_of(const Arguments& args, const Tensor& differences) {
  if (differences.rank() == 0) return vector_norm(differences, {}, args.real("p"), false);
  args.note_terms(differences.shape().back());
  return vector_norm(differences, {differences.rank() - 1}, args.real("p"), args.flag("keepdim"));
}

// A row of the first operand at a time, since all the differences at once could fill the memory.
Tensor all_distances(const Arguments& args, const Tensor& a, const Tensor& b) {
  require_rank(a, 2, SIZE_MAX, "x1");
  require_rank(b, 2, SIZE_MAX, "x2");
  const Shape batch = broadcast_shapes(part_of(a.shape(), 0, a.rank() - 2), part_of(b.shape(), 0, b.rank() - 2));
  const std::int64_t rows = a.shape()[a.rank() - 2];
  const Tensor result = Tensor::wide(floating_type(a.dtype()), joined(batch, {rows, b.shape()[b.rank() - 2]})),
               others = b.widened();
  for (std::int64_t row = 0; row < rows && result.size() > 0; ++row) {
    selected(result, batch.size(), row).assign(length_of(args, subtract(narrowed(a, a.rank() - 2, row, 1), others)));
  }
  return result;
}

Tensor pdist(const Arguments& args) {
  require_rank(args.self(), 2, 2, "self");
  const Tensor all = all_distances(args, args.self(), args.self());
  const std::int64_t count = all.shape()[0];
  Tensors rows{Tensor::wide(all.dtype(), {0})};
  for (std::int64_t row = 0; row < count; ++row)
    rows.push_back(narrowed(selected(all, 0, row), 0, row + 1, count - row - 1));
  return concatenated(rows, 0);
}

Tensor cosine_similarity(const Arguments& args) {
  const Shape shape = broadcast_shapes(args.self().shape(), args.tensor("x2").shape());
  const Axes axes = single_axis(args, shape.size());
  const auto unit = [&](const Tensor& given) {
    const Tensor x = expanded(given, shape);
    return divide(x, maximum(vector_norm(x, axes, 2, true), args.term("eps")));
  };
  args.note_terms(axes.empty() ? 1 : shape[axes[0]]);
  return summed(multiply(unit(args.self()), unit(args.tensor("x2"))), axes);
}

}  // namespace

void add_distances(Registry& registry) {
  registry.add("cdist _cdist_forward", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL),
               [](const Arguments& args) { return all_distances(args, args.self(), args.tensor("x2")); });
  registry.add("pdist _pdist_forward", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL), pdist);
  registry.add("pairwise_distance", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL), [](const Arguments& args) {
    return length_of(args, add(subtract(args.self(), args.tensor("x2")), args.term("eps")));
  });
  registry.add("dist", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL), [](const Arguments& args) {
    const Tensor differences = subtract(args.term(0), args.term(1));
    return length_of(args, reshaped(differences, {differences.size()}));
  });
  registry.add("cosine_similarity", Traits(Numerics::Sums, Form::Other).within(-1, 1), cosine_similarity);
}

}  // namespace circlet::aten

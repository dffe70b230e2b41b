#include "converter/expression/indexing.h"
#include "converter/lower/delegate.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr length_of(Arguments& args, Expr difference) {
  return norm_over(difference, axis_range(std::max(difference.rank() - 1, 0), difference.rank()), args.real("p"),
                   args.flag("keepdim"));
}

// From the differences themselves: the product form that `compute_mode` can ask for only loses precision.
Expr cdist(Arguments& args) {
  args.ignore({"compute_mode"});
  return length_of(args, unsqueeze(args.operand("x1"), -2) - unsqueeze(args.operand("x2"), -3));
}

Expr pdist(Arguments& args) {
  const Expr x = args.self();
  const std::int64_t rows = x.size(0).value();
  if (rows > 4096) refuse("the pairs of {} rows are too many to list", rows);
  Integers firsts, seconds;
  for (std::int64_t first = 0; first < rows; ++first) {
    firsts.insert(firsts.end(), rows - first - 1, first);
    for (std::int64_t second = first + 1; second < rows; ++second) seconds.push_back(second);
  }
  return length_of(args,
                   gather(x, 0, args.builder().integers(firsts)) - gather(x, 0, args.builder().integers(seconds)));
}

Expr cosine_similarity(Arguments& args) {
  const Expr a = args.operand("x1"), b = args.operand("x2");
  const Sizes sizes = broadcast_sizes(a.sizes(), b.sizes());
  const Axes axes = args.axes("dim", static_cast<int>(sizes.size()));
  const auto direction = [&](Expr x) {
    x = broadcast_to(x, sizes);
    return x / maximum(norm_over(x, axes, 2, true), args.real("eps"));
  };
  return sum(direction(a) * direction(b), axes);
}

Expr cross(Arguments& args) {
  const int rank = static_cast<int>(args.result().shape.size());
  const Expr a = with_rank(args.self(), rank), b = with_rank(args.operand("other"), rank);
  int axis = args.has("dim") ? args.axis("dim", rank) : 0;
  while (!args.has("dim") && a.dim(axis) != 3) ++axis;
  const auto turned = [&](Expr x, const Integers& order) { return gather(x, axis, args.builder().integers(order)); };
  return turned(a, {1, 2, 0}) * turned(b, {2, 0, 1}) - turned(a, {2, 0, 1}) * turned(b, {1, 2, 0});
}

Expr renorm(Arguments& args) {
  const Expr x = args.self();
  Axes others = axis_range(0, x.rank());
  std::erase(others, args.axis("dim", x.rank()));
  const Expr norms = norm_over(x, others, args.real("p"), true);
  return x * select(norms > args.real("maxnorm"), args.real("maxnorm") / (norms + 1e-7), 1);
}

Expr embedding_renorm(Arguments& args) {
  const Expr table = args.self(), norms = norm_over(table, {1}, args.real("norm_type"));
  const Expr rows = wrap_indices(flatten(args.tensor("indices")), table.size(0));
  const auto all = [&](int value, Expr like) { return broadcast_to(Term(value).like(table), like.sizes()); };
  const Expr is_read = scatter_slices(all(0, norms), 0, rows, all(1, rows), Combine::Add) > 0;
  const double longest = args.real("max_norm");
  return table * unsqueeze(select(is_read & (norms > longest), longest / (norms + 1e-7), 1), 1);
}

}  // namespace

void add_distances(Lowerings& table) {
  table.add("cdist _cdist_forward", cdist);
  table.add("pdist _pdist_forward", pdist);
  table.add("pairwise_distance",
            [](Arguments& a) { return length_of(a, a.operand("x1") - a.operand("x2") + a.real("eps")); });
  table.add("dist", [](Arguments& a) { return length_of(a, flatten(a.self() - a.operand("other"))); });
  table.add("cosine_similarity", cosine_similarity);
  table.add("cross linalg_cross", cross);
  table.add("renorm", renorm);
  table.add("embedding_renorm", embedding_renorm);
}

}  // namespace circlet::converter

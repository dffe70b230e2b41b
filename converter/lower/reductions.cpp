#include <cmath>

#include "converter/expression/movement.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

struct Reduction {
  Expr x;
  Axes axes;
  bool keep;

  Size count() const { return product(permuted(x.sizes(), axes)); }
};

Reduction reduction(Arguments& args, Expr x) { return {x, args.axes("dim", x.rank()), args.flag("keepdim")}; }

Expr reduce_with(Arguments& args, const char* op) {
  const Reduction r = reduction(args, args.self());
  return reduce(op, r.x, r.axes, r.keep);
}

Expr any_or_all(Arguments& args) {
  Reduction r = reduction(args, args.operand("self", DType::Bool));
  if (args.has("dim") && args.integers("dim").empty()) r.axes.clear();
  return args.name_has("any") ? any(r.x, r.axes, r.keep) : !any(!r.x, r.axes, r.keep);
}

Expr skipping_nan(Arguments& args) {
  const Reduction r = reduction(args, args.self());
  const Expr present = equal(r.x, r.x), total = sum(select(present, r.x, 0), r.axes, r.keep);
  return args.name_has("mean") ? total / sum(cast(present, r.x.dtype()), r.axes, r.keep) : total;
}

Exprs moments(Arguments& args) {
  const Reduction r = reduction(args, args.self());
  const double correction = args.has("unbiased") ? args.real("unbiased") : args.real_or("correction", 1);
  const Expr centre = mean(r.x, r.axes, true), squares = square(r.x - centre);
  const Expr freedom = maximum(args.builder().scalar(r.count(), r.x.dtype()) - correction, 0);
  const Expr variance = correction == 0 ? mean(squares, r.axes, r.keep) : sum(squares, r.axes, r.keep) / freedom;
  return {args.name_has("std") ? sqrt(variance) : variance, r.keep ? centre : squeeze(centre, r.axes)};
}

Expr vector_norm(const Reduction& r, double order) {
  if (order == 0) return sum(cast(not_equal(r.x, 0), r.x.dtype()), r.axes, r.keep);
  if (std::isinf(order)) return reduce(order > 0 ? "REDUCE_MAX" : "REDUCE_MIN", abs(r.x), r.axes, r.keep);
  return power(sum(order == 2 ? square(r.x) : power(abs(r.x), order), r.axes, r.keep), 1 / order);
}

Expr vector_or_matrix_norm(Arguments& args) {
  const Reduction r = reduction(args, args.self());
  if (!args.has("ord") || (args.raw("ord").is<std::string>() && args.one_of("ord", {"fro"}) == "fro"))
    return vector_norm(r, 2);
  const double order = args.real("ord");
  if (r.axes.size() != 2) return vector_norm(r, order);
  if (std::abs(order) != 1 && !std::isinf(order)) refuse("a matrix norm of order {} needs singular values", order);
  const Expr sums = sum(abs(r.x), {r.axes[std::isinf(order) ? 1 : 0]}, true);
  return reduce(order > 0 ? "REDUCE_MAX" : "REDUCE_MIN", sums, r.axes, r.keep);
}

// Combines each element with all before it, in as many rounds as the length has bits.
template <typename Combine>
Expr scan(Expr x, int axis, Combine combine) {
  if (x.rank() == 0) return x;
  // For a length that is known only at run time, the rounds cover any that int32 can count.
  const std::int64_t longest = x.dim(axis) == kDynamic ? kToTheEnd : x.dim(axis);
  const Expr at = iota(x.builder(), x.size(axis));
  for (std::int64_t reach = 1; reach < longest; reach *= 2) {
    const Expr earlier = gather(x, axis, maximum(at - reach, 0));
    x = select(along_axis(at >= reach, axis, x.rank()), combine(x, earlier), x);
  }
  return x;
}

Expr running(Arguments& args) {
  const Expr x = args.self();
  const int axis = args.axis("dim", x.rank());
  if (args.name_has("prod")) return scan(x, axis, [](Expr a, Expr b) { return a * b; });
  if (args.name_has("log")) return scan(x, axis, logaddexp);
  return x.rank() == 0 ? x : cumsum(x, axis);
}

Exprs running_extreme(Arguments& args) {
  const Expr x = args.self();
  const int axis = args.axis("dim", x.rank());
  if (x.rank() == 0) return {x, args.builder().scalar(0)};
  const Expr values =
      scan(x, axis, [&](Expr a, Expr b) { return args.name_has("max") ? maximum(a, b) : minimum(a, b); });
  const Expr at = along_axis(iota(args.builder(), x.size(axis)), axis, x.rank());
  const Expr leads = is_floating(x.dtype()) ? equal(x, values) | not_equal(x, x) : equal(x, values);
  return {values, scan(select(leads, at, 0), axis, maximum)};
}

Expr differences(Arguments& args) {
  Exprs parts{args.operand("prepend"), args.self(), args.operand("append")};
  std::erase_if(parts, [](Expr part) { return !part.defined(); });
  const int axis = args.axis("dim", parts[0].rank());
  const std::int64_t rounds = args.integer("n");
  Expr x = rounds == 0 ? args.self() : concatenate(parts, axis);
  for (std::int64_t round = 0; round < rounds && !x.is_empty(); ++round) {
    x = slice(x, axis, 1) - slice(x, axis, 0, -1);
    if (args.result_dtype() == DType::Bool) x = abs(x);
  }
  return x;
}

}  // namespace

void add_reductions(Lowerings& table) {
  table.add("sum", [](Arguments& a) { return reduce_with(a, "SUM"); });
  table.add("mean", [](Arguments& a) { return reduce_with(a, "MEAN"); });
  table.add("prod", [](Arguments& a) { return reduce_with(a, "REDUCE_PROD"); });
  table.add("amax max.default", [](Arguments& a) { return reduce_with(a, "REDUCE_MAX"); });
  table.add("amin min.default", [](Arguments& a) { return reduce_with(a, "REDUCE_MIN"); });
  table.add("aminmax", [](Arguments& a) { return Exprs{reduce_with(a, "REDUCE_MIN"), reduce_with(a, "REDUCE_MAX")}; });
  table.add("any all", any_or_all);
  table.add("count_nonzero", [](Arguments& a) {
    const Reduction r = reduction(a, cast(a.operand("self", DType::Bool), DType::Int32));
    return sum(r.x, r.axes);
  });
  table.add("nansum nanmean", skipping_nan);
  table.add("var std var_mean std_mean", moments);
  table.add("logsumexp special_logsumexp", [](Arguments& a) {
    const Reduction r = reduction(a, a.self());
    return logsumexp(r.x, r.axes, r.keep);
  });
  table.add("norm linalg_vector_norm frobenius_norm",
            [](Arguments& a) { return vector_norm(reduction(a, a.self()), a.real_or(a.either("ord", "p"), 2)); });
  table.add("linalg_norm linalg_matrix_norm", vector_or_matrix_norm);
  table.add("cumsum cumprod logcumsumexp", running);
  table.add("cummax cummin", running_extreme);
  table.add("diff", differences);
}

}  // namespace circlet::converter

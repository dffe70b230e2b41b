// Sums, products, moments and norms over axes.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

// The operand in the type that a sum or product accumulates in.
Tensor accumulated(const Arguments& args) {
  const Tensor x = args.self();
  return converted(x, args.dtype_or(is_floating(x.dtype()) ? x.dtype() : DType::Int64));
}

Tensor floating(const Arguments& args) {
  return converted(args.self(), floating_type(args.dtype_or(args.self().dtype())));
}

Lanes reduced_lanes(const Arguments& args, const Tensor& x) {
  Lanes lanes(x, reduced_axes(args, x.rank()), args.flag("keepdim"));
  args.note_terms(lanes.length);
  return lanes;
}

Tensor sum(const Arguments& args, const Tensor& x) {
  Tensor result = summed(x, reduced_axes(args, x.rank()), args.flag("keepdim"));
  args.note_terms(x.size() / std::max<std::int64_t>(result.size(), 1));
  return result;
}

Tensor nansum(const Arguments& args) {
  const Tensor kept = map_same(args.self(), [](auto v) { return is_nan(v) ? 0 : v; });
  return sum(args, converted(kept, accumulated(args).dtype()));
}

Tensor reduce_real(const Arguments& args, double (*function)(std::span<const double>)) {
  const Tensor x = floating(args);
  return reduce_lanes<double>(reduced_lanes(args, x), x.dtype(), function);
}

double mean_without_nans(std::span<const double> values) {
  std::vector<double> kept(values.begin(), values.end());
  std::erase_if(kept, [](double value) { return std::isnan(value); });
  return mean_of(kept);
}

Tensor product(const Arguments& args) {
  const Tensor x = accumulated(args);
  return reduce_any(reduced_lanes(args, x), x.dtype(), []<typename T>(std::span<const T> values) {
    T result = 1;
    for (const T value : values) result = times(result, value);
    return result;
  });
}

Tensors moments(const Arguments& args, bool root) {
  double correction = args.has("correction") ? args.exact_real("correction") : 1;
  if (args.has("unbiased")) correction = args.flag("unbiased") ? 1 : 0;
  const Tensor x = floating(args);
  const Lanes lanes = reduced_lanes(args, x);
  const double divisor = std::max(static_cast<double>(lanes.length) - correction, 0.0);
  const Tensor spread = reduce_lanes<double>(lanes, x.dtype(), [=](std::span<const double> values) {
    const double variance = squared_deviations(values, mean_of(values)) / divisor;
    return root ? std::sqrt(variance) : variance;
  });
  if (!args.is_operator("_mean.")) return {spread};
  return {spread, reduce_lanes<double>(lanes, x.dtype(), mean_of)};
}

Tensor norm(const Arguments& args) {
  const char* name = args.has("ord") ? "ord" : "p";
  const Tensor x = floating(args);
  const double order = args.has(name) ? args.real(name, x.dtype()) : 2;
  return reduce_lanes<double>(reduced_lanes(args, x), x.dtype(), [=](auto values) { return norm_of(values, order); });
}

Tensor extreme(const Tensor& x, std::size_t axis, bool largest) {
  return vector_norm(x, {axis}, largest ? HUGE_VAL : -HUGE_VAL, true);
}

// With an order and two axes this is a norm of matrices.
Tensor linalg_norm(const Arguments& args) {
  const Tensor x = floating(args);
  const Axes axes = reduced_axes(args, x.rank());
  const bool named = args.is_overload(".ord_str");
  if (!named && (!args.has("ord") || axes.size() != 2)) return norm(args);
  const Lanes lanes = reduced_lanes(args, x);
  if (named && args.text("ord") == "fro") return vector_norm(x, axes, 2, args.flag("keepdim"));
  const double order = named ? 2 : args.exact_real("ord");
  if (std::abs(order) != 1 && !std::isinf(order)) {
    fail(ErrorKind::Unsupported, "matrix norms that need singular values are not supported");
  }
  const std::size_t along = std::isinf(order) ? 1 : 0;
  return reshaped(extreme(vector_norm(x, {axes[along]}, 1, true), axes[1 - along], order > 0), lanes.reduced_shape);
}

Tensor count_nonzero(const Arguments& args, const Axes& axes) {
  return summed(args.self().cast(DType::Bool).cast(DType::Int64), axes, args.flag("keepdim"));
}

Tensor any_or_all(const Arguments& args, bool all) {
  const Tensor x = args.self();
  // Here alone, an empty list of axes means none.
  const bool none = args.has("dim") && args.integers("dim").empty();
  const Lanes lanes(x.cast(DType::Bool), none ? Axes() : reduced_axes(args, x.rank()), args.flag("keepdim"));
  return reduce_lanes<std::int64_t>(lanes, x.dtype() == DType::UInt8 ? DType::UInt8 : DType::Bool, [=](auto values) {
    const bool has_other = std::find(values.begin(), values.end(), all ? 0 : 1) != values.end();
    return static_cast<std::int64_t>(has_other != all);
  });
}

}  // namespace

void add_reductions(Registry& registry) {
  registry.add("sum", Numerics::Sums, [](const Arguments& args) { return sum(args, accumulated(args)); });
  registry.add("nansum", Numerics::Sums, nansum);
  registry.add("mean", Numerics::Sums, [](const Arguments& args) { return reduce_real(args, mean_of); });
  registry.add("nanmean", Numerics::Sums, [](const Arguments& args) { return reduce_real(args, mean_without_nans); });
  registry.add("logsumexp", Numerics::Sums, [](const Arguments& args) { return reduce_real(args, log_sum_exp); });
  registry.add("prod", Numerics::Sums, product);
  registry.add("var var_mean", Numerics::Sums, [](const Arguments& args) { return moments(args, false); });
  registry.add("std std_mean", Numerics::Sums, [](const Arguments& args) { return moments(args, true); });
  registry.add("norm linalg_vector_norm", Numerics::Sums, norm);
  registry.add("linalg_norm", Numerics::Sums, linalg_norm);
  registry.add("trace", Numerics::Sums,
               [](const Arguments& args) { return sum(args, diagonal_of(accumulated(args), 0, 0, 1)); });
  registry.add("any", Numerics::Steps, [](const Arguments& args) { return any_or_all(args, false); });
  registry.add("all", Numerics::Steps, [](const Arguments& args) { return any_or_all(args, true); });
  registry.add("count_nonzero", Numerics::Steps,
               [](const Arguments& args) { return count_nonzero(args, reduced_axes(args, args.self().rank())); });
}

}  // namespace circlet::aten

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
  return reduce_lanes<double>(reduced_lanes(args, x), x.dtype(),
                              [&](auto values) { return norm_of(values, order, x.dtype()); });
}

Tensor extreme(const Tensor& x, std::size_t axis, bool largest) {
  return vector_norm(x, {axis}, largest ? HUGE_VAL : -HUGE_VAL, true);
}

// With an order and two axes this is a norm of matrices.
Tensor linalg_norm(const Arguments& args) {
  const Tensor x = floating(args);
  const Axes axes = reduced_axes(args, x.rank());
  const bool named = args.has("ord") && args.attribute("ord").is<std::string>();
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

Tensor sum_to_size(const Arguments& args) {
  const Tensor x = accumulated(args);
  const Shape size = args.integers("size");
  require(size.size() <= x.rank(), "{} cannot be summed to {}", shape_text(x.shape()), shape_text(size));
  const Shape aligned = joined(Shape(x.rank() - size.size(), 1), size);
  Axes axes = axis_range(0, x.rank());
  std::erase_if(axes, [&](std::size_t axis) { return aligned[axis] != 1; });
  args.note_terms(x.size() / std::max<std::int64_t>(element_count(size), 1));
  return reshaped(summed(x, axes), size);
}

// Scales down each slice along `dim` whose norm is too large.
Tensor renorm(const Arguments& args) {
  const Tensor x = floating(args);
  Axes axes = axis_range(0, x.rank());
  std::erase(axes, args.axis("dim", x.rank()));
  const Tensor norms = vector_norm(x, axes, args.real("p"), true);
  const double most = args.real("maxnorm"), margin = round_to(scalar_type(x.dtype()), 1e-7);
  args.note_terms(x.size() / std::max<std::int64_t>(norms.size(), 1));
  return multiply(x, map_real(norms, [=](double size) { return size > most ? most / (size + margin) : 1; }));
}

// Equal bins from `min` to `max`, or over the data's own range where those are equal.
Tensor histc(const Arguments& args) {
  const std::vector<double> values = args.self().to_reals();
  double low = args.real("min"), high = args.real("max");
  if (low == high && !values.empty()) {
    low = *std::min_element(values.begin(), values.end());
    high = *std::max_element(values.begin(), values.end());
  }
  if (low == high) std::tie(low, high) = std::pair(low - 1, high + 1);
  const std::int64_t bins = args.integer("bins");
  if (!std::isfinite(high - low) || high < low || bins < 1)
    fail(ErrorKind::Undefined, "{} bins cannot span {} to {}", bins, low, high);
  Tensor counts = Tensor::wide(args.self().dtype(), {bins});
  for (const double value : values) {
    if (!(value >= low && value <= high)) continue;
    const double place = (value - low) * static_cast<double>(bins) / (high - low);
    const std::int64_t bin = std::clamp<std::int64_t>(Scalar::real(place).as_integer(), 0, bins - 1);
    counts.set_real(bin, counts.real(bin) + 1);
  }
  return counts;
}

Tensor bincount(const Arguments& args) {
  const std::vector<std::int64_t> values = args.self().to_integers();
  std::int64_t bins = args.integer("minlength");
  for (const std::int64_t value : values) {
    if (value < 0 || value == INT64_MAX) fail(ErrorKind::Undefined, "there is no bin for {}", value);
    bins = std::max(bins, value + 1);
  }
  const Tensor weights = args.optional_tensor("weights");
  const bool is_single = weights.defined() && weights.dtype() == DType::Float32;
  Tensor counts = Tensor::wide(!weights.defined() ? DType::Int64 : is_single ? DType::Float32 : DType::Float64, {bins});
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    counts.set_real(values[i], counts.real(values[i]) + (weights.defined() ? weights.real(i) : 1));
  }
  args.note_terms(std::ssize(values));
  return counts;
}

}  // namespace

void add_reductions(Registry& registry) {
  registry.add("sum", {Numerics::Sums, Form::Totals},
               [](const Arguments& args) { return sum(args, accumulated(args)); });
  registry.add("nansum", Numerics::Sums, nansum);
  registry.add("mean", {Numerics::Sums, Form::Totals},
               [](const Arguments& args) { return reduce_real(args, mean_of); });
  registry.add("nanmean", Numerics::Sums, [](const Arguments& args) { return reduce_real(args, mean_without_nans); });
  registry.add("logsumexp special_logsumexp", Numerics::Sums,
               [](const Arguments& args) { return reduce_real(args, log_sum_exp); });
  registry.add("prod", Numerics::Sums, product);
  registry.add("var var_mean", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL),
               [](const Arguments& args) { return moments(args, false); });
  registry.add("std std_mean", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL),
               [](const Arguments& args) { return moments(args, true); });
  registry.add("norm linalg_vector_norm", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL), norm);
  registry.add("linalg_norm linalg_matrix_norm", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL), linalg_norm);
  registry.add("sum_to_size", {Numerics::Sums, Form::Linear}, sum_to_size);
  registry.add("renorm", Numerics::Sums, renorm);
  registry.add("histc", Numerics::RoundsThenSteps, histc);
  registry.add("bincount", Numerics::Sums, bincount);
  registry.add("trace", Numerics::Sums,
               [](const Arguments& args) { return sum(args, diagonal_of(accumulated(args), 0, 0, 1)); });
  registry.add("any", Numerics::Steps, [](const Arguments& args) { return any_or_all(args, false); });
  registry.add("all", Numerics::Steps, [](const Arguments& args) { return any_or_all(args, true); });
  registry.add("count_nonzero", {Numerics::Steps, Form::Locates},
               [](const Arguments& args) { return count_nonzero(args, reduced_axes(args, args.self().rank())); });
  registry.add("frobenius_norm", Traits(Numerics::Sums, Form::Other).within(0, HUGE_VAL), norm);
}

}  // namespace circlet::aten

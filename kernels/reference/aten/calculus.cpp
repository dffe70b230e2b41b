// Integrals and derivatives of sampled functions.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

Tensor without_first(const Tensor& x, std::size_t axis) {
  return narrowed(x, axis, 1, std::max<std::int64_t>(x.shape()[axis] - 1, 0));
}

Tensor without_last(const Tensor& x, std::size_t axis) {
  return narrowed(x, axis, 0, std::max<std::int64_t>(x.shape()[axis] - 1, 0));
}

Tensor trapezoid(const Arguments& args) {
  const Tensor y = args.self();
  require_rank(y, 1, SIZE_MAX, "y");
  const std::size_t axis = args.axis("dim", y.rank());
  Term widths = Term::real(args.has("dx") ? args.exact_real("dx") : 1);
  if (args.has("x")) {
    const Tensor given = args.tensor("x");
    const Tensor x = given.rank() == 1 ? along_axis(given, axis, y.rank()) : with_rank(given, y.rank());
    widths = subtract(without_first(x, axis), without_last(x, axis));
  }
  const Tensor areas = multiply(divide(add(without_first(y, axis), without_last(y, axis)), Term::integer(2)), widths);
  args.note_terms(y.shape()[axis]);
  if (!args.is_operator("cumulative")) return summed(areas, {axis});
  return map_lanes<double>(Lanes(areas, {axis}), areas.dtype(), [](auto values, auto result) {
    for (std::size_t i = 0; i < values.size(); ++i) result[i] = values[i] + (i > 0 ? result[i - 1] : 0);
  });
}

// The slope at `x` of the polynomial through the points.
double slope_at(double x, std::span<const double> places, std::span<const double> values) {
  const auto secant = [&](std::size_t i) { return (values[i + 1] - values[i]) / (places[i + 1] - places[i]); };
  if (places.size() == 2) return secant(0);
  return secant(0) + (secant(1) - secant(0)) / (places[2] - places[0]) * (2 * x - places[0] - places[1]);
}

Tensor slopes(const Arguments& args, std::size_t axis, const Tensor& spacing) {
  const DType dtype = floating_type(args.self().dtype());
  const Lanes lanes(converted(args.self(), dtype), {axis});
  const std::int64_t at_ends = args.integer("edge_order") + 1;
  require((at_ends == 2 || at_ends == 3) && lanes.length >= at_ends, "the edge order does not fit the dimension");
  std::vector<double> places = spacing.to_reals();
  if (spacing.rank() == 0) {
    places.resize(lanes.length);
    for (std::int64_t i = 0; i < lanes.length; ++i) places[i] = static_cast<double>(i) * spacing.real(0);
  }
  require(std::ssize(places) == lanes.length, "the coordinates do not fit the dimension");
  if (std::adjacent_find(places.begin(), places.end()) != places.end())
    fail(ErrorKind::Undefined, "two samples have the same coordinate");
  return map_lanes<double>(lanes, dtype, [&](auto values, auto result) {
    for (std::int64_t i = 0; i < lanes.length; ++i) {
      const std::int64_t count = i == 0 || i + 1 == lanes.length ? at_ends : 3;
      const std::int64_t first = std::clamp<std::int64_t>(i - 1, 0, lanes.length - count);
      result[i] = slope_at(places[i], std::span(places).subspan(first, count), values.subspan(first, count));
    }
  });
}

Tensors gradient(const Arguments& args) {
  require_rank(args.self(), 1, SIZE_MAX, "self");
  Axes axes = args.has("dim") ? Axes() : axis_range(0, args.self().rank());
  for (const std::int64_t dim : args.integers("dim")) axes.push_back(wrap_axis(dim, args.self().rank()));
  const bool is_list = args.has("spacing") && args.attribute("spacing").is<Attribute::List>();
  const Tensors spacings =
      is_list ? args.tensors("spacing")
              : Tensors(axes.size(), args.has("spacing") ? args.tensor("spacing") : Term::real(1).tensor);
  require(spacings.size() == axes.size(), "the spacings do not fit the dimensions");
  Tensors results;
  for (std::size_t i = 0; i < axes.size(); ++i) results.push_back(slopes(args, axes[i], spacings[i]));
  return results;
}

}  // namespace

void add_calculus(Registry& registry) {
  registry.add("trapezoid trapz cumulative_trapezoid", Numerics::Sums, trapezoid);
  registry.add("gradient", Numerics::Rounds, gradient);
}

}  // namespace circlet::aten

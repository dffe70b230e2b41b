// Integrals and derivatives of sampled functions.
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr earlier(Expr x, int axis) { return slice(x, axis, 0, -1); }
Expr later(Expr x, int axis) { return slice(x, axis, 1); }

Expr trapezoid(Arguments& args) {
  const Expr y = args.operand("y");
  const int axis = args.axis("dim", y.rank());
  Expr widths = args.operand(args.either("x", "dx"));
  if (args.has("x")) {
    const Expr x = with_rank(widths.rank() == 1 ? along_axis(widths, axis, y.rank()) : widths, y.rank());
    widths = later(x, axis) - earlier(x, axis);
  }
  const Expr areas = (earlier(y, axis) + later(y, axis)) * (widths * 0.5);
  return args.name_has("cumulative") ? cumsum(areas, axis) : sum(areas, {axis});
}

// Along the last axis. An inner point takes the mean of the two secants beside it, with the nearer weighing more.
Expr slopes(Expr y, Expr spacing, std::int64_t edge_order) {
  const Expr widths =
      spacing.rank() == 0 ? broadcast_to(spacing, {y.size(-1) - 1}) : later(spacing, -1) - earlier(spacing, -1);
  const Expr secants = (later(y, -1) - earlier(y, -1)) / widths;
  const Expr bends = (later(secants, -1) - earlier(secants, -1)) / (earlier(widths, -1) + later(widths, -1));
  const auto first = [](Expr x) { return slice(x, -1, 0, 1); };
  const auto last = [](Expr x) { return slice(x, -1, -1); };
  const Expr inner = earlier(secants, -1) + bends * earlier(widths, -1);
  if (edge_order == 1) return concatenate({first(secants), inner, last(secants)}, -1);
  return concatenate({first(secants) - first(bends) * first(widths), inner, last(secants) + last(bends) * last(widths)},
                     -1);
}

Exprs gradient(Arguments& args) {
  const Expr y = args.self();
  const Axes axes = args.axes("dim", y.rank());
  Exprs spacings(axes.size(), Term(1).like(y)), results;
  if (args.has("spacing")) {
    spacings = args.raw("spacing").is<Attribute::List>() ? args.operands("spacing", y.dtype())
                                                         : Exprs(axes.size(), args.operand("spacing"));
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    results.push_back(move_axis(slopes(move_axis(y, axis, -1), spacings.at(i), args.integer("edge_order")), -1, axis));
  }
  return results;
}

}  // namespace

void add_calculus(Lowerings& table) {
  table.add("trapezoid trapz cumulative_trapezoid", trapezoid);
  table.add("gradient", gradient);
}

}  // namespace circlet::converter

#include "verify/bounds/norms.h"

#include <algorithm>
#include <numeric>

#include "verify/part.h"

namespace circlet::verify {
namespace {

using Given = std::map<std::size_t, Tensor>;

Tensor filled(const Shape& shape, double value) { return Tensor::full(DType::Float64, shape, Scalar::real(value)); }
Tensor squared(const Tensor& tensor) {
  return mapped(tensor, [](double element) { return element * element; });
}

double largest_of(const Tensor& tensor) {
  double largest = 0;
  for (const double element : tensor.to_reals())
    largest = std::isnan(element) ? HUGE_VAL : std::max(largest, std::abs(element));
  return largest;
}

Bounds narrowed(const Bounds& bounds, const Tensor& centre, const Tensor& radius) {
  return {
      zipped(bounds.lowest, zipped(centre, radius, std::minus<>()), [](double a, double b) { return std::fmax(a, b); }),
      zipped(bounds.highest, zipped(centre, radius, std::plus<>()),
             [](double a, double b) { return std::fmin(a, b); })};
}

// Each real operand but the one in `slot`, as function(its lowest, its highest).
template <typename Function>
Given others_as(const BoundedCall& call, std::size_t slot, Function function) {
  Given given;
  for (std::size_t other = 0; other < call.operands.size(); ++other) {
    const Bounds& bounds = call.operands[other];
    if (other == slot) continue;
    if (call.holds_data(other)) given[other] = zipped(bounds.lowest, bounds.highest, function);
    if (bounds.exact.defined() && is_floating(bounds.exact.dtype()))
      given[other] = zipped(bounds.exact, bounds.exact, function);
  }
  return given;
}

// What the operand in `slot` adds to the result, which leaves out a bias.
Tensor share_of(const BoundedCall& call, Given others, std::size_t slot, const Tensor& operand) {
  others[slot] = operand;
  const Tensor with = call.run(others);
  others[slot] = filled(operand.shape(), 0);
  return zipped(with, call.run(others), std::minus<>());
}

// For each result: 1 if all its terms come from one group of the operand, which is when their numbers do not vary.
Tensor reads_one_group(const BoundedCall& call, std::size_t slot) {
  const Tensor& groups = call.operands[slot].ball->groups;
  const Given ones = others_as(call, slot, [](double, double) { return 1; });
  const Tensor count = share_of(call, ones, slot, filled(groups.shape(), 1));
  const Tensor spread = zipped(count, share_of(call, ones, slot, squared(groups)), std::multiplies<>());
  return zipped(spread, squared(share_of(call, ones, slot, groups)),
                [](double a, double b) { return a - b <= 1e-14 * a; });
}

Tensor only_where(const Tensor& radius, const Tensor& holds) {
  return zipped(radius, holds, [](double one, double is_sound) { return is_sound != 0 ? one : HUGE_VAL; });
}

// The one node of a cut that is not elementwise, if it adds up or takes a norm.
std::optional<std::size_t> only_reduction(const Side& side, const Cut& cut) {
  std::optional<std::size_t> found;
  for (const std::size_t position : cut.nodes) {
    const Form form = side.form(position);
    const Node& node = side.node(position);
    const bool spreads = side.only_moves(position) && node.aliases;
    if (!side.reads_data(position) || spreads || (form >= Form::Monotone && form <= Form::Casts)) continue;
    const bool reduces = form == Form::Totals || (side.numerics(position) == Numerics::Sums &&
                                                  side.traits(position).lowest == 0 && form == Form::Other);
    if (found || !reduces) return std::nullopt;
    found = position;
  }
  return found;
}

// The length of y = x * f(total(g(x))) is largest where the elements of a group are all equal, or all but one zero.
std::optional<Ball> ball_of_quotient(const BoundedCall& call, std::size_t slot) {
  constexpr std::size_t kLongest = 24;  // nodes
  const Side& side = call.side;
  const ValueId x = call.node().inputs[slot];
  const Shape& shape = call.shapes[0];
  const auto is_entry = [&](ValueId id) {
    const std::size_t maker = side.flow().producer(id).value_or(0);
    return id == x || (side.holds_data(id) &&
                       (side.flow().producer(id) < side.flow().producer(x) || maker + kLongest < call.position));
  };
  Cut cut = side.cutter().find({call.node().outputs[0]}, call.position + 1, is_entry);
  const std::optional<std::size_t> reduction = cut.entries == std::vector{x} ? only_reduction(side, cut) : std::nullopt;
  if (!reduction || call.operands[slot].lowest.shape() != shape || element_count(shape) == 0) return std::nullopt;
  cut.results.insert(cut.results.end(), {side.node(*reduction).inputs[0], side.node(*reduction).outputs[0]});
  Part part(side, cut);
  const auto run = [&](const Tensor& values) { return part.try_run({side.stored(x, values)}); };
  const std::vector<Tensor> first = run(filled(shape, -1));
  if (first.empty() || first[2].rank() != shape.size() || first[1].shape() != shape) return std::nullopt;
  const bool is_positive =
      largest_of(mapped(call.operands[slot].lowest, [](double low) { return std::min(low, 0.0); })) == 0;
  if (first[1].real(0) < 0 && side.form(*reduction) == Form::Totals && !is_positive) return std::nullopt;

  Tensor numbers = filled(first[2].shape(), 0);
  std::iota(numbers.mutable_values<double>().begin(), numbers.mutable_values<double>().end(), 0);
  Shape strides = numbers.strides();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= numbers.shape()[axis] == shape[axis] ? 1 : 0;
  const Tensor groups = numbers.view(shape, strides, 0).contiguous();
  const double length = std::sqrt(static_cast<double>(groups.size()) / static_cast<double>(numbers.size()));
  const auto radius_at = [&](double size) {
    double radius = 0;
    for (const double signed_size : {size, is_positive ? size : -size}) {
      const std::vector<Tensor> equal = run(filled(shape, signed_size));
      Tensor spike = filled(shape, 0);
      spike.set_real(0, signed_size);
      const std::vector<Tensor> alone = run(spike);
      if (equal.empty() || alone.empty()) return HUGE_VAL;
      radius = std::max({radius, length * largest_of(equal[0]), largest_of(filled({}, alone[0].real(0)))});
    }
    return radius;
  };
  const bool is_half = byte_width(side.graph().value(x).type.dtype) == 2;
  const double top = is_half ? 16 : 1e12, furthest = radius_at(top);
  double radius = radius_at(top / 4);
  if (!(furthest <= radius * (is_half ? 1.02 : 1.000001))) return std::nullopt;
  for (double size = top; size > 1 / top; size /= is_half ? 4 : 100) radius = std::max(radius, radius_at(size));
  return std::isfinite(radius)
             ? std::optional(Ball{filled(shape, 0), filled(shape, radius * (is_half ? 1.02 : 1)), groups})
             : std::nullopt;
}

}  // namespace

std::optional<Bounds> of_norm(const BoundedCall& call) {
  constexpr double kLarge = 1e9;  // far above any epsilon
  const Shape& shape = call.shapes[0];
  if (element_count(shape) == 0) return std::nullopt;
  Random random(1);
  const Tensor x = mapped(filled(shape, 0), [&](double) { return kLarge * random.bell(); });
  const Given plain = others_as(call, 0, [](double, double) { return 1; });
  const Tensor standard = share_of(call, plain, 0, x);
  Tensor spiked = x.clone();
  spiked.set_real(0, 100 * kLarge);
  const std::vector<double> changes =
      zipped(share_of(call, plain, 0, spiked), standard, std::not_equal_to<>()).to_reals();
  const auto count = static_cast<std::int64_t>(std::count(changes.begin(), changes.end(), 1));
  if (count < 2) return std::nullopt;
  double squares = 0;
  for (std::size_t i = 0; i < changes.size(); ++i)
    squares += changes[i] * std::pow(standard.real(static_cast<std::int64_t>(i)), 2);

  const double length = std::sqrt(squares) * (1 + 1e-9);
  Ball ball{.centre = call.run({{0, filled(shape, 0)}}),
            .radii = zipped(share_of(call, {}, 0, x), standard,
                            [&](double y, double z) { return length * std::abs(y / z); })};
  Bounds bounds = narrowed(Bounds::between(shape, -kUnbounded, kUnbounded), ball.centre, ball.radii);
  if (std::all_of(changes.begin(), changes.begin() + count, [](double changed) { return changed == 1; })) {
    ball.groups = mapped(x, [position = std::int64_t{0}, count](double) mutable { return position++ / count; });
    bounds.ball = ball;
  }
  return bounds;
}

std::optional<Ball> written_out_norm(const BoundedCall& call) {
  if (call.side.form(call.position) != Form::Power || call.data_slots() != std::vector<std::size_t>{0, 1} ||
      !call.node().writes.empty() || !is_floating(call.side.graph().value(call.node().outputs[0]).type.dtype))
    return std::nullopt;
  const std::optional<Ball> ball = ball_of_quotient(call, 0);
  return ball ? ball : ball_of_quotient(call, 1);
}

std::optional<Ball> carried_ball(const BoundedCall& call) {
  const std::vector<std::size_t> slots = call.data_slots();
  if (slots.size() != 1 || !call.operands[slots[0]].ball) return std::nullopt;
  const Ball& ball = *call.operands[slots[0]].ball;
  const auto on = [&](const Tensor& operand) { return call.run({{slots[0], operand}}); };
  if (call.side.rearranges(call.position)) return Ball{on(ball.centre), on(ball.radii), on(ball.groups)};
  const Form form = call.side.form(call.position);
  if ((form != Form::Additive && form != Form::Power && form != Form::Scales) || ball.centre.shape() != call.shapes[0])
    return std::nullopt;
  const Tensor centre = on(ball.centre);
  const auto moved = [&](double times) {
    return zipped(
        on(zipped(ball.centre, ball.radii, [&](double middle, double radius) { return middle + times * radius; })),
        centre, std::minus<>());
  };
  const Tensor radii = moved(1);
  const auto is_bent = [](double once, double back) { return !(std::abs(back + 2 * once) <= 1e-9 * std::abs(once)); };
  if (largest_of(zipped(radii, moved(-2), is_bent)) > 0) return std::nullopt;
  return Ball{centre, mapped(radii, [](double radius) { return std::abs(radius); }), ball.groups};
}

Bounds within_ball(const Bounds& bounds, const Ball& ball) {
  Bounds result = narrowed(bounds, ball.centre, ball.radii);
  result.ball = ball;
  return result;
}

Bounds narrowed_by_balls(const BoundedCall& call, Bounds bounds) {
  const std::vector<std::size_t> slots = call.data_slots();
  std::map<std::size_t, Tensor> is_sound;
  // Beside a third operand, one of two that hold data may be the bias.
  if (slots.size() > 1 && call.operands.size() > 2) return bounds;
  for (const std::size_t slot : slots) {
    if (!call.operands[slot].ball) continue;
    const Ball& ball = *call.operands[slot].ball;
    is_sound[slot] = reads_one_group(call, slot);
    const Given magnitudes =
        others_as(call, slot, [](double low, double high) { return std::pow(std::max(-low, high), 2); });
    Tensor radius = mapped(share_of(call, magnitudes, slot, squared(ball.radii)),
                           [](double sum) { return std::sqrt(sum) * (1 + 1e-9); });
    const Given spreads = others_as(call, slot, [](double low, double high) { return (high - low) / 2; });
    const Tensor offsets = mapped(ball.centre, [](double centre) { return std::abs(centre); });
    if (slots.size() == 2) radius = zipped(radius, share_of(call, spreads, slot, offsets), std::plus<>());
    Given centres = others_as(call, slot, [](double low, double high) { return (low + high) / 2; });
    centres[slot] = ball.centre;
    bounds = narrowed(bounds, call.run(centres), only_where(radius, is_sound[slot]));
  }
  if (is_sound.size() < 2) return bounds;
  const Ball &first = *call.operands[slots[0]].ball, &second = *call.operands[slots[1]].ball;
  if (largest_of(first.centre) > 0 || largest_of(second.centre) > 0) return bounds;
  const Tensor radius = filled(call.shapes[0], largest_of(first.radii) * largest_of(second.radii));
  return narrowed(bounds, filled(call.shapes[0], 0),
                  only_where(only_where(radius, is_sound[slots[0]]), is_sound[slots[1]]));
}

}  // namespace circlet::verify

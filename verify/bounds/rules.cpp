#include "verify/bounds/rules.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "verify/bounds/norms.h"
#include "verify/probe/probe.h"

namespace circlet::verify {
namespace {

using Given = std::map<std::size_t, Tensor>;
using Found = std::optional<Bounds>;

DType dtype_of(const BoundedCall& call, ValueId id) { return call.side.graph().value(id).type.dtype; }
DType result_dtype(const BoundedCall& call) { return dtype_of(call, call.node().outputs[0]); }

Interval hull_of(const Bounds& bounds) {
  Interval hull{HUGE_VAL, -HUGE_VAL};
  const auto include = [&](const Tensor& tensor) {
    constexpr std::int64_t kAtOnce = 1 << 16;  // a table would take gigabytes in float64
    const Tensor flat = tensor.reshaped({tensor.size()});
    for (std::int64_t first = 0; first < flat.size(); first += kAtOnce) {
      const std::int64_t stride = flat.strides()[0], count = std::min(kAtOnce, flat.size() - first);
      for (const double end : flat.view({count}, {stride}, flat.offset() + first * stride).to_reals())
        hull = {std::min(hull.lowest, end), std::max(hull.highest, end)};
    }
  };
  include(bounds.exact.defined() ? bounds.exact : bounds.lowest);
  if (!bounds.exact.defined()) include(bounds.highest);
  return hull;
}

// A NaN lies outside the function's domain, whose edge is among the points.
void include(Found& found, const Tensor& result) {
  if (!found) found = {result, result};
  found->lowest = zipped(found->lowest, result, [](double a, double b) { return std::fmin(a, b); });
  found->highest = zipped(found->highest, result, [](double a, double b) { return std::fmax(a, b); });
}

// For a function that rises or falls with all of its data together.
Found at_both_ends(const BoundedCall& call) {
  Found found;
  for (const auto end : {&Bounds::lowest, &Bounds::highest}) {
    Given given;
    for (const std::size_t slot : call.data_slots()) given[slot] = call.operands[slot].*end;
    include(found, call.run(given));
  }
  return found;
}

std::vector<Tensor> points_of(const BoundedCall& call, std::size_t slot) {
  const Bounds& bounds = call.operands[slot];
  std::vector<Tensor> points = {bounds.lowest, bounds.highest};
  const Form form = call.side.form(call.position);
  const DType dtype = dtype_of(call, call.node().inputs[slot]);
  const double turn = call.side.traits(call.position).turn;
  const Interval hull = hull_of(bounds);
  if ((form != Form::Monotone && form != Form::Power) || dtype == DType::Bool || turn < hull.lowest ||
      turn > hull.highest)
    return points;
  // Either side of the turn, since there may be a pole.
  const double beside = is_floating(dtype) ? 1 / kUnbounded : 1;
  for (const double point : std::set<double>{turn - beside, turn, turn + beside})
    points.push_back(
        zipped(bounds.lowest, bounds.highest, [&](double low, double high) { return std::clamp(point, low, high); }));
  return points;
}

Found at_corners(const BoundedCall& call) {
  constexpr std::size_t kMostCorners = 125;
  std::map<ValueId, std::vector<Tensor>> points;  // an operand that is read twice is at one point
  std::size_t corners = 1;
  for (const std::size_t slot : call.data_slots()) {
    const auto [entry, is_new] = points.emplace(call.node().inputs[slot], points_of(call, slot));
    if (is_new && (corners *= entry->second.size()) > kMostCorners) return std::nullopt;
  }
  Found found;
  for (std::size_t corner = 0; corner < corners; ++corner) {
    Given given;
    std::size_t rest = corner;
    for (const auto& [id, own] : points) {
      for (const std::size_t slot : call.data_slots()) {
        if (call.node().inputs[slot] == id) given[slot] = own[rest % own.size()];
      }
      rest /= own.size();
    }
    include(found, call.run(given));
  }
  return found;
}

Found of_cast(const BoundedCall& call) {
  const Bounds& from = call.operands[0];
  if (!call.holds_data(0) || from.lowest.shape() != call.shapes[0]) return std::nullopt;
  if (is_floating(result_dtype(call))) return from;
  if (result_dtype(call) == DType::Bool) {
    return Bounds{zipped(from.lowest, from.highest, [](double low, double high) { return low > 0 || high < 0; }),
                  zipped(from.lowest, from.highest, [](double low, double high) { return low != 0 || high != 0; })};
  }
  const auto truncated = [](double end) { return std::trunc(end); };
  return Bounds{mapped(from.lowest, truncated), mapped(from.highest, truncated)};
}

Found of_remainder(const BoundedCall& call) {
  const Attribute scalar = call.node().attributes.get_or("other", {});
  const bool is_scalar = scalar.is<double>() || scalar.is<std::int64_t>();
  if (!call.holds_data(0) || (!is_scalar && call.operands.size() < 2)) return std::nullopt;
  const Interval divisor = is_scalar ? Interval{scalar.real(), scalar.real()} : hull_of(call.operands[1]);
  const Interval dividend = hull_of(call.operands[0]);
  const double most = std::max(-divisor.lowest, divisor.highest) - (is_floating(result_dtype(call)) ? 0 : 1);
  if (divisor.lowest <= 0) return Bounds::between(call.shapes[0], -most, most);
  if (dividend.lowest >= 0) return Bounds::between(call.shapes[0], 0, std::min(most, dividend.highest));
  // Some remainders have the dividend's sign, and some the divisor's.
  Given given;
  for (const std::size_t slot : call.data_slots())
    given[slot] = Bounds::between(call.operands[slot].lowest.shape(), slot == 0 ? -0.25 : 1, 0).lowest;
  return Bounds::between(call.shapes[0], hull_of({.exact = call.run(given)}).lowest < 0 ? -most : 0, most);
}

Found of_move(const BoundedCall& call) {
  const Node& node = call.node();
  const DType dtype = result_dtype(call);
  const std::vector<std::size_t> slots = call.data_slots();
  const auto is_moved = [&](std::size_t slot) {
    return is_floating(dtype_of(call, node.inputs[slot])) || (slot == 0 && dtype_of(call, node.inputs[0]) == dtype);
  };
  if (node.outputs.size() == 1 && std::all_of(slots.begin(), slots.end(), is_moved)) return at_both_ends(call);
  // Data says which element goes where, so any may come anywhere.
  Interval hull = call.holds_data(0) && node.outputs.size() == 1 ? Interval{0, 0} : Interval{HUGE_VAL, -HUGE_VAL};
  const auto add = [&](const Interval& more) {
    hull = {std::min(hull.lowest, more.lowest), std::max(hull.highest, more.highest)};
  };
  const Attribute value = node.attributes.get_or("value", {});
  if (value.is<double>() || value.is<std::int64_t>() || value.is<bool>()) add({value.real(), value.real()});
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (node.inputs[slot] != kNoValue && is_floating(dtype_of(call, node.inputs[slot])) == is_floating(dtype))
      add(hull_of(call.operands[slot]));
  }
  return hull.lowest <= hull.highest ? Found(Bounds::between(call.shapes[0], hull.lowest, hull.highest)) : std::nullopt;
}

// With every operand at its largest magnitude, the sum grows by as much as it can change at all.
Found of_product(const BoundedCall& call) {
  if (!is_floating(result_dtype(call))) return std::nullopt;
  Given centres, near, far;
  for (std::size_t slot = 0; slot < call.operands.size(); ++slot) {
    const Bounds& bounds = call.operands[slot];
    if (call.holds_data(slot)) {
      centres[slot] = zipped(bounds.lowest, bounds.highest, [](double low, double high) { return (low + high) / 2; });
      near[slot] = mapped(centres[slot], [](double centre) { return std::abs(centre); });
      far[slot] = zipped(bounds.lowest, bounds.highest, [](double low, double high) { return std::max(-low, high); });
    } else if (bounds.exact.defined() && is_floating(bounds.exact.dtype())) {
      near[slot] = far[slot] = mapped(bounds.exact, [](double weight) { return std::abs(weight); });
    }
  }
  const Tensor centre = call.run(centres);
  const Tensor radius =
      zipped(call.run(far), call.run(near), [](double most, double least) { return most * (1 + 1e-12) - least; });
  return narrowed_by_balls(call, {zipped(centre, radius, std::minus<>()), zipped(centre, radius, std::plus<>())});
}

Found of_softmax(const BoundedCall& call) {
  const Interval scores = hull_of(call.operands[0]);
  const Shape& shape = call.shapes[0];
  const Attribute beta = call.node().attributes.get_or("beta", 1.0);
  const double odds = std::exp(std::abs(beta.real()) * (scores.highest - scores.lowest));
  const double longest = shape.empty() ? 1 : static_cast<double>(*std::max_element(shape.begin(), shape.end()));
  return Bounds::between(shape, scores.lowest > -kUnbounded ? 1 / (longest * odds) : 0, 1);
}

Bounds of_positions(const BoundedCall& call, const Shape& shape) {
  double most = 0;
  for (const Bounds& operand : call.operands)
    most = std::max(most, static_cast<double>(std::max(operand.lowest.size(), operand.exact.size())));
  return Bounds::between(shape, 0, most);
}

// A sum may name the integer type that it works in, and then hides its overflow from a run on reals.
bool may_wrap(const BoundedCall& call) {
  const Interval terms = hull_of(call.operands[0]);
  const double most = std::max(-terms.lowest, terms.highest) * static_cast<double>(call.operands[0].lowest.size());
  return is_integer(result_dtype(call)) && most > range_of_type(result_dtype(call)).highest;
}

Found of_first_result(const BoundedCall& call) {
  const bool only_first = call.data_slots() == std::vector<std::size_t>{0};
  switch (call.side.form(call.position)) {
    case Form::Moves:
      return of_move(call);
    case Form::Monotone:
    case Form::Additive:
    case Form::Power:
    case Form::Clamps:
      return at_corners(call);
    case Form::Casts:
      return of_cast(call);
    case Form::Wraps:
      return of_remainder(call);
    case Form::ReadsShape:
      return is_floating(result_dtype(call)) || call.operands.size() < 2 ? at_both_ends(call) : at_corners(call);
    case Form::Linear:
    case Form::Totals:
      return only_first && !may_wrap(call) ? at_both_ends(call) : std::nullopt;
    case Form::Scales:
    case Form::Picks:
      return only_first ? at_both_ends(call) : std::nullopt;
    case Form::Multiplies:
      return of_product(call);
    case Form::Softmax:
      return of_softmax(call);
    case Form::Normalizes:
      return only_first ? of_norm(call) : std::nullopt;
    case Form::Attends: {
      const Interval values = hull_of(call.operands.at(2));
      return Bounds::between(call.shapes[0], std::min(values.lowest, 0.0), std::max(values.highest, 0.0));
    }
    default:
      return std::nullopt;
  }
}

// Brings bounds into what the row promises and the type holds. An integer that may overflow can be anything.
Bounds fitted(Bounds bounds, DType dtype, Interval range) {
  bounds.lowest = bounds.lowest.clone();
  bounds.highest = bounds.highest.clone();
  double* high = bounds.highest.mutable_values<double>().data();
  for (double& low : bounds.lowest.mutable_values<double>()) {
    const bool wraps = is_integer(dtype) && (low < range_of_type(dtype).lowest || *high > range_of_type(dtype).highest);
    if (wraps || std::isnan(low) || std::isnan(*high)) low = range.lowest, *high = range.highest;
    if (!is_floating(dtype)) low = std::floor(low), *high = std::ceil(*high);
    if (is_floating(dtype) && byte_width(dtype) == 2) low = round_to(dtype, low), *high = round_to(dtype, *high);
    low = std::clamp(low, range.lowest, range.highest);
    *high = std::clamp(*high, low, range.highest);
    ++high;
  }
  return bounds;
}

// Whether the node sees a write through an alias, which its operands' bounds know nothing of.
bool sees_hidden_write(const Side& side, std::size_t position) {
  const std::vector<ValueId>& inputs = side.node(position).inputs;
  const std::vector<ValueId>& sources = side.flow().sources(position);
  return std::any_of(sources.begin(), sources.end(),
                     [&](ValueId id) { return std::count(inputs.begin(), inputs.end(), id) == 0; });
}

// Rules speak of real numbers, and of tensors with fixed sizes.
bool has_rule(const Side& side, std::size_t position) {
  const Node& node = side.node(position);
  const auto is_odd = [&](ValueId id) {
    return id != kNoValue && (side.is_shaped_by_data(id) || is_quantized(side.graph().value(id)));
  };
  return std::none_of(node.inputs.begin(), node.inputs.end(), is_odd) &&
         std::none_of(node.outputs.begin(), node.outputs.end(), is_odd) && !sees_hidden_write(side, position);
}

}  // namespace

std::vector<std::size_t> BoundedCall::data_slots() const {
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    if (holds_data(slot) && side.reads_elements(position, slot)) slots.push_back(slot);
  }
  return slots;
}

Tensor BoundedCall::run(const std::map<std::size_t, Tensor>& given) const {
  // Integers go in as reals wherever they are added or multiplied, so that an overflow shows.
  const Form form = side.form(position);
  const bool keeps_types = form == Form::Moves || form == Form::Picks;
  std::vector<Tensor> inputs;
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    const bool is_given = given.contains(slot);
    Tensor tensor = is_given ? given.at(slot) : holds_data(slot) ? operands[slot].lowest : operands[slot].exact;
    const DType dtype = tensor.defined() ? side.graph().value(node().inputs[slot]).type.dtype : DType::Bool;
    const bool is_real = is_integer(dtype) && !keeps_types && (is_given || holds_data(slot) || is_elementwise(form));
    if (tensor.defined() && (is_real || tensor.dtype() != dtype || !node().writes.empty())) {
      Tensor typed = Tensor::wide_uninitialized(is_real ? DType::Float64 : dtype, tensor.shape());
      typed.assign(tensor);
      tensor = typed;
    }
    inputs.push_back(std::move(tensor));
  }
  Call call(side.graph(), node(), std::move(inputs), side.parallel());
  const Tensor result = side.kernels().at(node().op).run(call).at(0).cast(DType::Float64);
  require(result.shape() == shapes[0], "a result has another shape at its bounds");
  return result;
}

Interval range_of_type(DType dtype) {
  // The largest double that still converts to an int64.
  constexpr double kLargestInteger = 0x1p63 - 1024;
  if (is_floating(dtype)) return {-kUnbounded, kUnbounded};
  return {static_cast<double>(lowest_integer(dtype)),
          std::min(static_cast<double>(highest_integer(dtype)), kLargestInteger)};
}

bool needs_bounds(const Side& side, std::size_t position, std::size_t slot) {
  const Form form = side.form(position);
  if (!side.reads_elements(position, slot) || !has_rule(side, position)) return false;
  if (form == Form::Attends) return slot == 2;
  return form != Form::Other && form != Form::Elementwise && form != Form::Locates && form != Form::Normalizes &&
         form != Form::Branches && form != Form::Loops;
}

std::vector<Bounds> bound_results(const BoundedCall& call) {
  const Side& side = call.side;
  const Traits& traits = side.traits(call.position);
  const Form form = side.form(call.position);
  Found first;
  try {
    if (has_rule(side, call.position) && !call.shapes.empty()) first = of_first_result(call);
    if (first && !first->ball) first->ball = carried_ball(call);
  } catch (const Error& error) {
    if (!is_models_failure(error) && error.kind() != ErrorKind::Unsupported) throw;
  }
  std::vector<Bounds> results;
  for (std::size_t i = 0; i < call.shapes.size(); ++i) {
    const ValueId id = call.node().outputs[i];
    const DType dtype = real_dtype(side.graph().value(id));
    Interval range = side.range(id).value_or(range_of_type(dtype));
    if (i == 0) range = {std::max(range.lowest, traits.lowest), std::min(range.highest, traits.highest)};
    Bounds bounds = Bounds::between(call.shapes[i], range.lowest, range.highest);
    if (is_integer(dtype) && (form == Form::Locates || (form == Form::Picks && i > 0))) {
      bounds = of_positions(call, call.shapes[i]);
    } else if (first && i == 0) {
      bounds = fitted(*first, dtype, range);
    } else if (first && form == Form::Moves && dtype == result_dtype(call)) {
      const Interval hull = hull_of(*first);
      bounds = Bounds::between(call.shapes[i], hull.lowest, hull.highest);
    }
    results.push_back(std::move(bounds));
  }
  return results;
}

}  // namespace circlet::verify

#include "converter/passes/integer_ranges.h"

#include <algorithm>
#include <cmath>

#include "runtime/ir/circle_operator.h"

namespace circlet::converter {
namespace {

using Range = IntegerRanges::Range;

constexpr Range kAny{-HUGE_VAL, HUGE_VAL};
constexpr double kLargestSize = INT32_MAX;
constexpr double kLastWholeFloat = 0x1p24 - 1;  // below 2^24, a float32 quotient also rounds to the right side

Range of_type(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  return {static_cast<double>(lowest_integer(dtype)), static_cast<double>(highest_integer(dtype))};
}

bool is_within(Range inner, Range outer) { return inner.low >= outer.low && inner.high <= outer.high; }
Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
double magnitude(Range a) { return std::max(-a.low, a.high); }

// Beyond 2^53 a double is too coarse to tell whether a sum or a product wraps round.
Range if_exact(Range a) { return magnitude(a) <= 0x1p53 ? a : kAny; }

Range plus(Range a, Range b) {
  return magnitude(hull(a, b)) <= 0x1p53 ? if_exact({a.low + b.low, a.high + b.high}) : kAny;
}

Range times(Range a, Range b) {
  if (std::isinf(magnitude(a))) return kAny;
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return if_exact({low, high});
}

// Of any sum of up to `count` terms.
Range summed(Range term, double count) { return times(term, {0, count}); }

double length(Expr x, std::int64_t axis) {
  return x.dim(axis) == kDynamic ? kLargestSize : static_cast<double>(x.dim(axis));
}

// How many elements lie along these axes, or in all of `x`.
double count_along(Expr x, Expr axes = {}) {
  if (!axes.defined() || !axes.is_constant())
    return x.is_static() ? static_cast<double>(element_count(x.shape())) : kLargestSize;
  double count = 1;
  for (const std::int64_t axis : axes.constant().to_integers()) count *= length(x, axis);
  return std::min(count, kLargestSize);
}

Range quotient(Range a, Range b) {
  if (b.low < 1) return {-magnitude(a), magnitude(a)};
  const Range exact = times(a, {1 / b.high, 1 / b.low});
  return {a.low >= 0 ? 0 : std::floor(exact.low) - 1, std::ceil(exact.high)};
}

}  // namespace

Range IntegerRanges::of(Expr x) {
  const auto [entry, is_new] = ranges_.try_emplace(x.id(), of_type(x.dtype()));
  if (is_new && x.is_constant() && !x.is_empty()) {
    const std::vector<double> elements = x.constant().to_reals();
    const auto [low, high] = std::minmax_element(elements.begin(), elements.end());
    entry->second = {*low, *high};
  }
  return entry->second;
}

// A range that leaves the type says nothing, since the result wraps round.
void IntegerRanges::narrow(Expr x, Range range) {
  const Range known = of(x);
  if (!is_within(range, of_type(x.dtype()))) return;
  ranges_[x.id()] = {std::max(known.low, range.low), std::min(known.high, range.high)};
}

Range IntegerRanges::of_data(Builder& builder, const Node& node) {
  std::vector<Range> data;
  for (const std::size_t slot : data_slots(node)) {
    if (is_floating(builder.input(node, slot).dtype())) return kAny;
    data.push_back(of(builder.input(node, slot)));
  }
  if (data.empty() || has_activation(node)) return kAny;
  const Range a = data.front(), b = data.back();
  const Expr first = builder.input(node, 0), second = builder.input(node, 1);
  const std::string& op = node.op;
  if (op == "ADD") return plus(a, b);
  if (op == "SUB") return plus(a, {-b.high, -b.low});
  if (op == "MUL") return times(a, b);
  if (op == "DIV" || op == "FLOOR_DIV") return quotient(a, b);
  if (op == "FLOOR_MOD") return hull(b, {0, 0});
  if (op == "MAXIMUM") return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (op == "MINIMUM") return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (op == "SUM" || op == "CUMSUM") return summed(a, count_along(first, second));
  if (op == "SCATTER_ND") return summed(a, count_along(first));
  if (op == "BATCH_MATMUL") return summed(times(a, b), std::max(length(first, -1), length(first, -2)));
  if (op == "REDUCE_PROD") return is_within(a, {-1, 1}) ? Range{-1, 1} : kAny;

  const Form form = circle_operator(op).traits.form;
  const bool selects = form == Form::Moves || form == Form::Picks || op == "SELECT_V2";
  if (!selects && form != Form::Casts && op != "RANGE") return kAny;
  Range all = op == "PAD" ? Range{0, 0} : a;
  for (const Range part : data) all = hull(all, part);
  return all;
}

void IntegerRanges::note(Builder& builder, const Node& node) {
  const CircleOperator& row = circle_operator(node.op);
  for (const ValueId id : node.outputs) {
    const Expr result = builder.at(id);
    if (!is_integer(result.dtype())) continue;
    const bool is_position = !row.operands.gives_data && id == node.outputs.back();
    const double last_position = node.op == "SHAPE" ? kLargestSize : count_along(builder.input(node, 0));
    narrow(result, is_position ? Range{0, last_position} : of_data(builder, node));
  }
}

bool IntegerRanges::fits(Expr x, DType dtype) {
  if (is_floating(x.dtype())) return true;
  return is_within(of(x), is_floating(dtype) ? Range{-kLastWholeFloat, kLastWholeFloat} : of_type(dtype));
}

}  // namespace circlet::converter

#include "converter/expression/math.h"

#include <algorithm>

#include "converter/expression/movement.h"

namespace circlet::converter {
namespace {

// Whether broadcasting `x` against `other` leaves its shape as it is.
bool covers(Expr x, Expr other) {
  if (other.rank() > x.rank()) return false;
  for (int back = 1; back <= other.rank(); ++back) {
    if (other.dim(-back) != 1 && (other.dim(-back) == kDynamic || other.dim(-back) != x.dim(-back))) return false;
  }
  return true;
}

std::optional<double> neutral_element(std::string_view op) {
  if (op == "ADD" || op == "SUB" || op == "LOGICAL_OR") return 0;
  if (op == "MUL" || op == "DIV" || op == "LOGICAL_AND") return 1;
  return std::nullopt;
}

bool commutes(std::string_view op) {
  return op == "ADD" || op == "MUL" || op == "MAXIMUM" || op == "MINIMUM" || op == "LOGICAL_AND" || op == "LOGICAL_OR";
}

// Whether every value of `from` survives a cast to `to`.
bool is_widening(DType from, DType to) {
  if (from == DType::Bool) return true;
  if (is_floating(from)) return is_floating(to) && byte_width(to) > byte_width(from);
  if (is_floating(to)) return byte_width(to) > byte_width(from) && to != DType::BFloat16;
  return lowest_integer(to) <= lowest_integer(from) && highest_integer(to) >= highest_integer(from);
}

double empty_reduction(std::string_view op) {
  if (op == "SUM" || op == "REDUCE_ANY") return 0;
  if (op == "REDUCE_PROD") return 1;
  require(op == "MEAN", "there is no extreme of an empty axis");
  return kNaN;
}

}  // namespace

Expr Term::like(Expr other) const {
  if (tensor_.defined()) return tensor_;
  return real_ ? other.builder().number(other.dtype(), *real_) : other.builder().scalar(size_, other.dtype());
}

Expr cast(Expr x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (const Node* earlier = x.made_by("CAST")) {
    const Expr original = x.builder().input(*earlier, 0);
    // An integer that went through a float is not cast directly: out of range, the two casts differ.
    const bool same_kind = is_floating(original.dtype()) == is_floating(x.dtype()) || original.dtype() == dtype;
    if (same_kind && is_widening(original.dtype(), x.dtype())) return cast(original, dtype);
  }
  return x.builder().emit_as({dtype, x.shape()}, "CAST", {x}, {{"in_data_type", x.dtype()}, {"out_data_type", dtype}});
}

Expr unary(const char* op, Expr x) { return x.builder().emit(op, {x}); }

Expr binary(const char* op, const Term& a, const Term& b) {
  Expr left = a.like(b.tensor()), right = b.like(a.tensor());
  if (commutes(op) && left.is_constant() && !right.is_constant()) std::swap(left, right);
  const std::optional<double> neutral = neutral_element(op);
  if (neutral && left.dtype() == right.dtype() && covers(left, right) && right.is_all(*neutral)) return left;
  return left.builder().emit(op, {left, right});
}

Expr operator+(const Term& a, const Term& b) { return binary("ADD", a, b); }
Expr operator-(const Term& a, const Term& b) { return binary("SUB", a, b); }
Expr operator*(const Term& a, const Term& b) { return binary("MUL", a, b); }
Expr operator/(const Term& a, const Term& b) { return binary("DIV", a, b); }
Expr operator-(Expr x) { return is_floating(x.dtype()) ? unary("NEG", x) : 0 - x; }
Expr operator<(const Term& a, const Term& b) { return binary("LESS", a, b); }
Expr operator<=(const Term& a, const Term& b) { return binary("LESS_EQUAL", a, b); }
Expr operator>(const Term& a, const Term& b) { return binary("GREATER", a, b); }
Expr operator>=(const Term& a, const Term& b) { return binary("GREATER_EQUAL", a, b); }
Expr equal(const Term& a, const Term& b) { return binary("EQUAL", a, b); }
Expr not_equal(const Term& a, const Term& b) { return binary("NOT_EQUAL", a, b); }
Expr operator&(Expr a, Expr b) { return binary("LOGICAL_AND", a, b); }
Expr operator|(Expr a, Expr b) { return binary("LOGICAL_OR", a, b); }

Expr operator!(Expr x) {
  const Node* earlier = x.made_by("LOGICAL_NOT");
  return earlier != nullptr ? x.builder().input(*earlier, 0) : unary("LOGICAL_NOT", x);
}

Expr select(Expr condition, const Term& chosen, const Term& otherwise) {
  if (const Node* negation = condition.made_by("LOGICAL_NOT")) {
    return select(condition.builder().input(*negation, 0), otherwise, chosen);
  }
  const Expr a = chosen.like(otherwise.tensor()), b = otherwise.like(chosen.tensor());
  if (condition.is_all(1) && covers(a, condition) && covers(a, b)) return a;
  if (condition.is_all(0) && covers(b, condition) && covers(b, a)) return b;
  return a.builder().emit("SELECT_V2", {condition, a, b});
}

Expr maximum(const Term& a, const Term& b) { return binary("MAXIMUM", a, b); }
Expr minimum(const Term& a, const Term& b) { return binary("MINIMUM", a, b); }
Expr floor_div(const Term& a, const Term& b) { return binary("FLOOR_DIV", a, b); }
Expr floor_mod(const Term& a, const Term& b) { return binary("FLOOR_MOD", a, b); }
Expr square(Expr x) { return x * x; }

Expr clamp(Expr x, const Term& low, const Term& high) {
  const Expr bottom = low.like(x), top = high.like(x);
  if (is_floating(x.dtype()) && covers(x, bottom) && covers(x, top) && bottom.is_all(0) && top.is_all(6)) {
    return unary("RELU6", x);
  }
  return minimum(maximum(x, bottom), top);
}

Expr lowest_like(Expr x) {
  return is_floating(x.dtype()) ? Term(-kInfinity).like(x) : Term(lowest_integer(x.dtype())).like(x);
}

Expr highest_like(Expr x) {
  return is_floating(x.dtype()) ? Term(kInfinity).like(x) : Term(highest_integer(x.dtype())).like(x);
}

Expr order_reversed(Expr x) { return is_floating(x.dtype()) ? -x : -1 - x; }

Expr reduce(const char* op, Expr x, Axes axes, bool keep) {
  for (std::int64_t& axis : axes) axis = x.axis(axis);
  std::sort(axes.begin(), axes.end());
  const auto has_size = [&](std::int64_t size) {
    return [&x, size](std::int64_t axis) { return x.dim(axis) == size; };
  };
  if (std::all_of(axes.begin(), axes.end(), has_size(1))) return keep ? x : squeeze(x, axes);
  if (std::any_of(axes.begin(), axes.end(), has_size(0))) {
    Sizes sizes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!contains(axes, axis)) sizes.push_back(x.size(axis));
      if (contains(axes, axis) && keep) sizes.emplace_back(1);
    }
    return broadcast_to(Term(empty_reduction(op)).like(x), sizes);
  }
  return x.builder().emit(op, {x, x.builder().integers(axes)}, {{"keep_dims", keep}});
}

Expr arg_extreme(const char* op, Expr x, int axis, DType dtype) {
  return x.builder().emit(op, {x, x.builder().integer(DType::Int32, x.axis(axis))}, {{"output_type", dtype}});
}

Expr cumsum(Expr x, int axis, bool exclusive) {
  return x.builder().emit("CUMSUM", {x, x.builder().integer(DType::Int32, x.axis(axis))}, {{"exclusive", exclusive}});
}

}  // namespace circlet::converter

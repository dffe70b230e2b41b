// Operators on integers of any size, for a target that has them only in float32 or int32. Every target adds, subtracts,
// multiplies and compares int32 and int64, and those wrap round as PyTorch's do.

#include <cmath>

#include "converter/passes/rewrites.h"

namespace circlet::converter {
namespace {

// A float32 holds 24 bits of an integer, and rounding to the nearest gains one more.
int floats_needed(DType dtype) { return byte_width(dtype) > 4 ? 3 : 2; }

// The largest integer of the type rounds to a float that is outside it.
Expr castable(Expr real, DType dtype) {
  return minimum(real, std::nextafter(static_cast<float>(highest_integer(dtype)), 0.0F));
}

// Whole floats that add up to `x`.
Exprs float_pieces(Expr x) {
  Exprs pieces{castable(cast(x, DType::Float32), x.dtype())};
  while (std::ssize(pieces) < floats_needed(x.dtype())) {
    x = x - cast(pieces.back(), x.dtype());
    pieces.push_back(cast(x, DType::Float32));
  }
  return pieces;
}

Exprs moved_in_pieces(Builder& builder, const Node& node) {
  const std::vector<std::size_t> slots = data_slots(node);
  Exprs inputs = builder.inputs(node), totals(node.outputs.size());
  const DType dtype = inputs[slots[0]].dtype();
  std::vector<Exprs> pieces;
  for (const std::size_t slot : slots) pieces.push_back(float_pieces(inputs[slot]));
  std::vector<TensorType> types;
  for (const ValueId id : node.outputs) types.push_back({DType::Float32, builder.at(id).shape()});
  for (std::size_t piece = 0; piece < pieces[0].size(); ++piece) {
    for (std::size_t i = 0; i < slots.size(); ++i) inputs[slots[i]] = pieces[i][piece];
    const Exprs moved = emit_like(builder, node, inputs, types);
    for (std::size_t i = 0; i < moved.size(); ++i)
      totals[i] = piece == 0 ? cast(moved[i], dtype) : totals[i] + cast(moved[i], dtype);
  }
  return totals;
}

// Each estimate in float32 leaves a remainder 2^22 times smaller, until it is within about one divisor of zero.
Expr floored_quotient(Expr x, Expr y) {
  const DType dtype = x.dtype();
  Expr quotient = Term(0).like(x), rest = x;
  for (int step = 0; step < floats_needed(dtype); ++step) {
    const Expr estimate = cast(castable(cast(rest, DType::Float32) / cast(y, DType::Float32), dtype), dtype);
    quotient = quotient + estimate;
    rest = rest - estimate * y;
  }
  const auto count = [&](Expr if_positive, Expr if_negative) {
    return cast(select(y > 0, if_positive, if_negative), dtype);
  };
  const Expr below_zero = count(rest<0, rest> 0);
  return quotient + count(rest >= y, rest <= y) - below_zero * (count(rest + y<0, rest + y> 0) + 1);
}

Expr divided(const std::string& op, Expr x, Expr y) {
  const Expr quotient = floored_quotient(x, y), rest = x - quotient * y;
  if (op == "FLOOR_MOD") return rest;
  return op == "FLOOR_DIV" ? quotient : quotient + cast(not_equal(rest, 0) & (quotient < 0), x.dtype());
}

// Joins the two halves of each axis with `join`, until one element is left.
Expr reduced_by_halves(Builder& builder, const Node& node, const char* join) {
  Expr x = builder.input(node, 0);
  const Axes axes = builder.input(node, 1).constant().to_integers();
  for (const std::int64_t given : axes) {
    const int axis = x.axis(given);
    if (x.dim(axis) == kDynamic) return {};
    while (x.dim(axis) > 1) {
      const std::int64_t half = x.dim(axis) / 2;
      const Expr joined = binary(join, slice(x, axis, 0, half), slice(x, axis, half, 2 * half));
      x = x.dim(axis) % 2 == 0 ? joined : concatenate({joined, slice(x, axis, 2 * half)}, axis);
    }
  }
  return node.attributes.get_or("keep_dims", false).boolean() ? x : squeeze(x, axes);
}

Expr first_extreme(Builder& builder, const Node& node) {
  const Expr x = builder.input(node, 0);
  const int axis = x.axis(builder.input(node, 1).constant().integer(0));
  const Expr extreme = reduce(node.op == "ARG_MAX" ? "REDUCE_MAX" : "REDUCE_MIN", x, {axis}, true);
  return arg_extreme("ARG_MAX", cast(equal(x, extreme), DType::Float32), axis, builder.at(node.outputs[0]).dtype());
}

Expr summed_products(Builder& builder, const Node& node) {
  const auto factor = [&](std::size_t slot, const char* adjoint) {
    const Expr x = builder.input(node, slot);
    return node.attributes.get_or(adjoint, false).boolean() ? swap_axes(x, -1, -2) : x;
  };
  return sum(unsqueeze(factor(0, "adjoint_lhs"), -1) * unsqueeze(factor(1, "adjoint_rhs"), -3), {-2});
}

Expr computed(Builder& builder, const Node& node) {
  const std::string& op = node.op;
  if (op == "DIV" || op == "FLOOR_DIV" || op == "FLOOR_MOD")
    return divided(op, builder.input(node, 0), builder.input(node, 1));
  if (op == "SUM") return reduced_by_halves(builder, node, "ADD");
  if (op == "REDUCE_PROD") return reduced_by_halves(builder, node, "MUL");
  if (op == "REDUCE_MAX") return reduced_by_halves(builder, node, "MAXIMUM");
  if (op == "REDUCE_MIN") return reduced_by_halves(builder, node, "MINIMUM");
  if (op == "ARG_MAX" || op == "ARG_MIN") return first_extreme(builder, node);
  return op == "BATCH_MATMUL" ? summed_products(builder, node) : Expr();
}

}  // namespace

Exprs on_whole_integers(Builder& builder, const Node& node) {
  if (has_activation(node)) return {};
  if (circle_operator(node.op).traits.form == Form::Moves) return moved_in_pieces(builder, node);
  const Expr result = computed(builder, node);
  return result.defined() ? Exprs{result} : Exprs();
}

}  // namespace circlet::converter

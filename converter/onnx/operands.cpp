#include "converter/onnx/operands.h"

#include <algorithm>

namespace circlet::converter::from_onnx {
namespace {

Size within_32_bits(std::int64_t value) { return std::clamp(value, -kToTheEnd, kToTheEnd); }

// ONNX takes shapes apart and joins them again in int64. Following an entry back to the size that it came from leaves
// that arithmetic unread, which not every runtime could do.
Size entry_of(Expr x, std::int64_t position) {
  constexpr int kMostSteps = 64;
  Builder& builder = x.builder();
  for (int step = 0; step < kMostSteps && !x.is_constant(); ++step) {
    const NodeId maker = builder.editor().producer(x.id());
    if (maker == kNoNode || x.rank() > 1 || !x.is_static()) break;
    const std::string op = builder.editor().node(maker).op;
    const Exprs operands = builder.inputs(builder.editor().node(maker));
    const auto is_static = [](Expr operand) { return operand.is_static(); };
    if (op == "RESHAPE" || (op == "CAST" && operands[0].dtype() == DType::Int32 && x.dtype() == DType::Int64)) {
      x = operands[0];
    } else if (op == "PACK") {
      x = operands[std::exchange(position, 0)];
    } else if (op == "CONCATENATION" && std::all_of(operands.begin(), operands.end(), is_static)) {
      auto part = operands.begin();
      while (position >= part->dim(0)) position -= part++->dim(0);
      x = *part;
    } else if (op == "STRIDED_SLICE" && operands[0].dtype() == DType::Int64 && operands[0].rank() == 1 &&
               operands[0].is_static() && operands[1].is_constant() && operands[3].is_all(1)) {
      position += operands[1].constant().integer(0);
      x = operands[0];
    } else {
      break;
    }
  }
  if (x.is_constant()) return within_32_bits(x.constant().integer(position));
  const Expr entry = x.rank() == 0 ? x : pick(flatten(x), 0, position);
  return Size(entry.dtype() == DType::Int32 ? entry : clamp(entry, -kToTheEnd, kToTheEnd));
}

}  // namespace

bool has(const Arguments& args, std::size_t slot) {
  return slot < args.node().inputs.size() && args.node().inputs[slot] != kNoValue;
}

Expr given(const Arguments& args, std::size_t slot) { return has(args, slot) ? args.input(slot) : Expr(); }

Expr computed(const Arguments& args, std::size_t slot) {
  return has(args, slot) ? cast(args.input(slot), compute_type(args.input(slot).dtype())) : Expr();
}

Exprs all_given(const Arguments& args, std::size_t first) {
  Exprs operands;
  for (std::size_t slot = first; slot < args.node().inputs.size(); ++slot) operands.push_back(given(args, slot));
  return operands;
}

std::int64_t integer(Arguments& args, std::string_view name, std::int64_t fallback) {
  return args.has(name) ? args.raw(name).integer() : fallback;
}

double real(Arguments& args, std::string_view name, float fallback) { return args.real_or(name, fallback); }

std::string text(Arguments& args, std::string_view name, const char* fallback) {
  return args.has(name) ? args.raw(name).string() : fallback;
}

Integers integers(Arguments& args, std::string_view name, const Integers& fallback) {
  return args.has(name) ? args.raw(name).integers() : fallback;
}

int axis_of(Arguments& args, std::int64_t fallback) { return given(args).axis(integer(args, "axis", fallback)); }

Sizes listed_sizes(Arguments& args, std::size_t slot, std::string_view name) {
  Sizes sizes;
  if (!has(args, slot) || (!name.empty() && args.has(name))) {
    for (const std::int64_t value : integers(args, name, {})) sizes.push_back(within_32_bits(value));
    return sizes;
  }
  const Expr entries = computed(args, slot);
  for (std::int64_t i = 0; i < product(entries.sizes()).value(); ++i) sizes.push_back(entry_of(entries, i));
  return sizes;
}

Integers listed_integers(Arguments& args, std::size_t slot, std::string_view name) {
  if (has(args, slot) && given(args, slot).is_empty()) return {};
  Integers values;
  for (const Size& size : listed_sizes(args, slot, name)) values.push_back(size.value());
  return values;
}

Axes listed_axes(Arguments& args, std::size_t slot, int rank) {
  Axes axes = listed_integers(args, slot, "axes");
  for (std::int64_t& axis : axes) {
    require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
    if (axis < 0) axis += rank;
  }
  return axes;
}

Sizes result_sizes(const Arguments& args, Sizes otherwise) {
  const Shape& shape = args.result().shape;
  require(shape.size() == otherwise.size(), "its result cannot have the rank {}", shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kDynamic) otherwise[axis] = shape[axis];
  }
  return otherwise;
}

Expr zero_like(Expr x) { return x.builder().integer(x.dtype(), 0); }

}  // namespace circlet::converter::from_onnx

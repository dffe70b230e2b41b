#include "converter/onnx/operands.h"

#include <algorithm>

namespace circlet::converter::from_onnx {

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
  const bool is_attribute = !name.empty() && args.has(name);
  if (is_attribute || !has(args, slot) || given(args, slot).is_constant()) {
    Integers values =
        is_attribute || !has(args, slot) ? integers(args, name, {}) : given(args, slot).constant().to_integers();
    for (std::int64_t& value : values) value = std::clamp(value, -kToTheEnd, kToTheEnd);
    return sizes_of(values);
  }
  const Expr entries = cast(clamp(flatten(computed(args, slot)), -kToTheEnd, kToTheEnd), DType::Int32);
  Sizes sizes;
  for (std::int64_t i = 0; i < entries.size(0).value(); ++i) sizes.emplace_back(pick(entries, 0, i));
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

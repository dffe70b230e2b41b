#include "kernels/reference/circle/operands.h"

#include <algorithm>

#include "runtime/core/limits.h"

namespace circlet::circle {

const TensorType& Operands::type(std::size_t slot) const {
  require(has(slot), "operand {} is missing", slot);
  return known_[slot].type;
}

const Shape& Operands::shape(std::size_t slot, std::size_t rank) const {
  if (shape(slot).size() != rank) {
    fail(ErrorKind::BadInput, "operand {} is {}, but must have rank {}", slot, type(slot).text(), rank);
  }
  return shape(slot);
}

const Tensor& Operands::content(std::size_t slot) const {
  require(has(slot), "operand {} is missing", slot);
  return known_[slot].content;
}

std::optional<Integers> Operands::integers(std::size_t slot) const {
  require_integer(slot);
  if (!content(slot).defined()) return std::nullopt;
  return content(slot).to_integers();
}

std::optional<std::int64_t> Operands::integer(std::size_t slot) const {
  const auto values = integers(slot);
  if (!values) return std::nullopt;
  require(values->size() == 1, "operand {} must hold one number, not {}", slot, values->size());
  return values->front();
}

Shape Operands::sizes(std::size_t slot) const {
  if (const auto values = integers(slot)) {
    for (const std::int64_t size : *values) {
      if (size < 0) fail(ErrorKind::Undefined, "operand {} asks for the size {}", slot, size);
    }
    return *values;
  }
  const std::int64_t length = shape(slot, 1)[0];
  const std::size_t rank = length == kDynamic ? declared().shape.size() : static_cast<std::size_t>(length);
  require(rank <= limits().rank, "operand {} asks for rank {}", slot, rank);
  return Shape(rank, kDynamic);
}

void Operands::require_floating(std::size_t slot) const {
  require(is_floating(dtype(slot)), "operand {} must be floating, not {}", slot, dtype_name(dtype(slot)));
}

void Operands::require_integer(std::size_t slot) const {
  require(is_integer(dtype(slot)), "operand {} must hold integers, not {}", slot, dtype_name(dtype(slot)));
}

void Operands::require_same_dtype(std::size_t slot, std::size_t other) const {
  require(dtype(slot) == dtype(other), "operand {} is {} and operand {} is {}, but Circle does not promote types", slot,
          dtype_name(dtype(slot)), other, dtype_name(dtype(other)));
}

const TensorType& Operands::declared(std::size_t result) const {
  require(result < node_.outputs.size() && node_.outputs[result] != kNoValue, "result {} is not declared", result);
  return graph_.value(node_.outputs[result]).type;
}

DType Operands::index_dtype(std::string_view option, DType fallback) const {
  if (const Attribute* chosen = node_.attributes.find(option)) {
    require(is_integer(chosen->dtype()), "the option '{}' is {} or missing, but must be int32 or int64", option,
            dtype_name(chosen->dtype()));
    return chosen->dtype();
  }
  const bool is_declared = !node_.outputs.empty() && node_.outputs.back() != kNoValue;
  const DType stated = is_declared ? declared(node_.outputs.size() - 1).dtype : fallback;
  return is_integer(stated) ? stated : fallback;
}

std::int64_t integer_option(const Node& node, std::string_view name, std::int64_t fallback) {
  const std::int64_t value = node.attributes.get_or(name, fallback).integer();
  if (value < INT32_MIN || value > INT32_MAX) {
    fail(ErrorKind::Unsupported, "the option '{}' is {}, but Circle holds it in 32 bits", name, value);
  }
  return value;
}

double real_option(const Node& node, std::string_view name) {
  return round_to(DType::Float32, node.attributes.get_or(name, 0.0).real());
}

bool flag_option(const Node& node, std::string_view name) { return node.attributes.get_or(name, false).boolean(); }

std::string enum_option(const Node& node, std::string_view name, const char* fallback) {
  return node.attributes.get_or(name, fallback).string();
}

std::int64_t size_sum(std::int64_t a, std::int64_t b) {
  if (a == kDynamic || b == kDynamic) return kDynamic;
  std::int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} is too large", a, b);
  return sum;
}

std::int64_t size_product(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a == kDynamic || b == kDynamic) return kDynamic;
  std::int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size {} * {} is too large", a, b);
  return product;
}

std::int64_t size_product(const Shape& shape, std::size_t from, std::size_t to) {
  std::int64_t product = 1;
  for (std::size_t axis = from; axis < to; ++axis) product = size_product(product, shape[axis]);
  return product;
}

std::int64_t exact_quotient(std::int64_t size, std::int64_t divisor) {
  if (size == kDynamic || divisor == kDynamic) return kDynamic;
  require(divisor > 0 && size % divisor == 0, "the size {} is not a multiple of {}", size, divisor);
  return size / divisor;
}

std::int64_t same_size(std::int64_t a, std::int64_t b, std::string_view what) {
  require(a == b || a == kDynamic || b == kDynamic, "{} differ: {} and {}", what, a, b);
  return a == kDynamic ? b : a;
}

Shape same_shape(const Shape& a, const Shape& b) {
  const auto fit = [](std::int64_t x, std::int64_t y) { return x == y || x == kDynamic || y == kDynamic; };
  if (!std::equal(a.begin(), a.end(), b.begin(), b.end(), fit)) {
    fail(ErrorKind::BadInput, "the shapes {} and {} must be equal", shape_text(a), shape_text(b));
  }
  Shape shape = a;
  for (std::size_t axis = 0; axis < a.size(); ++axis) shape[axis] = std::max(a[axis], b[axis]);
  return shape;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t back = 1; back <= shorter.size(); ++back) {
    std::int64_t& size = shape[shape.size() - back];
    const std::int64_t other = shorter[shorter.size() - back];
    if (size == 1 || (size == kDynamic && other != 1)) {
      size = other;
    } else if (other != 1 && other != kDynamic && other != size) {
      fail(ErrorKind::BadInput, "the shapes {} and {} do not broadcast", shape_text(a), shape_text(b));
    }
  }
  return shape;
}

std::size_t checked_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  require(axis >= -count && axis < count, "there is no axis {} at rank {}", axis, rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

}  // namespace circlet::circle

#include "kernels/reference/aten/arguments.h"

#include <algorithm>

namespace circlet::aten {

bool Arguments::has(std::string_view name) const {
  const Attribute* found = call_.node().attributes.find(name);
  return found != nullptr && !found->is_none();
}

Term Arguments::term(std::size_t position) const {
  const Attributes& all = call_.node().attributes;
  require(position < all.size(), "argument {} is missing", position);
  return term_of((all.begin() + static_cast<std::ptrdiff_t>(position))->second);
}

Term Arguments::term_of(const Attribute& argument) const {
  if (argument.is<Operand>()) {
    const std::size_t slot = argument.operand().slot;
    return {call_.input(slot), call_.input_value(slot).aten.is_number};
  }
  if (argument.is<bool>()) return {Tensor::full(DType::Bool, {}, Scalar::integer(argument.integer())), true};
  return argument.is<double>() ? Term::real(argument.real()) : Term::integer(argument.integer());
}

Tensors Arguments::tensors(std::string_view name) const {
  Tensors result;
  for (const Attribute& element : attribute(name).list()) {
    result.push_back(element.is_none() ? Tensor() : term_of(element).tensor);
  }
  return result;
}

Scalar Arguments::scalar_of(const Attribute& argument) const {
  if (argument.is<Operand>()) return call_.input(argument.operand().slot).at(0);
  return argument.is<double>() ? Scalar::real(argument.real()) : Scalar::integer(argument.integer());
}

std::vector<double> Arguments::exact_reals(std::string_view name) const {
  std::vector<double> result;
  for (const Attribute& element : attribute(name).list()) result.push_back(scalar_of(element).as_real());
  return result;
}

std::int64_t Arguments::bounded(std::string_view name, Scalar value) {
  const std::int64_t integer = value.as_integer();
  if (integer < -INT32_MAX || integer > INT32_MAX) fail(ErrorKind::Limit, "'{}' is {}, past 2^31", name, integer);
  return integer;
}

Shape Arguments::integers(std::string_view name) const {
  if (!has(name)) return {};
  if (!attribute(name).is<Attribute::List>()) return {integer(name)};
  Shape result;
  for (const Attribute& element : attribute(name).list()) result.push_back(bounded(name, scalar_of(element)));
  return result;
}

Shape Arguments::per_axis(std::string_view name, std::size_t count, const Shape& absent) const {
  Shape result = integers(name);
  if (result.empty()) result = absent;
  if (result.size() == 1) result.assign(count, std::int64_t{result[0]});
  require(result.size() == count, "'{}' has {} entries for {} axes", name, result.size(), count);
  return result;
}

std::size_t Arguments::axis(std::string_view name, std::size_t rank) const { return wrap_axis(integer(name), rank); }

std::size_t wrap_axis(std::int64_t axis, std::size_t rank) {
  const auto count = std::max<std::int64_t>(static_cast<std::int64_t>(rank), 1);
  require(axis >= -count && axis < count, "dimension {} is out of range for a tensor of rank {}", axis, rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

}  // namespace circlet::aten

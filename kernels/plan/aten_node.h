#pragma once

#include <cmath>
#include <functional>
#include <map>

#include "kernels/plan/translation.h"

namespace circlet::plan {

// Reads the arguments of an ATen node.
class AtenNode {
 public:
  explicit AtenNode(Translation& translation) : t(translation), node(translation.node()) {}

  const Attribute& operator[](const char* name) const { return node.attributes.at(name); }

  ValueId tensor(const Attribute& argument) const {
    if (argument.is_none()) return kNoValue;
    const ValueId id = node.inputs.at(argument.operand().slot);
    expect(!t.program().graph().value(id).aten.is_number);
    return id;
  }
  ValueId tensor(const char* name) const { return tensor((*this)[name]); }
  // The first argument, whatever its name.
  ValueId self() const { return tensor(node.attributes.begin()->second); }
  Shape self_shape() const { return t.shape(self()); }
  std::size_t axis(const char* name) const { return t.axis(integer((*this)[name]), self_shape().size()); }

  // A number may be a size that is known only for these inputs.
  std::int64_t integer(const Attribute& argument) const {
    return argument.is<Operand>() ? number(argument).integer(0) : argument.integer();
  }
  double real(const Attribute& argument) const {
    return argument.is<Operand>() ? number(argument).real(0) : argument.real();
  }
  Shape integers(const char* name) const {
    Shape values;
    for (const Attribute& entry : (*this)[name].list()) values.push_back(integer(entry));
    return values;
  }

  ValueId tensor_or_number(const Attribute& argument) const {
    if (argument.is<Operand>() && !t.program().graph().value(node.inputs.at(argument.operand().slot)).aten.is_number) {
      return tensor(argument);
    }
    // Rounding to float32 must not cost more than its last bit.
    const double value = real(argument);
    expect(value == 0 || std::isinf(value) || std::isnormal(static_cast<float>(value)));
    return t.constant(Tensor::of_reals(DType::Float32, {}, {value}));
  }

  Translation& t;
  const Node& node;

 private:
  const Tensor& number(const Attribute& argument) const {
    const Tensor& known = t.content(node.inputs.at(argument.operand().slot));
    expect(known.rank() == 0);
    return known;
  }
};

using AtenReading = std::function<Operation(const AtenNode&)>;
using AtenReadings = std::map<std::string, AtenReading, std::less<>>;

AtenReadings aten_movements();
AtenReadings aten_arithmetic();

}  // namespace circlet::plan

#include "frontends/cpp/bridge.h"

namespace circlet {

struct Operands::Content {
  const Call& call;
  bool widens;

  // A size that is known only at run time is a number all the same.
  Attribute resolved(const Attribute& argument) const {
    if (!argument.is<Operand>() || call.input(argument.operand().slot).rank() != 0) return argument;
    const Scalar value = call.input(argument.operand().slot).at(0);
    return value.is_real() ? Attribute(value.as_real()) : Attribute(value.as_integer());
  }
  const Attribute& argument(const std::string& name) const { return call.node().attributes.at(name); }
};

std::size_t Operands::count() const { return content_.call.inputs().size(); }

bool Operands::has(std::size_t position) const { return content_.call.has_input(position); }

Array Operands::operator[](std::size_t position) const {
  return library::guarded([&] {
    const Tensor& operand = content_.call.input(position);
    const Tensor plain =
        content_.widens && is_floating(operand.dtype()) ? operand.cast(DType::Float64) : operand.narrowed();
    // Borrowed, which makes it read-only: other nodes read the same memory.
    return library::to_array(
        Tensor::borrow(plain.dtype(), plain.shape(), plain.bytes(), std::make_shared<Tensor>(plain)));
  });
}

double Operands::number(const std::string& name) const {
  return library::guarded([&] { return content_.resolved(content_.argument(name)).real(); });
}

std::vector<std::int64_t> Operands::integers(const std::string& name) const {
  return library::guarded([&] {
    std::vector<std::int64_t> values;
    for (const Attribute& element : content_.argument(name).list())
      values.push_back(content_.resolved(element).integer());
    return values;
  });
}

std::string Operands::text(const std::string& name) const {
  return library::guarded([&] {
    const Attribute& argument = content_.argument(name);
    return argument.is<DType>() ? std::string(dtype_name(argument.dtype())) : argument.string();
  });
}

std::shared_ptr<const KernelSet> library::to_kernel_set(const Kernels& kernels) {
  const auto adapted = [](const KernelFunction& function, bool widens) {
    return [function, widens](Call& call) {
      const Operands::Content content{call, widens};
      std::vector<Tensor> results = to_tensors(function(Operands(content)));
      for (Tensor& result : results) {
        if (!result.is_writable()) result = result.clone();  // an operand, handed back
      }
      return results;
    };
  };
  auto set = std::make_shared<KernelSet>();
  for (const auto& [op, function] : kernels.references) set->add_reference(op, adapted(function, true));
  for (const auto& [op, function] : kernels.fast) set->add_tuned(op, adapted(function, false));
  return set;
}

}  // namespace circlet

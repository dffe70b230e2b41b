#include "kernels/reference/circle/activation.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/operands.h"

namespace circlet::circle {

Activation::Activation(const Node& node) : lowest_(-HUGE_VAL), highest_(HUGE_VAL) {
  const std::string name = enum_option(node, "fused_activation_function", "NONE");
  if (name == "RELU" || name == "RELU6") {
    lowest_ = 0;
    if (name == "RELU6") highest_ = 6;
  } else if (name == "RELU_N1_TO_1" || name == "RELU_0_TO_1") {
    lowest_ = name == "RELU_0_TO_1" ? 0 : -1;
    highest_ = 1;
  } else if (name == "TANH" || name == "SIGN_BIT") {
    kind_ = name == "TANH" ? Kind::Tanh : Kind::SignBit;
  } else {
    require(name == "NONE", "there is no fused activation {}", name);
  }
}

bool Activation::is_none() const { return is_clamp() && std::isinf(lowest_); }

void Activation::apply(std::span<double> values) const {
  const double lowest = lowest_, highest = highest_;
  if (is_clamp()) {
    for (double& x : values) x = std::min(std::max(x, lowest), highest);  // in this order NaN passes
  } else {
    for (double& x : values) x = kind_ == Kind::Tanh ? std::tanh(x) : std::signbit(x) ? 1 : 0;
  }
}

Tensor Activation::applied(Tensor result) const {
  if (is_none()) return result;
  if (is_floating(result.dtype())) {
    result = result.widened();
    apply(result.mutable_values<double>());
    return result;
  }
  require(is_clamp() && is_integer(result.dtype()), "this fused activation is not defined for {}",
          dtype_name(result.dtype()));
  Tensor integers = result.cast(DType::Int64);
  const std::int64_t highest = std::isinf(highest_) ? INT64_MAX : static_cast<std::int64_t>(highest_);
  for (auto& x : integers.mutable_values<std::int64_t>())
    x = std::clamp(x, static_cast<std::int64_t>(lowest_), highest);
  return integers.cast(result.dtype());
}

}  // namespace circlet::circle

#pragma once

#include <algorithm>

#include "kernels/reference/circle/layout.h"

namespace circlet::circle {

inline void check_bias(const Operands& operands, std::size_t slot, std::int64_t channels) {
  if (!operands.has(slot)) return;
  operands.require_floating(slot);
  same_size(size_product(operands.shape(slot), 0, operands.shape(slot).size()), channels,
            "the numbers of biases and of output channels");
}

// A result that holds the bias along its last axis, or zeros, for products to be added to.
inline Result<double> start_from_bias(const Call& call, std::size_t slot, const TensorType& type) {
  Result<double> y(type);
  if (!call.has_input(slot)) {
    std::fill_n(y.data(), y.size(), 0.0);
    return y;
  }
  const Reals bias(call.input(slot));
  for (std::int64_t at = 0; at < y.size(); at += bias.size()) std::copy_n(bias.data(), bias.size(), y.data() + at);
  return y;
}

}  // namespace circlet::circle

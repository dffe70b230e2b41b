#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/core/tensor.h"

namespace circlet::converter {

// PyTorch spells small weights as arithmetic on a constant: a cast to float32, less zero points, times scales. If this
// Circle operator on constants is such a step, gives its result as an encoded tensor, which is as small as the operand.
std::optional<Tensor> fold_into_encoding(std::string_view op, const std::vector<Tensor>& operands,
                                         const TensorType& result);

}  // namespace circlet::converter

#pragma once

#include "kernels/reference/circle/operands.h"

namespace circlet::circle {

// A filter sliding along one spatial axis, under the node's padding. The default is an axis of one position.
struct Window {
  Window() = default;
  // `axis` is the letter in the options' names: 'd', 'h' or 'w'. Sizes may be dynamic.
  Window(const Node& node, char axis, std::int64_t input_size, std::int64_t filter_size);

  // The input position under a tap; it lies in the padding unless contains() says otherwise.
  std::int64_t position(std::int64_t output_position, std::int64_t tap) const {
    return output_position * stride + tap * dilation - padding_before;
  }
  bool contains(std::int64_t input_position) const { return input_position >= 0 && input_position < input; }

  std::int64_t input = 1, filter = 1, stride = 1, dilation = 1, output = 1, padding_before = 0;
};

}  // namespace circlet::circle

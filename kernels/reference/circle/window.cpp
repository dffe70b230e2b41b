#include "kernels/reference/circle/window.h"

#include <algorithm>

namespace circlet::circle {

Window::Window(const Node& node, char axis, std::int64_t input_size, std::int64_t filter_size)
    : input(input_size),
      filter(filter_size),
      stride(integer_option(node, fmt::format("stride_{}", axis))),
      dilation(integer_option(node, fmt::format("dilation_{}_factor", axis), 1)),
      output(kDynamic) {
  require(stride > 0 && dilation > 0 && (filter > 0 || filter == kDynamic),
          "a filter of size {} has stride {} and dilation {}", filter, stride, dilation);
  const std::string padding = enum_option(node, "padding", "SAME");
  require(padding == "SAME" || padding == "VALID", "there is no padding {}", padding);
  if (input == kDynamic || filter == kDynamic) return;

  const std::int64_t reach = size_sum(size_product(filter - 1, dilation), 1);
  if (padding == "VALID") {
    output = input < reach ? 0 : (input - reach) / stride + 1;
  } else {
    output = size_sum(input, stride - 1) / stride;
    padding_before = std::max<std::int64_t>(0, (output - 1) * stride - input + reach) / 2;  // the odd one goes after
  }
}

}  // namespace circlet::circle

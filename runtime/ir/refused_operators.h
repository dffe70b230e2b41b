#pragma once

#include <span>
#include <string_view>

namespace circlet {

// Circle operators that some runtime has, and that have no kernel here.
struct OperatorsWithoutKernel {
  std::string_view names;  // with spaces between
  bool is_dissolved;       // the reader turns them into something that runs
  std::string_view reason;
};

std::span<const OperatorsWithoutKernel> operators_without_kernel();

// Why an operator is refused; empty if it is not listed.
std::string_view reason_for_refusing(std::string_view op);

}  // namespace circlet

#pragma once

#include <optional>
#include <string>

#include "runtime/ir/targets.h"

namespace circlet {

// Tables of the operators that Circlet runs and converts. `dialect` is one's name, or empty for all. With a
// target, the Circle table lists the types that this runtime takes; without, which runtimes have each operator.
std::string describe_operators(const std::string& dialect, std::optional<Target> target);
std::string dialect_names(std::string_view separator);

std::string list_aten_operators(std::optional<Target> target);
std::string list_circle_operators(std::optional<Target> target);
std::string list_onnx_operators(std::optional<Target> target);

}  // namespace circlet

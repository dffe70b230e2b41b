#pragma once

#include <optional>
#include <string>

#include "runtime/ir/targets.h"

namespace circlet {

// Tables of the operators that Circlet runs and converts. `dialect` is "aten", "circle", or empty for both. With a
// target, the Circle table lists the types that this runtime takes; without, which runtimes have each operator.
std::string describe_operators(const std::string& dialect, std::optional<Target> target);

}  // namespace circlet

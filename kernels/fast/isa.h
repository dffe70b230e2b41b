#pragma once

#include <string_view>
#include <vector>

namespace circlet::fast {

enum class Isa { kPortable, kAvx2, kAvx512, kNeon, kNeonDot };

std::string_view isa_name(Isa isa);

// What this processor runs, the fastest last.
std::vector<Isa> supported_isas();

// The fastest path, or the one that the environment variable CIRCLET_ISA names.
// Throws std::invalid_argument if that is unknown, or beyond this processor.
Isa active_isa();

// For tests and benchmarks. Kernels prepared earlier keep their path.
void use_isa(Isa isa);

}  // namespace circlet::fast

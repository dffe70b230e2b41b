#pragma once

#include <string>
#include <vector>

#include "gate/case.h"

namespace circlet::gate {

inline constexpr int kSuiteVersion = 1;

// The cases of a TOML suite, with patterns expanded and defaults applied, sorted by their names, which differ. Throws,
// naming the line, for a mistake in the suite itself; a missing file is left to its case.
std::vector<Case> read_suite(const std::string& path);

}  // namespace circlet::gate

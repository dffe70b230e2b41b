#pragma once

#include <string>

#include "commands/kernel_set.h"
#include "commands/load.h"
#include "commands/runner.h"
#include "verify/report.h"
#include "verify/settings.h"

namespace circlet {

// The files that a reproducer in this folder may replace.
std::vector<std::string> reproducer_paths(const std::string& folder);

// Writes the smallest of the report's reproducers that fails in the same way, after trying it as it will be read.
// The faults of a runtime get the files that `device` was given.
void write_reproducer(const std::string& folder, const ModelFile& source, const ModelFile& candidate,
                      const verify::Settings& settings, const KernelSet& kernels, const CommandDevice* device,
                      verify::Report& report);

}  // namespace circlet

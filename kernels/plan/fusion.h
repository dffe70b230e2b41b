#pragma once

#include "kernels/plan/program.h"

namespace circlet::plan {

// Replaces groups of operations by one, which stands where the last of them stood.
void fuse(Program& program);

}  // namespace circlet::plan

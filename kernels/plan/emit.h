#pragma once

#include "kernels/plan/fast_step.h"
#include "kernels/plan/program.h"
#include "runtime/exec/schedule.h"

namespace circlet::plan {

// A step for each operation but the views that can be read through, with memory for their results.
Schedule emit(const Program& program, Parallel& parallel, Packing packing = Packing::kAhead);

}  // namespace circlet::plan

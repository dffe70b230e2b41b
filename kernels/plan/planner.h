#pragma once

#include "runtime/exec/schedule.h"

namespace circlet {

// A Planner for every dialect. It fuses what it can onto the tuned kernels, packs weights, computes constants once and
// lays all results out in one block of memory. Any node that it cannot take, or whose operands do not fit, is left to
// its reference kernel. The model and the table must outlive the schedule.
//
// A view, such as a transpose, has no step of its own: it is among the nodes of each step that reads through it.
Schedule plan_fast(const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                   Parallel& parallel);
// The same steps, for a single run: each packs its float weights as it starts, and frees them as it ends.
Schedule plan_lean(const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                   Parallel& parallel);

}  // namespace circlet

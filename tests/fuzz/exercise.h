#pragma once

#include <functional>

#include "runtime/exec/kernel.h"

namespace circlet::fuzz {

// Runs one stage of a target. A refusal ends that stage alone, so that the next meets the same bad model.
void stage(const std::function<void()>& work);

// Runs the model on its reference kernels and on the fast ones, with its samples or with small whole numbers.
void run_on_both_kernel_sets(const Model& model, const KernelTable& reference);

}  // namespace circlet::fuzz

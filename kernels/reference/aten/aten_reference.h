#pragma once

#include "runtime/exec/kernel.h"

namespace circlet {

// What each ATen operator means, pinned to results recorded from PyTorch.
const KernelTable& aten_reference();

}  // namespace circlet

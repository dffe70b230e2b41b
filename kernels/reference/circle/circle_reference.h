#pragma once

#include "runtime/exec/kernel.h"

namespace circlet {

// What each Circle operator means. Every kernel has a shape rule, which also works on dynamic sizes. Where a result's
// type is not implied by the operands (CAST without options, QUANTIZE, DEQUANTIZE, IF, WHILE), the rule takes it from
// the node's output value.
const KernelTable& circle_reference();

// The same kernels, except that those with a table or series give the real result, rounded.
KernelTable without_approximations(KernelTable kernels);

}  // namespace circlet

#pragma once

#include "kernels/reference/circle/definitions.h"

namespace circlet::circle {

// Called before any work, so that a damaged size is refused quickly.
void require_within_limit(const TensorType& result);

// Checks the call's operands by the definition's rule, and computes. Scales play no part.
Tensors evaluate_unfused(const Definition& definition, Call& call);
// The same, and then the node's fused activation.
Tensors evaluate(const Definition& definition, Call& call);

}  // namespace circlet::circle

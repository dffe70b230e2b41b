#pragma once

#include "gate/case.h"

namespace circlet::gate {

// The time of one run of the model on its sample inputs, on the fast kernels.
RunTime time_of(const Case& one, const Model& model);

}  // namespace circlet::gate

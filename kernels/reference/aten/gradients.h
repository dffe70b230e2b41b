#pragma once

#include "kernels/reference/aten/arguments.h"

namespace circlet::aten {

// Of a backward operator's three results, those that `output_mask` asks for. An export lists no others.
Tensors asked_for(const Arguments& args, const Tensors& gradients);

}  // namespace circlet::aten

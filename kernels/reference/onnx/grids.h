#pragma once

#include "runtime/ir/graph.h"

namespace circlet::onnx {

// In a quantized file, gives a `quantization` to each tensor of integers that stands for reals and for nothing else: it
// is a constant or comes from a QuantizeLinear, and only DequantizeLinear reads it, all on one fixed grid. The kernels
// go by their operands as before; this tells `verify` that the file is a rounded form of a float one.
void record_grids(Graph& graph);

}  // namespace circlet::onnx

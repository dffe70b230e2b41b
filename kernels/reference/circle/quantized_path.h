#pragma once

#include "runtime/ir/graph.h"

namespace circlet {

// How the reference runs a Circle node whose tensors may be quantized.
enum class QuantizedPath {
  None,          // nothing is quantized
  Integer,       // the runtimes' integer arithmetic, bit for bit
  Stored,        // moves or picks the stored integers; the scales play no part, so they must be equal
  Rescaled,      // as Stored, but unequal scales are honoured: CONCATENATION, PACK, MAX_POOL_2D, and more for ONE
  Boundary,      // QUANTIZE from float, or DEQUANTIZE
  ThroughFloat,  // dequantized, computed, and quantized again
  WeightsOnly,   // float data with quantized constants, which are dequantized
};

QuantizedPath quantized_path(const Graph& graph, const Node& node);

}  // namespace circlet

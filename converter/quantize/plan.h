#pragma once

#include <string>
#include <vector>

#include "converter/quantize/grids.h"
#include "converter/quantize/quantize.h"
#include "runtime/ir/circle_operator.h"

namespace circlet {

struct NodePlan {
  DType dtype = DType::Float32;  // Float32 leaves the node as it is
  GridRule rule = GridRule::Own;
  WeightScheme weights{};
};

// Decides how each node of the graph is quantized. It may widen `ranges` where that saves a requantization, and notes
// what stays in float against the user's wish.
std::vector<NodePlan> plan_quantization(const Graph& graph, const QuantizeOptions& options, std::vector<Range>& ranges,
                                        std::vector<std::string>& notes);

// Whether the target, if there is one, can QUANTIZE straight from one type, which may be Float32, to another.
bool can_quantize(DType from, DType to, std::optional<Target> target);
// Whether floats reach this type only by way of uint8. With the same scale, the second QUANTIZE loses nothing.
bool goes_through_uint8(DType dtype, std::optional<Target> target);

}  // namespace circlet

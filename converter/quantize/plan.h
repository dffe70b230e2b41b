#pragma once

#include <string>
#include <vector>

#include "converter/quantize/grids.h"
#include "converter/quantize/quantize.h"

namespace circlet {

// Where a quantized operator's results get their grid.
enum class GridRule {
  Own,        // from their range, unless the runtimes prescribe one
  Inherited,  // from the data, whose integers are only moved or averaged
  Shared,     // from their range, and every float operand is brought to the same grid
};

struct NodePlan {
  DType dtype = DType::Float32;  // Float32 leaves the node as it is
  GridRule rule = GridRule::Own;
  WeightScheme weights{};
};

// The slots of a convolution or FULLY_CONNECTED. Its weights are in slot 1.
struct WeightedSlots {
  std::size_t data, bias, channel_axis;
};
std::optional<WeightedSlots> weighted_slots(const Node& node);

// Decides how each node of the graph is quantized. It may widen `ranges` where that saves a requantization, and notes
// what stays in float against the user's wish.
std::vector<NodePlan> plan_quantization(const Graph& graph, const QuantizeOptions& options, std::vector<Range>& ranges,
                                        std::vector<std::string>& notes);

// Whether the target, if there is one, can QUANTIZE straight from one type, which may be Float32, to another.
bool can_quantize(DType from, DType to, std::optional<Target> target);
// Whether floats reach this type only by way of uint8. With the same scale, the second QUANTIZE loses nothing.
bool goes_through_uint8(DType dtype, std::optional<Target> target);

}  // namespace circlet

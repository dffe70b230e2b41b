#pragma once

#include <map>
#include <string>

#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// A weight of a tensor subclass, such as torchao's, by the plain tensors in its attributes: "scale", "impl.int_data".
using InnerTensors = std::map<std::string, Tensor>;

// An export takes such a weight apart with nodes of its own. This drops them, and gives each of their plain results
// with its content. Throws Unsupported if anything else reads the weight.
std::map<ValueId, Tensor> open_wrapped_weights(Graph& graph, const std::map<ValueId, InnerTensors>& wrapped);

}  // namespace circlet::pt2

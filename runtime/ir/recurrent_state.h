#pragma once

#include <cstddef>
#include <span>

#include "runtime/ir/graph.h"

// In a Circle file a recurrent operator overwrites its state operands. In a graph it does not: its node has one more
// result for each, after its own, with the state that it leaves.
namespace circlet {

// The operands that hold state; none for most operators.
std::span<const std::size_t> state_slots(const Node& node);

// How many results a recurrent operator has in a file.
std::size_t own_result_count(const Node& node);

// The grids inside an integer LSTM, which a file keeps on tensors that are no operands. These attributes list them.
inline constexpr const char* kInnerScales = "intermediate_scales";
inline constexpr const char* kInnerZeroPoints = "intermediate_zero_points";

}  // namespace circlet

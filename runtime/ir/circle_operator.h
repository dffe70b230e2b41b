#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/ir/graph.h"
#include "runtime/ir/traits.h"

namespace circlet {

// Operators of one family take the same operands, so one piece of code can rewrite them all.
enum class Family : std::uint8_t {
  Other,
  Unary,       // elementwise, with one operand
  Broadcasts,  // elementwise, with two or three operands that broadcast
  Reduces,     // data and axes, with the option keep_dims
  Pads,        // data, and the amounts before and after each axis
};

// What the scales of quantized operands mean to an operator.
enum class Scales : std::uint8_t {
  Applied,  // it computes on the real numbers that they give
  Kept,     // it moves or picks stored integers, so its data and results must share one grid
  Ignored,  // it reads the stored integers as they are, or only hands them on
  Crossed,  // it brings numbers onto a grid, or off one
};

// Where the quantizer gives an operator's results their grid.
enum class GridRule : std::uint8_t {
  None,       // it stays in float
  Own,        // from their range, unless the runtimes prescribe one
  Inherited,  // from the data, whose integers are only moved or averaged
  Shared,     // from their range, and every float operand is brought to the same grid
};

// A convolution's or FULLY_CONNECTED's operands.
struct WeightedSlots {
  static constexpr std::size_t kWeights = 1;
  std::size_t data, bias;
  std::size_t channel_axis;  // the axis of the weights that counts the result's channels
};

// All that is known of a Circle operator but its arithmetic. circle_operators.inc has the rows.
struct CircleOperator {
  struct Operands {
    static constexpr std::size_t kAll = SIZE_MAX;
    Family family = Family::Other;
    // The run of operands that carry elements, as opposed to shapes, axes, indices, conditions and weights.
    std::size_t data = 0, data_count = 1;
    std::optional<std::size_t> axes;  // the operand that lists the axes along which it works
    std::optional<WeightedSlots> weighted;
    bool gives_data = true;  // its last result has the data's type, and is no position or truth value
    bool fuses = false;      // every runtime applies its fused RELU and RELU6
  };

  struct Quantized {
    Scales scales = Scales::Applied;
    GridRule grid = GridRule::None;
    bool may_rescale = false;   // some runtimes honour unequal grids of data and result, and others ignore them
    bool folds = false;         // between DEQUANTIZE and QUANTIZE, its integer kernel may stand for all three
    bool one_rescales = false;  // ONE honours unequal grids, and runtimes for CPUs ignore them
  };

  std::string_view names;  // the operators that share the row, with spaces between
  Traits traits;           // a form holds of real numbers, and only where no activation is fused
  Operands operands;
  Quantized quantized;
  std::array<std::string_view, 3> runtimes;  // what luci-interpreter, onert and LiteRT take; targets.cpp has the key
};

// A name that has no row, such as another dialect's, gets one that promises nothing.
const CircleOperator& circle_operator(std::string_view op);
std::vector<std::string_view> circle_operator_names();

inline bool is_in(Family family, const Node& node) { return circle_operator(node.op).operands.family == family; }
inline std::optional<WeightedSlots> weighted_slots(const Node& node) {
  return circle_operator(node.op).operands.weighted;
}
std::vector<std::size_t> data_slots(const Node& node);
bool has_activation(const Node& node);

}  // namespace circlet

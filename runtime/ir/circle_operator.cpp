#include "runtime/ir/circle_operator.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace circlet {
namespace {

using Operands = CircleOperator::Operands;
using Quantized = CircleOperator::Quantized;

constexpr Operands kFirst{};
constexpr Operands kSecond{.data = 1};
constexpr Operands kEvery{.data_count = Operands::kAll};
constexpr Operands kUnary{Family::Unary};
constexpr Operands kBinary{Family::Broadcasts, 0, 2};
constexpr Operands kArithmetic{.family = Family::Broadcasts, .data_count = 2, .fuses = true};
constexpr Operands kComparison{.family = Family::Broadcasts, .data_count = 2, .gives_data = false};
constexpr Operands kReduction{.family = Family::Reduces, .axes = 1};
constexpr Operands kSearch{.gives_data = false};

constexpr Quantized kInFloat{};
constexpr Quantized kOwnGrid{Scales::Applied, GridRule::Own};
constexpr Quantized kFolded{.grid = GridRule::Own, .folds = true};
constexpr Quantized kKept{Scales::Kept};
constexpr Quantized kInherited{Scales::Kept, GridRule::Inherited};
constexpr Quantized kShared{Scales::Kept, GridRule::Shared};
constexpr Quantized kInheritedButForOne{.scales = Scales::Kept, .grid = GridRule::Inherited, .one_rescales = true};
constexpr Quantized kSharedButForOne{.scales = Scales::Kept, .grid = GridRule::Shared, .one_rescales = true};
constexpr Quantized kIgnored{Scales::Ignored};

constexpr Traits as(Numerics numerics, Form form) { return {numerics, form}; }
// Its float32 formula adds a small number to a large one.
constexpr Traits cancels(Traits traits) {
  traits.cancellation = 1;
  return traits;
}

using enum Numerics;
constexpr CircleOperator kRows[] = {
#include "runtime/ir/circle_operators.inc"
};

struct Table {
  Table() {
    for (CircleOperator row : kRows) {
      if (row.traits.has_form == nullptr) row.traits.has_form = [](const Node& node) { return !has_activation(node); };
      for (std::string_view rest = row.names; !rest.empty();) {
        const std::string_view name = rest.substr(0, rest.find(' '));
        rows.emplace(name, row);
        rest.remove_prefix(std::min(rest.size(), name.size() + 1));
      }
    }
  }

  std::unordered_map<std::string_view, CircleOperator> rows;
};

const auto& rows() {
  static const Table table;
  return table.rows;
}

}  // namespace

const CircleOperator& circle_operator(std::string_view op) {
  static constexpr CircleOperator kUnknown{};
  const auto found = rows().find(op);
  return found == rows().end() ? kUnknown : found->second;
}

std::vector<std::string_view> circle_operator_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, row] : rows()) names.push_back(name);
  std::sort(names.begin(), names.end());
  return names;
}

std::vector<std::size_t> data_slots(const Node& node) {
  const Operands& operands = circle_operator(node.op).operands;
  std::vector<std::size_t> slots;
  for (std::size_t slot = operands.data; slot < node.inputs.size() && slots.size() < operands.data_count; ++slot) {
    const bool is_amounts = operands.family == Family::Pads && slot == 1;
    if (!is_amounts) slots.push_back(slot);
  }
  return slots;
}

bool has_activation(const Node& node) {
  return node.attributes.get_or("fused_activation_function", "NONE").string() != "NONE";
}

}  // namespace circlet

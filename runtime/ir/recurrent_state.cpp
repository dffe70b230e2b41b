#include "runtime/ir/recurrent_state.h"

#include <map>

namespace circlet {

std::span<const std::size_t> state_slots(const Node& node) {
  static const std::map<std::string, std::vector<std::size_t>, std::less<>> slots{
      {"BIDIRECTIONAL_SEQUENCE_LSTM", {35, 36, 37, 38}},
      {"BIDIRECTIONAL_SEQUENCE_RNN", {4, 8}},
      {"LSTM", {18, 19}},
      {"RNN", {4}},
      {"SVDF", {4}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", {18, 19}},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", {4}},
  };
  const auto found = slots.find(node.op);
  return found == slots.end() ? std::span<const std::size_t>() : found->second;
}

std::size_t own_result_count(const Node& node) {
  return node.op.starts_with("BIDIRECTIONAL") && !node.attributes.get_or("merge_outputs", false).boolean() ? 2 : 1;
}

}  // namespace circlet

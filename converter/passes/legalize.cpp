#include <algorithm>

#include "converter/expression/grid_values.h"
#include "converter/passes/integer_ranges.h"
#include "converter/passes/passes.h"
#include "converter/passes/rewrites.h"
#include "runtime/core/limits.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/target_check.h"

namespace circlet::converter {
namespace {

constexpr std::string_view kPass = "legalize";
// A node that is this many rewrites away from the one that was lowered is going round in a circle.
constexpr std::ptrdiff_t kMostRewrites = 12;

const Decomposition* decomposition_of(const Node& node) {
  const auto all = decompositions();
  const auto found = std::find_if(all.begin(), all.end(), [&](const Decomposition& one) { return one.op == node.op; });
  return found == all.end() ? nullptr : &*found;
}

// Other types that can hold the data, the exact ones first.
std::vector<DType> substitutes(DType dtype) {
  if (dtype == DType::Float32 || dtype == DType::Float64) return {};
  if (is_floating(dtype)) return {DType::Float32};
  if (dtype == DType::Int64) return {DType::Int32, DType::Float32};
  if (byte_width(dtype) == 4) return {DType::Int64, DType::Float32};
  return {DType::Int32, DType::Float32};
}

class Legalizer {
 public:
  Legalizer(GraphEditor& editor, Legalization& legalization)
      : editor_(editor), builder_(editor), state_(legalization) {}

  void run() {
    std::vector<NodeId> pending = editor_.nodes();
    std::reverse(pending.begin(), pending.end());
    while (!pending.empty()) {
      check_interrupt();
      const NodeId id = pending.back();
      pending.pop_back();
      if (editor_.is_erased(id)) continue;
      const std::size_t first_new = editor_.node_id_limit();
      visit(id);
      for (std::size_t made = editor_.node_id_limit(); made-- > first_new;)
        pending.push_back(static_cast<NodeId>(made));
    }
  }

 private:
  void visit(NodeId id) {
    const Node& node = editor_.node(id);
    const auto is_used = [&](ValueId output) { return editor_.is_used(output); };
    if (std::none_of(node.outputs.begin(), node.outputs.end(), is_used)) return editor_.erase_if_unused(id);
    if (state_.target) ranges_.note(builder_, node);
    const std::optional<std::string> refusal =
        state_.target ? target_refusal(*state_.target, editor_.graph(), node) : std::nullopt;
    if (state_.target && !refusal) return;
    builder_.rewrite(id);
    const auto rewrites =
        std::count_if(node.trace.begin(), node.trace.end(), [](auto& step) { return step.pass == kPass; });
    Exprs results;
    try {
      if (rewrites < kMostRewrites) results = state_.target ? for_target(node) : for_any_runtime(node);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
    }
    for (std::size_t slot = 0; state_.target && slot < results.size(); ++slot) {
      if (is_integer(results[slot].dtype())) ranges_.note_equal(builder_.at(node.outputs[slot]), results[slot]);
    }
    if (!results.empty()) return builder_.replace(id, results);
    if (refusal) state_.refusals.add(node, *refusal + way_out(node));
  }

  int highest_rank(const Node& node) {
    int rank = builder_.at(node.outputs[0]).rank();
    for (const Expr input : builder_.inputs(node)) rank = std::max(rank, input.defined() ? input.rank() : 0);
    return rank;
  }

  bool touches_quantized(const Node& node) const {
    const auto quantized = [&](ValueId id) { return id != kNoValue && is_quantized(editor_.value(id)); };
    return std::any_of(node.inputs.begin(), node.inputs.end(), quantized);
  }

  Exprs decomposed(const Node& node) {
    const Decomposition* decomposition = decomposition_of(node);
    const Expr result = decomposition == nullptr ? Expr() : decomposition->rewrite(builder_, node);
    return result.defined() ? Exprs{result} : Exprs();
  }

  bool lacks(const Node& node, std::string_view feature) const {
    return target_has(*state_.target, node.op) &&
           target_refusal(*state_.target, {.op = node.op, .features = {feature}});
  }

  Exprs for_any_runtime(const Node& node) {
    if (touches_quantized(node)) return {};
    if (highest_rank(node) > (is_in(Family::Broadcasts, node) ? 4 : 5)) {
      if (Exprs results = at_lower_rank(builder_, node); !results.empty()) return results;
    }
    const Decomposition* decomposition = decomposition_of(node);
    return decomposition != nullptr && decomposition->is_preferred ? decomposed(node) : Exprs();
  }

  Exprs for_target(const Node& node) {
    if (circle_operator(node.op).quantized.scales == Scales::Crossed) return {};
    if (touches_quantized(node)) return in_float(node);
    if (node.op == "SPLIT_V") return split_by_slicing(builder_, node);
    if (node.op == "TOPK_V2" && !target_has(*state_.target, node.op)) return top_by_counting(builder_, node);
    if (highest_rank(node) == 4 && is_in(Family::Reduces, node) && lacks(node, "other_image_axes")) {
      if (Exprs results = keeping_axes(builder_, node); !results.empty()) return results;
    }
    Exprs results = highest_rank(node) > 4 ? at_lower_rank(builder_, node) : Exprs();
    if (results.empty()) results = in_other_type(node, true);
    if (results.empty()) results = decomposed(node);
    if (results.empty()) results = in_other_type(node, false);
    if (results.empty() && lacks_only_range(node)) results = on_whole_integers(builder_, node);
    return results;
  }

  // The node between DEQUANTIZE and QUANTIZE.
  Exprs in_float(const Node& node) {
    Exprs inputs = builder_.inputs(node);
    for (Expr& input : inputs) {
      if (!input.defined() || !is_quantized(input.value())) continue;
      input = input.is_constant() ? builder_.constant(floats_of(input.constant(), *input.value().quantization))
                                  : builder_.emit_as({DType::Float32, input.shape()}, "DEQUANTIZE", {input});
    }
    std::vector<TensorType> types;
    for (const ValueId id : node.outputs) {
      const Value& output = editor_.value(id);
      types.push_back({is_quantized(output) ? DType::Float32 : output.type.dtype, output.type.shape});
    }
    Exprs results = emit_like(builder_, node, inputs, types);
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      const Value output = editor_.value(node.outputs[slot]);
      if (!is_quantized(output)) continue;
      results[slot] = builder_.emit_as(output.type, "QUANTIZE", {results[slot]});
      editor_.value(results[slot].id()).quantization = output.quantization;
    }
    return results;
  }

  DType data_type(const Node& node) { return builder_.input(node, circle_operator(node.op).operands.data).dtype(); }

  // The other types in which the target has the operator, if it lacks the node's own.
  std::vector<DType> other_types(const Node& node) {
    const auto lacks_type = [&](DType dtype) { return target_refusal(*state_.target, {node.op, dtype_name(dtype)}); };
    if (node.op == "CAST" || !lacks_type(data_type(node))) return {};
    std::vector<DType> choices = substitutes(data_type(node));
    std::erase_if(choices, lacks_type);
    return choices;
  }

  bool lacks_only_range(const Node& node) {
    return (data_type(node) == DType::Int32 || data_type(node) == DType::Int64) && !other_types(node).empty();
  }

  std::string way_out(const Node& node) {
    if (touches_quantized(node) || !lacks_only_range(node)) return {};
    return fmt::format(", and {0} may not hold these integers; if they are small, clamp them or compute in {0}",
                       dtype_name(other_types(node).front()));
  }

  bool holds(const Node& node, DType dtype) {
    Exprs data;
    for (const std::size_t slot : data_slots(node)) data.push_back(builder_.input(node, slot));
    for (const ValueId id : node.outputs) {
      if (circle_operator(node.op).operands.gives_data || id != node.outputs.back()) data.push_back(builder_.at(id));
    }
    return std::all_of(data.begin(), data.end(), [&](Expr x) { return ranges_.fits(x, dtype); });
  }

  // The node between casts to a type that the target has a kernel for, and that holds all that the node can meet.
  Exprs in_other_type(const Node& node, bool only_wider) {
    const std::vector<DType> choices = other_types(node);
    const auto choice = std::find_if(choices.begin(), choices.end(), [&](DType dtype) {
      const bool is_wider = byte_width(dtype) > byte_width(data_type(node));
      return (is_wider || !only_wider) && holds(node, dtype);
    });
    if (choice == choices.end()) return {};
    const std::vector<std::size_t> slots = data_slots(node);
    Exprs inputs = builder_.inputs(node);
    for (const std::size_t slot : slots) inputs[slot] = cast(inputs[slot], *choice);
    std::vector<TensorType> types;
    for (const ValueId id : node.outputs) types.push_back({*choice, editor_.value(id).type.shape});
    if (!circle_operator(node.op).operands.gives_data) types.back() = editor_.value(node.outputs.back()).type;
    Exprs results = emit_like(builder_, node, inputs, types);
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      results[slot] = cast(results[slot], editor_.value(node.outputs[slot]).type.dtype);
    }
    return results;
  }

  GraphEditor& editor_;
  Builder builder_;
  Legalization& state_;
  IntegerRanges ranges_;
};

}  // namespace

void legalize(GraphEditor& editor, Legalization& legalization) {
  editor.begin_pass(std::string(kPass));
  Legalizer(editor, legalization).run();
  editor.erase_unused_nodes();
}

std::vector<std::string> decomposable_operators() {
  std::vector<std::string> names{"SPLIT_V", "TOPK_V2"};
  for (const Decomposition& decomposition : decompositions()) names.emplace_back(decomposition.op);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace circlet::converter

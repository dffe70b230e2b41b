#include "verify/opening.h"

#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"

namespace circlet::verify {
namespace {

constexpr const char* kChoice = "CHOSEN_ARM";
constexpr const char* kActivationOption = "fused_activation_function";

std::vector<Tensor> choose_arm(Call& call) {
  require(call.input(0).size() == 1, "a condition must have one element, not {}", call.input(0).size());
  return {call.input(call.input(0).at(0).as_bool() ? 1 : 2).clone()};
}

// The subgraph whose argument's name holds one of these words, or else the one whose name holds none.
std::optional<std::size_t> subgraph_named(const Node& node, std::initializer_list<const char*> words, bool holds) {
  for (const auto& entry : node.attributes) {
    const auto is_in_name = [&](const char* word) { return entry.first.find(word) != std::string::npos; };
    if (entry.second.is<Subgraph>() && std::any_of(words.begin(), words.end(), is_in_name) == holds)
      return entry.second.subgraph().index;
  }
  return std::nullopt;
}

// What a node hands to its subgraphs: the operands in its lists, or without lists those from `first` on.
std::vector<ValueId> handed_on(const Node& node, std::size_t first) {
  std::vector<ValueId> listed;
  for (const auto& entry : node.attributes) {
    for (const Attribute& item : entry.second.is<Attribute::List>() ? entry.second.list() : Attribute::List()) {
      if (item.is<Operand>()) listed.push_back(node.inputs[item.operand().slot]);
    }
  }
  if (!listed.empty() || node.inputs.size() < first) return listed;
  return {node.inputs.begin() + static_cast<std::ptrdiff_t>(first), node.inputs.end()};
}

class Opener {
 public:
  Opener(OpenedModel& opened, bool parts_grids)
      : opened_(opened), graph_(opened.model.entry()), parts_grids_(parts_grids) {}

  void add(Node node, OpenedModel::Home home) {
    const Kernel* kernel = opened_.kernels.find(node.op);
    const Form form = kernel != nullptr ? kernel->traits.form_of(node) : Form::Other;
    if (form == Form::Branches && open_branch(node, home)) return;
    if (form == Form::Loops) open_first_turn(node, home);
    const std::optional<Node> activation = part_activation(node);
    push(std::move(node), home);
    home.is_activation = true;
    if (activation) push(*activation, home);
  }

 private:
  void push(Node node, OpenedModel::Home home) {
    graph_.nodes.push_back(std::move(node));
    opened_.homes.push_back(home);
  }

  std::optional<Node> part_activation(Node& node) {
    const Attribute name = node.attributes.get_or(kActivationOption, "NONE");
    const Kernel* kernel = name.is<std::string>() ? opened_.kernels.find(name.string()) : nullptr;
    const Kernel* own = opened_.kernels.find(node.op);
    if (kernel == nullptr || own == nullptr || node.outputs.size() != 1) return std::nullopt;
    const Value result = graph_.value(node.outputs[0]);
    Node plain = node;
    plain.attributes.set(kActivationOption, "NONE");
    // A recurrent layer has the same option, but applies it inside.
    const bool ends_with_it = own->traits.form_of(plain) != Form::Other;
    if (!ends_with_it || (is_quantized(result) ? !parts_grids_ : result.type.dtype != DType::Float32))
      return std::nullopt;
    const ValueId before = graph_.add_value(result);
    opened_.before_activations.insert(before);
    Node activation{.name = node.name,
                    .op = name.string(),
                    .inputs = {before},
                    .outputs = node.outputs,
                    .origins = node.origins,
                    .trace = node.trace};
    node = std::move(plain);
    node.outputs = {before};
    return activation;
  }

  bool takes(std::optional<std::size_t> subgraph, const std::vector<ValueId>& operands) const {
    return subgraph && opened_.file.graphs[*subgraph].inputs.size() == operands.size() &&
           std::count(operands.begin(), operands.end(), kNoValue) == 0;
  }

  // Copies a subgraph's nodes, on these operands, and returns its results.
  std::vector<ValueId> copy_in(std::size_t subgraph, const std::vector<ValueId>& operands, OpenedModel::Home home) {
    const Graph& inner = opened_.file.graphs[subgraph];
    std::map<ValueId, ValueId> copies{{kNoValue, kNoValue}};
    for (std::size_t i = 0; i < operands.size(); ++i) copies[inner.inputs[i]] = operands[i];
    const auto copy_all = [&](std::vector<ValueId>& ids) {
      for (ValueId& id : ids) {
        const auto [entry, is_new] = copies.try_emplace(id, kNoValue);
        if (is_new) entry->second = graph_.add_value(inner.value(id));
        id = entry->second;
      }
    };
    home.is_inner = true;
    for (Node node : inner.nodes) {
      copy_all(node.inputs);
      copy_all(node.outputs);
      add(std::move(node), home);
    }
    std::vector<ValueId> results = inner.outputs;
    copy_all(results);
    return results;
  }

  bool open_branch(const Node& node, OpenedModel::Home home) {
    const std::vector<ValueId> operands = handed_on(node, 1);
    const auto first = subgraph_named(node, {"else", "false"}, false);
    const auto second = subgraph_named(node, {"else", "false"}, true);
    const auto fits = [&](std::optional<std::size_t> arm) {
      return takes(arm, operands) && opened_.file.graphs[*arm].outputs.size() == node.outputs.size();
    };
    const bool has_condition = !node.inputs.empty() && !node.attributes.get_or("pred", {}).is<bool>();
    if (!has_condition) return false;
    if (!fits(first) || !fits(second)) {
      throw Error(ErrorKind::BadInput, "its arms do not take its operands or give its results")
          .at_node(node.name, node.op, node.source_line())
          .in_file(opened_.file.path);
    }
    const std::vector<ValueId> taken = copy_in(*first, operands, home), other = copy_in(*second, operands, home);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      push({.name = node.name,
            .op = kChoice,
            .inputs = {node.inputs[0], taken[i], other[i]},
            .outputs = {node.outputs[i]},
            .origins = node.origins,
            .trace = node.trace},
           home);
    }
    return true;
  }

  void open_first_turn(const Node& node, OpenedModel::Home home) {
    const std::vector<ValueId> operands = handed_on(node, 0);
    for (const bool is_condition : {true, false}) {
      const auto subgraph = subgraph_named(node, {"cond"}, is_condition);
      if (!takes(subgraph, operands)) continue;
      for (const ValueId id : copy_in(*subgraph, operands, home)) {
        if (std::count(operands.begin(), operands.end(), id) == 0) opened_.loop_results.insert(id);
      }
    }
  }

  OpenedModel& opened_;
  Graph& graph_;
  bool parts_grids_;
};

// Whoever reads a tensor after it was updated in place reads the update's result, so that a cut can end there.
void read_updates_by_name(Graph& graph) {
  const Dataflow flow(graph);
  std::map<ValueId, ValueId> updated;
  const auto follow = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      while (updated.contains(id)) id = updated.at(id);
    }
  };
  for (Node& node : graph.nodes) {
    follow(node.inputs);
    if (node.writes.size() != 1 || node.outputs.size() != 1) continue;
    const ValueId written = node.inputs[node.writes[0]], result = node.outputs[0];
    if (flow.storage_of(result) == flow.storage_of(written) && graph.value(result).type == graph.value(written).type)
      updated[written] = result;
  }
  follow(graph.outputs);
}

}  // namespace

bool chooses_arm(const Node& node) { return node.op == kChoice; }

OpenedModel::OpenedModel(const Model& whole, const KernelTable& whole_kernels, bool parts_grids)
    : file(whole), model(whole), kernels(whole_kernels) {
  kernels.add(kChoice, {Traits(Numerics::Exact, Form::Monotone), choose_arm});
  std::vector<Node> nodes = std::exchange(model.entry().nodes, {});
  Opener opener(*this, parts_grids);
  for (std::size_t position = 0; position < nodes.size(); ++position)
    opener.add(std::move(nodes[position]), {position});
  read_updates_by_name(model.entry());
}

}  // namespace circlet::verify

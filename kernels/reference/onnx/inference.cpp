// Gives every value of a model its type, by the operators' rules.
#include <algorithm>
#include <map>

#include "kernels/reference/onnx/control_flow.h"
#include "kernels/reference/onnx/grids.h"
#include "kernels/reference/onnx/onnx_reference.h"
#include "kernels/reference/onnx/partial_contents.h"
#include "runtime/core/limits.h"
#include "runtime/ir/onnx_node.h"
#include "runtime/ir/size_expression.h"

namespace circlet::onnx {
namespace {

using Facts = std::vector<Fact>;

TensorType without_symbols(TensorType type) {
  for (std::int64_t& size : type.shape) size = std::max(size, kDynamic);
  return type;
}

// The type of a value that is one or the other.
TensorType either(TensorType type, const TensorType& other) {
  require(type.dtype == other.dtype, "a value is {} on one path and {} on another", dtype_name(type.dtype),
          dtype_name(other.dtype));
  if (type.shape.size() != other.shape.size()) refuse("a value whose rank differs between paths is not supported");
  for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] != other.shape[axis]) type.shape[axis] = kDynamic;
  }
  return type;
}

Fact single(DType dtype, Tensor content = {}) { return {true, {dtype, {}}, std::move(content)}; }

std::optional<std::int64_t> known_integer(const Fact& fact) {
  if (!fact.content.defined() || fact.is_partial || fact.content.size() != 1) return std::nullopt;
  return fact.content.integer(0);
}

class Inference {
 public:
  explicit Inference(Model& model) : model_(model) {
    for (const Graph& graph : model.graphs) {
      Types& types = declared_.emplace_back();
      for (const Value& value : graph.values) types.push_back(value.type);
      visits_left_ += kVisitsOfEach * (graph.nodes.size() + graph.values.size() + 1);
    }
    is_reached_.resize(model.graphs.size());
  }

  void run() {
    std::map<std::string, std::int64_t> symbols;
    Facts inputs;
    for (const ValueId id : model_.entry().inputs) {
      const Value& input = model_.entry().value(id);
      inputs.push_back({true, input.type});
      for (std::size_t axis = 0; axis < input.aten.sizes.size(); ++axis) {
        if (!input.aten.sizes[axis]) continue;
        inputs.back().type.shape[axis] =
            symbols.try_emplace(input.aten.sizes[axis]->text(), --last_symbol_).first->second;
      }
    }
    infer_graph({0}, inputs);
    drop_what_cannot_run();
    name_the_types_of_casts();
  }

 private:
  // Loops are inferred until their types settle, so those that nest multiply.
  static constexpr std::size_t kVisitsOfEach = 256;

  Facts infer_graph(Subgraph which, const Facts& inputs) {
    Graph& graph = model_.graphs[which.index];
    is_reached_[which.index] = true;
    const std::size_t visits = graph.nodes.size() + graph.values.size() + 1;
    if (visits > visits_left_) fail(ErrorKind::Limit, "the types in its nested loops do not settle");
    visits_left_ -= visits;
    require(inputs.size() == graph.inputs.size(), "the subgraph '{}' takes {} inputs, but is given {}",
            printable(graph.name), graph.inputs.size(), inputs.size());
    Facts facts(graph.values.size());
    for (std::size_t id = 0; id < facts.size(); ++id) {
      const Tensor& constant = graph.values[id].constant;
      if (constant.defined()) facts[id] = {true, constant.type(), constant};
    }
    for (std::size_t i = 0; i < inputs.size(); ++i)
      facts[graph.inputs[i]] = settled(inputs[i], graph.value(graph.inputs[i]));
    for (const Node& node : graph.nodes) {
      check_interrupt();
      try {
        const Facts results = infer_node(which, node, facts_of(node.inputs, facts, graph));
        require(results.size() == node.outputs.size(), "it has {} results, but gives {}", node.outputs.size(),
                results.size());
        for (std::size_t i = 0; i < results.size(); ++i)
          facts[node.outputs[i]] = settled(results[i], graph.value(node.outputs[i]));
      } catch (Error& error) {
        if (onnx_reference().find(node.op) == nullptr) throw;
        throw error.at_node(node.name, node.op, node.source_line());
      }
    }
    return facts_of(graph.outputs, facts, graph);
  }

  static Facts facts_of(const std::vector<ValueId>& ids, const Facts& facts, const Graph& graph) {
    Facts some;
    for (const ValueId id : ids) {
      if (id != kNoValue && !facts[id].present)
        refuse("the result '{}' of a fused operator is not supported", printable(graph.value(id).name));
      some.push_back(id == kNoValue ? Fact() : facts[id]);
    }
    return some;
  }

  // Records the type, and gives each size that is still open a symbol of its own.
  Fact settled(Fact fact, Value& value) {
    require(fact.present, "an operand for '{}' is missing", printable(value.name));
    value.type = without_symbols(fact.type);
    Shape known = value.type.shape;
    std::replace(known.begin(), known.end(), kDynamic, std::int64_t{1});
    element_count(known);
    for (std::int64_t& size : fact.type.shape) size = size == kDynamic ? --last_symbol_ : size;
    return fact;
  }

  Facts infer_node(Subgraph graph, const Node& node, Facts operands) {
    if (node.op == "If") return infer_branches(node, operands);
    if (node.op == "Loop" || node.op == "Scan") return infer_iteration(node, operands);
    const auto row = operators().find(node.op);
    try {
      if (row != operators().end()) return facts_of_results(row->second, node, std::move(operands));
    } catch (const UnknownRank&) {
    }
    Facts results;
    for (const ValueId id : node.outputs) {
      results.push_back({true, declared_[graph.index][id]});
      if (results.back().type != undeclared_type() && node.attributes.find(kCaptured) == nullptr) continue;
      onnx_reference().require_all(model_);
      refuse("the rank of its result depends on the inputs, and the file does not declare it");
    }
    return results;
  }

  // Exporters guard code by the rank of a tensor, so a branch that cannot be taken may not fit its operands.
  Facts infer_branches(const Node& node, const Facts& operands) {
    require_known_attributes(node, "then_branch else_branch captured");
    require(operands.size() == 1 + captured_by(node) && operands[0].present && operands[0].type.dtype == DType::Bool,
            "it takes one condition, which is a bool");
    const Facts captured(operands.begin() + 1, operands.end());
    const Subgraph first = node.attributes.at("then_branch").subgraph(),
                   second = node.attributes.at("else_branch").subgraph();
    if (const std::optional<std::int64_t> holds = known_integer(operands[0]))
      return infer_graph(*holds != 0 ? first : second, captured);
    Facts results = infer_graph(first, captured);
    const Facts others = infer_graph(second, captured);
    require(results.size() == others.size(), "its branches give {} and {} results", results.size(), others.size());
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = {true, either(results[i].type, others[i].type)};
    return results;
  }

  Facts infer_iteration(const Node& node, Facts inputs) {
    const Iteration parts(node);
    const bool is_loop = parts.sequences == 0;
    std::int64_t length = kDynamic;
    if (is_loop) {
      const bool starts = !inputs[1].present || known_integer(inputs[1]) == 1;
      if (const auto trips = known_integer(inputs[0]); trips && starts) length = std::max<std::int64_t>(*trips, 0);
      inputs[0] = single(DType::Int64);
      inputs[1] = single(DType::Bool, Tensor::of_integers(DType::Bool, {}, {1}));
    }
    for (std::size_t i = 0; i < parts.sequences; ++i) {
      Fact& sequence = inputs[parts.carried + i];
      Shape shape = sequence.type.shape;
      const int axis = axis_in(parts.input_axes[i], shape.size());
      length = agreed(length, shape[axis]);
      shape.erase(shape.begin() + axis);
      sequence = {true, {sequence.type.dtype, shape}};
    }
    const Facts given = infer_body(parts, inputs);
    if (is_loop && known_integer(given[0]) != 1) length = kDynamic;
    Facts results;
    for (std::size_t i = 0; i < parts.carried; ++i) results.push_back(inputs[parts.first_carried + i]);
    for (std::size_t i = 0; i < parts.stacked; ++i) {
      TensorType type = given[given.size() - parts.stacked + i].type;
      type.shape.insert(type.shape.begin() + axis_in(parts.output_axes[i], type.shape.size() + 1), length);
      results.push_back({true, type});
    }
    return results;
  }

  // Opens the sizes of the carried inputs until the body gives back what they admit.
  Facts infer_body(const Iteration& parts, Facts& inputs) {
    const std::size_t own = parts.sequences == 0 ? 1 : 0;
    for (std::size_t i = 0; i < parts.carried; ++i) {
      Fact& carried = inputs[parts.first_carried + i];
      carried = {carried.present, carried.type};
    }
    while (true) {
      Facts given = infer_graph(parts.body, inputs);
      require(given.size() == own + parts.carried + parts.stacked, "its body gives {} results", given.size());
      bool has_settled = true;
      for (std::size_t i = 0; i < parts.carried; ++i) {
        TensorType& type = inputs[parts.first_carried + i].type;
        const TensorType wider = either(type, given[own + i].type);
        has_settled = has_settled && wider == type;
        type = wider;
      }
      if (has_settled) return given;
    }
  }

  // A branch that can never be taken has no types, so the other stands in for it.
  void drop_what_cannot_run() {
    for (std::size_t index = 0; index < model_.graphs.size(); ++index) {
      if (!is_reached_[index]) model_.graphs[index] = {};
      for (Node& node : model_.graphs[index].nodes) {
        if (node.op != "If") continue;
        const Subgraph first = node.attributes.at("then_branch").subgraph(),
                       second = node.attributes.at("else_branch").subgraph();
        if (!is_reached_[first.index]) node.attributes.set("then_branch", second);
        if (!is_reached_[second.index]) node.attributes.set("else_branch", first);
      }
      for (Value& value : model_.graphs[index].values) {
        if (value.type == undeclared_type()) value.type = {};  // nothing makes or reads it
      }
    }
  }

  // CastLike reads only the type of its second operand, so its result does not depend on that one's elements.
  void name_the_types_of_casts() {
    for (Graph& graph : model_.graphs) {
      for (Node& node : graph.nodes) {
        if (node.op != "CastLike" || node.outputs.empty()) continue;
        node.op = "Cast";
        node.inputs.resize(1);
        node.attributes.set("to", code_of_dtype(graph.value(node.outputs[0]).type.dtype));
      }
    }
  }

  Model& model_;
  std::vector<Types> declared_;  // by graph and value
  std::vector<bool> is_reached_;
  std::int64_t last_symbol_ = kDynamic;
  std::size_t visits_left_ = 0;
};

}  // namespace

void infer_types(Model& model) {
  Inference(model).run();
  validate(model);
  for (Graph& graph : model.graphs) record_grids(graph);
}

}  // namespace circlet::onnx

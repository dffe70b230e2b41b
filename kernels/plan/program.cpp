#include "kernels/plan/program.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "kernels/plan/in_place.h"
#include "kernels/plan/translation.h"
#include "runtime/core/encoding.h"
#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace circlet::plan {
namespace {

bool reads_only_shapes(const Node& node) {
  return node.op == "SHAPE" || node.op == "Shape" || node.op == "Size" || node.op == "aten.sym_size.int" ||
         node.op == "aten.sym_numel.default";
}

bool fits_in_memory(const TensorType& type) try {
  const auto count = static_cast<std::uint64_t>(element_count(type.shape));
  return count > 0 && count <= limits().tensor_bytes / byte_width(type.dtype);
} catch (const Error&) {
  return false;
}

// A dialect without a translation runs on its reference kernels.
std::vector<Operation> operations_for(Translation& translation) {
  static const std::map<Dialect, decltype(&from_aten)> translations{
      {Dialect::Aten, from_aten}, {Dialect::Circle, from_circle}, {Dialect::Onnx, from_onnx}};
  const auto found = translations.find(translation.program().model->dialect);
  expect(found != translations.end());
  return found->second(translation);
}

class Reader {
 public:
  Reader(Program& program, Parallel& parallel)
      : program_(program), graph_(program.graph()), parallel_(parallel), hazards_(graph_) {
    for (ValueId id = 0; program.in_graph(id); ++id) {
      const Tensor& constant = graph_.value(id).constant;
      if (!constant.defined()) continue;
      program.facts(id) = {constant.type(), hazards_.is_written(id) ? Tensor() : compact(constant)};
    }
  }

  void read(std::size_t position) {
    const Node& node = graph_.nodes[position];
    const std::size_t first = program_.operations.size();
    if (fold(node)) {
      add(Folded{}, node);
    } else if (const Types ruled = ruled_types(node); !translate(node, ruled)) {
      leave_to_reference(node, ruled);
    }
    for (std::size_t i = first; i < program_.operations.size(); ++i) {
      program_.operations[i].nodes = {position};
      program_.operations[i].epoch = epoch_;
    }
    if (program_.operations.back().as<Reference>() != nullptr && !node.writes.empty()) ++epoch_;
  }

 private:
  using Types = std::optional<std::vector<TensorType>>;

  void add(Operation::Work work, const Node& node) { program_.operations.push_back({std::move(work), node.inputs}); }

  bool is_declared(const Node& node, std::size_t slot, const TensorType& type) const {
    return graph_.value(node.outputs[slot]).type.admits(type);
  }

  // A node that fails here fails again when it runs, where the error belongs.
  bool fold(const Node& node) {
    if (node.outputs.empty() || !node.writes.empty() || calls_a_graph(node)) return false;
    const auto must_run = [&](ValueId id) { return hazards_.is_written(id) || hazards_.needs_reference(id); };
    if (std::any_of(node.outputs.begin(), node.outputs.end(), must_run)) return false;
    std::vector<Tensor> operands;
    for (const ValueId id : node.inputs) {
      operands.push_back(id == kNoValue ? Tensor() : program_.facts(id).content);
      if (id == kNoValue || (operands.back().defined() && !hazards_.needs_reference(id))) continue;
      if (!reads_only_shapes(node) || !program_.facts(id).type) return false;
      const Shape& shape = program_.shape(id);
      operands.back() = Tensor::zeros(program_.dtype(id), {1}).view(shape, Shape(shape.size()), 0);
    }
    try {
      Call call(graph_, node, std::move(operands), parallel_);
      const std::vector<Tensor> results = program_.kernels->at(node.op).run(call);
      for (std::size_t i = 0; i < node.outputs.size(); ++i) {
        if (i >= results.size() || !is_declared(node, i, results[i].type())) return false;
      }
      std::vector<Tensor> plain;
      for (const Tensor& result : results) plain.push_back(compact(result));
      for (std::size_t i = 0; i < node.outputs.size(); ++i)
        program_.facts(node.outputs[i]) = {plain[i].type(), plain[i]};
      return true;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Interrupted) throw;
      return false;
    }
  }

  // Nothing without a rule; an empty list where the rule refuses the node, or cannot be asked.
  Types ruled_types(const Node& node) const {
    const Kernel* kernel = program_.kernels->find(node.op);
    if (kernel == nullptr) return std::vector<TensorType>();
    if (!kernel->shapes) return std::nullopt;
    std::vector<KnownOperand> operands(node.inputs.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      const Facts& facts = program_.facts(node.inputs[i]);
      if (!facts.type) return std::vector<TensorType>();
      operands[i] = {true, *facts.type, facts.content};
    }
    try {
      return kernel->shapes(graph_, node, operands);
    } catch (const Error&) {
      return std::vector<TensorType>();
    }
  }

  // The translation derives its own types. The rule, where there is one, and the file must agree with them.
  bool translate(const Node& node, const Types& ruled) {
    const auto hazardous = [&](ValueId id) { return id != kNoValue && hazards_.needs_reference(id); };
    if (node.outputs.empty() || (ruled && ruled->size() < node.outputs.size()) ||
        std::any_of(node.outputs.begin(), node.outputs.end(), hazardous)) {
      return false;
    }
    const std::span<const TensorType> rule = ruled ? *ruled : std::span<const TensorType>();
    std::vector<Operation> made = try_translation(node, rule);
    if (made.empty()) made = try_widened(node, rule);
    std::vector<TensorType> types;
    for (const Operation& operation : made) {
      types.push_back(operation.type);
      types.insert(types.end(), operation.further_types.begin(), operation.further_types.end());
    }
    if (types.size() != node.outputs.size()) return false;
    const DType declared = graph_.value(node.outputs[0]).type.dtype;
    if (made[0].widens && types[0].dtype == DType::Float32 && half_of(declared)) types[0].dtype = declared;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (!fits_in_memory(types[i]) || !is_declared(node, i, types[i]) || (ruled && !(*ruled)[i].admits(types[i])))
        return false;
    }
    const std::set<ValueId> used(made[0].operands.begin(), made[0].operands.end());
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && !used.contains(id)) program_.facts(id).must_exist = true;
    }
    for (std::size_t i = 0; i < types.size(); ++i) program_.facts(node.outputs[i]).type = types[i];
    for (std::size_t i = 0; i < made.size(); ++i) {
      made[i].result = node.outputs[i];
      program_.operations.push_back(std::move(made[i]));
    }
    return true;
  }

  std::vector<Operation> try_translation(const Node& node, std::span<const TensorType> ruled) {
    try {
      Translation translation(program_, node, ruled);
      return operations_for(translation);
    } catch (const Declined&) {
      return {};
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Interrupted) throw;
      return {};
    }
  }

  // Reads a node as if its operands of half precision were float32.
  std::vector<Operation> try_widened(const Node& node, std::span<const TensorType> ruled) {
    std::map<ValueId, Facts> others;
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || !program_.facts(id).type || !half_of(program_.dtype(id))) continue;
      const Tensor& content = program_.facts(id).content;
      Facts& wide = others[id] = {TensorType{DType::Float32, program_.shape(id)}, {}};
      if (content.defined())
        wide.content = content.encoding() != nullptr ? content.cast(DType::Float32) : as_float32(content);
    }
    if (others.empty() || node.outputs.size() != 1 || calls_a_graph(node)) return {};
    const auto exchange = [&] {
      for (auto& [id, facts] : others) facts = std::exchange(program_.facts(id), facts);
    };
    exchange();
    std::vector<Operation> made = try_translation(node, ruled);
    exchange();
    if (made.size() != 1 || made[0].as<View>() != nullptr || half_of(made[0].type.dtype)) return {};
    made[0].widens = true;
    for (ValueId& id : made[0].operands) {
      if (!others.contains(id) || !others[id].content.defined()) continue;
      program_.values.push_back(others[id]);
      id = static_cast<ValueId>(program_.values.size() - 1);
    }
    return made;
  }

  // The executor holds a reference's results to their declared types, so a static one can be relied on.
  void leave_to_reference(const Node& node, const Types& ruled) {
    add(Reference{}, node);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const TensorType& declared = graph_.value(node.outputs[i]).type;
      const TensorType& type = !is_static(declared.shape) && ruled && i < ruled->size() ? (*ruled)[i] : declared;
      if (is_static(type.shape)) program_.facts(node.outputs[i]).type = type;
    }
  }

  Program& program_;
  const Graph& graph_;
  Parallel& parallel_;
  InPlaceHazards hazards_;
  std::size_t epoch_ = 0;
};

std::shared_ptr<const std::vector<int>> count_callers(const Model& model) {
  const auto callers = std::make_shared<std::vector<int>>(model.graphs.size());
  for (const Graph& graph : model.graphs) {
    for (const Node& node : graph.nodes) {
      for (const Attributes::Entry& entry : node.attributes) {
        if (entry.second.is<Subgraph>()) ++callers->at(entry.second.subgraph().index);
      }
    }
  }
  return callers;
}

void read_nodes(Program& program, const std::vector<Facts>& inputs, Parallel& parallel) {
  const Graph& graph = program.graph();
  require(inputs.size() == graph.inputs.size(), "the graph takes {} inputs, not {}", graph.inputs.size(),
          inputs.size());
  program.values.resize(graph.values.size());
  Reader reader(program, parallel);
  for (std::size_t i = 0; i < inputs.size(); ++i) program.facts(graph.inputs[i]) = inputs[i];
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    check_interrupt();
    reader.read(position);
  }
}

}  // namespace

bool calls_a_graph(const Node& node) {
  return std::any_of(node.attributes.begin(), node.attributes.end(),
                     [](const Attributes::Entry& entry) { return entry.second.is<Subgraph>(); });
}

std::vector<ValueId> Operation::reads() const {
  std::vector<ValueId> ids = operands;
  ids.insert(ids.end(), {finish.addend, finish.factor});
  std::erase(ids, kNoValue);
  return ids;
}

std::optional<float> Program::scalar(ValueId id) const {
  const Tensor& content = facts(id).content;
  if (!content.defined() || content.size() != 1 || content.dtype() != DType::Float32) return std::nullopt;
  return content.values<float>()[0];
}

Program read_program(const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                     Parallel& parallel) {
  Program program{.model = &model, .kernels = &kernels, .callers = count_callers(model)};
  std::vector<Facts> known;
  for (const TensorType& type : inputs) known.push_back({type, {}});
  read_nodes(program, known, parallel);
  return program;
}

Program read_subgraph(const Program& caller, std::size_t graph, const std::vector<Facts>& inputs) {
  Program program{.model = caller.model, .kernels = caller.kernels, .graph_index = graph, .callers = caller.callers};
  read_nodes(program, inputs, Parallel::serial());
  return program;
}

}  // namespace circlet::plan

#include "converter/lower/lower.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "converter/lower/loops.h"
#include "converter/lower/lowerings.h"
#include "converter/lower/true_types.h"
#include "converter/refusals.h"
#include "runtime/core/limits.h"
#include "runtime/ir/aten_signature.h"
#include "runtime/ir/size_expression.h"

namespace circlet::converter {
namespace {

bool is_empty(const TensorType& type) { return is_static(type.shape) && element_count(type.shape) == 0; }

// Without a signature, nothing says what an operator does, and it might write to its operands.
bool is_known(const Node& node) { return find_aten_signature(node.op) != nullptr || node.op.starts_with("circlet."); }

void declare_shape(Value& value, Shape shape) {
  if (value.type.admits({value.type.dtype, shape})) return;
  value.type.shape = std::move(shape);
  value.aten.sizes.clear();
  value.aten.strides.clear();
}

class GraphLowerer {
 public:
  GraphLowerer(Graph& source, const LoweringRules& rules, GraphEditor& editor, Refusals& refusals, AddedGraphs& added)
      : source_(source),
        rules_(rules),
        editor_(editor),
        refusals_(refusals),
        builder_(editor),
        graph_{source,
               builder_,
               Exprs(source.values.size()),
               std::vector<const Node*>(source.values.size()),
               std::vector<bool>(source.values.size()),
               &added},
        doubtful_(doubtful_shapes(source)) {}

  void run() {
    mark_needed();
    for (const ValueId id : source_.inputs) {
      bind(id, builder_.at(editor_.add_input({.name = source_.value(id).name, .type = source_.value(id).type})));
    }
    for (ValueId id = 0; id < std::ssize(source_.values); ++id) {
      if (source_.value(id).is_constant()) bind(id, builder_.constant(source_.value(id).constant));
    }
    for (const Node& node : source_.nodes) {
      check_interrupt();
      if (is_needed(node) || !rules_.only_computes(node)) visit(node);
    }
    for (const ValueId id : source_.outputs) {
      builder_.work_on(graph_.producers[id], Position::end());
      editor_.add_output(cast(graph_.values[id], source_.value(id).type.dtype).id());
    }
  }

 private:
  bool is_needed(const Node& node) const {
    return std::any_of(node.outputs.begin(), node.outputs.end(), [&](ValueId id) { return graph_.needed[id]; });
  }

  void mark_needed() {
    for (const ValueId id : source_.outputs) graph_.needed[id] = true;
    for (auto node = source_.nodes.rbegin(); node != source_.nodes.rend(); ++node) {
      for (const ValueId id : node->outputs) graph_.producers[id] = &*node;
      if (!is_needed(*node)) continue;
      for (const ValueId id : node->inputs) {
        if (id != kNoValue) graph_.needed[id] = true;
      }
    }
  }

  void visit(const Node& node) {
    try {
      lower_node(node);
    } catch (Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw error.at_node(node.name, node.op, node.source_line());
      refusals_.add(node, error.cause());
      // Stand-ins let the search for other such nodes go on.
      for (const ValueId id : node.outputs) bind(id, builder_.at(editor_.add_input({.type = source_.value(id).type})));
    } catch (const std::out_of_range&) {  // lowerings take the length of a list or a shape from PyTorch's rules
      throw Error(ErrorKind::BadInput, "a list or a shape is shorter than the operator needs; the file is damaged")
          .at_node(node.name, node.op, node.source_line());
    }
  }

  void lower_node(const Node& node) {
    const Lowering* lowering = rules_.only_computes(node) ? rules_.table.find(node.op) : nullptr;
    if (lowering == nullptr) refuse("the operator has no lowering");
    builder_.work_on(&node, Position::end(), lowering->place);
    const auto is_void = [&](ValueId id) { return !graph_.needed[id] || is_empty(source_.value(id).type); };
    graph_.shapes_are_recorded =
        std::none_of(node.outputs.begin(), node.outputs.end(), [&](ValueId id) { return doubtful_[id]; });
    Exprs results;
    if (!std::all_of(node.outputs.begin(), node.outputs.end(), is_void)) {
      Arguments args(graph_, node);
      results = (*lowering)(args);
      args.require_all_consumed();
    }
    results.resize(node.outputs.size());
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      const ValueId id = node.outputs[slot];
      if (doubtful_[id] && results[slot].defined()) declare_shape(source_.value(id), results[slot].shape());
      if (graph_.needed[id]) bind(id, as_declared(results[slot], source_.value(id)));
    }
  }

  Expr as_declared(Expr result, const Value& declared) {
    const TensorType& type = declared.type;
    if (is_empty(type)) return builder_.constant(Tensor::zeros(type.dtype, type.shape));
    if (!result.defined()) refuse("its result '{}' is not supported", declared.name);
    // Arithmetic on sizes stays in the 32 bits that Circle's shape operands have.
    const bool is_size = declared.aten.is_number && type.dtype == DType::Int64 && result.dtype() == DType::Int32;
    const bool is_real = declared.aten.is_number && is_floating(type.dtype) && is_floating(result.dtype());
    if (!is_size && !is_real) result = cast(result, type.dtype);
    Shape& shape = editor_.value(result.id()).type.shape;
    bool fits = shape.size() == type.shape.size();
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
      if (shape[axis] == kDynamic) shape[axis] = type.shape[axis];
      fits = type.shape[axis] == kDynamic || shape[axis] == type.shape[axis];
    }
    if (!fits) refuse("its lowering gives {}, but the export records {}", shape_text(shape), shape_text(type.shape));
    return result;
  }

  void bind(ValueId id, Expr result) {
    const Value& declared = source_.value(id);
    graph_.values[id] = result;
    if (result.value().name.empty()) editor_.value(result.id()).name = declared.name;
    if (result.is_static() || std::ssize(declared.aten.sizes) != result.rank()) return;
    // Axes of one symbolic size share one run-time value, which comes from the first tensor that has it.
    Sizes sizes(result.rank());
    for (int axis = 0; axis < result.rank(); ++axis) {
      if (result.dim(axis) != kDynamic || !declared.aten.sizes[axis]) continue;
      const auto [entry, is_new] = symbolic_sizes_.try_emplace(declared.aten.sizes[axis]->text());
      if (is_new) entry->second = result.size(axis);
      sizes[axis] = entry->second;
    }
    builder_.remember_sizes(result, sizes);
  }

  Graph& source_;
  const LoweringRules& rules_;
  GraphEditor& editor_;
  Refusals& refusals_;
  Builder builder_;
  LoweredGraph graph_;
  std::vector<bool> doubtful_;  // by value: whether its recorded shape may be wrong
  std::unordered_map<std::string, Size> symbolic_sizes_;
};

// WHILE carries every operand round, so the body hands back those that PyTorch's loop only reads.
void complete_loop_bodies(std::vector<GraphEditor>& editors) {
  for (const GraphEditor& editor : editors) {
    for (const NodeId id : editor.nodes()) {
      if (editor.node(id).op != "WHILE") continue;
      GraphEditor& body = editors[editor.node(id).attributes.at("body_subgraph_index").subgraph().index];
      const Graph& graph = body.graph();
      while (graph.outputs.size() < graph.inputs.size()) body.add_output(graph.inputs[graph.outputs.size()]);
    }
  }
}

}  // namespace

std::vector<GraphEditor> lower(const Model& given, const LoweringRules& rules) {
  Model source = given;  // whose misrecorded types are put right on the way
  std::vector<GraphEditor> editors;
  editors.reserve(source.graphs.size());
  Refusals refusals;
  AddedGraphs added{source.graphs.size(), {}};
  for (Graph& graph : source.graphs) {
    correct_element_types(graph);
    GraphLowerer(graph, rules, editors.emplace_back(Graph{.name = graph.name}, "lower"), refusals, added).run();
  }
  for (GraphEditor& editor : added.editors) editors.push_back(std::move(editor));
  refusals.throw_if_any(rules.advice);
  complete_loop_bodies(editors);
  return editors;
}

std::vector<GraphEditor> lower(const Model& aten) {
  return lower(aten, {lowerings(), is_known,
                      "`circlet ops` lists what converts. Exporting with run_decompositions() may help."});
}

}  // namespace circlet::converter

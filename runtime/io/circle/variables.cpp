#include "runtime/io/circle/variables.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/io/circle/copies.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet::circle_io {
namespace {

using ByName = std::map<std::string, Variable>;

std::string name_of_handle(const Node& node) {
  const std::string container = node.attributes.get_or("container", "").string();
  return (container.empty() ? "" : container + "/") + node.attributes.get_or("shared_name", "").string();
}

// Zeros, as the value's own integers spell them.
Tensor at_rest(const Value& value) {
  Shape shape = value.type.shape;
  std::replace(shape.begin(), shape.end(), kDynamic, std::int64_t{1});
  if (!is_quantized(value)) return Tensor::zeros(value.type.dtype, shape);
  return Tensor::full(value.type.dtype, shape, Scalar::integer(value.quantization->zero_points[0]));
}

Value without_content(Value value) {
  value.constant = {};
  return value;
}

// Finds which variable each handle stands for, also where handles pass through IF and WHILE.
class Handles {
 public:
  struct Use {
    Value like;  // as it is first read, or else as it is first assigned
    bool is_read = false, is_assigned = false;
  };

  explicit Handles(const Model& model) : model_(model), names_(model.graphs.size()), given_(model.graphs.size()) {
    trace(0, std::vector<std::optional<std::string>>(model.entry().inputs.size()));
  }

  const std::string& name(std::size_t graph, const Node& node) const {
    const auto found = node.inputs.empty() ? names_[graph].end() : names_[graph].find(node.inputs[0]);
    if (found != names_[graph].end()) return found->second;
    throw Error(Error(ErrorKind::Unsupported, "its variable does not come from one VAR_HANDLE")
                    .at_node(node.name, node.op, node.source_line()));
  }

  std::vector<std::string> order;  // of first use
  std::map<std::string, Use> uses;

 private:
  using Names = std::vector<std::optional<std::string>>;

  Names names_of(std::size_t graph, std::span<const ValueId> ids) const {
    Names names;
    for (const ValueId id : ids) {
      const auto found = names_[graph].find(id);
      names.push_back(found == names_[graph].end() ? std::nullopt : std::optional(found->second));
    }
    return names;
  }

  void bind(std::size_t graph, const std::vector<ValueId>& ids, const Names& names) {
    for (std::size_t i = 0; i < std::min(ids.size(), names.size()); ++i) {
      if (names[i]) names_[graph][ids[i]] = *names[i];
    }
  }

  void note_use(std::size_t graph, const Node& node) {
    const bool reads = node.op == "READ_VARIABLE";
    const bool is_whole = reads ? node.inputs.size() == 1 && node.outputs.size() == 1
                                : node.inputs.size() == 2 && node.inputs[1] != kNoValue && node.outputs.empty();
    require(is_whole, "a {} has {} operands and {} results", node.op, node.inputs.size(), node.outputs.size());
    const auto [entry, is_new] = uses.try_emplace(name(graph, node));
    if (is_new) order.push_back(entry->first);
    Use& use = entry->second;
    const Value& value = model_.graphs[graph].value(reads ? node.outputs[0] : node.inputs[1]);
    if (is_new || (reads && !use.is_read)) use.like = without_content(value);
    (reads ? use.is_read : use.is_assigned) = true;
  }

  void trace_call(std::size_t graph, const Node& node) {
    const bool is_loop = node.op == "WHILE";
    const Names given = names_of(graph, std::span(node.inputs).subspan(is_loop || node.inputs.empty() ? 0 : 1));
    Names results = given;
    bool has_results = is_loop;
    for (const std::size_t callee : callees(node)) {
      trace(callee, given);
      if (is_loop && Attribute(Subgraph{callee}) == node.attributes.at("cond_subgraph_index")) continue;
      const Names own = names_of(callee, model_.graphs[callee].outputs);
      if (!std::exchange(has_results, true)) results = own;
      const bool has_handles = std::any_of(own.begin(), own.end(), [](const auto& name) { return name.has_value(); });
      if (has_handles && own != results) fail(ErrorKind::Unsupported, "an {} chooses among variables", node.op);
    }
    bind(graph, node.outputs, results);
  }

  void trace(std::size_t graph, Names given) {
    while (!given.empty() && !given.back()) given.pop_back();
    if (given_[graph]) {
      if (*given_[graph] != given) fail(ErrorKind::Unsupported, "a subgraph is called with different variables");
      return;
    }
    given_[graph] = given;
    bind(graph, model_.graphs[graph].inputs, given);
    for (const Node& node : model_.graphs[graph].nodes) {
      if (node.op == "VAR_HANDLE") bind(graph, node.outputs, {name_of_handle(node)});
      if (node.op == "READ_VARIABLE" || node.op == "ASSIGN_VARIABLE") note_use(graph, node);
      if (node.op == "IF" || node.op == "WHILE") trace_call(graph, node);
    }
  }

  const Model& model_;
  std::vector<std::map<ValueId, std::string>> names_;  // by graph
  std::vector<std::optional<Names>> given_;            // by graph: the handles among its inputs
};

// Gives every graph that needs them an input and an output for each variable that changes.
class Threader {
 public:
  Threader(Model& model, const Handles& handles, const ByName& variables, const std::set<std::string>& changing)
      : model_(model), handles_(handles), variables_(variables), is_stateful_(model.graphs.size()) {
    for (const std::string& name : handles.order) {
      if (changing.contains(name)) names_.push_back(name);
    }
  }

  // `may_be_unset` are the variables without a first content that another entry point may have assigned.
  void run(const std::set<std::string>& may_be_unset) {
    find_stateful_graphs();
    for (const std::string& name : names_) {
      const Variable& variable = variables_.at(name);
      Value& like = likes_.emplace_back(handles_.uses.at(name).like);
      like.name = name;
      if (!variable.initial.defined() && !may_be_unset.contains(name)) unset_.insert(name);
      const Tensor initial = variable.initial.defined() ? variable.initial : at_rest(like);
      if (!like.type.admits(initial.type())) like.type.shape = initial.shape();
      const std::size_t place = likes_.size() - 1;
      model_.states.push_back({name, model_.entry().inputs.size() + place, model_.entry().outputs.size() + place,
                               initial, variable.keeper});
    }
    for (std::size_t graph = 0; graph < model_.graphs.size(); ++graph) thread(graph);
    validate(model_);
  }

 private:
  std::size_t place_of(const std::string& name) const {
    return static_cast<std::size_t>(std::find(names_.begin(), names_.end(), name) - names_.begin());
  }

  bool calls_stateful(const Node& node) const {
    const std::vector<std::size_t> called = callees(node);
    return std::any_of(called.begin(), called.end(), [&](std::size_t graph) { return is_stateful_[graph]; });
  }

  // The graphs of one node take the same operands, so one stateful branch makes the other so too.
  void find_stateful_graphs() {
    is_stateful_[0] = !names_.empty();
    for (std::vector<bool> before; before != is_stateful_;) {
      before = is_stateful_;
      for (std::size_t graph = 0; graph < model_.graphs.size(); ++graph) {
        for (const Node& node : model_.graphs[graph].nodes) {
          if (node.op == "WHILE") conditions_.insert(node.attributes.at("cond_subgraph_index").subgraph().index);
          const bool uses = node.op == "READ_VARIABLE" || node.op == "ASSIGN_VARIABLE";
          if (uses && place_of(handles_.name(graph, node)) < names_.size()) is_stateful_[graph] = true;
          if (!calls_stateful(node)) continue;
          is_stateful_[graph] = true;
          for (const std::size_t callee : callees(node)) is_stateful_[callee] = true;
        }
      }
    }
  }

  // Returns the value that stands for the result.
  ValueId read(std::size_t number, const Node& node, const std::vector<ValueId>& current) {
    Graph& graph = model_.graphs[number];
    const std::string& name = handles_.name(number, node);
    const std::size_t place = place_of(name);
    const ValueId result = node.outputs[0];
    const bool is_unset =
        place < names_.size() ? number == 0 && unset_.contains(name) : !variables_.at(name).initial.defined();
    require(!is_unset, "the variable '{}' is read before anything assigns it", name);
    if (place == names_.size()) {
      graph.value(result).constant = variables_.at(name).initial;
      graph.value(result).type.shape = graph.value(result).constant.shape();
      return result;
    }
    const Value& value = graph.value(result);
    const bool has_a_name_to_keep = number == 0 && is_static(value.type.shape) &&
                                    value.type == graph.value(current[place]).type &&
                                    std::count(graph.outputs.begin(), graph.outputs.end(), result) > 0;
    if (!has_a_name_to_keep && !on_other_grids(value, graph.value(current[place]))) return current[place];
    append_copy(graph, current[place], result, node);
    return result;
  }

  void assign(std::size_t number, const Node& node, std::vector<ValueId>& current) {
    if (conditions_.contains(number)) fail(ErrorKind::Unsupported, "the condition of a WHILE assigns a variable");
    Graph& graph = model_.graphs[number];
    const std::size_t place = place_of(handles_.name(number, node));
    const Value& given = graph.value(node.inputs[1]);
    require(given.type.dtype == likes_[place].type.dtype, "the variable '{}' is {}, but is assigned {}", names_[place],
            likes_[place].type.text(), given.type.text());
    unset_.erase(names_[place]);
    current[place] = node.inputs[1];
    if (!on_other_grids(given, likes_[place])) return;
    current[place] = graph.add_value(likes_[place]);
    append_copy(graph, node.inputs[1], current[place], node);
  }

  std::vector<ValueId> add_values(Graph& graph, std::vector<ValueId>& list) const {
    std::vector<ValueId> added;
    for (const Value& like : likes_) list.push_back(added.emplace_back(graph.add_value(like)));
    return added;
  }

  void thread(std::size_t number) {
    Graph& graph = model_.graphs[number];
    std::vector<ValueId> current = is_stateful_[number] ? add_values(graph, graph.inputs) : std::vector<ValueId>();
    std::map<ValueId, ValueId> same_as;
    const auto follow = [&](std::vector<ValueId>& ids) {
      for (ValueId& id : ids) id = same_as.contains(id) ? same_as[id] : id;
    };
    for (Node& node : std::exchange(graph.nodes, {})) {
      follow(node.inputs);
      if (node.op == "VAR_HANDLE") {
        // IF and WHILE may still pass the handle along.
        for (const ValueId id : node.outputs) graph.value(id).constant = at_rest(graph.value(id));
      } else if (node.op == "READ_VARIABLE") {
        same_as[node.outputs[0]] = read(number, node, current);
      } else if (node.op == "ASSIGN_VARIABLE") {
        assign(number, node, current);
      } else {
        if (calls_stateful(node)) {
          node.inputs.insert(node.inputs.end(), current.begin(), current.end());
          current = add_values(graph, node.outputs);
          unset_.clear();
        }
        graph.nodes.push_back(std::move(node));
      }
    }
    follow(graph.outputs);
    if (!conditions_.contains(number)) graph.outputs.insert(graph.outputs.end(), current.begin(), current.end());
  }

  Model& model_;
  const Handles& handles_;
  const ByName& variables_;
  std::vector<std::string> names_;  // of the variables that change
  std::vector<Value> likes_;        // what a value of each looks like
  std::set<std::string> unset_;
  std::vector<bool> is_stateful_;  // by graph
  std::set<std::size_t> conditions_;
};

std::set<std::string> assigned_by(const Handles& handles) {
  std::set<std::string> names;
  for (const auto& [name, use] : handles.uses) {
    if (use.is_assigned) names.insert(name);
  }
  return names;
}

// The content of each state after one call of a model that takes nothing else.
std::vector<Tensor> states_after(Model model, const Evaluator& evaluate) {
  Graph& graph = model.entry();
  for (const State& state : std::exchange(model.states, {}))
    graph.value(graph.inputs[state.input]).constant = state.initial;
  graph.inputs.clear();
  if (!graph.nodes.empty()) {
    if (!evaluate) fail(ErrorKind::Unsupported, "the first content of a variable is computed");
    return evaluate(model);
  }
  std::vector<Tensor> contents;
  for (const ValueId id : graph.outputs) contents.push_back(graph.value(id).constant);
  return contents;
}

}  // namespace

Variables::Variables(CircleFile& file) {
  for (const Graph& graph : file.whole.graphs) {
    for (const Node& node : graph.nodes) {
      if (node.op == "VAR_HANDLE") by_name_[name_of_handle(node)];
    }
  }
  for (std::size_t graph = 0; graph < file.variable_tensors.size(); ++graph) {
    if (!file.variable_tensors[graph].empty()) rewrite_tensors(file.whole.graphs[graph], file.variable_tensors[graph]);
  }
}

void Variables::rewrite_tensors(Graph& graph, const std::set<ValueId>& tensors) {
  std::map<ValueId, ValueId> current;
  std::vector<ValueId> read_first;  // those whose content from the call before matters
  const auto follow = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (!tensors.contains(id)) continue;
      const auto [entry, is_new] = current.try_emplace(id, id);
      if (is_new) read_first.push_back(id);
      id = entry->second;
    }
  };
  const auto next_version = [&](ValueId id) { return current[id] = graph.add_value(without_content(graph.value(id))); };
  for (const ValueId id : graph.inputs) current[id] = id;
  for (Node& node : graph.nodes) {
    const std::vector<ValueId> operands = node.inputs;
    follow(node.inputs);
    for (ValueId& id : node.outputs) id = tensors.contains(id) ? next_version(id) : id;
    const std::span<const std::size_t> slots = state_slots(node);
    const auto is_variable = [&](std::size_t slot) {
      return slot < operands.size() && tensors.contains(operands[slot]);
    };
    if (std::none_of(slots.begin(), slots.end(), is_variable)) continue;
    if (!std::all_of(slots.begin(), slots.end(), is_variable) || node.outputs.size() != own_result_count(node)) {
      fail(ErrorKind::BadInput, "the {} '{}' has other results or state operands than its kind", node.op, node.name);
    }
    for (const std::size_t slot : slots) node.outputs.push_back(next_version(operands[slot]));
  }
  follow(graph.outputs);

  std::vector<Node> reads;
  for (const ValueId id : read_first) {
    std::string name = graph.value(id).name;
    while (by_name_.contains(name)) name += fmt::format("_{}", by_name_.size());
    const Tensor stored = std::exchange(graph.value(id).constant, {});
    by_name_[name] = {Keeper::VariableTensor, stored.defined() ? stored : at_rest(graph.value(id))};
    const ValueId handle = graph.add_value({name, {DType::Int32, {}}});
    reads.push_back({.op = "VAR_HANDLE", .outputs = {handle}, .attributes = {{"shared_name", name}}});
    reads.push_back({.op = "READ_VARIABLE", .inputs = {handle}, .outputs = {id}});
    if (current[id] != id) graph.nodes.push_back({.op = "ASSIGN_VARIABLE", .inputs = {handle, current[id]}});
  }
  graph.nodes.insert(graph.nodes.begin(), reads.begin(), reads.end());
}

void Variables::run_initializers(std::vector<Graph>& graphs, CopyBudget& budget, const Evaluator& evaluate) {
  std::set<std::size_t> initializers;
  for (Graph& graph : graphs) {
    bool has_used_one = false;
    for (const Node& node : graph.nodes) {
      if (node.op == "READ_VARIABLE" || node.op == "ASSIGN_VARIABLE") has_used_one = has_used_one || !node.name.empty();
      if (node.op != "CALL_ONCE") continue;
      if (has_used_one) fail(ErrorKind::Unsupported, "a CALL_ONCE comes after a variable has been used");
      require(node.inputs.empty() && node.outputs.empty(), "a CALL_ONCE has operands or results");
      initializers.insert(node.attributes.at("init_subgraph_index").subgraph().index);
    }
    std::erase_if(graph.nodes, [](const Node& node) { return node.op == "CALL_ONCE"; });
  }
  for (const std::size_t initializer : initializers) {
    Model model{.graphs = graphs_from(graphs, initializer)};
    for (const Graph& graph : model.graphs) budget.spend(graph);
    require(model.entry().inputs.empty() && model.entry().outputs.empty(), "an initializer has inputs or outputs");
    const Handles handles(model);
    Threader(model, handles, by_name_, assigned_by(handles)).run({});
    const std::vector<Tensor> contents = states_after(model, evaluate);
    for (std::size_t i = 0; i < model.states.size(); ++i) by_name_[model.states[i].name].initial = contents[i];
  }
}

void Variables::make_state(std::vector<Model>& entry_points) const {
  if (by_name_.empty()) return;
  std::vector<Handles> handles(entry_points.begin(), entry_points.end());
  std::set<std::string> changing;
  std::map<std::string, std::size_t> writers;
  for (const Handles& each : handles) {
    for (const std::string& name : assigned_by(each)) ++writers[*changing.insert(name).first];
  }
  for (std::size_t i = 0; i < entry_points.size(); ++i) {
    std::set<std::string> assigned_elsewhere;
    for (const auto& [name, use] : handles[i].uses) {
      if (writers[name] > (use.is_assigned ? 1 : 0)) assigned_elsewhere.insert(name);
    }
    Threader(entry_points[i], handles[i], by_name_, changing).run(assigned_elsewhere);
  }
}

}  // namespace circlet::circle_io

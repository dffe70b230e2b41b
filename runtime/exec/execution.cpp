#include "runtime/exec/execution.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/ir/dataflow.h"

namespace circlet {

Schedule reference_schedule(const Graph& graph) {
  Schedule schedule;
  schedule.steps.resize(graph.nodes.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) schedule.steps[i].nodes = {i};
  return schedule;
}

struct Execution::Lifetimes {
  Lifetimes(const Graph& graph, const Schedule& schedule) : dead_after(schedule.steps.size()) {
    constexpr std::size_t kKept = SIZE_MAX;
    std::vector<std::size_t> last_use(graph.values.size(), kKept);
    for (std::size_t position = 0; position < schedule.steps.size(); ++position) {
      const Step& step = schedule.steps[position];
      const Node* node = step.fast ? nullptr : &graph.nodes[step.nodes.front()];
      for (const auto* ids : {step.fast ? &step.inputs : &node->inputs, step.fast ? &step.outputs : &node->outputs}) {
        for (const ValueId id : *ids) {
          if (id != kNoValue) last_use[index(id)] = position;
        }
      }
    }
    for (const ValueId id : graph.inputs) last_use[index(id)] = kKept;
    for (const ValueId id : graph.outputs) last_use[index(id)] = kKept;

    const Dataflow dataflow(graph);
    written.resize(graph.values.size());
    for (ValueId id = 0; index(id) < graph.values.size(); ++id) {
      if (last_use[index(id)] != kKept) dead_after[last_use[index(id)]].push_back(id);
      written[index(id)] = dataflow.last_writer(id).has_value();
      if (written[index(id)] && graph.value(id).is_constant()) written_constants.push_back(id);
    }
  }

  std::vector<std::vector<ValueId>> dead_after;  // by step
  std::vector<bool> written;                     // by value: some node may write its storage
  std::vector<ValueId> written_constants;
};

Execution::Execution(const Model& model, const KernelTable& kernels, ExecutionOptions options,
                     std::shared_ptr<Schedule> schedule, std::size_t graph)
    : model_(&model),
      graph_(&model.graphs.at(graph)),
      kernels_(&kernels),
      options_(options),
      schedule_(schedule ? std::move(schedule) : std::make_shared<Schedule>(reference_schedule(*graph_))),
      lifetimes_(std::make_shared<Lifetimes>(*graph_, *schedule_)),
      held_(graph_->values.size()),
      placed_(graph_->values.size()),
      outputs_(graph_->outputs.size()) {}

void Execution::start(std::span<const Tensor> inputs) {
  require(inputs.size() == graph_->inputs.size(), "the graph '{}' takes {} inputs, but was given {}", graph_->name,
          graph_->inputs.size(), inputs.size());
  position_ = 0;
  const auto hold = [&](ValueId id, const Tensor& given) {
    if (!lifetimes_->written[index(id)]) {
      held_[index(id)] = given;
      return;
    }
    held_[index(id)] = Tensor::wide_uninitialized(given.dtype(), given.shape());
    held_[index(id)].assign(given);
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) hold(graph_->inputs[i], inputs[i]);
  for (const ValueId id : lifetimes_->written_constants) hold(id, graph_->value(id).constant);
}

const Tensor& Execution::value(ValueId id) const {
  if (placed_[index(id)] != nullptr) return *placed_[index(id)];
  return held_[index(id)].defined() ? held_[index(id)] : graph_->value(id).constant;
}

void Execution::replace(ValueId id, const Tensor& content) {
  Tensor& held = held_[index(id)];
  if (lifetimes_->written[index(id)] && held.is_writable()) {
    held.assign(content);
  } else {
    held = lifetimes_->written[index(id)] ? content.clone() : content;
    placed_[index(id)] = nullptr;
  }
}

const Step& Execution::advance() {
  check_interrupt();
  if (position_ > 0) {
    for (const ValueId id : lifetimes_->dead_after[position_ - 1]) {
      if (held_[index(id)].defined()) held_[index(id)] = Tensor();
      placed_[index(id)] = nullptr;
    }
  }
  Step& step = schedule_->steps[position_];
  try {
    if (step.fast) {
      run_fast(step);
    } else {
      run_reference(graph_->nodes[step.nodes.front()]);
    }
  } catch (Error& error) {
    if (!step.nodes.empty() && error.kind() != ErrorKind::Interrupted) {
      const Node& node = graph_->nodes[step.nodes.front()];
      error.at_node(node.name, node.op, node.source_line()).in_file(model_->path);
    }
    throw;
  }
  ++position_;
  return step;
}

const std::vector<Tensor>& Execution::finish() {
  while (!done()) advance();
  for (std::size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = value(graph_->outputs[i]);
  return outputs_;
}

const std::vector<Tensor>& Execution::run(std::span<const Tensor> inputs) {
  start(inputs);
  return finish();
}

void Execution::run_fast(Step& step) {
  std::vector<Tensor> plain_copies;
  fast_inputs_.clear();
  for (const ValueId id : step.inputs) {
    const Tensor* operand = id == kNoValue ? nullptr : &value(id);
    if (operand != nullptr && (!operand->is_contiguous() || operand->stored_as() != operand->dtype())) {
      plain_copies.reserve(step.inputs.size());
      operand = &plain_copies.emplace_back(operand->narrowed());
    }
    fast_inputs_.push_back(operand);
  }
  fast_outputs_.clear();
  for (Tensor& result : step.results) fast_outputs_.push_back(&result);
  step.fast({fast_inputs_, fast_outputs_, *options_.parallel});
  for (std::size_t i = 0; i < step.outputs.size(); ++i) placed_[index(step.outputs[i])] = &step.results[i];
}

void Execution::run_reference(const Node& node) {
  const Kernel& kernel = kernels_->at(node.op);
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) inputs.push_back(id == kNoValue ? Tensor() : value(id));

  std::optional<std::vector<Tensor>> results;
  if (options_.observer != nullptr) results = options_.observer->before_node(*graph_, node, kernel, inputs);
  if (!results) {
    Call call(
        *graph_, node, std::move(inputs), *options_.parallel,
        [this](Subgraph subgraph, std::vector<Tensor> given) { return run_subgraph(subgraph, std::move(given)); });
    results = kernel.run(call);
    check_results(node, *results);
    if (options_.observer != nullptr) options_.observer->after_node(call, kernel, *results);
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    Tensor& result = (*results)[i];
    const auto shares = [&](ValueId id) { return id != kNoValue && result.shares_storage_with(value(id)); };
    const auto viewed = std::find_if(node.inputs.begin(), node.inputs.end(), shares);
    const bool is_view = viewed != node.inputs.end();
    // The schedule may use a fast step's memory again while a view of it lives on.
    if (is_view && placed_[index(*viewed)] != nullptr) result = result.clone();
    // Half precision is so coarse that its roundings are part of what a model computes.
    const bool rounds = options_.precision == Precision::Declared || byte_width(result.dtype()) == 2;
    if (rounds && (!is_view || !node.writes.empty()) && result.is_writable()) {
      result.round_to_declared();
    }
    held_[index(node.outputs[i])] = std::move(result);
  }
}

void Execution::check_results(const Node& node, const std::vector<Tensor>& results) const {
  require(results.size() >= node.outputs.size(), "the file declares {} results, but the operator gives {}",
          node.outputs.size(), results.size());
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const Value& declared = graph_->value(node.outputs[i]);
    if (!declared.type.admits(results[i].type())) {
      fail(ErrorKind::BadInput, "the file declares '{}' as {}, but the operator gives {}", declared.name,
           declared.type.text(), results[i].type().text());
    }
  }
}

std::vector<Tensor> Execution::run_subgraph(Subgraph subgraph, std::vector<Tensor> inputs) const {
  if (options_.observer != nullptr) options_.observer->before_subgraph(subgraph);
  return Execution(*model_, *kernels_, options_, nullptr, subgraph.index).run(inputs);
}

}  // namespace circlet

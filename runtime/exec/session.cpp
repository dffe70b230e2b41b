#include "runtime/exec/session.h"

#include "runtime/core/error.h"
#include "runtime/ir/size_expression.h"

namespace circlet {

void check_inputs(const Model& model, const std::vector<Tensor>& user_inputs) {
  in_file(model.path, [&] {
    require(user_inputs.size() == model.user_input_count(), "the model takes {} inputs, but was given {}",
            model.user_input_count(), user_inputs.size());
    std::vector<Shape> shapes;
    for (std::size_t i = 0; i < user_inputs.size(); ++i) {
      const Value& declared = model.entry().value(model.entry().inputs[i]);
      if (!user_inputs[i].defined()) fail(ErrorKind::BadInput, "the input '{}' is missing", declared.name);
      if (!declared.type.admits(user_inputs[i].type())) {
        fail(ErrorKind::BadInput, "the input '{}' must be {}, but is {}", declared.name, declared.type.text(),
             user_inputs[i].type().text());
      }
      shapes.push_back(user_inputs[i].shape());
    }
    bind_sizes(model, shapes);
  });
}

Session::Session(const Model& model, const KernelTable& kernels, Planner planner, ExecutionOptions options)
    : model_(model), executions_(model, kernels, std::move(planner), options) {
  kernels.require_all(model);
  reset_state();
}

void Session::reset_state() {
  state_.clear();
  for (const State& state : model_.states) state_.push_back(state.initial);
}

std::vector<Tensor> Session::graph_inputs(const std::vector<Tensor>& user_inputs) const {
  std::vector<Tensor> inputs = user_inputs;
  inputs.resize(model_.entry().inputs.size());
  for (std::size_t i = 0; i < state_.size(); ++i) {
    if (model_.states[i].initial.defined()) inputs[model_.states[i].input] = state_[i];
  }
  return inputs;
}

Execution& Session::start(const std::vector<Tensor>& user_inputs) {
  check_inputs(model_, user_inputs);
  return executions_.start(graph_inputs(user_inputs));
}

std::vector<Tensor> Session::call(const std::vector<Tensor>& user_inputs) {
  std::vector<Tensor> outputs;
  for (const Tensor& result : start(user_inputs).finish()) {
    const Tensor plain = result.narrowed();
    outputs.push_back(plain.shares_storage_with(result) ? plain.clone() : plain);
  }
  for (std::size_t i = 0; i < state_.size(); ++i) state_[i] = outputs[model_.states[i].output];
  outputs.resize(model_.user_output_count());
  return outputs;
}

}  // namespace circlet

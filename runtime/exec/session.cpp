#include "runtime/exec/session.h"

#include <algorithm>
#include <utility>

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
  is_secure_ = true;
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

// Copies the state into memory of its own, which serves from call to call.
void Session::secure_state() {
  if (std::exchange(is_secure_, true)) return;
  secured_.resize(state_.size());
  // A model may hand on one buffer as another's content.
  for (Tensor& content : state_) {
    const auto is_its = [&](const Tensor& memory) { return content.shares_storage_with(memory); };
    if (std::any_of(secured_.begin(), secured_.end(), is_its)) content = content.clone();
  }
  for (std::size_t i = 0; i < state_.size(); ++i) {
    // A read-only result is a constant, or one that its kernel leaves as it is while it is the operand.
    if (!model_.states[i].initial.defined() || !state_[i].is_writable()) continue;
    if (!secured_[i].defined() || secured_[i].type() != state_[i].type())
      secured_[i] = Tensor::uninitialized(state_[i].dtype(), state_[i].shape());
    secured_[i].assign(state_[i]);
    state_[i] = secured_[i];
  }
}

Execution& Session::start(const std::vector<Tensor>& user_inputs) {
  check_inputs(model_, user_inputs);
  secure_state();
  return executions_.start(graph_inputs(user_inputs));
}

std::vector<Tensor> Session::call(const std::vector<Tensor>& user_inputs) {
  const std::vector<Tensor>& results = start(user_inputs).finish();
  const auto own = [](const Tensor& result) {
    const Tensor plain = result.narrowed();
    return plain.shares_storage_with(result) ? plain.clone() : plain;
  };
  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < model_.user_output_count(); ++i) outputs.push_back(own(results[i]));
  for (std::size_t i = 0; i < state_.size(); ++i) {
    const Tensor& result = results[model_.states[i].output];
    // The caller may change its inputs once the call is over.
    const auto is_its = [&](const Tensor& input) { return result.shares_storage_with(input); };
    state_[i] = std::any_of(user_inputs.begin(), user_inputs.end(), is_its) ? own(result) : result;
  }
  is_secure_ = false;
  return outputs;
}

}  // namespace circlet

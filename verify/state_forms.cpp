#include "verify/state_forms.h"

#include "runtime/ir/quantization.h"

namespace circlet::verify {

Model with_lost_state(Model model, const Model& other) {
  const Graph &graph = model.entry(), &whole = other.entry();
  if (!model.states.empty() || graph.inputs.size() != whole.inputs.size() ||
      graph.outputs.size() != whole.outputs.size())
    return model;
  std::vector<State> states = other.states;
  for (State& state : states) {
    state.keeper = Keeper::Caller;
    if (!state.initial.defined()) continue;
    const Value &given = whole.value(whole.inputs[state.input]), &taken = graph.value(graph.inputs[state.input]);
    if (is_quantized(given)) state.initial = dequantize(state.initial, *given.quantization).narrowed();
    if (is_quantized(taken)) state.initial = quantize(state.initial, *taken.quantization, taken.type.dtype);
    if (!taken.type.admits(state.initial.type())) return model;
  }
  model.states = std::move(states);
  std::erase_if(model.signature.inputs, [&](const auto& port) { return port.position >= model.user_input_count(); });
  std::erase_if(model.signature.outputs, [&](const auto& port) { return port.position >= model.user_output_count(); });
  return model;
}

std::pair<Model, Model> with_free_state(Model source, Model candidate, const Boundary& boundary) {
  Graph &one = source.entry(), &other = candidate.entry();
  if (source.sample_inputs.size() == source.user_input_count()) {
    source.sample_inputs.resize(one.inputs.size());
    for (const State& state : source.states) {
      if (state.initial.defined()) source.sample_inputs[state.input] = state.initial;
    }
  }
  // The links that the boundary has found become equal names and equal places.
  source.signature.outputs = candidate.signature.outputs = candidate.signature.inputs = {};
  for (std::size_t i = 0; i < other.inputs.size(); ++i) {
    if (const auto linked = boundary.source_input(i))
      other.value(other.inputs[i]).name = one.value(one.inputs[*linked]).name;
  }
  std::vector<ValueId> wanted, given;
  for (const OutputLink& link : boundary.outputs()) {
    wanted.push_back(one.outputs[link.source]);
    given.push_back(other.outputs[link.candidate]);
  }
  one.outputs = std::move(wanted);
  other.outputs = std::move(given);
  source.states = candidate.states = {};
  return {std::move(source), std::move(candidate)};
}

}  // namespace circlet::verify

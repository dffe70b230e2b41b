#include "verify/side.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "runtime/ir/size_expression.h"

namespace circlet::verify {

Side::Side(const Model& model, const KernelTable& kernels, Parallel& parallel, const Graph* original)
    : model_(model),
      kernels_(kernels),
      parallel_(parallel),
      original_(original),
      flow_(model.entry()),
      cutter_(model.entry(), flow_),
      facts_(model.entry().values.size()) {
  kernels.require_all(model);
  for (const Node& made : graph().nodes) traits_.push_back(&kernels.at(made.op).traits);
  find_steps();
  follow_data();
}

Side::Side(const OpenedModel& opened, Parallel& parallel, const Graph* original)
    : Side(opened.model, opened.kernels, parallel, original) {
  opened_ = &opened;
}

void Side::find_steps() {
  for (std::size_t i = 0; i < facts_.size(); ++i) {
    const Value& value = graph().values[i];
    if (!is_quantized(value)) continue;
    facts_[i].step = *std::max_element(value.quantization->scales.begin(), value.quantization->scales.end());
  }
  for (std::size_t position = 0; position < graph().nodes.size(); ++position) {
    const Node& made = node(position);
    if (made.inputs.empty() || made.inputs[0] == kNoValue || (made.op != "DEQUANTIZE" && !only_moves(position)))
      continue;
    for (const ValueId id : made.outputs) {
      if (step(id) == 0 && flow_.varies(id)) facts_[index(id)].step = step(made.inputs[0]);
    }
  }
}

void Side::follow_data() {
  std::set<std::string> input_symbols;
  const auto symbols_of = [&](ValueId id) {
    std::vector<std::string> symbols;
    for (const auto& size : graph().value(id).aten.sizes) {
      for (std::string& symbol : size != nullptr ? size->symbols() : std::vector<std::string>())
        symbols.push_back(std::move(symbol));
    }
    return symbols;
  };
  for (const ValueId id : graph().inputs) {
    facts_[index(id)].holds_data = true;
    for (std::string& symbol : symbols_of(id)) input_symbols.insert(std::move(symbol));
  }
  const auto is_new = [&](const std::string& symbol) { return !input_symbols.contains(symbol); };
  for (std::size_t position = 0; position < graph().nodes.size(); ++position) {
    const std::vector<ValueId>& sources = flow_.sources(position);
    const bool has_data = reads_data(position);
    // Without a record of its sizes, a result is taken to get them from the data where the operator counts something.
    const bool counts =
        std::any_of(sources.begin(), sources.end(), [&](ValueId id) { return is_shaped_by_data(id); }) ||
        (has_data && numerics(position) >= Numerics::Steps && !is_elementwise(form(position)) &&
         form(position) != Form::Picks);
    for (const ValueId id : node(position).outputs) {
      const std::vector<std::string> symbols = symbols_of(id);
      const bool is_open = !symbols.empty() ? std::any_of(symbols.begin(), symbols.end(), is_new) : counts;
      facts_[index(id)].holds_data = has_data;
      facts_[index(id)].is_shaped_by_data = is_open && !is_static(graph().value(id).type.shape);
    }
  }
}

bool Side::leaves_open(std::size_t position, Open what) const {
  return traits(position).open == what && form(position) == traits(position).form;
}

bool Side::is_heavy(std::size_t position) const {
  return form(position) == Form::Multiplies || form(position) == Form::Attends || form(position) == Form::Loops;
}

bool Side::reads_elements(std::size_t position, std::size_t slot) const {
  const ValueId id = node(position).inputs[slot];
  return id != kNoValue &&
         (slot > 0 || form(position) != Form::ReadsShape || is_shaped_by_data(id) || graph().value(id).aten.is_number);
}

bool Side::reads_data(std::size_t position) const {
  const std::vector<ValueId>& inputs = node(position).inputs;
  const std::vector<ValueId>& sources = flow_.sources(position);
  return std::any_of(sources.begin(), sources.end(), [&](ValueId id) {
    const bool only_for_shape =
        id == inputs[0] && !reads_elements(position, 0) && std::count(inputs.begin(), inputs.end(), id) == 1;
    return holds_data(id) && !only_for_shape;
  });
}

bool Side::rearranges(std::size_t position) const {
  const Node& made = node(position);
  if (!only_moves(position) || made.outputs.size() != 1 || made.inputs.empty() || made.inputs[0] == kNoValue)
    return false;
  const auto known_size = [&](ValueId id) {
    Shape shape = graph().value(id).type.shape;
    const bool is_dynamic = std::erase(shape, kDynamic) > 0;
    return std::pair(is_dynamic, element_count(shape));
  };
  const auto is_data = [&](ValueId id) { return id != kNoValue && holds_data(id); };
  const ValueId from = made.inputs[0];
  return flow_.varies(from) && std::none_of(made.inputs.begin() + 1, made.inputs.end(), is_data) &&
         known_size(from) == known_size(made.outputs[0]) && made.writes.empty();
}

ValueId Side::arranged_from(ValueId id) const {
  for (auto maker = flow_.producer(id); maker && rearranges(*maker); maker = flow_.producer(id))
    id = node(*maker).inputs[0];
  return id;
}

bool Side::varies(std::size_t position) const {
  const std::vector<ValueId>& sources = flow_.sources(position);
  return std::any_of(sources.begin(), sources.end(), [&](ValueId id) { return flow_.varies(id); });
}

bool Side::only_moves(std::size_t position) const {
  const Node& made = node(position);
  return form(position) == Form::Moves || (made.aliases && made.writes.empty());
}

Execution Side::start(const std::vector<Tensor>& inputs, Observer* observer) const {
  Execution execution(model_, kernels_,
                      {.precision = Precision::Float64, .parallel = &parallel_, .observer = observer});
  execution.start(inputs);
  return execution;
}

std::vector<Tensor> Side::run(const std::vector<Tensor>& inputs) const {
  Execution execution = start(inputs);
  return finish(execution);
}

std::vector<Tensor> Side::finish(Execution& execution) const {
  std::vector<Tensor> outputs = execution.finish();
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = read(graph().outputs[i], outputs[i]);
  return outputs;
}

Tensor Side::read(ValueId id, const Tensor& held) const {
  const Value& value = graph().value(id);
  if (is_quantized(value)) return dequantize(held, *value.quantization);
  const Tensor wide = held.widened();
  return flow_.last_writer(id) && wide.shares_storage_with(held) ? wide.clone() : wide;
}

Tensor Side::stored(ValueId id, const Tensor& real) const {
  const Value& value = graph().value(id);
  if (is_quantized(value)) return quantize(real, *value.quantization, value.type.dtype);
  if (real.dtype() == value.type.dtype) return real;
  Tensor converted = Tensor::wide_uninitialized(value.type.dtype, real.shape());
  converted.assign(real);
  return converted;
}

std::optional<Interval> Side::range(ValueId id) const {
  if (opened_ != nullptr && opened_->before_activations.contains(id)) return std::nullopt;
  const Value& value = (original_ != nullptr ? *original_ : graph()).value(id);
  if (!is_quantized(value) || value.quantization->scales.size() != 1) return std::nullopt;
  const DType dtype = value.type.dtype;
  const Tensor ends = Tensor::of_integers(dtype, {2}, {lowest_integer(dtype), highest_integer(dtype)});
  const Tensor real = dequantize(ends, *value.quantization);
  return Interval{std::min(real.real(0), real.real(1)), std::max(real.real(0), real.real(1))};
}

}  // namespace circlet::verify

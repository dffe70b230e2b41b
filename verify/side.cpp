#include "verify/side.h"

#include <algorithm>

#include "runtime/ir/quantization.h"

namespace circlet::verify {

Side::Side(const Model& model, const KernelTable& kernels, Parallel& parallel, const Graph* original)
    : model_(model),
      kernels_(kernels),
      parallel_(parallel),
      original_(original),
      flow_(model.entry()),
      steps_(model.entry().values.size()) {
  kernels.require_all(model);
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Value& value = graph().values[i];
    if (!is_quantized(value)) continue;
    steps_[i] = *std::max_element(value.quantization->scales.begin(), value.quantization->scales.end());
  }
  for (std::size_t position = 0; position < graph().nodes.size(); ++position) {
    const Node& made = node(position);
    if (made.inputs.empty() || made.inputs[0] == kNoValue || (made.op != "DEQUANTIZE" && !only_moves(position)))
      continue;
    for (const ValueId id : made.outputs) {
      if (step(id) == 0 && flow_.varies(id)) steps_[static_cast<std::size_t>(id)] = step(made.inputs[0]);
    }
  }
}

bool Side::varies(std::size_t position) const {
  const std::vector<ValueId>& sources = flow_.sources(position);
  return std::any_of(sources.begin(), sources.end(), [&](ValueId id) { return flow_.varies(id); });
}

bool Side::only_moves(std::size_t position) const {
  const Node& made = node(position);
  return numerics(position) == Numerics::Moves || (made.aliases && made.writes.empty());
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
  if (original_ == nullptr) return std::nullopt;
  const Value& value = original_->value(id);
  if (!is_quantized(value) || value.quantization->scales.size() != 1) return std::nullopt;
  const DType dtype = value.type.dtype;
  const Tensor ends = Tensor::of_integers(dtype, {2}, {lowest_integer(dtype), highest_integer(dtype)});
  const Tensor real = dequantize(ends, *value.quantization);
  return Interval{std::min(real.real(0), real.real(1)), std::max(real.real(0), real.real(1))};
}

}  // namespace circlet::verify

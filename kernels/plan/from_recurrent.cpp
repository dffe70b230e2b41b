// Circle's recurrent layers, in their plain float forms.

#include "kernels/plan/circle_node.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"

namespace circlet::plan {
namespace {

using Cell = fast::Recurrence::Cell;

// The constants from `first` on, one after the other, as real numbers.
ValueId stacked(const CircleNode& n, std::size_t first, std::int64_t count, const Shape& each) {
  Tensor all = Tensor::uninitialized(DType::Float32, {count * element_count(each)});
  for (std::int64_t i = 0; i < count; ++i) {
    const ValueId id = n[first + static_cast<std::size_t>(i)];
    const Tensor& stored = n.t.content(id);
    const Value& value = n.t.program().graph().value(id);
    expect(stored.shape() == each &&
           (is_quantized(value) ? stored.dtype() == DType::Int8 : is_floating(stored.dtype())));
    all.view(each, row_major_strides(each), i * stored.size())
        .assign(is_quantized(value) ? as_float32(stored, *value.quantization) : stored);
  }
  return n.t.constant(all);
}

}  // namespace

// The plain form has all four gates, and no peepholes, projection or norms.
Operation lstm(const CircleNode& n) {
  constexpr std::size_t kOfInput = 1, kOfState = 5, kBiases = 12, kHidden = 18, kMemory = 19;
  for (const std::size_t extra : {9, 10, 11, 16, 17, 20, 21, 22, 23}) {
    if (n[extra] != kNoValue) return general_lstm(n);
  }
  if (n[kOfInput] == kNoValue || n.t.type(n[0]).dtype != DType::Float32) return general_lstm(n);
  expect(n.name("fused_activation_function", "NONE") == "TANH" && n.node.outputs.size() == 3);
  Shape sizes = n.t.float_shape(n[0]);
  expect(sizes.size() == (n.node.op == "LSTM" ? 2U : 3U) && n.t.shape(n[kOfInput]).size() == 2);
  fast::Recurrence::Layer layer{.batches = sizes[0], .features = sizes.back(), .units = n.t.shape(n[kOfInput])[0]};
  if (sizes.size() == 3) {
    layer.time_major = n.flag("time_major");
    layer.steps = sizes[layer.time_major ? 0 : 1];
    layer.batches = sizes[layer.time_major ? 1 : 0];
  }
  if (const auto limit = static_cast<float>(n.real("cell_clip")); limit > 0) layer.memory = {-limit, limit};
  for (const std::size_t state : {kHidden, kMemory})
    expect(element_count(n.t.float_shape(n[state])) == layer.batches * layer.units);
  sizes.back() = layer.units;
  return {.work = Recur{layer},
          .operands = {n[0], stacked(n, kOfInput, 4, {layer.units, layer.features}),
                       stacked(n, kOfState, 4, {layer.units, layer.units}), stacked(n, kBiases, 4, {layer.units}),
                       kNoValue, n[kHidden], n[kMemory]},
          .type = {DType::Float32, sizes},
          .further_types = {n.t.type(n[kHidden]), n.t.type(n[kMemory])}};
}

Operation gru(const CircleNode& n) {
  const Shape sizes = n.t.float_shape(n[0]);
  expect(sizes.size() == 3 && sizes[1] == 1);
  const fast::Recurrence::Layer layer{Cell::kGru, sizes[0], 1, sizes[2], element_count(n.t.float_shape(n[5]))};
  const auto bias = [&](std::size_t slot) {
    return n[slot] == kNoValue ? kNoValue : stacked(n, slot, 1, {layer.width()});
  };
  return {Recur{layer},
          {n[0], stacked(n, 1, 1, {layer.width(), layer.features}), stacked(n, 3, 1, {layer.width(), layer.units}),
           bias(2), bias(4), n[5]},
          {DType::Float32, {1, 1, layer.units}}};
}

}  // namespace circlet::plan

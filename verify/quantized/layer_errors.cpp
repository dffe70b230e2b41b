#include "verify/quantized/layer_errors.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/circle_reference.h"
#include "kernels/reference/circle/integer_kernels.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"
#include "verify/quantized/twin.h"
#include "verify/quantized/weights.h"

namespace circlet::verify {

LayerErrors::LayerErrors(const Graphs& graphs, const Pairing& pairing, const Subject& candidate, Parallel& parallel)
    : graphs_(graphs),
      pairing_(pairing),
      real_(candidate.model, candidate.kernels, parallel),
      exact_kernels_(without_approximations(candidate.kernels)),
      approximated_(circle::approximated_operators()),
      source_has_halves_(has_half_constants(graphs.source.model())),
      sums_(candidate.model.entry().values.size()) {}

// Adds to a twin's result what the integer kernel gets wrong on the same operands, once they are rounded.
void LayerErrors::add_kernel_error(const Node& node, const Call& call, Tensor& result) const {
  const bool is_approximated = std::find(approximated_.begin(), approximated_.end(), node.op) != approximated_.end();
  if (!is_approximated || circle::integer_kernel_for(real_.graph(), node) == nullptr || !is_floating(result.dtype()))
    return;
  std::vector<Tensor> operands;
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot)
    operands.push_back(call.has_input(slot) ? real_.stored(node.inputs[slot], call.input(slot)) : Tensor());
  Call rounded(real_.graph(), node, std::move(operands), call.parallel());
  const Tensor got = real_.read(node.outputs[0], real_.kernels().at(node.op).run(rounded)[0]);
  const Tensor wanted = real_.read(node.outputs[0], exact_kernels_.at(node.op).run(rounded)[0]);
  result = result.widened().clone();
  const double *a = got.values<double>().data(), *b = wanted.values<double>().data();
  for (double& element : result.mutable_values<double>()) element += *a++ - *b++;
}

void LayerErrors::count_clipped(ValueId id, const Tensor& exact) {
  const Interval range = graphs_.candidate.range(id).value();
  const double margin = real_.step(id) / 2;
  Sums& sums = sums_[index(id)];
  for (const double value : exact.values<double>()) {
    const bool is_outside = value < range.lowest - margin || value > range.highest + margin;
    sums.clipped += is_outside && std::isfinite(value) ? 1 : 0;
  }
  sums.values += static_cast<double>(exact.size());
}

// The twin has each layer's weights. Here each of its results is put on the grid that it has in the candidate.
void LayerErrors::after_node(const Call& call, const Kernel&, std::vector<Tensor>& results) {
  const Graph& twin = graphs_.candidate.graph();
  if (&call.graph() != &twin || results.empty()) return;
  const Node& node = real_.node(static_cast<std::size_t>(&call.node() - twin.nodes.data()));
  add_kernel_error(node, call, results[0]);
  for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
    const ValueId id = node.outputs[slot];
    if (!graphs_.candidate.range(id)) continue;
    const Tensor exact = results[slot].widened();
    count_clipped(id, exact);
    results[slot] = real_.read(id, real_.stored(id, exact));
    sums_[index(id)].rounding.add(exact, results[slot]);
  }
}

std::vector<Tensor> LayerErrors::add(const std::vector<Tensor>& inputs) {
  const Probe probe{.given = true, .inputs = inputs};
  const std::vector<ValueId>& taken = real_.graph().inputs;
  for (std::size_t i = 0; i < taken.size(); ++i) {
    const std::optional<std::size_t> given = graphs_.boundary.source_input(i);
    if (!given || !graphs_.candidate.range(taken[i])) continue;
    const Tensor real = graphs_.source.read(graphs_.source.graph().inputs[*given], inputs[*given]);
    if (is_floating(real.dtype())) count_clipped(taken[i], real);
  }
  const auto into = [this](Power Sums::*power) {
    return [this, power](const Pair& pair, const Tensor& expected, const Tensor& actual) {
      (sums_[static_cast<std::size_t>(pair.candidate)].*power).add(expected, actual);
    };
  };
  run_lockstep(graphs_, pairing_, probe, {.observers = {.candidate = this}, .on_pair = into(&Sums::own)});
  return run_lockstep({graphs_.source, real_, graphs_.boundary}, pairing_, probe,
                      {.restarts = false, .on_pair = into(&Sums::gathered)})
      .source_outputs;
}

LayerErrors::Inside LayerErrors::inside(const Node& node, ValueId result, const std::vector<Inside>& earlier) const {
  Inside found{sums(result).values > 0, sums(result).clipped / std::max(sums(result).values, 1.0)};
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    const Value& value = real_.graph().value(id);
    Inside operand = earlier[static_cast<std::size_t>(id)];
    const bool is_sources_own =
        source_has_halves_ && is_floating(value.type.dtype) && byte_width(value.type.dtype) == 2;
    if (is_rounded_constant(value) && !is_sources_own)
      operand = {true, 0, value.constant.rank() < 2 ? "" : std::string(storage_name(value))};
    found.is_rounded = found.is_rounded || operand.is_rounded;
    found.clipped = std::max(found.clipped, operand.clipped);
    if (found.weights.empty()) found.weights = operand.weights;
  }
  return found;
}

std::vector<LayerAccuracy> LayerErrors::layers() const {
  const Side& source = graphs_.source;
  std::map<std::string_view, std::size_t> source_nodes;
  for (std::size_t i = 0; i < source.graph().nodes.size(); ++i) source_nodes.emplace(source.node(i).name, i);
  std::map<ValueId, ValueId> paired;
  for (const Pair& pair : pairing_.pairs) paired.emplace(pair.candidate, pair.source);
  // A fused layer is better known by its convolution than by the activation that ends it.
  const auto origin = [&](const Node& node, ValueId id) {
    const auto hinted = node.origins.empty() ? source_nodes.end() : source_nodes.find(node.origins[0].node);
    if (hinted != source_nodes.end()) return source.origin(hinted->second);
    return paired.contains(id) ? source.origin_of_value(paired.at(id)) : Origin{.node = node.name};
  };

  std::vector<LayerAccuracy> layers;
  std::vector<Inside> insides(sums_.size());
  // What an input's grid clips counts for the layers that read it.
  for (const ValueId id : real_.graph().inputs) insides[index(id)] = inside({}, id, insides);
  for (const Node& node : real_.graph().nodes) {
    for (const ValueId id : node.outputs) {
      const Inside found = inside(node, id, insides);
      const Value& value = real_.graph().value(id);
      const auto add = [&](ValueId named, const Power& own, const Power& gathered) {
        layers.push_back({origin(node, named), node.op, value.name, value.type.text(), own.decibels(),
                          gathered.decibels(), found.clipped, found.weights});
      };
      if (paired.contains(id)) {
        if (found.is_rounded) add(id, sums(id).own, sums(id).gathered);
        continue;
      }
      insides[static_cast<std::size_t>(id)] = found;
      if (node.op != "QUANTIZE" || sums(id).values == 0) continue;
      const Power& own = sums(id).rounding;
      add(node.inputs[0], own, {own.signal, own.error + sums(node.inputs[0]).gathered.error});
    }
  }
  return layers;
}

}  // namespace circlet::verify

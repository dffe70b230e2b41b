#include "verify/part.h"

#include <algorithm>
#include <numeric>

#include "runtime/ir/quantization.h"
#include "verify/probe/probe.h"
#include "verify/quantized/weights.h"
#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

void limit_range(Tensor& result, Overflow overflow) {
  if (overflow == Overflow::Ignored || !is_floating(result.dtype()) || result.dtype() == DType::Float64) return;
  if (overflow == Overflow::UnknownInHalf && byte_width(result.dtype()) > 2) return;
  const double highest = highest_real(result.dtype()) * (1 + unit_roundoff(result.dtype()) / 2);
  const double least = overflow == Overflow::Infinite ? 4 / highest * unit_roundoff(result.dtype()) : 0;
  const auto is_outside = [&](double element) {
    return std::abs(element) > highest ? std::isfinite(element) : std::abs(element) < least && element != 0;
  };
  const Tensor wide = result.widened();
  if (std::none_of(wide.values<double>().begin(), wide.values<double>().end(), is_outside)) return;
  Tensor limited = wide.clone();
  for (double& element : limited.mutable_values<double>()) {
    if (!is_outside(element)) continue;
    element = overflow == Overflow::Infinite ? round_to(result.dtype(), element) : std::nan("");
  }
  if (result.is_writable()) result.assign(limited);
}

// How far each weight may lie from the one that it was made from. A grid that was fitted to the largest weight of each
// channel has one weight at its end there. With clearly more, the quantizer has clipped them.
Tensor weight_errors(const Value& stored, const Tensor& values, double steps) {
  Tensor errors = weight_steps(stored).cast(DType::Float64).clone();
  const auto error = errors.mutable_values<double>();
  for (double& one : error) one *= steps;
  if (!is_quantized(stored) || stored.type.shape.size() < 2) return errors;
  const Tensor integers = stored.constant.cast(DType::Float32);
  const auto held = integers.values<float>();
  const auto is_at_end = [lowest = static_cast<float>(lowest_integer(stored.type.dtype) + 1),
                          highest = static_cast<float>(highest_integer(stored.type.dtype))](float one) {
    return one <= lowest || one >= highest;
  };
  const auto at_ends = static_cast<double>(std::count_if(held.begin(), held.end(), is_at_end));
  const bool is_symmetric = lowest_integer(stored.type.dtype) < 0;
  const auto fitted = static_cast<double>(stored.quantization->scales.size()) * (is_symmetric ? 1 : 2);
  if (at_ends <= 1.5 * fitted + 2 || byte_width(stored.type.dtype) > 2) return errors;
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (is_at_end(held[i]))
      error[i] = std::max(error[i], kWeightClipping * std::abs(values.real(static_cast<std::int64_t>(i))));
  }
  return errors;
}

}  // namespace

std::vector<Tensor> unknown_results(const Graph& graph, const Node& node) {
  std::vector<Tensor> results;
  for (const ValueId id : node.outputs) {
    TensorType type = graph.value(id).type;
    std::replace(type.shape.begin(), type.shape.end(), kDynamic, std::int64_t{1});
    results.push_back(Tensor::full(type.dtype, type.shape, Scalar::real(is_floating(type.dtype) ? std::nan("") : 0)));
  }
  return results;
}

Part::Part(const Side& side, Cut cut) : side_(side), cut_(std::move(cut)), own_(side.model(), cut_) {
  const Graph& file = side.original() != nullptr ? *side.original() : side.graph();
  for (std::size_t i = 0; i < own_.originals.size(); ++i) {
    const Value& stored = file.value(own_.originals[i]);
    if (is_rounded_constant(stored) && is_floating(own_.model.entry().values[i].type.dtype))
      rounded_.emplace(static_cast<ValueId>(i), &stored);
  }
}

Cut Part::whole(const Side& side) {
  Cut cut{std::vector<std::size_t>(side.graph().nodes.size()), side.graph().inputs, side.graph().outputs};
  std::iota(cut.nodes.begin(), cut.nodes.end(), 0);
  return cut;
}

std::vector<Tensor> Part::run(const std::vector<Tensor>& entries, const RunOptions& options) {
  options_ = options;
  work_ = 0;
  Execution execution(own_.model, side_.kernels(), {options.precision, &side_.parallel(), this});
  execution.start(entries);
  for (position_ = 0; !execution.done(); ++position_) advance(execution);
  std::vector<Tensor> results = execution.finish();
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = side_.read(cut_.results[i], results[i]);
  return results;
}

std::vector<Tensor> Part::try_run(const std::vector<Tensor>& entries, const RunOptions& options) {
  try {
    return run(entries, options);
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
    return {};
  }
}

std::optional<std::size_t> Part::one_armed_branch() const {
  const auto found =
      std::find_if(arms_.begin(), arms_.end(), [](const auto& branch) { return branch.second.size() < 2; });
  return found != arms_.end() ? std::optional(found->first) : std::nullopt;
}

void Part::advance(Execution& execution) {
  skips_ = false;
  try {
    execution.advance();
  } catch (const Error& error) {
    if (!is_models_failure(error) || !side_.home(last_node()).is_inner) throw;
    skips_ = true;
    execution.advance();
  }
  if (options_.substitutes == nullptr) return;
  for (const ValueId id : own_.model.entry().nodes[position_].outputs) {
    const auto found = options_.substitutes->find(own_.originals[index(id)]);
    if (found != options_.substitutes->end()) execution.replace(id, found->second);
  }
}

bool Part::is_constant(const Graph& graph) const { return &graph == &own_.model.entry() && !side_.varies(last_node()); }

// The second round moves all weights one way. Equal weights are all rounded alike, and their errors then add up.
const Tensor& Part::moved_weights(ValueId id) {
  const Jitter::Settings& rerun = options_.jitter->settings();
  const double key = std::copysign(static_cast<double>(rerun.seed) + 1, rerun.gain);
  auto& [made_for, moved] = moved_[id];
  if (made_for == key) return moved;
  made_for = key;
  const Tensor& values = own_.model.entry().value(id).constant;
  if (rerun.seed == 0 && rerun.gain < 0) {
    moved = weight_errors(*rounded_.at(id), values, 0.5 / kPooledMargin);
    const Tensor plain = values.cast(DType::Float64);
    const double* value = plain.values<double>().data();
    for (double& element : moved.mutable_values<double>()) element += *value++;
    const Tensor wide = std::exchange(moved, Tensor::wide_uninitialized(values.dtype(), values.shape()));
    moved.assign(wide);
  } else {
    moved = options_.jitter->moved_by(values, weight_errors(*rounded_.at(id), values, kWeightSteps));
  }
  return moved;
}

std::optional<std::vector<Tensor>> Part::before_node(const Graph& graph, const Node& node, const Kernel& kernel,
                                                     std::vector<Tensor>& inputs) {
  if (skips_) return unknown_results(graph, node);
  const bool is_own = &graph == &own_.model.entry();
  if (options_.jitter == nullptr) {
    const auto found = is_own && options_.precision == Precision::Float64 ? folded_.find(position_) : folded_.end();
    return found != folded_.end() ? std::optional(found->second) : std::nullopt;
  }
  for (std::size_t slot = 0; options_.moves_weights && is_own && slot < inputs.size(); ++slot) {
    if (rounded_.contains(node.inputs[slot]) && node.writes.empty()) inputs[slot] = moved_weights(node.inputs[slot]);
  }
  options_.jitter->move_operands(graph, node, kernel.traits, inputs);
  return std::nullopt;
}

void Part::after_node(const Call& call, const Kernel& kernel, std::vector<Tensor>& results) {
  constexpr std::int64_t kTermsInAPass = 64, kCostOfANode = 512;
  const Node& node = call.node();
  const bool constant = is_constant(call.graph());
  if (chooses_arm(node) && side_.holds_data(side_.node(last_node()).inputs[0]))
    arms_[last_node()].insert(call.input(0).at(0).as_bool());
  most_terms_ = std::max(most_terms_, call.terms());
  work_ += constant || results.empty() ? 0 : kCostOfANode + results[0].size() * (1 + call.terms() / kTermsInAPass);
  if (options_.jitter != nullptr) options_.jitter->move_results(call, kernel.traits, constant, results);
  const Numerics numerics = kernel.traits.numerics;
  if (!constant && (numerics == Numerics::Rounds || numerics == Numerics::Sums)) {
    for (Tensor& result : results) limit_range(result, options_.overflow);
  }
  const auto is_written = [&](ValueId id) { return side_.flow().last_writer(own_.originals[index(id)]).has_value(); };
  const bool is_plain = options_.jitter == nullptr && options_.precision == Precision::Float64;
  if (constant && is_plain && node.writes.empty() && std::none_of(node.outputs.begin(), node.outputs.end(), is_written))
    folded_.emplace(position_, results);
}

}  // namespace circlet::verify

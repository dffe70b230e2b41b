#include "verify/quantized/explain.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/circle_reference.h"
#include "kernels/reference/circle/integer_kernels.h"
#include "runtime/ir/quantization.h"

namespace circlet::verify {
namespace {

void hold_to_limit(const AccuracyLimits& limits, const MetricInfo& metric, double value, const std::string& subject,
                   const Origin& origin, Report& report) {
  const auto limit = limits.find(std::string(metric.name));
  if (limit == limits.end()) return;
  report.count(Check::Accuracy, 1);
  if (metric.higher_is_better ? value >= limit->second : value <= limit->second) return;
  report.faults.push_back({.check = Check::Accuracy,
                           .message = fmt::format("{} of {} is {:.4g}, {} the limit of {:.4g}", metric.name, subject,
                                                  value, metric.higher_is_better ? "below" : "above", limit->second),
                           .fix = "Keep the layers with the largest own error wider or in float, with --layer.",
                           .source_nodes = {origin},
                           .on_samples = true});
}

// The weights may reach the node through a DEQUANTIZE.
bool has_quantized_weights(const Side& side, std::size_t position) {
  const std::vector<ValueId>& inputs = side.node(position).inputs;
  return side.varies(position) && std::any_of(inputs.begin(), inputs.end(), [&](ValueId id) {
           if (id == kNoValue || side.flow().varies(id)) return false;
           const std::optional<std::size_t> maker = side.flow().producer(id);
           const bool is_dequantized = maker && side.node(*maker).op == "DEQUANTIZE";
           return is_quantized(side.graph().value(is_dequantized ? side.node(*maker).inputs.at(0) : id));
         });
}

bool holds_nan(const Tensor& tensor) {
  if (!is_floating(tensor.dtype())) return false;
  const std::vector<double> values = tensor.to_reals();
  return std::any_of(values.begin(), values.end(), [](double value) { return std::isnan(value); });
}

// Adds to a twin's result what the integer kernel gets wrong on the same operands, once they are rounded.
void add_kernel_error(const Side& real, const Node& node, const Kernel& exact, const Call& call, Tensor& result) {
  if (circle::integer_kernel_for(real.graph(), node) == nullptr || !is_floating(result.dtype())) return;
  std::vector<Tensor> operands;
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot)
    operands.push_back(call.has_input(slot) ? real.stored(node.inputs[slot], call.input(slot)) : Tensor());
  Call rounded(real.graph(), node, std::move(operands), call.parallel());
  const Tensor got = real.read(node.outputs[0], real.kernels().at(node.op).run(rounded)[0]);
  const Tensor wanted = real.read(node.outputs[0], exact.run(rounded)[0]);
  result = result.widened().clone();
  const double *a = got.values<double>().data(), *b = wanted.values<double>().data();
  for (double& element : result.mutable_values<double>()) element += *a++ - *b++;
}

KernelTable with_kernel_errors(const Side& twin, const Side& real) {
  KernelTable kernels = twin.kernels();
  const KernelTable exact = without_approximations(real.kernels());
  for (const std::string& op : circle::approximated_operators()) {
    if (kernels.find(op) == nullptr) continue;
    Kernel kernel = kernels.at(op);
    kernel.run = [&twin, &real, plain = kernel.run, exact = exact.at(op)](Call& call) {
      std::vector<Tensor> results = plain(call);
      if (&call.graph() != &twin.graph()) return results;
      const auto position = static_cast<std::size_t>(&call.node() - twin.graph().nodes.data());
      add_kernel_error(real, real.node(position), exact, call, results[0]);
      return results;
    };
    kernels.add(op, std::move(kernel));
  }
  return kernels;
}

}  // namespace

Explainer::Explainer(const Graphs& graphs, const Subject& candidate, Parallel& parallel)
    : graphs_(graphs),
      real_(candidate.model, candidate.kernels, parallel),
      own_kernels_(with_kernel_errors(graphs.candidate, real_)),
      own_(graphs.candidate.model(), own_kernels_, parallel, graphs.candidate.original()) {}

// The twin, restarted from the source's values, has each layer's weights. Its result is then put on the layer's grid.
void Explainer::measure_own_errors(const Probe& probe, const Pairing& pairing) {
  const auto measure = [&](const Pair& pair, const Tensor& expected, const Tensor& actual) {
    const std::optional<Interval> range = graphs_.candidate.range(pair.candidate);
    const std::optional<std::size_t> maker = real_.flow().producer(pair.candidate);
    if (!range && !(maker && has_quantized_weights(real_, *maker))) return;
    Layer& layer = layers_[{maker.value_or(0), pair.candidate}];
    layer.source = pair.source;
    layer.own.add(expected, real_.read(pair.candidate, real_.stored(pair.candidate, actual)));
    if (!range) return;
    const double margin = real_.step(pair.candidate) / 2;
    const Tensor values = expected.cast(DType::Float64);
    for (const double value : values.values<double>()) {
      const bool is_outside = value < range->lowest - margin || value > range->highest + margin;
      layer.clipped += is_outside && std::isfinite(value) ? 1 : 0;
    }
    layer.values += static_cast<double>(values.size());
  };
  run_lockstep({graphs_.source, own_, graphs_.boundary}, pairing, probe, {.on_pair = measure});
}

void Explainer::add(const Probe& probe, const Pairing& pairing) {
  if (std::any_of(probe.inputs.begin(), probe.inputs.end(), holds_nan)) {
    if (left_out_++ == 0) first_left_out_ = probe.name;
    return;
  }
  if (graphs_.candidate.original() != nullptr) measure_own_errors(probe, pairing);
  const auto measure = [&](const Pair& pair, const Tensor& expected, const Tensor& actual) {
    const auto layer = layers_.find({real_.flow().producer(pair.candidate).value_or(0), pair.candidate});
    if (layer != layers_.end()) layer->second.gathered.add(expected, actual);
  };
  const Pass pass =
      run_lockstep({graphs_.source, real_, graphs_.boundary}, pairing, probe, {.restarts = false, .on_pair = measure});
  if (pass.failure) return;
  ++samples_;
  for (std::size_t site = pairing.pairs.size(); site < pass.sites.size(); ++site) {
    const Comparison& compared = pass.sites[site];
    const std::size_t position = graphs_.boundary.outputs()[site - pairing.pairs.size()].source;
    if (!compared.incompatible.empty() || position >= graphs_.source.model().user_output_count()) continue;
    Output& output = outputs_[position];
    const OutputMetrics metrics = measure_output(compared.expected, compared.actual);
    std::transform(metrics.begin(), metrics.end(), output.sums.begin(), output.sums.begin(), std::plus<>());
    output.power.add(compared.expected, compared.actual);
    ++output.samples;
  }
}

Accuracy Explainer::summary() const {
  Accuracy accuracy{.samples = samples_};
  const Graph& source = graphs_.source.graph();
  std::map<std::string_view, std::size_t> source_nodes;
  for (std::size_t i = 0; i < source.nodes.size(); ++i) source_nodes.emplace(source.nodes[i].name, i);
  for (const auto& [key, layer] : layers_) {
    // A fused layer is better known by its convolution than by the activation that ends it.
    const std::vector<Origin>& hints = real_.node(key.first).origins;
    const auto first = hints.empty() ? source_nodes.end() : source_nodes.find(hints[0].node);
    const std::size_t named =
        first != source_nodes.end() ? first->second : graphs_.source.flow().producer(layer.source).value();
    const Value& value = real_.graph().value(key.second);
    accuracy.layers.push_back({graphs_.source.origin(named), real_.node(key.first).op, value.name, value.type.text(),
                               layer.own.decibels(), layer.gathered.decibels(),
                               layer.clipped / std::max(layer.values, 1.0)});
  }
  for (const auto& [position, output] : outputs_) {
    OutputMetrics& means =
        accuracy.outputs.emplace_back(OutputAccuracy{graphs_.source.origin_of_value(source.outputs[position])}).metrics;
    for (std::size_t i = 0; i < means.size(); ++i) means[i] = output.sums[i] / output.samples;
    means.back() = output.power.decibels();
  }
  return accuracy;
}

void Explainer::conclude(const AccuracyLimits& limits, Report& report) const {
  if (left_out_ > 0) {
    report.warn({"note", fmt::format("the accuracy leaves out the samples that hold a NaN: {}{}", first_left_out_,
                                     left_out_ > 1 ? fmt::format(" and {} more", left_out_ - 1) : "")});
  }
  if (samples_ == 0) {
    require(limits.empty() || !report.equivalent(), "--limit: there was no sample on which to measure the accuracy");
    return;
  }
  const Accuracy& accuracy = report.accuracy.emplace(summary());
  for (const OutputAccuracy& output : accuracy.outputs) {
    for (std::size_t i = 0; i < kOutputMetrics.size(); ++i) {
      hold_to_limit(limits, kOutputMetrics[i], output.metrics[i], fmt::format("the output '{}'", output.source.node),
                    output.source, report);
    }
  }
  constexpr double LayerAccuracy::*kFields[] = {&LayerAccuracy::own_db, &LayerAccuracy::gathered_db,
                                                &LayerAccuracy::clipped};
  for (std::size_t i = 0; i < kLayerMetrics.size(); ++i) {
    const MetricInfo& metric = kLayerMetrics[i];
    const auto is_worse = [&](const LayerAccuracy& a, const LayerAccuracy& b) {
      return metric.higher_is_better ? a.*kFields[i] < b.*kFields[i] : a.*kFields[i] > b.*kFields[i];
    };
    const auto worst = std::min_element(accuracy.layers.begin(), accuracy.layers.end(), is_worse);
    if (worst != accuracy.layers.end()) {
      hold_to_limit(limits, metric, (*worst).*kFields[i], fmt::format("the layer '{}'", worst->source.node),
                    worst->source, report);
    } else {
      require(!limits.contains(std::string(metric.name)),
              "--limit {} needs a float source and a candidate with quantized layers", metric.name);
    }
  }
}

}  // namespace circlet::verify

#include "verify/device/comparison.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "verify/compare/deviation.h"
#include "verify/probe/generator.h"
#include "verify/quantized/calls.h"

namespace circlet::verify {
namespace {

using Tensors = std::vector<Tensor>;

class Sampler {
 public:
  Sampler(const Comparison& comparison, const std::function<bool(const Sample&)>& use)
      : comparison_(comparison),
        settings_(comparison.settings),
        source_(comparison.source.model),
        use_(use),
        caller_(comparison.source, *settings_.parallel) {}

  void offer_given() {
    const bool has_state = comparison_.boundary.carries_state();
    settings_.given([&](const GivenInputs& given) { offer({given.name, true, true, has_state, given.tensors}); });
    if (!has_state || settings_.sequence) return;
    std::size_t count = 0;
    settings_.given([&](const GivenInputs& given) {
      if (count++ > 0) offer({given.name + ", from the first state", true, true, false, given.tensors});
    });
  }

  void offer_generated() {
    const std::vector<Shape> shapes = comparison_.boundary.common_input_shapes();
    const Tensors& own = source_.sample_inputs;
    bool fits = !own.empty();
    for (std::size_t i = 0; i < own.size(); ++i)
      fits = fits && TensorType{own[i].dtype(), shapes[i]}.admits(own[i].type());
    // Archives often hold only zeros or ones.
    const bool stands_in = !fits || std::none_of(own.begin(), own.end(), varies);
    const Side side(source_, comparison_.source.kernels, *settings_.parallel);
    const Generator generator(side, choose_sizes(source_, shapes), settings_);
    const auto offer_probe = [&](Sample sample, std::size_t size) {
      for (int attempt = 0; attempt < Generator::kAttempts && !has_stopped_; ++attempt) {
        try {
          sample.user_inputs = generator.make(recipes().front(), size, sample.follows ? 1 : 0, attempt, size);
          if (offer(sample)) return;
        } catch (const SourceFailure&) {
          // The next attempt keeps closer to the samples.
        }
      }
    };
    offer_probe({"normal", false, stands_in}, 0);
    if (comparison_.boundary.carries_state()) offer_probe({"normal, call 2", false, stands_in, true}, 0);
    if (fits) offer({"samples", true, true, false, own});
    if (generator.size_count() > 1) offer_probe({"sizes_1"}, 1);
  }

 private:
  // Returns whether the source has a result.
  bool offer(Sample sample) {
    if (has_stopped_) return true;
    const Tensors left = std::exchange(left_, {});
    sample.follows = sample.follows && !left.empty();
    Tensors inputs = with_first_state(source_, sample.user_inputs);
    for (const State& state : source_.states) {
      if (sample.follows && state.initial.defined()) inputs[state.input] = left[state.output];
    }
    try {
      left_ = sample.source_outputs = caller_.call(inputs);
      sample.inputs = comparison_.boundary.candidate_inputs(inputs, comparison_.graph());
    } catch (const Error& error) {
      if (!is_models_failure(error)) throw;
      return false;
    }
    for (std::size_t i = 0; i < sample.inputs.size(); ++i)
      sample.inputs[i] = sample.inputs[i].cast(comparison_.graph().value(comparison_.graph().inputs[i]).type.dtype);
    has_stopped_ = !use_(sample);
    return true;
  }

  const Comparison& comparison_;
  const Settings& settings_;
  const Model& source_;
  const std::function<bool(const Sample&)>& use_;
  Caller caller_;
  Tensors left_;  // the source's last outputs
  bool has_stopped_ = false;
};

}  // namespace

void Comparison::for_each_sample(const std::function<bool(const Sample&)>& use) const {
  Sampler sampler(*this, use);
  settings.given ? sampler.offer_given() : sampler.offer_generated();
}

std::vector<Origin> Comparison::blame(const std::vector<std::size_t>& nodes) const {
  std::vector<Origin> blamed;
  for (std::size_t i = 0; i < nodes.size() && blamed.size() < kMostBlamed; ++i) {
    const std::vector<Origin> own = origins.of(nodes[i]);
    for (const Origin& origin : own.empty() ? std::vector{origin_of(graph().nodes[nodes[i]])} : own) {
      if (blamed.size() < kMostBlamed && std::count(blamed.begin(), blamed.end(), origin) == 0)
        blamed.push_back(origin);
    }
  }
  return blamed;
}

Finding Comparison::finding(Check check, const std::vector<std::size_t>& nodes, const Sample& sample) const {
  constexpr std::size_t kMostShown = 24;
  Finding found{.check = check, .source_nodes = blame(nodes), .probe = sample.name, .on_samples = sample.given};
  for (std::size_t i = 0; i < std::min(nodes.size(), kMostShown); ++i) {
    const Node& node = graph().nodes[nodes[i]];
    found.operators.push_back({nodes[i], node.op, node.name, node.trace});
  }
  for (const Origin& origin : nodes.empty() ? std::vector<Origin>() : blame({nodes.front()})) {
    if (settings.waivers.contains(origin.node)) found.waiver = settings.waivers.at(origin.node);
  }
  if (settings.wants_reproducer) found.inputs = sample.user_inputs;
  return found;
}

LayerAccuracy Comparison::layer(std::size_t node) const {
  const Node& made = graph().nodes[node];
  const Value& result = graph().value(made.outputs.at(0));
  return {.source = blame({node}).front(), .op = made.op, .tensor = result.name, .type = result.type.text()};
}

void add_finding(Finding finding, Report& report) {
  (finding.waiver.empty() ? report.faults : report.waived).push_back(std::move(finding));
}

Tensor reals_of(const Value& value, const Tensor& stored) {
  return is_quantized(value) ? dequantize(stored, *value.quantization) : stored;
}

void OutputCosts::add(const Sample& sample, const Tensors& outputs) {
  if (holds_nan({.tensors = sample.user_inputs})) return;
  const Model& source = comparison_.source.model;
  const Graph& graph = comparison_.graph();
  is_in_first_row_ = is_in_first_row_ && comparison_.boundary.carries_state() && (samples_ == 0 || sample.follows);
  ++samples_;
  for (const OutputLink& link : comparison_.boundary.outputs()) {
    const Tensor wanted =
        reals_of(source.entry().value(source.entry().outputs[link.source]), sample.source_outputs[link.source]);
    const Tensor got = reals_of(graph.value(graph.outputs[link.candidate]), outputs[link.candidate]);
    if (link.source >= source.user_output_count() || got.size() != wanted.size()) continue;
    Output& output = outputs_[link.source];
    const OutputMetrics metrics = output.meter.add(wanted, link.layout.to_source(got, wanted.shape()));
    if (is_in_first_row_) output.by_call.push_back(metrics);
  }
}

Accuracy OutputCosts::accuracy() const {
  const Graph& source = comparison_.source.model.entry();
  const Dataflow flow(source);
  Accuracy all{.samples = samples_};
  for (const auto& [position, output] : outputs_) {
    all.outputs.push_back({origin_of(source, flow, source.outputs[position]), output.meter.metrics(),
                           output.meter.has_signal(), output.by_call});
  }
  return all;
}

}  // namespace circlet::verify

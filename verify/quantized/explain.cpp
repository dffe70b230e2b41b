#include "verify/quantized/explain.h"

#include <algorithm>

#include "verify/quantized/calls.h"
#include "verify/quantized/layer_errors.h"

namespace circlet::verify {
namespace {

// Each sample costs four runs in float64, and a few rank the layers as well as many.
constexpr std::size_t kLayerSamples = 8;

constexpr const char* kFix =
    "`convert --limit` finds the layers to widen. By hand, use --layer on those with the largest own error.";

bool limits_layers(const AccuracyLimits& limits) {
  return std::any_of(kLayerMetrics.begin(), kLayerMetrics.end(),
                     [&](const MetricInfo& metric) { return limits.contains(std::string(metric.name)); });
}

// Both models start each call from the state that the source has left.
void measure_layers(const Graphs& graphs, const Pairing& pairing, const Subject& candidate, const Samples& samples,
                    const Settings& settings, Accuracy& accuracy) {
  const Model& source = graphs.source.model();
  LayerErrors errors(graphs, pairing, candidate, *settings.parallel);
  std::vector<Tensor> left;
  samples([&](const GivenInputs& sample) {
    if (holds_nan(sample) || (accuracy.layer_samples == kLayerSamples && !limits_layers(settings.limits))) return;
    if (settings.progress) settings.progress("error by layer: " + sample.name, accuracy.layer_samples + 1, 0);
    std::vector<Tensor> inputs = with_first_state(source, sample.tensors);
    for (const State& state : source.states) {
      if (left.empty() || !state.initial.defined() || !graphs.boundary.carries_state()) continue;
      inputs[state.input] = graphs.source.stored(source.entry().inputs[state.input], left[state.output]).narrowed();
    }
    left.clear();
    try {
      left = errors.add(inputs);
      ++accuracy.layer_samples;
    } catch (const SourceFailure&) {
      // The row of calls starts over, as it does for the outputs.
    }
  });
  accuracy.layers = errors.layers();
}

void hold_outputs(const Accuracy& accuracy, const AccuracyLimits& limits, bool has_floor, Report& report) {
  for (const MetricInfo& metric : kOutputMetrics) {
    if (limits.contains(std::string(metric.name)) || (metric.name == "db" && has_floor))
      report.count(Check::Accuracy, accuracy.outputs.size());
  }
  for (const Miss& miss : find_misses(accuracy.outputs, limits, has_floor)) {
    Finding fault{.check = Check::Accuracy,
                  .message = miss.text(),
                  .fix = kFix,
                  .source_nodes = {miss.output->source},
                  .on_samples = true};
    if (miss.metric == kDb && !limits.contains("db")) fault.fix += " --limit db=-inf lifts this limit.";
    const std::vector<OutputMetrics>& calls = miss.output->by_call;
    const auto first = std::find_if(calls.begin(), calls.end(), [&](const OutputMetrics& call) {
      return kOutputMetrics[miss.metric].is_worse(call[miss.metric], miss.limit);
    });
    if (first != calls.end()) fault.call = static_cast<std::size_t>(first - calls.begin());
    report.faults.push_back(std::move(fault));
  }
}

void hold_layers(const Accuracy& accuracy, const AccuracyLimits& limits, Report& report) {
  constexpr double LayerAccuracy::*kFields[] = {&LayerAccuracy::own_db, &LayerAccuracy::gathered_db,
                                                &LayerAccuracy::clipped};
  for (std::size_t i = 0; i < kLayerMetrics.size(); ++i) {
    const MetricInfo& metric = kLayerMetrics[i];
    const auto limit = limits.find(std::string(metric.name));
    if (limit == limits.end()) continue;
    require(!accuracy.layers.empty(), "--limit {} needs a float source and a candidate with quantized layers",
            metric.name);
    const auto is_worse = [&](const LayerAccuracy& a, const LayerAccuracy& b) {
      return metric.is_worse(a.*kFields[i], b.*kFields[i]);
    };
    const LayerAccuracy& worst = *std::min_element(accuracy.layers.begin(), accuracy.layers.end(), is_worse);
    report.count(Check::Accuracy, 1);
    if (!metric.is_worse(worst.*kFields[i], limit->second)) continue;
    report.faults.push_back({.check = Check::Accuracy,
                             .message = miss_text(metric, fmt::format("the layer '{}'", worst.source.node),
                                                  worst.*kFields[i], limit->second),
                             .fix = kFix,
                             .source_nodes = {worst.source},
                             .on_samples = true});
  }
}

}  // namespace

void explain_accuracy(const Subject& source, const Subject& candidate, const Graphs& graphs, const Pairing& pairing,
                      const std::optional<GivenInputs>& stand_in, const Settings& settings, Report& report) {
  const Samples samples = settings.given ? settings.given : Samples([&](const auto& use) {
    if (stand_in) use(*stand_in);
  });
  std::size_t done = 0;
  const Samples announced = [&](const auto& use) {
    samples([&](const GivenInputs& sample) {
      if (settings.progress) settings.progress("accuracy: " + sample.name, ++done, 0);
      use(sample);
    });
  };
  Calls calls = [&] {
    Caller calls_source(source, *settings.parallel), calls_candidate(candidate, *settings.parallel);
    return measure_calls(calls_source, calls_candidate, graphs.boundary, announced, settings.sequence);
  }();
  if (const std::size_t count = calls.with_nans.size(); count > 0) {
    report.warn({"note", fmt::format("the accuracy leaves out the samples that hold a NaN: {}{}", calls.with_nans[0],
                                     count > 1 ? fmt::format(" and {} more", count - 1) : "")});
  }
  if (calls.failure && settings.given && report.equivalent()) {
    report.count(Check::Accuracy, 1);
    report.faults.push_back({.check = Check::Accuracy,
                             .message = "with its own rounding, the candidate fails where the source has a result: " +
                                        calls.failure->cause(),
                             .fix = kFix,
                             .on_samples = true});
  }
  if (calls.samples == 0) {
    require(settings.limits.empty() || !report.equivalent(),
            "--limit: there was no sample on which to measure the accuracy");
    return;
  }
  Accuracy& accuracy = report.accuracy.emplace(Accuracy{.samples = calls.samples, .outputs = std::move(calls.outputs)});
  if (graphs.candidate.original() != nullptr) measure_layers(graphs, pairing, candidate, samples, settings, accuracy);
  if (!settings.in_float16) hold_to_limits(accuracy, settings, report);
}

void hold_to_limits(const Accuracy& accuracy, const Settings& settings, Report& report) {
  // What the user has waived may cost any accuracy.
  hold_outputs(accuracy, settings.limits, settings.given && report.waived.empty(), report);
  hold_layers(accuracy, settings.limits, report);
}

}  // namespace circlet::verify

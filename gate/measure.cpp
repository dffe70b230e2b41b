#include "gate/measure.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "commands/kernel_set.h"
#include "gate/peak_bytes.h"
#include "gate/timing.h"
#include "runtime/core/error.h"
#include "verify/boundary.h"
#include "verify/compare/deviation.h"
#include "verify/probe/generator.h"
#include "verify/quantized/calls.h"

namespace circlet::gate {
namespace {

using Sample = std::vector<Tensor>;

// More would only make noise in the baseline's diffs.
double three_digits(double value) {
  const std::string text = fmt::format("{:.3g}", value);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

// The archive's inputs, unless those are all zeros or ones, or else seeded noise.
Sample own_sample(const verify::Side& source, const verify::Boundary& boundary, const verify::Settings& settings) {
  const std::vector<Shape> shapes = boundary.common_input_shapes();
  const Sample& own = source.model().sample_inputs;
  bool usable = std::any_of(own.begin(), own.end(), verify::varies);
  for (std::size_t i = 0; i < own.size(); ++i)
    usable = usable && TensorType{own[i].dtype(), shapes[i]}.admits(own[i].type());
  if (usable) return own;
  const verify::Generator generator(source, verify::choose_sizes(source.model(), shapes), settings);
  return generator.make(verify::recipes().front(), 0, 0, 0);
}

// For reals, the norm of the difference over the norm of the source's output. Otherwise, the share that differs.
class OutputError {
 public:
  void add(const Tensor& expected, const Tensor& actual) {
    is_real_ = is_floating(expected.dtype());
    for (std::int64_t i = 0; i < expected.size(); ++i) {
      const double wanted = expected.real(i);
      const double difference = actual.real(i) - wanted;
      if (!std::isfinite(difference)) continue;  // the verdict has covered these
      wrong_ += is_real_ ? static_cast<long double>(difference) * difference : difference != 0 ? 1 : 0;
      whole_ += is_real_ ? static_cast<long double>(wanted) * wanted : 1;
    }
  }
  double value() const {
    const long double share = whole_ > 0 ? wrong_ / whole_ : wrong_;
    return static_cast<double>(std::min(is_real_ ? std::sqrt(share) : share, 1e300L));
  }

 private:
  long double wrong_ = 0, whole_ = 0;  // the square of a double may overflow one
  bool is_real_ = true;
};

// Adds each output's error on one sample, unless a model has no result for it.
void add_errors(const verify::Side& source, const verify::Side& candidate, const verify::Boundary& boundary,
                const Sample& sample, std::map<std::size_t, OutputError>& errors) {
  try {
    const Sample inputs = verify::with_first_state(source.model(), sample);
    const Sample expected = source.run(inputs);
    const Sample actual = candidate.run(boundary.candidate_inputs(inputs, candidate.graph()));
    for (const verify::OutputLink& link : boundary.outputs()) {
      const Tensor& wanted = expected[link.source];
      if (actual[link.candidate].size() != wanted.size()) continue;
      errors[link.source].add(wanted, link.layout.to_source(actual[link.candidate], wanted.shape()));
    }
  } catch (const Error& error) {
    if (!verify::is_models_failure(error)) throw;
  }
}

}  // namespace

void add_accuracy(const verify::Report& report, Metrics& metrics) {
  const auto note = [&](const char* metric, double value) {
    metrics.values[metric] = std::max(metrics.values[metric], three_digits(std::min(value, 1e300)));
  };
  const auto error_of = [](const verify::OutputAccuracy& output) {
    return std::pow(10, -output.metrics[verify::kDb] / 20);
  };
  const verify::Accuracy none;
  const verify::Accuracy& accuracy = report.accuracy ? *report.accuracy : none;
  for (const verify::OutputAccuracy& output : accuracy.outputs) {
    if (!output.has_signal) continue;
    note("kl", output.metrics[verify::kKl]);
    note("top1_missed", 1 - output.metrics[verify::kTop1]);
    if (output.by_call.size() > 1) note("error_over_calls", error_of(output));
    if (accuracy.in_float16) note("float16_error", error_of(output));
  }
  for (const verify::OutputAccuracy& output : (report.device ? report.device->accuracy : none).outputs) {
    if (output.has_signal) note("device_error", error_of(output));
  }
}

Metrics measure(const Case& one, const ModelFile& source, const ModelFile& candidate,
                const verify::Settings& settings) {
  Metrics metrics{{{"file_bytes", static_cast<double>(candidate.bytes.size())},
                   {"memory_bytes", peak_bytes(candidate.model.entry())}}};
  for (const Graph& graph : candidate.model.graphs)
    metrics.values["operators"] += static_cast<double>(graph.nodes.size());

  verify::Report unused;
  const verify::Boundary boundary(source.model, candidate.model, settings, unused);
  const verify::Side source_side(source.model, reference_kernels(source.model.dialect), *settings.parallel);
  const verify::Side candidate_side(candidate.model, reference_kernels(candidate.model.dialect), *settings.parallel);
  std::map<std::size_t, OutputError> errors;
  std::optional<Sample> first;
  const auto use = [&](const verify::GivenInputs& sample) {
    if (!first) first = sample.tensors;
    add_errors(source_side, candidate_side, boundary, sample.tensors, errors);
  };
  if (settings.given) {
    settings.given(use);
  } else {
    use({.tensors = own_sample(source_side, boundary, settings)});
  }
  for (const auto& output : errors) {
    const double error = output.second.value();  // float64's own rounding counts as none
    metrics.values["error"] = std::max(metrics.values["error"], error < 1e-10 ? 0 : three_digits(error));
  }
  if (one.timing) {
    Model timed = candidate.model;
    timed.sample_inputs = boundary.candidate_inputs(verify::with_first_state(source.model, *first), timed.entry());
    timed.sample_inputs.resize(timed.user_input_count());
    const RunTime time = time_of(one, timed);
    metrics.time = {time.machine, three_digits(time.seconds), three_digits(time.noise)};
  }
  return metrics;
}

}  // namespace circlet::gate

#include "gate/measure.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "commands/kernel_set.h"
#include "gate/peak_bytes.h"
#include "gate/timing.h"
#include "runtime/core/error.h"
#include "verify/boundary.h"
#include "verify/probe/generator.h"

namespace circlet::gate {
namespace {

using Sample = std::vector<Tensor>;

// More would only make noise in the baseline's diffs.
double three_digits(double value) {
  const std::string text = fmt::format("{:.3g}", value);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

bool varies(const Tensor& tensor) {
  for (std::int64_t i = 1; i < tensor.size(); ++i) {
    if (tensor.real(i) != tensor.real(0)) return true;
  }
  return false;
}

// The user's first inputs, or else the archive's, unless those are all zeros or ones, or else seeded noise.
std::vector<Sample> choose_samples(const verify::Side& source, const verify::Boundary& boundary,
                                   const verify::Settings& settings) {
  constexpr std::size_t kMostSamples = 16;
  std::vector<Sample> samples;
  if (settings.given) {
    settings.given([&](const verify::GivenInputs& given) {
      if (samples.size() < kMostSamples) samples.push_back(given.tensors);
    });
    return samples;
  }
  const std::vector<Shape> shapes = boundary.common_input_shapes();
  const Sample& own = source.model().sample_inputs;
  bool usable = std::any_of(own.begin(), own.end(), varies);
  for (std::size_t i = 0; i < own.size(); ++i)
    usable = usable && TensorType{own[i].dtype(), shapes[i]}.admits(own[i].type());
  if (usable) return {own};
  const verify::Generator generator(source, verify::choose_sizes(source.model(), shapes), settings);
  return {generator.make(verify::recipes().front(), 0, 0, 0)};
}

Sample with_first_state(const Model& model, Sample inputs) {
  inputs.resize(model.entry().inputs.size());
  for (const State& state : model.states) {
    if (state.initial.defined()) inputs[state.input] = state.initial;
  }
  return inputs;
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

// That of the worst output. Nothing if there is no result on these inputs.
std::optional<double> output_error(const verify::Side& source, const verify::Side& candidate,
                                   const verify::Boundary& boundary, const std::vector<Sample>& samples) {
  std::map<std::size_t, OutputError> errors;
  try {
    for (const Sample& sample : samples) {
      const Sample inputs = with_first_state(source.model(), sample);
      const Sample expected = source.run(inputs);
      const Sample actual = candidate.run(boundary.candidate_inputs(inputs, candidate.graph()));
      for (const verify::OutputLink& link : boundary.outputs()) {
        const Tensor& wanted = expected[link.source];
        if (actual[link.candidate].size() != wanted.size()) return std::nullopt;
        errors[link.source].add(wanted, link.layout.to_source(actual[link.candidate], wanted.shape()));
      }
    }
  } catch (const Error& error) {
    if (!verify::is_models_failure(error)) throw;
    return std::nullopt;
  }
  double worst = 0;
  for (const auto& entry : errors) worst = std::max(worst, entry.second.value());
  return worst;
}

}  // namespace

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
  const std::vector<Sample> samples = choose_samples(source_side, boundary, settings);
  if (const auto error = output_error(source_side, candidate_side, boundary, samples)) {
    metrics.values["error"] = *error < 1e-10 ? 0 : three_digits(*error);  // float64's own rounding is no error
  }
  if (one.timing) {
    Model timed = candidate.model;
    timed.sample_inputs = boundary.candidate_inputs(with_first_state(source.model, samples.front()), timed.entry());
    timed.sample_inputs.resize(timed.user_input_count());
    const RunTime time = time_of(one, timed);
    metrics.time = {time.machine, three_digits(time.seconds), three_digits(time.noise)};
  }
  return metrics;
}

}  // namespace circlet::gate

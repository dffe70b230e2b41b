#include "verify/check/float32.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "verify/compare/error_picture.h"
#include "verify/compare/noise.h"

namespace circlet::verify {

OutputVerdict Float32Judge::judge(std::size_t output, const Tensor& actual, double relative_noise) {
  const Tensor& expected = expected_[output];
  const std::uint64_t most_reruns = expected.size() > 256 ? 4 : 16;
  const Scale scale = scale_of(expected);
  const Deviation found = deviation(expected, actual, scale, probe_.nans);
  const auto scored = [&] {
    return score(found, scale, larger(noise_[output], {relative_noise * scale.largest[0], 0}));
  };
  const bool has_noise = is_floating(expected.dtype()) && found.broken_at < 0;
  while (has_noise && scored().times_noise > kFloat32Allowance && reruns_ < most_reruns) {
    const NoiseQuery query{.imitation = Imitation::Float32, .wants_outputs = true, .seed = reruns_++, .reruns = 1};
    const std::vector<ByClass> measured = measure_noise(source_, probe_.inputs, query);
    std::transform(noise_.begin(), noise_.end(), measured.begin(), noise_.begin(), larger);
  }
  OutputVerdict verdict{.score = scored(),
                        .relative_error = scale.largest[0] > 0 ? found.largest[0] / scale.largest[0] : 0};
  if (verdict.score.times_noise <= kFloat32Allowance) return verdict;

  if (jumps_.empty()) {
    jumps_ = measure_jumps(source_, probe_.inputs, {.imitation = Imitation::Float32, .wants_outputs = true},
                           kFloat32Allowance);
  }
  ByClass allowed = larger(scale.least_noise, noise_[output]);
  for (double& allowance : allowed) allowance *= kFloat32Allowance;
  if (find_flips(expected, actual, jumps_[output], allowed, probe_.nans).explain_all) {
    verdict.kind = OutputVerdict::Kind::Flipped;
    return verdict;
  }
  // An overflow on the way excuses the infinities and NaNs that it leaves, and nothing else.
  Deviation finite = found;
  finite.broken_at = -1;
  const bool only_broken =
      found.broken_at >= 0 && score(finite, scale, noise_[output]).times_noise <= kFloat32Allowance;
  verdict.kind = only_broken && overflows() ? OutputVerdict::Kind::Overflowed : OutputVerdict::Kind::Beyond;
  return verdict;
}

double Float32Judge::relative_noise(std::size_t output) const {
  const double largest = scale_of(expected_[output]).largest[0];
  return largest > 0 ? noise_[output][0] / largest : 0;
}

bool Float32Judge::overflows() {
  for (Execution execution = source_.start(probe_.inputs); !overflows_;) {
    if (execution.done()) return *(overflows_ = false);
    for (const ValueId id : source_.node(execution.advance().nodes.front()).outputs) {
      const Tensor& value = execution.value(id);
      const auto is_past_range = [&](double element) {
        return std::isfinite(element) && std::abs(element) > highest_real(value.dtype());
      };
      const std::vector<double> elements = value.to_reals();
      if (is_floating(value.dtype()) && std::any_of(elements.begin(), elements.end(), is_past_range)) overflows_ = true;
    }
  }
  return *overflows_;
}

void check_device_outputs(const Graphs& graphs, const Model& candidate, const Probe& probe, Float32Judge& judge,
                          const std::vector<Tensor>& source_outputs, const std::vector<Tensor>& quantized_outputs,
                          const Settings& settings, Report& report) {
  const std::vector<Tensor> recorded = settings.device_outputs.value_or(std::vector<Tensor>());
  for (const OutputLink& link : graphs.boundary.outputs()) {
    if (link.candidate >= recorded.size()) continue;
    const Value& declared = candidate.entry().value(candidate.entry().outputs[link.candidate]);
    const ValueId id = graphs.source.graph().outputs[link.source];
    const Tensor& expected = source_outputs[link.source];
    Tensor actual = recorded[link.candidate];
    if (is_quantized(declared) && !is_floating(actual.dtype())) actual = dequantize(actual, *declared.quantization);
    Finding fault{.check = Check::Device,
                  .source_nodes = {graphs.source.origin_of_value(id)},
                  .probe = probe.name,
                  .on_samples = true};
    const std::string subject = fmt::format("the recorded output '{}'", graphs.source.graph().value(id).name);
    // An array file cannot hold bfloat16, and tools often widen what they save.
    const DType dtype =
        is_floating(actual.dtype()) == is_floating(expected.dtype()) ? expected.dtype() : actual.dtype();
    if (!type_mismatch(expected.type(), link.layout, {dtype, actual.shape()}).empty()) {
      fault.message = fmt::format("{} is {}, but should be {}", subject, actual.type().text(),
                                  TensorType{expected.dtype(), link.layout.permuted(expected.shape())}.text());
      report.faults.push_back(std::move(fault));
      continue;
    }
    actual = link.layout.to_source(actual, expected.shape());
    OutputVerdict verdict;
    double allowance = kFloat32Allowance;
    if (settings.atol || settings.rtol) {
      verdict.score =
          score_by_tolerance(expected, actual, settings.atol.value_or(0), settings.rtol.value_or(0), probe.nans);
      allowance = 1;
    } else if (!quantized_outputs.empty() && is_floating(expected.dtype())) {
      const Scale scale = scale_of(expected);
      const Tensor own = link.layout.to_source(quantized_outputs[link.candidate], expected.shape());
      const double step = is_quantized(declared) ? declared.quantization->scales[0] : 0;
      verdict.score = score(deviation(expected, actual, scale, probe.nans), scale,
                            deviation(expected, own, scale, probe.nans).largest, step);
      allowance = 2;
    } else {
      verdict = judge.judge(link.source, actual);
    }
    const bool passes = verdict.score.times_noise <= allowance;
    report.count(Check::Device, 1, passes ? verdict.score.times_noise : 0);
    if (passes) continue;
    if (verdict.kind == OutputVerdict::Kind::Flipped || verdict.kind == OutputVerdict::Kind::Overflowed) {
      const bool flipped = verdict.kind == OutputVerdict::Kind::Flipped;
      report.warn({flipped ? "unstable" : "ill_conditioned",
                   subject + (flipped ? " differs where rounding flips a step" : " differs where float32 overflows"),
                   fault.source_nodes});
      continue;
    }
    fault.message = subject + " is further from the source's than rounding explains";
    fault.worst = worst_element(expected, actual, verdict.score);
    fault.times_noise = verdict.score.times_noise;
    fault.picture = picture_error(expected, actual, allowance * verdict.score.noise, probe.nans);
    report.faults.push_back(std::move(fault));
  }
}

}  // namespace circlet::verify

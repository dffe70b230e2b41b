#include "verify/check/float32.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "verify/compare/error_picture.h"

namespace circlet::verify {

const std::vector<Tensor>& Float32Judge::rerun(std::uint64_t round) {
  if (!whole_) whole_.emplace(source_, Part::whole(source_));
  while (reruns_.size() <= round) {
    const double gain = Standard{.allowance = kFloat32Allowance}.rerun_gain() * (reruns_.size() % 2 == 0 ? 1 : -1);
    Jitter jitter({.seed = reruns_.size() / 2, .gain = gain, .sums_in_float32 = true});
    reruns_.push_back(whole_->try_run(probe_.inputs, {.overflow = Overflow::Infinite, .jitter = &jitter}));
  }
  return reruns_[round];
}

OutputVerdict Float32Judge::judge(std::size_t output, const Tensor& actual, double share) {
  const Tensor& expected = expected_[output];
  const double roundings =
      is_floating(expected.dtype()) ? share / kFloat32Allowance / rounding_of(expected.dtype()) : 0;
  const Standard standard{.noise = Noise::Tensor,
                          .allowance = kFloat32Allowance,
                          .roundings = std::max(1.0, roundings),
                          .nans = probe_.nans};
  const Judgement judgement = verify::judge(expected, actual, standard, [&](std::uint64_t round) {
    const std::vector<Tensor>& moved = rerun(round);
    return std::vector<Rerun>{{expected, moved.empty() ? Tensor() : moved[output]}};
  });
  const Scale scale = scale_of(expected);
  const Deviation found = deviation(expected, actual, scale, probe_.nans);
  using enum OutputVerdict::Kind;
  return {.kind = judgement.differs()    ? Beyond
                  : found.broken_at >= 0 ? Overflowed
                  : judgement.flipped    ? Flipped
                                         : WithinNoise,
          .score = judgement.score,
          .relative_error = found.broken_at >= 0   ? kInfinity
                            : scale.largest[0] > 0 ? found.largest[0] / scale.largest[0]
                                                   : 0};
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
    const bool passes =
        verdict.kind == OutputVerdict::Kind::WithinNoise && verdict.score.times_noise <= allowance * (1 + 1e-9);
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

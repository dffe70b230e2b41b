#include "verify/verification.h"

#include <algorithm>

#include "verify/quantized/explain.h"
#include "verify/quantized/source_grids.h"

namespace circlet::verify {
namespace {

bool is_small_model(const Model& model) {
  constexpr std::int64_t kMostElements = 1 << 21;
  constexpr std::int64_t kElementsPerNode = 1000;  // a node's own cost, whatever its size
  constexpr std::int64_t kDynamicSize = 16;
  std::int64_t elements = 0;
  for (const Graph& graph : model.graphs) {
    for (const Value& value : graph.values) {
      double count = 1;
      for (const std::int64_t size : value.type.shape)
        count *= static_cast<double>(size == kDynamic ? kDynamicSize : size);
      elements += static_cast<std::int64_t>(std::min<double>(count, kMostElements)) + kElementsPerNode;
    }
  }
  return elements < kMostElements;
}

// What the user should know of one output in float32, if anything.
std::optional<Warning> warning_for(const OutputVerdict& verdict, const Probe& probe, const Tensor& expected) {
  constexpr double kTellingError = 1e-3;
  using enum OutputVerdict::Kind;
  if (verdict.kind == Beyond)
    return {{"ill_conditioned",
             fmt::format("is off by {:.3g}, which is more than rounding usually gives", verdict.score.error)}};
  if (!probe.given) return std::nullopt;
  if (verdict.kind == Overflowed) return {{"ill_conditioned", "overflows on the way"}};
  if (verdict.kind == Flipped && !is_floating(expected.dtype()))
    return {{"unstable", "differs where rounding flips a step"}};
  if (verdict.relative_error <= kTellingError || byte_width(expected.dtype()) <= 2) return std::nullopt;
  return {{"ill_conditioned", fmt::format("is off by {:.2g}% through rounding alone", 100 * verdict.relative_error)}};
}

}  // namespace

Verification::Verification(const Subject& source, const Subject& candidate, const Boundary& boundary,
                           const WeightCheck& weights, const Settings& settings, Report& report)
    : source_(source),
      candidate_(candidate),
      settings_(settings),
      report_(report),
      sides_(source, candidate, weights, *settings.parallel),
      graphs_{sides_.source(), sides_.candidate(), boundary},
      is_small_(is_small_model(source.model)),
      is_rounded_(is_rounded(candidate.model, source.model)),
      conversion_(graphs_, sides_.stored_candidate(), is_small_, settings, report),
      coverage_(graphs_.source) {}

// The user's tolerance is on the outputs of the file as it is. Only a miss calls for the segments.
Walk::Result Verification::check_by_tolerance(const Probe& probe) {
  const std::vector<Tensor> expected = run_source(graphs_.source, probe);
  const Side real(candidate_.model, candidate_.kernels, *settings_.parallel);
  std::vector<Tensor> made;
  try {
    made = Part(real, Part::whole(real)).run(graphs_.boundary.candidate_inputs(probe.inputs, real.graph()));
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
  }
  for (std::size_t i = 0; i < graphs_.boundary.outputs().size(); ++i) {
    const OutputLink& link = graphs_.boundary.outputs()[i];
    verify::Outcome outcome{.expected = expected[link.source]};
    if (!made.empty() && type_mismatch(outcome.expected.type(), link.layout, made[link.candidate].type()).empty()) {
      outcome.actual = link.layout.to_source(made[link.candidate], outcome.expected.shape());
      outcome.judgement.score = score_by_tolerance(outcome.expected, outcome.actual, settings_.atol.value_or(0),
                                                   settings_.rtol.value_or(0), probe.nans);
    }
    report_.count(Check::Conversion, 1);
    if (outcome.actual.defined() && outcome.judgement.score.times_noise <= 1) continue;
    const bool is_explained = conversion_.examine(probe, Walk::Goal::ConversionOnProbe).failed;
    require(is_explained || outcome.actual.defined(),
            "with its own rounding, the candidate has no result for the probe '{}'", probe.name);
    if (!is_explained) conversion_.fail_output(probe, i, outcome);
    return {expected, true, true};
  }
  return {expected, false, true};
}

std::optional<std::vector<Tensor>> Verification::check_in_float32(const Probe& probe, Float32Judge& judge,
                                                                  Walk::Result& result) {
  // Checking each step costs a run in float64, and kernels care little which of a large model's probes they get.
  const bool checks_steps = is_small_ || checked_fast_ == 0;
  ++checked_fast_;
  if (checks_steps) {
    if (!fast_source_) fast_source_.emplace(source_, !is_small_, *settings_.parallel, report_);
    fast_source_->run(probe.inputs, probe, true);
    if (!is_small_) fast_source_.reset();
  }
  if (report_.failed(Check::Boundary)) return std::nullopt;
  const bool runs_once = !is_small_ && !settings_.given;
  if (!fast_candidate_) fast_candidate_.emplace(candidate_, runs_once, *settings_.parallel, report_);
  const std::optional<std::vector<Tensor>> actual = fast_candidate_->run(
      graphs_.boundary.candidate_inputs(probe.inputs, candidate_.model.entry()), probe, checks_steps);
  if (runs_once) fast_candidate_.reset();
  if (result.differs || is_rounded_ || conversion_.has_faults()) return actual;
  if (!actual) {
    report_.warn(
        {"ill_conditioned",
         fmt::format("on the probe '{}' the model has a result in float64, but fails in float32", probe.name)});
    return actual;
  }

  std::vector<Warning> warnings;
  std::vector<std::size_t> off;
  for (std::size_t i = 0; i < graphs_.boundary.outputs().size() && !result.failed; ++i) {
    const OutputLink& link = graphs_.boundary.outputs()[i];
    const Tensor &wanted = result.source_outputs[link.source], &got = (*actual)[link.candidate];
    std::optional<Warning> warning = Warning{"unstable", "has another size"};
    if (got.size() == wanted.size()) {
      const OutputVerdict verdict =
          judge.judge(link.source, link.layout.to_source(got, wanted.shape()), kNoticeableShare);
      const bool is_beyond = verdict.kind == OutputVerdict::Kind::Beyond;
      report_.count(Check::EndToEnd, 1, is_beyond ? 0 : verdict.score.times_noise);
      const double rounding = is_floating(wanted.dtype()) ? rounding_of(wanted.dtype()) : 0;
      if (verdict.relative_error > std::max(kNoticeableShare, kLostPrecision * rounding)) off.push_back(i);
      result.failed = is_beyond && conversion_.examine_whole(probe, i);
      warning = warning_for(verdict, probe, wanted);
    }
    if (!warning) continue;
    const ValueId id = graphs_.source.graph().outputs[link.source];
    warnings.push_back({warning->kind,
                        fmt::format("in float32, on the probe '{}', the output '{}' {}", probe.name,
                                    graphs_.source.graph().value(id).name, warning->message),
                        {graphs_.source.origin_of_value(id)}});
  }
  if (!off.empty() && probe.given && !result.failed) result.failed = conversion_.examine_precision(probe, off);
  for (Warning& warning : result.failed ? std::vector<Warning>() : warnings) report_.warn(std::move(warning));
  return actual;
}

Verification::Outcome Verification::check(const Probe& probe) {
  const std::size_t faults_before = report_.faults.size();
  Walk::Result result = has_tolerance() ? check_by_tolerance(probe)
                                        : conversion_.examine(probe, settings_.given ? Walk::Goal::ConversionOnProbe
                                                                                     : Walk::Goal::Conversion);
  coverage_.add_outputs(result.source_outputs);
  // Harsh probes say nothing about accuracy. Where there are no samples, the first probe stands in.
  const bool is_typical = probe.given || (checked_ == 0 && source_.model.sample_inputs.empty());
  if (is_typical && !typical_) {
    typical_ = {probe.name, probe.inputs};
    typical_->tensors.resize(source_.model.user_input_count());
  }

  Float32Judge judge(graphs_.source, probe, result.source_outputs);
  std::optional<std::vector<Tensor>> actual;
  if ((is_small_ || is_typical || (checked_ > 0 && checked_fast_ == 0)) && (!result.failed || checked_fast_ == 0))
    actual = check_in_float32(probe, judge, result);
  if (settings_.device_outputs && checked_ == 0) {
    const bool knows_own_error = is_rounded_ && actual && !result.failed;
    check_device_outputs(graphs_, candidate_.model, probe, judge, result.source_outputs,
                         knows_own_error ? *actual : std::vector<Tensor>(), settings_, report_);
  }
  const bool failed = result.failed || report_.faults.size() > faults_before;
  if (checked_++ == 0 || (failed && !has_failed_)) {
    failing_inputs_ = probe.inputs;
    failing_inputs_.resize(source_.model.user_input_count());
  }
  has_failed_ = has_failed_ || failed;
  return {failed, std::move(result.source_outputs)};
}

// The cost goes by the layers of the file, so the graphs are not opened for it.
void Verification::explain_cost() {
  const FloatTwin* twin = sides_.twin();
  const Side source(source_.model, source_.kernels, *settings_.parallel);
  const Side candidate(twin != nullptr ? twin->model : candidate_.model,
                       twin != nullptr ? twin->kernels : candidate_.kernels, *settings_.parallel,
                       twin != nullptr ? &candidate_.model.entry() : nullptr);
  Pairing pairing = conversion_.pairing();
  std::erase_if(pairing.pairs, [&](const Pair& pair) {
    return index(pair.source) >= source.graph().values.size() ||
           index(pair.candidate) >= candidate.graph().values.size();
  });
  explain_accuracy(source_, candidate_, {source, candidate, graphs_.boundary}, pairing, typical_, settings_, report_);
}

void Verification::conclude() {
  conversion_.finish();
  check_replaced_grids(source_.model, graphs_, conversion_.pairing(), settings_, report_);
  // Where the conversion is wrong, it says nothing that some outputs were close.
  if (report_.failed(Check::Conversion))
    std::erase_if(report_.checks, [](const CheckSummary& check) { return check.check == Check::EndToEnd; });
  coverage_.conclude(settings_.given != nullptr, report_);
  fast_source_.reset();
  fast_candidate_.reset();
  if (is_rounded_ || !settings_.limits.empty()) explain_cost();
}

}  // namespace circlet::verify

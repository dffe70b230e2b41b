#include "verify/verification.h"

#include <algorithm>

#include "verify/compare/noise.h"
#include "verify/reproducer.h"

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

// A source that rounds to grids of its own is held against the integers themselves; any other against their twin.
std::optional<FloatTwin> twin_for(const Subject& source, const Subject& candidate) {
  if (!is_rounded(candidate.model, source.model) || quantizes_activations(source.model)) return std::nullopt;
  return FloatTwin(candidate.model, candidate.kernels);
}

}  // namespace

Verification::Verification(const Subject& source, const Subject& candidate, const Boundary& boundary,
                           const Settings& settings, Report& report)
    : source_(source),
      candidate_(candidate),
      settings_(settings),
      report_(report),
      twin_(twin_for(source, candidate)),
      judged_kernels_(kernels_to_judge(source.model, candidate.kernels)),
      source_side_(source.model, source.kernels, *settings.parallel),
      candidate_side_(twin_ ? twin_->model : candidate.model, twin_ ? twin_->kernels : judged_kernels_,
                      *settings.parallel, twin_ ? &candidate.model.entry() : nullptr),
      graphs_{source_side_, candidate_side_, boundary},
      is_small_(is_small_model(source.model)),
      conversion_(graphs_, settings, report),
      coverage_(source_side_),
      relative_noise_(source.model.entry().outputs.size()) {}

ConversionCheck::Outcome Verification::check_conversion(const Probe& probe) {
  if (!settings_.atol && !settings_.rtol) return conversion_.examine(probe, {&source_branches_, &candidate_branches_});
  // The user's tolerance is on the outputs of the file as it is. Only a miss calls for the search.
  const Side real(candidate_.model, candidate_.kernels, *settings_.parallel);
  Pass pass = run_lockstep({source_side_, real, graphs_.boundary}, {}, probe,
                           {.observers = {&source_branches_, &candidate_branches_}});
  for (std::size_t i = 0; i < pass.sites.size(); ++i) {
    const Comparison& output = pass.sites[i];
    const bool is_comparable = output.made && output.incompatible.empty();
    const Score found = is_comparable ? score_by_tolerance(output.expected, output.actual, settings_.atol.value_or(0),
                                                           settings_.rtol.value_or(0), probe.nans)
                                      : Score{kInfinity};
    report_.count(Check::Conversion, 1);
    if (found.times_noise <= 1) continue;
    ConversionCheck::Outcome outcome = conversion_.examine(probe);
    if (!outcome.failed && is_comparable) conversion_.fail_output(probe, i, output.expected, output.actual, found);
    outcome.failed = outcome.differs = true;
    return outcome;
  }
  return {std::move(pass.source_outputs), false, true};
}

bool Verification::check_end_to_end(const Probe& probe, Float32Judge& judge, const std::vector<Tensor>& expected,
                                    const std::vector<OutputLink>& links,
                                    const std::optional<std::vector<Tensor>>& actual) {
  constexpr double kNoticeableError = 1e-3;
  if (!actual) {
    report_.warn(
        {"ill_conditioned",
         fmt::format("on the probe '{}' the model has a result in float64, but fails in float32", probe.name)});
    return false;
  }
  bool beyond = false;
  for (const OutputLink& link : links) {
    const Tensor& wanted = expected[link.source];
    const Tensor& got = (*actual)[link.candidate];
    const ValueId id = source_side_.graph().outputs[link.source];
    const auto warn = [&](const char* kind, const std::string& what) {
      const std::string& name = source_side_.graph().value(id).name;
      report_.warn({kind,
                    fmt::format("in float32, on the probe '{}', the output '{}' {}", probe.name, name, what),
                    {source_side_.origin_of_value(id)}});
    };
    if (got.size() != wanted.size()) {
      warn("unstable", "has another size");
      continue;
    }
    const OutputVerdict verdict = judge.judge(link.source, link.layout.to_source(got, wanted.shape()),
                                              is_small_ ? 0 : relative_noise_[link.source]);
    if (checked_ == 0) relative_noise_[link.source] = judge.relative_noise(link.source);
    const bool within = verdict.kind == OutputVerdict::Kind::WithinNoise;
    report_.count(Check::EndToEnd, 1, within ? verdict.score.times_noise : 0);
    if (verdict.kind == OutputVerdict::Kind::Flipped && probe.given)
      warn("unstable", "differs where rounding flips a step");
    if (verdict.kind == OutputVerdict::Kind::Overflowed && probe.given) warn("ill_conditioned", "overflows on the way");
    if (verdict.kind == OutputVerdict::Kind::Beyond) {
      beyond = true;
      warn("ill_conditioned",
           fmt::format("is off by {:.3g}, which is more than rounding usually gives", verdict.score.error));
    } else if (within && probe.given && verdict.relative_error > kNoticeableError && byte_width(wanted.dtype()) > 2) {
      warn("ill_conditioned", fmt::format("is off by {:.2g}% through rounding alone", 100 * verdict.relative_error));
    }
  }
  return beyond;
}

Verification::Outcome Verification::check(const Probe& probe) {
  // Checking each step costs a run in float64, and kernels care little which of a large model's probes they get.
  constexpr std::size_t kStepwiseProbesOfLargeModels = 2;
  const std::size_t faults_before = report_.faults.size();
  ConversionCheck::Outcome outcome = check_conversion(probe);
  const std::vector<Tensor>& expected = outcome.source_outputs;
  coverage_.add_outputs(expected, probe.nans == Nans::MustMatch);
  Float32Judge judge(source_side_, probe, expected);

  if (is_small_ || checked_ == 0) {
    if (!fast_source_) fast_source_.emplace(source_, *settings_.parallel, report_);
    std::vector<OutputLink> links;
    for (std::size_t i = 0; i < expected.size(); ++i) links.push_back({i, i});
    check_end_to_end(probe, judge, expected, links, fast_source_->run(probe.inputs, probe, true));
    if (!is_small_) fast_source_.reset();  // its packed weights would double the memory
  }

  std::optional<std::vector<Tensor>> actual;
  const bool is_quantized = is_rounded(candidate_.model, source_.model);
  if (!report_.failed(Check::Boundary) && (!outcome.failed || checked_ == 0)) {
    if (!fast_candidate_) fast_candidate_.emplace(candidate_, *settings_.parallel, report_);
    const std::vector<Tensor> inputs = graphs_.boundary.candidate_inputs(probe.inputs, candidate_.model.entry());
    actual = fast_candidate_->run(inputs, probe, is_small_ || checked_ < kStepwiseProbesOfLargeModels);
    if (!outcome.differs && !is_quantized &&
        check_end_to_end(probe, judge, expected, graphs_.boundary.outputs(), actual)) {
      outcome.failed = conversion_.examine_without_restarts(probe);
    }
  }
  if (settings_.device_outputs && checked_ == 0) {
    const bool knows_own_error = is_quantized && actual && !outcome.failed;
    check_device_outputs(graphs_, candidate_.model, probe, judge, expected,
                         knows_own_error ? *actual : std::vector<Tensor>(), settings_, report_);
  }
  // Harsh probes say nothing about accuracy. Where there are no samples, the first probe stands in.
  const bool is_typical = probe.given || (checked_ == 0 && source_.model.sample_inputs.empty());
  if (is_typical && !typical_) {
    typical_ = {probe.name, probe.inputs};
    typical_->tensors.resize(source_.model.user_input_count());
  }
  ++checked_;
  const bool failed = outcome.failed || report_.faults.size() > faults_before;
  if (!first_failing_ && (failed || !report_.equivalent())) first_failing_ = probe;
  return {failed, std::move(outcome.source_outputs)};
}

void Verification::conclude() {
  const std::optional<FaultSite> first = conversion_.finish();
  coverage_.conclude(report_);
  fast_source_.reset();
  fast_candidate_.reset();
  if (is_rounded(candidate_.model, source_.model) || !settings_.limits.empty())
    explain_accuracy(source_, candidate_, graphs_, conversion_.pairing(), typical_, settings_, report_);
  if (!settings_.wants_reproducer || report_.equivalent()) return;
  for (const bool from_inputs : {false, true}) {
    if (first) report_.reproducers.push_back(cut_reproducer(graphs_, candidate_.model, *first, from_inputs));
  }
  std::vector<Tensor> inputs = first ? first->probe.inputs : first_failing_.value_or(Probe()).inputs;
  inputs.resize(std::min(inputs.size(), source_.model.user_input_count()));
  report_.reproducers.push_back({.inputs = std::move(inputs)});
}

}  // namespace circlet::verify

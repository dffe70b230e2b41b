#include "verify/check/walk.h"

#include <algorithm>

#include "verify/reproducer.h"
#include "verify/segments/blame.h"
#include "verify/segments/curve.h"
#include "verify/segments/injection.h"

namespace circlet::verify {
namespace {

// Once the verdict is settled, a later difference that has not vanished after so many segments is listed too.
constexpr std::size_t kStepsOnceSettled = 24;

bool has_step(const Segments& segments, Site site) {
  const Side& source = segments.graphs().source;
  const std::vector<std::size_t>& nodes = segments[site].source.cut.nodes;
  return std::any_of(nodes.begin(), nodes.end(), [&](std::size_t node) {
    const bool keeps_reals = source.form(node) == Form::Casts &&
                             is_floating(source.graph().value(source.node(node).outputs.at(0)).type.dtype);
    return source.numerics(node) >= Numerics::Steps && !keeps_reals;
  });
}

}  // namespace

Walk::Walk(Examination& examination, const Probe& probe, Goal goal)
    : examination_(examination),
      segments_(examination.segments),
      ledger_(examination.ledger),
      probe_(probe),
      goal_(goal),
      values_(probe.given ? Values::Given : Values::Probed),
      result_{std::vector<Tensor>(segments_.graphs().source.graph().outputs.size())} {
  const Graphs& graphs = segments_.graphs();
  const std::vector<Tensor> fed = graphs.boundary.candidate_inputs(probe.inputs, graphs.candidate.graph());
  const std::vector<ValueId>& inputs = graphs.candidate.graph().inputs;
  std::map<ValueId, Tensor> by_value;
  for (std::size_t i = 0; i < fed.size(); ++i) by_value[inputs[i]] = fed[i];
  for (Site site = 0; segments_.is_input(site); ++site) {
    const Pair& pair = segments_.pair(site);
    Held held;
    if (pair.source != kNoValue) {
      held = {.source = graphs.source.read(pair.source, probe.inputs[site]), .shape = probe.inputs[site].shape()};
      if (examination.typical[site] == 0) examination.typical[site] = typical_size(held.source);
      held.typical = examination.typical[site];
      sizes_.push_back(held.shape);
    } else {
      held.unfit = graphs.candidate.read(pair.candidate, by_value.at(pair.candidate));
    }
    if (pair.candidate != kNoValue) held.candidate_shape = by_value.at(pair.candidate).shape();
    holdings_.set(site, std::move(held));
  }
  is_settled_ = std::any_of(ledger_.entries().begin(), ledger_.entries().end(),
                            [](const Ledger::Entry& entry) { return entry.status == SiteStatus::Fault; });
}

Walk::Result Walk::run() {
  const Settings& settings = examination_.settings;
  for (Site site = 0; site < segments_.size(); ++site) {
    if (!segments_.has_segment(site)) continue;
    if (settings.progress && site % 16 == 15) settings.progress("probe: " + probe_.name, site + 1, segments_.size());
    visit(site);
    holdings_.release_after(segments_, site);
  }
  for (Found& found : found_) {
    if (const std::string flag =
            suggest_flag({segments_, found.site, holdings_, found.outcome}, result_.source_outputs);
        !flag.empty())
      found.finding.fix = flag;
    ledger_.note(found.site, found.outcome, found.finding.waiver.empty() ? SiteStatus::Fault : SiteStatus::Waived);
    ledger_[found.site].finding = std::move(found.finding);
  }
  return std::move(result_);
}

void Walk::visit(Site site) {
  SegmentRun run(segments_, site);
  const bool is_precision = goal_ == Goal::Precision;
  const Outcome outcome = is_precision ? run.compare_precision(holdings_) : run.compare(holdings_, values_);
  Held held = held_after(segments_, site, outcome);
  if (examination_.typical[site] == 0) examination_.typical[site] = held.typical;
  held.typical = examination_.typical[site];
  holdings_.set(site, std::move(held));
  if (segments_.is_output(site))
    result_.source_outputs[segments_.graphs().boundary.outputs()[segments_.output_of(site)].source] = outcome.expected;

  const Difference difference{segments_, site, holdings_, outcome};
  if (std::optional<Finding>& known = ledger_[site].finding;
      known && (known->waiver.empty() || outcome.trouble.empty())) {
    if (!outcome.differs()) return;
    result_.differs = true;
    result_.failed = result_.failed || known->waiver.empty();
    known->on_samples = known->on_samples || probe_.given;
    if (!known->reached) record(difference, describe(difference, examination_.settings), nullptr);
  } else if (is_precision) {
    if (!outcome.differs() || has_step(segments_, site) || !examination_.before_loss.contains(site)) return;
    Finding finding = describe(difference, examination_.settings);
    finding.message += " in its declared types, where the source keeps its precision";
    record(difference, std::move(finding), nullptr);
  } else if (!outcome.differs() || pursue(difference, nullptr) <= Verdict::Undefined) {
    const bool is_unstable =
        outcome.judgement.flipped && segments_.graphs().candidate.original() == nullptr && has_step(segments_, site);
    if (!outcome.differs()) ledger_.note(site, outcome, is_unstable ? SiteStatus::Unstable : SiteStatus::Ok);
    if (is_unstable) {
      result_.differs = true;
      result_.warnings.push_back(
          {"unstable", fmt::format("rounding flips a step on the probe '{}', so either result is right", probe_.name),
           origins_of(segments_.graphs().source, suspects(segments_, site), segments_.pair(site).source)});
    }
    if (goal_ == Goal::Conversion && outcome.made.defined()) inject(site, run);
  }
}

BoundsFinder& Walk::bounds() {
  return bounds_ ? *bounds_ : bounds_.emplace(segments_.graphs().source, probe_.inputs, examination_.settings);
}

// Most segments agree on any values at all, and those need no bounds.
void Walk::inject(Site site, SegmentRun& run) {
  Ledger::Entry& entry = ledger_[site];
  if (entry.is_injected && (entry.excused_at.empty() || entry.excused_at == sizes_)) return;
  if (entry.is_injected || !run_trials(site, run, false)) {
    run_trials(site, run, true);
    entry.excused_at = sizes_;
  }
  entry.is_injected = true;
  if (segments_.has_segment(site)) entry.unchecked = untaken_arm(run);
}

// Where only one graph has a branch, no cut parts its condition from its arms, and only values can take them.
std::optional<Error> Walk::untaken_arm(const SegmentRun& run) {
  const Graphs& graphs = segments_.graphs();
  for (const auto& [side, part] :
       {std::pair(&graphs.source, &run.source()), std::pair(&graphs.candidate, &run.candidate())}) {
    const std::optional<std::size_t> branch = part->one_armed_branch();
    if (!branch) continue;
    const Node& node = side->node(*branch);
    const std::optional<std::size_t> own = run.source().one_armed_branch();
    const Interval truth = own ? bounds().of(graphs.source.node(*own).inputs[0]).at(0) : Interval{0, 1};
    if (truth.lowest == truth.highest) continue;
    return Error(ErrorKind::BadInput,
                 "no value was found that takes the other arm of this branch, so that was never compared",
                 "Give inputs that take it with --inputs.")
        .at_node(node.name, side->opened()->file.entry().nodes[side->home(*branch).position].op, node.source_line())
        .in_file(side->model().path);
  }
  return std::nullopt;
}

bool Walk::run_trials(Site site, SegmentRun& run, bool is_bounded) {
  Injection injection(segments_, holdings_, site, run, is_bounded ? &bounds() : nullptr, examination_.settings.seed);
  const std::vector<Site>& roots = injection.roots().free;
  const bool is_curve = roots.size() == 1 && segments_[site].is_pointwise && injection.is_one_function();
  CurveTracer tracer(is_curve ? holdings_.at(roots[0]).typical : 0);
  std::size_t defined = 0;
  for (std::size_t number = 0; number < injection.size(); ++number) {
    for (const bool positive : {false, true}) {
      try {
        const Holdings trial = injection.trial(number, positive);
        const Outcome outcome = run.compare(trial, Values::Injected);
        if (is_curve && injection.is_sweep(number)) tracer.add(trial.at(roots[0]).source, outcome);
        ++defined;
        if (!outcome.differs()) break;
        if (!is_bounded) return false;
        const Verdict verdict = pursue_injected(site, run, injection, trial, outcome);
        if (verdict == Verdict::Wrong) ledger_[site].curve = tracer.points();
        if (verdict == Verdict::Wrong) ledger_[site].evidence = segments_[site].evidence;
        if (verdict >= Verdict::Joined) return true;
        break;
      } catch (const SourceFailure&) {
        if (!injection.has_integers()) break;
      }
    }
  }
  const Side& source = segments_.graphs().source;
  const bool is_complete = defined == injection.size();
  const bool is_constant = !source.flow().varies(segments_.pair(site).source);
  ledger_[site].curve = tracer.points();
  ledger_[site].evidence =
      is_constant || (is_complete && injection.lists_every_value()) ? Evidence::Exact
      : 2 * defined > injection.size() && (is_complete || segments_[site].evidence != Evidence::Exact)
          ? segments_[site].evidence
          : Evidence::Sampled;
  return true;
}

// A sweep's other values would swamp what follows, or leave its domain. So only those that differ go on, and failing
// that only the mildest.
Walk::Verdict Walk::pursue_injected(Site site, SegmentRun& run, Injection& injection, const Holdings& trial,
                                    const Outcome& outcome) {
  const std::vector<Site>& roots = injection.roots().free;
  const std::vector<std::int64_t>& failing = outcome.judgement.failing;
  const Tensor& first = trial.at(roots.front()).source;
  if (failing.empty() || first.shape() != outcome.expected.shape())
    return pursue({segments_, site, trial, outcome}, &roots);
  const auto mildest = std::min_element(failing.begin(), failing.end(), [&](std::int64_t a, std::int64_t b) {
    return std::abs(first.real(a)) < std::abs(first.real(b));
  });
  for (const std::span<const std::int64_t> elements : {std::span(failing), std::span(&*mildest, 1)}) {
    const std::optional<Holdings> witness = injection.only_at(trial, elements);
    const Outcome shown = witness ? run.compare(*witness, Values::Injected) : Outcome();
    if (!shown.differs()) break;
    if (const Verdict verdict = pursue({segments_, site, *witness, shown}, &roots); verdict != Verdict::Undefined)
      return verdict;
  }
  return pursue({segments_, site, trial, outcome}, &roots);
}

Walk::Verdict Walk::pursue(const Difference& difference, const std::vector<Site>* roots) {
  const Settings& settings = examination_.settings;
  const Site site = difference.site;
  std::optional<Finding> finding =
      settings.waivers.empty() ? std::nullopt : std::optional(describe(difference, settings));
  if (!finding || finding->waiver.empty()) {
    const Spread spread =
        widen(segments_, difference.trial, roots != nullptr ? Values::Injected : values_, site, difference.outcome,
              examination_.typical,
              {is_settled_ ? kStepsOnceSettled : SIZE_MAX, goal_ == Goal::Conversion ? &bounds() : nullptr});
    if (spread.end == Spread::End::Negligible) return Verdict::Agrees;
    if (spread.end == Spread::End::Undefined) return Verdict::Undefined;
    if (spread.end == Spread::End::Vanishes) {
      ledger_.note(site, difference.outcome, SiteStatus::Harmless);
      if (!spread.is_made_up_for && roots == nullptr) {
        result_.warnings.push_back(
            {"harmless", "a tensor differs, but the difference reaches no output", {ledger_[site].row.value().source}});
      }
      for (const Site changed : segments_.join(spread.differing))
        ledger_[changed] = {.finding = std::move(ledger_[changed].finding)};
      return Verdict::Joined;
    }
  }
  record(difference, finding ? std::move(*finding) : describe(difference, settings), roots);
  return Verdict::Wrong;
}

void Walk::record(const Difference& difference, Finding finding, const std::vector<Site>* roots) {
  const auto is_users = [&](Site site) { return site < segments_.graphs().source.model().user_input_count(); };
  finding.probe = roots != nullptr ? "injected" : probe_.name;
  finding.on_samples = roots == nullptr && probe_.given;
  finding.reached = roots == nullptr || std::all_of(roots->begin(), roots->end(), is_users);
  if (roots != nullptr) explain_injected(difference, *roots, finding);
  const bool is_fault = finding.waiver.empty();
  if (is_fault && examination_.settings.wants_reproducer) {
    finding.cut = cut_reproducer(segments_, difference.site, difference.trial, *examination_.stored_candidate);
    for (Site site = 0; is_users(site); ++site) {
      const Tensor& real = difference.trial.at(site).source;
      finding.inputs.push_back(segments_.graphs().source.stored(segments_.pair(site).source, real).narrowed());
    }
  }
  is_settled_ = is_settled_ || is_fault;
  result_.failed = result_.failed || (is_fault && roots == nullptr);
  result_.differs = result_.differs || roots == nullptr;
  found_.push_back({difference.site, std::move(finding), difference.outcome});
}

}  // namespace circlet::verify

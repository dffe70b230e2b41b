#include "verify/check/conversion.h"

#include <algorithm>

#include "verify/match/matcher.h"
#include "verify/segments/blame.h"

namespace circlet::verify {

std::vector<Tensor> run_source(const Side& source, const Probe& probe) {
  try {
    return Part(source, Part::whole(source))
        .run(probe.inputs, {.overflow = probe.given ? Overflow::Ignored : Overflow::UnknownInHalf});
  } catch (const Error& error) {
    if (is_models_failure(error) || (error.kind() == ErrorKind::Limit && !probe.given)) throw SourceFailure(error);
    throw;
  }
}

ConversionCheck::ConversionCheck(const Graphs& graphs, const Model& stored_candidate, bool is_small,
                                 const Settings& settings, Report& report)
    : graphs_(graphs), stored_candidate_(stored_candidate), is_small_(is_small), settings_(settings), report_(report) {
  const std::vector<Node>& nodes = graphs.source.graph().nodes;
  for (const auto& waiver : settings.waivers) {
    require(std::any_of(nodes.begin(), nodes.end(), [&](const Node& node) { return node.name == waiver.first; }),
            "--waive: the source has no node '{}'", waiver.first);
  }
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    asserts_ = asserts_ || (nodes[position].outputs.empty() && graphs.source.form(position) != Form::ReadsShape);
    if (settings.given && chooses_arm(nodes[position]) && graphs.source.flow().varies(nodes[position].inputs[0]))
      arms_taken_[position];
  }
}

Walk::Result ConversionCheck::examine(const Probe& probe, Walk::Goal goal) {
  if (!examination_) {
    const Pairing pairing = pair_tensors(graphs_, probe, probe.given && is_small_);
    examination_.emplace(graphs_, pairing, settings_).stored_candidate = &stored_candidate_;
  } else if (asserts_) {
    run_source(graphs_.source, probe);
  }
  std::optional<Walk> walk;
  try {
    walk.emplace(*examination_, probe, goal);
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
    return refuse_inputs(probe, error);
  }
  Walk::Result result = walk->run();
  if (settings_.given) note_branches(probe);
  for (Warning& warning : result.warnings) report_.warn(std::move(warning));
  return result;
}

void ConversionCheck::note_branches(const Probe& probe) {
  const Side& source = graphs_.source;
  std::vector<ValueId> conditions;
  for (const auto& branch : arms_taken_) conditions.push_back(source.node(branch.first).inputs[0]);
  if (conditions.empty()) return;
  Cut cut = source.cutter().find(conditions, SIZE_MAX, [](ValueId) { return false; });
  cut.entries = source.graph().inputs;
  const std::vector<Tensor> truths = Part(source, cut).try_run(probe.inputs);
  auto branch = arms_taken_.begin();
  for (const Tensor& truth : truths) (branch++)->second.insert(truth.size() > 0 && truth.at(0).as_bool());
}

Walk::Result ConversionCheck::refuse_inputs(const Probe& probe, const Error& error) {
  Walk::Result result{run_source(graphs_.source, probe), true, true};
  if (report_.failed(Check::Boundary)) return result;
  report_.faults.push_back({.check = Check::Boundary,
                            .message = error.cause(),
                            .fix = "If a dynamic size was fixed on purpose, declare that with --fixed-batch.",
                            .probe = probe.name,
                            .on_samples = probe.given});
  return result;
}

bool ConversionCheck::examine_precision(const Probe& probe, const std::vector<std::size_t>& outputs) {
  const Segments& segments = examination_->segments;
  std::set<Site>& sites = examination_->before_loss = {};
  for (const std::size_t output : outputs) sites.insert(segments.size() - graphs_.boundary.outputs().size() + output);
  for (Site site = segments.size(); site-- > 0;) {
    if (sites.contains(site)) sites.merge(segments[site].entries());
  }
  return examine(probe, Walk::Goal::Precision).failed;
}

bool ConversionCheck::examine_whole(const Probe& probe, std::size_t output) {
  Examination whole(graphs_, {}, settings_);
  whole.stored_candidate = &stored_candidate_;
  if (!Walk(whole, probe, Walk::Goal::ConversionOnProbe).run().failed) return false;
  const std::size_t count = graphs_.boundary.outputs().size();
  std::optional<Finding>& finding = whole.ledger[whole.segments.size() - count + output].finding;
  if (!finding) return false;
  finding->message = "differences that are each within the noise add up: " + finding->message;
  Ledger::Entry& entry = examination_->ledger[examination_->segments.size() - count + output];
  entry.status = SiteStatus::Fault;
  entry.finding = std::move(finding);
  return true;
}

void ConversionCheck::fail_output(const Probe& probe, std::size_t output, const Outcome& outcome) {
  const Segments& segments = examination_->segments;
  const Site site = segments.size() - graphs_.boundary.outputs().size() + output;
  const ValueId result = segments.pair(site).source;
  examination_->ledger.note(site, outcome, SiteStatus::Fault);
  examination_->ledger[site].finding = {
      .message = fmt::format("the output '{}' differs, by more than the tolerance that was given",
                             graphs_.source.graph().value(result).name),
      .source_nodes = origins_of(graphs_.source, suspects(segments, site), result),
      .operators = describe_operators(graphs_.candidate, segments[site].candidate.cut.nodes),
      .probe = probe.name,
      .on_samples = probe.given,
      .worst = worst_element(outcome.expected, outcome.actual, outcome.judgement.score),
      .times_noise = outcome.judgement.score.times_noise};
}

bool ConversionCheck::has_faults() const {
  return examination_ && std::any_of(examination_->ledger.entries().begin(), examination_->ledger.entries().end(),
                                     [](const Ledger::Entry& entry) { return entry.status == SiteStatus::Fault; });
}

bool ConversionCheck::has_unreached_faults() const {
  const auto is_unreached = [](const Ledger::Entry& entry) {
    return entry.status == SiteStatus::Fault && entry.finding && !entry.finding->reached;
  };
  return examination_ &&
         std::any_of(examination_->ledger.entries().begin(), examination_->ledger.entries().end(), is_unreached);
}

void ConversionCheck::finish() {
  for (const auto& [position, arms] : arms_taken_) {
    if (arms.size() == 1)
      report_.warn({"unchecked",
                    "these inputs take only one arm of a branch; without --inputs, both are checked",
                    {graphs_.source.origin(position)}});
  }
  if (examination_) return examination_->ledger.move_into(report_);
  // The outputs alone were compared, by the user's tolerance.
  SegmentSummary& all = report_.segments.emplace_back(SegmentSummary{.status = "ok"});
  for (std::size_t node = 0; node < graphs_.source.graph().nodes.size(); ++node)
    all.source_nodes.push_back(graphs_.source.origin(node));
}

std::vector<Origin> ConversionCheck::blame_operator(std::size_t position) const {
  for (Site site = 0; examination_ && site < examination_->segments.size(); ++site) {
    const Segments& segments = examination_->segments;
    const std::vector<std::size_t>& nodes = segments[site].candidate.cut.nodes;
    if (std::any_of(nodes.begin(), nodes.end(),
                    [&](std::size_t node) { return graphs_.candidate.home(node).position == position; }))
      return origins_of(graphs_.source, suspects(segments, site), segments.pair(site).source);
  }
  return {};
}

}  // namespace circlet::verify

#include "verify/check/conversion.h"

#include <algorithm>

#include "verify/check/reach.h"
#include "verify/compare/error_picture.h"
#include "verify/compare/noise.h"

namespace circlet::verify {
namespace {

// The verdict is settled long before this, and each one costs several runs of both graphs.
constexpr std::size_t kMostFaults = 8;

// Each false pair costs several runs too, and a long graph can have thousands of tensors that merely look alike.
// Without the loose pairs a later fault is still found, though in a larger group.
constexpr std::size_t kMostFalsePairs = 8;

void reject_loose_pairs_after(std::size_t site, const std::vector<Pair>& sites, Pairing& pairing) {
  for (const Pair& pair : std::span(sites).subspan(site + 1)) {
    if (!pair.firm) pairing.reject(pair);
  }
}

bool has_step(const Side& side, const Group& group) {
  return std::any_of(group.nodes.begin(), group.nodes.end(), [&](std::size_t node) {
    return side.numerics(node) == Numerics::Steps || side.numerics(node) == Numerics::RoundsThenSteps;
  });
}

// The first site that reads what a node of the candidate makes.
std::size_t site_after(const Graphs& graphs, const Pairing& pairing, std::size_t node) {
  const Side& side = graphs.candidate;
  std::vector<bool> tainted(side.graph().values.size());
  const auto is_tainted = [&](ValueId id) -> bool { return tainted[static_cast<std::size_t>(id)]; };
  for (std::size_t position = node; position < side.graph().nodes.size(); ++position) {
    const std::vector<ValueId>& sources = side.flow().sources(position);
    if (position != node && std::none_of(sources.begin(), sources.end(), is_tainted)) continue;
    for (const ValueId id : side.node(position).outputs) tainted[static_cast<std::size_t>(id)] = true;
  }
  const std::vector<Pair> sites = graphs.sites(pairing);
  const auto found =
      std::find_if(sites.begin(), sites.end(), [&](const Pair& site) { return is_tainted(site.candidate); });
  return std::min(static_cast<std::size_t>(found - sites.begin()), sites.size() - 1);
}

}  // namespace

struct ConversionCheck::Examination {
  const Probe& probe;
  std::optional<Matcher> matcher;
  Pass pass;
  std::vector<Pair> sites;
  std::vector<Judgement> judgements;
  std::map<Key, SiteStatus> statuses;  // of the sites that were examined
  std::size_t false_pairs = 0;

  Matcher& matching(const Graphs& graphs) { return matcher ? *matcher : matcher.emplace(graphs, probe); }
};

ConversionCheck::ConversionCheck(const Graphs& graphs, const Settings& settings, Report& report)
    : graphs_(graphs), settings_(settings), report_(report), table_(graphs) {
  const std::vector<Node>& nodes = graphs.source.graph().nodes;
  for (const auto& waiver : settings.waivers) {
    require(std::any_of(nodes.begin(), nodes.end(), [&](const Node& node) { return node.name == waiver.first; }),
            "--waive: the source has no node '{}'", waiver.first);
  }
}

ConversionCheck::Outcome ConversionCheck::examine(const Probe& probe, Observers observers) {
  Examination examination{probe};
  if (!paired_) examination.matching(graphs_).extend(pairing_);
  paired_ = true;
  do {
    std::set<Key> settled;
    for (const auto& entry : faults_) settled.insert(entry.first);
    examination.pass = run_lockstep(graphs_, pairing_, probe, {.observers = observers});
    examination.sites = graphs_.sites(pairing_);
    examination.judgements = judge(graphs_, pairing_, probe, examination.pass, true, settled);
  } while (!examine_pass(examination));
  tabulate(examination);

  Outcome outcome{std::move(examination.pass.source_outputs)};
  for (const auto& entry : examination.statuses) {
    outcome.failed = outcome.failed || entry.second == SiteStatus::Fault || entry.second == SiteStatus::Unexamined;
    outcome.differs = outcome.differs || entry.second != SiteStatus::Harmless;
  }
  return outcome;
}

bool ConversionCheck::examine_pass(Examination& examination) {
  for (std::size_t site = 0; site < examination.sites.size(); ++site) {
    if (!examination.judgements[site].exceeds()) continue;
    const Key key = examination.sites[site].key();
    // An output is never excused by what was found at the pair that makes it: its layout and type count as well.
    if (site < pairing_.pairs.size() && examination.statuses.contains(key)) continue;
    const auto is_unwaived = [](const auto& entry) { return entry.second.finding.waiver.empty(); };
    if (const auto known = faults_.find(key);
        known != faults_.end() && (site < pairing_.pairs.size() || is_unwaived(*known))) {
      known->second.finding.on_samples |= examination.probe.given;
      examination.statuses[key] = is_unwaived(*known) ? SiteStatus::Fault : SiteStatus::Waived;
    } else if (std::cmp_greater_equal(std::count_if(faults_.begin(), faults_.end(), is_unwaived), kMostFaults)) {
      examination.statuses[key] = SiteStatus::Unexamined;
      report_.warn(
          {"unchecked", fmt::format("more tensors differ than the first {} faults that are reported", kMostFaults)});
    } else if (!examine_site(examination, site)) {
      return false;
    }
  }
  return !examination.pass.failure || examine_failure(examination);
}

bool ConversionCheck::examine_site(Examination& examination, std::size_t site) {
  const Probe& probe = examination.probe;
  const Pair pair = examination.sites[site];
  const Judgement& judgement = examination.judgements[site];
  const bool is_inner = site < pairing_.pairs.size();
  const Pass inspected = is_inner ? run_lockstep(graphs_, pairing_, probe, {.inspected = site}) : Pass();
  const Comparison& comparison = (is_inner ? inspected : examination.pass).sites[site];
  const Group group = groups_of(graphs_, pairing_, site).source;

  const Flips flips = has_step(graphs_.source, group) ? flips_at(graphs_, pairing_, probe, site, comparison, judgement)
                                                      : Flips{false, comparison.actual};
  if (flips.explain_all && !(is_inner && restart_does_harm(examination.pass, inspected, site))) {
    examination.statuses[pair.key()] = SiteStatus::Unstable;
    report_.warn({"unstable",
                  fmt::format("rounding flips a step on the probe '{}', so either result is right", probe.name),
                  blame(graphs_.source, group, pair.source)});
    return true;
  }
  const Reach reach = is_inner ? trace_reach(graphs_, pairing_, probe, site, examination.pass, inspected, flips.undone,
                                             judgement.score.times_noise)
                               : Reach::Outputs;
  if (reach == Reach::FalsePair) {
    pairing_.reject(pair);
    if (++examination.false_pairs > kMostFalsePairs) reject_loose_pairs_after(site, examination.sites, pairing_);
    // A pair that was exact on another probe has kept its values from their true partners.
    if (pair.firm && rematches_left_-- > 0) examination.matching(graphs_).extend(pairing_);
    return false;
  }
  if (reach == Reach::Nowhere) {
    examination.statuses[pair.key()] = SiteStatus::Harmless;
    return true;
  }
  if (tries_split(examination, site,
                  !(judgement.score.error < 1e-3 * comparison.scale.largest[0]) || !comparison.incompatible.empty())) {
    return false;
  }
  Finding finding = describe(probe, site, comparison, judgement.score);
  if (!is_inner) finding.fix = suggest_flag(examination.pass, site);
  if (is_inner) pairing_.pairs[site].firm = true;
  examination.statuses[pair.key()] = record(std::move(finding), probe, site);
  return true;
}

bool ConversionCheck::tries_split(Examination& examination, std::size_t site, bool site_is_far) {
  if (rematches_left_ <= 0 || groups_of(graphs_, pairing_, site).source.nodes.size() < 2) return false;
  if (!examination.matching(graphs_).split(pairing_, site, site_is_far)) return false;
  --rematches_left_;
  return true;
}

bool ConversionCheck::examine_failure(Examination& examination) {
  const CandidateFailure failure = examination.pass.failure.value_or(CandidateFailure());
  const Probe& probe = examination.probe;
  examination.statuses[{kNoValue, kNoValue}] = SiteStatus::Fault;
  if (!failure.node || examination.sites.empty()) {
    if (report_.failed(Check::Boundary)) return true;
    report_.faults.push_back({.check = Check::Boundary,
                              .message = failure.cause,
                              .fix = "If a dynamic size was fixed on purpose, declare that with --fixed-batch.",
                              .probe = probe.name,
                              .on_samples = probe.given});
    return true;
  }
  const std::size_t site = site_after(graphs_, pairing_, *failure.node);
  if (const auto known = faults_.find(examination.sites[site].key());
      known != faults_.end() && known->second.finding.waiver.empty()) {
    known->second.finding.on_samples |= probe.given;
    return true;
  }
  if (tries_split(examination, site, true)) {
    examination.statuses.erase({kNoValue, kNoValue});
    return false;
  }
  Finding finding = describe(probe, site, {}, {kInfinity});
  finding.message = "the candidate fails where the source has a result: " + failure.cause;
  finding.operators = describe_operators(graphs_.candidate, {*failure.node});
  record(std::move(finding), probe, site);
  faults_.at(examination.sites[site].key()).finding.waiver.clear();  // nothing after the failure was checked
  return true;
}

bool ConversionCheck::examine_without_restarts(const Probe& probe) {
  const Pass pass = run_lockstep(graphs_, pairing_, probe, {.restarts = false});
  if (pass.failure) return false;  // after a flipped step, since the restarted pass came through
  const std::vector<Judgement> judgements = judge(graphs_, pairing_, probe, pass, false);
  for (std::size_t site = pairing_.pairs.size(); site < judgements.size(); ++site) {
    if (!judgements[site].exceeds() || !pass.sites[site].incompatible.empty()) continue;
    // One flip can change everything after it, so any that the noise allows is reason enough.
    const std::vector<Tensor> jumps =
        measure_jumps(graphs_.source, probe.inputs, {.wants_outputs = true}, kConversionAllowance);
    const Tensor& own = jumps[graphs_.boundary.outputs()[site - pairing_.pairs.size()].source];
    const std::vector<double> moves = own.to_reals();
    const double furthest = moves.empty() ? 0 : *std::max_element(moves.begin(), moves.end());
    if (furthest > 4 * kConversionAllowance * judgements[site].score.noise) continue;
    const auto exceeds = [](const Judgement& judgement) { return judgement.exceeds(); };
    const auto first =
        static_cast<std::size_t>(std::find_if(judgements.begin(), judgements.end(), exceeds) - judgements.begin());
    const Pass kept = run_lockstep(graphs_, pairing_, probe, {.restarts = false, .inspected = first});
    Finding finding = describe(probe, first, kept.sites[first], judgements[first].score);
    finding.message = "differences that are each within the noise add up: " + finding.message;
    return record(std::move(finding), probe, first) == SiteStatus::Fault;
  }
  return false;
}

void ConversionCheck::fail_output(const Probe& probe, std::size_t output, const Tensor& expected, const Tensor& actual,
                                  const Score& score) {
  const std::size_t site = pairing_.pairs.size() + output;
  Finding finding =
      describe(probe, site, {.made = true, .scale = scale_of(expected), .expected = expected, .actual = actual}, score);
  finding.message += ", by more than the tolerance that was given";
  record(std::move(finding), probe, site);
}

Finding ConversionCheck::describe(const Probe& probe, std::size_t site, const Comparison& comparison,
                                  const Score& score) const {
  const Groups groups = groups_of(graphs_, pairing_, site);
  const ValueId result = graphs_.sites(pairing_)[site].source;
  const std::string name = graphs_.source.graph().value(result).name;
  const std::string subject =
      site < pairing_.pairs.size() ? fmt::format("the tensor '{}'", name) : fmt::format("the output '{}'", name);
  Finding finding{.message = subject + " " + (comparison.incompatible.empty() ? "differs" : comparison.incompatible),
                  .source_nodes = blame(graphs_.source, groups.source, result),
                  .operators = describe_operators(graphs_.candidate, groups.candidate.nodes),
                  .probe = probe.name,
                  .on_samples = probe.given,
                  .times_noise = score.times_noise};
  if (comparison.made && comparison.incompatible.empty()) {
    finding.worst = worst_element(comparison.expected, comparison.actual, score);
    finding.picture = picture_error(comparison.expected, comparison.actual,
                                    kConversionAllowance * score.noise + comparison.slack, probe.nans);
  }
  return finding;
}

std::vector<Origin> ConversionCheck::blame_operator(std::size_t node) const {
  const std::vector<Pair> sites = graphs_.sites(pairing_);
  if (sites.empty()) return {};
  const std::size_t site = site_after(graphs_, pairing_, node);
  return blame(graphs_.source, groups_of(graphs_, pairing_, site).source, sites[site].source);
}

std::string ConversionCheck::suggest_flag(const Pass& pass, std::size_t site) const {
  const Comparison& comparison = pass.sites[site];
  const OutputLink& link = graphs_.boundary.outputs()[site - pairing_.pairs.size()];
  const auto holds = [&](const Tensor& expected, const Layout& layout) {
    if (!layout.fits(expected.shape()) || !type_mismatch(expected.type(), layout, comparison.actual.type()).empty())
      return false;
    const Scale scale = scale_of(expected);
    const Deviation found =
        deviation(expected, layout.to_source(comparison.actual, expected.shape()), scale, Nans::Unchecked);
    return score(found, scale).times_noise <= 100 * kConversionAllowance;
  };
  if (link.layout.keeps_order() && holds(comparison.expected, Layout::nhwc())) {
    return "It looks like NHWC. Declare that with --nhwc-outputs.";
  }
  for (std::size_t other = 0; other < graphs_.source.model().user_output_count(); ++other) {
    if (other == link.source || !holds(pass.source_outputs[other], {})) continue;
    return fmt::format(
        "The candidate has the source's output {} in this place. If that is meant, give its order with --keep-output.",
        other);
  }
  return {};
}

SiteStatus ConversionCheck::record(Finding finding, const Probe& probe, std::size_t site) {
  const Group group = groups_of(graphs_, pairing_, site).source;
  std::optional<std::size_t> position;
  for (const std::size_t node : group.nodes) {
    const std::string& name = graphs_.source.node(node).name;
    // A waiver excuses values, never a type or a shape.
    if (const auto waiver = settings_.waivers.find(name); waiver != settings_.waivers.end() && finding.worst)
      finding.waiver = waiver->second;
    if (name == finding.source_nodes.front().node) position = node;
  }
  const SiteStatus status = finding.waiver.empty() ? SiteStatus::Fault : SiteStatus::Waived;
  faults_.insert_or_assign(graphs_.sites(pairing_)[site].key(),
                           Fault{std::move(finding), position.value_or(0), {pairing_, site, probe}});
  return status;
}

void ConversionCheck::tabulate(const Examination& examination) {
  for (std::size_t site = 0; site < examination.sites.size(); ++site) {
    if (!examination.pass.sites[site].made) continue;
    const Judgement& judgement = examination.judgements[site];
    const auto found = examination.statuses.find(examination.sites[site].key());
    const SiteStatus status =
        judgement.exceeds() && found != examination.statuses.end() ? found->second : SiteStatus::Ok;
    report_.count(Check::Conversion, 0, status == SiteStatus::Ok ? judgement.score.times_noise : 0);
    table_.add(examination.sites[site], examination.pass.sites[site].type, judgement, status);
  }
}

std::optional<FaultSite> ConversionCheck::finish() {
  table_.move_into(report_, pairing_);
  std::vector<Fault*> ordered;
  ordered.reserve(faults_.size());
  for (auto& entry : faults_) ordered.push_back(&entry.second);
  std::stable_sort(ordered.begin(), ordered.end(),
                   [](const Fault* a, const Fault* b) { return a->position < b->position; });
  std::optional<FaultSite> first;
  for (Fault* fault : ordered) {
    std::vector<Finding>& list = fault->finding.waiver.empty() ? report_.faults : report_.waived;
    if (!list.empty() && list.back().source_nodes == fault->finding.source_nodes &&
        list.back().check == Check::Conversion)
      continue;
    if (!first && fault->finding.waiver.empty()) first = std::move(fault->where);
    list.push_back(std::move(fault->finding));
  }
  return first;
}

}  // namespace circlet::verify

#include "verify/check/ledger.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/core/error.h"
#include "verify/segments/blame.h"

namespace circlet::verify {
namespace {

const char* status_name(SiteStatus status) {
  constexpr std::array kNames = {"ok", "unstable", "harmless", "waived", "fault"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::vector<Site> in_source_order(const Segments& segments) {
  std::vector<Site> sites(segments.size());
  std::iota(sites.begin(), sites.end(), 0);
  const auto place = [&](Site site) {
    const ValueId id = segments.pair(site).source;
    const Dataflow& flow = segments.graphs().source.flow();
    return id == kNoValue             ? std::nullopt
           : segments.is_output(site) ? std::max(flow.producer(id), flow.last_writer(id))
                                      : flow.producer(id);
  };
  std::stable_sort(sites.begin(), sites.end(), [&](Site a, Site b) { return place(a) < place(b); });
  return sites;
}

}  // namespace

void Ledger::note(Site site, const Outcome& outcome, SiteStatus status) {
  Entry& entry = entries_[site];
  const Score score = outcome.trouble.empty() ? outcome.judgement.score : Score{kInfinity};
  if (!entry.row) {
    const Side &source = segments_.graphs().source, &candidate = segments_.graphs().candidate;
    const Pair& pair = segments_.pair(site);
    const std::optional<std::size_t> maker = source.flow().producer(pair.source),
                                     counterpart = candidate.flow().producer(pair.candidate);
    entry.row = {.source = maker ? source.origin(*maker) : Origin{.node = source.graph().value(pair.source).name},
                 .source_op = maker ? source.node(*maker).op : "",
                 .candidate_op = counterpart ? describe_operators(candidate, {*counterpart})[0].op : "",
                 .candidate_name = candidate.graph().value(pair.candidate).name,
                 .type = outcome.expected.type().text()};
  } else if (std::pair(entry.status, entry.row->times_noise) >= std::pair(status, score.times_noise)) {
    return;
  }
  entry.status = status;
  entry.row->error = score.error;
  entry.row->noise = score.noise;
  entry.row->times_noise = score.times_noise;
  entry.row->noise_measured = outcome.judgement.allowed.defined();
}

void Ledger::move_findings(Report& report) {
  std::set<std::string> blamed;
  for (const Site site : in_source_order(segments_)) {
    std::optional<Finding>& finding = entries_[site].finding;
    if (!finding) continue;
    // Segments that share a node share its fault.
    const Origin& first = finding->source_nodes.front();
    if (!blamed.insert(fmt::format("{} {} {}", first.node, first.line, finding->waiver.empty())).second) continue;
    (finding->waiver.empty() ? report.faults : report.waived).push_back(std::move(*finding));
  }
}

void Ledger::move_into(Report& report) {
  move_findings(report);
  for (Site site = 0; site < entries_.size() && report.equivalent(); ++site) {
    if (entries_[site].unchecked && segments_.has_segment(site) && entries_[site].status != SiteStatus::Waived)
      throw Error(*entries_[site].unchecked);
  }
  const Side& source = segments_.graphs().source;
  std::set<ValueId> tabled;
  std::vector<bool> listed(source.graph().nodes.size());
  for (const Site site : in_source_order(segments_)) {
    Entry& entry = entries_[site];
    const bool holds = segments_.has_segment(site);
    // An output that is a pair as well needs no second row.
    const bool repeats = !tabled.insert(segments_.pair(site).source).second && entry.status == SiteStatus::Ok;
    if (entry.row && !repeats && (holds || entry.status == SiteStatus::Harmless)) {
      if (entry.status == SiteStatus::Ok) report.count(Check::Conversion, 0, entry.row->times_noise);
      entry.row->status = status_name(entry.status);
      report.tensors.push_back(*entry.row);
    }
    SegmentSummary summary{
        .evidence = entry.evidence, .status = status_name(entry.status), .curve = std::move(entry.curve)};
    for (const std::size_t node : holds ? segments_[site].source.cut.nodes : std::vector<std::size_t>()) {
      if (!listed[node]) summary.source_nodes.push_back(source.origin(node));
      listed[node] = true;
    }
    if (!summary.source_nodes.empty()) report.segments.push_back(std::move(summary));
  }
  report.count(Check::Conversion, report.tensors.size());
}

}  // namespace circlet::verify

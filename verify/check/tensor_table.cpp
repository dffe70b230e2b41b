#include "verify/check/tensor_table.h"

#include <array>

#include "verify/match/group.h"

namespace circlet::verify {
namespace {

const char* status_name(SiteStatus status) {
  constexpr std::array kNames = {"ok", "harmless", "unstable", "waived", "unexamined", "fault"};
  return kNames.at(static_cast<std::size_t>(status));
}

auto severity(SiteStatus status, bool noise_measured, double times_noise) {
  const bool is_notable = status != SiteStatus::Ok;
  return std::tuple(status == SiteStatus::Fault, is_notable, is_notable && noise_measured, times_noise);
}

}  // namespace

void TensorTable::add(const Pair& site, const TensorType& type, const Judgement& judgement, SiteStatus status) {
  const Side &source = graphs_.source, &candidate = graphs_.candidate;
  const std::optional<std::size_t> maker = source.flow().producer(site.source);
  const auto [found, is_new] = entries_.try_emplace({maker.value_or(0), site.key()});
  Entry& entry = found->second;
  if (!is_new && severity(entry.status, entry.row.noise_measured, entry.row.times_noise) >=
                     severity(status, judgement.noise_measured, judgement.score.times_noise)) {
    return;
  }
  const std::optional<std::size_t> counterpart = candidate.flow().producer(site.candidate);
  entry.status = status;
  entry.row = {.source = maker ? source.origin(*maker) : Origin{.node = source.graph().value(site.source).name},
               .source_op = maker ? source.node(*maker).op : "",
               .candidate_op = counterpart ? describe_operators(candidate, {*counterpart})[0].op : "",
               .candidate_name = candidate.graph().value(site.candidate).name,
               .type = type.text(),
               .error = judgement.score.error,
               .noise = judgement.score.noise,
               .times_noise = judgement.score.times_noise,
               .noise_measured = judgement.noise_measured,
               .status = status_name(status)};
}

void TensorTable::move_into(Report& report, const Pairing& pairing) {
  for (auto& [place, entry] : std::exchange(entries_, {})) {
    if (pairing.rejected.contains(place.second)) continue;
    if (entry.status == SiteStatus::Harmless) {
      report.warn({"harmless", "a tensor differs, but the difference reaches no output", {entry.row.source}});
    }
    report.tensors.push_back(std::move(entry.row));
  }
  report.count(Check::Conversion, report.tensors.size());
}

}  // namespace circlet::verify

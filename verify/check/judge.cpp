#include "verify/check/judge.h"

#include <algorithm>

#include "verify/compare/noise.h"

namespace circlet::verify {
namespace {

// The query for some sites of one side, and where each site's answer will stand.
struct SiteQuery {
  NoiseQuery query;
  std::vector<std::size_t> answers;
};

SiteQuery ask_about(const Graphs& graphs, const Pairing& pairing, const std::vector<std::size_t>& sites, bool restarts,
                    bool of_source) {
  const auto own = [&](const Pair& pair) { return of_source ? pair.source : pair.candidate; };
  SiteQuery asked;
  for (const Pair& pair : restarts ? pairing.pairs : std::vector<Pair>()) asked.query.restarts.push_back(own(pair));
  // An output is asked for as it is made, before any restart, unless it changes afterwards.
  const Dataflow& flow = (of_source ? graphs.source : graphs.candidate).flow();
  const std::vector<Pair> all = graphs.sites(pairing);
  for (const std::size_t site : sites) asked.query.wanted.push_back(own(all[site]));
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const ValueId id = asked.query.wanted[i];
    if (sites[i] < pairing.pairs.size() || (flow.producer(id) && !flow.last_writer(id))) {
      asked.answers.push_back(i);
      continue;
    }
    const OutputLink& link = graphs.boundary.outputs()[sites[i] - pairing.pairs.size()];
    asked.query.wants_outputs = true;
    asked.answers.push_back(sites.size() + (of_source ? link.source : link.candidate));
  }
  return asked;
}

// A quantized weight is off by up to half a step, which only the candidate knows.
std::vector<ByClass> weight_noise(const Graphs& graphs, const Pairing& pairing, const Probe& probe,
                                  const std::vector<std::size_t>& sites, bool restarts, std::uint64_t seed,
                                  std::size_t reruns = NoiseQuery().reruns) {
  // The reruns imitate this noise exactly, so it needs less margin than a converter's unknown arithmetic.
  constexpr double kShareOfAllowance = 3 / kConversionAllowance;
  std::vector<ByClass> noise(sites.size());
  if (graphs.candidate.original() == nullptr) return noise;
  SiteQuery asked = ask_about(graphs, pairing, sites, restarts, false);
  asked.query.seed = seed;
  asked.query.reruns = reruns;
  try {
    const std::vector<Tensor> inputs = graphs.boundary.candidate_inputs(probe.inputs, graphs.candidate.graph());
    const std::vector<ByClass> measured = measure_noise(graphs.candidate, inputs, asked.query);
    for (std::size_t i = 0; i < sites.size(); ++i) {
      const ByClass& found = measured[asked.answers[i]];
      noise[i] = {found[0] * kShareOfAllowance, std::max(found[0], found[1]) * kShareOfAllowance};
    }
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;  // the pass has the failure already
  }
  return noise;
}

// Roundings differ from element to element, but a wrong epsilon or scale moves them all one way, which shows far
// sooner. What a right converter's rounded scalars add up to is the noise here.
Score score_site(const Comparison& made, const ByClass& noise) {
  constexpr double kGainNoise = 0.6;
  constexpr double kClearOfNoise = 2;
  constexpr std::int64_t kManyElements = 256;
  Score found = score(made.deviation, made.scale, noise, made.slack);
  if (found.times_noise <= kClearOfNoise || made.type.dtype != DType::Float32 || made.slack > 0) return found;
  const double by_gain = std::abs(made.deviation.gain) / (kGainNoise * rounding_of(made.type.dtype));
  if (found.times_noise <= kConversionAllowance && by_gain > kConversionAllowance &&
      element_count(made.type.shape) >= kManyElements) {
    found.times_noise = by_gain;
    found.noise = found.error / by_gain;
  }
  return found;
}

}  // namespace

bool Judgement::exceeds() const { return score.times_noise > kConversionAllowance; }

std::vector<Judgement> judge(const Graphs& graphs, const Pairing& pairing, const Probe& probe, const Pass& pass,
                             bool restarts, const std::set<std::pair<ValueId, ValueId>>& settled) {
  // Four reruns of a few elements can all come out small by chance, so a near miss there gets more.
  constexpr std::uint64_t kMostRounds = 4;
  constexpr std::int64_t kFewElements = 256;
  constexpr double kNearMiss = 10 * kConversionAllowance;
  const std::vector<Pair> sites = graphs.sites(pairing);
  std::vector<Judgement> judgements(sites.size());
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const Comparison& made = pass.sites[i];
    judgements[i].score = made.incompatible.empty() ? score_site(made, {}) : Score{kInfinity};
    const bool has_noise = made.incompatible.empty() && is_floating(made.type.dtype) && made.deviation.broken_at < 0;
    if (judgements[i].exceeds() && has_noise && !settled.contains(sites[i].key())) open.push_back(i);
  }
  // With quantized weights nearly every site is open. More reruns only raise the noise, so one settles most of them.
  if (graphs.candidate.original() != nullptr && !open.empty()) {
    const std::vector<ByClass> weights = weight_noise(graphs, pairing, probe, open, restarts, kMostRounds, 1);
    for (std::size_t i = 0; i < open.size(); ++i) {
      const Comparison& made = pass.sites[open[i]];
      judgements[open[i]] = {score(made.deviation, made.scale, weights[i], made.slack), weights[i], true};
    }
    std::erase_if(open, [&](std::size_t site) { return !judgements[site].exceeds(); });
  }
  for (std::uint64_t round = 0; round < kMostRounds && !open.empty(); ++round) {
    SiteQuery asked = ask_about(graphs, pairing, open, restarts, true);
    asked.query.seed = round;
    const std::vector<ByClass> rounding = measure_noise(graphs.source, probe.inputs, asked.query);
    const std::vector<ByClass> weights = weight_noise(graphs, pairing, probe, open, restarts, round);
    for (std::size_t i = 0; i < open.size(); ++i) {
      const Comparison& made = pass.sites[open[i]];
      Judgement& judgement = judgements[open[i]];
      judgement.noise = larger(judgement.noise, larger(rounding[asked.answers[i]], weights[i]));
      judgement.noise_measured = true;
      judgement.score =
          restarts ? score_site(made, judgement.noise) : score(made.deviation, made.scale, judgement.noise, made.slack);
    }
    std::erase_if(open, [&](std::size_t site) {
      return !judgements[site].exceeds() || judgements[site].score.times_noise > kNearMiss ||
             element_count(pass.sites[site].type.shape) > kFewElements;
    });
  }
  return judgements;
}

Flips flips_at(const Graphs& graphs, const Pairing& pairing, const Probe& probe, std::size_t site,
               const Comparison& comparison, const Judgement& judgement) {
  if (!comparison.incompatible.empty()) return {false, comparison.actual};
  const SiteQuery asked = ask_about(graphs, pairing, {site}, true, true);
  const Tensor jumps = measure_jumps(graphs.source, probe.inputs, asked.query, kConversionAllowance)[asked.answers[0]];
  ByClass allowed = larger(comparison.scale.least_noise, judgement.noise);
  for (double& allowance : allowed) allowance = allowance * kConversionAllowance + comparison.slack;
  return find_flips(comparison.expected, comparison.actual, jumps, allowed, probe.nans);
}

}  // namespace circlet::verify

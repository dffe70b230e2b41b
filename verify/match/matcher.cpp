#include "verify/match/matcher.h"

#include <algorithm>

namespace circlet::verify {
namespace {

constexpr double kFurthest = 0.5;     // unrelated tensors lie at about 1.4, and rectified ones at about 1
constexpr double kIdentical = 1e-12;  // nearer than this, the order of the graphs decides

// A few elements can be alike by chance.
double furthest_for(std::int64_t size) { return size < 8 ? 1e-2 : kFurthest; }

// The nodes of a group that read a node's results, directly or not.
std::set<std::size_t> dependents(const Side& side, const Group& group, std::size_t node) {
  std::set<std::size_t> found;
  for (const std::size_t later : group.nodes) {
    for (const ValueId id : side.flow().sources(later)) {
      const std::optional<std::size_t> maker = side.flow().producer(id);
      if (maker && (*maker == node || found.contains(*maker))) found.insert(later);
    }
  }
  return found;
}

double close_distance(const Graphs& graphs) {
  if (graphs.candidate.original() != nullptr) return 0.03;
  const std::vector<Value>& values = graphs.source.graph().values;
  const auto is_half = [](const Value& value) {
    return is_floating(value.type.dtype) && byte_width(value.type.dtype) == 2;
  };
  return std::any_of(values.begin(), values.end(), is_half) ? 1e-2 : 1e-5;
}

// Behind rounded weights, a variance and itself plus epsilon may each lie nearer to the other's partner. No conversion
// computes two such neighbours in the opposite order, so their partners are exchanged.
void uncross(const Graphs& graphs, Pairing& pairing) {
  const auto operands = [](const Side& side, ValueId id) {
    const std::optional<std::size_t> node = side.flow().producer(id);
    return node && !rearranges(side, *node) ? side.flow().sources(*node) : std::vector<ValueId>();
  };
  std::map<ValueId, Pair*> by_source;
  for (Pair& pair : pairing.pairs) by_source[pair.source] = &pair;
  for (Pair& later : pairing.pairs) {
    for (const ValueId id : operands(graphs.source, later.source)) {
      const auto found = by_source.find(id);
      if (found == by_source.end()) continue;
      Pair& earlier = *found->second;
      const std::vector<ValueId> read = operands(graphs.candidate, earlier.candidate);
      if (std::find(read.begin(), read.end(), later.candidate) == read.end() ||
          graphs.source.graph().value(id).type != graphs.source.graph().value(later.source).type ||
          pairing.rejected.contains({id, later.candidate}) ||
          pairing.rejected.contains({later.source, earlier.candidate}))
        continue;
      std::swap(earlier.candidate, later.candidate);
      std::swap(earlier.layout, later.layout);
    }
  }
}

}  // namespace

Matcher::Matcher(const Graphs& graphs, const Probe& probe)
    : graphs_(graphs), probe_(probe), close_(close_distance(graphs)) {
  const Side& source = graphs.source;
  try {
    for (Execution execution = source.start(probe.inputs); !execution.done();) {
      const std::size_t node = execution.advance().nodes.front();
      for (const ValueId id : source.node(node).outputs) {
        if (!source.flow().varies(id) || source.graph().value(id).aten.is_number) continue;
        const Tensor value = source.read(execution, id);
        if (value.size() > 0) known_.push_back({id, node, rearranges(source, node), Fingerprint(value)});
      }
    }
  } catch (const Error& error) {
    if (is_models_failure(error)) throw SourceFailure(error);
    throw;
  }
  for (std::size_t i = 0; i < known_.size(); ++i)
    buckets_[element_count(known_[i].fingerprint.shape())].in_order.push_back(i);
  for (auto& entry : buckets_) {
    std::vector<std::size_t>& sorted = entry.second.by_magnitude = entry.second.in_order;
    std::stable_sort(sorted.begin(), sorted.end(), [&](std::size_t a, std::size_t b) {
      return known_[a].fingerprint.moments().magnitude < known_[b].fingerprint.moments().magnitude;
    });
  }
}

// A rearrangement in some odd layout is no partner: it may be the very transposition that went wrong.
const std::vector<Layout>& Matcher::layouts_of(const Known& known) {
  const Shape& shape = known.fingerprint.shape();
  std::vector<Layout>& layouts = layouts_[{shape, known.rearranges}];
  if (layouts.empty()) {
    layouts = Layout::all_of(shape);
    std::erase_if(layouts, [&](const Layout& one) {
      return known.rearranges && !one.keeps_order() && !one.is_channels_last(shape);
    });
  }
  return layouts;
}

// The likeliest partners: a bounded number, near in magnitude or near the last match in the source's order.
std::vector<std::size_t> Matcher::neighbours(std::int64_t size, const Moments& moments, std::size_t cursor) const {
  const auto bucket = buckets_.find(size);
  if (bucket == buckets_.end()) return {};
  std::vector<std::size_t> found;
  const auto take = [&](const std::vector<std::size_t>& from, auto centre, std::ptrdiff_t before,
                        std::ptrdiff_t after) {
    found.insert(found.end(), centre - std::min(before, centre - from.begin()),
                 centre + std::min(after, from.end() - centre));
  };
  const auto& [in_order, by_magnitude] = bucket->second;
  take(in_order, std::lower_bound(in_order.begin(), in_order.end(), cursor), 8, 24);
  const auto is_smaller = [&](std::size_t i) { return known_[i].fingerprint.moments().magnitude < moments.magnitude; };
  take(by_magnitude, std::partition_point(by_magnitude.begin(), by_magnitude.end(), is_smaller), 8, 8);
  // Unsigned wrap-around puts those after the cursor first.
  std::sort(found.begin(), found.end(), [&](std::size_t a, std::size_t b) { return a - cursor < b - cursor; });
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

std::vector<Matcher::Proposal> Matcher::propose(Pairing& pairing) {
  // A tensor and its rearrangements are equally alike, and the node that computed it makes the better partner.
  constexpr double kRearrangedPenalty = 8;
  constexpr std::size_t kKeptForEach = 6;
  std::set<ValueId> settled_sources;
  std::map<ValueId, std::size_t> settled_candidates;  // each with its partner's node
  std::map<ValueId, std::size_t> restarted_at;        // what follows a restart is like the source by our doing
  for (const Pair& pair : pairing.pairs) {
    if (pair.firm) settled_sources.insert(pair.source);
    if (pair.firm) settled_candidates[pair.candidate] = graphs_.source.flow().producer(pair.source).value_or(0);
    if (!pair.firm) restarted_at.emplace(pair.source, graphs_.candidate.flow().producer(pair.candidate).value_or(0));
  }
  std::vector<Proposal> proposals;
  std::size_t cursor = 0;
  const auto consider = [&](std::size_t node, ValueId id, const Execution& execution) {
    const Side& side = graphs_.candidate;
    if (const auto settled = settled_candidates.find(id); settled != settled_candidates.end()) {
      const auto is_passed = [&](const Known& known) { return known.node <= settled->second; };
      cursor = static_cast<std::size_t>(std::partition_point(known_.begin(), known_.end(), is_passed) - known_.begin());
      return;
    }
    if (!side.flow().varies(id) || !buckets_.contains(execution.value(id).size())) return;
    const Tensor value = side.read(execution, id).cast(DType::Float64);
    const Moments moments = Moments::of(value.values<double>());
    if (moments.is_uniform && value.size() > 1) return;
    std::vector<Proposal> own;
    for (const std::size_t i : neighbours(value.size(), moments, cursor)) {
      const Known& known = known_[i];
      if (settled_sources.contains(known.value) || pairing.rejected.contains({known.value, id})) continue;
      if (const auto restart = restarted_at.find(known.value); restart != restarted_at.end() && restart->second < node)
        continue;
      const auto found =
          known.fingerprint.compare(value.values<double>(), moments, layouts_of(known), furthest_for(value.size()));
      if (!found) continue;
      const double penalty =
          (known.rearranges ? kRearrangedPenalty : 1) * (rearranges(side, node) ? kRearrangedPenalty : 1);
      own.push_back({i, id, *found, std::max(found->distance, kIdentical) * penalty});
    }
    std::stable_sort(own.begin(), own.end(), [](const Proposal& a, const Proposal& b) { return a.rank < b.rank; });
    own.resize(std::min(own.size(), kKeptForEach));
    if (!own.empty()) cursor = own.front().known + 1;
    proposals.insert(proposals.end(), own.begin(), own.end());
  };
  reject_harmful(pairing, run_lockstep(graphs_, pairing, probe_, {.on_candidate = consider}));
  std::erase_if(proposals, [&](const Proposal& proposal) {
    const Known& known = known_[proposal.known];
    const std::size_t node = graphs_.candidate.flow().producer(proposal.candidate).value_or(0);
    return proposal.resemblance.distance > close_ &&
           (known.rearranges || rearranges(graphs_.candidate, node) || pairing.wary_sources.contains(known.value) ||
            pairing.wary_candidates.contains(proposal.candidate));
  });
  std::stable_sort(proposals.begin(), proposals.end(),
                   [](const Proposal& a, const Proposal& b) { return a.rank < b.rank; });
  return proposals;
}

// Half of a decomposed operator looks much like its result. Restarting there spoils the next pair, which had agreed.
void Matcher::reject_harmful(Pairing& pairing, const Pass& pass) const {
  const Side& side = graphs_.candidate;
  std::map<ValueId, const Pair*> pair_of;
  for (const Pair& pair : pairing.pairs) pair_of[pair.candidate] = &pair;
  std::vector<ValueId> open;
  for (std::size_t i = 0; i < pairing.pairs.size(); ++i) {
    const Comparison& made = pass.sites[i];
    const bool spoilt = made.made && made.deviation.largest[0] > 10 * close_ * made.scale.largest[0];
    if (spoilt && fresh_.contains(pairing.pairs[i].key())) open.push_back(pairing.pairs[i].candidate);
  }
  std::vector<Pair> harmful;
  for (std::set<ValueId> seen; !open.empty();) {
    const std::optional<std::size_t> node = side.flow().producer(open.back());
    open.pop_back();
    for (const ValueId id : node ? side.flow().sources(*node) : std::vector<ValueId>()) {
      if (!seen.insert(id).second) continue;
      const auto found = pair_of.find(id);
      if (found == pair_of.end()) open.push_back(id);
      if (found != pair_of.end() && !found->second->firm && !fresh_.contains(found->second->key()))
        harmful.push_back(*found->second);
    }
  }
  for (const Pair& pair : harmful) pairing.reject(pair);
}

void Matcher::sort_pairs(Pairing& pairing) const {
  std::stable_sort(pairing.pairs.begin(), pairing.pairs.end(), [&](const Pair& a, const Pair& b) {
    return graphs_.candidate.flow().producer(a.candidate) < graphs_.candidate.flow().producer(b.candidate);
  });
}

// For each of the source's values, the last node of the candidate that stands for one of its ancestors.
std::vector<std::size_t> Matcher::causal_bounds(const Pairing& pairing) const {
  const Side& source = graphs_.source;
  std::map<ValueId, std::size_t> partner_node;
  for (const Pair& pair : pairing.pairs)
    partner_node[pair.source] = graphs_.candidate.flow().producer(pair.candidate).value_or(0);
  std::vector<std::size_t> bounds(source.graph().values.size());
  for (std::size_t node = 0; node < source.graph().nodes.size(); ++node) {
    std::size_t bound = 0;
    for (const ValueId id : source.flow().sources(node)) {
      bound = std::max(bound, bounds[static_cast<std::size_t>(id)]);
      const auto partner = partner_node.find(id);
      const bool is_anchor =
          partner != partner_node.end() && !rearranges(source, source.flow().producer(id).value_or(0));
      if (is_anchor) bound = std::max(bound, partner->second);
    }
    for (const ValueId id : source.node(node).outputs) bounds[static_cast<std::size_t>(id)] = bound;
  }
  return bounds;
}

// The close proposals first. A looser one must not put a tensor before what it is made from.
std::set<std::pair<ValueId, ValueId>> Matcher::assign(Pairing& pairing, const std::vector<Proposal>& proposals) {
  std::set<std::size_t> sources;
  std::set<ValueId> candidates;
  std::set<std::pair<ValueId, ValueId>> loose;
  std::vector<std::size_t> inexact;
  for (const bool close : {true, false}) {
    const std::vector<std::size_t> bounds = close ? std::vector<std::size_t>() : causal_bounds(pairing);
    for (const Proposal& proposal : proposals) {
      const ValueId value = known_[proposal.known].value;
      if ((proposal.resemblance.distance <= close_) != close) continue;
      if (sources.contains(proposal.known) || candidates.contains(proposal.candidate)) continue;
      if (!close && graphs_.candidate.flow().producer(proposal.candidate) < bounds[static_cast<std::size_t>(value)])
        continue;
      sources.insert(proposal.known);
      candidates.insert(proposal.candidate);
      if (close && proposal.resemblance.distance > close_ / 30) inexact.push_back(pairing.pairs.size());
      pairing.pairs.push_back({value, proposal.candidate, proposal.resemblance.layout, close});
      (close ? fresh_ : loose).insert(pairing.pairs.back().key());
    }
  }
  // Behind a fault, a variance may be as close to itself plus epsilon as to its own partner. The next round can tell.
  for (const std::size_t position : loose.empty() ? std::vector<std::size_t>() : inexact)
    pairing.pairs[position].firm = false;
  sort_pairs(pairing);
  return loose;
}

// After a small fault the tensors are merely near. Restarting from them makes the next round's matches exact again.
void Matcher::extend(Pairing& pairing) {
  constexpr int kMostRounds = 4;
  std::set<std::pair<ValueId, ValueId>> earlier;
  for (int round = 0; round < kMostRounds; ++round) {
    const std::vector<Proposal> proposals = propose(pairing);
    std::erase_if(pairing.pairs, [](const Pair& pair) { return !pair.firm; });
    std::set<std::pair<ValueId, ValueId>> loose = assign(pairing, proposals);
    if (loose.empty() || loose == earlier) break;
    earlier = std::move(loose);
  }
  for (Pair& pair : pairing.pairs) pair.firm = pair.firm || fresh_.contains(pair.key());
  if (graphs_.candidate.original() == nullptr) return;
  uncross(graphs_, pairing);
  sort_pairs(pairing);
}

std::optional<Resemblance> Matcher::resemblance(const Known& known, const Tensor& candidate, double furthest) {
  if (candidate.size() != element_count(known.fingerprint.shape())) return std::nullopt;
  const Tensor plain = candidate.cast(DType::Float64);
  const auto elements = plain.values<double>();
  return known.fingerprint.compare(elements, Moments::of(elements), layouts_of(known), furthest);
}

bool Matcher::heals(Execution execution, const std::vector<const Known*>& witnesses, std::size_t& budget) {
  constexpr std::size_t kLookAhead = 40;
  try {
    for (std::size_t steps = 0; steps < kLookAhead && budget > 0 && !execution.done(); ++steps, --budget) {
      for (const ValueId id : graphs_.candidate.node(execution.advance().nodes.front()).outputs) {
        const Tensor value = graphs_.candidate.read(execution, id);
        const auto is_met = [&](const Known* witness) { return resemblance(*witness, value, close_).has_value(); };
        if (std::any_of(witnesses.begin(), witnesses.end(), is_met)) return true;
      }
    }
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
  }
  return false;
}

bool Matcher::split(Pairing& pairing, std::size_t site, bool site_is_far) {
  constexpr std::size_t kSourcesTried = 12;
  constexpr std::size_t kCandidatesTried = 40;
  constexpr std::size_t kMostWitnesses = 24;
  const Groups groups = groups_of(graphs_, pairing, site);
  const Pair end = graphs_.sites(pairing)[site];
  std::set<ValueId> paired_sources;
  std::set<ValueId> paired_candidates;
  for (const Pair& pair : pairing.pairs) {
    paired_sources.insert(pair.source);
    paired_candidates.insert(pair.candidate);
  }
  std::vector<const Known*> members;
  for (const Known& known : known_) {
    const bool in_group = std::binary_search(groups.source.nodes.begin(), groups.source.nodes.end(), known.node);
    const bool is_open = known.value == end.source ? site_is_far : !paired_sources.contains(known.value);
    if (in_group && is_open && members.size() < kMostWitnesses) members.push_back(&known);
  }
  if (members.size() < 2 || groups.candidate.nodes.size() < 2) return false;

  std::vector<Tensor> values;
  std::size_t best = std::min(kSourcesTried, members.size() - 1);
  for (Execution execution = graphs_.source.start(probe_.inputs); values.size() < best;) {
    const std::size_t node = execution.advance().nodes.front();
    while (values.size() < best && members[values.size()]->node == node) {
      values.push_back(graphs_.source.read(execution, members[values.size()]->value));
    }
  }

  std::optional<Pair> found;
  std::size_t budget = 2000;  // nodes run, over all the guesses
  const auto guess = [&](std::size_t node, ValueId id, const Execution& execution) {
    const std::vector<std::size_t>& nodes = groups.candidate.nodes;
    const auto place = std::lower_bound(nodes.begin(), nodes.end(), node);
    if (place == nodes.end() || *place != node || std::cmp_greater_equal(place - nodes.begin(), kCandidatesTried))
      return;
    if (paired_candidates.contains(id) || !graphs_.candidate.flow().varies(id)) return;
    const Tensor& held = execution.value(id);
    for (std::size_t i = 0; i < best; ++i) {
      const Known& known = *members[i];
      const bool same_kind =
          is_floating(values[i].dtype()) == is_floating(real_dtype(graphs_.candidate.graph().value(id)));
      if (values[i].size() != held.size() || !same_kind || pairing.rejected.contains({known.value, id})) continue;
      // A tensor that does not depend on this one, or has the same elements, would agree whatever the guess.
      const std::set<std::size_t> readers = dependents(graphs_.source, groups.source, known.node);
      std::vector<const Known*> witnesses(members.begin() + static_cast<std::ptrdiff_t>(i) + 1, members.end());
      std::erase_if(witnesses, [&](const Known* later) {
        const Moments& moments = later->fingerprint.moments();
        return !readers.contains(later->node) || moments.distance_to(known.fingerprint.moments()) <= kIdentical ||
               (moments.is_uniform && element_count(later->fingerprint.shape()) > 1);
      });
      // An elementwise operator agrees in any layout, so the shape must decide where it can.
      std::vector<Layout> layouts = layouts_of(known);
      std::erase_if(layouts, [&](const Layout& one) {
        return without_ones(one.permuted(values[i].shape())) != without_ones(held.shape());
      });
      if (layouts.empty()) layouts.emplace_back();
      for (const Layout& layout : layouts) {
        if (witnesses.empty() || i >= best) continue;
        Execution trial = execution;
        trial.replace(id, graphs_.candidate.stored(id, layout.to_candidate(values[i], held.shape())));
        if (!heals(std::move(trial), witnesses, budget)) continue;
        found = {known.value, id, layout, true};
        best = i;
      }
    }
  };
  run_lockstep(graphs_, pairing, probe_, {.on_candidate = guess});
  if (!found) return false;
  pairing.pairs.push_back(*found);
  sort_pairs(pairing);
  extend(pairing);
  return true;
}

}  // namespace circlet::verify

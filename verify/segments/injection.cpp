#include "verify/segments/injection.h"

#include <algorithm>

#include "verify/probe/probe.h"
#include "verify/segments/evidence.h"

namespace circlet::verify {
namespace {

using Reals = Pattern::Reals;
using Integers = Pattern::Integers;

// What one segment may spend on trials beyond those that its evidence needs, in passes over an element.
constexpr std::int64_t kSpareWork = 1 << 18;
constexpr std::int64_t kListedWithoutTable = 256;

// The most telling first.
constexpr Pattern kSampled[] = {
    {Reals::Rows},
    {Reals::Dense, 30},
    {Reals::Dense, 1e-3},
    {Reals::Sweep},
    {Reals::Ties},
    {Reals::Dense, 0},
    {Reals::Dense, 1, -30},
    {Reals::Dense, 4},
    {Reals::Dense, 1, 30},
    {Reals::Dense, 1000},
    {Reals::Dense, 1e-6},
    {Reals::Rows, 10},
    {Reals::Dense, 30, -1000},
    {Reals::Rows, 0.1},
    {Reals::Dense, 30, 1000},
    {Reals::Ties},
    {Reals::Dense, 0.2, 0.7},
    {Reals::Sweep, 1, 0, Integers::Near, 1},
    {Reals::Dense, 10},
    {Reals::Dense, 200},
};

template <typename Holds>
bool any_source_node(const Segments& segments, Site site, const Roots& roots, Holds holds) {
  const auto has_one = [&](Site one) {
    const std::vector<std::size_t>& nodes = segments[one].source.cut.nodes;
    return std::any_of(nodes.begin(), nodes.end(), holds);
  };
  return has_one(site) || std::any_of(roots.computed.begin(), roots.computed.end(), has_one);
}

// The most elements of any constant that an elementwise operator reads: each of them has a function of its own.
std::int64_t channels_of(const Side& side, const Cut& cut) {
  std::int64_t channels = 1;
  for (const std::size_t position : cut.nodes) {
    for (const ValueId id : side.node(position).inputs) {
      if (id != kNoValue) channels = std::max(channels, side.graph().value(id).constant.size());
    }
  }
  return channels;
}

}  // namespace

Injection::Injection(const Segments& segments, const Holdings& natural, Site site, SegmentRun& run,
                     BoundsFinder* bounds, std::uint64_t seed)
    : segments_(segments),
      natural_(natural),
      site_(site),
      run_(run),
      work_(std::max<std::int64_t>(run.work(), 1)),
      roots_(find_roots(segments, natural, site, bounds != nullptr ? Depth::Realistic : Depth::Entries)) {
  const Graphs& graphs = segments.graphs();
  std::set<double> constants;
  collect_constants(graphs.source, segments[site].source.cut, constants);
  collect_constants(graphs.candidate, segments[site].candidate.cut, constants);
  std::int64_t rows = segments[site].table_rows;
  for (const Site computed : roots_.computed) {
    computers_.emplace_back(segments, computed);
    collect_constants(graphs.source, segments[computed].source.cut, constants);
    rows = std::max(rows, segments[computed].table_rows);
  }
  std::vector<Slot> slots;
  for (const Site root : roots_.free) {
    const Held& held = natural.at(root);
    const ValueId id = segments.pair(root).source;
    slots.push_back({.type = {real_dtype(graphs.source.graph().value(id)), held.shape},
                     .typical = held.typical,
                     .natural = held.source,
                     .listed = rows > 0 ? rows + 2 : kListedWithoutTable,
                     .bounds = bounds != nullptr ? std::optional(bounds->of(id)) : std::nullopt,
                     .is_sorted = must_be_sorted(graphs.source, id)});
  }
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (is_integer(slots[i].type.dtype)) slots[i].domain = domain_of(i, slots);
  }
  for (Slot& slot : slots)
    draws_.emplace_back(std::move(slot), constants, Random(seed, site * 64 + draws_.size()).next());
  plan();
}

IndexRange Injection::domain_of(std::size_t root, const std::vector<Slot>& slots) {
  // An integer may say how long a result is, or how often a loop turns.
  constexpr double kCountReach = 100;
  const Side& source = segments_.graphs().source;
  const Slot& slot = slots[root];
  const auto counts = [&](std::size_t node) {
    const std::vector<ValueId>& results = source.node(node).outputs;
    return source.form(node) == Form::Loops ||
           std::any_of(results.begin(), results.end(), [&](ValueId id) { return source.is_shaped_by_data(id); });
  };
  const double reach = any_source_node(segments_, site_, roots_, counts) ? std::max(kCountReach, 2 * slot.typical)
                                                                         : std::max(kIntegerReach, 1024 * slot.typical);
  IndexRange range = reach_of(slot.type.dtype, reach);
  // What the candidate's type cannot hold is the business of the segment that narrows it.
  if (const ValueId partner = segments_.pair(roots_.free[root]).candidate; partner != kNoValue) {
    const IndexRange held = reach_of(segments_.graphs().candidate.graph().value(partner).type.dtype, reach);
    range = {std::max(range.lowest, held.lowest), std::min(range.highest, held.highest)};
  }
  if (any_source_node(segments_, site_, roots_, [&](std::size_t node) { return takes_indices(source, node); })) {
    const auto is_defined = [&](std::int64_t value) {
      std::vector<Tensor> values;
      for (const Slot& other : slots) {
        const bool is_plain = &other == &slot || !other.natural.defined();
        values.push_back(
            is_plain ? Tensor::full(other.type.dtype, other.type.shape, Scalar::integer(&other == &slot ? value : 0))
                     : other.natural);
      }
      try {
        return run_.run_source(computed_from(values), Values::Injected).defined();
      } catch (const SourceFailure&) {
        return false;
      }
    };
    range = defined_range(range, slot.natural.size() > 0 ? slot.natural.integer(0) : 0, is_defined);
  }
  range.distinct = any_source_node(segments_, site_, roots_,
                                   [&](std::size_t node) { return source.leaves_open(node, Open::RepeatedIndices); }) &&
                   range.is_limited;
  return range;
}

void Injection::plan() {
  if (draws_.empty()) return;
  const Segment& segment = segments_[site_];
  const auto spare = static_cast<std::size_t>(kSpareWork / work_);
  const auto has = [&](auto is_kind) {
    return std::any_of(draws_.begin(), draws_.end(), [&](const Draws& one) { return is_kind(one.slot().type.dtype); });
  };
  const auto most = [&](auto rounds) {
    std::size_t found = 0;
    for (const Draws& one : draws_) found = std::max(found, rounds(one));
    return found;
  };
  // Through computed entries, even a linear segment is some other function of its roots.
  const bool is_plain = std::all_of(roots_.computed.begin(), roots_.computed.end(), [&](Site site) {
    return segments_[site].evidence <= Evidence::Swept ||
           !segments_.graphs().source.holds_data(segments_.pair(site).source);
  });
  if (segment.evidence == Evidence::Sampled || (!is_plain && segment.evidence != Evidence::Exact)) {
    const std::size_t least = work_ > 64 * kSpareWork ? 2 : 4;
    patterns_.assign(kSampled, kSampled + std::clamp(spare, least, std::size(kSampled)));
  } else if (segment.evidence != Evidence::Swept) {
    patterns_.emplace_back();
    // Rounded weights leave a small bias visible only where nothing is multiplied by them.
    if (segment.evidence == Evidence::Linear && (spare > 1 || segments_.graphs().candidate.original() != nullptr))
      patterns_.push_back({Reals::Dense, 0});
  }
  if (segment.evidence == Evidence::Swept || (has_integers() && spare > 0)) {
    const std::int64_t channels = channels_of(segments_.graphs().source, segment.source.cut) * std::ssize(draws_);
    const std::size_t needed = most([](const Draws& one) { return one.sweep_rounds(); });
    const std::size_t wanted = most([&](const Draws& one) { return one.sweep_rounds(channels); });
    const std::size_t rounds = segment.evidence == Evidence::Swept
                                   ? std::max({needed, std::min(wanted, spare), std::size_t{1}})
                                   : std::min(needed, spare);
    const Reals reals = segment.evidence == Evidence::Swept ? Reals::Sweep : Reals::Dense;
    for (std::size_t round = 0; round < rounds; ++round) patterns_.push_back({reals, 1, 0, Integers::Sweep, round});
  }
  // Each element has bounds of its own, and a sweep may miss the one that reaches furthest.
  if (segment.evidence == Evidence::Swept && draws_.front().slot().bounds)
    patterns_.insert(patterns_.end(), {{Reals::Ends, 1, 1}, {Reals::Ends, 1, -1}});
  const std::size_t needed = most([](const Draws& one) { return one.listing_rounds(); });
  const std::size_t rounds = segment.table_rows > 0 ? needed : std::min(needed, spare);
  for (std::size_t round = 0; round < rounds; ++round)
    patterns_.push_back({Reals::Dense, 1, 0, Integers::Every, round});
  const auto is_truth = [](DType dtype) { return dtype == DType::Bool; };
  while (has(is_truth) && patterns_.size() < std::clamp<std::size_t>(spare, 4, 16)) patterns_.emplace_back();

  const Slot& only = draws_.front().slot();
  const bool is_small = only.type.dtype == DType::Bool || segment.table_rows > 0 ||
                        (only.domain.lowest >= -only.listed && only.domain.highest <= only.listed);
  lists_every_value_ = draws_.size() == 1 && !is_floating(only.type.dtype) && is_small && rounds == needed &&
                       segment.evidence != Evidence::Sampled && segment.evidence != Evidence::Linear;
}

bool Injection::is_one_function() const {
  return draws_.size() == 1 && is_floating(draws_[0].slot().type.dtype) &&
         segments_[site_].evidence == Evidence::Swept &&
         channels_of(segments_.graphs().source, segments_[site_].source.cut) == 1;
}

bool Injection::has_integers() const {
  return std::any_of(draws_.begin(), draws_.end(), [](const Draws& one) { return is_integer(one.slot().type.dtype); });
}

Holdings Injection::computed_from(const std::vector<Tensor>& values) {
  const Graphs& graphs = segments_.graphs();
  Holdings trial(&natural_);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const ValueId id = segments_.pair(roots_.free[i]).source;
    trial.replace(roots_.free[i], graphs.source.read(id, graphs.source.stored(id, values[i])));
  }
  for (std::size_t i = 0; i < computers_.size(); ++i) {
    Tensor result = computers_[i].run_source(trial, Values::Injected);
    if (result.shape() != natural_.at(roots_.computed[i]).shape)
      throw SourceFailure(Error(ErrorKind::Undefined, "the injected values give an entry another shape"));
    trial.replace(roots_.computed[i], std::move(result));
  }
  return trial;
}

Holdings Injection::trial(std::size_t trial, bool positive) {
  std::vector<Tensor> values;
  for (Draws& draws : draws_) {
    Pattern pattern = patterns_[trial];
    // Only the first root goes through its sweep in step; the others would always meet it at the same values.
    if (!values.empty() && pattern.integers == Integers::Sweep && trial % 2 == 1) pattern.round += patterns_.size();
    Tensor value = draws.draw(pattern, trial, values.empty() ? Tensor() : values.front());
    for (std::int64_t i = 0; positive && is_integer(value.dtype()) && i < value.size(); ++i) {
      if (value.integer(i) <= 0)
        value.set(i, draws.slot().natural.defined() ? draws.slot().natural.at(i) : Scalar::integer(1));
    }
    values.push_back(std::move(value));
  }
  return computed_from(values);
}

std::optional<Holdings> Injection::only_at(const Holdings& trial, std::span<const std::int64_t> elements) {
  const auto is_pointwise = [&](Site site) { return segments_[site].is_pointwise; };
  if (!is_pointwise(site_) || !std::all_of(roots_.computed.begin(), roots_.computed.end(), is_pointwise))
    return std::nullopt;
  const Shape shape = run_.run_source(trial, Values::Injected).shape();
  std::vector<Tensor> values;
  for (const Site root : roots_.free) {
    const Tensor &drawn = trial.at(root).source, &natural = natural_.at(root).source;
    values.push_back(natural.defined() && natural.shape() == shape ? natural.widened().clone() : drawn);
    for (const std::int64_t i : values.back().shares_storage_with(drawn) ? elements.first(0) : elements)
      values.back().set(i, drawn.at(i));
  }
  return computed_from(values);
}

}  // namespace circlet::verify

#include "verify/segments/widening.h"

#include <algorithm>

#include "verify/bounds/rules.h"
#include "verify/probe/probe.h"

namespace circlet::verify {
namespace {

double largest_difference(const Tensor& first, const Tensor& second) {
  const std::vector<double> a = first.to_reals(), b = second.to_reals();
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!std::isnan(a[i])) largest = std::max(largest, element_difference(a[i], b[i], DType::Float64, Nans::Unchecked));
  }
  return largest;
}

// How many times a difference can be enlarged and still be a change of the tensor, and not another tensor. Before a
// step it must be large, or it flips nothing.
double room_to_enlarge(const Held& held, bool before_step) {
  constexpr double kGross = 0.05, kEnlarged = 0.5, kBeforeStep = 30;
  if (!held.candidate.defined() || !is_floating(held.source.dtype())) return 1;
  const double size = typical_size(held.source), largest = largest_difference(held.source, held.candidate);
  if (largest == 0 || !std::isfinite(largest)) return 1;
  if (!before_step) return largest < kGross * size ? kEnlarged * size / largest : 1;
  std::vector<double> shares = held.source.to_reals();
  const std::vector<double> other = held.candidate.to_reals();
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const double share = std::abs((other[i] - shares[i]) / shares[i]);
    shares[i] = std::isfinite(share) ? share : 0;
  }
  const auto middle = shares.begin() + static_cast<std::ptrdiff_t>(shares.size() / 2);
  std::nth_element(shares.begin(), middle, shares.end());
  return std::max(1.0, std::min(kBeforeStep * size / largest, kEnlarged / *middle));
}

// The source's values plus `gain` times the difference, where that is more than noise.
Tensor enlarged(const Held& held, double gain) {
  Tensor result = held.candidate.widened().clone();
  const Tensor from = held.source.widened();
  const double* base = from.values<double>().data();
  const double* noise = held.noise.defined() ? held.noise.values<double>().data() : nullptr;
  for (double& element : result.mutable_values<double>()) {
    const bool is_noise = noise != nullptr && std::abs(element - *base) <= *noise++;
    if (std::isfinite(element - *base)) element = *base + (is_noise ? 0 : gain * (element - *base));
    ++base;
  }
  return result;
}

// The root mean square of a difference, as a share of the first tensor's size.
double relative_difference(const Tensor& first, const Tensor& second) {
  const std::vector<double> a = first.to_reals(), b = second.to_reals();
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i)
    squares += std::abs(a[i]) < kSentinel && std::isfinite(b[i]) ? (a[i] - b[i]) * (a[i] - b[i]) : 0;
  return std::sqrt(squares / static_cast<double>(std::max<std::size_t>(a.size(), 1))) / typical_size(first);
}

// The size of a tensor without what all its elements share: a large offset must not make a difference look small.
double spread_of(const Tensor& tensor) {
  const double first = tensor.size() > 0 ? tensor.real(0) : 0;
  const Tensor rest = mapped(tensor, [&](double element) { return element - first; });
  return std::min(typical_size(tensor), typical_size(rest));
}

class Widening {
 public:
  Widening(const Segments& segments, const Holdings& trial, Values values, Site origin,
           const std::vector<double>& typical, const WideningLimits& limits)
      : segments_(segments),
        trial_(trial),
        lanes_(&trial),
        values_(values),
        origin_(origin),
        typical_(typical),
        limits_(limits) {}

  Spread run(const Outcome& first) {
    failing_ = first.judgement.failing;
    if (first.failed_node) return {};
    if (carry(origin_, first, true)) return {};
    try {
      if (values_ == Values::Injected) catch_up();
      for (Site site = origin_ + 1; !waiting_.empty(); ++site) {
        if (!segments_.has_segment(site)) continue;
        if (steps_ > limits_.most_steps || step(site)) return {};
        lanes_.release_after(segments_, site);
      }
    } catch (const SourceFailure&) {
      return {Spread::End::Undefined};
    }
    return {is_material_ ? Spread::End::Vanishes : Spread::End::Negligible, std::move(differing_), is_made_up_for_};
  }

 private:
  // Earlier sites that are made from the injected ones still hold the probe's values. A later segment whose two sides
  // read different sites would take that for a difference.
  void catch_up() {
    std::vector<bool> is_stale(origin_), is_wanted(origin_);
    for (Site site = 0; site < origin_; ++site) {
      const std::set<Site>& data = segments_[site].source.data;
      is_stale[site] = !trial_.has_own(site) && std::any_of(data.begin(), data.end(), [&](Site entry) {
        return trial_.has_own(entry) || is_stale[entry];
      });
    }
    const auto want = [&](const std::set<Site>& entries) {
      for (const Site entry : entries) {
        if (entry < origin_ && (is_stale[entry] || !lanes_.at(entry).source.defined())) is_wanted[entry] = true;
      }
    };
    for (Site site = origin_ + 1; site < segments_.size(); ++site) {
      if (segments_[site].source.data != segments_[site].candidate.data) want(segments_[site].data_entries());
    }
    for (Site site = origin_; site-- > 0;) {
      if (is_wanted[site]) want(segments_[site].source.data);
    }
    for (Site site = 0; site < origin_; ++site) {
      if (is_wanted[site] && segments_.has_segment(site))
        lanes_.replace(site, SegmentRun(segments_, site).run_source(lanes_, values_));
    }
  }

  // Returns whether the difference has come to an end that counts.
  bool step(Site site) {
    SegmentRun run(segments_, site);
    const bool follows = waiting_.erase(site) > 0;
    const Outcome outcome = run.compare(lanes_, values_);
    if (outcome.differs() && (!follows || !outcome.failed_node)) return carry(site, outcome, follows);
    if (follows && !outcome.made.defined()) return true;
    lanes_.set(site, held_after(segments_, site, outcome));
    if (!follows) return false;
    ++steps_;
    blame_entries(site);
    if (!is_material_) return false;

    // The result agrees. If the segment does worse alone, it has made up for the difference. Otherwise that may merely
    // have drowned, or met a unit that is off.
    Holdings alike(&lanes_);
    for (const Site entry : segments_[site].entries()) {
      const Held& held = lanes_.at(entry);
      if (held.unfit.defined() && !segments_.is_input(entry)) return false;
      if (held.candidate.defined()) alike.replace(entry, held.source);
    }
    const Outcome alone = run.compare(alike, values_);
    if (!alone.made.defined() && !alone.differs()) return true;
    if (alone.differs() ||
        2 * relative_difference(outcome.expected, outcome.actual) < relative_difference(alone.expected, alone.actual)) {
      is_made_up_for_ = true;
      return false;
    }
    if (std::optional<Outcome> shown = show_enlarged(run, site, alone)) return carry(site, *shown, true);
    if (std::optional<Outcome> shown = show_elsewhere(run, site)) return carry(site, *shown, true);
    return false;
  }

  std::optional<Outcome> show_enlarged(SegmentRun& run, Site site, const Outcome& alone) const {
    const Side& source = segments_.graphs().source;
    const std::vector<std::size_t>& nodes = segments_[site].source.cut.nodes;
    // Only a linear segment's difference is as likely one way as the other, and at any size.
    const bool is_linear = segments_[origin_].evidence == Evidence::Linear;
    const bool steps = std::any_of(nodes.begin(), nodes.end(),
                                   [&](std::size_t node) {
                                     return source.numerics(node) >= Numerics::Steps &&
                                            source.form(node) != Form::Casts && source.form(node) != Form::Picks;
                                   }) ||
                       !is_floating(alone.expected.dtype());
    double gain = kInfinity;
    std::vector<Site> entries;
    for (const Site entry : segments_[site].data_entries()) {
      if (!lanes_.at(entry).candidate.defined()) continue;
      entries.push_back(entry);
      gain = std::min(gain, room_to_enlarge(lanes_.at(entry), steps && is_linear));
    }
    // Rounded weights drown even a gross difference, so behind them what counts is the share of it that is left.
    const bool is_rounded = segments_.graphs().candidate.original() != nullptr && is_floating(alone.expected.dtype());
    for (const double sign : {1, -1}) {
      if (entries.empty() || (sign < 0 && (gain <= 1 || !is_linear))) break;
      Holdings far(&lanes_);
      double before = 0;
      for (const Site entry : entries) {
        Held held = lanes_.at(entry);
        if (is_floating(held.source.dtype()) && is_floating(held.candidate.dtype()))
          held.candidate = enlarged(held, sign * gain);
        before = std::max(before, relative_difference(held.source, held.candidate));
        far.set(entry, std::move(held));
      }
      const Tensor made = run.run_candidate(far, values_);
      if (!made.defined()) continue;
      const double size = is_floating(alone.expected.dtype()) ? spread_of(alone.expected) : 1;
      if (is_rounded ? relative_difference(alone.actual, made) <= kVanishingBehindRounding * before
                     : largest_difference(alone.actual, made) <= kVanishingShare * size)
        continue;
      // What goes on is that change alone, without this segment's own noise.
      Outcome shown{.expected = alone.expected, .made = alone.made, .actual = made};
      if (is_rounded) {
        shown.actual = alone.expected.widened().clone();
        shown.actual.assign(zipped(zipped(made, alone.actual, std::minus<>()), alone.expected, std::plus<>()));
      }
      return shown;
    }
    return std::nullopt;
  }

  // A wrong weight is wrong for every value of its unit. So where the unit's activation is flat, the same difference
  // is tried at other values within its bounds.
  std::optional<Outcome> show_elsewhere(SegmentRun& run, Site site) const {
    const Segment& segment = segments_[site];
    if (limits_.bounds == nullptr || segments_[origin_].evidence != Evidence::Linear ||
        segment.evidence != Evidence::Swept || !segment.data_entries().contains(origin_) ||
        !lanes_.at(origin_).candidate.defined() || !is_floating(lanes_.at(origin_).source.dtype()))
      return std::nullopt;
    const Bounds bounds = limits_.bounds->of(segments_.pair(origin_).source);
    Random random(site);
    for (const double reach : {4.0, 8.0, 16.0, kRealReach}) {
      Held held = lanes_.at(origin_);
      held.source = held.source.widened().clone();
      held.candidate = held.candidate.widened().clone();
      for (const std::int64_t i : failing_) {
        const Interval range = bounds.at(i, reach * held.typical);
        const double difference = held.candidate.real(i) - held.source.real(i);
        held.source.set_real(i, range.lowest + (range.highest - range.lowest) * random.uniform());
        held.candidate.set_real(i, std::clamp(held.source.real(i) + difference, range.lowest, range.highest));
      }
      Holdings moved(&lanes_);
      moved.set(origin_, std::move(held));
      Outcome outcome = run.compare(moved, Values::Injected);
      if (outcome.differs() && outcome.actual.defined()) return outcome;
    }
    return std::nullopt;
  }

  // Lets the candidate go on from its own values. Returns whether the difference counts here.
  bool carry(Site site, const Outcome& outcome, bool follows) {
    Held held = held_after(segments_, site, outcome);
    (outcome.actual.defined() ? held.candidate : held.unfit) = outcome.actual.defined() ? outcome.actual : outcome.made;
    held.noise = outcome.judgement.allowed;
    const bool is_negligible =
        outcome.judgement.differs() && outcome.is_negligible(std::max(held.typical, typical_[site]));
    lanes_.set(site, std::move(held));
    if (!follows) return false;
    ++steps_;
    is_material_ = is_material_ || !is_negligible;
    if (segments_.is_end(site)) return is_material_;
    differing_.insert(site);
    if (site != origin_) blame_entries(site);
    waiting_.insert(segments_.readers(site).begin(), segments_.readers(site).end());
    return false;
  }

  // A second difference that meets the first may be what makes up for it, like the two factors of a product.
  void blame_entries(Site site) {
    for (const Site entry : segments_[site].entries()) {
      if (entry > origin_ && lanes_.at(entry).differs() && !segments_.is_end(entry)) differing_.insert(entry);
    }
  }

  const Segments& segments_;
  const Holdings& trial_;
  Holdings lanes_;
  Values values_;
  Site origin_;
  const std::vector<double>& typical_;
  const WideningLimits& limits_;
  std::vector<std::int64_t> failing_;  // at the origin
  std::set<Site> waiting_, differing_;
  std::size_t steps_ = 0;
  bool is_material_ = false, is_made_up_for_ = false;
};

}  // namespace

Held held_after(const Segments& segments, Site site, const Outcome& outcome) {
  Held held{.source = outcome.expected, .shape = outcome.expected.shape(), .typical = typical_size(outcome.expected)};
  const Pair& pair = segments.pair(site);
  const Shape& declared = segments.graphs().candidate.graph().value(pair.candidate).type.shape;
  if (outcome.actual.defined()) {
    held.candidate_shape = outcome.made.shape();
  } else if (is_static(declared) && element_count(declared) == outcome.expected.size() &&
             pair.layout.fits(held.shape)) {
    held.candidate_shape = declared;
  }
  return held;
}

Spread widen(const Segments& segments, const Holdings& trial, Values values, Site site, const Outcome& outcome,
             const std::vector<double>& typical, const WideningLimits& limits) {
  const auto follow = [&](const Outcome& first) {
    return Widening(segments, trial, values, site, typical, limits).run(first);
  };
  Spread spread = follow(outcome);
  if (spread.end != Spread::End::Vanishes || spread.is_made_up_for || spread.differing.size() < 2) return spread;

  // A small difference may only have faded into the noise of many segments. One that they remove goes at any size.
  const Held held{.source = outcome.expected, .candidate = outcome.actual, .noise = outcome.judgement.allowed};
  const double gain = room_to_enlarge(held, false);
  if (gain <= 1) return spread;
  Outcome large = outcome;
  large.actual = enlarged(held, gain);
  return follow(large).end == Spread::End::Output ? Spread() : spread;
}

}  // namespace circlet::verify

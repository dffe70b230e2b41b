#include "verify/check/reach.h"

#include <algorithm>

#include "verify/compare/noise.h"

namespace circlet::verify {
namespace {

// A comparison, an argmax and the like.
bool decides(const Side& side, std::size_t position) {
  const std::vector<ValueId>& results = side.node(position).outputs;
  const auto is_discrete = [&](ValueId id) { return !is_floating(real_dtype(side.graph().value(id))); };
  return side.numerics(position) == Numerics::Steps && std::any_of(results.begin(), results.end(), is_discrete);
}

bool feeds_decision(const Side& side, ValueId start) {
  std::set<std::size_t> seen;
  for (std::vector<ValueId> open = {start}; !open.empty();) {
    const ValueId id = open.back();
    open.pop_back();
    for (const std::size_t reader : side.flow().readers(id)) {
      if (decides(side, reader)) return true;
      const std::vector<ValueId>& results = side.node(reader).outputs;
      if (seen.insert(reader).second) open.insert(open.end(), results.begin(), results.end());
    }
  }
  return false;
}

// The rest of the candidate, run from the pair's value as it is, as it should be, and as it should be but rounded.
class Continuations {
 public:
  Continuations(const Graphs& graphs, const Pair& pair, const Probe& probe, const Tensor& expected,
                const Tensor& actual, double times_noise)
      : side_(graphs.candidate), nans_(probe.nans), expected_(expected), layout_(pair.layout) {
    // Only a difference far above rounding can be told apart from what rounding alone does downstream.
    constexpr double kFarAboveNoise = 1000;
    Execution start = side_.start(graphs.boundary.candidate_inputs(probe.inputs, side_.graph()));
    while (start.advance().nodes.front() != side_.flow().producer(pair.candidate)) {
    }
    const auto fork = [&](const Tensor& value) {
      runs_.push_back(start);
      const Tensor laid_out = pair.layout.to_candidate(value, start.value(pair.candidate).shape());
      runs_.back().replace(pair.candidate, side_.stored(pair.candidate, laid_out));
    };
    fork(actual);
    fork(expected);
    if (is_floating(expected.dtype()) && times_noise > kFarAboveNoise) {
      fork(Jitter(Imitation::Conversion, 0).moved(expected));
    }
    // An argmax hides a difference on most inputs, though not on all. Few elements may be a pair by chance.
    watches_steps_ =
        is_floating(expected.dtype()) && expected.size() >= 8 && feeds_decision(graphs.source, pair.source);
  }

  // Runs to the end, and returns whether the difference came to an output or to the operand of a decision.
  bool has_effect() {
    bool effect = false;
    while (!runs_[0].done()) {
      const std::size_t position = runs_[0].next_step().nodes.front();
      for (Execution& run : runs_) run.advance();
      const Node& node = side_.node(position);
      for (const ValueId id : node.outputs) met_expected_ = met_expected_ || holds_expected(id);
      if (!watches_steps_ || !decides(side_, position)) continue;
      for (const ValueId id : node.inputs) effect = effect || (id != kNoValue && differs(id));
    }
    for (const ValueId id : side_.graph().outputs) effect = effect || differs(id);
    return effect;
  }

  // Whether the candidate went on to compute the source's tensor after all, as when a clamp was still to come.
  bool met_expected() const { return met_expected_; }

  // Whether the candidate's own value leads to outputs that are clearly nearer the source's.
  bool own_value_is_better(const Boundary& boundary, const std::vector<Tensor>& source_outputs) const {
    std::array<double, 2> squares{};
    for (const OutputLink& link : boundary.outputs()) {
      const Tensor& expected = source_outputs[link.source];
      const Scale scale = scale_of(expected);
      for (std::size_t i = 0; i < squares.size(); ++i) {
        const Tensor actual = side_.read(runs_[i], side_.graph().outputs[link.candidate]);
        squares[i] += actual.size() != expected.size()
                          ? 1
                          : deviation(expected, link.layout.to_source(actual, expected.shape()), scale, nans_).squares;
      }
    }
    return 4 * squares[0] < squares[1];
  }

 private:
  bool holds_expected(ValueId id) const {
    if (runs_[0].value(id).size() != expected_.size()) return false;
    const Scale scale = scale_of(expected_);
    const Tensor value = layout_.to_source(side_.read(runs_[0], id), expected_.shape());
    return score(deviation(expected_, value, scale, nans_), scale).times_noise <= kConversionAllowance;
  }

  bool differs(ValueId id) const {
    // Some real faults move the outputs by less than their noise, and a bias before a norm by a ten-millionth of it.
    constexpr double kNegligible = 1e-3;
    // In a chaotic model a rounding grows as large as a fault does, which does not make the fault harmless.
    constexpr double kPlain = 1e3;
    const Tensor right = side_.read(runs_[1], id);
    const Scale scale = scale_of(right);
    const auto moved = [&](const Execution& run) {
      const Tensor value = side_.read(run, id);
      return value.shape() != right.shape() ? kInfinity
                                            : score(deviation(right, value, scale, nans_), scale).times_noise;
    };
    const double effect = moved(runs_[0]);
    return effect > kNegligible && (runs_.size() < 3 || effect > kPlain || effect > 2 * moved(runs_[2]));
  }

  const Side& side_;
  Nans nans_;
  Tensor expected_;
  Layout layout_;
  bool met_expected_ = false;
  std::vector<Execution> runs_;
  bool watches_steps_ = false;
};

}  // namespace

bool restart_does_harm(const Pass& restarted, const Pass& inspected, std::size_t site) {
  if (restarted.failure.has_value() != inspected.failure.has_value()) return restarted.failure.has_value();
  double with = 0;
  double without = 0;
  for (std::size_t i = site + 1; i < restarted.sites.size(); ++i) {
    const Comparison& first = restarted.sites[i];
    const Comparison& second = inspected.sites[i];
    if (!first.made || !second.made) continue;
    if (first.incompatible.empty() != second.incompatible.empty()) return second.incompatible.empty();
    if (first.deviation.squares == second.deviation.squares) continue;
    with += first.deviation.squares;
    without += second.deviation.squares;
  }
  return without < with;
}

Reach trace_reach(const Graphs& graphs, const Pairing& pairing, const Probe& probe, std::size_t site,
                  const Pass& restarted, const Pass& inspected, const Tensor& actual, double times_noise) {
  if (restart_does_harm(restarted, inspected, site)) return Reach::FalsePair;
  try {
    Continuations continuations(graphs, pairing.pairs[site], probe, inspected.sites[site].expected, actual,
                                times_noise);
    const bool has_effect = continuations.has_effect();
    if (continuations.met_expected()) return Reach::FalsePair;
    if (!has_effect) return Reach::Nowhere;
    return continuations.own_value_is_better(graphs.boundary, restarted.source_outputs) ? Reach::FalsePair
                                                                                        : Reach::Outputs;
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
    return Reach::Outputs;
  }
}

}  // namespace circlet::verify

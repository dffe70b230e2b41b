#include "verify/segments/segment_run.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "verify/probe/probe.h"

namespace circlet::verify {
namespace {

// For an entry of which only the sizes are read.
Tensor blank(DType dtype, const Shape& shape) {
  return Tensor::zeros(dtype, {}).view(shape, Shape(shape.size(), 0), 0);
}

RunOptions source_options(Values values) {
  return {.overflow = values == Values::Injected ? Overflow::Unknown
                      : values == Values::Probed ? Overflow::UnknownInHalf
                                                 : Overflow::Ignored};
}

RunOptions candidate_options(Values values) {
  return {.overflow = values == Values::Injected ? Overflow::Infinite : Overflow::Ignored};
}

template <typename Holds>
bool any_node(const Cut& cut, Holds holds) {
  return std::any_of(cut.nodes.begin(), cut.nodes.end(), holds);
}

// The largest rounding that the source has in a cut; 0 where it computes on integers alone.
double coarsest_rounding(const Side& side, const Cut& cut) {
  double coarsest = 0;
  const auto add = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      const DType dtype = id != kNoValue ? real_dtype(side.graph().value(id)) : DType::Bool;
      if (is_floating(dtype)) coarsest = std::max(coarsest, rounding_of(dtype));
    }
  };
  add(cut.results);
  for (const std::size_t position : cut.nodes) add(side.node(position).inputs), add(side.node(position).outputs);
  return coarsest;
}

Tensor finite_part(const Tensor& tensor) {
  Tensor result = tensor.clone();
  for (double& element : result.mutable_values<double>()) element = std::isfinite(element) ? element : 0;
  return result;
}

// Whether something is added before a product, so that a converter may have taken it through the weights.
bool adds_before_product(const Side& side, const Cut& cut) {
  const auto adds = std::find_if(cut.nodes.begin(), cut.nodes.end(), [&](std::size_t node) {
    const Form form = side.form(node);
    return form == Form::Additive || form == Form::Scales || form == Form::Normalizes;
  });
  return std::any_of(adds, cut.nodes.end(), [&](std::size_t node) { return side.is_heavy(node) && node != *adds; });
}

// The result of a cut whose last product has a bias that was summed in float32. Undefined if it has none.
Tensor with_summed_bias(const Side& side, const Cut& cut, const Tensor& made, double gain) {
  const auto last =
      std::find_if(cut.nodes.rbegin(), cut.nodes.rend(), [&](std::size_t node) { return side.is_heavy(node); });
  const std::vector<ValueId> operands = last != cut.nodes.rend() ? side.node(*last).inputs : std::vector<ValueId>();
  if (operands.size() != 3 || operands[1] == kNoValue || operands[2] == kNoValue || !is_floating(made.dtype()))
    return {};
  const Tensor &weights = side.graph().value(operands[1]).constant, &bias = side.graph().value(operands[2]).constant;
  if (bias.size() == 0 || !is_floating(bias.dtype())) return {};
  const double terms = static_cast<double>(weights.size()) / static_cast<double>(bias.size());
  const double share = gain * rounding_of(DType::Float32) * std::sqrt(terms) / 2, typical = typical_size(bias);
  const std::vector<double> offsets = bias.to_reals();
  Tensor moved = made.widened().clone();
  std::size_t position = 0;
  for (double& element : moved.mutable_values<double>())
    element += share * std::max(typical, std::abs(offsets[position++ % offsets.size()]));
  return moved;
}

}  // namespace

Tensor held_by_both(const Graphs& graphs, const Pair& pair, Tensor real) {
  if (pair.candidate == kNoValue || !is_floating(real.dtype())) return real;
  if (const std::optional<Interval> range = graphs.candidate.range(pair.candidate)) real = clamped(real, *range);
  const Value& value = graphs.candidate.graph().value(pair.candidate);
  if (!is_quantized(value) || value.quantization->scales.size() != 1) return real;
  return graphs.candidate.read(pair.candidate, graphs.candidate.stored(pair.candidate, real));
}

bool Outcome::is_negligible(double typical) const {
  if (!trouble.empty() || !is_floating(expected.dtype())) return false;
  const double resolved =
      kConversionAllowance * std::min(rounding_of(expected.dtype()), rounding_of(DType::Float32)) * typical;
  return std::all_of(judgement.failing.begin(), judgement.failing.end(),
                     [&](std::int64_t i) { return std::abs(expected.real(i) - actual.real(i)) <= resolved; });
}

SegmentRun::SegmentRun(const Segments& segments, Site site)
    : segments_(segments),
      graphs_(segments.graphs()),
      site_(site),
      segment_(segments[site]),
      pair_(segments.pair(site)),
      source_(graphs_.source, segment_.source.cut) {}

std::vector<Tensor> SegmentRun::source_entries(const Holdings& holdings) const {
  std::vector<Tensor> entries;
  for (const Site site : segment_.source.entries) {
    const Held& held = holdings.at(site);
    const Pair& pair = segments_.pair(site);
    entries.push_back(held.source.defined()
                          ? graphs_.source.stored(pair.source, held_by_both(graphs_, pair, held.source))
                          : blank(graphs_.source.graph().value(pair.source).type.dtype, held.shape));
  }
  return entries;
}

std::vector<Tensor> SegmentRun::candidate_entries(const Holdings& holdings, Jitter* jitter) const {
  const Side& side = graphs_.candidate;
  std::vector<Tensor> entries;
  for (const Site site : segment_.candidate.entries) {
    const Held& held = holdings.at(site);
    const Pair& pair = segments_.pair(site);
    Tensor real = held.candidate.defined() ? held.candidate : held.source;
    if (jitter != nullptr && held.noise.defined() && is_floating(real.dtype()))
      real = jitter->moved_by(real, finite_part(held.noise), 1 / kRerunMargin);
    if (held.unfit.defined()) {
      entries.push_back(side.stored(pair.candidate, held.unfit));
    } else if (real.defined()) {
      real = pair.layout.to_candidate(held_by_both(graphs_, pair, real), held.candidate_shape.value());
      entries.push_back(side.stored(pair.candidate, real));
    } else {
      entries.push_back(blank(side.graph().value(pair.candidate).type.dtype, held.candidate_shape.value()));
    }
  }
  return entries;
}

Tensor SegmentRun::run_source(const Holdings& holdings, Values values) {
  try {
    return source_.run(source_entries(holdings), source_options(values)).front();
  } catch (const Error& error) {
    // Values of our own may also be such that a loop never ends.
    if (is_models_failure(error) || (error.kind() == ErrorKind::Limit && values != Values::Given))
      throw SourceFailure(error);
    throw;
  }
}

Tensor SegmentRun::in_source_layout(const std::vector<Tensor>& results, const Shape& shape) const {
  const bool fits = !results.empty() && results[0].size() == element_count(shape) && pair_.layout.fits(shape);
  return fits ? pair_.layout.to_source(results[0], shape) : Tensor();
}

Tensor SegmentRun::run_candidate(const Holdings& holdings, Values values) {
  if (!candidate_) candidate_.emplace(graphs_.candidate, segment_.candidate.cut);
  return in_source_layout(candidate_->try_run(candidate_entries(holdings), candidate_options(values)),
                          holdings.at(site_).shape);
}

Standard SegmentRun::standard(Values values) const {
  // Either side may round to a neighbouring step where the other does not.
  constexpr double kOneStep = 1.001;
  const bool sums = segment_.evidence == Evidence::Linear || segment_.evidence == Evidence::Sampled;
  Standard standard{
      .noise = sums ? Noise::Neighbours : Noise::Own,
      .slack = kOneStep * std::max(graphs_.candidate.step(pair_.candidate), graphs_.source.step(pair_.source)),
      .nans = values == Values::Given ? Nans::MustMatch : Nans::Unchecked};
  if (graphs_.candidate.original() != nullptr && graphs_.candidate.range(pair_.candidate))
    standard.slack = graphs_.candidate.original()->value(pair_.candidate).quantization.value().scales[0] / 2.0;
  return standard;
}

// The expected and the actual result, less what is no fault.
std::pair<Tensor, Tensor> SegmentRun::comparable(const Outcome& outcome, Values values) const {
  if (!is_floating(outcome.expected.dtype()) || !is_floating(outcome.actual.dtype()))
    return {outcome.expected, outcome.actual};
  const Tensor wide = outcome.expected.widened();
  const double large = highest_real(wide.dtype()) / 16;
  const auto rounds = [&](std::size_t position) {
    return graphs_.source.numerics(position) == Numerics::Rounds || graphs_.source.numerics(position) == Numerics::Sums;
  };
  // In a sampled segment the overflow may have been in another element's share of the work, and left a NaN there.
  const bool is_sampled = segment_.evidence == Evidence::Sampled;
  const auto is_large = [&](double element) {
    return std::abs(element) > large || (is_sampled && std::isnan(element));
  };
  const bool overflows = values == Values::Injected && any_node(segment_.source.cut, rounds) &&
                         std::any_of(wide.values<double>().begin(), wide.values<double>().end(), is_large);
  const std::optional<Interval> range = graphs_.candidate.range(pair_.candidate);
  if (!range && !overflows) return {outcome.expected, outcome.actual};

  // Clipping to a grid is a cost. But where the candidate ends in a clamp of its own, the source is lent none.
  const std::optional<std::size_t> last = graphs_.candidate.flow().producer(pair_.candidate);
  const bool clamps = graphs_.candidate.original() != nullptr && last &&
                      graphs_.candidate.form(*last) == Form::Clamps && !segment_.candidate.cut.nodes.empty();
  std::pair result(wide.clone(), outcome.actual.widened().clone());
  double* got = result.second.mutable_values<double>().data();
  for (double& wanted : result.first.mutable_values<double>()) {
    // Where a formula passes the largest number, it is chance which of two does so first.
    if (overflows && (std::isinf(wanted) || ((is_sampled || is_large(wanted)) && !std::isfinite(*got))))
      wanted = std::nan("");
    if (range && (!clamps || *got < range->lowest || *got > range->highest || wanted > range->highest)) {
      wanted = std::clamp(wanted, range->lowest, range->highest);
      *got = std::clamp(*got, range->lowest, range->highest);
    }
    ++got;
  }
  return result;
}

std::vector<Rerun> SegmentRun::rerun(const Holdings& holdings, Values values, const Outcome& outcome,
                                     std::uint64_t round) {
  const Side& source = graphs_.source;
  const std::vector<std::size_t>& nodes = segment_.source.cut.nodes;
  const auto products =
      std::count_if(nodes.begin(), nodes.end(), [&](std::size_t node) { return source.is_heavy(node); });
  const Jitter::Settings settings{.seed = round / 2,
                                  .gain = Standard().rerun_gain() * (round % 2 == 0 ? 1 : -1),
                                  .coarsest = coarsest_rounding(source, segment_.source.cut),
                                  .sums_in_float32 = products > 1};
  // One side alone settles most cases: the candidate where its weights are rounded, and otherwise the source.
  const bool weights_rule = candidate_->has_rounded_weights() && byte_width(outcome.expected.dtype()) > 2;
  std::vector<Rerun> reruns;
  if (round > 0 || !weights_rule) {
    Jitter jitter(settings);
    RunOptions options = source_options(values);
    options.jitter = &jitter;
    const std::vector<Tensor> moved = source_.try_run(source_entries(holdings), options);
    reruns.push_back({outcome.expected, moved.empty() ? Tensor() : moved[0]});
  }
  if (round > 0 || weights_rule) {
    Jitter jitter(settings);
    RunOptions options = candidate_options(values);
    options.jitter = &jitter;
    options.moves_weights = true;
    const std::vector<Tensor> moved = candidate_->try_run(candidate_entries(holdings, &jitter), options);
    reruns.push_back({outcome.actual, in_source_layout(moved, outcome.expected.shape())});
  }
  if (round == 0 && adds_before_product(source, segment_.source.cut)) {
    const Tensor moved = with_summed_bias(graphs_.candidate, segment_.candidate.cut, outcome.made, settings.gain / 2);
    if (moved.defined()) reruns.push_back({outcome.actual, in_source_layout({moved}, outcome.expected.shape())});
  }
  return reruns;
}

Outcome SegmentRun::compare(const Holdings& holdings, Values values) {
  Outcome outcome{.expected = run_source(holdings, values)};
  const auto is_known = [&](Site site) {
    return holdings.at(site).candidate_shape || holdings.at(site).unfit.defined();
  };
  if (!std::all_of(segment_.candidate.entries.begin(), segment_.candidate.entries.end(), is_known)) return outcome;
  if (!candidate_) candidate_.emplace(graphs_.candidate, segment_.candidate.cut);
  try {
    outcome.made = candidate_->run(candidate_entries(holdings), candidate_options(values)).front();
  } catch (const Error& error) {
    const bool never_ends = error.kind() == ErrorKind::Limit && !segment_.candidate.cut.nodes.empty() &&
                            graphs_.candidate.form(candidate_->last_node()) == Form::Loops;
    if (!is_models_failure(error) && !never_ends) throw;
    outcome.failed_node = candidate_->last_node();
    outcome.trouble = error.cause();
    return outcome;
  }
  const TensorType wanted = outcome.expected.type();
  outcome.actual = in_source_layout({outcome.made}, wanted.shape);
  if (segments_.is_output(site_) || !outcome.actual.defined()) {
    outcome.trouble =
        type_mismatch(wanted, pair_.layout.fits(wanted.shape) ? pair_.layout : Layout(), outcome.made.type());
    if (!outcome.trouble.empty()) return outcome;
  }
  const auto [expected, actual] = comparable(outcome, values);
  outcome.judgement = judge(expected, actual, standard(values),
                            [&](std::uint64_t round) { return rerun(holdings, values, outcome, round); });
  return outcome;
}

Outcome SegmentRun::compare_precision(const Holdings& holdings) {
  Outcome outcome{.expected = run_source(holdings, Values::Given)};
  if (!candidate_) candidate_.emplace(graphs_.candidate, segment_.candidate.cut);
  const RunOptions declared{.precision = Precision::Declared};
  const std::vector<Tensor> made = candidate_->try_run(candidate_entries(holdings), declared);
  outcome.actual = in_source_layout(made, outcome.expected.shape());
  if (!outcome.actual.defined()) return outcome;
  outcome.made = made[0];
  if (!is_floating(outcome.expected.dtype())) return outcome;

  const Standard standard{
      .noise = Noise::Tensor,
      .allowance = kLostPrecision,
      .roundings = std::max(1.0, kNoticeableShare / kLostPrecision / rounding_of(outcome.expected.dtype()))};
  const auto reruns = [&](std::uint64_t round) {
    Jitter jitter(
        {.seed = round / 2, .gain = standard.rerun_gain() * (round % 2 == 0 ? 1 : -1), .sums_in_float32 = true});
    const std::vector<Tensor> entries = source_entries(holdings);
    std::vector<Rerun> results;
    for (const RunOptions& options : {RunOptions{.jitter = &jitter}, declared}) {
      for (Tensor& moved : source_.try_run(entries, options)) results.push_back({outcome.expected, std::move(moved)});
    }
    return results;
  };
  outcome.judgement = judge(outcome.expected, outcome.actual, standard, reruns);
  return outcome;
}

}  // namespace circlet::verify

#include "verify/match/lockstep.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace circlet::verify {
namespace {

// The two zeros compare equal, but a division makes opposite infinities of them.
bool has_negative_zero(const Tensor& tensor) {
  if (!is_floating(tensor.dtype())) return false;
  const Tensor wide = tensor.widened();
  const std::span<const double> values = wide.values<double>();
  return std::any_of(values.begin(), values.end(), [](double value) { return value == 0 && std::signbit(value); });
}

// The source's run, which holds each paired value from when it is made until the candidate asks for it.
class SourceRun {
 public:
  SourceRun(const Side& side, const Pairing& pairing, const Probe& probe, Observer* observer)
      : side_(side), probe_(probe), execution_(side.start(probe.inputs, observer)) {
    for (const Pair& pair : pairing.pairs) waiting_.emplace(pair.source, Tensor());
  }

  Tensor take(ValueId id) {
    while (!waiting_.at(id).defined() && !execution_.done()) advance();
    return std::move(waiting_.extract(id).mapped());
  }

  std::vector<Tensor> finish() {
    waiting_.clear();
    while (!execution_.done()) advance();
    return side_.finish(execution_);
  }

 private:
  void advance() {
    try {
      for (const ValueId id : side_.node(execution_.advance().nodes.front()).outputs) {
        if (!probe_.given) refuse_half_overflow(id);
        if (const auto entry = waiting_.find(id); entry != waiting_.end()) entry->second = side_.read(execution_, id);
      }
    } catch (const Error& error) {
      if (is_models_failure(error)) throw SourceFailure(error);
      throw;
    }
  }

  // Where float16 overflows, the result depends on which intermediates a runtime keeps wider.
  void refuse_half_overflow(ValueId id) const {
    constexpr double kRoundsToInfinity = 65520;
    if (execution_.value(id).dtype() != DType::Float16) return;
    for (const double element : execution_.value(id).to_reals()) {
      if (std::isfinite(element) && std::abs(element) >= kRoundsToInfinity) {
        fail(ErrorKind::Undefined, "'{}' overflows float16", side_.graph().value(id).name);
      }
    }
  }

  const Side& side_;
  const Probe& probe_;
  Execution execution_;
  std::map<ValueId, Tensor> waiting_;
};

Comparison compare(const Graphs& graphs, const Pair& site, Tensor expected, Tensor actual, Nans nans, bool keeps) {
  actual = site.layout.to_source(actual, expected.shape());
  // Either side may round to a neighbouring step where the other does not.
  constexpr double kOneStep = 1.001;
  Comparison comparison{
      .made = true, .type = expected.type(), .slack = kOneStep * graphs.candidate.step(site.candidate)};
  if (const std::optional<Interval> range = graphs.candidate.range(site.candidate)) {
    expected = clamped(expected, *range);
    actual = clamped(actual, *range);
    comparison.slack =
        graphs.candidate.original()->value(site.candidate).quantization.value_or(Quantization()).scales.at(0) / 2.0;
  }
  comparison.scale = scale_of(expected);
  comparison.deviation = deviation(expected, actual, comparison.scale, nans);
  if (keeps) {
    comparison.expected = std::move(expected);
    comparison.actual = std::move(actual);
  }
  return comparison;
}

// Returns the failure, if the candidate has one.
std::optional<CandidateFailure> run_candidate(const Graphs& graphs, const Pairing& pairing, const Probe& probe,
                                              const PassOptions& options, SourceRun& source, Pass& pass,
                                              std::vector<Tensor>& outputs) {
  const Side& side = graphs.candidate;
  std::map<ValueId, std::size_t> site_of;
  for (std::size_t i = 0; i < pairing.pairs.size(); ++i) site_of.emplace(pairing.pairs[i].candidate, i);
  std::optional<std::size_t> position;
  try {
    Execution execution =
        side.start(graphs.boundary.candidate_inputs(probe.inputs, side.graph()), options.observers.candidate);
    for (position = 0; !execution.done(); ++*position) {
      execution.advance();
      for (const ValueId id : side.node(*position).outputs) {
        if (options.on_candidate) options.on_candidate(*position, id, execution);
        const auto found = site_of.find(id);
        if (found == site_of.end()) continue;
        const Pair& pair = pairing.pairs[found->second];
        const Tensor expected = source.take(pair.source);
        const Tensor actual = side.read(execution, id);
        if (expected.size() != actual.size() || !pair.layout.fits(expected.shape())) continue;
        if (options.on_pair) options.on_pair(pair, expected, pair.layout.to_source(actual, expected.shape()));
        const bool inspected = options.inspected == found->second;
        const Comparison& made = pass.sites[found->second] =
            compare(graphs, pair, expected, actual, probe.nans, inspected);
        const bool equal = made.deviation.largest == ByClass{} && made.deviation.broken_at < 0 && !side.range(id);
        if (!options.restarts || inspected || (equal && !has_negative_zero(expected) && !has_negative_zero(actual)))
          continue;
        execution.replace(id, side.stored(id, pair.layout.to_candidate(expected, actual.shape())));
      }
    }
    outputs = side.finish(execution);
  } catch (const SourceFailure&) {
    throw;
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
    if (position >= side.graph().nodes.size()) position.reset();
    return CandidateFailure{position, error.cause()};
  }
  return std::nullopt;
}

}  // namespace

void Pairing::reject(const Pair& pair) {
  const auto key = pair.key();
  rejected.insert(key);
  wary_sources.insert(key.first);
  wary_candidates.insert(key.second);
  std::erase_if(pairs, [&](const Pair& other) { return other.key() == key; });
}

std::vector<Pair> Graphs::sites(const Pairing& pairing) const {
  std::vector<Pair> all = pairing.pairs;
  for (const OutputLink& link : boundary.outputs()) {
    all.push_back({source.graph().outputs[link.source], candidate.graph().outputs[link.candidate], link.layout, true});
  }
  return all;
}

std::string type_mismatch(const TensorType& expected, const Layout& layout, const TensorType& actual) {
  const TensorType wanted{expected.dtype, layout.permuted(expected.shape)};
  return wanted == actual ? "" : fmt::format("is {} in the candidate, but should be {}", actual.text(), wanted.text());
}

Pass run_lockstep(const Graphs& graphs, const Pairing& pairing, const Probe& probe, const PassOptions& options) {
  const std::vector<Pair> sites = graphs.sites(pairing);
  Pass pass{.sites = std::vector<Comparison>(sites.size())};
  SourceRun source(graphs.source, pairing, probe, options.observers.source);
  std::vector<Tensor> outputs;
  pass.failure = run_candidate(graphs, pairing, probe, options, source, pass, outputs);
  if (options.on_candidate) return pass;
  pass.source_outputs = source.finish();
  for (std::size_t i = pairing.pairs.size(); i < sites.size() && !pass.failure; ++i) {
    const OutputLink& link = graphs.boundary.outputs()[i - pairing.pairs.size()];
    const Tensor& expected = pass.source_outputs[link.source];
    const Tensor& actual = outputs[link.candidate];
    std::string incompatible = type_mismatch(expected.type(), link.layout, actual.type());
    if (incompatible.empty()) {
      pass.sites[i] = compare(graphs, sites[i], expected, actual, probe.nans, true);
    } else {
      pass.sites[i] = {true, std::move(incompatible), expected.type(), {}, {}, 0, expected, actual};
    }
  }
  return pass;
}

}  // namespace circlet::verify

#include "verify/match/lockstep.h"

#include <map>

namespace circlet::verify {
namespace {

// The source's run, which holds each paired value from when it is made until the candidate asks for it.
class SourceRun {
 public:
  SourceRun(const Side& side, const Pairing& pairing, const Probe& probe, Observer* observer)
      : side_(side), execution_(side.start(probe.inputs, observer)) {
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
        if (const auto entry = waiting_.find(id); entry != waiting_.end()) entry->second = side_.read(execution_, id);
      }
    } catch (const Error& error) {
      if (is_models_failure(error)) throw SourceFailure(error);
      throw;
    }
  }

  const Side& side_;
  Execution execution_;
  std::map<ValueId, Tensor> waiting_;
};

void run_candidate(const Graphs& graphs, const Pairing& pairing, const Probe& probe, const PassOptions& options,
                   SourceRun& source) {
  const Side& side = graphs.candidate;
  std::map<ValueId, const Pair*> pairs;
  for (const Pair& pair : pairing.pairs) pairs.emplace(pair.candidate, &pair);
  Execution execution =
      side.start(graphs.boundary.candidate_inputs(probe.inputs, side.graph()), options.observers.candidate);
  while (!execution.done()) {
    for (const ValueId id : side.node(execution.advance().nodes.front()).outputs) {
      if (!pairs.contains(id)) continue;
      const Pair& pair = *pairs.at(id);
      const Tensor expected = source.take(pair.source), actual = side.read(execution, id);
      if (expected.size() != actual.size() || !pair.layout.fits(expected.shape())) continue;
      options.on_pair(pair, expected, pair.layout.to_source(actual, expected.shape()));
      if (options.restarts) execution.replace(id, side.stored(id, pair.layout.to_candidate(expected, actual.shape())));
    }
  }
}

}  // namespace

Pass run_lockstep(const Graphs& graphs, const Pairing& pairing, const Probe& probe, const PassOptions& options) {
  SourceRun source(graphs.source, pairing, probe, options.observers.source);
  try {
    run_candidate(graphs, pairing, probe, options, source);
  } catch (const SourceFailure&) {
    throw;
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
  }
  return {source.finish()};
}

}  // namespace circlet::verify

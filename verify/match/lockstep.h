#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "verify/boundary.h"
#include "verify/probe/probe.h"
#include "verify/side.h"

namespace circlet::verify {

// A value of each graph, which should hold the same elements.
struct Pair {
  ValueId source = kNoValue, candidate = kNoValue;
  Layout layout;
  bool firm = false;  // confirmed by its values, and not merely the nearest

  std::pair<ValueId, ValueId> key() const { return {source, candidate}; }
};

struct Pairing {
  std::vector<Pair> pairs;  // in the candidate's order; no value is in two
  std::set<std::pair<ValueId, ValueId>> rejected;
  // Values that were once paired in error. A mere likeness will not pair them again.
  std::set<ValueId> wary_sources, wary_candidates;

  void reject(const Pair& pair);
};

// The two graphs under test.
struct Graphs {
  const Side& source;
  const Side& candidate;
  const Boundary& boundary;

  // The places where the graphs are compared: the pairs, and after them the outputs.
  std::vector<Pair> sites(const Pairing& pairing) const;
};

struct Comparison {
  bool made = false;
  std::string incompatible;  // for an output: how its type differs
  TensorType type;
  Scale scale;
  Deviation deviation;
  double slack = 0;         // what quantization accounts for
  Tensor expected, actual;  // on request; both in the source's layout
};

struct CandidateFailure {
  std::optional<std::size_t> node;  // none if it refused the inputs
  std::string cause;
};

struct Pass {
  std::vector<Comparison> sites;
  std::vector<Tensor> source_outputs;  // as reals
  std::optional<CandidateFailure> failure;
};

struct Observers {
  Observer *source = nullptr, *candidate = nullptr;
};

struct PassOptions {
  bool restarts = true;
  std::optional<std::size_t> inspected;  // this site keeps its tensors, and is not restarted
  // Sees each of the candidate's results before any restart. The pass then leaves the outputs uncompared.
  std::function<void(std::size_t node, ValueId, const Execution&)> on_candidate;
  Observers observers;
  // Sees each pair's tensors, both in the source's layout.
  std::function<void(const Pair&, const Tensor& expected, const Tensor& actual)> on_pair;
};

// Runs both graphs in float64, compares them at each pair, and restarts the candidate there from the source's values.
// The source runs only as far ahead as the next pair needs. Throws SourceFailure.
Pass run_lockstep(const Graphs& graphs, const Pairing& pairing, const Probe& probe, const PassOptions& options = {});

// How an output's type differs from the source's, or nothing.
std::string type_mismatch(const TensorType& expected, const Layout& layout, const TensorType& actual);

}  // namespace circlet::verify

#pragma once

#include <vector>

#include "verify/boundary.h"
#include "verify/side.h"

namespace circlet::verify {

// A value of each graph, which should hold the same elements.
struct Pair {
  ValueId source = kNoValue, candidate = kNoValue;
  Layout layout;
};

struct Pairing {
  std::vector<Pair> pairs;  // in the candidate's order; no value is in two
};

// The two graphs under test.
struct Graphs {
  const Side& source;
  const Side& candidate;
  const Boundary& boundary;

  // The places where the graphs are compared: the pairs, and after them the outputs.
  std::vector<Pair> sites(const Pairing& pairing) const {
    std::vector<Pair> all = pairing.pairs;
    for (const OutputLink& link : boundary.outputs())
      all.push_back({source.graph().outputs[link.source], candidate.graph().outputs[link.candidate], link.layout});
    return all;
  }
};

}  // namespace circlet::verify

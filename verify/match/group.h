#pragma once

#include <vector>

#include "verify/match/lockstep.h"

namespace circlet::verify {

// The nodes that make a site's value from earlier pairs, inputs and constants.
struct Group {
  std::vector<std::size_t> nodes;    // in order
  std::vector<std::size_t> anchors;  // the earlier pairs that they read
};

struct Groups {
  Group source, candidate;
};

// `site` is a position in Graphs::sites. Only the first `usable_pairs` pairs end the search.
Groups groups_of(const Graphs& graphs, const Pairing& pairing, std::size_t site, std::size_t usable_pairs = SIZE_MAX);

// Whether the node's result holds just the elements of its one varying operand.
bool rearranges(const Side& side, std::size_t node);

// At most four nodes of a source's group, the likeliest culprit first.
std::vector<Origin> blame(const Side& source, const Group& group, ValueId result);
std::vector<BlamedOperator> describe_operators(const Side& side, const std::vector<std::size_t>& nodes);

}  // namespace circlet::verify

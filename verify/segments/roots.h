#pragma once

#include "verify/segments/holdings.h"

namespace circlet::verify {

// Where values are injected for a segment. Entries that depend on each other cannot each be chosen at will, so they
// are computed from sites further back.
struct Roots {
  std::vector<Site> free, computed;  // each in order
};

enum class Depth {
  Entries,   // only what the segment's own entries force
  Realistic  // also what bounds cannot express: masks, whole numbers, shares that add up to one, normalised rows
};

Roots find_roots(const Segments& segments, const Holdings& holdings, Site site, Depth depth);

}  // namespace circlet::verify

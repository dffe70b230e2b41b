#pragma once

#include <memory>

#include "verify/segments/holdings.h"

namespace circlet::verify {

// One segment as two models, with a trial's values for inputs. The candidate, cut from `stored_candidate`, gains the
// operators that make its inputs and its output the source's. Null where it is in a dialect that has none of ours.
std::shared_ptr<const Reproducer> cut_reproducer(const Segments& segments, Site site, const Holdings& trial,
                                                 const Model& stored_candidate);

}  // namespace circlet::verify

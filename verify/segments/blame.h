#pragma once

#include "verify/segments/segment_run.h"

namespace circlet::verify {

// The source's nodes of a segment that may have gone wrong, the likeliest first.
std::vector<std::size_t> suspects(const Segments& segments, Site site);
// The same for a trial that differs. Where giving the candidate one of the source's inner tensors cures it, only what
// makes that tensor is left.
std::vector<std::size_t> suspects(const Segments& segments, Site site, const Holdings& trial, const Outcome& outcome);

// The first few, and the branch or loop that holds them. Without any, the value's own name.
std::vector<Origin> origins_of(const Side& source, const std::vector<std::size_t>& nodes, ValueId result);
// Whether the node has weights or other large constants that the candidate's part of the segment lacks.
bool has_lost_constants(const Segments& segments, Site site, std::size_t node);

// As they stand in the file.
std::vector<BlamedOperator> describe_operators(const Side& side, const std::vector<std::size_t>& nodes);

}  // namespace circlet::verify

#pragma once

#include "verify/bounds/rules.h"

// The rules that know the length of a row: where a ball begins, what keeps it, and what it does to a product.
namespace circlet::verify {

// The result of a normalising operator. Its groups, gain and offset are read off a few runs of its kernel.
std::optional<Bounds> of_norm(const BoundedCall& call);
// For a product or quotient of a tensor and a function of its own norm, such as x * rsqrt(mean(x * x)).
std::optional<Ball> written_out_norm(const BoundedCall& call);

// The operand's ball, after a node that moves its elements or gives each a factor and an offset.
std::optional<Ball> carried_ball(const BoundedCall& call);
Bounds within_ball(const Bounds& bounds, const Ball& ball);
// A sum of products over one group is at most the length of its weights.
Bounds narrowed_by_balls(const BoundedCall& call, Bounds bounds);

}  // namespace circlet::verify

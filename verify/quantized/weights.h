#pragma once

#include "runtime/ir/graph.h"

namespace circlet::verify {

// Whether the value is a constant whose numbers may have been rounded to be stored: scaled integers, blocks, or a half
// type. A float twin's encoded constants count too.
bool is_rounded_constant(const Value& value);
// The numbers that a constant in any stored form stands for, as float32. A small form stays encoded, so a view of some
// rows decodes only those.
Tensor weight_values(const Value& constant);
// The rounding step of `count` of its elements from `first` on, as a float32 vector: each lies within half its step of
// the number that it was made from. All are 0 for a constant that is not rounded.
Tensor weight_steps(const Value& constant, std::int64_t first, std::int64_t count);
Tensor weight_steps(const Value& constant);  // of all, in its shape

}  // namespace circlet::verify

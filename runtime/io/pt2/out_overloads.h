#pragma once

#include <span>

#include "runtime/io/pt2/json.h"
#include "runtime/ir/aten_signature.h"

namespace circlet::pt2 {

// For a call such as aten.add.out, whose last `results` arguments say where its results go: the overload that takes
// the other arguments and returns the results. Null for any other call, and where Circlet knows no such overload.
const AtenSignature* returning_overload(std::string_view op, std::span<const Json> arguments, std::size_t results);

}  // namespace circlet::pt2

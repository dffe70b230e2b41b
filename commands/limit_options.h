#pragma once

#include "commands/option.h"
#include "runtime/core/limits.h"

namespace circlet {

inline Options limit_options(Limits& limits) {
  // An unsigned integer may be accessed through its signed type.
  const auto field = [](std::uint64_t& limit) { return reinterpret_cast<std::int64_t*>(&limit); };
  return {
      {"max-rank", "N", "Axes of a tensor", field(limits.rank)},
      {"max-nesting", "N", "Depth of subgraphs, JSON, pickles and size expressions", field(limits.nesting)},
      {"max-zip-expansion", "N", "Unpacked size of a zip archive over its own, counted as at least 1 MiB",
       field(limits.zip_expansion)},
      {"max-loop-iterations", "N", "Iterations of one loop", field(limits.loop_iterations)},
      {"max-tensor-bytes", "N", "Bytes of one tensor", field(limits.tensor_bytes)},
      {"max-memory", "N", "Bytes of all tensors together; 0 is the machine's or the container's memory",
       field(limits.memory_bytes)},
  };
}

}  // namespace circlet

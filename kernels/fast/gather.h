#pragma once

#include "kernels/fast/memory.h"

namespace circlet::fast {

// out[o, i, :] = in[o, indices[i], :]. Exact.
struct Gather {
  Index outer = 1;
  Index size = 0;             // Of the indexed axis; below 2^32.
  Index bytes = 0;            // Of everything after that axis.
  Index count = 0;            // Of indices.
  bool wide_indices = false;  // int64 rather than int32.
  bool wraps = false;         // Whether a negative index counts from the end.

  // False, with `out` unspecified, if an index is out of range. Nothing is read through such an index.
  [[nodiscard]] bool run(const void* in, const void* indices, void* out, Parallel& parallel) const;
};

// out[o, i, j] = in[o, indices[o, i, j], j], for elements of 4 bytes and int64 indices that do not wrap. Exact.
struct GatherElements {
  Index outer = 1;
  Index size = 0;  // Of the indexed axis; below 2^32.
  Index count = 0;
  Index inner = 1;

  // False, with `out` unspecified, if an index is out of range. Nothing is read through such an index.
  [[nodiscard]] bool run(const void* in, const void* indices, void* out, Parallel& parallel) const;
};

}  // namespace circlet::fast

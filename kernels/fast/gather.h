#pragma once

#include <vector>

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

// Moves the slices that rows of coordinates point to. Both return false if a coordinate is out of range.
struct Slices {
  std::vector<std::int64_t> sizes;  // Of the axes that a row of coordinates covers.
  Index count = 0;                  // Of such rows.
  Index bytes = 0;                  // Of a slice.
  bool wide_indices = false;

  [[nodiscard]] bool gather(const void* in, const void* indices, void* out) const;
  // Adds float32 slices to zeros, in order, so that the error is that of the plain sum.
  [[nodiscard]] bool scatter(const void* updates, const void* indices, void* out) const;
};

}  // namespace circlet::fast

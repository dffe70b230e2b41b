#pragma once

#include <array>
#include <vector>

#include "kernels/fast/memory.h"

// Results that are an operand with a few parts replaced, as a decoder's cache is after each token. Exact.
namespace circlet::fast {

struct Edit {
  Index at, bytes;
  const std::byte* from;
};
using Edits = std::vector<Edit>;

// Row i of each of `outer` blocks is row indices[i] of the base's rows followed by the updates'.
struct RowUpdate {
  Index outer = 1, size = 0, added = 0;
  Index bytes = 0;            // Of a row.
  bool wide_indices = false;  // int64 rather than int32.

  // False if an index is out of range.
  [[nodiscard]] bool list(const std::byte* base, const std::byte* updates, const void* indices, Edits& edits) const;
};

// A block of the base is replaced. Its corner, given by the indices, is moved as far as it takes for the block to fit.
struct BlockUpdate {
  std::vector<std::int64_t> shape, part;
  Index width = 0;
  bool wide_indices = false;

  [[nodiscard]] bool list(const std::byte* base, const std::byte* updates, const void* indices, Edits& edits) const;
};

void apply_edits(const Edits& edits, std::byte* out);

// A state in two buffers that take turns. They differ only by the last edits, so a call moves no more than those and
// its own. The base is never written, and a call that fails can be made again.
class Versions {
 public:
  // The content of `first_state`, which may be null, never changes.
  Versions(std::array<std::byte*, 2> buffers, Index bytes, const std::byte* first_state)
      : buffers_(buffers), bytes_(bytes), first_state_(first_state) {}

  // Returns which of the buffers now holds `base` with the edits.
  std::size_t advance(const std::byte* base, const Edits& edits);

 private:
  std::array<std::byte*, 2> buffers_;
  Index bytes_;
  const std::byte* first_state_;
  // The buffer `latest_` is `origin_` but for the places of `last_`. Null if the origin may have changed since.
  const std::byte* origin_ = nullptr;
  std::size_t latest_ = 0;
  Edits last_;
};

}  // namespace circlet::fast

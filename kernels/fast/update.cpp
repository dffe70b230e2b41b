#include "kernels/fast/update.h"

#include <algorithm>
#include <cstring>

namespace circlet::fast {
namespace {

Index index_at(const void* indices, bool wide, Index i) {
  return wide ? static_cast<const std::int64_t*>(indices)[i] : static_cast<const std::int32_t*>(indices)[i];
}

void copy_bytes(const std::byte* from, Index bytes, std::byte* to) {
  std::memcpy(to, from, static_cast<std::size_t>(bytes));
}

}  // namespace

bool RowUpdate::list(const std::byte* base, const std::byte* updates, const void* indices, Edits& edits) const {
  edits.clear();
  for (Index row = 0, count = 1; row < size; row += count, count = 1) {
    const Index source = index_at(indices, wide_indices, row);
    if (source == row) continue;
    if (source < 0 || source >= size + added) return false;
    const bool is_new = source >= size;
    const Index most = std::min(size - row, (is_new ? size + added : size) - source);
    while (count < most && index_at(indices, wide_indices, row + count) == source + count) ++count;
    for (Index o = 0; o < outer; ++o) {
      const std::byte* from =
          is_new ? updates + (o * added + source - size) * bytes : base + (o * size + source) * bytes;
      edits.push_back({(o * size + row) * bytes, count * bytes, from});
    }
  }
  return true;
}

bool BlockUpdate::list(const std::byte*, const std::byte* updates, const void* indices, Edits& edits) const {
  // The last axes, so far as the block covers them, and one more, make a run.
  std::size_t axes = shape.size();
  Index run = width, runs = 1;
  for (bool is_whole = true; is_whole && axes > 0; is_whole = part[axes] == shape[axes]) run *= part[--axes];
  for (std::size_t axis = 0; axis < axes; ++axis) runs *= part[axis];
  edits.clear();
  for (Index i = 0; i < runs; ++i) {
    Index at = 0, stride = width, rest = i;
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      const Index start = index_at(indices, wide_indices, static_cast<Index>(axis));
      at += std::clamp<Index>(start, 0, shape[axis] - part[axis]) * stride;
      if (axis >= axes) continue;
      at += rest % part[axis] * stride;
      rest /= part[axis];
    }
    edits.push_back({at, run, updates + i * run});
  }
  return true;
}

void apply_edits(const Edits& edits, std::byte* out) {
  for (const Edit& edit : edits) copy_bytes(edit.from, edit.bytes, out + edit.at);
}

std::size_t Versions::advance(const std::byte* base, const Edits& edits) {
  const bool goes_on = base == buffers_[latest_];
  const bool is_close = goes_on ? origin_ == buffers_[1 - latest_] : base == origin_;
  if (goes_on) latest_ = 1 - latest_;
  std::byte* out = buffers_[latest_];
  if (is_close) {
    for (const Edit& edit : last_) copy_bytes(base + edit.at, edit.bytes, out + edit.at);
  } else {
    copy_bytes(base, bytes_, out);
  }
  origin_ = nullptr;
  last_ = edits;
  apply_edits(edits, out);
  if (base == first_state_ || base == buffers_[1 - latest_]) origin_ = base;
  return latest_;
}

}  // namespace circlet::fast

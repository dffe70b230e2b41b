#include "kernels/plan/arena.h"

#include <algorithm>

#include "kernels/fast/memory.h"

namespace circlet::plan {

std::int64_t ArenaLayout::take(std::int64_t bytes) {
  bytes = fast::round_up(bytes, fast::kCacheLine);
  const auto best = gaps_by_size_.lower_bound({bytes, 0});
  if (best == gaps_by_size_.end()) {
    end_ += bytes;
    size_ = std::max(size_, end_);
    return end_ - bytes;
  }
  const auto [room, offset] = *best;
  remove_gap(gaps_.find(offset));
  if (room > bytes) add_gap(offset + bytes, room - bytes);
  return offset;
}

void ArenaLayout::release(std::int64_t offset, std::int64_t bytes) {
  std::int64_t end = offset + fast::round_up(bytes, fast::kCacheLine);
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    remove_gap(after);
  }
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      offset = before->first;
      remove_gap(before);
    }
  }
  if (end == end_) {
    end_ = offset;
  } else {
    add_gap(offset, end - offset);
  }
}

void ArenaLayout::add_gap(std::int64_t offset, std::int64_t bytes) {
  gaps_.emplace(offset, bytes);
  gaps_by_size_.emplace(bytes, offset);
}

void ArenaLayout::remove_gap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace circlet::plan

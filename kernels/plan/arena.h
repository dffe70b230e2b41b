#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace circlet::plan {

// Lays out blocks that come and go within one stretch of memory. Each call takes logarithmic time.
class ArenaLayout {
 public:
  // Returns an offset, aligned to a cache line: the smallest gap that fits, or else the end.
  std::int64_t take(std::int64_t bytes);
  void release(std::int64_t offset, std::int64_t bytes);
  std::int64_t size() const { return size_; }

 private:
  using Gaps = std::map<std::int64_t, std::int64_t>;

  void add_gap(std::int64_t offset, std::int64_t bytes);
  void remove_gap(Gaps::iterator gap);

  Gaps gaps_;  // From offset to size.
  std::set<std::pair<std::int64_t, std::int64_t>> gaps_by_size_;
  std::int64_t end_ = 0;  // Of the last block in use.
  std::int64_t size_ = 0;
};

}  // namespace circlet::plan

#pragma once

#include <cstddef>
#include <memory>

#include "kernels/fast/types.h"
#include "runtime/core/parallel.h"

namespace circlet::fast {

inline constexpr Index kCacheLine = 64;

constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return divide_up(count, unit) * unit; }

// The alignment that suits a block of this size: a huge page's if it is large, or else a cache line's.
Index alignment_for(Index bytes);
// Asks for huge pages under a block so aligned, before it is first touched.
void prefer_huge_pages(std::byte* block, Index bytes);

// Uninitialised and aligned to a cache line; on huge pages where it is large. Throws std::bad_alloc.
std::shared_ptr<std::byte> allocate(Index bytes);

// Hands out memory for packed weights in the order asked for, so that fetching ahead runs into the next layer's.
class WeightStore {
 public:
  template <typename T>
  std::shared_ptr<T> take(Index count) {
    return std::reinterpret_pointer_cast<T>(take_bytes(count * static_cast<Index>(sizeof(T))));
  }

 private:
  std::shared_ptr<std::byte> take_bytes(Index bytes);

  std::shared_ptr<std::byte> block_;
  Index used_ = 0;
  Index size_ = 0;
  Index total_ = 0;
};

// Working memory for one kernel at a time. It grows during a first run, and is then large enough.
class Scratch {
 public:
  // What an earlier call returned is no longer valid.
  template <typename T>
  T* take(Index count) {
    return reinterpret_cast<T*>(take_bytes(count * static_cast<Index>(sizeof(T))));
  }

 private:
  std::byte* take_bytes(Index bytes);

  std::shared_ptr<std::byte> block_;
  Index size_ = 0;
};

}  // namespace circlet::fast

#include "kernels/fast/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace circlet::fast {
namespace {

constexpr Index kHugePage = Index{2} << 20;
constexpr Index kLargestBlock = 16 * kHugePage;

}  // namespace

Index alignment_for(Index bytes) { return bytes >= kHugePage / 8 ? kHugePage : kCacheLine; }

void prefer_huge_pages([[maybe_unused]] std::byte* block, [[maybe_unused]] Index bytes) {
#if defined(MADV_HUGEPAGE)
  // Only advice, so a refusal does not matter.
  if (bytes >= kHugePage) madvise(block, static_cast<std::size_t>(bytes), MADV_HUGEPAGE);
#endif
}

std::shared_ptr<std::byte> allocate(Index bytes) {
  const Index alignment = alignment_for(bytes);
  const Index size = round_up(std::max<Index>(bytes, 1), alignment);
  auto* block =
      static_cast<std::byte*>(std::aligned_alloc(static_cast<std::size_t>(alignment), static_cast<std::size_t>(size)));
  if (block == nullptr) throw std::bad_alloc();
  prefer_huge_pages(block, size);
  return {block, [](std::byte* memory) { std::free(memory); }};
}

std::shared_ptr<std::byte> WeightStore::take_bytes(Index bytes) {
  bytes = round_up(bytes, kCacheLine);
  if (!block_ || used_ + bytes > size_) {
    // Blocks grow with the model, so that a small one stays small.
    size_ = std::max(bytes, total_ >= kHugePage / 8 ? kLargestBlock : total_);
    block_ = allocate(size_);
    used_ = 0;
  }
  std::shared_ptr<std::byte> piece(block_, block_.get() + used_);
  used_ += bytes;
  total_ += bytes;
  return piece;
}

std::byte* Scratch::take_bytes(Index bytes) {
  if (!block_ || bytes > size_) {
    block_ = allocate(bytes);
    size_ = bytes;
  }
  return block_.get();
}

}  // namespace circlet::fast

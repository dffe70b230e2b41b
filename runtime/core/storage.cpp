#include "runtime/core/storage.h"

#include <atomic>
#include <cstdlib>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/core/machine.h"

namespace circlet {
namespace {

constexpr std::size_t kAlignment = 64;
std::atomic<std::uint64_t> bytes_in_use = 0;

std::uint64_t memory_limit() {
  static const std::uint64_t usable = usable_memory();
  return limits().memory_bytes != 0 ? limits().memory_bytes : usable;
}

}  // namespace

Tensor::Storage::Storage(std::uint64_t bytes, bool zeroed) : size(bytes) {
  if (bytes > limits().tensor_bytes) {
    throw Error(ErrorKind::Limit,
                fmt::format("a tensor of {} bytes is over the limit of {}", bytes, limits().tensor_bytes),
                "Raise the limit with --max-tensor-bytes.");
  }
  if (bytes_in_use + bytes > memory_limit()) {
    throw Error(ErrorKind::Limit, fmt::format("the tensors need more than the limit of {} bytes", memory_limit()),
                "Raise the limit with --max-memory.");
  }
  // Aligned by hand: the allocator's aligned calls leave gaps that a block of the same size cannot use again.
  // Fresh zeros take no memory until they are written, which a model's first state never is.
  allocation = zeroed ? std::calloc(size + 2 * kAlignment, 1) : std::malloc(size + 2 * kAlignment);
  if (allocation == nullptr) fail(ErrorKind::Limit, "out of memory for a tensor of {} bytes", bytes);
  data = static_cast<std::byte*>(allocation) + (-reinterpret_cast<std::uintptr_t>(allocation) & (kAlignment - 1));
  bytes_in_use += size;
}

Tensor::Storage::Storage(std::span<std::byte> bytes, std::shared_ptr<const void> keeper, bool may_write)
    : data(bytes.data()), size(bytes.size()), writable(may_write), owner(std::move(keeper)) {}

Tensor::Storage::~Storage() {
  if (allocation != nullptr) bytes_in_use -= size;
  std::free(allocation);
}

}  // namespace circlet

#pragma once

#include <mutex>

#include "runtime/core/tensor.h"

namespace circlet {

// Private to Tensor's own source files.
struct Tensor::Storage {
  explicit Storage(std::uint64_t bytes, bool zeroed = false);  // allocates, within the limits
  Storage(std::span<std::byte> bytes, std::shared_ptr<const void> keeper, bool may_write);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  std::byte* data = nullptr;
  std::size_t size = 0;
  bool writable = true;
  void* allocation = nullptr;
  std::shared_ptr<const void> owner;

  // With an encoding, `size` is what the elements would take, and `data` is null until `decoded` is made.
  std::shared_ptr<const Encoding> encoding;
  std::once_flag decoding;
  Tensor decoded;
};

}  // namespace circlet

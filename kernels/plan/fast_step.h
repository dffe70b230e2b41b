#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "kernels/fast/memory.h"
#include "runtime/exec/schedule.h"

namespace circlet::plan {

// A place in one of the blocks of memory that a step uses. The default is no place, for an absent operand.
struct Address {
  static constexpr std::size_t kNowhere = SIZE_MAX;

  std::size_t block = kNowhere;
  std::int64_t bytes = 0;
};

// What a kernel is launched with.
struct Frame {
  template <typename T = float>
  T* at(Address address) const {
    return address.block == Address::kNowhere ? nullptr : reinterpret_cast<T*>(blocks[address.block] + address.bytes);
  }

  std::byte* const* blocks;
  fast::Scratch& scratch;
  const FastCall& call;
  Parallel& parallel;
};

using Launch = std::function<void(const Frame&)>;

// When a kernel's weights are brought into the form that it reads.
enum class Packing { kAhead, kInEachRun };

// What Step::fast runs: a kernel, with the copies that bring its operands into the form it needs.
struct FastStep {
  void run(const FastCall& call);

  static constexpr std::size_t kResultBlock = 0;
  struct Input {
    std::size_t block, slot;
    Shape shape;
    std::size_t bytes;
  };
  struct Temporary {
    std::size_t block;
    std::int64_t bytes;
    std::int64_t offset = 0;  // In the arena.
  };

  bool keeps_result = false;  // The kernel has memory of its own for the result, and hands that out.
  std::vector<std::byte*> blocks{nullptr};
  std::vector<std::size_t> result_blocks{kResultBlock};
  std::vector<Input> inputs;
  std::vector<Temporary> temporaries;
  std::vector<Tensor> constants;  // Kept alive for `blocks`.
  std::vector<Launch> launches;
  std::shared_ptr<fast::Scratch> scratch;
};

}  // namespace circlet::plan

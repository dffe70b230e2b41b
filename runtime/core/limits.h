#pragma once

#include <cstddef>
#include <cstdint>

namespace circlet {

// Bounds on what a file may ask for, far above what real models need. Each has a flag that raises it.
struct Limits {
  std::size_t rank = 32;                      // --max-rank
  std::size_t nesting = 64;                   // --max-nesting: subgraphs, JSON, pickles, size expressions
  std::size_t zip_expansion = 256;            // --max-zip-expansion: unpacked size over packed, at least 1 MiB
  std::uint64_t loop_iterations = 100'000;    // --max-loop-iterations: of one WHILE or while_loop
  std::uint64_t tensor_bytes = 16ULL << 30U;  // --max-tensor-bytes
  std::uint64_t memory_bytes = 0;             // --max-memory: all tensors together; 0 is the machine's memory
};

// Process-wide. Set them before any work starts.
Limits& limits();

// Long work calls this between steps. It throws Interrupted once the installed check returns true.
void check_interrupt();
void set_interrupt_check(bool (*requested)());

}  // namespace circlet

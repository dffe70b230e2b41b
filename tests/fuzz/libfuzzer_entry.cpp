// Compiled once for each target, with CIRCLET_FUZZ_TARGET and perhaps CIRCLET_FUZZ_MUTATOR naming its functions.

#include <cstdint>
#include <cstring>

#include "runtime/core/error.h"
#include "tests/fuzz/mutators.h"
#include "tests/fuzz/targets.h"

#pragma GCC visibility push(default)

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  circlet::fuzz::attempt(circlet::fuzz::CIRCLET_FUZZ_TARGET, {data, size});
  return 0;
}

#ifdef CIRCLET_FUZZ_MUTATOR
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 8 == 0) return LLVMFuzzerMutate(data, size, capacity);
  std::string file(data, size);
  try {
    circlet::fuzz::CIRCLET_FUZZ_MUTATOR(file, random);
  } catch (const circlet::Error&) {  // too damaged to be taken apart
    return LLVMFuzzerMutate(data, size, capacity);
  }
  return file.size() <= capacity ? file.copy(data, capacity) : size;
}
#endif

#pragma GCC visibility pop

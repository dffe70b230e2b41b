#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {

void attempt(void (*target)(std::string_view), std::string_view bytes) {
  limits() = {.loop_iterations = 20, .tensor_bytes = 1U << 18U, .memory_bytes = 1U << 26U};
  try {
    target(bytes);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal || error.cause().empty()) throw;
  }
}

}  // namespace circlet::fuzz

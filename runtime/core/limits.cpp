#include "runtime/core/limits.h"

#include <atomic>

#include "runtime/core/error.h"

namespace circlet {
namespace {

std::atomic<bool (*)()> interrupt_requested = nullptr;

}  // namespace

Limits& limits() {
  static Limits instance;
  return instance;
}

void check_interrupt() {
  const auto requested = interrupt_requested.load(std::memory_order_relaxed);
  if (requested != nullptr && requested()) fail(ErrorKind::Interrupted, "interrupted");
}

void set_interrupt_check(bool (*requested)()) { interrupt_requested = requested; }

}  // namespace circlet

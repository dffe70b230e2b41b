#include "tests/kernels/fast/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>

namespace circlet::fast {
namespace {

// Four of these make a NaN, so a result that was never written fails too.
constexpr unsigned char kGuard = 0xFF;
constexpr Index kGuardBytes = 256;

class ThreeWorkers : public Parallel {
  std::size_t workers() const override { return 3; }
  void run(std::size_t tasks, const void* closure, Task call) override {
    while (tasks-- > 0) call(closure, tasks, tasks % 3);
  }
};

}  // namespace

GuardedBytes::GuardedBytes(Index size) {
  const Index page = sysconf(_SC_PAGESIZE);
  const Index usable = round_up(size + kGuardBytes, page);
  mapped_ = static_cast<std::size_t>(usable + page);
  mapping_ =
      static_cast<unsigned char*>(mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(mapping_ + usable, static_cast<std::size_t>(page), PROT_NONE);
  start_ = mapping_ + usable - size;
  std::memset(start_ - kGuardBytes, kGuard, static_cast<std::size_t>(size + kGuardBytes));
}

GuardedBytes::~GuardedBytes() {
  EXPECT_EQ(std::count(start_ - kGuardBytes, start_, kGuard), kGuardBytes) << "a write before the start";
  munmap(mapping_, mapped_);
}

void OnEveryPath::SetUp() {
  use_isa(GetParam());
  seed_ = state_ = static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed));
}

void OnEveryPath::TearDown() {
  if (HasFailure()) std::cerr << "Replay with --gtest_random_seed=" << seed_ << "\n";
}

double OnEveryPath::uniform() {
  state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
  return (static_cast<double>(state_ >> 11U) + 0.5) * 0x1p-53;
}

Index OnEveryPath::between(Index low, Index high) {
  return low + static_cast<Index>(uniform() * static_cast<double>(high - low + 1));
}

std::vector<float> OnEveryPath::normal(Index count, double mean, double spread) {
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values) {
    value = static_cast<float>(mean + spread * 2 * (uniform() + uniform() + uniform() - 1.5));
  }
  return values;
}

std::vector<float> OnEveryPath::result_of(Index count, const std::function<void(float*, Parallel&)>& kernel) {
  const Floats alone(count);
  const Floats shared(count);
  kernel(alone.data(), Parallel::serial());
  kernel(shared.data(), three_workers());
  EXPECT_EQ(std::memcmp(alone.data(), shared.data(), static_cast<std::size_t>(count) * sizeof(float)), 0)
      << "the result depends on the number of threads";
  return alone.values();
}

Parallel& three_workers() {
  static ThreeWorkers workers;
  return workers;
}

testing::AssertionResult is_near(float actual, double exact, double allowance) {
  const bool near = std::isfinite(static_cast<float>(exact)) ? std::abs(actual - exact) <= allowance
                    : std::isnan(exact)                      ? std::isnan(actual)
                                                             : actual == static_cast<float>(exact);
  if (near) return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual << " should be " << exact << ", and is off by "
                                     << std::abs(actual - exact) / allowance << " times the allowance";
}

}  // namespace circlet::fast

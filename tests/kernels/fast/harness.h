#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/fast/isa.h"
#include "kernels/fast/memory.h"

namespace circlet::fast {

inline constexpr double kUnit = 0x1p-24;
// Past two of the widest vectors, so that every tail is met both alone and after whole vectors.
inline constexpr Index kLongestTail = 35;

// Memory that ends at a page which faults when touched, and starts after guard bytes that are checked when it goes.
class GuardedBytes {
 public:
  explicit GuardedBytes(Index size);
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes();

 protected:
  unsigned char* start_;

 private:
  unsigned char* mapping_;
  std::size_t mapped_;
};

template <typename T>
class Guarded : GuardedBytes {
 public:
  explicit Guarded(Index count) : GuardedBytes(count * static_cast<Index>(sizeof(T))), count_(count) {}
  Guarded(const std::vector<T>& values) : Guarded(std::ssize(values)) {  // NOLINT(google-explicit-constructor)
    for (Index i = 0; i < count_; ++i) (*this)[i] = values[static_cast<std::size_t>(i)];
  }

  T* data() const { return reinterpret_cast<T*>(start_); }
  T& operator[](Index i) const { return data()[i]; }
  Index size() const { return count_; }
  std::vector<T> values() const { return {data(), data() + count_}; }

 private:
  Index count_;
};

using Floats = Guarded<float>;

// Runs a test once on each instruction set, with random numbers from a seed that a failure prints.
class OnEveryPath : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override;
  void TearDown() override;

  Index between(Index low, Index high);
  std::vector<float> normal(Index count, double mean = 0, double spread = 1);

  // Runs `kernel` alone and as three workers, expects the same bits from both, and returns them.
  std::vector<float> result_of(Index count, const std::function<void(float*, Parallel&)>& kernel);

  Scratch scratch;
  WeightStore store;

 private:
  double uniform();

  std::uint64_t seed_ = 0;
  std::uint64_t state_ = 0;
};

// Claims three workers, and takes the tasks last first.
Parallel& three_workers();

// Whether `actual` is within `allowance` of `exact`, or is the same infinity, or NaN as it is.
testing::AssertionResult is_near(float actual, double exact, double allowance);

#define CIRCLET_ON_EVERY_PATH(suite)                                          \
  class suite : public OnEveryPath {};                                        \
  INSTANTIATE_TEST_SUITE_P(Paths, suite, testing::ValuesIn(supported_isas()), \
                           [](const auto& path) { return std::string(isa_name(path.param)); })

}  // namespace circlet::fast

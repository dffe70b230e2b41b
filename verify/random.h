#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace circlet::verify {

// SplitMix64. The standard distributions differ between libraries, and a seed must mean the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(seed) {
    state_ = next() ^ stream * kGolden * 2;
  }

  std::uint64_t next() {
    std::uint64_t mixed = state_ += kGolden;
    mixed = (mixed ^ mixed >> 30U) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27U) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31U;
  }
  std::size_t below(std::size_t count) { return next() % count; }
  std::int64_t between(std::int64_t lowest, std::int64_t highest) {
    const std::uint64_t span = static_cast<std::uint64_t>(highest) - static_cast<std::uint64_t>(lowest) + 1;
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(lowest) + (span == 0 ? next() : next() % span));
  }
  double uniform() { return (static_cast<double>(next() >> 12U) + 0.5) * 0x1p-52; }  // in (0, 1)
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  // Nearly normal and several times as quick: the sum of four uniform numbers.
  double bell() {
    const std::uint64_t bits = next();
    const std::uint64_t sum = (bits & 0xffffU) + (bits >> 16U & 0xffffU) + (bits >> 32U & 0xffffU) + (bits >> 48U);
    return (static_cast<double>(sum) - 131069.7) * (std::numbers::sqrt3 / 65536);
  }

 private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
  std::uint64_t state_;
};

}  // namespace circlet::verify

#include "kernels/fast/machine.h"

#include <chrono>
#include <cstring>

#include "kernels/fast/loops.h"
#include "kernels/fast/split.h"

namespace circlet::fast {
namespace {

// The best of a few tries, since interference only ever slows one down.
template <typename Body>
double shortest_seconds(Parallel& parallel, const Body& body) {
  constexpr int kTries = 4;
  std::chrono::duration<double> shortest = std::chrono::hours(1);
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    for_each_task(parallel, workers_of(parallel), body);
    shortest = std::min<std::chrono::duration<double>>(shortest, std::chrono::steady_clock::now() - start);
  }
  return shortest.count();
}

}  // namespace

double measure_arithmetic(Parallel& parallel) {
  constexpr Index kRounds = 500'000;
  const double seconds = shortest_seconds(parallel, [](Index, Index) { loops().spin_arithmetic(kRounds); });
  return loops().spin_arithmetic(1) * static_cast<double>(kRounds * workers_of(parallel)) / seconds;
}

double measure_bandwidth(Index bytes, Parallel& parallel) {
  constexpr Index kLeastTraffic = Index{32} << 20;
  const Index piece = round_up(bytes / 2 / workers_of(parallel), kCacheLine);
  const Index total = 2 * piece * workers_of(parallel);
  const Index rounds = divide_up(kLeastTraffic, total);
  const auto memory = allocate(total);
  std::memset(memory.get(), 1, static_cast<std::size_t>(total));
  const double seconds = shortest_seconds(parallel, [&](Index task, Index) {
    for (Index round = 0; round < rounds; ++round) {
      std::byte* volatile from = memory.get() + 2 * task * piece;  // Volatile, so that no round is optimised away.
      std::memcpy(from + piece, from, static_cast<std::size_t>(piece));
    }
  });
  return static_cast<double>(total * rounds) / seconds;
}

}  // namespace circlet::fast

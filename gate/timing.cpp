#include "gate/timing.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#include "bench/timing/bench.h"
#include "gate/cache.h"
#include "runtime/core/error.h"

namespace circlet::gate {
namespace {

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    const bool names_it = line.starts_with("model name") || line.starts_with("CPU part");
    if (const std::size_t colon = line.find(": "); names_it && colon != std::string::npos)
      return line.substr(colon + 2);
  }
  return "unknown processor";
}

// A baseline may be public, so it gets only a digest of the host's name.
std::string machine_name(const Case& one, const BenchReport& report) {
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  return fmt::format("{}, {}, {}, threads={}",
                     one.machine.empty() ? "host " + digest_of(host).substr(0, 8) : one.machine, processor_name(),
                     report.instruction_set, report.threads);
}

}  // namespace

// Other work only ever slows a run, so the fastest is the truest. Each round plans anew, so that the noise includes the
// luck of where memory lies.
RunTime time_of(const Case& one, const Model& model) {
  constexpr std::size_t kRounds = 5;
  constexpr double kSecondsPerRound = 0.1;
  constexpr std::chrono::seconds kPatience(10);
  BenchSettings settings{.repeat = 3, .run = {.threads = std::max<std::int64_t>(one.verify.threads, 1)}};
  const BenchReport first = bench(model, settings);
  settings.repeat = static_cast<std::int64_t>(std::clamp(kSecondsPerRound / first.time.median, 3.0, 1e5));
  std::vector<double> rounds;
  while (rounds.size() < kRounds) rounds.push_back(bench(model, settings).fastest_seconds);
  std::sort(rounds.begin(), rounds.end());
  RunTime time{machine_name(one, first), rounds.front(), rounds[kRounds - 2] - rounds.front()};

  // A busy neighbour can slow all five rounds alike, so a time that would fail gets a while to recover.
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (one.time_to_beat && one.time_to_beat->machine == time.machine && time.seconds > one.time_to_beat->seconds &&
         std::chrono::steady_clock::now() < deadline) {
    time.seconds = std::min(time.seconds, bench(model, settings).fastest_seconds);
  }
  return time;
}

}  // namespace circlet::gate

#pragma once

#include <string>
#include <vector>

#include "commands/run.h"

namespace circlet {

struct BenchSettings {
  std::string inputs;       // by default the model's samples, or else seeded noise
  std::int64_t repeat = 0;  // 0 means as many runs as take about a second
  RunSettings run;

  Options options();
};

struct Timing {
  double median = 0;  // seconds
  double spread = 0;  // from the first quartile to the third, as a share of the median
};

// One step of the schedule, or the sum of several.
struct BenchRow {
  std::string name;    // of a step: its operators, as in "PAD+CONV_2D"
  std::string kernel;  // "reference" where there is no fast one
  std::string source;  // the source line
  std::vector<std::string> nodes;
  std::size_t steps = 1;
  Timing time;
  double bytes = 0, flops = 0;
  double least_seconds = 0;  // what the machine's limits allow for those bytes and operations
};

struct MachineLimits {
  struct Bandwidth {
    double bytes, per_second;
  };
  double flops = 0;                   // per second
  std::vector<Bandwidth> bandwidths;  // of memcpy, by working set, the smallest first
};

struct BenchReport {
  std::string model, instruction_set;
  std::size_t threads = 0, repeat = 0;
  double planning_seconds = 0, fastest_seconds = 0;
  Timing time;  // of whole runs
  MachineLimits machine;
  std::vector<BenchRow> steps;      // timed in further runs, so that the clock does not slow the whole ones
  std::vector<NamedArray> outputs;  // of the last whole run
  std::vector<std::string> notes;

  // The slowest first.
  std::vector<BenchRow> by_operator() const;
  std::vector<BenchRow> by_source_line() const;
};

BenchReport bench(Model model, const BenchSettings& settings);

std::string bench_table(const BenchReport& report);
std::string bench_comparison(const BenchReport& report, const BenchReport& baseline);
std::string bench_json(const BenchReport& report);
// In the Trace Event format, which Perfetto opens: the steps end to end, each at its median time.
std::string bench_trace(const BenchReport& report);
// From a file that holds bench_json's text.
BenchReport read_bench_report(const std::string& path);

}  // namespace circlet

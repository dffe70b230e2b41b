#include <algorithm>
#include <cmath>
#include <map>

#include "bench/timing/bench.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

constexpr std::size_t kMostRows = 15;
constexpr std::size_t kWidestLabel = 64;

std::string duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }
std::string billions(double count, double seconds) {
  return count > 0 && seconds > 0 ? fmt::format("{:.1f}", count / seconds / 1e9) : "-";
}

std::string label(const BenchRow& row) {
  std::string text = row.name.empty() ? "(no source line)" : row.name;
  const std::string kernel = row.kernel.empty() ? "" : " (" + row.kernel + ")";
  if (text.size() + kernel.size() > kWidestLabel)
    text = text.substr(0, kWidestLabel - std::min(kWidestLabel, kernel.size() + 3)) + "...";
  return printable(text + kernel);
}

std::string table(const std::string& heading, const std::vector<BenchRow>& rows) {
  double total = 0;
  for (const BenchRow& row : rows) total += row.time.median;
  const auto line = [](const auto&... cells) {
    return fmt::format("{:>10} {:>6} {:>7} {:>7} {:>8} {:>9} {:>6}  {}\n", cells...);
  };
  std::string text = "\n" + line("time", "share", "spread", "GB/s", "GFLOP/s", "of limit", "steps", heading);
  for (std::size_t i = 0; i < std::min(rows.size(), kMostRows); ++i) {
    const BenchRow& row = rows[i];
    const double seconds = std::max(row.time.median, 1e-12);
    text += line(duration(seconds), percent(seconds / std::max(total, seconds)), percent(row.time.spread),
                 billions(row.bytes, seconds), billions(row.flops, seconds), percent(row.least_seconds / seconds),
                 row.steps, label(row));
  }
  if (rows.size() > kMostRows) text += fmt::format("The JSON report has {} more.\n", rows.size() - kMostRows);
  return text;
}

bool has_source_lines(const BenchReport& report) {
  return std::any_of(report.steps.begin(), report.steps.end(),
                     [](const BenchRow& step) { return !step.source.empty(); });
}

std::string headline(const BenchReport& report) {
  return fmt::format("{}: median {} over {} runs, spread {}, {} thread{}, {}\n", printable(report.model),
                     duration(report.time.median), report.repeat, percent(report.time.spread), report.threads,
                     report.threads == 1 ? "" : "s", printable(report.instruction_set));
}

// The largest changes first.
std::string changes(const std::string& heading, const std::vector<BenchRow>& now, const std::vector<BenchRow>& before) {
  std::map<std::string, std::pair<double, double>> times;
  for (const BenchRow& row : now) times[label(row)].first += row.time.median;
  for (const BenchRow& row : before) times[label(row)].second += row.time.median;
  std::vector<std::pair<std::string, std::pair<double, double>>> rows(times.begin(), times.end());
  const auto change = [](const auto& row) { return std::abs(row.second.first - row.second.second); };
  std::stable_sort(rows.begin(), rows.end(), [&](const auto& a, const auto& b) { return change(a) > change(b); });
  rows.resize(std::min(rows.size(), kMostRows));
  const auto line = [](const auto&... cells) { return fmt::format("{:>10} {:>10} {:>7}  {}\n", cells...); };
  std::string text = "\n" + line("time", "baseline", "ratio", heading);
  for (const auto& [name, pair] : rows) {
    const auto [time, baseline] = pair;
    text += line(time > 0 ? duration(time) : "-", baseline > 0 ? duration(baseline) : "-",
                 time > 0 && baseline > 0 ? fmt::format("{:.2f}", time / baseline) : "-", name);
  }
  return text;
}

}  // namespace

std::string bench_table(const BenchReport& report) {
  std::string text = headline(report);
  text += fmt::format("Fastest run {}; planning and packing {}.\n", duration(report.fastest_seconds),
                      duration(report.planning_seconds));
  text += fmt::format("This machine: {:.0f} GFLOP/s", report.machine.flops / 1e9);
  for (const MachineLimits::Bandwidth& level : report.machine.bandwidths) {
    text += fmt::format(", {:.0f} GB/s within {:.0f} KiB", level.per_second / 1e9, level.bytes / 1024);
  }
  text += ".\n" + table("operators (kernel)", report.by_operator());
  if (has_source_lines(report)) text += table("source line", report.by_source_line());
  const auto slow = std::count_if(report.steps.begin(), report.steps.end(),
                                  [](const BenchRow& step) { return step.kernel == "reference"; });
  if (slow > 0)
    text +=
        fmt::format("\n{} of {} steps ran on the reference kernels, which are not tuned.\n", slow, report.steps.size());
  return text;
}

std::string bench_comparison(const BenchReport& report, const BenchReport& baseline) {
  const double ratio = report.time.median / baseline.time.median;
  const bool within_spread = std::abs(ratio - 1) <= report.time.spread + baseline.time.spread;
  std::string text = "\nBaseline " + headline(baseline);
  text += fmt::format("{} takes {:.2f} times as long{}.\n", printable(report.model), ratio,
                      within_spread ? ", which is within the spread" : "");
  text += changes("operators (kernel)", report.by_operator(), baseline.by_operator());
  if (has_source_lines(report) && has_source_lines(baseline))
    text += changes("source line", report.by_source_line(), baseline.by_source_line());
  return text;
}

}  // namespace circlet

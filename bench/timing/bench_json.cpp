#include <nlohmann/json.hpp>

#include "bench/timing/bench.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

using Json = nlohmann::json;

constexpr int kReportVersion = 1;

std::string text_of(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json rows_as_json(const std::vector<BenchRow>& rows) {
  double total = 0;
  for (const BenchRow& row : rows) total += row.time.median;
  Json list = Json::array();
  for (const BenchRow& row : rows) {
    const auto over = [](double amount, double whole) { return whole > 0 ? amount / whole : 0; };
    Json entry;
    entry["name"] = row.name;
    if (!row.kernel.empty()) entry["kernel"] = row.kernel;
    if (!row.source.empty()) entry["source"] = row.source;
    if (!row.nodes.empty()) entry["nodes"] = row.nodes;
    entry["steps"] = row.steps;
    entry["seconds"] = row.time.median;
    entry["spread"] = row.time.spread;
    entry["share"] = over(row.time.median, total);
    entry["bytes"] = row.bytes;
    entry["flops"] = row.flops;
    entry["gigabytes_per_second"] = over(row.bytes / 1e9, row.time.median);
    entry["gigaflops_per_second"] = over(row.flops / 1e9, row.time.median);
    entry["share_of_limit"] = over(row.least_seconds, row.time.median);
    list.push_back(std::move(entry));
  }
  return list;
}

// With what a comparison needs.
BenchReport report_from(const Json& json) {
  const int version = json.at("version");
  require(version == kReportVersion, "is a report of version {}, but this Circlet reads version {}", version,
          kReportVersion);
  BenchReport report{json.at("model"), json.at("instruction_set"), json.at("threads"), json.at("repeat")};
  report.time = {json.at("median_seconds"), json.at("spread")};
  require(report.time.median > 0, "gives a median time of {} seconds", report.time.median);
  for (const Json& step : json.at("steps")) {
    report.steps.push_back({.name = step.at("name"),
                            .kernel = step.at("kernel"),
                            .source = step.value("source", ""),
                            .time = {step.at("seconds"), step.at("spread")}});
  }
  return report;
}

}  // namespace

std::string bench_json(const BenchReport& report) {
  Json json;
  json["version"] = kReportVersion;
  json["model"] = report.model;
  json["instruction_set"] = report.instruction_set;
  json["threads"] = report.threads;
  json["repeat"] = report.repeat;
  json["median_seconds"] = report.time.median;
  json["spread"] = report.time.spread;
  json["fastest_seconds"] = report.fastest_seconds;
  json["planning_seconds"] = report.planning_seconds;
  json["machine"]["gigaflops_per_second"] = report.machine.flops / 1e9;
  for (const MachineLimits::Bandwidth& level : report.machine.bandwidths) {
    Json entry;
    entry["bytes"] = level.bytes;
    entry["gigabytes_per_second"] = level.per_second / 1e9;
    json["machine"]["memcpy"].push_back(std::move(entry));
  }
  json["by_operator"] = rows_as_json(report.by_operator());
  json["by_source_line"] = rows_as_json(report.by_source_line());
  json["steps"] = rows_as_json(report.steps);
  return text_of(json);
}

std::string bench_trace(const BenchReport& report) {
  Json events = Json::array();
  double microseconds = 0;
  for (Json& step : rows_as_json(report.steps)) {
    Json event;
    event["name"] = step["name"];
    event["cat"] = step["kernel"];
    event["ph"] = "X";
    event["pid"] = event["tid"] = 1;
    event["ts"] = microseconds;
    event["dur"] = step["seconds"].get<double>() * 1e6;
    microseconds += event["dur"].get<double>();
    event["args"] = std::move(step);
    events.push_back(std::move(event));
  }
  Json trace;
  trace["traceEvents"] = std::move(events);
  trace["otherData"]["version"] = kReportVersion;
  trace["otherData"]["model"] = report.model;
  return text_of(trace);
}

BenchReport read_bench_report(const std::string& path) {
  const Bytes content = Bytes::map_file(path);
  return in_file(path, [&] {
    try {
      return report_from(Json::parse(content.text()));
    } catch (const Json::exception& error) {
      throw Error(ErrorKind::BadInput, fmt::format("is not a report from `circlet bench`: {}", printable(error.what())),
                  "Save one with `circlet bench MODEL --json FILE`.");
    }
  });
}

}  // namespace circlet

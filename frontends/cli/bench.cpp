#include "bench/timing/bench.h"

#include <memory>

#include "commands/load.h"
#include "commands/paths.h"
#include "frontends/cli/command.h"
#include "frontends/cli/terminal.h"
#include "runtime/core/error.h"

namespace circlet::cli {
namespace {

struct Fields {
  std::string model, other, baseline, json, trace, output;
  BenchSettings settings;
};

ExitStatus run_bench(const Fields& fields) {
  require(fields.other.empty() || fields.baseline.empty(), "give a second model or --baseline, not both");
  check_paths({.read = {fields.model, fields.other, fields.baseline, fields.settings.inputs},
               .written = {fields.json, fields.trace, fields.output}});
  std::optional<BenchReport> baseline;
  if (!fields.baseline.empty()) baseline = read_bench_report(fields.baseline);
  if (!fields.other.empty()) baseline = bench(load_model(fields.other), fields.settings);
  const BenchReport report = bench(load_model(fields.model), fields.settings);

  if (!fields.json.empty()) write_file(fields.json, bench_json(report));
  if (!fields.trace.empty()) write_file(fields.trace, bench_trace(report));
  if (!fields.output.empty()) {
    OutputFile file(fields.output);
    write_npz(report.outputs, file);
    file.commit();
  }
  print_notes(report.notes);
  print(bench_table(report));
  if (baseline) print(bench_comparison(report, *baseline));
  return kDone;
}

}  // namespace

Command bench_command() {
  const auto fields = std::make_shared<Fields>();
  Command command{
      .name = "bench",
      .summary = "Time a model, by operator and by source line",
      .arguments = {{"model", "FILE", "A .pt2, .onnx, .circle or .tflite file", &fields->model},
                    {"other", "FILE", "A second model, to compare the first with", &fields->other}},
      .options = {{"baseline", "FILE", "Compare with a report that --json saved", &fields->baseline},
                  {"json", "FILE", "Also write the report as JSON, with every step", &fields->json},
                  {"trace", "FILE", "Write a trace that Perfetto opens", &fields->trace},
                  {"output", "FILE", "Save the outputs of the last timed run as .npz", &fields->output}},
      .required = {"model"},
      .run = [fields] { return run_bench(*fields); },
  };
  command.add(fields->settings.options());
  return command;
}

}  // namespace circlet::cli

#include "commands/verify.h"

#include "commands/inputs.h"
#include "commands/load.h"
#include "commands/reproducer.h"
#include "commands/run.h"
#include "commands/runner.h"
#include "commands/stale_reports.h"
#include "commands/verify_settings.h"
#include "commands/verify_signatures.h"
#include "commands/version.h"
#include "runtime/core/error.h"
#include "verify/report/formats.h"
#include "verify/verify.h"

namespace circlet {
namespace {

// Read back from its bytes, so that nothing in the converter's memory counts as evidence.
ModelFile converted(const Model& source, const VerifySettings& settings, const Progress& progress) {
  ConvertSettings conversion = settings.conversion;
  conversion.quantization.threads = settings.threads;
  // Here limits judge the conversion, and do not steer it. Only the default is lowered with them.
  const verify::AccuracyLimits limits = parse_limits(settings.limits);
  if (limits.contains("db") && limits.at("db") < verify::kLeastDecibels &&
      !conversion.quantization.calibration.empty()) {
    conversion.quantization.limits = {fmt::format("db={}", limits.at("db"))};
  }
  ScratchFile file;
  convert_model(source, conversion, file, progress);
  return load_checked(file.map(), "its conversion");
}

void choose_inputs(const Model& source, const VerifySettings& settings, verify::Settings& parsed,
                   std::vector<std::string>& notes) {
  const std::size_t files = settings.inputs.size() + settings.input_arrays.size();
  if (!settings.outputs.empty() && files == 0 && !source.sample_inputs.empty()) {
    parsed.given = [&](const auto& use) { use({"samples", source.sample_inputs}); };
    return;
  }
  require(settings.outputs.empty() || files == 1, "--outputs needs the one --inputs file on which they were recorded");
  if (files == 0) return;
  parsed.given = [&](const auto& use) {
    for (const std::string& path : settings.inputs) {
      const InputSet set(source, path);
      require(settings.outputs.empty() || set.names().size() == 1,
              "--outputs needs the one sample on which they were recorded");
      for (std::size_t i = 0; i < set.names().size(); ++i) use({shareable_path(set.names()[i]), set.read(i, notes)});
    }
    for (std::size_t i = 0; i < settings.input_arrays.size(); ++i) {
      use({fmt::format("inputs {}", i), bind_inputs(source, settings.input_arrays[i], notes)});
    }
  };
}

verify::Report verify_pair(const ModelFile& source, const ModelFile& candidate, const VerifySettings& settings,
                           bool is_only_graph, const Progress& progress) {
  verify::Settings parsed = parse_settings(settings);
  ThreadPool pool(checked_threads(settings.threads));
  parsed.parallel = &pool;
  parsed.progress = progress;
  std::vector<std::string> notes;
  choose_inputs(source.model, settings, parsed, notes);
  if (!settings.outputs.empty()) parsed.device_outputs = read_outputs(settings.outputs, source.model, candidate.model);
  std::optional<CommandDevice> device;
  if (!settings.runner.empty())
    parsed.device = &device.emplace(settings.runner, settings.runner_timeout, candidate, is_only_graph);

  const auto subject = [&](const Model& model) {
    const KernelSet& set = *settings.kernel_set;
    return verify::Subject{model, set.references(model.dialect), set.planner(), set.lean_planner()};
  };
  verify::Report report = verify::verify(subject(source.model), subject(candidate.model), parsed);
  for (const std::string& note : notes) report.warn({"note", note});
  if (!settings.reproducer.empty())
    write_reproducer(settings.reproducer, source, candidate, parsed, *settings.kernel_set, device ? &*device : nullptr,
                     report);
  if (settings.if_equivalent && report.equivalent()) settings.if_equivalent(source, candidate, parsed);
  return report;
}

}  // namespace

Paths VerifySettings::paths(const std::string& source, const std::string& candidate) const {
  Paths all{.read = inputs, .written = {json, html, junit}};
  all.read.insert(all.read.end(), {source, candidate, outputs, conversion.quantization.calibration});
  if (!reproducer.empty()) all.written_with_folder = reproducer_paths(reproducer);
  return all;
}

verify::Report verify_files(const std::string& source_path, const std::string& candidate_path,
                            const VerifySettings& settings, const Progress& progress) {
  withdraw_reports({settings.json, settings.html, settings.junit});
  parse_settings(settings);  // so that a wrong flag is refused before any work
  if (!settings.runner.empty()) require_program(settings.runner);
  check_paths(settings.paths(source_path, candidate_path));
  settings.conversion.quantization.check();
  require(candidate_path.empty() || !settings.conversion.quantization.shrinks(),
          "{} makes a candidate, so it does not go with one that is given",
          settings.conversion.quantization.dtype.empty() ? "--weights" : "--quantize");
  ModelFile source = load_as_recorded(source_path);
  const ModelFile candidate =
      candidate_path.empty() ? converted(source.model, settings, progress) : load_checked(candidate_path);
  complete_types(source.model);
  const bool is_only_graph = candidate.model.other_signatures.empty();
  verify::Report report = verify_signatures(
      source, candidate, settings, [&](const auto&... pair) { return verify_pair(pair..., is_only_graph, progress); });
  report.circlet_version = version();
  report.source = shareable_path(report.source);
  report.candidate = shareable_path(report.candidate);
  if (!settings.json.empty()) write_file(settings.json, verify::to_json(report));
  if (!settings.html.empty()) write_file(settings.html, verify::to_html(report));
  if (!settings.junit.empty()) write_file(settings.junit, verify::to_junit(report));
  return report;
}

}  // namespace circlet

#include "commands/convert.h"

#include "commands/dialects.h"
#include "commands/load.h"
#include "commands/paths.h"
#include "commands/run.h"
#include "commands/signatures.h"
#include "converter/convert.h"
#include "converter/passes/passes.h"
#include "converter/passes/spell_weights.h"
#include "runtime/core/error.h"
#include "runtime/io/circle/circle_writer.h"

namespace circlet {
namespace {

Conversion convert_entry_point(const Model& source, const ConvertSettings& settings, const Progress& progress) {
  const bool quantizes = settings.quantization.shrinks();
  const ConvertOptions options{.target = settings.parsed_target(), .strip = settings.strip};
  if (progress) progress("converting", 1, 0);
  Conversion conversion = convert(source, {.target = options.target}, row_of(source.dialect).lower);
  if (quantizes) {
    conversion.model = quantize_converted(source, std::move(conversion.model), settings.quantization, options.target,
                                          progress, conversion.notes);
  }
  spell_small_weights(conversion.model, options.target, conversion.notes);
  if (options.strip) converter::strip(conversion.model);
  if (!options.target) {
    const std::vector<std::string> limits = portability_notes(conversion.model);
    conversion.notes.insert(conversion.notes.begin(), limits.begin(), limits.end());
  }
  conversion.model.signature = source.signature;
  return conversion;
}

// Each signature is calibrated on the data that fits it.
Conversion convert_each(const std::vector<Model>& sources, const ConvertSettings& settings, const Progress& progress) {
  std::vector<Model> models;
  std::vector<std::string> notes{"the file has the signatures " + signature_names(sources)};
  for (const Model& source : sources) {
    ConvertSettings own = settings;
    std::string& data = own.quantization.calibration;
    if (!data.empty()) data = inputs_for(source, data);
    if (data.empty() && !settings.quantization.calibration.empty()) {
      throw Error(
          ErrorKind::BadInput,
          fmt::format("the calibration data does not fit the signature '{}'", source.signature.key),
          "Give a folder that has a file or folder named after each signature, or choose one with --signature.");
    }
    Conversion conversion = convert_entry_point(source, own, progress);
    for (const std::string& note : conversion.notes)
      notes.push_back(fmt::format("in '{}', {}", source.signature.key, note));
    models.push_back(std::move(conversion.model));
  }
  models.front().other_signatures.assign(models.begin() + 1, models.end());
  return {std::move(models.front()), std::move(notes)};
}

}  // namespace

Options ConvertSettings::options() {
  Options all = options_for_verify();
  all.push_back(
      {"limit", "METRIC=X",
       "Widen the fewest layers that meet this accuracy on --calibration, such as db=25 or kl=0.05; by default db=10",
       &quantization.limits});
  all.push_back(threads_option(quantization.threads));
  return all;
}

Options ConvertSettings::options_for_verify() {
  Options all = {
      {"target", "luci|onert|litert", "The runtime that must be able to run the Circle file", &target},
      {"strip", "", "Drop source lines, traces and debug names", &strip},
      {"signature", "NAME", "Take this entry point alone; by default, all", &signature},
  };
  const Options quantizing = quantization.options();
  all.insert(all.end(), quantizing.begin(), quantizing.end());
  return all;
}

std::optional<Target> ConvertSettings::parsed_target() const {
  if (target.empty()) return std::nullopt;
  const std::optional<Target> named = target_named(target);
  require(named.has_value(), "the target must be luci, onert or litert, not '{}'", target);
  return named;
}

std::vector<std::string> convert_model(const Model& source, const ConvertSettings& settings, Sink& sink,
                                       const Progress& progress) {
  settings.quantization.check();
  const std::vector<Model> sources =
      settings.signature.empty() ? entry_points(source) : std::vector{chosen_signature(source, settings.signature)};
  return in_file(source.path, [&] {
    if (source.dialect == Dialect::Circle && !settings.quantization.shrinks() && !settings.strip &&
        settings.signature.empty()) {
      throw Error(ErrorKind::BadInput, "is a Circle or TFLite file already",
                  "The source must be a .pt2 or .onnx file.");
    }
    Conversion whole = sources.size() == 1 ? convert_entry_point(sources[0], settings, progress)
                                           : convert_each(sources, settings, progress);
    std::string dropped;
    for (const std::string& name : source.foreign_metadata) dropped += (dropped.empty() ? "" : ", ") + name;
    if (!dropped.empty()) whole.notes.push_back("metadata that describes the source is left out: " + dropped);
    write_circle(whole.model, sink, {.hides_output_signatures = settings.parsed_target() == Target::Onert});
    return whole.notes;
  });
}

std::vector<std::string> convert_file(const std::string& source, const std::string& output,
                                      const ConvertSettings& settings, const Progress& progress) {
  check_paths({.read = {source, settings.quantization.calibration}, .written = {output}});
  const Model model = load_as_recorded(source).model;
  OutputFile file(output);
  std::vector<std::string> notes = convert_model(model, settings, file, progress);
  file.commit();
  return notes;
}

}  // namespace circlet

#include "commands/convert.h"

#include "commands/dialects.h"
#include "commands/load.h"
#include "commands/paths.h"
#include "commands/run.h"
#include "converter/convert.h"
#include "converter/passes/passes.h"
#include "converter/passes/spell_weights.h"
#include "runtime/core/error.h"
#include "runtime/io/circle/circle_writer.h"

namespace circlet {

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
  const bool quantizes = settings.quantization.shrinks();
  const ConvertOptions options{.target = settings.parsed_target(), .strip = settings.strip};
  return in_file(source.path, [&] {
    if (source.dialect == Dialect::Circle && !quantizes) {
      throw Error(ErrorKind::BadInput, "is a Circle or TFLite file already",
                  "The source must be a .pt2 or .onnx file.");
    }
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
    write_circle(conversion.model, sink, {.hides_output_signatures = options.target == Target::Onert});
    return conversion.notes;
  });
}

std::vector<std::string> convert_file(const std::string& source, const std::string& output,
                                      const ConvertSettings& settings, const Progress& progress) {
  check_paths({.read = {source, settings.quantization.calibration}, .written = {output}});
  const Model model = load_as_recorded(Bytes::map_file(source), source).model;
  OutputFile file(output);
  std::vector<std::string> notes = convert_model(model, settings, file, progress);
  file.commit();
  return notes;
}

}  // namespace circlet

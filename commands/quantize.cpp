#include "commands/quantize.h"

#include <algorithm>
#include <cmath>

#include "commands/inputs.h"
#include "commands/layer_flags.h"
#include "commands/run.h"
#include "commands/verify_settings.h"
#include "commands/widening.h"
#include "runtime/core/error.h"
#include "runtime/exec/thread_pool.h"
#include "runtime/ir/quantization.h"

namespace circlet {
namespace {

QuantizeOptions parse_quantize(const QuantizeSettings& settings, std::optional<Target> target) {
  const std::string& name = settings.dtype;
  require(name == "uint8" || name == "int8" || name == "int16", "--quantize takes uint8, int8 or int16, not '{}'",
          name);
  require(!settings.calibration.empty(),
          "--quantize needs --calibration: an .npz file of inputs, a folder of them, or an HDF5 file");
  const double percentile = settings.percentile.value_or(100);
  require(percentile > 50 && percentile <= 100, "--percentile must be above 50 and at most 100, not {}", percentile);
  return {*dtype_named(name), settings.percentile, !settings.per_tensor, settings.quantized_io, {}, target};
}

ShrinkOptions parse(const QuantizeSettings& settings, std::optional<Target> target) {
  ShrinkOptions options{.weights = {.codes = weights_named(settings.weights), .target = target}};
  if (!settings.dtype.empty()) options.quantize = parse_quantize(settings, target);
  require(settings.weights.empty() || options.weights.codes,
          "--weights takes float16, int8, int4, q8_0 or q4_0, not '{}'", settings.weights);
  for (const std::string& layer : settings.layers)
    options.layers.push_back(parse_layer(layer, !settings.dtype.empty()));
  if (settings.group != 0) {
    const auto is_int4 = [](const auto& choice) { return choice.weights == Codes::Int4; };
    require(options.weights.codes == Codes::Int4 || std::any_of(options.layers.begin(), options.layers.end(), is_int4),
            "--group is for int4 weights; int8 has a scale for each channel, and GGML's blocks are always 32");
    require(settings.group > 0 && settings.group % 2 == 0, "--group must be even and positive, not {}", settings.group);
    options.weights.group = settings.group;
  }
  return options;
}

[[noreturn]] void refuse_unchanged(const Shrinker::Attempt& attempt, const QuantizeSettings& settings) {
  const std::vector<Value>& values = attempt.model.entry().values;
  std::string reasons = std::any_of(values.begin(), values.end(), is_quantized) ? "; it is quantized already" : "";
  for (const std::string& note : attempt.notes) reasons += "; " + note;
  if (settings.dtype.empty())
    fail(ErrorKind::Unsupported, "no weights of the model can be stored as {}{}", settings.weights, reasons);
  fail(ErrorKind::Unsupported, "no operator of the model can be quantized to {}{}", settings.dtype, reasons);
}

}  // namespace

Options QuantizeSettings::options() {
  return {
      {"weights", "float16|int8|int4|q8_0|q4_0", "Store the weights in this form, and leave the data in float",
       &weights},
      {"group", "N", "How many int4 weights share a scale; by default 32", &group},
      {"quantize", "uint8|int8|int16", "Quantize the model, with ranges from --calibration", &dtype},
      {"calibration", "DATA", "Typical inputs: an .npz file, a folder of them, or HDF5 in ONE's layout", &calibration,
       true},
      {"sequence", "", "The samples are consecutive calls, and state carries from each to the next", &sequence},
      {"percentile", "P", "End each range at this percentile of its values, such as 99.99, not at the extremes",
       &percentile},
      {"per-tensor", "", "Give weights one scale, not one for each channel", &per_tensor},
      {"layer", "NAME=TYPE", "Give a node, module or Circle operator another type, such as float; may be repeated",
       &layers},
      {"quantized-io", "", "Quantize the model's inputs and outputs too", &quantized_io},
  };
}

void QuantizeSettings::check() const {
  require(!dtype.empty() || (!percentile && !per_tensor && !quantized_io),
          "--percentile, --per-tensor and --quantized-io need --quantize");
  require(shrinks() || (calibration.empty() && layers.empty() && limits.empty()),
          "--calibration, --layer and --limit need --quantize or --weights");
  parse(*this, std::nullopt);
  checked_threads(threads);
  for (const auto& limit : parse_limits(limits)) {
    const auto is_it = [&](const verify::MetricInfo& metric) { return metric.name == limit.first; };
    require(std::any_of(verify::kOutputMetrics.begin(), verify::kOutputMetrics.end(), is_it),
            "--limit {} is a limit on layers, which only `verify` takes", limit.first);
    const bool is_lifted = limit.first == "db" && limit.second == -HUGE_VAL;
    require(is_lifted || !calibration.empty(), "--limit needs --calibration, the data on which it is to hold");
  }
}

Model quantize_converted(const Model& source, Model converted, const QuantizeSettings& settings,
                         std::optional<Target> target, const Progress& progress, std::vector<std::string>& notes) {
  std::optional<InputSet> inputs;
  CalibrationSet calibration{.is_sequence = settings.sequence};
  if (!settings.calibration.empty()) calibration.names = inputs.emplace(source, settings.calibration).names();
  bool is_all_zeros = !settings.dtype.empty() && source.user_input_count() > 0;
  calibration.read = [&](std::size_t sample) {
    if (progress) progress("calibrating", sample + 1, calibration.names.size());
    std::vector<Tensor> tensors = inputs->read(sample, notes);
    for (const Tensor& tensor : tensors) {
      for (std::int64_t i = 0; is_all_zeros && i < tensor.size(); ++i) is_all_zeros = tensor.real(i) == 0;
    }
    return tensors;
  };
  ThreadPool pool(checked_threads(settings.threads));
  Shrinker shrinker(std::move(converted), parse(settings, target), calibration, pool);
  in_file(settings.calibration, [&] {
    require(!is_all_zeros, "it holds nothing but zeros, which give no ranges; calibrate on real inputs");
  });
  if (progress) progress("rounding the weights", 1, 0);
  Shrinker::Attempt result = shrinker.shrink({});
  if (result.changed == 0) refuse_unchanged(result, settings);

  const verify::AccuracyLimits limits = parse_limits(settings.limits);
  if (inputs && limits != verify::AccuracyLimits{{"db", -HUGE_VAL}}) {
    const verify::Samples samples = [&](const auto& use) {
      std::vector<std::string> said_already;
      for (std::size_t i = 0; i < inputs->names().size(); ++i) use({inputs->names()[i], inputs->read(i, said_already)});
    };
    result = widen_to_goal(shrinker, std::move(result), {limits, samples, settings.sequence}, pool, progress);
  }
  notes.insert(notes.end(), result.notes.begin(), result.notes.end());
  return std::move(result.model);
}

}  // namespace circlet

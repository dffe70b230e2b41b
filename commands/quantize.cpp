#include "commands/quantize.h"

#include "commands/inputs.h"
#include "converter/quantize/quantize.h"
#include "runtime/core/error.h"
#include "runtime/exec/thread_pool.h"

namespace circlet {
namespace {

std::optional<DType> quantized_type_named(const std::string& name) {
  return name == "uint8" || name == "int8" || name == "int16" ? dtype_named(name) : std::nullopt;
}

LayerChoice parse_layer(const std::string& text) {
  const std::size_t split = text.rfind('=');
  const std::string type = split == std::string::npos ? "" : text.substr(split + 1);
  const std::optional<DType> dtype = type == "float" || type == "float32" ? DType::Float32 : quantized_type_named(type);
  require(dtype && split > 0, "--layer takes NAME=float, NAME=int16, NAME=int8 or NAME=uint8, not '{}'", text);
  return {text.substr(0, split), *dtype};
}

QuantizeOptions parse(const QuantizeSettings& settings, std::optional<Target> target) {
  const std::optional<DType> dtype = quantized_type_named(settings.dtype);
  require(dtype.has_value(), "--quantize takes uint8, int8 or int16, not '{}'", settings.dtype);
  require(!settings.calibration.empty(),
          "--quantize needs --calibration: an .npz file of inputs, a folder of them, or an HDF5 file");
  const double percentile = settings.percentile.value_or(100);
  require(percentile > 50 && percentile <= 100, "--percentile must be above 50 and at most 100, not {}", percentile);
  QuantizeOptions options{*dtype, settings.percentile, !settings.per_tensor, settings.quantized_io, {}, target};
  for (const std::string& layer : settings.layers) options.layers.push_back(parse_layer(layer));
  return options;
}

}  // namespace

Options QuantizeSettings::options() {
  return {
      {"quantize", "uint8|int8|int16", "Quantize the model, with ranges from --calibration", &dtype},
      {"calibration", "DATA", "Typical inputs: an .npz file, a folder of them, or HDF5 in ONE's layout", &calibration,
       true},
      {"percentile", "P", "End each range at this percentile of its values, such as 99.99, not at the extremes",
       &percentile},
      {"per-tensor", "", "Give weights one scale, not one for each channel", &per_tensor},
      {"layer", "NAME=TYPE", "Keep a node, module or Circle operator in float or int16; may be repeated", &layers},
      {"quantized-io", "", "Quantize the model's inputs and outputs too", &quantized_io},
  };
}

void QuantizeSettings::check() const {
  if (!dtype.empty()) {
    parse(*this, std::nullopt);
    return;
  }
  require(calibration.empty() && !percentile && !per_tensor && !quantized_io && layers.empty(),
          "--calibration, --percentile, --per-tensor, --layer and --quantized-io need --quantize");
}

Model quantize_converted(const Model& source, Model converted, const QuantizeSettings& settings,
                         std::optional<Target> target, const Progress& progress, std::vector<std::string>& notes) {
  const InputSet inputs(source, settings.calibration);
  bool is_all_zeros = source.user_input_count() > 0;
  const auto read = [&](std::size_t sample) {
    if (progress) progress("calibrating", sample + 1, inputs.names().size());
    std::vector<Tensor> tensors = inputs.read(sample, notes);
    for (const Tensor& tensor : tensors) {
      for (std::int64_t i = 0; is_all_zeros && i < tensor.size(); ++i) is_all_zeros = tensor.real(i) == 0;
    }
    return tensors;
  };
  ThreadPool pool;
  Conversion result = quantize_model(std::move(converted), parse(settings, target), {inputs.names(), read}, pool);
  in_file(settings.calibration, [&] {
    require(!is_all_zeros, "it holds nothing but zeros, which give no ranges; calibrate on real inputs");
  });
  notes.insert(notes.end(), result.notes.begin(), result.notes.end());
  return std::move(result.model);
}

}  // namespace circlet

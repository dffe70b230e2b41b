#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/spatial.h"

namespace circlet::aten {
namespace {

// A tensor with each lane brought to mean 0 and variance 1. The statistics keep the reduced axes, with size 1.
struct Standardized {
  Standardized(const Arguments& args, const Tensor& input, const Axes& axes) {
    const DType dtype = floating_type(input.dtype());
    const Lanes lanes(converted(input, dtype), axes, true);
    const double eps = args.real("eps", dtype);
    count = static_cast<double>(lanes.length);
    args.note_terms(lanes.length);
    mean = reduce_lanes<double>(lanes, dtype, mean_of);
    const double* next_mean = mean.values<double>().data();
    variance = reduce_lanes<double>(lanes, dtype,
                                    [&](auto values) { return squared_deviations(values, *next_mean++) / count; });
    inverse_deviation = map_real(variance, [=](double value) { return 1 / std::sqrt(value + eps); });
    next_mean = mean.values<double>().data();
    const double* next_factor = inverse_deviation.values<double>().data();
    result = map_lanes<double>(lanes, dtype, [&](auto values, auto to) {
      const double centre = *next_mean++, factor = *next_factor++;
      for (std::size_t i = 0; i < values.size(); ++i) to[i] = (values[i] - centre) * factor;
    });
  }

  Tensor result, mean, variance, inverse_deviation;
  double count;
};

// Parameters may be wider than the input, but the result is not.
template <typename Function>
Tensor with_parameter(const Tensor& x, const Tensor& parameter, Function function) {
  return zip_elements<double>(x.widened(), parameter.cast(DType::Float64), x.dtype(), function);
}

// x * weight + bias, with the parameters along `axis`, or else along the last axes.
Tensor affine(const Arguments& args, Tensor x, std::optional<std::size_t> axis) {
  const auto parameter = [&](std::string_view name) {
    return axis ? along_axis(args.tensor(name), *axis, x.rank()) : args.tensor(name);
  };
  if (args.has("weight")) x = with_parameter(x, parameter("weight"), [](double a, double b) { return a * b; });
  return args.has("bias") ? with_parameter(x, parameter("bias"), [](double a, double b) { return a + b; }) : x;
}

// Statistics that PyTorch returns only for its backward pass, in whichever type the export declares for them.
Tensors with_statistics(const Arguments& args, Tensors results) {
  const std::size_t declared = args.call().node().outputs.size();
  results.resize(std::clamp<std::size_t>(declared, 1, results.size()));
  for (std::size_t slot = 1; slot < results.size(); ++slot) {
    const TensorType& type = args.call().output_value(slot).type;
    results[slot] = type.shape == Shape{0} ? Tensor::wide(type.dtype, {0}) : converted(results[slot], type.dtype);
  }
  return results;
}

Axes last_axes(const Arguments& args, const Tensor& x) {
  const Shape wanted = args.integers("normalized_shape");
  require(wanted.size() <= x.rank() && part_of(x.shape(), x.rank() - wanted.size(), x.rank()) == wanted,
          "an input of shape {} does not end in {}", shape_text(x.shape()), shape_text(wanted));
  return axis_range(x.rank() - wanted.size(), x.rank());
}

Tensors layer_norm(const Arguments& args) {
  const Standardized x(args, args.self(), last_axes(args, args.self()));
  return with_statistics(args, {affine(args, x.result, std::nullopt), x.mean, x.inverse_deviation});
}

Tensors rms_norm(const Arguments& args) {
  const DType dtype = floating_type(args.self().dtype());
  const Tensor x = converted(args.self(), dtype);
  const double eps = args.has("eps") ? args.real("eps") : 2 * unit_roundoff(scalar_type(dtype));
  const Lanes lanes(x, args.has("normalized_shape") ? last_axes(args, x) : Axes{x.rank() - 1}, true);
  args.note_terms(lanes.length);
  const Tensor factors = reduce_lanes<double>(lanes, dtype, [=](std::span<const double> values) {
    return 1 / std::sqrt(squared_deviations(values, 0) / static_cast<double>(values.size()) + eps);
  });
  const Tensor scaled = multiply(x, factors);
  if (args.is_operator("circle_custom")) return {multiply(args.tensor("weight"), scaled)};
  return with_statistics(args, {affine(args, scaled, std::nullopt), factors});
}

Tensors group_norm(const Arguments& args) {
  const Tensor input = args.self();
  require_rank(input, 2, SIZE_MAX, "input");
  const std::int64_t batch = input.shape()[0], groups = args.integer(args.has("group") ? "group" : "num_groups");
  require(groups > 0 && input.shape()[1] % groups == 0, "{} channels do not make {} groups", input.shape()[1], groups);
  const std::int64_t members = element_count(part_of(input.shape(), 1, input.rank())) / groups;
  const Standardized x(args, reshaped(input, {batch, groups, members}), {2});
  return with_statistics(args, {affine(args, reshaped(x.result, input.shape()), 1), reshaped(x.mean, {batch, groups}),
                                reshaped(x.inverse_deviation, {batch, groups})});
}

// The result, and the factor by which each channel was scaled.
Tensors by_running_statistics(const Arguments& args, const Tensor& input) {
  const DType dtype = floating_type(input.dtype());
  const double eps = args.real("eps", dtype);
  const Tensor factors = map_real(args.tensor("running_var"), [=](double value) { return 1 / std::sqrt(value + eps); });
  const Tensor x = converted(input, dtype);
  const std::int64_t channels = x.shape()[1], run = element_count(part_of(x.shape(), 2, x.rank()));
  const auto per_channel = [&](const Tensor& given, double absent) {
    return given.defined() ? reshaped(given, {channels}).to_reals() : std::vector<double>(channels, absent);
  };
  const std::vector<double> factor = per_channel(factors, 1), mean = per_channel(args.tensor("running_mean"), 0);
  const std::vector<double> weight = per_channel(args.optional_tensor("weight"), 1),
                            bias = per_channel(args.optional_tensor("bias"), 0);
  Tensor result = workspace(dtype, x.shape());
  const double* from = x.values<double>().data();
  double* to = result.mutable_values<double>().data();
  for (std::int64_t start = 0; start < x.size(); start += run) {
    const std::int64_t c = start / run % channels;
    const double centre = mean[c], scale = factor[c] * weight[c], shift = bias[c];
    for (std::int64_t i = start; i < start + run; ++i) to[i] = (from[i] - centre) * scale + shift;
  }
  return {result, args.tensor("running_mean"), factors};
}

// The running mean and variance after a step of training. The variance is the unbiased one.
Tensors updated_statistics(const Arguments& args, const Standardized& x) {
  Tensors updated;
  for (const bool is_mean : {true, false}) {
    const Tensor old = args.optional_tensor(is_mean ? "running_mean" : "running_var");
    if (!old.defined()) continue;
    const Tensor& statistic = is_mean ? x.mean : x.variance;
    const double momentum = args.real("momentum", x.mean.dtype());
    const double weight =
        momentum * (is_mean ? 1 : x.count / (x.count - 1)) / static_cast<double>(statistic.shape()[0]);
    updated.push_back(
        with_parameter(converted(old, floating_type(old.dtype())), reshaped(summed(statistic, {0}), old.shape()),
                       [=](double before, double now) { return (1 - momentum) * before + weight * now; }));
    if (!args.call().node().writes.empty()) Tensor(old).assign(updated.back());
  }
  return updated;
}

Tensors batch_norm(const Arguments& args) {
  const Tensor input = args.self();
  require_rank(input, 2, SIZE_MAX, "input");
  Tensors results, running{args.optional_tensor("running_mean"), args.optional_tensor("running_var")};
  if (args.flag("training") || args.is_operator("with_update") || !args.has("running_mean")) {
    Axes axes = axis_range(2, input.rank());
    axes.push_back(0);
    const Standardized x(args, input, axes);
    const Shape channels{input.shape()[1]};
    results = {affine(args, x.result, 1), reshaped(x.mean, channels), reshaped(x.inverse_deviation, channels)};
    running = updated_statistics(args, x);
  } else {
    results = by_running_statistics(args, input);
  }
  if (args.is_operator("_update")) results.push_back(Tensor::zeros(DType::UInt8, {0}));  // cuDNN's scratch space
  if (args.is_operator("_functional")) results.insert(results.end(), running.begin(), running.end());
  return with_statistics(args, results);
}

bool uses_running_statistics(const Node& node) {
  return node.attributes.get_or("training", false) == Attribute(false) &&
         node.op.find("with_update") == std::string::npos && node.attributes.get_or("running_mean", {}).is<Operand>();
}

bool uses_own_statistics(const Node& node) {
  return node.attributes.get_or("use_input_stats", false) == Attribute(true);
}

Tensors weight_norm(const Arguments& args) {
  const Tensor v = args.tensor("v");
  Axes axes = axis_range(0, v.rank());
  if (args.integer("dim") != -1) std::erase(axes, args.axis("dim", v.rank()));
  const Tensor norms = vector_norm(v, axes, 2, true);
  args.note_terms(v.size() / std::max<std::int64_t>(norms.size(), 1));
  return {multiply(v, divide(args.tensor("g"), norms)), norms};
}

}  // namespace

Tensor instance_norm(const Arguments& args, const Tensor& input) {
  const Standardized x(args, input, axis_range(2, input.rank()));
  if (!args.call().node().writes.empty()) updated_statistics(args, x);
  return affine(args, x.result, 1);
}

void add_normalization(Registry& registry) {
  constexpr Numerics kSums = Numerics::Sums;
  registry.add("layer_norm native_layer_norm", {kSums, Form::Normalizes}, layer_norm);
  registry.add("rms_norm _fused_rms_norm circle_custom.rms_norm", {kSums, Form::Normalizes}, rms_norm);
  registry.add("group_norm native_group_norm", {kSums, Form::Normalizes}, group_norm);
  registry.add(
      "batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional "
      "_native_batch_norm_legit_no_training _batch_norm_no_update _batch_norm_with_update "
      "_batch_norm_with_update_functional",
      Traits(kSums, Form::Scales).only_if(uses_running_statistics), batch_norm);
  registry.add("instance_norm", Traits(kSums, Form::Normalizes).only_if(uses_own_statistics),
               [](const Arguments& args) {
                 require_rank(args.self(), 2, SIZE_MAX, "input");
                 return args.flag("use_input_stats") ? instance_norm(args, args.self())
                                                     : by_running_statistics(args, args.self())[0];
               });
  registry.add("_weight_norm _weight_norm_interface", kSums, weight_norm);
}

}  // namespace circlet::aten

// Norms. `stash_type` chooses the precision of a runtime's sums, which a reference in float64 has no use for.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

double epsilon_of(const Arguments& args) { return args.real("epsilon", 1e-5F); }

Tensor inverse_root(const Tensor& x, double epsilon) {
  return map(x, [=](double element) { return 1 / std::sqrt(element + epsilon); });
}

struct Moments {
  Tensor centre, centred, variance;

  Moments(const Arguments& args, const Tensor& x, const Integers& axes)
      : centre(mean(x, axes)), centred(x - centre), variance(mean(centred * centred, axes)) {
    args.note_terms(x.size() / std::max<std::int64_t>(centre.size(), 1));
  }
};

Tensor by_channel(const Arguments& args, std::size_t slot) { return along_axis(args[slot], 1, args.rank()); }

TensorType with_vectors(const Arguments& args, std::size_t count, std::int64_t length) {
  for (std::size_t slot = 1; slot <= count; ++slot) {
    args.fact(slot);
    args.require_floating(slot);
    args.require_shape(slot, {length});
  }
  return same_floating_type(args);
}

std::int64_t channels_of(const Arguments& args) {
  args.require_rank(0, 2, INT32_MAX);
  return args.shape()[1];
}

bool infers(const Node& node) { return node.attributes.get_or("training_mode", 0) == Attribute(0); }

Types batch_norm_types(const Arguments& args) {
  if (!args.flag("spatial", true)) refuse("spatial=0 is not supported");
  const TensorType type = with_vectors(args, 4, channels_of(args));
  return infers(args.node()) ? Types{type} : Types{type, args.type(3), args.type(4)};
}

Tensors batch_norm(const Arguments& args) {
  const auto normalized = [&](const Tensor& centred, const Tensor& variance) {
    return centred * (inverse_root(variance, epsilon_of(args)) * by_channel(args, 1)) + by_channel(args, 2);
  };
  if (infers(args.node())) return {normalized(args[0] - by_channel(args, 3), by_channel(args, 4))};
  const Moments moments(args, args[0], joined({0}, axis_range(2, args.rank())));
  const double momentum = args.real("momentum", 0.9F);
  const auto running = [&](std::size_t slot, const Tensor& seen) {
    return args[slot] * number(momentum) + seen.reshaped(args.shape(slot)) * number(1 - momentum);
  };
  return {normalized(moments.centred, moments.variance), running(3, moments.centre), running(4, moments.variance)};
}

Tensor instance_norm(const Arguments& args) {
  const Moments moments(args, args[0], axis_range(2, args.rank()));
  return moments.centred * inverse_root(moments.variance, epsilon_of(args)) * by_channel(args, 1) + by_channel(args, 2);
}

// Before opset 21 there is a scale and a bias for each group, not for each channel.
TensorType group_norm_type(const Arguments& args) {
  const std::int64_t groups = args.integer("num_groups"), channels = channels_of(args);
  require(groups > 0 && (is_open(channels) || channels % groups == 0), "{} channels are no {} groups", channels,
          groups);
  return with_vectors(args, 2, args.opset() < 21 ? groups : channels);
}

Tensor group_norm(const Arguments& args) {
  const auto in_parts = [&](const Tensor& x, std::int64_t parts) {
    return x.reshaped({args.shape()[0], parts, x.size() / args.shape()[0] / parts});
  };
  const Moments moments(args, in_parts(args[0], args.integer("num_groups")), {2});
  const Tensor standard = in_parts(moments.centred * inverse_root(moments.variance, epsilon_of(args)), args[1].size());
  return (standard * along_axis(args[1], 1, 3) + along_axis(args[2], 1, 3)).reshaped(args.shape());
}

Integers trailing_axes(const Arguments& args) { return axis_range(args.axis(-1), args.rank()); }

Types layer_norm_types(const Arguments& args) {
  require_broadcasts_to(args.shape(1), args.shape());
  if (args.has(2)) require_broadcasts_to(args.shape(2), args.shape());
  args.require_same_dtype({0, 1, 2});
  const TensorType moment{dtype_of_code(args.integer("stash_type", 1)),
                          joined(part_of(args.shape(), 0, args.axis(-1)), Shape(trailing_axes(args).size(), 1))};
  return {same_floating_type(args), moment, moment};
}

Tensors layer_norm(const Arguments& args) {
  const Moments moments(args, args[0], trailing_axes(args));
  const Tensor factor = inverse_root(moments.variance, epsilon_of(args)), scaled = moments.centred * factor * args[1];
  return {args.has(2) ? scaled + args[2] : scaled, moments.centre, factor};
}

TensorType rms_norm_type(const Arguments& args) {
  args.axis(-1);
  args.require_floating(0);
  args.require_floating(1);
  require_broadcasts_to(args.shape(1), args.shape());
  return {args.dtype(1), args.shape()};
}

Tensor rms_norm(const Arguments& args) {
  args.note_terms(product(args.shape(), args.axis(-1), args.rank()));
  return args[0] * inverse_root(mean(args[0] * args[0], trailing_axes(args)), epsilon_of(args)) * args[1];
}

Tensor mean_variance_norm(const Arguments& args) {
  const Moments moments(args, args[0], axes_in(args.integers("axes", {0, 2, 3}), args.shape().size()));
  return moments.centred / map(moments.variance, [](double variance) { return std::sqrt(variance) + 1e-9F; });
}

TensorType lp_norm_type(const Arguments& args) {
  args.axis(-1);
  require(args.integer("p", 2) == 1 || args.integer("p", 2) == 2, "its p must be 1 or 2");
  return same_floating_type(args);
}

Tensor lp_norm(const Arguments& args) {
  const bool squares = args.integer("p", 2) == 2;
  args.note_terms(args.shape()[args.axis(-1)]);
  const Tensor sums =
      reduce(map(args[0], [=](double x) { return squares ? x * x : std::abs(x); }), {args.axis(-1)}, sum_of);
  return zip(args[0], sums, [=](double x, double sum) { return sum == 0 ? 0 : x / (squares ? std::sqrt(sum) : sum); });
}

TensorType response_norm_type(const Arguments& args) {
  channels_of(args);
  require(args.integer("size") > 0, "its size must be positive");
  return same_floating_type(args);
}

Tensor response_norm(const Arguments& args) {
  const auto size = static_cast<std::size_t>(args.integer("size"));
  const double share = args.real("alpha", 1e-4F) / static_cast<double>(size);
  const double bias = args.real("bias", 1), exponent = args.real("beta", 0.75F);
  args.note_terms(args.integer("size"));
  return transform_lanes(args[0], 1, [=](std::span<double> lane) {
    std::vector<double> squares;
    for (const double x : lane) squares.push_back(x * x);
    for (std::size_t i = 0; i < lane.size(); ++i) {
      const std::size_t first = i - std::min(i, (size - 1) / 2), end = std::min(lane.size(), i + size / 2 + 1);
      lane[i] /= std::pow(bias + share * sum_of(std::span(squares).subspan(first, end - first)), exponent);
    }
  });
}

}  // namespace

void add_normalization(Operators& table) {
  using enum Numerics;
  constexpr Traits kNormalizes{Sums, Form::Normalizes};
  table["BatchNormalization"] = {5, "epsilon momentum spatial training_mode",
                                 Traits(Sums, Form::Scales).only_if(infers), batch_norm_types, batch_norm};
  table["InstanceNormalization"] = {3, "epsilon", kNormalizes,
                                    [](const Arguments& args) { return with_vectors(args, 2, channels_of(args)); },
                                    instance_norm};
  table["GroupNormalization"] = {3, "epsilon num_groups stash_type", kNormalizes, group_norm_type, group_norm};
  table["LayerNormalization"] = {3, "axis epsilon stash_type", kNormalizes, layer_norm_types, layer_norm};
  table["RMSNormalization"] = {2, "axis epsilon stash_type", kNormalizes, rms_norm_type, rms_norm};
  table["MeanVarianceNormalization"] = {1, "axes", Sums, same_floating_type, mean_variance_norm};
  table["LpNormalization"] = {1, "axis p", Traits(Sums).within(-1, 1), lp_norm_type, lp_norm};
  table["LRN"] = {1, "alpha beta bias size", Sums, response_norm_type, response_norm};
}

}  // namespace circlet::onnx

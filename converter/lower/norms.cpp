
#include "converter/expression/channel_order.h"
#include "converter/expression/movement.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr scaled_and_shifted(Expr x, Expr weight, Expr bias) {
  if (weight.defined()) x = x * weight;
  return bias.defined() ? x + bias : x;
}

Expr by_channel(Expr vector, Expr x) { return vector.defined() ? along_axis(vector, 1, x.rank()) : vector; }

Expr affine_by_channel(Arguments& args, Expr x) {
  return scaled_and_shifted(x, by_channel(args.operand("weight"), x), by_channel(args.operand("bias"), x));
}

Axes trailing_axes(Arguments& args, Expr x) {
  const int count = args.has("normalized_shape") ? static_cast<int>(args.sizes("normalized_shape").size()) : 1;
  return axis_range(x.rank() - count, x.rank());
}

Exprs layer_norm(Arguments& args) {
  const Expr x = args.self();
  const Standardized s = standardize(x, trailing_axes(args, x), args.real("eps"));
  return {scaled_and_shifted(s.result, args.operand("weight"), args.operand("bias")), s.mean, s.inverse_deviation};
}

Exprs rms_norm(Arguments& args) {
  const Expr x = args.operand(args.either("input", "hidden_states"));
  const Axes axes = trailing_axes(args, x);
  const double epsilon = args.real_or("eps", 2 * unit_roundoff(x.dtype()));
  return {scaled_and_shifted(rms_normalize(x, axes, epsilon), args.operand("weight"), {}),
          rsqrt(mean(square(x), axes, true) + epsilon)};
}

Exprs group_norm(Arguments& args) {
  const Expr x = args.self();
  args.ignore({"N", "C", "HxW"});
  const Size groups = args.size(args.either("num_groups", "group"));
  if (!was_channels_last(x)) {
    const Sizes sizes{x.size(0), groups, x.size(1) / groups, product(x.sizes(2, x.rank()))};
    const Standardized s = standardize(reshape(x, sizes), {2, 3}, args.real("eps"));
    return {affine_by_channel(args, reshape(s.result, x.sizes())), squeeze(s.mean, {2, 3}),
            squeeze(s.inverse_deviation, {2, 3})};
  }
  const Expr moved = channels_last(x);
  const Expr grouped = reshape(moved, {x.size(0), product(x.sizes(2, x.rank())), groups, x.size(1) / groups});
  const Standardized s = standardize(grouped, {1, 3}, args.real("eps"));
  const Expr result =
      scaled_and_shifted(reshape(s.result, moved.sizes()), args.operand("weight"), args.operand("bias"));
  return {channels_first(result), squeeze(s.mean, {1, 3}), squeeze(s.inverse_deviation, {1, 3})};
}

// One scale and one shift for each channel. Where they fold, they are worked out in float64 and rounded once.
Expr with_running_statistics(Arguments& args) {
  const Expr x = args.self();
  bool folds = true;
  for (const char* name : {"weight", "bias", "running_mean", "running_var"}) {
    folds = folds && (!args.has(name) || args.tensor(name).is_constant());
  }
  const auto get = [&](const char* name) { return args.operand(name, folds ? DType::Float64 : x.dtype()); };
  const Expr scale = scaled_and_shifted(rsqrt(get("running_var") + args.real("eps")), get("weight"), {});
  const Expr shift = scaled_and_shifted(-get("running_mean"), scale, get("bias"));
  args.ignore({"momentum"});
  return x * by_channel(cast(scale, x.dtype()), x) + by_channel(cast(shift, x.dtype()), x);
}

// The running statistics after a step of training, in which `x` is normalized over `axes`.
Exprs updated_statistics(Arguments& args, Expr x, const Axes& axes) {
  const double momentum = args.real("momentum");
  if (!args.has("running_mean") || !args.has("running_var")) return {};
  const Expr centre = mean(x, axes, true);
  const Expr variance = sum(square(x - centre), axes, true) / (product(permuted(x.sizes(), axes)) - 1);
  const auto blend = [&](const char* name, Expr seen) {
    return args.operand(name) * (1 - momentum) + flatten(mean(seen, {0})) * momentum;
  };
  return {blend("running_mean", centre), blend("running_var", variance)};
}

Exprs batch_norm(Arguments& args) {
  const bool has_reserve = args.name_has("update");  // an empty result that only cuDNN fills
  const bool gives_moments = args.name_has("native") || has_reserve, is_functional = args.name_has("functional");
  if (!args.flag("training") && !args.name_has("with_update")) {
    const Expr result = with_running_statistics(args);
    return is_functional ? Exprs{result, {}, {}, args.tensor("running_mean"), args.tensor("running_var")}
                         : Exprs{result};
  }
  const Expr x = args.self();
  Axes axes = axis_range(0, x.rank());
  axes.erase(axes.begin() + x.axis(1));
  const Standardized s = standardize(x, axes, args.real("eps"));
  Exprs results{affine_by_channel(args, s.result)};
  if (gives_moments) results.insert(results.end(), {flatten(s.mean), flatten(s.inverse_deviation)});
  if (has_reserve) results.emplace_back();
  for (const Expr statistic : updated_statistics(args, x, axes)) results.push_back(statistic);
  return results;
}

Expr instance_norm_operator(Arguments& args, Expr x) {
  const auto parameter = [&](const char* name, int fallback) {
    return args.has(name) ? args.operand(name) : broadcast_to(Term(fallback).like(x), {x.size(1)});
  };
  const Expr moved = channels_last(x);
  const Expr result = args.builder().emit(
      "INSTANCE_NORM", {flatten(moved, 1, x.rank() - 2), parameter("weight", 1), parameter("bias", 0)},
      {{"epsilon", args.real("eps")}});
  return channels_first(x.rank() == 4 ? result : reshape(result, moved.sizes()));
}

Exprs instance_norm(Arguments& args) {
  if (!args.flag("use_input_stats")) return {with_running_statistics(args)};
  const Expr x = args.self();
  const Axes axes = axis_range(2, x.rank());
  // The operator's epsilon is a float32, which is too coarse for a float64 model.
  Exprs results{x.dtype() == DType::Float32 ? instance_norm_operator(args, x)
                                            : affine_by_channel(args, standardize(x, axes, args.real("eps")).result)};
  for (const Expr statistic : updated_statistics(args, x, axes)) results.push_back(statistic);
  return results;
}

Expr weight_norm(Arguments& args) {
  const Expr v = args.operand("v");
  Axes others = axis_range(0, v.rank());
  if (args.integer("dim") != -1) std::erase(others, args.axis("dim", v.rank()));
  return v * (args.operand("g") * rsqrt(sum(square(v), others, true)));
}

}  // namespace

void add_norms(Lowerings& table) {
  table.add("layer_norm native_layer_norm", layer_norm);
  table.add("rms_norm _fused_rms_norm circle_custom::rms_norm", rms_norm);
  table.add("group_norm native_group_norm", group_norm);
  table.add("batch_norm native_batch_norm _native_batch_norm_legit", batch_norm);
  table.add("_native_batch_norm_legit_no_training _native_batch_norm_legit_functional", batch_norm);
  table.add("instance_norm", instance_norm);
  table.add("_weight_norm", weight_norm);
  table.add("_batch_norm_no_update _batch_norm_with_update _batch_norm_with_update_functional", batch_norm);
}

}  // namespace circlet::converter

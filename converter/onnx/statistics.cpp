// Reductions, softmax and norms.
#include "converter/expression/special.h"
#include "converter/onnx/operands.h"

namespace circlet::converter::from_onnx {
namespace {

struct Reduction {
  Expr x;
  Axes axes;
  bool keep;

  explicit Reduction(Arguments& args)
      : x(computed(args)), axes(listed_axes(args, 1, x.rank())), keep(integer(args, "keepdims", 1) != 0) {
    if (!args.flag("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, x.rank());
  }

  Expr by(const char* op, Expr terms) const { return reduce(op, terms, axes, keep); }
  Expr by(const char* op) const { return by(op, x); }
  Expr reals() const { return is_floating(x.dtype()) ? x : cast(x, DType::Float64); }
};

// Over no elements, the extreme is the type's other end.
Expr extreme(Arguments& args) {
  const Reduction r(args);
  const bool is_max = args.node().op == "ReduceMax";
  if (!r.x.is_empty()) return r.by(is_max ? "REDUCE_MAX" : "REDUCE_MIN");
  return broadcast_to(is_max ? lowest_like(given(args)) : highest_like(given(args)), r.by("SUM").sizes());
}

Expr cumulative_sum(Arguments& args) {
  const Expr x = computed(args);
  const int axis = x.axis(listed_integers(args, 1).at(0));
  const bool exclusive = args.flag("exclusive");
  return args.flag("reverse") ? reverse(cumsum(reverse(x, axis), axis, exclusive), axis) : cumsum(x, axis, exclusive);
}

Expr hardmax(Expr x, int axis) {
  return equal(unsqueeze(arg_extreme("ARG_MAX", x, axis), axis),
               along_axis(iota(x.builder(), x.size(axis)), axis, x.rank()));
}

// Before opset 13, all the axes from `axis` on count as one.
Expr over_lanes(Arguments& args, Expr (*function)(Expr, int)) {
  const Expr x = computed(args);
  if (args.integer("opset") >= 13) return function(x, axis_of(args, -1));
  const int axis = axis_of(args, 1);
  return reshape(function(flatten(x, axis, x.rank()), axis), x.sizes());
}

double epsilon_of(Arguments& args) {
  args.ignore({"stash_type"});  // half precision is computed in float32 as it is
  return real(args, "epsilon", 1e-5F);
}

Expr batch_norm(Arguments& args) {
  args.ignore({"momentum", "spatial"});
  if (args.flag("training_mode")) refuse("training mode is not supported; export in eval mode");
  return lower_as("aten.batch_norm.default",
                  {{"input", computed(args)},
                   {"weight", given(args, 1)},
                   {"bias", given(args, 2)},
                   {"running_mean", given(args, 3)},
                   {"running_var", given(args, 4)}},
                  {{"training", false}, {"momentum", 0.0}, {"eps", epsilon_of(args)}})[0];
}

Expr instance_norm(Arguments& args) {
  const Expr x = computed(args);
  if (x.rank() < 3) refuse("an operand without spatial axes is not supported");
  return lower_as("aten.instance_norm.default", {{"input", x}, {"weight", given(args, 1)}, {"bias", given(args, 2)}},
                  {{"use_input_stats", true}, {"momentum", 0.0}, {"eps", epsilon_of(args)}})[0];
}

// Before opset 21 there is a scale and a bias for each group, not for each channel.
Expr group_norm(Arguments& args) {
  const Expr x = computed(args);
  const std::int64_t groups = args.integer("num_groups");
  const bool is_by_group = args.integer("opset") < 21;
  const auto by_channel = [&](Expr vector) {
    return is_by_group ? gather(vector, 0, floor_div(iota(args.builder(), x.size(1)), x.size(1) / groups)) : vector;
  };
  return lower_as("aten.group_norm.default",
                  {{"input", x}, {"weight", by_channel(given(args, 1))}, {"bias", by_channel(given(args, 2))}},
                  {{"num_groups", groups}, {"eps", epsilon_of(args)}})[0];
}

Axes trailing_axes(Arguments& args) { return axis_range(axis_of(args, -1), given(args).rank()); }

Exprs layer_norm(Arguments& args) {
  const Standardized s = standardize(computed(args), trailing_axes(args), epsilon_of(args));
  const Expr scaled = s.result * computed(args, 1);
  return {has(args, 2) ? scaled + computed(args, 2) : scaled, s.mean, s.inverse_deviation};
}

Expr rms_norm(Arguments& args) {
  const Expr gain = computed(args, 1);
  return cast(rms_normalize(computed(args), trailing_axes(args), epsilon_of(args)), gain.dtype()) * gain;
}

Expr mean_variance_norm(Arguments& args) {
  const Axes axes = integers(args, "axes", {0, 2, 3});
  const Expr centred = computed(args) - mean(computed(args), axes, true);
  return centred / (sqrt(mean(square(centred), axes, true)) + double{1e-9F});
}

Expr lp_norm(Arguments& args) {
  const Expr x = computed(args),
             size = norm_over(x, {axis_of(args, -1)}, static_cast<double>(integer(args, "p", 2)), true);
  return x / select(equal(size, 0), 1, size);
}

Expr response_norm(Arguments& args) {
  const Expr x = computed(args);
  const std::int64_t size = args.integer("size");
  const Expr neighbours = unsqueeze(iota(args.builder(), x.size(1)), 1) + iota(args.builder(), size);
  const Expr squares = mean(gather(pad_axis(square(x), 1, {(size - 1) / 2, size / 2}), 1, neighbours), {2});
  return x * power(squares * real(args, "alpha", 1e-4F) + real(args, "bias", 1), -real(args, "beta", 0.75F));
}

Axes image_axes(Arguments& args) { return axis_range(2, given(args).rank()); }

// With the channels last, it needs no transpose after a convolution.
Expr global_pool(Arguments& args, const char* op) {
  return channels_first(reduce(op, channels_last(computed(args)), axis_range(1, given(args).rank() - 1), true));
}

}  // namespace

void add_statistics(Lowerings& table) {
  table.add("ReduceSum", [](Arguments& a) { return Reduction(a).by("SUM"); });
  table.add("ReduceProd", [](Arguments& a) { return Reduction(a).by("REDUCE_PROD"); });
  table.add("ReduceMax ReduceMin", extreme);
  table.add("ReduceMean", [](Arguments& a) { return Reduction(a).by("MEAN", Reduction(a).reals()); });
  table.add("ReduceL1", [](Arguments& a) { return Reduction(a).by("SUM", abs(computed(a))); });
  table.add("ReduceSumSquare", [](Arguments& a) { return Reduction(a).by("SUM", square(computed(a))); });
  table.add("ReduceL2", [](Arguments& a) { return sqrt(Reduction(a).by("SUM", square(Reduction(a).reals()))); });
  table.add("ReduceLogSum", [](Arguments& a) { return log(Reduction(a).by("SUM", Reduction(a).reals())); });
  table.add("ReduceLogSumExp", [](Arguments& a) {
    const Reduction r(a);
    return logsumexp(r.reals(), r.axes, r.keep);
  });
  table.add("CumSum", cumulative_sum);
  table.add("Softmax", [](Arguments& a) { return over_lanes(a, softmax); });
  table.add("LogSoftmax", [](Arguments& a) { return over_lanes(a, log_softmax); });
  table.add("Hardmax", [](Arguments& a) { return over_lanes(a, hardmax); });
  table.add("BatchNormalization", batch_norm);
  table.add("InstanceNormalization", instance_norm);
  table.add("GroupNormalization", group_norm);
  table.add("LayerNormalization", layer_norm);
  table.add("RMSNormalization", rms_norm);
  table.add("MeanVarianceNormalization", mean_variance_norm);
  table.add("LpNormalization", lp_norm);
  table.add("LRN", response_norm);
  table.add("GlobalAveragePool", [](Arguments& a) { return global_pool(a, "MEAN"); });
  table.add("GlobalMaxPool", [](Arguments& a) { return global_pool(a, "REDUCE_MAX"); });
  table.add("GlobalLpPool", [](Arguments& a) {
    return norm_over(computed(a), image_axes(a), static_cast<double>(integer(a, "p", 2)), true);
  });
}

}  // namespace circlet::converter::from_onnx

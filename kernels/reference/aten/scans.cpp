// Operators that give a lane of results for each lane: running sums and softmax.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

Lanes lanes_of(const Arguments& args, DType dtype) {
  const Tensor x = args.self();
  Lanes lanes(converted(x, dtype), single_axis(args, x.rank()));
  args.note_terms(lanes.length);
  return lanes;
}

template <typename Step>
Tensor running(const Arguments& args, Step step) {
  const DType own = args.self().dtype(), dtype = args.dtype_or(is_floating(own) ? own : DType::Int64);
  const Lanes lanes = lanes_of(args, dtype);
  const auto scan = [&](auto values, auto result) {
    for (std::size_t i = 0; i < values.size(); ++i) result[i] = i == 0 ? values[0] : step(result[i - 1], values[i]);
  };
  return is_floating(dtype) ? map_lanes<double>(lanes, dtype, scan) : map_lanes<std::int64_t>(lanes, dtype, scan);
}

DType softmax_type(const Arguments& args) {
  return floating_type(args.flag("half_to_float") ? DType::Float32 : args.dtype_or(args.self().dtype()));
}

Tensor softmax(const Arguments& args) {
  const bool safe = args.is_operator("_safe_softmax");
  return map_lanes<double>(lanes_of(args, softmax_type(args)), softmax_type(args),
                           [=](auto values, auto result) { softmax_of(values, result, safe); });
}

Tensor log_softmax_kernel(const Arguments& args) {
  const Tensor x = converted(args.self(), softmax_type(args));
  const Axes axes = single_axis(args, x.rank());
  args.note_terms(axes.empty() ? 1 : x.shape()[axes[0]]);
  return log_softmax(x, axes);
}

Tensor logcumsumexp(const Arguments& args) {
  const DType dtype = floating_type(args.self().dtype());
  return map_lanes<double>(lanes_of(args, dtype), dtype, [](auto values, auto result) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      result[i] = i == 0 ? values[0] : log_sum_exp(std::array{result[i - 1], values[i]});
    }
  });
}

Tensor diff(const Arguments& args) {
  require_rank(args.self(), 1, SIZE_MAX, "self");
  const std::size_t axis = args.axis("dim", args.self().rank());
  if (args.integer("n") == 0) return args.self();
  Tensors parts{args.optional_tensor("prepend"), args.self(), args.optional_tensor("append")};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  Tensor x = concatenated(parts, axis);
  for (std::int64_t round = 0; round < args.integer("n") && x.shape()[axis] > 0; ++round) {
    const std::int64_t length = x.shape()[axis] - 1;
    x = subtract(narrowed(x, axis, 1, length), narrowed(x, axis, 0, length));
  }
  return x;
}

}  // namespace

void add_scans(Registry& registry) {
  registry.add("cumsum", {Numerics::Sums, Form::Linear},
               [](const Arguments& args) { return running(args, [](auto a, auto b) { return plus(a, b); }); });
  registry.add("cumprod", Numerics::Sums,
               [](const Arguments& args) { return running(args, [](auto a, auto b) { return times(a, b); }); });
  registry.add("logcumsumexp", Numerics::Sums, logcumsumexp);
  registry.add("softmax _softmax _safe_softmax special_softmax", Traits(Numerics::Sums, Form::Softmax).within(0, 1),
               softmax);
  registry.add("log_softmax _log_softmax special_log_softmax", Traits(Numerics::Sums, Form::Other).within(-HUGE_VAL, 0),
               log_softmax_kernel);
  registry.add("diff", Numerics::Rounds, diff);
}

}  // namespace circlet::aten

#include <numbers>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

Tensor gelu(const Arguments& args) {
  const std::string form = args.text("approximate");
  if (form == "none") {
    return map_real(
        args.self(), [](double x) { return 0.5 * x * std::erfc(-x / std::numbers::sqrt2); }, args.parallel());
  }
  require(form == "tanh", "'{}' is no form of gelu", printable(form));
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
  constexpr double kFactor = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return map_real(
      args.self(), [](double x) { return x * sigmoid(kFactor * (x + 0.044715 * x * x * x)); }, args.parallel());
}

Tensor exponential_linear(const Tensor& self, double alpha, double scale, double input_scale) {
  return map_real(self, [=](double x) { return x > 0 ? x * scale : std::expm1(x * input_scale) * alpha * scale; });
}

Tensor leaky(const Tensor& self, double slope) {
  return map_real(self, [=](double x) { return x > 0 ? x : x * slope; });
}

Tensor clipped(const Tensor& self, Scalar lowest, Scalar highest) {
  const Tensor low = filled(self.dtype(), {}, lowest), high = filled(self.dtype(), {}, highest);
  if (!is_floating(self.dtype())) return minimum(maximum(self, low), high);
  return map_real(self, [a = low.real(0), b = high.real(0)](double x) { return std::min(std::max(x, a), b); });
}

Tensor prelu(const Arguments& args) {
  const Tensor x = args.self();
  Tensor slopes = args.tensor("weight");
  if (!args.is_operator("_prelu_kernel")) slopes = along_axis(slopes, 1, x.rank());
  return zip_real(x, slopes, [](double value, double slope) { return value > 0 ? value : value * slope; });
}

Tensor glu(const Arguments& args) {
  const Tensor x = args.self();
  require_rank(x, 1, SIZE_MAX, "self");
  const std::size_t axis = args.axis("dim", x.rank());
  const std::int64_t half = x.shape()[axis] / 2;
  require(x.shape()[axis] % 2 == 0, "glu cannot halve a dimension of size {}", x.shape()[axis]);
  return zip_real(narrowed(x, axis, 0, half), narrowed(x, axis, half, half),
                  [](double a, double b) { return a * sigmoid(b); });
}

Tensor softplus_kernel(const Arguments& args) {
  const double beta = args.real("beta"), threshold = args.real("threshold");
  return map_real(args.self(), [=](double x) { return x * beta > threshold ? x : softplus(x * beta) / beta; });
}

Tensor log_sigmoid(const Arguments& args) {
  return map_real(args.self(), [](double x) { return -softplus(-x); });
}

double hard_sigmoid(double x) { return std::min(std::max(x + 3, 0.0), 6.0) / 6; }

}  // namespace

void add_activations(Registry& registry) {
  // The usual formula adds erf to 1, so its error follows the operand, however small the result is.
  Traits gelu_traits = Traits(Numerics::Rounds, Form::Monotone).turning_at(-0.75213);
  gelu_traits.cancellation = 1;
  registry.add("gelu", gelu_traits, gelu);
  registry.add("glu", Numerics::Rounds, glu);
  registry.add("log_sigmoid", {Numerics::Rounds, Form::Monotone}, log_sigmoid);
  registry.add("prelu _prelu_kernel", {Numerics::Rounds, Form::Monotone}, prelu);
  registry.add("softplus", {Numerics::Rounds, Form::Monotone}, softplus_kernel);
  registry.add("relu", {Numerics::Exact, Form::Clamps}, [](const Arguments& args) {
    return map_same(args.self(), [](auto x) { return std::max(x, decltype(x){0}); });
  });
  registry.add("relu6", {Numerics::Exact, Form::Clamps},
               [](const Arguments& args) { return clipped(args.self(), Scalar::integer(0), Scalar::integer(6)); });
  registry.add("hardtanh", {Numerics::Exact, Form::Clamps}, [](const Arguments& args) {
    return clipped(args.self(), args.scalar("min_val"), args.scalar("max_val"));
  });
  registry.add("leaky_relu", {Numerics::Rounds, Form::Monotone},
               [](const Arguments& args) { return leaky(args.self(), args.real("negative_slope")); });
  registry.add("rrelu rrelu_with_noise_functional", {Numerics::Rounds, Form::Monotone}, [](const Arguments& args) {
    if (args.flag("training"))
      fail(ErrorKind::Unsupported, "rrelu is random in training mode; export after model.eval()");
    const double slope = (args.exact_real("lower") + args.exact_real("upper")) / 2;
    return Tensors{leaky(args.self(), round_to(scalar_type(args.self().dtype()), slope)),
                   args.optional_tensor("noise")};
  });
  registry.add("elu", {Numerics::Rounds, Form::Monotone}, [](const Arguments& args) {
    return exponential_linear(args.self(), args.real("alpha"), args.real("scale"), args.real("input_scale"));
  });
  registry.add("celu", {Numerics::Rounds, Form::Monotone}, [](const Arguments& args) {
    return exponential_linear(args.self(), args.real("alpha"), 1, 1 / args.real("alpha"));
  });
  registry.add("selu", {Numerics::Rounds, Form::Monotone}, [](const Arguments& args) {
    const DType held = scalar_type(args.self().dtype());
    return exponential_linear(args.self(), round_to(held, 1.6732632423543772), round_to(held, 1.0507009873554805), 1);
  });
  registry.add("silu", Traits(Numerics::Rounds, Form::Monotone).turning_at(-1.2784645), [](const Arguments& args) {
    return map_real(
        args.self(), [](double x) { return x / (1 + std::exp(-x)); }, args.parallel());
  });
  registry.add("mish", Traits(Numerics::Rounds, Form::Monotone).turning_at(-1.1924312), [](const Arguments& args) {
    return map_real(
        args.self(), [](double x) { return x * std::tanh(softplus(x)); }, args.parallel());
  });
  registry.add("hardsigmoid", {Numerics::Rounds, Form::Monotone},
               [](const Arguments& args) { return map_real(args.self(), hard_sigmoid); });
  registry.add("hardswish", Traits(Numerics::Rounds, Form::Monotone).turning_at(-1.5), [](const Arguments& args) {
    return map_real(args.self(), [](double x) { return x * hard_sigmoid(x); });
  });
  registry.add("log_sigmoid_forward", {Numerics::Rounds, Form::Elementwise}, [](const Arguments& args) {
    return Tensors{log_sigmoid(args), map_real(args.self(), [](double x) { return std::exp(-std::abs(x)); })};
  });
  registry.add("hardshrink", {Numerics::Steps, Form::Monotone}, [](const Arguments& args) {
    const double edge = round_to(floating_type(args.self().dtype()), args.exact_real("lambd"));
    return map_real(args.self(), [=](double x) { return std::abs(x) <= edge ? 0 : x; });
  });
  registry.add("softshrink", {Numerics::Rounds, Form::Monotone}, [](const Arguments& args) {
    const double edge = args.real("lambd");
    return map_real(args.self(), [=](double x) { return std::abs(x) <= edge ? 0 : x - std::copysign(edge, x); });
  });
  registry.add("threshold", {Numerics::Steps, Form::Elementwise}, [](const Arguments& args) {
    const Tensor x = args.self();
    const Tensor below =
        zip_test(x, filled(x.dtype(), {}, args.scalar("threshold")), [](auto a, auto b) { return a <= b; });
    return where(below, filled(x.dtype(), {}, args.scalar("value")), x);
  });
}

}  // namespace circlet::aten

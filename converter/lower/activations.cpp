
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

constexpr double kSeluAlpha = 1.6732632423543772848, kSeluScale = 1.0507009873554804934;

Expr exponential_unit(Expr x, double alpha, double scale, double input_scale) {
  if (alpha == 1 && input_scale == 1) return unary("ELU", x) * scale;
  return select(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale));
}

Expr leaky(Expr x, double slope) {
  // The option is a float32, which is too coarse for a float64 model.
  if (x.dtype() != DType::Float32) return select(x > 0, x, x * slope);
  return x.builder().emit("LEAKY_RELU", {x}, {{"alpha", slope}});
}

Expr gelu(Arguments& args) {
  const bool is_tanh = args.one_of("approximate", {"none", "tanh"}) == "tanh";
  return args.builder().emit("GELU", {args.self()}, {{"approximate", is_tanh}});
}

Expr glu(Arguments& args) {
  const Expr x = args.self();
  const int axis = args.axis("dim", x.rank());
  const Exprs halves = split(x, axis, Sizes(2, x.size(axis) / 2));
  return halves[0] * sigmoid(halves[1]);
}

Expr prelu(Arguments& args) {
  const Expr x = args.self();
  Expr slopes = args.operand("weight");
  if (!args.name_has("kernel")) slopes = x.rank() < 2 ? reshape(slopes, {}) : along_axis(slopes, 1, x.rank());
  return x.rank() == 0 ? select(x > 0, x, x * slopes) : binary("PRELU", x, slopes);
}

Expr randomized_relu(Arguments& args) {
  if (args.flag("training")) refuse("it draws random numbers in training mode");
  args.ignore({"generator"});
  return leaky(args.self(), (args.real("lower") + args.real("upper")) / 2);
}

Expr thresholded_softplus(Arguments& args) {
  const Expr x = args.self(), beta = args.operand("beta"), scaled = x * beta;
  return select(scaled > args.operand("threshold"), x, softplus(scaled) / beta);
}

// tanh(log(1 + e)) = n / (n + 2) with n = e (e + 2). From 25 on it is 1 in any precision.
Expr mish(Expr x) {
  const Expr e = exp(minimum(x, 25)), n = e * (e + 2);
  return x * (n / (n + 2));
}

Expr shrink(Arguments& args) {
  const Expr x = args.self(), limit = args.operand("lambd");
  return args.name_has("soft") ? x - clamp(x, -limit, limit) : select(abs(x) <= limit, 0, x);
}

Expr dropout(Arguments& args) {
  const double share = args.real("p");
  if ((!args.has("train") || args.flag("train")) && share != 0) refuse("it draws random numbers; export in eval mode");
  args.ignore({"train"});
  return args.tensor("input");
}

Expr normalized_exponentials(Arguments& args) {
  const Expr x = args.self();
  const int axis = args.axis("dim", x.rank());
  args.ignore({"half_to_float"});
  if (args.name_has("log")) return log_softmax(x, axis);
  if (!args.name_has("safe")) return softmax(x, axis);
  return select(equal(amax(x, x.rank() == 0 ? Axes() : Axes{axis}, true), -kInfinity), 0, softmax(x, axis));
}

}  // namespace

void add_activations(Lowerings& table) {
  table.add("relu", relu);
  table.add("relu6", [](Expr x) { return clamp(x, 0, 6); });
  table.add("hardtanh", [](Arguments& a) { return clamp(a.self(), a.operand("min_val"), a.operand("max_val")); });
  table.add("hardsigmoid", [](Expr x) { return clamp(x + 3, 0, 6) * (1.0 / 6); });
  table.add("hardswish", [](Expr x) { return unary("HARD_SWISH", x); });
  table.add("hardshrink softshrink", shrink);
  table.add("threshold",
            [](Arguments& a) { return select(a.self() <= a.operand("threshold"), a.operand("value"), a.self()); });
  table.add("leaky_relu", [](Arguments& a) { return leaky(a.self(), a.real("negative_slope")); });
  table.add("rrelu", randomized_relu);
  table.add("rrelu_with_noise_functional", [](Arguments& a) { return Exprs{randomized_relu(a), a.tensor("noise")}; });
  table.add("prelu _prelu_kernel", prelu);
  table.add("elu", [](Arguments& a) {
    return exponential_unit(a.self(), a.real("alpha"), a.real("scale"), a.real("input_scale"));
  });
  table.add("celu", [](Arguments& a) { return exponential_unit(a.self(), a.real("alpha"), 1, 1 / a.real("alpha")); });
  table.add("selu", [](Expr x) { return exponential_unit(x, kSeluAlpha, kSeluScale, 1); });
  table.add("gelu", gelu);
  table.add("glu", glu);
  table.add("sigmoid special_expit", sigmoid);
  table.add("log_sigmoid log_sigmoid_forward", [](Expr x) { return -softplus(-x); });
  table.add("silu", [](Expr x) { return x * sigmoid(x); });
  table.add("mish", mish);
  table.add("softplus", thresholded_softplus);
  table.add("special_softmax softmax _softmax _safe_softmax log_softmax special_log_softmax _log_softmax",
            normalized_exponentials);
  table.add("dropout alpha_dropout feature_dropout feature_alpha_dropout", dropout);
  table.add("native_dropout", [](Arguments& a) {
    const Expr x = dropout(a);
    return Exprs{x, broadcast_to(a.builder().integer(DType::Bool, 1), x.sizes())};
  });
}

}  // namespace circlet::converter

// Python's numbers inside a graph: sizes, their arithmetic, and assertions about them.
#include "kernels/reference/aten/arithmetic.h"
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

Tensor number(std::int64_t value) { return Term::integer(value).tensor; }
Tensor truth(bool value) { return Tensor::full(DType::Bool, {}, Scalar::integer(value ? 1 : 0)); }

// A Python float is a float64, and in arithmetic a bool is an int.
Tensor operand(const Arguments& args, std::size_t position) {
  const Tensor given = args.term(position).tensor;
  return given.cast(is_floating(given.dtype()) ? DType::Float64 : DType::Int64);
}

Tensor to_integer(const Arguments& args, double (*rounding)(double)) {
  const Tensor x = operand(args, 0);
  if (!is_floating(x.dtype())) return x;
  if (!std::isfinite(x.real(0))) fail(ErrorKind::Undefined, "{} cannot be made an integer", x.real(0));
  return map_real(x, rounding).cast(DType::Int64);
}

Tensor item(const Arguments& args) {
  const Tensor x = reshaped(args.self(), {});
  return x.dtype() == DType::Bool ? x : x.cast(is_floating(x.dtype()) ? DType::Float64 : DType::Int64);
}

Tensors assert_holds(const Arguments& args) {
  if (!args.self().at(0).as_bool())
    fail(ErrorKind::Undefined, "the model's assertion fails: {}", printable(args.text("assert_msg")));
  return {};
}

Tensors assert_in_range(const Arguments& args) {
  const std::int64_t size = args.scalar("size").as_integer();
  const std::int64_t lowest = args.has("min")                ? args.scalar("min").as_integer()
                              : args.is_operator("for_size") ? 0
                                                             : INT64_MIN;
  const std::int64_t highest = args.has("max") ? args.scalar("max").as_integer() : INT64_MAX;
  if (size < lowest || size > highest) fail(ErrorKind::Undefined, "the size {} is outside the model's range", size);
  return {};
}

Tensors assert_metadata(const Arguments& args) {
  const Tensor x = args.self();
  require(args.dtype_or(x.dtype()) == x.dtype() && (!args.has("size") || args.integers("size") == x.shape()),
          "the model asserts another type or shape than {}", x.type().text());
  return {};
}

}  // namespace

void add_sizes(Registry& registry) {
  constexpr Numerics kExact = Numerics::Exact, kRounds = Numerics::Rounds, kSteps = Numerics::Steps;
  registry.add("sym_size", {kExact, Form::ReadsShape}, [](const Arguments& args) {
    require_rank(args.self(), 1, SIZE_MAX, "self");
    return number(args.self().shape()[args.axis("dim", args.self().rank())]);
  });
  registry.add("sym_stride", {kExact, Form::ReadsShape}, [](const Arguments& args) {
    require_rank(args.self(), 1, SIZE_MAX, "self");
    return number(args.self().strides()[args.axis("dim", args.self().rank())]);
  });
  registry.add("sym_numel", {kExact, Form::ReadsShape},
               [](const Arguments& args) { return number(args.self().size()); });
  registry.add("sym_storage_offset", {kExact, Form::ReadsShape},
               [](const Arguments& args) { return number(args.self().offset()); });
  registry.add("sym_is_contiguous", {kExact, Form::ReadsShape}, [](const Arguments& args) {
    const bool channels_last = args.text("memory_format").starts_with("channels_last");
    return truth((channels_last ? moved_last(args.self(), 1) : args.self()).is_contiguous());
  });
  registry.add("item _local_scalar_dense", Numerics::Moves, item);
  registry.add("_assert_scalar _assert_async", kExact, assert_holds);
  registry.add("sym_constrain_range sym_constrain_range_for_size", kExact, assert_in_range);
  registry.add("_assert_tensor_metadata", {kExact, Form::ReadsShape}, assert_metadata);

  registry.add("_operator.add", {kRounds, Form::Additive},
               [](const Arguments& args) { return add(operand(args, 0), operand(args, 1)); });
  registry.add("_operator.sub", {kRounds, Form::Additive},
               [](const Arguments& args) { return subtract(operand(args, 0), operand(args, 1)); });
  registry.add("_operator.mul", {kRounds, Form::Power},
               [](const Arguments& args) { return multiply(operand(args, 0), operand(args, 1)); });
  registry.add("_operator.truediv", kRounds, [](const Arguments& args) {
    if (args.exact_real("b") == 0) fail(ErrorKind::Undefined, "a number is divided by zero");
    return Term::real(args.exact_real("a") / args.exact_real("b")).tensor;
  });
  registry.add("_operator.floordiv", Numerics::RoundsThenSteps, [](const Arguments& args) {
    return zip_same(operand(args, 0), operand(args, 1), [](auto a, auto b) { return floor_quotient(a, b); });
  });
  registry.add("_operator.mod", Numerics::RoundsThenSteps, [](const Arguments& args) {
    return zip_same(operand(args, 0), operand(args, 1), [](auto a, auto b) { return floor_remainder(a, b); });
  });
  registry.add("_operator.pow", kRounds, [](const Arguments& args) {
    const Tensor exponent = args.exact_real("b") < 0 ? operand(args, 1).cast(DType::Float64) : operand(args, 1);
    return zip_same(operand(args, 0), exponent, [](auto a, auto b) { return power(a, b); });
  });
  registry.add("_operator.neg", kExact, [](const Arguments& args) { return multiply(operand(args, 0), number(-1)); });
  registry.add("_operator.pos", kExact, [](const Arguments& args) { return operand(args, 0); });
  registry.add("torch.sym_max", kExact,
               [](const Arguments& args) { return maximum(operand(args, 0), operand(args, 1)); });
  registry.add("torch.sym_min", kExact,
               [](const Arguments& args) { return minimum(operand(args, 0), operand(args, 1)); });
  registry.add("torch.sym_not", kExact, [](const Arguments& args) { return truth(!args.flag("a")); });
  registry.add("torch.sym_ite", kExact, [](const Arguments& args) { return args.tensor(args.flag("b") ? "t" : "f"); });
  registry.add("torch.sym_float", kExact, [](const Arguments& args) { return args.self().cast(DType::Float64); });
  registry.add("torch._sym_sqrt", kRounds,
               [](const Arguments& args) { return Term::real(std::sqrt(args.exact_real("a"))).tensor; });
  registry.add("math.trunc torch.sym_int", kSteps, [](const Arguments& args) { return to_integer(args, std::trunc); });
  registry.add("math.floor", kSteps, [](const Arguments& args) { return to_integer(args, std::floor); });
  registry.add("math.ceil", kSteps, [](const Arguments& args) { return to_integer(args, std::ceil); });
}

}  // namespace circlet::aten

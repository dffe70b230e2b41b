
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// Python's arithmetic on sizes and on numbers read from tensors. A literal takes the width of what it meets.
std::pair<Expr, Expr> pair_of(Arguments& args, std::string_view first = "a", std::string_view second = "b") {
  DType dtype = is_floating(args.result_dtype()) ? DType::Float32 : DType::Int32;
  for (const std::string_view name : {first, second}) {
    const Expr x = args.tensor(name);
    const bool fits = x.is_constant() && (is_floating(x.dtype()) ||
                                          x.constant().integer(0) == wrap_to(DType::Int32, x.constant().integer(0)));
    dtype = std::max(dtype, fits ? (is_floating(x.dtype()) ? DType::Float32 : DType::Int32) : compute_type(x.dtype()));
  }
  return {args.operand(first, dtype), args.operand(second, dtype)};
}

Expr apply(Arguments& args, const char* op) {
  const auto operands = pair_of(args);
  return binary(op, operands.first, operands.second);
}

Expr raise(Arguments& args) {
  const auto operands = pair_of(args);
  if (operands.second.is_constant()) return power(operands.first, operands.second.constant().real(0));
  return binary("POW", operands.first, operands.second);
}

Expr shift(Arguments& args) {
  const std::int64_t count = args.integer("b");
  if (count < 0 || count > 30) refuse("a size is shifted by {} bits", count);
  return binary(args.name_has("lshift") ? "MUL" : "FLOOR_DIV", args.tensor("a"), std::int64_t{1} << count);
}

Expr connect(Arguments& args, const char* op) {
  if (args.result_dtype() != DType::Bool) refuse("bitwise arithmetic on sizes is not supported");
  return binary(op, args.tensor("a"), args.tensor("b"));
}

Expr whole(Expr x) { return is_floating(x.dtype()) ? cast(x, DType::Int32) : x; }

Expr item(Arguments& args) {
  const Expr x = reshape(args.tensor("self"), {});
  return x.dtype() == DType::Bool ? x : cast(x, compute_type(x.dtype()));
}

}  // namespace

void add_numbers(Lowerings& table) {
  table.add("sym_size", [](Arguments& a) { return a.builder().scalar(a.tensor("self").size(a.integer("dim"))); });
  table.add("sym_numel", [](Arguments& a) { return a.builder().scalar(product(a.tensor("self").sizes())); });
  table.add("item _local_scalar_dense", item);

  table.add("_operator::add", [](Arguments& a) { return apply(a, "ADD"); });
  table.add("_operator::sub", [](Arguments& a) { return apply(a, "SUB"); });
  table.add("_operator::mul", [](Arguments& a) { return apply(a, "MUL"); });
  table.add("_operator::truediv", [](Arguments& a) { return apply(a, "DIV"); });
  table.add("_operator::floordiv", [](Arguments& a) { return apply(a, "FLOOR_DIV"); });
  table.add("_operator::mod", [](Arguments& a) { return apply(a, "FLOOR_MOD"); });
  table.add("_operator::pow", raise);
  table.add("_operator::lshift _operator::rshift", shift);
  table.add("_operator::neg", [](Arguments& a) { return -a.tensor("a"); });
  table.add("_operator::pos", [](Arguments& a) { return a.tensor("a"); });
  table.add("torch::sym_max", [](Arguments& a) { return apply(a, "MAXIMUM"); });
  table.add("torch::sym_min", [](Arguments& a) { return apply(a, "MINIMUM"); });
  table.add("torch::_sym_sqrt", [](Arguments& a) { return sqrt(a.operand("a", DType::Float32)); });

  table.add("_operator::eq", [](Arguments& a) { return apply(a, "EQUAL"); });
  table.add("_operator::ne", [](Arguments& a) { return apply(a, "NOT_EQUAL"); });
  table.add("_operator::lt", [](Arguments& a) { return apply(a, "LESS"); });
  table.add("_operator::le", [](Arguments& a) { return apply(a, "LESS_EQUAL"); });
  table.add("_operator::gt", [](Arguments& a) { return apply(a, "GREATER"); });
  table.add("_operator::ge", [](Arguments& a) { return apply(a, "GREATER_EQUAL"); });
  table.add("_operator::and_", [](Arguments& a) { return connect(a, "LOGICAL_AND"); });
  table.add("_operator::or_", [](Arguments& a) { return connect(a, "LOGICAL_OR"); });
  table.add("torch::sym_not", [](Arguments& a) { return !a.tensor("a"); });
  table.add("torch::sym_ite", [](Arguments& a) {
    const auto choices = pair_of(a, "t", "f");
    return select(a.tensor("b"), choices.first, choices.second);
  });

  table.add("math::trunc torch::sym_int", [](Arguments& a) { return whole(a.tensor("a")); });
  table.add("math::floor", [](Arguments& a) { return whole(floor(a.tensor("a"))); });
  table.add("math::ceil", [](Arguments& a) { return whole(ceil(a.tensor("a"))); });
  table.add("torch::sym_float", [](Arguments& a) { return a.operand("a", DType::Float32); });
}

}  // namespace circlet::converter

#include <cmath>

#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr filled(Arguments& args, Expr value) {
  args.ignore({"self", "stride", "physical_layout"});
  return broadcast_to(value, args.has("size") ? args.sizes("size") : args.tensor("self").sizes());
}

Expr filled_with(Arguments& args, int value) {
  return filled(args, args.builder().integer(args.result_dtype(), value));
}

// PyTorch computes a range of floats in float64 and rounds once. So does folding; a runtime may lack the type.
DType range_type(Arguments& args, std::initializer_list<std::string_view> operands) {
  for (const std::string_view name : operands) {
    if (args.has(name) && !args.tensor(name).is_constant())
      return is_floating(args.dtype()) ? args.dtype() : DType::Float32;
  }
  return DType::Float64;
}

Expr arange(Arguments& args) {
  bool is_whole = true;
  for (const char* name : {"start", "end", "step"})
    is_whole = is_whole && !(args.has(name) && is_floating(args.tensor(name).dtype()));
  const std::int64_t recorded = args.result().shape.at(0);
  DType dtype = range_type(args, {"start", "end", "step"});
  if (!is_floating(args.dtype()) || (is_whole && recorded == kDynamic)) {
    dtype = dtype == DType::Float64 ? DType::Int64 : DType::Int32;
  }
  const Expr start = args.has("start") ? args.operand("start", dtype) : args.builder().integer(dtype, 0);
  const Expr step = args.has("step") ? args.operand("step", dtype) : args.builder().integer(dtype, 1);
  const Expr span = args.operand("end", dtype) - start;
  Size count = recorded;
  if (recorded == kDynamic && !args.name_has("arange")) refuse("its length is known only at run time; use arange");
  if (recorded == kDynamic)
    count = Size(is_floating(dtype) ? ceil(span / step) : step.is_all(1) ? span : -floor_div(-span, step));
  return cast(iota(args.builder(), count), dtype) * step + start;
}

// Each half is measured from its own end, so that both ends are exact.
Expr linspace(Arguments& args) {
  const DType dtype = range_type(args, {"start", "end", "steps"});
  const Expr start = cast(args.operand("start"), dtype), end = cast(args.operand("end"), dtype);
  const Size count = args.size("steps");
  const Expr at = cast(iota(args.builder(), count), dtype), step = (end - start) / larger(count - 1, 1);
  const Expr points = select(at < larger(count / 2, 1), at * step + start, end - (count - 1 - at) * step);
  if (!args.has("base")) return points;
  // The error of a rounded base would grow with the exponent.
  const double base = args.real("base"), rounded = round_to(dtype, base);
  const Expr powers = binary("POW", base, points);
  return base == rounded ? powers : powers * exp(points * std::log(base / rounded));
}

Expr eye(Arguments& args) {
  const Size rows = args.size("n"), columns = args.has("m") ? args.size("m") : rows;
  return equal(unsqueeze(iota(args.builder(), rows), 1), iota(args.builder(), columns));
}

}  // namespace

void add_factories(Lowerings& table) {
  table.add("zeros zeros_like new_zeros zero", [](Arguments& a) { return filled_with(a, 0); });
  table.add("empty empty_like empty_strided empty_permuted new_empty new_empty_strided",
            [](Arguments& a) { return filled_with(a, 0); });
  table.add("ones ones_like new_ones", [](Arguments& a) { return filled_with(a, 1); });
  table.add("full full_like new_full fill",
            [](Arguments& a) { return filled(a, a.operand(a.either("fill_value", "value"), a.result_dtype())); });
  table.add("scalar_tensor", [](Arguments& a) { return a.operand("s", a.result_dtype()); });
  table.add("arange range", arange);
  table.add("linspace logspace", linspace);
  table.add("eye", eye);
}

}  // namespace circlet::converter

// TICO's simulation of the MX formats, in float arithmetic.
#include <cmath>
#include <numbers>

#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

constexpr int kBlock = 32;

// The largest power of two that does not exceed a positive number.
Expr leading_power(Expr x) {
  const Expr nearest = binary("POW", 2, minimum(round_even(log(x) / std::numbers::ln2), 127));
  return select(nearest > x, nearest * 0.5, nearest);
}

// For each element along the last axis, the largest of its block.
Expr block_peaks(Expr sizes) {
  const Size length = sizes.size(-1), blocks = ceil_div(length, kBlock);
  const Expr whole = unflatten(pad_axis(sizes, -1, {0, blocks * kBlock - length}), -1, {blocks, kBlock});
  return gather(amax(whole, {-1}), -1, floor_div(iota(sizes.builder(), length), kBlock));
}

Expr fake_quantize(Arguments& args) {
  const std::string name =
      args.one_of("elem_format", {"int8", "fp4", "fp4_e2m1", "fp6_e2m3", "fp6_e3m2", "fp8_e4m3", "fp8_e5m2"});
  const std::string rounding = args.one_of("round", {"nearest", "even", "floor"});
  const bool is_integer = name == "int8", is_named = name.size() > 4;
  const int exponent_bits = is_named ? name[5] - '0' : 2, fraction_bits = is_integer ? 6 : is_named ? name[7] - '0' : 1;
  // e5m2 keeps its top exponent for infinities, and e4m3 its top value for NaN.
  const int half_range = 1 << (exponent_bits - 1);
  const double top = is_integer ? 1 : std::exp2(exponent_bits == 5 ? half_range - 1 : half_range);
  const double unit = std::exp2(-fraction_bits), largest = top * (2 - (exponent_bits == 4 ? 2 : 1) * unit);

  const Expr input = args.operand("input_");
  const int axis = args.axis("axis", input.rank());
  const Expr x = move_axis(input, axis, -1);
  const Expr peaks = args.one_of("shared_exp_method", {"max", "none"}) == "max" ? block_peaks(abs(x)) : abs(x);
  const Expr scale = leading_power(maximum(peaks, top * 0x1p-127)) / top, sizes = abs(x) / scale;
  const Expr step = is_integer ? Term(unit).like(x) : leading_power(maximum(sizes, std::exp2(2 - half_range))) * unit;
  const Expr steps =
      rounding == "even" ? round_even(sizes / step) : floor(sizes / step + (rounding == "floor" ? 0.0 : 0.5));
  return move_axis(minimum(steps * step, largest) * scale * sign(x), -1, axis);
}

}  // namespace

void add_microscaling(Lowerings& table) { table.add("circle_custom::mx_fake_quantize", fake_quantize); }

}  // namespace circlet::converter

#include <algorithm>
#include <cmath>

#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// The arguments that PyTorch's quantizing operators share, shaped to broadcast against the tensor.
struct Grid {
  Expr scales, zero_points;
  std::int64_t lowest, highest;
  int axis;

  Grid(Arguments& args, int rank)
      : lowest(args.integer("quant_min")),
        highest(args.integer("quant_max")),
        axis(args.has("axis") ? args.axis("axis", rank) : 0) {
    const auto shaped = [&](Expr x) { return args.has("axis") ? along_axis(x, axis, rank) : reshape(x, {}); };
    const Expr offsets = args.operand(args.either("zero_point", "zero_points"), DType::Float32);
    scales = shaped(args.operand(args.either("scale", "scales"), DType::Float32));
    zero_points = offsets.defined() ? shaped(offsets) : scales * 0;
  }

  Expr steps(Expr x) const { return round_even(x * cast(1 / scales, x.dtype())) + cast(zero_points, x.dtype()); }
  Expr clamped_steps(Expr x) const { return clamp(steps(x), lowest, highest); }
  Expr reals(Expr steps) const { return (steps - cast(zero_points, steps.dtype())) * cast(scales, steps.dtype()); }

  // What a Circle tensor can record of it, if it is fixed and well formed.
  std::optional<Quantization> recorded(DType stored) const {
    if (!scales.is_constant() || !zero_points.is_constant()) return std::nullopt;
    Quantization result{.zero_points = zero_points.constant().to_integers(), .axis = axis};
    for (const double scale : scales.constant().to_reals()) result.scales.push_back(static_cast<float>(scale));
    for (std::size_t i = 0; i < result.scales.size(); ++i) {
      const std::int64_t zero = result.zero_points.at(i);
      const bool is_whole = zero_points.constant().real(static_cast<std::int64_t>(i)) == static_cast<double>(zero);
      if (!std::isnormal(result.scales[i]) || result.scales[i] < 0 || !is_whole || zero != wrap_to(stored, zero))
        return {};
    }
    if (result.scales.size() == 1) result.axis = 0;
    return result;
  }

  std::optional<DType> narrowest_type() const {
    for (const DType type : {DType::UInt8, DType::Int8, DType::Int16}) {
      if (lowest >= lowest_integer(type) && highest <= highest_integer(type)) return type;
    }
    return std::nullopt;
  }
};

Expr dequantized(Expr stored, Quantization quantization) {
  stored.builder().editor().value(stored.id()).quantization = std::move(quantization);
  return stored.builder().emit_as({DType::Float32, stored.shape()}, "DEQUANTIZE", {stored});
}

// `x` on the grid: through a quantized tensor where Circle can hold one, and by float arithmetic where it cannot.
Expr through_grid(Expr x, const Grid& grid) {
  Builder& builder = x.builder();
  const std::optional<DType> type = grid.narrowest_type();
  const std::optional<Quantization> quantization = type ? grid.recorded(*type) : std::nullopt;
  const bool fits = quantization && x.dtype() == DType::Float32;
  if (fits && x.is_constant())
    return dequantized(builder.constant(grid.clamped_steps(x).constant().cast(*type)), *quantization);
  if (!fits || quantization->scales.size() > 1 || (type == DType::Int16 && quantization->zero_points[0] != 0)) {
    return grid.reals(grid.clamped_steps(x));
  }
  if (grid.lowest > lowest_integer(*type)) x = maximum(x, grid.reals(Term(grid.lowest).like(x)));
  if (grid.highest < highest_integer(*type)) x = minimum(x, grid.reals(Term(grid.highest).like(x)));
  return dequantized(builder.emit_as({*type, x.shape()}, "QUANTIZE", {x}), *quantization);
}

Exprs fake_quantize(Arguments& args) {
  const Expr x = args.self();
  const Grid grid(args, x.rank());
  if (args.has("fake_quant_enabled") && !args.flag("fake_quant_enabled")) return {x, equal(x, x) | not_equal(x, x)};
  return {through_grid(x, grid), args.is_needed(1) ? equal(grid.steps(x), grid.clamped_steps(x)) : Expr()};
}

// Its integers are plain ones. Where only a dequantize reads them, they are never computed.
Expr quantize_node(Arguments& args) {
  const Expr x = args.own_type("input");
  return Grid(args, x.rank()).clamped_steps(x);
}

Expr dequantize_node(Arguments& args) {
  const Expr stored = args.tensor("input");
  const Grid grid(args, stored.rank());
  args.ignore({"out_dtype"});
  const std::optional<Quantization> quantization = grid.recorded(stored.dtype());
  const bool is_circle_type = byte_width(stored.dtype()) == 1 || stored.dtype() == DType::Int16;
  if (quantization && stored.is_constant() && is_circle_type && stored.dtype() != DType::Bool) {
    return dequantized(args.builder().constant(stored.constant()), *quantization);
  }
  std::optional<Arguments> maker = args.producer("input");
  if (quantization && maker && maker->node().op.starts_with("quantized_decomposed.quantize_")) {
    const Grid first(*maker, stored.rank());
    if (first.recorded(stored.dtype()) == quantization) return through_grid(maker->own_type("input"), first);
  }
  return grid.reals(cast(stored, args.dtype()));
}

Exprs choose_grid(Arguments& args) {
  const Expr x = flatten(args.operand("input", DType::Float32));
  const Expr low = minimum(amin(x, {0}, true), 0), high = relu(amax(x, {0}, true));
  const Size lowest = args.size("quant_min"), highest = args.size("quant_max");
  const bool is_symmetric = args.name_has("symmetric");
  const Expr scale =
      maximum((is_symmetric ? maximum(-low, high) * 2 : high - low) / (highest - lowest), args.real("eps"));
  if (is_symmetric) return {scale, args.builder().integers({args.raw("dtype").dtype() == DType::UInt8 ? 128 : 0})};
  return {scale, minimum(lowest - round_even(low / scale), highest)};
}

}  // namespace

void add_quantization(Lowerings& table) {
  table.add("fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask", fake_quantize);
  table.add("fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask", fake_quantize);
  table.add("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams", fake_quantize);
  table.add("quantized_decomposed::quantize_per_tensor quantized_decomposed::quantize_per_channel", quantize_node);
  table.add("quantized_decomposed::dequantize_per_tensor quantized_decomposed::dequantize_per_channel",
            dequantize_node);
  table.add("quantized_decomposed::choose_qparams quantized_decomposed::choose_qparams_symmetric", choose_grid);
}

}  // namespace circlet::converter

#include <algorithm>
#include <cfloat>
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

// The input with each axis that its blocks divide split in two, so that a value for each block broadcasts against it.
struct Blocks {
  explicit Blocks(Arguments& args) : whole(args.operand("input", DType::Float32)) {
    Sizes block(whole.rank(), 1), split_sizes;
    if (args.has("block_size")) {
      block = args.sizes("block_size");
    } else {
      const Size last = whole.size(whole.rank() - 1);
      block.back() = args.has("group_size") ? smaller(args.size("group_size"), last) : last;
    }
    require(std::ssize(block) == whole.rank(), "the block has {} axes, and the tensor {}", block.size(), whole.rank());
    for (int axis = 0; axis < whole.rank(); ++axis) {
      const Size count = block[axis].is(1) ? whole.size(axis) : whole.size(axis) / block[axis];
      counts.push_back(count);
      if (block[axis].is(1) || !count.is(1)) {
        split_sizes.push_back(count);
        grid_sizes.push_back(count);
        kept_counts.push_back(count);
      }
      if (block[axis].is(1)) continue;
      within.push_back(static_cast<int>(split_sizes.size()));
      split_sizes.push_back(block[axis]);
      grid_sizes.emplace_back(1);
    }
    split = reshape(whole, split_sizes);
  }

  Expr for_each(Arguments& args, std::string_view name, std::string_view plural) const {
    const Expr given = args.operand(args.either(name, plural), DType::Float32);
    return given.defined() ? reshape(given, grid_sizes) : Term(0).like(whole);
  }
  Expr joined(Expr x) const {
    Sizes sizes;
    for (int axis = 0; axis < whole.rank(); ++axis) sizes.push_back(whole.size(axis));
    return reshape(x, sizes);
  }
  // Each block's range, widened to include 0.
  Expr low() const { return minimum(amin(split, within, true), 0); }
  Expr high() const { return relu(amax(split, within, true)); }

  Expr whole, split;
  Sizes counts, kept_counts, grid_sizes;
  Axes within;
};

std::pair<double, double> limits_of(Arguments& args, std::string_view dtype) {
  const DType stored = args.raw(dtype).dtype();
  return {args.real_or("quant_min", static_cast<double>(lowest_integer(stored))),
          args.real_or("quant_max", static_cast<double>(highest_integer(stored)))};
}

// The rounding of half precision would decide the levels, and Circle's operators compute in float32.
void refuse_half_precision(Arguments& args) {
  if (byte_width(args.source_value("input").type.dtype) == 2)
    fail(ErrorKind::Unsupported, "it quantizes data of half precision");
}

Expr quantize_blocks(Arguments& args) {
  refuse_half_precision(args);
  const Blocks blocks(args);
  const auto [lowest, highest] = limits_of(args, args.either("output_dtype", "dtype"));
  const Expr steps = blocks.split * (1 / blocks.for_each(args, "scale", "scales"));
  const Expr zeros = blocks.for_each(args, "zero_point", "zero_points");
  return blocks.joined(
      clamp(args.name_has("affine") ? round_even(steps) + zeros : round_even(steps + zeros), lowest, highest));
}

Expr dequantize_blocks(Arguments& args) {
  args.ignore({"input_dtype", "dtype", "output_dtype", "quant_min", "quant_max"});
  const Blocks blocks(args);
  return blocks.joined((blocks.split - blocks.for_each(args, "zero_point", "zero_points")) *
                       blocks.for_each(args, "scale", "scales"));
}

Exprs choose_affine(Arguments& args) {
  refuse_half_precision(args);
  args.ignore({"scale_dtype", "zero_point_dtype"});
  const Blocks blocks(args);
  const std::string mapping = args.one_of("mapping_type", {"ASYMMETRIC", "SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR"});
  const auto [lowest, highest] = limits_of(args, "target_dtype");
  const Expr low = blocks.low(), high = blocks.high();
  Expr scale = mapping == "ASYMMETRIC"  ? (high - low) / (highest - lowest)
               : mapping == "SYMMETRIC" ? maximum(-low, high) / ((highest - lowest) / 2)
                                        : maximum(low / lowest, high / highest);
  scale = maximum(scale, args.real_or("eps", FLT_MIN));
  const Expr zero = mapping == "ASYMMETRIC"
                        ? minimum(lowest - round_even(low / scale), highest)
                        : broadcast_to(Term(std::trunc((highest + lowest + 1) / 2)).like(scale), blocks.grid_sizes);
  const Sizes& sizes = args.flag("keepdim") ? blocks.counts : blocks.kept_counts;
  return {reshape(scale, sizes), reshape(zero, sizes)};
}

Exprs choose_by_token(Arguments& args) {
  refuse_half_precision(args);
  const Blocks blocks(args);
  const Expr low = blocks.low(), high = blocks.high();
  if (!args.name_has("asymmetric"))
    return {reshape(maximum(maximum(-low, high), 1e-5) / 127, blocks.counts),
            broadcast_to(Term(0).like(low), blocks.counts)};
  const Expr scale = maximum((high - low) / 255, double{FLT_EPSILON}), below = low / scale, above = high / scale;
  const Expr zero = round_even(clamp(select(below + above > 1, -128 - below, 127 - above), -128, 127));
  return {reshape(scale, blocks.counts), reshape(zero, blocks.counts)};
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
  table.add(
      "torchao::quantize_affine quantized_decomposed::quantize_per_token "
      "quantized_decomposed::quantize_per_channel_group",
      quantize_blocks);
  table.add(
      "torchao::dequantize_affine quantized_decomposed::dequantize_per_token "
      "quantized_decomposed::dequantize_per_channel_group",
      dequantize_blocks);
  table.add("torchao::choose_qparams_affine", choose_affine);
  table.add("quantized_decomposed::choose_qparams_per_token quantized_decomposed::choose_qparams_per_token_asymmetric",
            choose_by_token);
}

}  // namespace circlet::converter

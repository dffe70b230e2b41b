// Fake quantization, and quantize/dequantize pairs.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

// Scales and zero points, shaped to broadcast against the operand.
struct Grid {
  explicit Grid(const Arguments& args) : lowest(args.exact_real("quant_min")), highest(args.exact_real("quant_max")) {
    const std::size_t rank = args.self().rank(), axis = args.has("axis") ? args.axis("axis", rank) : 0;
    const auto shaped = [&](const Tensor& given) {
      return args.has("axis") ? along_axis(given, axis, rank) : reshaped(given, {});
    };
    scales = converted(shaped(args.term(1).tensor), DType::Float32);
    const char* zero_name = args.has("zero_points") ? "zero_points" : "zero_point";
    zeros = shaped(args.has(zero_name) ? args.tensor(zero_name) : Tensor::zeros(DType::Int64, scales.shape()))
                .cast(DType::Float64);
  }

  // Not yet clamped. PyTorch multiplies by the inverse of the scale, in float32, and that decides the ties.
  Tensor levels(const Tensor& x) const {
    const Tensor steps =
        zip_elements<double>(x.cast(DType::Float64), scales, DType::Float64, [](double value, double scale) {
          return std::nearbyint(round_to(DType::Float32, value * round_to(DType::Float32, 1 / scale)));
        });
    return add(steps, zeros);
  }

  Tensor clamped(const Tensor& levels) const {
    return map_real(levels, [this](double level) { return std::fmin(std::fmax(level, lowest), highest); });
  }

  Tensor reals(const Tensor& levels, DType dtype) const {
    return zip_elements<double>(subtract(levels.cast(DType::Float64), zeros), scales, floating_type(dtype),
                                [](double steps, double scale) { return steps * scale; });
  }

  double lowest, highest;
  Tensor scales, zeros;
};

// The result, and for the `cachemask` forms which elements were in range.
Tensors fake_quantize(const Arguments& args) {
  const Tensor x = args.self();
  if (args.has("fake_quant_enabled") && !args.flag("fake_quant_enabled"))
    return {x, filled(DType::Bool, x.shape(), Scalar::integer(1))};
  const Grid grid(args);
  const Tensor levels = grid.levels(x), kept = grid.clamped(levels);
  Tensors results{grid.reals(kept, x.dtype())};
  if (args.is_operator("cachemask")) results.push_back(zip_test(levels, kept, [](auto a, auto b) { return a == b; }));
  return results;
}

// The scale and the zero point for a tensor's own range.
Tensors choose_grid(const Arguments& args) {
  double low = 0, high = 0;
  for (const double value : args.self().to_reals()) {
    low = smaller(value, low);
    high = larger(value, high);
  }
  const bool is_symmetric = args.is_operator("symmetric");
  const double lowest = args.exact_real("quant_min"), highest = args.exact_real("quant_max");
  const double span = is_symmetric ? 2 * larger(-low, high) : high - low;
  const double scale = larger(span / (highest - lowest), args.real("eps"));
  const double zero = !is_symmetric ? std::fmin(lowest - std::nearbyint(low / scale), highest)
                      : args.attribute("dtype").dtype() == DType::UInt8 ? 128
                                                                        : 0;
  return {Tensor::full(DType::Float64, {1}, Scalar::real(scale)), Tensor::full(DType::Int64, {1}, Scalar::real(zero))};
}

}  // namespace

void add_quantization(Registry& registry) {
  registry.add(
      "fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask fake_quantize_per_channel_affine "
      "fake_quantize_per_channel_affine_cachemask _fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
      Numerics::RoundsThenSteps, fake_quantize);
  registry.add("quantized_decomposed.quantize_per_tensor quantized_decomposed.quantize_per_channel",
               Numerics::RoundsThenSteps, [](const Arguments& args) {
                 const Grid grid(args);
                 return converted(grid.clamped(grid.levels(args.self())), args.attribute("dtype").dtype());
               });
  registry.add("quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_channel",
               Numerics::Rounds, [](const Arguments& args) {
                 return Grid(args).reals(args.self(),
                                         args.has("out_dtype") ? args.attribute("out_dtype").dtype() : DType::Float32);
               });
  registry.add("quantized_decomposed.choose_qparams quantized_decomposed.choose_qparams_symmetric",
               Numerics::RoundsThenSteps, choose_grid);
}

}  // namespace circlet::aten

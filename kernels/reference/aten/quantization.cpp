// Fake quantization, and quantize/dequantize pairs.
#include <cfloat>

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

double single(double value) { return round_to(DType::Float32, value); }

// A scale for each block of a tensor: torchao's operators, and those by token and by group.
class Blocks {
 public:
  explicit Blocks(const Arguments& args) : shape_(args.self().shape()), block_(shape_.size(), 1) {
    if (args.has("block_size")) {
      block_ = args.integers("block_size");
    } else if (!shape_.empty()) {
      block_.back() = std::min(args.integer_or("group_size", shape_.back()), shape_.back());
    }
    require(block_.size() == shape_.size(), "the block has {} axes, and the tensor {}", block_.size(), shape_.size());
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      require(block_[axis] > 0 && shape_[axis] % block_[axis] == 0, "blocks of {} do not divide {}", shape_text(block_),
              shape_text(shape_));
      counts_.push_back(shape_[axis] / block_[axis]);
    }
  }

  const Shape& counts() const { return counts_; }

  // The counts along the axes whose blocks are single elements, or do not span them.
  Shape counts_without_whole_axes() const {
    Shape kept;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      if (counts_[axis] != 1 || block_[axis] == 1) kept.push_back(counts_[axis]);
    }
    return kept;
  }

  std::size_t block_of(std::int64_t position) const {
    std::int64_t number = 0, step = 1;
    for (std::size_t axis = shape_.size(); axis-- > 0; position /= shape_[axis], step *= counts_[axis])
      number += position % shape_[axis] / block_[axis] * step;
    return static_cast<std::size_t>(number);
  }

  // Zeros for an argument that is None.
  std::vector<double> one_for_each(const Arguments& args, const char* name, const char* plural) const {
    const auto count = static_cast<std::size_t>(element_count(counts_));
    if (!args.has(name) && !args.has(plural)) return std::vector<double>(count);
    std::vector<double> values = args.tensor(args.has(name) ? name : plural).to_reals();
    require(values.size() == count, "there are {} blocks, but {} has {} elements", count, name, values.size());
    return values;
  }

 private:
  Shape shape_, block_, counts_;
};

std::pair<double, double> limits_of(const Arguments& args, const char* dtype) {
  const auto end = [&](const char* name, std::int64_t (*of_type)(DType)) {
    return args.has(name) ? args.exact_real(name) : static_cast<double>(of_type(args.attribute(dtype).dtype()));
  };
  return {end("quant_min", lowest_integer), end("quant_max", highest_integer)};
}

// Replaces each element by change(element, scale, zero point).
template <typename Change>
Tensor by_block(const Arguments& args, DType dtype, Change change) {
  const Blocks blocks(args);
  const std::vector<double> scales = blocks.one_for_each(args, "scale", "scales");
  const std::vector<double> zeros = blocks.one_for_each(args, "zero_point", "zero_points");
  const Tensor x = args.self().contiguous();
  Tensor y = Tensor::wide_uninitialized(dtype, x.shape());
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const std::size_t block = blocks.block_of(i);
    y.set_real(i, change(x.real(i), scales[block], zeros[block]));
  }
  return y;
}

// PyTorch multiplies by the inverse of the scale, in the wider of their types, and that decides the ties. torchao
// rounds before it adds the zero point, and the others after.
Tensor quantize_blocks(const Arguments& args) {
  const bool is_affine = args.has("block_size");
  const char* dtype = is_affine ? "output_dtype" : "dtype";
  const auto [lowest, highest] = limits_of(args, dtype);
  const DType own = args.tensor(is_affine ? "scale" : "scales").dtype();
  const DType common = own == args.self().dtype() || own == DType::Float64 ? own : DType::Float32;
  return by_block(args, args.attribute(dtype).dtype(),
                  [=, lowest = lowest, highest = highest](double x, double scale, double zero) {
                    const double steps = round_to(common, x * round_to(own, 1 / scale));
                    const double level =
                        is_affine ? std::nearbyint(steps) + zero : std::nearbyint(round_to(common, steps + zero));
                    return std::fmin(std::fmax(level, lowest), highest);
                  });
}

Tensor dequantize_blocks(const Arguments& args) {
  return by_block(args, args.attribute("output_dtype").dtype(),
                  [](double level, double scale, double zero) { return (level - zero) * scale; });
}

// Each block's scale and zero point, by choose(lowest, highest) on its range widened to include 0.
template <typename Choose>
Tensors from_ranges(const Arguments& args, const Shape& shape, Choose choose) {
  const Blocks blocks(args);
  const Tensor x = args.self().contiguous();
  std::vector<std::pair<double, double>> ranges(static_cast<std::size_t>(element_count(blocks.counts())));
  for (std::int64_t i = 0; i < x.size(); ++i) {
    auto& [low, high] = ranges[blocks.block_of(i)];
    low = smaller(x.real(i), low);
    high = larger(x.real(i), high);
  }
  // The export has recorded the types, which the arguments settle in a way of their own for each operator.
  Tensors results{Tensor::wide(args.call().output_value(0).type.dtype, shape),
                  Tensor::wide(args.call().output_value(1).type.dtype, shape)};
  for (std::int64_t i = 0; i < std::ssize(ranges); ++i) {
    const auto [scale, zero] = choose(ranges.data()[i].first, ranges.data()[i].second);
    results[0].set_real(i, scale);
    results[1].set_real(i, zero);
  }
  return results;
}

Tensors choose_affine(const Arguments& args) {
  const std::string mapping = args.text("mapping_type");
  require(mapping == "ASYMMETRIC" || mapping == "SYMMETRIC" || mapping == "SYMMETRIC_NO_CLIPPING_ERR",
          "there is no mapping {}", mapping);
  const std::pair<double, double> ends = limits_of(args, "target_dtype");
  const DType dtype = args.self().dtype();
  const double least = args.has("eps") ? args.real("eps") : dtype == DType::Float16 ? 0x1p-14 : FLT_MIN;
  const Blocks blocks(args);
  return from_ranges(
      args, args.flag("keepdim") ? blocks.counts() : blocks.counts_without_whole_axes(), [&](double low, double high) {
        const auto [lowest, highest] = ends;
        double scale = round_to(dtype, high - low) / (highest - lowest);
        if (mapping == "SYMMETRIC") scale = 2 * larger(-low, high) / (highest - lowest);
        if (mapping == "SYMMETRIC_NO_CLIPPING_ERR") scale = larger(low / lowest, high / highest);
        scale = larger(round_to(dtype, scale), least);
        if (mapping != "ASYMMETRIC") return std::pair(scale, std::trunc((highest + lowest + 1) / 2));
        return std::pair(scale, std::fmin(lowest - std::nearbyint(round_to(dtype, low / scale)), highest));
      });
}

Tensors choose_by_token(const Arguments& args) {
  const bool is_symmetric = !args.is_operator("asymmetric");
  return from_ranges(args, Blocks(args).counts(), [&](double low, double high) {
    if (is_symmetric) return std::pair(larger(larger(-low, high), single(1e-5)) / 127, 0.0);
    const double scale = larger((high - low) / 255, double{FLT_EPSILON});
    const double below = single(low / scale), above = single(high / scale);
    const double zero = single(below + above - 1 > 0 ? -128 - below : 127 - above);
    return std::pair(scale, std::nearbyint(std::fmin(std::fmax(zero, -128), 127)));
  });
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
  registry.add(
      "torchao.quantize_affine quantized_decomposed.quantize_per_token quantized_decomposed.quantize_per_channel_group",
      Numerics::RoundsThenSteps, quantize_blocks);
  registry.add(
      "torchao.dequantize_affine quantized_decomposed.dequantize_per_token "
      "quantized_decomposed.dequantize_per_channel_group",
      Numerics::Rounds, dequantize_blocks);
  registry.add("torchao.choose_qparams_affine", Numerics::RoundsThenSteps, choose_affine);
  registry.add("quantized_decomposed.choose_qparams_per_token quantized_decomposed.choose_qparams_per_token_asymmetric",
               Numerics::RoundsThenSteps, choose_by_token);
}

}  // namespace circlet::aten

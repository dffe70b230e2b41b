#include "converter/quantize/encode.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "runtime/core/error.h"

namespace circlet {
namespace {

using Floats = std::span<const float>;

constexpr float kLargestFloat16 = 65504;
constexpr float kLeastNormalFloat16 = 0x1p-14F;

// NaN counts as larger than infinity.
float largest_magnitude(Floats values) {
  std::int32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<std::int32_t>(value) & INT32_MAX);
  return std::bit_cast<float>(largest);
}

void put_float16(float value, std::uint8_t* to) {
  const std::uint16_t bits = encode_half(DType::Float16, value);
  std::memcpy(to, &bits, sizeof bits);
}

// Half away from zero, for numbers of a few digits.
int rounded(double value) { return static_cast<int>(value + std::copysign(0.5, value)); }

float inverse_or_zero(float scale) { return std::isfinite(1 / scale) ? 1 / scale : 0; }

// These two follow GGML's arithmetic step for step, in float32, so that the bytes are GGML's.
void encode_q8_0(Floats block, std::uint8_t* to) {
  const float scale = largest_magnitude(block) / 127;
  const float inverse = inverse_or_zero(scale);
  put_float16(scale, to);
  for (std::size_t j = 0; j < kGgmlBlock; ++j) to[2 + j] = static_cast<std::uint8_t>(rounded(block[j] * inverse));
}

void encode_q4_0(Floats block, std::uint8_t* to) {
  const float largest = largest_magnitude(block);
  const float scale = *std::find_if(block.begin(), block.end(), [&](float x) { return std::abs(x) == largest; }) / -8;
  const float inverse = inverse_or_zero(scale);
  put_float16(scale, to);
  const auto code = [&](std::size_t j) { return std::min(static_cast<int>(block[j] * inverse + 8.5F), 15); };
  for (std::size_t j = 0; j < 16; ++j) to[2 + j] = static_cast<std::uint8_t>(code(j) | code(j + 16) << 4);
}

// The rule of the int8 quantizer, so that a table that it shares with a layer has the same bytes. Returns the scale.
float encode_int8(Floats run, std::uint8_t* to) {
  const double largest = largest_magnitude(run);
  const auto scale = static_cast<float>(largest == 0 ? 1 : std::max(largest / 127, 1e-18));
  for (std::size_t j = 0; j < run.size(); ++j) to[j] = static_cast<std::uint8_t>(rounded(run[j] / double{scale}));
  return scale;
}

// Uses all 16 codes. The scale is a float16, rounded up so that nothing clips.
float encode_int4(Floats run, std::uint8_t* to) {
  const auto [lowest, highest] = std::minmax_element(run.begin(), run.end());
  const double least = std::max({*lowest / -8.0, *highest / 7.0, 0x1p-24});
  const std::uint16_t nearest = encode_half(DType::Float16, least);
  const bool is_short = decode_half(DType::Float16, nearest) < least;
  const double scale = decode_half(DType::Float16, static_cast<std::uint16_t>(nearest + (is_short ? 1 : 0)));
  const auto code = [&](std::size_t j) { return rounded(run[j] / scale) & 15; };
  for (std::size_t j = 0; j < run.size(); j += 2) to[j / 2] = static_cast<std::uint8_t>(code(j) | code(j + 1) << 4);
  return static_cast<float>(scale);
}

// Returns the run's scale, where the bytes do not hold it.
float encode_run(Codes codes, Floats run, std::uint8_t* to) {
  if (codes == Codes::Int8) return encode_int8(run, to);
  if (codes == Codes::Int4) return encode_int4(run, to);
  if (codes == Codes::GgmlQ8_0) encode_q8_0(run, to);
  if (codes == Codes::GgmlQ4_0) encode_q4_0(run, to);
  if (codes == Codes::Float16) put_float16(run[0], to);
  return 1;
}

// All forms but int8 keep their elements or their scales in float16.
bool is_in_range(Codes codes, float largest) {
  if (codes == Codes::Int8 || largest == 0) return std::isfinite(largest);
  return largest >= kLeastNormalFloat16 && largest <= kLargestFloat16;
}

}  // namespace

std::optional<Tensor> encode_weights(const Tensor& weights, Codes codes, std::int64_t run, Parallel& parallel) {
  run = is_ggml(codes) ? kGgmlBlock : codes == Codes::Float16 ? 1 : run;
  const bool has_scales = codes == Codes::Int8 || codes == Codes::Int4;
  const Tensor flat = weights.reshaped({weights.size()});
  const auto bytes = std::make_shared<Tensor>(
      Tensor::uninitialized(DType::UInt8, {static_cast<std::int64_t>(encoded_bytes(codes, flat.size()))}));
  Tensor scales = has_scales ? Tensor::uninitialized(DType::Float32, {flat.size() / run}) : Tensor();
  std::uint8_t* const to = bytes->mutable_values<std::uint8_t>().data();
  float* const scales_to = has_scales ? scales.mutable_values<float>().data() : nullptr;
  const auto run_bytes = static_cast<std::int64_t>(encoded_bytes(codes, run));

  // A piece at a time, so that weights in half precision are never widened whole.
  const std::int64_t piece = std::max<std::int64_t>((1 << 16) / run, 1) * run;
  std::vector<float> largest(static_cast<std::size_t>((flat.size() + piece - 1) / piece));
  parallel.for_each(largest.size(), [&](std::size_t task, std::size_t) {
    const std::int64_t first = static_cast<std::int64_t>(task) * piece;
    const Tensor part =
        flat.view({std::min(piece, flat.size() - first)}, {1}, flat.offset() + first).cast(DType::Float32);
    Floats values = part.values<float>();
    largest[task] = largest_magnitude(values);
    if (!std::isfinite(largest[task])) return;
    for (std::int64_t k = first / run; !values.empty(); ++k, values = values.subspan(static_cast<std::size_t>(run))) {
      const float scale = encode_run(codes, values.first(static_cast<std::size_t>(run)), to + k * run_bytes);
      if (has_scales) scales_to[k] = scale;
    }
  });
  if (!is_in_range(codes, largest_magnitude(largest))) return std::nullopt;
  if (codes == Codes::Int4) scales = scales.cast(DType::Float16);
  return Tensor::encoded(DType::Float32, weights.shape(),
                         {.codes = codes, .bytes = {bytes->bytes(), bytes}, .scales = scales, .run = run});
}

}  // namespace circlet

#include "runtime/io/circle/block_weights.h"

#include "runtime/core/error.h"

namespace circlet::circle_io {
namespace {

void require_whole_blocks(const Shape& shape, std::int64_t block) {
  require(block > 0 && !shape.empty() && shape.back() % block == 0, "blocks of {} do not fit the last axis of {}",
          block, shape_text(shape));
}

}  // namespace

Tensor ggml_weights(Codes codes, const Shape& shape, const Bytes& buffer) {
  require_whole_blocks(shape, kGgmlBlock);
  return Tensor::encoded(DType::Float32, shape, {.codes = codes, .bytes = buffer});
}

Tensor blockwise_weights(const Tensor& codes, const Tensor& scales, const Tensor& zero_points, std::int64_t block) {
  require_whole_blocks(codes.shape(), block);
  require(is_integer(codes.dtype()) && codes_of(codes.dtype()), "{} cannot be quantized by blocks",
          dtype_name(codes.dtype()));
  require(scales.size() == codes.size() / block, "it has {} blocks but {} scales", codes.size() / block, scales.size());
  return as_float32(codes, scales, zero_points, block);
}

}  // namespace circlet::circle_io

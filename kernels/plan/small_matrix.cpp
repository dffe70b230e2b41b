#include "kernels/plan/small_matrix.h"

#include <optional>

#include "runtime/core/encoding.h"

namespace circlet::plan {
namespace {

std::optional<fast::SmallType> small_type(Codes codes) {
  switch (codes) {
    case Codes::Float16:
      return fast::SmallType::kFloat16;
    case Codes::BFloat16:
      return fast::SmallType::kBFloat16;
    case Codes::Int8:
      return fast::SmallType::kInt8;
    case Codes::UInt8:
      return fast::SmallType::kUInt8;
    case Codes::Int4:
      return fast::SmallType::kInt4;
    case Codes::UInt4:
      return fast::SmallType::kUInt4;
    case Codes::GgmlQ8_0:
      return fast::SmallType::kGgmlQ8;
    case Codes::GgmlQ4_0:
      return fast::SmallType::kGgmlQ4;
    default:
      return std::nullopt;
  }
}

struct Held {
  Tensor constant, scales, zero_points;
  fast::SmallMatrix matrix;
};

// Returns whether the scales are one for all, one for each row, or one for each group of whole blocks.
bool place_scales(const Encoding& encoding, Held& held) {
  fast::SmallMatrix& matrix = held.matrix;
  held.scales =
      encoding.scales.defined() ? encoding.scales.cast(DType::Float32) : Tensor::of_reals(DType::Float32, {1}, {1});
  matrix.scales = held.scales.values<float>().data();
  if (encoding.zero_points.defined()) {
    if (!is_integer(encoding.zero_points.dtype())) return false;
    held.zero_points = encoding.zero_points.cast(DType::Float32);
    matrix.zero_points = held.zero_points.values<float>().data();
  }
  if (held.scales.size() == 1) return true;
  matrix.group = encoding.run;
  matrix.scales_per_row = matrix.depth / encoding.run;
  return matrix.depth % encoding.run == 0 && encoding.run % fast::kSmallBlock == 0 &&
         held.scales.size() * encoding.run == held.constant.size();
}

}  // namespace

std::shared_ptr<const fast::SmallMatrix> small_matrix(const Tensor& constant, std::int64_t depth) {
  const Encoding* encoding = whole_encoding(constant);
  if (encoding == nullptr || constant.dtype() != DType::Float32 || depth % fast::kSmallBlock != 0) return nullptr;
  const std::optional<fast::SmallType> type = small_type(encoding->codes);
  if (!type) return nullptr;
  const auto held = std::make_shared<Held>(Held{.constant = constant});
  held->matrix = {.type = *type,
                  .bytes = reinterpret_cast<const std::uint8_t*>(encoding->bytes.data.data()),
                  .rows = constant.size() / depth,
                  .depth = depth,
                  .group = depth};
  if (!place_scales(*encoding, *held)) return nullptr;
  return {held, &held->matrix};
}

}  // namespace circlet::plan

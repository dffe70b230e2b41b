#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/dtype.h"

namespace circlet {

using Shape = std::vector<std::int64_t>;

// In a graph's declared shape: a size that is known only at run time.
inline constexpr std::int64_t kDynamic = -1;

// Throws on a negative size, on overflow, and past the limit on rank.
std::int64_t element_count(std::span<const std::int64_t> shape);
bool is_static(std::span<const std::int64_t> shape);
Shape row_major_strides(std::span<const std::int64_t> shape);
std::string shape_text(std::span<const std::int64_t> shape);  // "[2, ?, 4]"

struct TensorType {
  DType dtype = DType::Float32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
  // Whether a tensor of type `actual` fits this declared type, whose dynamic sizes fit anything.
  bool admits(const TensorType& actual) const;
  std::string text() const;  // "float32[2, 3]"
};

}  // namespace circlet

#pragma once

#include <cmath>

#include "kernels/plan/circle_node.h"
#include "runtime/ir/quantization.h"

namespace circlet::plan {

inline const Value& quantized_value(const CircleNode& n, ValueId id) {
  expect(id != kNoValue);
  const Value& value = n.t.program().graph().value(id);
  const DType dtype = value.type.dtype;
  expect(is_quantized(value) && value.quantization->zero_points.size() == value.quantization->scales.size());
  expect(byte_width(dtype) == 1 || dtype == DType::Int16);
  for (const float scale : value.quantization->scales) expect(scale > 0 && std::isfinite(scale));
  for (const std::int64_t zero : value.quantization->zero_points)
    expect(zero >= lowest_integer(dtype) && zero <= highest_integer(dtype));
  return value;
}

// A tensor of 8 or 16 bits with one scale.
struct Grid {
  Grid(const CircleNode& n, ValueId id) {
    const Value& value = quantized_value(n, id);
    dtype = value.type.dtype;
    expect(value.quantization->scales.size() == 1 &&
           (dtype == DType::UInt8 || dtype == DType::Int8 || dtype == DType::Int16));
    scale = value.quantization->scales[0];
    stored = {dtype == DType::UInt8  ? fast::IntegerType::kUInt8
              : dtype == DType::Int8 ? fast::IntegerType::kInt8
                                     : fast::IntegerType::kInt16,
              static_cast<std::int32_t>(value.quantization->zero_points[0]),
              static_cast<std::int32_t>(lowest_integer(dtype)), static_cast<std::int32_t>(highest_integer(dtype))};
  }

  DType dtype;
  float scale;
  fast::Stored stored;
};

}  // namespace circlet::plan

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"

namespace circlet::pt2 {

// How an export spells a type: by number in the graph, and by storage class in a pickle.
struct ScalarType {
  DType dtype;
  std::int64_t code;
  std::string_view storage_class;  // empty where the storage is untyped
};

inline constexpr std::array<ScalarType, 12> kScalarTypes{{
    {DType::UInt8, 1, "ByteStorage"},
    {DType::Int8, 2, "CharStorage"},
    {DType::Int16, 3, "ShortStorage"},
    {DType::Int32, 4, "IntStorage"},
    {DType::Int64, 5, "LongStorage"},
    {DType::Float16, 6, "HalfStorage"},
    {DType::Float32, 7, "FloatStorage"},
    {DType::Float64, 8, "DoubleStorage"},
    {DType::Bool, 12, "BoolStorage"},
    {DType::BFloat16, 13, "BFloat16Storage"},
    {DType::UInt16, 28, ""},
    {DType::UInt32, 34, ""},
}};

// Each with the type of its parts.
inline constexpr std::array<ScalarType, 2> kComplexTypes{{
    {DType::Float32, 10, "ComplexFloatStorage"},
    {DType::Float64, 11, "ComplexDoubleStorage"},
}};

inline const ScalarType& scalar_type_of(DType dtype) {
  for (const ScalarType& type : kScalarTypes) {
    if (type.dtype == dtype) return type;
  }
  fail(ErrorKind::Unsupported, "an export cannot hold the type {}", dtype_name(dtype));
}

// By their numbers in the graph.
inline constexpr std::array<std::string_view, 5> kMemoryFormats{"unknown", "contiguous_format", "channels_last",
                                                                "channels_last_3d", "preserve_format"};
inline constexpr std::array<std::string_view, 8> kLayouts{"unknown",    "sparse_coo", "sparse_csr", "sparse_csc",
                                                          "sparse_bsr", "sparse_bsc", "mkldnn",     "strided"};
inline constexpr std::int64_t kStridedLayout = 7;

}  // namespace circlet::pt2

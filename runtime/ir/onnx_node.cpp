#include "runtime/ir/onnx_node.h"

#include <algorithm>
#include <array>

#include "runtime/core/error.h"

namespace circlet::onnx {
namespace {

struct ElementType {
  const char* name;
  std::optional<DType> dtype;
};

// By code.
constexpr std::array<ElementType, 27> kElementTypes = {{
    {"undefined"},
    {"float", DType::Float32},
    {"uint8", DType::UInt8},
    {"int8", DType::Int8},
    {"uint16", DType::UInt16},
    {"int16", DType::Int16},
    {"int32", DType::Int32},
    {"int64", DType::Int64},
    {"string"},
    {"bool", DType::Bool},
    {"float16", DType::Float16},
    {"double", DType::Float64},
    {"uint32", DType::UInt32},
    {"uint64"},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::BFloat16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DType::UInt4},
    {"int4", DType::Int4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
}};

bool is_listed(std::int64_t code) { return code >= 0 && code < std::ssize(kElementTypes); }

}  // namespace

std::optional<DType> find_dtype(std::int64_t code) {
  return is_listed(code) ? kElementTypes[code].dtype : std::nullopt;
}

DType dtype_of_code(std::int64_t code) {
  if (const std::optional<DType> dtype = find_dtype(code)) return *dtype;
  fail(ErrorKind::Unsupported, "the element type {} is not supported",
       is_listed(code) ? kElementTypes[code].name : std::to_string(code));
}

std::int64_t code_of_dtype(DType dtype) {
  const auto matches = [&](const ElementType& type) { return type.dtype == dtype; };
  return std::find_if(kElementTypes.begin(), kElementTypes.end(), matches) - kElementTypes.begin();
}

}  // namespace circlet::onnx

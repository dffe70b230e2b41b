#pragma once

#include <cstdint>

// The field numbers of onnx.proto, up to IR version 13, for the fields that Circlet reads or writes.
namespace circlet::onnx::field {

using Number = std::uint32_t;

namespace model {
inline constexpr Number kIrVersion = 1, kProducerName = 2, kProducerVersion = 3, kGraph = 7, kOpsetImport = 8,
                        kFunctions = 25;
}
namespace opset {
inline constexpr Number kDomain = 1, kVersion = 2;
}
namespace entry {
inline constexpr Number kKey = 1, kValue = 2;
}
namespace graph {
inline constexpr Number kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13,
                        kSparseInitializer = 15;
}
namespace function {
inline constexpr Number kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpsetImport = 9, kDomain = 10,
                        kAttributeProto = 11, kOverload = 13;
}
namespace node {
inline constexpr Number kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDocString = 6, kDomain = 7,
                        kOverload = 8, kMetadata = 9;
}
namespace attribute {
inline constexpr Number kName = 1, kReal = 2, kInteger = 3, kText = 4, kTensor = 5, kGraph = 6, kReals = 7,
                        kIntegers = 8, kTexts = 9, kType = 20, kReference = 21;
}
namespace value_info {
inline constexpr Number kName = 1, kType = 2;
}
namespace type {
inline constexpr Number kTensorType = 1;
inline constexpr Number kElementType = 1, kShape = 2;  // of the tensor type
inline constexpr Number kDimension = 1;                // of the shape
inline constexpr Number kSize = 1, kSymbol = 2;        // of a dimension
}  // namespace type
namespace tensor {
inline constexpr Number kDims = 1, kDataType = 2, kSegment = 3, kFloatData = 4, kInt32Data = 5, kInt64Data = 7,
                        kName = 8, kRawData = 9, kDoubleData = 10, kUInt64Data = 11, kExternalData = 13,
                        kDataLocation = 14;
}

}  // namespace circlet::onnx::field

namespace circlet::onnx {

// AttributeProto.AttributeType
enum class AttributeKind : std::int32_t { Undefined, Real, Integer, Text, Tensor, Graph, Reals, Integers, Texts };

}  // namespace circlet::onnx

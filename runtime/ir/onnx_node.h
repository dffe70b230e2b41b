#pragma once

#include <cstdint>

#include "runtime/ir/graph.h"

// How an ONNX node stands in the graph:
// - `op` is its op_type, after "domain::" if that is not the default one. Its attributes keep their names.
// - The attribute `opset` is the version of its domain that the file imports.
// - What its subgraphs read from outside is handed over: it follows the node's own operands, and each subgraph's own
//   inputs. The attribute `captured` counts those values.
// - A tensor among its attributes is a further constant operand, which the attribute points to.
// - `Constant` nodes are constants, and calls of the file's own functions are replaced by their bodies.
namespace circlet::onnx {

inline constexpr const char* kOpset = "opset";
inline constexpr const char* kCaptured = "captured";
inline constexpr std::int64_t kOldestOpset = 7, kNewestOpset = 25;

inline std::int64_t opset_of(const Node& node) { return node.attributes.get_or(kOpset, kNewestOpset).integer(); }
inline std::size_t captured_by(const Node& node) {
  return static_cast<std::size_t>(node.attributes.get_or(kCaptured, 0).integer());
}

// Stands for the type of a value that the file does not declare, until it is inferred.
inline TensorType undeclared_type() { return {DType::Float32, {INT64_MIN}}; }

// TensorProto.DataType, both ways.
std::optional<DType> find_dtype(std::int64_t code);
DType dtype_of_code(std::int64_t code);  // throws Unsupported, with the type's name
std::int64_t code_of_dtype(DType dtype);

}  // namespace circlet::onnx

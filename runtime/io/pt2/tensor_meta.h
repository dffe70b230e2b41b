#pragma once

#include <memory>

#include "runtime/core/files.h"
#include "runtime/io/pt2/json.h"
#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// For a complex type, that of its parts. Throws Unsupported for complex32 and 8-bit floating types.
DType dtype_of_code(std::int64_t code);
bool is_complex_code(std::int64_t code);

// A value's type, sizes and strides, from its entry in `tensor_values` or in a weights config.
void read_tensor_meta(Json meta, Value& value);

// An `{as_int}` or `{as_expr}` union.
std::shared_ptr<const SizeExpression> read_size(Json size);

// Where a tensor lies in a storage, in elements.
struct Placement {
  TensorType type;
  Shape strides;
  std::int64_t offset = 0;
};

// Where the parts of a complex tensor lie.
Placement placement_of_parts(const Placement& placement);

// A contiguous tensor, which borrows from `storage` if its elements already lie in order.
Tensor tensor_in_storage(const Bytes& storage, const Placement& placement);

}  // namespace circlet::pt2

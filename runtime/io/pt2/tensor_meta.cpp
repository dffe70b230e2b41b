#include "runtime/io/pt2/tensor_meta.h"

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/io/pt2/pt2_enums.h"
#include "runtime/ir/aten_complex.h"
#include "runtime/ir/size_expression.h"

namespace circlet::pt2 {
namespace {

std::optional<std::int64_t> hint_of(Json expression) {
  const std::optional<Json> hint = expression.find("hint");
  return hint ? hint->choice().second.optional_integer() : std::nullopt;
}

Shape read_strides(Json strides) {
  Shape result;
  for (const Json stride : strides.elements()) {
    const auto [kind, payload] = stride.choice();
    const std::optional<std::int64_t> known = kind == "as_int" ? payload.integer() : hint_of(payload);
    if (!known) return {};
    result.push_back(*known);
  }
  return result;
}

}  // namespace

DType dtype_of_code(std::int64_t code) {
  for (const ScalarType& type : kScalarTypes) {
    if (type.code == code) return type.dtype;
  }
  for (const ScalarType& type : kComplexTypes) {
    if (type.code == code) return type.dtype;
  }
  if (code == 9) fail(ErrorKind::Unsupported, "complex tensors of half precision are not supported");
  if (code >= 29 && code <= 33) fail(ErrorKind::Unsupported, "8-bit floating tensors are not supported");
  fail(ErrorKind::Unsupported, "the scalar type numbered {} is not supported", code);
}

bool is_complex_code(std::int64_t code) { return code == kComplexTypes[0].code || code == kComplexTypes[1].code; }

std::shared_ptr<const SizeExpression> read_size(Json size) {
  const auto [kind, payload] = size.choice();
  if (kind == "as_expr") return SizeExpression::parse(payload["expr_str"].string(), hint_of(payload));
  const std::int64_t value = payload.integer();
  return std::make_shared<SizeExpression>(SizeExpression{.function = "Integer", .integer = value, .hint = value});
}

void read_tensor_meta(Json meta, Value& value) {
  value.type.dtype = dtype_of_code(meta["dtype"].integer());
  if (const std::optional<Json> layout = meta.find("layout"); layout && layout->integer() != kStridedLayout) {
    fail(ErrorKind::Unsupported, "'{}' is a sparse or mkldnn tensor; only strided ones are read",
         printable(value.name));
  }
  const std::vector<Json> sizes = meta["sizes"].elements();
  Shape known_sizes;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const auto [kind, payload] = sizes[axis].choice();
    const auto size = kind == "as_int" ? nullptr : read_size(sizes[axis]);
    const std::optional<std::int64_t> fixed = size ? size->evaluate({}) : payload.integer();
    value.type.shape.push_back(fixed.value_or(kDynamic));
    known_sizes.push_back(fixed.value_or(1));
    if (fixed) continue;
    value.aten.sizes.resize(sizes.size());
    value.aten.sizes[axis] = size;
  }
  element_count(known_sizes);  // refuses negative sizes, overflow and too high a rank
  value.aten.strides = read_strides(meta["strides"]);
  if (value.aten.strides.size() != sizes.size()) value.aten.strides.clear();
  const std::optional<Json> requires_grad = meta.find("requires_grad");
  value.aten.requires_grad = requires_grad && requires_grad->boolean();
}

Placement placement_of_parts(const Placement& placement) {
  Value value{.type = placement.type, .aten = {.strides = placement.strides}};
  add_pairs(value);
  return {value.type, value.aten.strides, element_count(Shape{placement.offset, 2})};
}

Tensor tensor_in_storage(const Bytes& storage, const Placement& placement) {
  const TensorType& type = placement.type;
  require(placement.strides.size() == type.shape.size(), "a tensor of rank {} has {} strides", type.shape.size(),
          placement.strides.size());
  if (element_count(type.shape) == 0) return Tensor::zeros(type.dtype, type.shape);
  const auto stored = static_cast<std::int64_t>(storage.size() / byte_width(type.dtype));
  return Tensor::borrow(type.dtype, {stored}, storage.data, storage.owner)
      .view(type.shape, placement.strides, placement.offset);
}

}  // namespace circlet::pt2

#include <algorithm>

#include "frontends/cpp/bridge.h"

namespace circlet {
namespace {

// In the order of ElementType.
constexpr DType kDTypes[] = {DType::Bool,    DType::UInt8,    DType::Int8,    DType::UInt16,
                             DType::Int16,   DType::UInt32,   DType::Int32,   DType::Int64,
                             DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};

DType internal_type(ElementType type) { return kDTypes[static_cast<std::size_t>(type)]; }

}  // namespace

struct Array::Content {
  Tensor tensor;  // contiguous, and stored as declared
};

Array::Array(ElementType type, const std::vector<std::int64_t>& shape)
    : Array(library::guarded([&] { return library::to_array(Tensor::zeros(internal_type(type), shape)); })) {}

ElementType Array::type() const { return library::public_type(content_->tensor.dtype()); }

const std::vector<std::int64_t>& Array::shape() const { return content_->tensor.shape(); }

std::size_t Array::size() const { return static_cast<std::size_t>(content_->tensor.size()); }

Array Array::as(ElementType type) const {
  return library::guarded([&] { return library::to_array(content_->tensor.cast(internal_type(type)).clone()); });
}

const void* Array::elements(ElementType wanted) const {
  if (wanted != type()) {
    throw Failure(fmt::format("the array holds {}, not {}", dtype_name(content_->tensor.dtype()),
                              dtype_name(internal_type(wanted))));
  }
  return content_->tensor.bytes().data();
}

void* Array::mutable_elements(ElementType wanted) {
  elements(wanted);
  if (!content_->tensor.is_writable()) throw Failure("the array is read-only; as() makes a copy");
  return content_->tensor.mutable_bytes().data();
}

ElementType library::public_type(DType dtype) {
  if (dtype == DType::Int4 || dtype == DType::UInt4)
    return dtype == DType::Int4 ? ElementType::Int8 : ElementType::UInt8;
  return static_cast<ElementType>(std::find(std::begin(kDTypes), std::end(kDTypes), dtype) - std::begin(kDTypes));
}

Array library::to_array(const Tensor& tensor) {
  return Array(std::make_shared<Array::Content>(Array::Content{tensor.narrowed()}));
}

std::vector<Array> library::to_arrays(const std::vector<Tensor>& tensors) {
  std::vector<Array> arrays;
  arrays.reserve(tensors.size());
  for (const Tensor& tensor : tensors) arrays.push_back(to_array(tensor));
  return arrays;
}

std::vector<Tensor> library::to_tensors(const std::vector<Array>& arrays) {
  std::vector<Tensor> tensors;
  tensors.reserve(arrays.size());
  for (const Array& array : arrays) tensors.push_back(array.content().tensor);
  return tensors;
}

}  // namespace circlet

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <vector>

#define CIRCLET_EXPORT __attribute__((visibility("default")))

namespace circlet {
inline namespace v1 {

// What every function throws where the command would exit with 2. The message names the file, the node and the cause.
class CIRCLET_EXPORT Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class ElementType { Bool, UInt8, Int8, UInt16, Int16, UInt32, Int32, Int64, Float16, BFloat16, Float32, Float64 };

template <typename T>
constexpr ElementType element_type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8 && !(std::is_unsigned_v<T> && sizeof(T) == 8),
                "no model has elements of this type");
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return ElementType::Bool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? ElementType::Float32 : ElementType::Float64;
  if (sizeof(T) == 1) return kSigned ? ElementType::Int8 : ElementType::UInt8;
  if (sizeof(T) == 2) return kSigned ? ElementType::Int16 : ElementType::UInt16;
  if (sizeof(T) == 4) return kSigned ? ElementType::Int32 : ElementType::UInt32;
  return ElementType::Int64;
}

// Elements in row-major order. Copies share them.
class CIRCLET_EXPORT Array {
 public:
  Array(ElementType type, const std::vector<std::int64_t>& shape);  // zeros
  template <typename T>
  Array(const std::vector<std::int64_t>& shape, const std::vector<T>& values) : Array(element_type_of<T>(), shape) {
    if (values.size() != size()) throw Failure("the number of values does not fit the array's shape");
    T* next = mutable_data<T>();
    for (const T value : values) *next++ = value;
  }

  ElementType type() const;
  const std::vector<std::int64_t>& shape() const;
  std::size_t size() const;

  // These throw unless T is the element type. Float16 and BFloat16 are reached through as().
  template <typename T>
  const T* data() const {
    return static_cast<const T*>(elements(element_type_of<T>()));
  }
  template <typename T>
  T* mutable_data() {
    return static_cast<T*>(mutable_elements(element_type_of<T>()));
  }

  Array as(ElementType type) const;  // a copy, converted as a C++ cast converts

  struct Content;  // the library's own
  explicit Array(std::shared_ptr<Content> content) : content_(std::move(content)) {}
  const Content& content() const { return *content_; }

 private:
  const void* elements(ElementType wanted) const;
  void* mutable_elements(ElementType wanted);

  std::shared_ptr<Content> content_;
};

}  // namespace v1
}  // namespace circlet

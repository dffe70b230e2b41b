#include "kernels/fast/masks.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

namespace circlet::fast {
namespace {

// Bools are handled as bytes, on which the compiler uses vectors.
using Flag = std::uint8_t;

template <typename Body>
void with_type(Element element, Body body) {
  switch (element) {
    case Element::kBool:
      return body(Flag{});
    case Element::kInt32:
      return body(std::int32_t{});
    case Element::kInt64:
      return body(std::int64_t{});
    case Element::kFloat32:
      return body(float{});
  }
}

}  // namespace

void convert(Element from, const void* in, Element to, void* out, Index count) {
  with_type(from, [=]<typename From>(From) {
    with_type(to, [=]<typename To>(To) {
      const auto* source = static_cast<const From*>(in);
      for (Index i = 0; i < count; ++i) {
        static_cast<To*>(out)[i] = sizeof(To) == 1 ? static_cast<To>(source[i] != 0) : static_cast<To>(source[i]);
      }
    });
  });
}

void compare(Predicate predicate, Element element, const void* left, const void* right, bool* out, Index count) {
  with_type(element, [=]<typename T>(T) {
    const auto apply = [=](auto holds) {
      const auto* a = static_cast<const T*>(left);
      const auto* b = static_cast<const T*>(right);
      for (Index i = 0; i < count; ++i) out[i] = holds(a[i], b[i]);
    };
    switch (predicate) {
      case Predicate::kEqual:
        return apply(std::equal_to<>());
      case Predicate::kNotEqual:
        return apply(std::not_equal_to<>());
      case Predicate::kLess:
        return apply(std::less<>());
      case Predicate::kLessOrEqual:
        return apply(std::less_equal<>());
      case Predicate::kGreater:
        return apply(std::greater<>());
      case Predicate::kGreaterOrEqual:
        return apply(std::greater_equal<>());
      case Predicate::kBoth:
        return apply(std::logical_and<>());
      case Predicate::kEither:
        return apply(std::logical_or<>());
    }
  });
}

void select(const bool* condition, Element element, const void* chosen, const void* otherwise, void* out, Index count) {
  const auto* flags = reinterpret_cast<const Flag*>(condition);
  with_type(element, [=]<typename T>(T) {
    for (Index i = 0; i < count; ++i) {
      const T a = static_cast<const T*>(chosen)[i];
      const T b = static_cast<const T*>(otherwise)[i];
      static_cast<T*>(out)[i] = flags[i] != 0 ? a : b;
    }
  });
}

void combine_whole(Binary operation, Element element, const void* left, const void* right, void* out, Index count) {
  const auto as = [=]<typename T>(T) {
    using Bits = std::make_unsigned_t<T>;
    const auto apply = [=](auto combined) {
      for (Index i = 0; i < count; ++i)
        static_cast<T*>(out)[i] =
            static_cast<T>(combined(static_cast<const T*>(left)[i], static_cast<const T*>(right)[i]));
    };
    if (operation == Binary::kAdd) return apply(std::plus<Bits>());
    if (operation == Binary::kSubtract) return apply(std::minus<Bits>());
    if (operation == Binary::kMultiply) return apply(std::multiplies<Bits>());
    if (operation == Binary::kMaximum) return apply([](T a, T b) { return std::max(a, b); });
    apply([](T a, T b) { return std::min(a, b); });
  };
  element == Element::kInt32 ? as(std::int32_t{}) : as(std::int64_t{});
}

void power(const float* bases, const float* exponents, float* out, Index count) {
  for (Index i = 0; i < count; ++i) out[i] = std::pow(bases[i], exponents[i]);
}

void reduce_whole(Reduction reduction, Element element, const void* in, Index rows, Index count, void* out) {
  const auto as = [=]<typename T>(T) {
    const auto apply = [=](auto combined) {
      for (Index row = 0; row < rows; ++row) {
        const T* from = static_cast<const T*>(in) + row * count;
        T total = from[0];
        for (Index i = 1; i < count; ++i) total = static_cast<T>(combined(total, from[i]));
        static_cast<T*>(out)[row] = total;
      }
    };
    if (reduction == Reduction::kSum) return apply(std::plus<std::make_unsigned_t<T>>());
    if (reduction == Reduction::kMaximum) return apply([](T a, T b) { return std::max(a, b); });
    apply([](T a, T b) { return std::min(a, b); });
  };
  element == Element::kInt32 ? as(std::int32_t{}) : as(std::int64_t{});
}

void reduce_flags(bool all, const bool* in, Index rows, Index count, bool* out) {
  for (Index row = 0; row < rows; ++row) {
    const bool found = std::memchr(in + row * count, all ? 0 : 1, static_cast<std::size_t>(count)) != nullptr;
    out[row] = found != all;
  }
}

}  // namespace circlet::fast

#pragma once

#include "kernels/fast/types.h"

// Plain loops on contiguous elements, for the masks and positions that models compute from their inputs. All but
// `power` are exact, though an integer is rounded once where it becomes a float.
namespace circlet::fast {

enum class Element : std::uint8_t { kBool, kInt32, kInt64, kFloat32 };

enum class Predicate : std::uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kBoth,
  kEither
};

// As a C++ cast. A float may become a bool, or an integer type that holds it.
void convert(Element from, const void* in, Element to, void* out, Index count);

void compare(Predicate predicate, Element element, const void* left, const void* right, bool* out, Index count);

void select(const bool* condition, Element element, const void* chosen, const void* otherwise, void* out, Index count);

// Of int32 or int64, which wrap round: a sum, a difference, a product, the maximum or the minimum.
void combine_whole(Binary operation, Element element, const void* left, const void* right, void* out, Index count);

// The C library's powf, which is within 2 u.
void power(const float* bases, const float* exponents, float* out, Index count);

// Over each row of int32 or int64: the sum, which wraps round, the maximum or the minimum.
void reduce_whole(Reduction reduction, Element element, const void* in, Index rows, Index count, void* out);

// Whether any, or with `all` every, element of each row is set.
void reduce_flags(bool all, const bool* in, Index rows, Index count, bool* out);

}  // namespace circlet::fast

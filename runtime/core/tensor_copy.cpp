// Tensor's element loops: strided copies that may also change the stored type.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "runtime/core/encoding.h"
#include "runtime/core/error.h"
#include "runtime/core/storage.h"

namespace circlet {
namespace {

struct Axis {
  std::int64_t size, to, from;  // strides in elements
};

// The axes of a copy, outermost first, with those merged that both sides walk as one. There are at least two.
std::vector<Axis> merged_axes(const Shape& shape, const Shape& to, const Shape& from) {
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (!axes.empty() && axes.back().to == to[i] * shape[i] && axes.back().from == from[i] * shape[i]) {
      axes.back() = {axes.back().size * shape[i], to[i], from[i]};
    } else {
      axes.push_back({shape[i], to[i], from[i]});
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), {1, 0, 0});
  // A transposing copy is tiled over the two axes along which each side is dense.
  if (std::abs(axes.back().from) > 1) {
    const auto dense = std::find_if(axes.begin(), axes.end() - 1, [](const Axis& axis) { return axis.from == 1; });
    if (dense != axes.end() - 1) std::iter_swap(dense, axes.end() - 2);
  }
  return axes;
}

// The two half types as the source of a copy.
struct Float16Bits {
  std::uint16_t bits;
  explicit operator float() const {
    const std::uint32_t rest = (bits & 0x8000U) << 16U | (bits & 0x7fffU) << 13U;
    const float finite = std::bit_cast<float>(rest) * 0x1p112F;  // the two exponent biases differ by 112
    return (bits & 0x7c00U) == 0x7c00U ? std::bit_cast<float>(rest | 0x7f800000U) : finite;
  }
  explicit operator double() const { return static_cast<float>(*this); }
};

struct BFloat16Bits {
  std::uint16_t bits;
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
  explicit operator double() const { return static_cast<float>(*this); }
};

// An integer type as the target of a copy, which converts as Tensor::set does.
template <typename Bits>
struct Wrapped {
  explicit Wrapped(std::int64_t value) : bits(static_cast<Bits>(value)) {}
  explicit Wrapped(double value) : Wrapped(Scalar::real(value).as_integer()) {}
  Bits bits;
};

template <typename To, typename From>
void copy_plane(To* to, const From* from, Axis rows, Axis columns) {
  if (columns.to == 1 && columns.from == 1) {
    for (std::int64_t r = 0; r < rows.size; ++r) {
      for (std::int64_t c = 0; c < columns.size; ++c) to[r * rows.to + c] = static_cast<To>(from[r * rows.from + c]);
    }
    return;
  }
  const std::int64_t tile = std::abs(columns.from) > 1 ? 32 : columns.size;
  for (std::int64_t first = 0; first < columns.size; first += tile) {
    const std::int64_t last = std::min(first + tile, columns.size);
    for (std::int64_t r = 0; r < rows.size; ++r) {
      for (std::int64_t c = first; c < last; ++c) {
        to[r * rows.to + c * columns.to] = static_cast<To>(from[r * rows.from + c * columns.from]);
      }
    }
  }
}

template <typename To, typename From>
void copy_strided(std::byte* to_bytes, const std::byte* from_bytes, const std::vector<Axis>& axes) {
  auto* to = reinterpret_cast<To*>(to_bytes);
  const auto* from = reinterpret_cast<const From*>(from_bytes);
  const std::size_t outer = axes.size() - 2;
  Shape index(outer, 0);
  for (bool more = true; more;) {
    copy_plane(to, from, axes[outer], axes[outer + 1]);
    more = false;
    for (std::size_t i = outer; i-- > 0 && !more;) {
      more = ++index[i] < axes[i].size;
      const std::int64_t steps = more ? 1 : 1 - axes[i].size;
      if (!more) index[i] = 0;
      to += steps * axes[i].to;
      from += steps * axes[i].from;
    }
  }
}

using StridedCopy = void (*)(std::byte*, const std::byte*, const std::vector<Axis>&);

template <typename From>
StridedCopy copy_to_integers(DType to) {
  if (to == DType::Int8 || to == DType::UInt8) return copy_strided<Wrapped<std::uint8_t>, From>;
  if (to == DType::Int16) return copy_strided<Wrapped<std::uint16_t>, From>;
  return to == DType::Int32 ? copy_strided<Wrapped<std::uint32_t>, From> : nullptr;
}

// Null for the rarer pairs of types, which go an element at a time.
StridedCopy copy_for(DType to, DType from) {
  if (to == from) {
    switch (byte_width(to)) {
      case 1:
        return copy_strided<std::uint8_t, std::uint8_t>;
      case 2:
        return copy_strided<std::uint16_t, std::uint16_t>;
      case 4:
        return to == DType::Float32 ? copy_strided<float, float> : copy_strided<std::int32_t, std::int32_t>;
      default:
        return to == DType::Float64 ? copy_strided<double, double> : copy_strided<std::int64_t, std::int64_t>;
    }
  }
  if (to == DType::Float32 && from == DType::Float64) return copy_strided<float, double>;
  if (to == DType::Float32 && from == DType::Float16) return copy_strided<float, Float16Bits>;
  if (to == DType::Float32 && from == DType::BFloat16) return copy_strided<float, BFloat16Bits>;
  if (to == DType::Int64 && from == DType::Int32) return copy_strided<std::int64_t, std::int32_t>;
  if (to == DType::Int64 && from == DType::Int16) return copy_strided<std::int64_t, std::int16_t>;
  if (to == DType::Int64 && from == DType::Int8) return copy_strided<std::int64_t, std::int8_t>;
  if (to == DType::Int64 && from == DType::UInt8) return copy_strided<std::int64_t, std::uint8_t>;
  if (is_integer(to) && from == DType::Int64) return copy_to_integers<std::int64_t>(to);
  if (is_integer(to) && from == DType::Float64) return copy_to_integers<double>(to);
  if (to != DType::Float64) return nullptr;
  switch (from) {
    case DType::Float32:
      return copy_strided<double, float>;
    case DType::Float16:
      return copy_strided<double, Float16Bits>;
    case DType::BFloat16:
      return copy_strided<double, BFloat16Bits>;
    case DType::Int64:
      return copy_strided<double, std::int64_t>;
    case DType::Int32:
      return copy_strided<double, std::int32_t>;
    case DType::Int16:
      return copy_strided<double, std::int16_t>;
    case DType::Int8:
      return copy_strided<double, std::int8_t>;
    case DType::UInt8:
    case DType::Bool:
      return copy_strided<double, std::uint8_t>;
    default:
      return nullptr;
  }
}

}  // namespace

void Tensor::assign(const Tensor& source) {
  require(source.defined(), "an operand is missing");
  if (!is_writable()) fail(ErrorKind::Internal, "a write to a read-only tensor");
  if (shape_ != source.shape_) {
    fail(ErrorKind::BadInput, "{} cannot be written into {}", shape_text(source.shape_), shape_text(shape_));
  }
  if (size_ == 0) return;
  if (shares_storage_with(source)) return assign(source.clone());
  if (source.encoding() != nullptr) return assign_decoded(source);
  if (const StridedCopy copy = copy_for(stored_as_, source.stored_as_)) {
    return copy(first_element(), source.first_element(), merged_axes(shape_, strides(), source.strides()));
  }
  for (std::int64_t i = 0; i < size_; ++i) set(i, source.at(i));
}

void Tensor::assign_decoded(const Tensor& source) {
  const Encoding& form = *source.encoding();
  if (contiguous_ && source.contiguous_) {
    constexpr std::int64_t kPiece = 4096;
    Tensor piece = uninitialized(DType::Float32, {std::min(kPiece, size_)});
    for (std::int64_t first = 0; first < size_; first += kPiece) {
      const std::int64_t count = std::min(kPiece, size_ - first);
      form.decode(source.offset_ + first, piece.mutable_values<float>().first(static_cast<std::size_t>(count)));
      view({count}, {1}, offset_ + first).assign(piece.view({count}, {1}, 0));
    }
    return;
  }
  const Shape steps = source.strides();
  std::int64_t lowest = source.offset_, highest = source.offset_;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    (steps[axis] < 0 ? lowest : highest) += (shape_[axis] - 1) * steps[axis];
  }
  Tensor spanned = uninitialized(DType::Float32, {highest - lowest + 1});
  form.decode(lowest, spanned.mutable_values<float>());
  assign(spanned.view(shape_, steps, source.offset_ - lowest));
}

void Tensor::round_to_declared() {
  if (stored_as_ == dtype_) return;
  if (contiguous_ && dtype_ == DType::Float32) {
    for (double& element : mutable_values<double>()) element = static_cast<float>(element);
  } else if (contiguous_) {
    for (double& element : mutable_values<double>()) element = round_to(dtype_, element);
  } else {
    assign(narrowed());
  }
}

}  // namespace circlet

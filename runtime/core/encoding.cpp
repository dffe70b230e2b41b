#include "runtime/core/encoding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/core/error.h"

namespace circlet {
namespace {

struct Facts {
  std::string_view name;
  std::size_t elements, bytes;  // of the smallest whole unit
};

constexpr std::array<Facts, 9> kFacts = {{
    {"float16", 1, 2},
    {"bfloat16", 1, 2},
    {"int16", 1, 2},
    {"int8", 1, 1},
    {"uint8", 1, 1},
    {"int4", 2, 1},
    {"uint4", 2, 1},
    {"q8_0", kGgmlBlock, 34},
    {"q4_0", kGgmlBlock, 18},
}};

constexpr std::pair<Codes, DType> kTypes[] = {
    {Codes::Float16, DType::Float16}, {Codes::BFloat16, DType::BFloat16}, {Codes::Int16, DType::Int16},
    {Codes::Int8, DType::Int8},       {Codes::UInt8, DType::UInt8},       {Codes::Int4, DType::Int4},
    {Codes::UInt4, DType::UInt4},
};

const Facts& facts(Codes codes) { return kFacts[static_cast<std::size_t>(codes)]; }

std::uint16_t bits_at(const std::uint8_t* bytes) {
  std::uint16_t bits = 0;
  std::memcpy(&bits, bytes, sizeof bits);
  return bits;
}

float float16_value(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16U;
  const std::uint32_t rest = (bits & 0x7fffU) << 13U;
  const float finite = std::bit_cast<float>(sign | rest) * 0x1p112F;  // the two exponent biases differ by 112
  return (bits & 0x7c00U) == 0x7c00U ? std::bit_cast<float>(sign | rest | 0x7f800000U) : finite;
}

// Calls visit(k, within, part) for each part of `elements` that lies in one run: run k, from its element `within` on.
template <typename Visit>
void for_each_run(std::size_t run, std::size_t first, std::span<float> elements, Visit visit) {
  for (std::size_t k = first / run, within = first % run; !elements.empty(); ++k, within = 0) {
    const std::size_t count = std::min(run - within, elements.size());
    visit(k, within, elements.first(count));
    elements = elements.subspan(count);
  }
}

void decode_ggml(Codes codes, const std::uint8_t* bytes, std::size_t first, std::span<float> elements) {
  for_each_run(kGgmlBlock, first, elements, [&](std::size_t k, std::size_t within, std::span<float> part) {
    const std::uint8_t* block = bytes + k * facts(codes).bytes;
    const float scale = float16_value(bits_at(block));
    std::array<float, kGgmlBlock> values;
    if (codes == Codes::GgmlQ8_0) {
      for (std::size_t j = 0; j < 32; ++j)
        values[j] = scale * static_cast<float>(static_cast<std::int8_t>(block[2 + j]));
    } else {
      for (std::size_t j = 0; j < 16; ++j) {
        values[j] = scale * static_cast<float>((block[2 + j] & 15) - 8);
        values[j + 16] = scale * static_cast<float>((block[2 + j] >> 4) - 8);
      }
    }
    std::copy_n(values.data() + within, part.size(), part.data());
  });
}

// GGML picks the codes for a scale that it then rounds to float16, which moves each element in proportion. Q4_0 has no
// code for 8, so its 7 also stands for what is a whole step away.
void ggml_steps(Codes codes, const std::uint8_t* bytes, std::size_t first, std::span<float> steps) {
  for_each_run(kGgmlBlock, first, steps, [&](std::size_t k, std::size_t within, std::span<float> part) {
    const std::uint8_t* block = bytes + k * facts(codes).bytes;
    const float scale = std::abs(float16_value(bits_at(block)));
    const float scale_step = std::max(scale * 0x1p-10F, 0x1p-24F);
    for (std::size_t j = within; j < within + part.size(); ++j) {
      const int code = codes == Codes::GgmlQ8_0 ? static_cast<std::int8_t>(block[2 + j])
                                                : (block[2 + j % 16] >> (j / 16 * 4) & 15) - 8;
      const float width = codes == Codes::GgmlQ4_0 && code == 7 ? 2 : 1;
      part[j - within] = width * scale + static_cast<float>(std::abs(code) + 1) * scale_step;
    }
  });
}

void decode_codes(Codes codes, const std::uint8_t* bytes, std::size_t first, std::span<float> elements) {
  const auto each = [&](auto code) {
    for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<float>(code(first + i));
  };
  const auto nibble = [=](std::size_t i) { return bytes[i / 2] >> (i % 2 * 4) & 15; };
  switch (codes) {
    case Codes::Float16:
      return each([=](std::size_t i) { return float16_value(bits_at(bytes + 2 * i)); });
    case Codes::BFloat16:
      return each([=](std::size_t i) { return std::bit_cast<float>(std::uint32_t{bits_at(bytes + 2 * i)} << 16U); });
    case Codes::Int16:
      return each([=](std::size_t i) { return static_cast<std::int16_t>(bits_at(bytes + 2 * i)); });
    case Codes::Int8:
      return each([=](std::size_t i) { return static_cast<std::int8_t>(bytes[i]); });
    case Codes::UInt8:
      return each([=](std::size_t i) { return bytes[i]; });
    case Codes::Int4:
      return each([=](std::size_t i) { return (nibble(i) ^ 8) - 8; });
    case Codes::UInt4:
      return each(nibble);
    case Codes::GgmlQ8_0:
    case Codes::GgmlQ4_0:
      return decode_ggml(codes, bytes, first, elements);
  }
}

// Calls visit(scale, zero point, part) for each part of `elements` that shares a scale.
template <typename Visit>
void for_each_scale(const Encoding& encoding, std::int64_t first, std::span<float> elements, Visit visit) {
  for_each_run(static_cast<std::size_t>(encoding.run), static_cast<std::size_t>(first), elements,
               [&](std::size_t run, std::size_t, std::span<float> part) {
                 const std::int64_t k = static_cast<std::int64_t>(run) % encoding.scales.size();
                 const double zero = encoding.zero_points.defined() ? encoding.zero_points.real(k) : 0;
                 visit(static_cast<float>(encoding.scales.real(k)), static_cast<float>(zero), part);
               });
}

const std::uint8_t* first_byte(const Bytes& bytes) { return reinterpret_cast<const std::uint8_t*>(bytes.data.data()); }

}  // namespace

std::string_view codes_name(Codes codes) { return facts(codes).name; }

std::size_t encoded_bytes(Codes codes, std::int64_t elements) {
  const Facts& unit = facts(codes);
  return (static_cast<std::size_t>(elements) + unit.elements - 1) / unit.elements * unit.bytes;
}

void Encoding::check(std::int64_t elements) const {
  require(bytes.size() == encoded_bytes(codes, elements) && (!is_ggml(codes) || elements % kGgmlBlock == 0),
          "a buffer of {} bytes does not hold {} elements of {}", bytes.size(), elements, codes_name(codes));
  if (!scales.defined() || elements == 0) return;
  require(is_floating(scales.dtype()), "the scales are {}", dtype_name(scales.dtype()));
  require(run > 0 && scales.size() > 0 && elements % run == 0 && elements / run % scales.size() == 0,
          "{} scales for runs of {} do not fit {} elements", scales.size(), run, elements);
  require(!zero_points.defined() || zero_points.size() == scales.size(), "there are {} scales but {} zero points",
          scales.size(), zero_points.size());
}

void Encoding::decode(std::int64_t first, std::span<float> elements) const {
  decode_codes(codes, first_byte(bytes), static_cast<std::size_t>(first), elements);
  if (!scales.defined()) return;
  for_each_scale(*this, first, elements, [](float scale, float zero, std::span<float> part) {
    for (float& element : part) element = scale * (element - zero);
  });
}

void Encoding::decode_steps(std::int64_t first, std::span<float> steps) const {
  if (is_ggml(codes)) return ggml_steps(codes, first_byte(bytes), static_cast<std::size_t>(first), steps);
  if (is_half(codes)) {
    const float last_place = codes == Codes::Float16 ? 0x1p-10F : 0x1p-7F;
    const float smallest = codes == Codes::Float16 ? 0x1p-24F : 0x1p-133F;
    decode_codes(codes, first_byte(bytes), static_cast<std::size_t>(first), steps);
    for (float& step : steps) {
      const auto power = std::bit_cast<float>(std::bit_cast<std::uint32_t>(step) & 0x7f800000U);
      step = std::isinf(power) ? 0 : std::max(power * last_place, smallest);
    }
  } else {
    std::fill(steps.begin(), steps.end(), 1.0F);
  }
  if (!scales.defined()) return;
  for_each_scale(*this, first, steps, [](float scale, float, std::span<float> part) {
    for (float& step : part) step *= std::abs(scale);
  });
}

std::optional<Codes> codes_of(DType dtype) {
  for (const auto& [codes, type] : kTypes) {
    if (type == dtype) return codes;
  }
  return std::nullopt;
}

DType dtype_of(Codes codes) {
  for (const auto& [known, type] : kTypes) {
    if (known == codes) return type;
  }
  fail(ErrorKind::Internal, "{} has no type of element", codes_name(codes));
}

Tensor as_float32(const Tensor& codes, Tensor scales, Tensor zero_points, std::int64_t run) {
  Encoding encoding{.scales = std::move(scales), .zero_points = std::move(zero_points), .run = run};
  if (const Encoding* packed = whole_encoding(codes)) {
    encoding.codes = packed->codes;
    encoding.bytes = packed->bytes;
  } else {
    // Unless they are encoded, 4-bit integers take a byte each.
    const DType dtype = codes.dtype() == DType::Int4    ? DType::Int8
                        : codes.dtype() == DType::UInt4 ? DType::UInt8
                                                        : codes.dtype();
    const auto plain = std::make_shared<const Tensor>(codes.narrowed());
    encoding.codes = codes_of(dtype).value();
    encoding.bytes = {plain->bytes(), plain};
  }
  return Tensor::encoded(DType::Float32, codes.shape(), std::move(encoding));
}

Tensor compact(const Tensor& tensor) {
  return tensor.encoding() != nullptr && tensor.is_contiguous() ? tensor : tensor.narrowed();
}

std::size_t stored_bytes(const Tensor& tensor) {
  const Encoding* encoding = whole_encoding(tensor);
  if (encoding == nullptr) return static_cast<std::size_t>(tensor.size()) * byte_width(tensor.dtype());
  return encoding->bytes.size();
}

const Encoding* whole_encoding(const Tensor& tensor) {
  const Encoding* encoding = tensor.encoding();
  if (encoding == nullptr || !tensor.is_contiguous() || tensor.offset() != 0) return nullptr;
  const bool is_all = encoding->bytes.size() == encoded_bytes(encoding->codes, tensor.size());
  return is_all && (!is_ggml(encoding->codes) || tensor.size() % kGgmlBlock == 0) ? encoding : nullptr;
}

}  // namespace circlet

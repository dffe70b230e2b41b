#include "runtime/io/arrays/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "runtime/core/error.h"

namespace circlet {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::pair<std::string_view, DType> kTypeCodes[] = {
    {"b1", DType::Bool},    {"u1", DType::UInt8},   {"i1", DType::Int8},    {"u2", DType::UInt16},
    {"i2", DType::Int16},   {"u4", DType::UInt32},  {"i4", DType::Int32},   {"i8", DType::Int64},
    {"f2", DType::Float16}, {"f4", DType::Float32}, {"f8", DType::Float64},
};

// The header may name a type in any way that numpy.dtype takes. These are the ones whose size no platform changes.
constexpr std::pair<std::string_view, std::string_view> kOtherSpellings[] = {
    {"?", "b1"}, {"bool", "b1"},    {"b", "i1"}, {"int8", "i1"},    {"B", "u1"}, {"uint8", "u1"},
    {"h", "i2"}, {"int16", "i2"},   {"H", "u2"}, {"uint16", "u2"},  {"i", "i4"}, {"int32", "i4"},
    {"I", "u4"}, {"uint32", "u4"},  {"q", "i8"}, {"int64", "i8"},   {"Q", "u8"}, {"uint64", "u8"},
    {"e", "f2"}, {"float16", "f2"}, {"f", "f4"}, {"float32", "f4"}, {"d", "f8"}, {"float64", "f8"},
};

struct Header {
  std::string_view descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// The header is a Python dictionary with three keys, in any order.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail(ErrorKind::Unsupported, "structured arrays are not supported");
        header.descr = quoted();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!*header.fortran_order) expect("False");
      } else {
        require(key == "shape", "the NPY header has the unknown key '{}'", key);
        header.shape = sizes();
      }
      accept(",");
    }
    require(!header.descr.empty() && header.fortran_order && header.shape, "the NPY header lacks a key");
    return header;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) { require(accept(token), "the NPY header is damaged: '{}' is missing", token); }

  std::string_view quoted() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  Shape sizes() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      require(problem == std::errc(), "the NPY header has a damaged shape");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2
      accept(",");
    }
    return shape;
  }

  std::string_view rest_;
};

// "f4", from "<f4" or "float32".
std::string_view type_code(std::string_view descr) {
  if (descr.find_first_of("<>|=") == 0) descr.remove_prefix(1);
  for (const auto& [spelling, code] : kOtherSpellings) {
    if (descr == spelling) return code;
  }
  return descr;
}

DType dtype_of(std::string_view code) {
  for (const auto& [known, dtype] : kTypeCodes) {
    if (code == known) return dtype;
  }
  if (code.starts_with('O')) {
    throw Error(ErrorKind::Unsupported, "it holds pickled Python objects",
                "Save each input as an array of its own: numpy.savez(file, x=x, y=y).");
  }
  if (code == "V2") {
    fail(ErrorKind::Unsupported, "it holds untyped pairs of bytes, as NumPy saves bfloat16. Save it as float32");
  }
  fail(ErrorKind::Unsupported, "NumPy's type '{}' is not supported", code);
}

Tensor byte_swapped(const Tensor& tensor) {
  Tensor swapped = tensor.clone();
  const auto bytes = swapped.mutable_bytes();
  const std::size_t width = byte_width(tensor.dtype());
  for (std::size_t at = 0; at < bytes.size(); at += width) std::reverse(&bytes[at], &bytes[at] + width);
  return swapped;
}

}  // namespace

bool looks_like_npy(const Bytes& file) { return file.text().starts_with(kMagic); }

Tensor read_npy(const Bytes& file) {
  require(looks_like_npy(file) && file.size() >= 12, "it is not a NumPy array");
  const int version = std::to_integer<int>(file.data[6]), minor = std::to_integer<int>(file.data[7]);
  if (version < 1 || version > 3 || minor != 0)
    fail(ErrorKind::Unsupported, "NPY version {}.{} is not supported", version, minor);
  const std::size_t start = version == 1 ? 10 : 12;
  std::uint32_t length = 0;
  std::memcpy(&length, &file.data[8], start - 8);
  require(length <= file.size() - start, "the NPY header is truncated");
  const Header header = HeaderParser(file.text().substr(start, length)).parse();

  const std::string_view code = type_code(header.descr);
  const bool is_uint64 = code == "u8";  // no model takes it, but token ids come in it
  const TensorType type{is_uint64 ? DType::Int64 : dtype_of(code), *header.shape};
  const auto elements = file.data.subspan(start + length);
  require(static_cast<std::uint64_t>(element_count(type.shape)) <= elements.size() / byte_width(type.dtype),
          "it is truncated: {} bytes do not hold {}", elements.size(), type.text());
  const std::size_t end = start + length + static_cast<std::size_t>(element_count(type.shape)) * byte_width(type.dtype);
  if (looks_like_npy(file.slice(end, file.size() - end))) {
    throw Error(ErrorKind::BadInput, "it holds several arrays, one after another, which may be samples or inputs",
                "Save each sample as a file of its own, in one folder.");
  }
  Tensor tensor = Tensor::borrow(type.dtype, type.shape, elements, file.owner);
  if (header.descr.starts_with('>')) tensor = byte_swapped(tensor);
  for (std::int64_t i = 0; is_uint64 && i < tensor.size(); ++i) {
    require(tensor.integer(i) >= 0, "it holds a uint64 value that int64 cannot hold");
  }
  if (!*header.fortran_order) return tensor;

  Shape strides = row_major_strides(Shape(type.shape.rbegin(), type.shape.rend()));
  std::reverse(strides.begin(), strides.end());
  return tensor.view(type.shape, strides, tensor.offset()).contiguous();
}

std::string npy_header(const TensorType& type) {
  const auto* code = std::find_if(std::begin(kTypeCodes), std::end(kTypeCodes),
                                  [&](const auto& entry) { return entry.second == type.dtype; });
  if (code == std::end(kTypeCodes)) fail(ErrorKind::Internal, "NumPy has no {}", dtype_name(type.dtype));
  std::string sizes;
  for (const std::int64_t size : type.shape) sizes += fmt::format("{}, ", size);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                 byte_width(type.dtype) == 1 ? '|' : '<', code->first, sizes);
  text.append(63 - (10 + text.size()) % 64, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(text.size() % 256), static_cast<char>(text.size() / 256)};
  return std::string(kMagic).append(version_and_length, sizeof version_and_length) + text;
}

}  // namespace circlet

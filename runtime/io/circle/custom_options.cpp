#include "runtime/io/circle/custom_options.h"

// No number is parsed from text here, and the code for that would need the library, not only its headers.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cstring>

#include "runtime/core/error.h"

namespace circlet::circle_io {
namespace {

constexpr std::int32_t kSame = 1, kValid = 2;
constexpr std::size_t kMostOptions = 64, kLongestMap = 1 << 16;

// The 32-bit fields that follow the padding in the operator's struct; none if it takes a map.
std::vector<std::string_view> struct_fields(std::string_view op) {
  if (op == "CUSTOM:Convolution2DTransposeBias") return {"stride_w", "stride_h"};
  if (op == "CUSTOM:MaxPoolingWithArgmax2D" || op == "CUSTOM:MaxUnpooling2D")
    return {"stride_w", "stride_h", "filter_width", "filter_height", "activation"};
  return {};
}

Attributes read_struct(const std::vector<std::string_view>& fields, std::span<const std::uint8_t> bytes) {
  std::vector<std::int32_t> words(fields.size() + 1);
  require(bytes.size() >= words.size() * sizeof words[0], "its options have only {} bytes", bytes.size());
  std::memcpy(words.data(), bytes.data(), words.size() * sizeof words[0]);
  require(words[0] == kSame || words[0] == kValid, "its padding has the unknown value {}", words[0]);
  Attributes options{{"padding", words[0] == kSame ? "SAME" : "VALID"}};
  for (std::size_t i = 0; i < fields.size(); ++i) options.set(fields[i], words[i + 1]);
  return options;
}

Attributes read_map(std::span<const std::uint8_t> bytes) {
  Attributes options;
  if (bytes.empty() || bytes.size() > kLongestMap) return options;
  // The copy is aligned, and its last zero ends a key that the file leaves open.
  std::vector<std::uint8_t> copy(bytes.begin(), bytes.end()), seen;
  copy.push_back(0);
  if (!flexbuffers::VerifyBuffer(copy.data(), bytes.size(), &seen)) return options;
  const flexbuffers::Reference root = flexbuffers::GetRoot(copy.data(), bytes.size());
  if (!root.IsMap()) return options;
  const flexbuffers::Map map = root.AsMap();
  const flexbuffers::TypedVector keys = map.Keys();
  for (std::size_t i = 0; i < std::min({map.size(), keys.size(), kMostOptions}); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    if (value.IsBool()) options.set(keys[i].AsKey(), value.AsBool());
    if (value.IsIntOrUint()) options.set(keys[i].AsKey(), value.AsInt64());
    if (value.IsFloat()) options.set(keys[i].AsKey(), value.AsDouble());
  }
  return options;
}

}  // namespace

Attributes read_custom_options(std::string_view op, std::span<const std::uint8_t> bytes) {
  const std::vector<std::string_view> fields = struct_fields(op);
  return fields.empty() ? read_map(bytes) : read_struct(fields, bytes);
}

std::vector<std::uint8_t> write_custom_options(std::string_view op, const Attributes& options) {
  if (const std::vector<std::string_view> fields = struct_fields(op); !fields.empty()) {
    std::vector<std::int32_t> words{options.at("padding").string() == "SAME" ? kSame : kValid};
    for (const std::string_view field : fields) words.push_back(static_cast<std::int32_t>(options.at(field).integer()));
    // The pools' struct ends in four numbers that the runtime fills in.
    if (options.find("filter_width") != nullptr) words.resize(words.size() + 4);
    const auto* first = reinterpret_cast<const std::uint8_t*>(words.data());
    return {first, first + words.size() * sizeof words[0]};
  }
  flexbuffers::Builder builder;
  builder.Map([&] {
    for (const auto& [name, value] : options) {
      if (value.is<bool>()) builder.Bool(name.c_str(), value.boolean());
      if (value.is<std::int64_t>()) builder.Int(name.c_str(), value.integer());
      if (value.is<double>()) builder.Double(name.c_str(), value.real());
    }
  });
  builder.Finish();
  return builder.GetBuffer();
}

}  // namespace circlet::circle_io

#include "runtime/io/pt2/sample_writer.h"

#include <bit>

#include "runtime/core/error.h"
#include "runtime/io/pt2/pt2_enums.h"
#include "runtime/io/zip_archive.h"

namespace circlet::pt2 {
namespace {

std::string little_endian(std::uint64_t value, int bytes) {
  std::string result;
  for (int i = 0; i < bytes; ++i) result += static_cast<char>(value >> (8 * i));
  return result;
}

// Each of these gives the opcodes that push one object.
std::string integer(std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value);
  return value == static_cast<std::int32_t>(value) ? "J" + little_endian(bits, 4) : "\x8a\x08" + little_endian(bits, 8);
}
std::string text(std::string_view value) { return "X" + little_endian(value.size(), 4) + std::string(value); }
std::string global(std::string_view module, std::string_view name) { return fmt::format("c{}\n{}\n", module, name); }
std::string tuple(const std::string& elements) { return "(" + elements + "t"; }
std::string call(const std::string& callable, const std::string& arguments) {
  return callable + tuple(arguments) + "R";
}

std::string integers(const Shape& values) {
  std::string elements;
  for (const std::int64_t value : values) elements += integer(value);
  return tuple(elements);
}

std::string literal(const Attribute& value) {
  if (value.is<bool>()) return value.boolean() ? "\x88" : "\x89";
  if (value.is<std::int64_t>()) return integer(value.integer());
  if (value.is<double>()) return "G" + little_endian(__builtin_bswap64(std::bit_cast<std::uint64_t>(value.real())), 8);
  return value.is<std::string>() ? text(value.string()) : "N";
}

std::string tensor(const Tensor& value, const std::string& key) {
  const std::string_view storage_class = scalar_type_of(value.dtype()).storage_class;
  const bool typed = !storage_class.empty();
  const std::string storage = text("storage") +
                              (typed ? global("torch", storage_class) : global("torch.storage", "UntypedStorage")) +
                              text(key) + text("cpu") + integer(typed ? value.size() : std::ssize(value.bytes()));
  return call(global("torch._utils", typed ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3"),
              tuple(storage) + "Q" + integer(0) + integers(value.shape()) + integers(value.strides()) + literal(false) +
                  call(global("collections", "OrderedDict"), "") +
                  (typed ? "" : global("torch", dtype_name(value.dtype()))));
}

}  // namespace

Attribute literal_of(const Tensor& number) {
  if (number.dtype() == DType::Bool) return number.integer(0) != 0;
  return is_floating(number.dtype()) ? Attribute(number.real(0)) : Attribute(number.integer(0));
}

Bytes save_samples(const std::vector<Sample>& samples) {
  MemorySink sink;
  ZipWriter zip(sink);
  std::string arguments;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (!samples[i].tensor.defined()) {
      arguments += literal(samples[i].literal);
      continue;
    }
    const Tensor plain = samples[i].tensor.narrowed().reshaped(samples[i].tensor.shape());
    arguments += tensor(plain, std::to_string(i));
    zip.add(fmt::format("archive/data/{}", i), {plain.bytes()});
  }
  zip.add_text("archive/data.pkl", "\x80\x02" + tuple(tuple(arguments) + "}") + ".");
  zip.add_text("archive/byteorder", "little");
  zip.add_text("archive/version", "3\n");
  zip.finish();
  return sink.take();
}

}  // namespace circlet::pt2

#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "tests/fuzz/mutators.h"

namespace circlet::fuzz {
namespace {

using protozero::pbf_wire_type;

struct Field {
  protozero::pbf_tag_type number;
  pbf_wire_type encoding;
  std::int64_t integer = 0;
  float real = 0;
  std::string bytes;
};
using Fields = std::vector<Field>;

// Without a schema, whatever parses is taken for a message. ONNX's have no field of 64 fixed bits.
std::optional<Fields> fields_of(const std::string& bytes) {
  constexpr protozero::pbf_tag_type kLastNumber = 26;
  Fields fields;
  try {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
      if (field.number > kLastNumber || field.encoding == pbf_wire_type::fixed64) return std::nullopt;
      if (field.encoding == pbf_wire_type::varint) field.integer = reader.get_int64();
      if (field.encoding == pbf_wire_type::fixed32) field.real = reader.get_float();
      if (field.encoding == pbf_wire_type::length_delimited) field.bytes = reader.get_bytes();
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return fields.empty() ? std::nullopt : std::optional(fields);
}

std::string encoded(const Fields& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : fields) {
    if (field.encoding == pbf_wire_type::varint) writer.add_int64(field.number, field.integer);
    if (field.encoding == pbf_wire_type::fixed32) writer.add_float(field.number, field.real);
    if (field.encoding == pbf_wire_type::length_delimited) writer.add_bytes(field.number, field.bytes);
  }
  return bytes;
}

// A name becomes another of the file's, or none. Packed numbers gain, lose or change one.
void vary(std::string& leaf, const std::string& file, std::mt19937& random) {
  if (!leaf.empty() && leaf[0] >= 'A' && random() % 8 != 0) {
    const std::size_t start =
        file.find(static_cast<char>(leaf.size() < 3 ? 1 : 3 + random() % 12), random() % file.size());
    leaf = start == std::string::npos || random() % 6 == 0 ? "" : file.substr(start + 1, file[start]);
    return;
  }
  std::string number;
  protozero::add_varint_to_buffer(&number, static_cast<std::uint64_t>(awkward_integer(random, INT64_MAX)));
  leaf.replace(leaf.empty() ? 0 : random() % leaf.size(), random() % 4 == 0 ? 0 : 1, random() % 4 == 0 ? "" : number);
}

void mutate(std::string& message, const std::string& file, std::mt19937& random, int depth) {
  std::optional<Fields> fields = depth < 32 ? fields_of(message) : std::nullopt;
  if (!fields) return vary(message, file, random);
  // The larger of two, since most of a file is its graph and most of that its nodes.
  auto chosen = fields->begin() + static_cast<std::ptrdiff_t>(random() % fields->size());
  for (int tries = depth == 0 ? 8 : static_cast<int>(random() % 2); tries > 0; --tries) {
    const auto other = fields->begin() + static_cast<std::ptrdiff_t>(random() % fields->size());
    if (other->bytes.size() > chosen->bytes.size()) chosen = other;
  }
  const float reals[] = {0, -1, 0.5F, 1e-30F, 1e30F, __builtin_inff(), __builtin_nanf("")};
  if (const auto choice = random() % 24; choice == 0) {
    fields->erase(chosen);
  } else if (choice == 1) {
    fields->insert(chosen, Field(*chosen));
  } else if (chosen->encoding == pbf_wire_type::length_delimited) {
    mutate(chosen->bytes, file, random, depth + 1);
  } else {
    chosen->integer = awkward_integer(random, INT64_MAX);
    chosen->real = reals[random() % std::size(reals)];
  }
  message = encoded(*fields);
}

}  // namespace

void mutate_protobuf(std::string& file, std::mt19937& random) {
  if (!file.empty()) mutate(file, std::string(file), random, 0);
}

}  // namespace circlet::fuzz

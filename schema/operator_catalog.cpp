#include "schema/operator_catalog.h"

#include <flatbuffers/reflection_generated.h>

#include <algorithm>
#include <map>

#include "schema/circle_bfbs_generated.h"

namespace circlet {
namespace {

const reflection::Schema& schema() {
  // The embedded bytes promise no alignment.
  static const std::vector<std::uint8_t> aligned(wire::ModelBinarySchema::data(),
                                                 wire::ModelBinarySchema::data() + wire::ModelBinarySchema::size());
  return *reflection::GetSchema(aligned.data());
}

struct Catalog {
  std::map<std::string_view, BuiltinInfo> by_name;
  std::map<std::int32_t, const BuiltinInfo*> by_code;

  Catalog() {
    for (const auto* value : *schema().enums()->LookupByKey("circlet.wire.BuiltinOperator")->values()) {
      BuiltinInfo& info = by_name[value->name()->c_str()];
      info = {.name = value->name()->c_str(), .code = static_cast<std::int32_t>(value->value())};
      by_code[info.code] = &info;
    }
    add_options("circlet.wire.BuiltinOptions", false);
    add_options("circlet.wire.BuiltinOptions2", true);
  }

  void add_options(const char* union_name, bool is_second) {
    for (const auto* member : *schema().enums()->LookupByKey(union_name)->values()) {
      if (member->value() == 0) continue;
      const auto* table = schema().objects()->Get(static_cast<flatbuffers::uoffset_t>(member->union_type()->index()));
      std::string_view users = table->attributes()->LookupByKey("of")->value()->c_str();
      while (!users.empty()) {
        const std::string_view name = users.substr(0, users.find(' '));
        by_name.at(name).options = table;
        by_name.at(name).options_tag = static_cast<std::uint8_t>(member->value());
        by_name.at(name).in_second_union = is_second;
        users.remove_prefix(std::min(users.size(), name.size() + 1));
      }
    }
  }
};

const Catalog& catalog() {
  static const Catalog instance;
  return instance;
}

}  // namespace

const BuiltinInfo* find_builtin(std::string_view name) {
  const auto found = catalog().by_name.find(name);
  return found == catalog().by_name.end() ? nullptr : &found->second;
}

const BuiltinInfo* find_builtin(std::int32_t code) {
  const auto found = catalog().by_code.find(code);
  return found == catalog().by_code.end() ? nullptr : found->second;
}

const reflection::Enum& schema_enum(std::int32_t index) {
  return *schema().enums()->Get(static_cast<flatbuffers::uoffset_t>(index));
}

}  // namespace circlet

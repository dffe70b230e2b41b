#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace circlet::pt2 {

// A value in a JsonDocument, which must outlive it. Accessors throw BadInput for a value of another kind. This keeps
// the library's large header in one source file.
class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  Json(const nlohmann::json& value, std::size_t depth);

  bool is_null() const;
  bool is_object() const;
  bool is_string() const;
  bool boolean() const;
  std::int64_t integer() const;
  std::optional<std::int64_t> optional_integer() const;  // nothing for any other kind
  double real() const;                                   // also from the strings "Infinity", "-Infinity" and "NaN"
  std::string_view string() const;
  std::vector<Json> elements() const;
  std::vector<Member> members() const;  // sorted by key
  Member choice() const;                // the one member of a union

  std::optional<Json> find(std::string_view key) const;  // nothing for null too
  Json operator[](std::string_view key) const;

 private:
  const nlohmann::json* value_;
  std::size_t depth_;
};

class JsonDocument {
 public:
  JsonDocument(std::string_view text, std::string_view member_name);

  Json root() const { return {*root_, 0}; }

 private:
  std::shared_ptr<const nlohmann::json> root_;
};

}  // namespace circlet::pt2

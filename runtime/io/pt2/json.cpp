#include "runtime/io/pt2/json.h"

#include <simdjson.h>

#include <bit>
#include <limits>
#include <string>

#include "runtime/core/error.h"

namespace circlet::pt2 {

struct JsonAccess {
  static simdjson::dom::element open(const Json& json) { return std::bit_cast<simdjson::dom::element>(json.element_); }
  static Json wrap(simdjson::dom::element element) {
    Json json;
    json.element_ = std::bit_cast<decltype(json.element_)>(element);
    return json;
  }
};

namespace {

template <typename T>
T get(const Json& json, std::string_view wanted) {
  T value{};
  if (JsonAccess::open(json).get(value) != simdjson::SUCCESS) {
    fail(ErrorKind::BadInput, "the archive's JSON has {} where {} belongs",
         printable(simdjson::minify(JsonAccess::open(json)).substr(0, 60)), wanted);
  }
  return value;
}

// Older writers leave Infinity and NaN unquoted, which is not JSON.
std::string with_words_quoted(std::string_view text) {
  std::string result;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    std::size_t length = 0;
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (!in_string && text.substr(i).starts_with(word)) length = word.size();
    }
    if (length > 0) {
      result.append("\"").append(text.substr(i, length)).append("\"");
      i += length - 1;
      continue;
    }
    result += text[i];
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == '\\' && i + 1 < text.size()) result += text[++i];
  }
  return result;
}

}  // namespace

bool Json::is_null() const { return JsonAccess::open(*this).is_null(); }
bool Json::is_object() const { return JsonAccess::open(*this).is_object(); }
bool Json::is_string() const { return JsonAccess::open(*this).is_string(); }
bool Json::boolean() const { return get<bool>(*this, "a boolean"); }
std::int64_t Json::integer() const { return get<std::int64_t>(*this, "a 64-bit integer"); }
std::string_view Json::string() const { return get<std::string_view>(*this, "a string"); }

std::optional<std::int64_t> Json::optional_integer() const {
  return JsonAccess::open(*this).is_int64() ? std::optional(integer()) : std::nullopt;
}

double Json::real() const {
  if (is_string()) {
    if (string() == "Infinity") return std::numeric_limits<double>::infinity();
    if (string() == "-Infinity") return -std::numeric_limits<double>::infinity();
    if (string() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  }
  return get<double>(*this, "a number");
}

std::vector<Json> Json::elements() const {
  const auto array = get<simdjson::dom::array>(*this, "a list");
  std::vector<Json> result;
  result.reserve(array.size());
  for (const simdjson::dom::element element : array) result.push_back(JsonAccess::wrap(element));
  return result;
}

std::vector<Json::Member> Json::members() const {
  const auto object = get<simdjson::dom::object>(*this, "an object");
  std::vector<Member> result;
  result.reserve(object.size());
  for (const auto member : object) result.emplace_back(member.key, JsonAccess::wrap(member.value));
  return result;
}

Json::Member Json::choice() const {
  const auto object = get<simdjson::dom::object>(*this, "an object");
  require(object.size() == 1, "the archive's JSON has a union with {} members", object.size());
  return {object.begin().key(), JsonAccess::wrap(object.begin().value())};
}

std::optional<Json> Json::find(std::string_view key) const {
  simdjson::dom::element found;
  const bool present = get<simdjson::dom::object>(*this, "an object").at_key(key).get(found) == simdjson::SUCCESS;
  return present && !found.is_null() ? std::optional(JsonAccess::wrap(found)) : std::nullopt;
}

Json Json::operator[](std::string_view key) const {
  const std::optional<Json> found = find(key);
  if (!found) fail(ErrorKind::BadInput, "the archive's JSON lacks the field '{}'", printable(key));
  return *found;
}

JsonDocument::JsonDocument(std::string_view text, std::string_view member_name) {
  const auto parser = std::make_shared<simdjson::dom::parser>();
  simdjson::dom::element root;
  simdjson::error_code status = text.empty() ? simdjson::EMPTY : parser->parse(text.data(), text.size()).get(root);
  if (status == simdjson::MEMALLOC) throw std::bad_alloc();
  if (status != simdjson::SUCCESS) status = parser->parse(with_words_quoted(text)).get(root);
  require(status == simdjson::SUCCESS, "'{}' is not valid JSON: {}", printable(member_name),
          simdjson::error_message(status));
  parser_ = parser;
  root_ = JsonAccess::wrap(root);
}

}  // namespace circlet::pt2

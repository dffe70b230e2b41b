#include "runtime/io/pt2/json.h"

#include <limits>
#include <nlohmann/json.hpp>
#include <string>

#include "runtime/core/error.h"

namespace circlet::pt2 {
namespace {

const nlohmann::json& expect(const nlohmann::json& value, bool fits, std::string_view wanted) {
  if (fits) return value;
  fail(ErrorKind::BadInput, "the archive's JSON has {} where {} belongs",
       value.is_structured() ? std::string("an ") + value.type_name() : printable(value.dump().substr(0, 60)), wanted);
}

// Older writers leave Infinity and NaN unquoted, which is not JSON.
std::string with_words_quoted(std::string_view text) {
  std::string result;
  std::size_t copied = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == '\\') ++i;
    if (in_string || i >= text.size() || (text[i] != '-' && text[i] != 'I' && text[i] != 'N')) continue;
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (i < copied || !text.substr(i).starts_with(word)) continue;
      result.append(text.substr(copied, i - copied)).append("\"").append(word).append("\"");
      copied = i + word.size();
    }
  }
  return result.append(text.substr(copied));
}

}  // namespace

Json::Json(const nlohmann::json& value, std::size_t depth) : value_(&value), depth_(depth) {
  constexpr std::size_t kDeepest = 1024;  // the readers recurse
  require(depth <= kDeepest, "the archive's JSON is nested too deep");
}

bool Json::is_null() const { return value_->is_null(); }
bool Json::is_object() const { return value_->is_object(); }
bool Json::is_string() const { return value_->is_string(); }
bool Json::boolean() const { return expect(*value_, value_->is_boolean(), "a boolean"); }
std::int64_t Json::integer() const { return expect(*value_, optional_integer().has_value(), "a 64-bit integer"); }
std::string_view Json::string() const { return expect(*value_, is_string(), "a string").get_ref<const std::string&>(); }

std::optional<std::int64_t> Json::optional_integer() const {
  const bool is_too_large = value_->is_number_unsigned() && value_->get<std::uint64_t>() > INT64_MAX;
  return value_->is_number_integer() && !is_too_large ? std::optional(value_->get<std::int64_t>()) : std::nullopt;
}

double Json::real() const {
  if (is_string()) {
    if (string() == "Infinity") return std::numeric_limits<double>::infinity();
    if (string() == "-Infinity") return -std::numeric_limits<double>::infinity();
    if (string() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  }
  return expect(*value_, value_->is_number(), "a number");
}

std::vector<Json> Json::elements() const {
  std::vector<Json> result;
  result.reserve(value_->size());
  for (const auto& element : expect(*value_, value_->is_array(), "a list")) result.emplace_back(element, depth_ + 1);
  return result;
}

std::vector<Json::Member> Json::members() const {
  std::vector<Member> result;
  result.reserve(value_->size());
  for (const auto& [key, value] : expect(*value_, is_object(), "an object").get_ref<const nlohmann::json::object_t&>())
    result.emplace_back(key, Json(value, depth_ + 1));
  return result;
}

Json::Member Json::choice() const {
  const std::vector<Member> all = members();
  require(all.size() == 1, "the archive's JSON has a union with {} members", all.size());
  return all.front();
}

std::optional<Json> Json::find(std::string_view key) const {
  const auto found = expect(*value_, is_object(), "an object").find(key);
  return found != value_->end() && !found->is_null() ? std::optional(Json(*found, depth_ + 1)) : std::nullopt;
}

Json Json::operator[](std::string_view key) const {
  const std::optional<Json> found = find(key);
  if (!found) fail(ErrorKind::BadInput, "the archive's JSON lacks the field '{}'", printable(key));
  return *found;
}

JsonDocument::JsonDocument(std::string_view text, std::string_view member_name) {
  try {
    const std::string quoted = with_words_quoted(text);
    root_ = std::make_shared<const nlohmann::json>(nlohmann::json::parse(quoted));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    fail(ErrorKind::BadInput, "'{}' is not valid JSON: {:.160}", printable(member_name),
         printable(cause.substr(cause.find("] ") + 2)));
  }
}

}  // namespace circlet::pt2

#include "commands/option_values.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/error.h"

namespace circlet {
namespace {

using Strings = std::vector<std::string>;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const bool same = std::tolower(static_cast<unsigned char>(letter)) == to[i - 1];
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

[[noreturn]] void refuse(const Option& option, std::string_view wanted, const OptionValue& value) {
  constexpr const char* kKinds[] = {"true or false", "an integer", "a fraction", "a string", "a list"};
  fail(ErrorKind::BadInput, "'{}' takes {}, not {}", option.name, wanted, kKinds[value.index()]);
}

template <typename Wanted>
const Wanted& only(const Option& option, std::string_view wanted, const OptionValue& value) {
  if (!std::holds_alternative<Wanted>(value)) refuse(option, wanted, value);
  return std::get<Wanted>(value);
}

}  // namespace

std::string unknown_key_message(std::string_view key, const Strings& known) {
  // Against the longer of the two, or a short key would be nearest to any other short one.
  const auto distance = [&](const std::string& name) {
    return static_cast<double>(edit_distance(key, name)) / static_cast<double>(std::max(key.size(), name.size()));
  };
  const auto nearest = std::min_element(known.begin(), known.end(), [&](const std::string& a, const std::string& b) {
    return distance(a) < distance(b);
  });
  return fmt::format("unknown key '{}'; did you mean '{}'?", printable(key), *nearest);
}

const Option& find_option(const Options& options, std::string_view key) {
  std::string name(key);
  std::replace(name.begin(), name.end(), '_', '-');
  Strings known;
  for (const Option& option : options) {
    if (option.name == name) return option;
    // Underscores are right everywhere; hyphens are not in Python.
    known.push_back(option.name);
    std::replace(known.back().begin(), known.back().end(), '-', '_');
  }
  throw Error(ErrorKind::BadInput, unknown_key_message(key, known));
}

void set_option(const Option& option, const OptionValue& value) {
  // What an unset variable gives. Taken as no path, it would have something else checked than was meant.
  require(!option.is_path || value != OptionValue(std::string()), "'{}' is empty", option.name);
  const std::int64_t* integer = std::get_if<std::int64_t>(&value);
  if (auto* const* flag = std::get_if<bool*>(&option.field)) {
    **flag = only<bool>(option, "true or false", value);
  } else if (auto* const* count = std::get_if<std::int64_t*>(&option.field)) {
    **count = only<std::int64_t>(option, "an integer", value);
  } else if (auto* const* real = std::get_if<std::optional<double>*>(&option.field)) {
    **real = integer != nullptr ? static_cast<double>(*integer) : only<double>(option, "a number", value);
  } else if (auto* const* text = std::get_if<std::string*>(&option.field)) {
    **text = only<std::string>(option, "a string", value);
  } else if (Strings& list = *std::get<Strings*>(option.field); integer != nullptr && !option.is_path) {
    list = {std::to_string(*integer)};
  } else if (const std::string* one = std::get_if<std::string>(&value)) {
    list = {*one};
  } else {
    list = only<Strings>(option, "a string or a list of them", value);
  }
}

OptionValue option_value(const Option& option) {
  return std::visit(
      [](const auto* field) -> OptionValue {
        if constexpr (std::is_same_v<decltype(field), const std::optional<double>*>) {
          return *field ? OptionValue(**field) : OptionValue(Strings());
        } else {
          return *field;
        }
      },
      option.field);
}

}  // namespace circlet

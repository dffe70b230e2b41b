#pragma once

#include <string_view>

#include "commands/option.h"

namespace circlet {

// What a suite, Python or C++ gives for an option.
using OptionValue = std::variant<bool, std::int64_t, double, std::string, std::vector<std::string>>;

// `key` may have underscores for hyphens. Throws if there is no such option, and names the nearest.
const Option& find_option(const Options& options, std::string_view key);

// Throws if the value is of another kind. One string or integer serves as a list of one.
void set_option(const Option& option, const OptionValue& value);
OptionValue option_value(const Option& option);  // an unset number is an empty list

// "unknown key 'sorce'; did you mean 'source'?"
std::string unknown_key_message(std::string_view key, const std::vector<std::string>& known);

}  // namespace circlet

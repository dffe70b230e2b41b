#pragma once

#include <string_view>

namespace circlet {

std::string_view version();

}  // namespace circlet

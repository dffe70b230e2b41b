#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/ir/attribute.h"

// A custom operator's options are bytes: a FlexBuffers map for most, and a C struct for MediaPipe's.
namespace circlet::circle_io {

inline constexpr std::string_view kCustomPrefix = "CUSTOM:";

// Bytes that are no such map give no options, and a kernel that needs one says so.
Attributes read_custom_options(std::string_view op, std::span<const std::uint8_t> bytes);
std::vector<std::uint8_t> write_custom_options(std::string_view op, const Attributes& options);

}  // namespace circlet::circle_io

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace circlet {

// What this process may use: the machine's, within the limits of its control groups and of their parents.
// `root` is the folder that holds proc/ and sys/.
std::size_t usable_cores(const std::string& root = "/");
std::uint64_t usable_memory(const std::string& root = "/");

}  // namespace circlet

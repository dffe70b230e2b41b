#pragma once

#include <string>
#include <vector>

namespace circlet::gate {

// Whether it has *, ? or [, and is not simply a file's name.
bool is_pattern(const std::string& folder, const std::string& path);
// The paths that fit, sorted and relative as the pattern is. A part "**" stands for any number of folders.
std::vector<std::string> expand_pattern(const std::string& folder, const std::string& pattern);
// Fills in {dir}, {dirname} and {stem} from the source's path. In a pattern, what is filled in matches only itself.
std::string fill_in(const std::string& text, const std::string& source, bool as_pattern = false);

}  // namespace circlet::gate

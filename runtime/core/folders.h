#pragma once

#include <string>
#include <vector>

namespace circlet {

// The names in a folder, in no order; none if it is no folder. Throws if it cannot be listed, since it may hold work.
std::vector<std::string> names_in(const std::string& folder);

// The folder itself as "", and those below it as "a", "a/b". Hidden ones are left out. Links are followed, unless they
// lead in a circle.
std::vector<std::string> folders_below(const std::string& folder);

}  // namespace circlet

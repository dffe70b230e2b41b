#pragma once

#include <string>
#include <vector>

#include "commands/load.h"

namespace circlet {

// Opens a folder in ONE's nnpackage layout. Models that its MANIFEST connects become one; otherwise the first counts.
ModelFile load_package(const std::string& folder, Bytes (*open)(const std::string& path));

// Every file of a package, in order; none if the path is no package.
std::vector<std::string> package_files(const std::string& folder);

}  // namespace circlet

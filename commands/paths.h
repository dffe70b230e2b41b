#pragma once

#include <string>
#include <vector>

namespace circlet {

// All that one command reads and writes. An empty path stands for a flag that was not given.
struct Paths {
  std::vector<std::string> read;  // files, folders, and the prefixes of raw files
  std::vector<std::string> written;
  std::vector<std::string> written_with_folder;  // the command makes their folders if it must
};

// Every command calls this before it starts its work. Throws if an output is an input or another output under any
// name, lies in a folder of inputs, or cannot be written.
void check_paths(const Paths& paths);

// The path as a report that is passed on may show it: from the working folder if it lies below, or else its last part.
std::string shareable_path(const std::string& path);

}  // namespace circlet

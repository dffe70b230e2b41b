#include "runtime/core/folders.h"

#include <algorithm>
#include <filesystem>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace circlet {
namespace {

namespace fs = std::filesystem;

void add_folders(const fs::path& top, const fs::path& folder, std::vector<fs::path> above,
                 std::vector<std::string>& found) {
  check_interrupt();
  std::error_code ignored;
  const fs::path real = fs::canonical(top / folder, ignored);
  if (std::find(above.begin(), above.end(), real) != above.end()) return;
  above.push_back(real);
  found.push_back(folder);
  for (const std::string& name : names_in(top / folder)) {
    if (name[0] != '.' && fs::is_directory(real / name, ignored)) add_folders(top, folder / name, above, found);
  }
}

}  // namespace

std::vector<std::string> names_in(const std::string& folder) {
  std::error_code problem;
  if (!fs::is_directory(folder, problem)) return {};
  std::vector<std::string> names;
  for (fs::directory_iterator entry(folder, problem), end; !problem && entry != end; entry.increment(problem)) {
    names.push_back(entry->path().filename());
  }
  in_file(folder, [&] { require(!problem, "cannot be listed: {}", problem.message()); });
  return names;
}

std::vector<std::string> folders_below(const std::string& folder) {
  std::vector<std::string> found;
  add_folders(folder, {}, {}, found);
  return found;
}

}  // namespace circlet

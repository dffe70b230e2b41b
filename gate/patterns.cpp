#include "gate/patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "gate/paths.h"
#include "runtime/core/error.h"

namespace circlet::gate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWildcards = "*?[";

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::error_code problem;
  if (!fs::is_directory(folder, problem)) return {};
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator at(folder, problem); !problem && at != fs::directory_iterator(); at.increment(problem)) {
    entries.push_back(*at);
  }
  // A folder that cannot be listed may hold cases.
  in_file(folder.string(), [&] { require(!problem, "cannot be listed: {}", problem.message()); });
  return entries;
}

// `start` and the folders below it, but for hidden ones and links, which may lead in a circle.
void add_folders(const fs::path& root, const fs::path& start, std::set<fs::path>& found) {
  for (std::vector<fs::path> open = {start}; !open.empty();) {
    const fs::path folder = open.back();
    open.pop_back();
    if (!found.insert(folder).second) continue;
    for (const fs::directory_entry& entry : entries_of(root / folder)) {
      std::error_code ignored;
      const fs::path name = entry.path().filename();
      if (fs::is_directory(entry.symlink_status(ignored)) && name.native()[0] != '.') open.push_back(folder / name);
    }
  }
}

std::string escaped(const std::string& text) {
  std::string literal;
  for (const char letter : text) {
    literal += kWildcards.find(letter) == std::string_view::npos ? std::string{letter} : std::string{'[', letter, ']'};
  }
  return literal;
}

}  // namespace

bool is_pattern(const std::string& folder, const std::string& path) {
  return path.find_first_of(kWildcards) != std::string::npos && !exists(inside(folder, path));
}

std::vector<std::string> expand_pattern(const std::string& folder, const std::string& pattern) {
  std::set<fs::path> found = {fs::path()};
  for (const fs::path& part : fs::path(pattern)) {
    std::set<fs::path> next;
    for (const fs::path& path : found) {
      if (part == "**") {
        add_folders(folder, path, next);
      } else if (part.native().find_first_of(kWildcards) == std::string::npos) {
        if (exists(inside(folder, path / part))) next.insert(path / part);
      } else {
        for (const fs::directory_entry& entry : entries_of(folder / path)) {
          const fs::path name = entry.path().filename();
          if (fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) == 0) next.insert(path / name);
        }
      }
    }
    found = std::move(next);
  }
  found.erase(fs::path());
  return {found.begin(), found.end()};
}

std::string fill_in(const std::string& text, const std::string& source, bool as_pattern) {
  const fs::path folder = fs::path(source).parent_path();
  const std::pair<std::string_view, std::string> fields[] = {{"{dir}", folder.empty() ? "." : folder.string()},
                                                             {"{dirname}", folder.filename()},
                                                             {"{stem}", fs::path(source).stem()}};
  std::string filled;
  for (std::string_view rest = text; !rest.empty();) {
    const auto* field = std::find_if(std::begin(fields), std::end(fields),
                                     [&](const auto& one) { return rest.starts_with(one.first); });
    const bool is_field = field != std::end(fields);
    filled += !is_field ? std::string{rest[0]} : as_pattern ? escaped(field->second) : field->second;
    rest.remove_prefix(is_field ? field->first.size() : 1);
  }
  return filled;
}

}  // namespace circlet::gate

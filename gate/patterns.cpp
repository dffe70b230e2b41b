#include "gate/patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>

#include "gate/paths.h"
#include "runtime/core/folders.h"

namespace circlet::gate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWildcards = "*?[";

std::string escaped(const std::string& text) {
  std::string literal;
  for (const char letter : text) {
    literal += kWildcards.find(letter) == std::string_view::npos ? std::string{letter} : std::string{'[', letter, ']'};
  }
  return literal;
}

}  // namespace

bool FileFinder::is_pattern(const std::string& path) const {
  return path.find_first_of(kWildcards) != std::string::npos && !exists(inside(folder_, path));
}

// Tries only the names that hold the rarest of the pattern's plain pieces, or a pattern for each of many models would
// cost the square of their number.
std::vector<std::string> FileFinder::paths_that_fit(const std::string& folder, bool at_any_depth,
                                                    const std::string& pattern) {
  const auto [entry, is_new] = listings_.try_emplace({folder, at_any_depth});
  auto& [names, endings] = entry->second;
  if (is_new) {
    for (const std::string& below : at_any_depth ? folders_below(folder) : std::vector<std::string>{""}) {
      for (const std::string& name : names_in(inside(folder, below))) names.emplace_back(below, name);
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      for (std::string_view rest = names[i].second; !rest.empty(); rest.remove_prefix(1)) endings.emplace_back(rest, i);
    }
    std::sort(endings.begin(), endings.end());
  }
  std::span rarest(endings);
  for (std::string_view rest = std::string_view(pattern).substr(0, pattern.find('[')); !rest.empty();) {
    const std::string_view piece = rest.substr(0, rest.find_first_of(kWildcards));
    const auto first =
        std::partition_point(endings.begin(), endings.end(), [&](const auto& one) { return one.first < piece; });
    const auto last =
        std::partition_point(first, endings.end(), [&](const auto& one) { return one.first.starts_with(piece); });
    if (last - first < std::ssize(rarest)) rarest = {first, last};
    rest.remove_prefix(std::min(rest.size(), piece.size() + 1));
  }
  std::set<std::size_t> positions;
  for (const auto& ending : rarest) positions.insert(ending.second);
  std::vector<std::string> fitting;
  for (const std::size_t position : positions) {
    const auto& [below, name] = names[position];
    if (fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0) fitting.push_back(inside(below, name));
  }
  return fitting;
}

std::vector<std::string> FileFinder::expand(const std::string& pattern) {
  std::set<fs::path> found = {fs::path()};
  bool at_any_depth = false;
  for (const fs::path& part : fs::path(pattern)) {
    if (part == "**") {
      at_any_depth = true;
      continue;
    }
    std::set<fs::path> next;
    for (const fs::path& path : found) {
      const std::string folder = inside(folder_, path);
      if (at_any_depth || part.native().find_first_of(kWildcards) != std::string::npos) {
        for (const std::string& fitting : paths_that_fit(folder, at_any_depth, part)) next.insert(path / fitting);
      } else if (exists(inside(folder, part))) {
        next.insert(path / part);
      }
    }
    found = std::move(next);
    at_any_depth = false;
  }
  for (const fs::path& path : at_any_depth ? found : std::set<fs::path>()) {  // it ends with "**"
    for (const std::string& below : folders_below(inside(folder_, path))) {
      if (!below.empty()) found.insert(path / below);
    }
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

#pragma once

#include <map>
#include <string>
#include <vector>

namespace circlet::gate {

// Finds the files below a suite's folder. Each folder is listed once, however many cases search it.
class FileFinder {
 public:
  explicit FileFinder(std::string folder) : folder_(std::move(folder)) {}

  // Whether it has *, ? or [, and is not simply a file's name.
  bool is_pattern(const std::string& path) const;
  // The paths that fit, sorted and relative as the pattern is. A part "**" stands for any number of folders.
  std::vector<std::string> expand(const std::string& pattern);

 private:
  struct Listing {
    std::vector<std::pair<std::string, std::string>> names;         // each after its folder
    std::vector<std::pair<std::string_view, std::size_t>> endings;  // all of every name, sorted, with its position
  };

  std::vector<std::string> paths_that_fit(const std::string& folder, bool at_any_depth, const std::string& pattern);

  std::string folder_;
  std::map<std::pair<std::string, bool>, Listing> listings_;
};

// Fills in {dir}, {dirname} and {stem} from the source's path. In a pattern, what is filled in matches only itself.
std::string fill_in(const std::string& text, const std::string& source, bool as_pattern = false);

}  // namespace circlet::gate

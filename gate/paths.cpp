#include "gate/paths.h"

#include <algorithm>
#include <filesystem>

#include "runtime/core/error.h"
#include "runtime/core/files.h"

namespace circlet::gate {

namespace fs = std::filesystem;

std::string folder_of(const std::string& path) { return fs::absolute(path).parent_path(); }

std::string inside(const std::string& folder, const std::string& path) { return fs::path(folder) / path; }

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void make_folder(const std::string& path) {
  std::error_code problem;
  fs::create_directories(path, problem);
  in_file(path, [&] { require(!problem, "the folder cannot be made: {}", problem.message()); });
}

void write_in_new_folder(const std::string& path, std::string_view content) {
  make_folder(folder_of(path));
  write_file(path, content);
}

std::string tidy_path(std::string path) {
  std::replace(path.begin(), path.end(), '\\', '/');
  // Not lexically_normal: "link/.." is not the folder that holds the link.
  fs::path tidy;
  for (const fs::path& part : fs::path(path)) {
    if (part != "." && !part.empty()) tidy /= part;
  }
  return tidy.empty() ? "." : tidy.string();
}

}  // namespace circlet::gate

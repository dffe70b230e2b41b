#include "commands/paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <set>

#include "commands/dialects.h"
#include "runtime/core/error.h"
#include "runtime/io/arrays/data_set.h"

namespace circlet {
namespace {

namespace fs = std::filesystem;

using Identity = std::optional<std::pair<dev_t, ino_t>>;

Identity identity_of(const std::string& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 ? Identity({facts.st_dev, facts.st_ino}) : std::nullopt;
}

[[noreturn]] void refuse(std::string cause, std::string fix = "Choose another name for the output.") {
  throw Error(ErrorKind::BadInput, std::move(cause), std::move(fix));
}

class PathCheck {
 public:
  explicit PathCheck(const std::vector<std::string>& read) {
    for (const std::string& path : std::set(read.begin(), read.end())) {
      if (path.empty()) continue;
      inputs_.insert(identity_of(path));
      for (const std::string& file : data_set_files(path)) inputs_.insert(identity_of(file));
      for (const std::string& file : data_files_of(path)) inputs_.insert(identity_of(file));
    }
    inputs_.erase(std::nullopt);
  }

  void add_output(const std::string& path, bool makes_folder) {
    std::error_code ignored;
    if (path == "-") refuse("is no name for an output", "For standard output, give /dev/stdout.");
    if (fs::is_directory(path, ignored) || path.ends_with('/')) refuse("is a folder, so it cannot be written");
    if (inputs_.contains(identity_of(path))) refuse("is an input, and would be overwritten");
    if (replaced_file(path).empty()) return;
    const fs::path target = fs::weakly_canonical(replaced_file(path), ignored);
    if (!outputs_.insert(target).second) refuse("is named for two outputs");
    for (const fs::path& name : {target, fs::weakly_canonical(fs::absolute(path).parent_path(), ignored) / "."}) {
      for (fs::path above = name; above.has_relative_path();) {
        above = above.parent_path();
        if (inputs_.contains(identity_of(above))) refuse("lies in a folder that is an input");
      }
    }
    check_access(target, makes_folder);
  }

 private:
  static void check_access(const fs::path& target, bool makes_folder) {
    std::error_code ignored;
    fs::path place = target;
    if (!fs::exists(target, ignored)) {
      place = target.parent_path();
      while (makes_folder && place.has_relative_path() && !fs::exists(place, ignored)) place = place.parent_path();
      if (!fs::is_directory(place, ignored)) refuse("cannot be written, since its folder does not exist", "");
    }
    if (access(place.c_str(), W_OK) != 0) refuse("cannot be written: " + std::generic_category().message(errno), "");
  }

  std::set<Identity> inputs_;
  std::set<fs::path> outputs_;
};

}  // namespace

void check_paths(const Paths& paths) {
  PathCheck check(paths.read);
  for (const auto* outputs : {&paths.written, &paths.written_with_folder}) {
    for (const std::string& path : *outputs) {
      if (!path.empty()) in_file(path, [&] { check.add_output(path, outputs != &paths.written); });
    }
  }
}

std::string shareable_path(const std::string& path) {
  std::error_code ignored;
  const fs::path here = fs::current_path(ignored);
  fs::path whole = (here / path).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  const fs::path below = whole.lexically_relative(here);
  // From the root, the way to a file would be its whole path.
  const bool is_below = !below.empty() && *below.begin() != ".." && (here.has_relative_path() || path[0] != '/');
  return is_below ? below : whole.filename();
}

}  // namespace circlet

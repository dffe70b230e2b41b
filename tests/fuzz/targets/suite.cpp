#include "gate/suite.h"

#include <unistd.h>

#include <cctype>
#include <filesystem>
#include <fstream>

#include "runtime/core/files.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {
namespace {

namespace fs = std::filesystem;

// A temporary folder with a few files for patterns to match.
struct Folder {
  Folder() {
    fs::create_directories(path / "models");
    for (const char* name : {"a.pt2", "a.circle", "a.npz", "models/b.pt2", "models/b.circle"})
      write_file(path / name, "");
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path); }

  fs::path path = fs::temp_directory_path() / ("circlet-fuzz-" + std::to_string(getpid()));
};

// A pattern that starts at the root or climbs would have the fuzzer list the whole machine. Escapes could hide one.
bool may_leave_folder(std::string_view text) {
  for (std::size_t at = 1; at < text.size(); ++at) {
    const bool follows_name = std::isalnum(static_cast<unsigned char>(text[at - 1])) != 0 || text[at - 1] == '*';
    if (text[at] == '\\' || (text[at] == '/' && !follows_name)) return true;
  }
  return text.find("..") != std::string_view::npos;
}

}  // namespace

void suite(std::string_view bytes) {
  static const Folder folder;
  if (may_leave_folder(bytes)) return;
  // Both write_file and writing over an old file would wait for the disk.
  fs::remove(folder.path / "suite.toml");
  std::ofstream(folder.path / "suite.toml", std::ios::binary) << bytes;
  gate::read_suite(folder.path / "suite.toml");
}

}  // namespace circlet::fuzz

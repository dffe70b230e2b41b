#include "frontends/cli/terminal.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "runtime/core/error.h"

namespace circlet::cli {
namespace {

constexpr const char* kWipeLine = "\r\x1b[K";

bool is_capable_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

void print(std::string_view text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  // A reader that has seen enough, such as `head`, must not change the verdict.
  require(written || errno == EPIPE, "standard output cannot be written");
}

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) std::fputs(("note: " + printable(note) + "\n").c_str(), stderr);
}

bool wants_colour() { return is_capable_terminal(STDOUT_FILENO) && std::getenv("NO_COLOR") == nullptr; }

ProgressLine::~ProgressLine() {
  if (shown_) std::fputs(kWipeLine, stderr);
}

Progress ProgressLine::reporter() {
  if (!is_capable_terminal(STDERR_FILENO)) return {};
  return [this](const std::string& activity, std::size_t done, std::size_t total) {
    shown_ = true;
    const std::string count = total == 0 ? std::to_string(done) : fmt::format("{}/{}", done, total);
    std::fputs(fmt::format("{}[{}] {:.60}", kWipeLine, count, printable(activity)).c_str(), stderr);
  };
}

}  // namespace circlet::cli

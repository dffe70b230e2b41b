#pragma once

#include <string>
#include <vector>

namespace circlet {

// A folder under TMPDIR, removed with all that it holds when this object goes.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

struct Ending {
  enum class Kind { Ended, TimedOut, Flooded, NotStarted };

  Kind kind = Kind::Ended;
  int status = 0;          // as waitpid gives it
  std::string last_words;  // the end of what it printed, or why it was not started
};

// Runs someone else's program, with `folder` for its TMPDIR. Afterwards nothing that it has started is left, however
// that has detached itself. If this process is killed meanwhile, the same holds, and the folder goes too.
Ending run_supervised(const std::vector<std::string>& words, double seconds, const TemporaryFolder& folder);

// Splits at white space. Quotes and backslashes work as in a shell, and nothing is expanded.
std::vector<std::string> split_words(const std::string& command);

}  // namespace circlet

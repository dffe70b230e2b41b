#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/files.h"

namespace circlet {

// Another process, killed when this object goes. Its standard streams are files in memory, so that neither side ever
// waits for the other to read.
class ChildProcess {
 public:
  // `words` are the program, looked for as a shell would, and its arguments.
  ChildProcess(std::vector<std::string> words, std::string_view input);
  // A copy of this process, which does the work and writes its output to the sink.
  explicit ChildProcess(const std::function<void(Sink&)>& work);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  std::optional<int> status();  // as waitpid gives it, once the process has ended
  int wait();                   // throws Interrupted if the user asks to stop
  Bytes output() const { return output_.map(); }
  Bytes errors() const { return errors_.map(); }

 private:
  ScratchFile output_{ScratchFile::kInMemory}, errors_{ScratchFile::kInMemory};
  int id_ = 0;
  std::optional<int> status_;
};

}  // namespace circlet

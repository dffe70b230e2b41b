#include "runtime/core/child_process.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace circlet {

ChildProcess::ChildProcess(std::vector<std::string> words, std::string_view input) {
  ScratchFile given(ScratchFile::kInMemory);
  given.write_text(input);
  lseek(given.descriptor(), 0, SEEK_SET);
  std::vector<char*> arguments(words.size() + 1);
  std::transform(words.begin(), words.end(), arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, given.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, output_.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, errors_.descriptor(), STDERR_FILENO);
  const int problem = posix_spawnp(&id_, arguments[0], &streams, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (problem != 0) fail(ErrorKind::Limit, "{} cannot be started: {}", words[0], std::strerror(problem));
}

ChildProcess::ChildProcess(const std::function<void(Sink&)>& work) : id_(fork()) {
  if (id_ < 0) fail(ErrorKind::Limit, "a process cannot be started: {}", std::strerror(errno));
  if (id_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);
  dup2(errors_.descriptor(), STDERR_FILENO);
  // A crash here is the caller's to report, and not that of a handler which the host has installed.
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) std::signal(signal, SIG_DFL);
  try {
    work(output_);
    _exit(0);
  } catch (...) {
    _exit(1);
  }
}

ChildProcess::~ChildProcess() {
  if (status()) return;
  kill(id_, SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
}

std::optional<int> ChildProcess::status() {
  if (int status = 0; !status_ && waitpid(id_, &status, WNOHANG) != 0) status_ = status;
  return status_;
}

int ChildProcess::wait() {
  for (unsigned microseconds = 100; !status(); microseconds = std::min(microseconds * 5 / 4, 20'000U)) {
    check_interrupt();
    usleep(microseconds);
  }
  return *status_;
}

}  // namespace circlet

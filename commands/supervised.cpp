#include "commands/supervised.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "runtime/core/child_process.h"
#include "runtime/core/error.h"
#include "runtime/core/folders.h"

namespace circlet {
namespace {

constexpr std::size_t kMostPrinted = std::size_t{256} << 20U;  // it is held in memory
constexpr std::size_t kLastBytes = 4096;

std::vector<pid_t> own_children() {
  std::vector<pid_t> children;
  for (const std::string& name : names_in("/proc")) {
    std::string status;
    if (std::isdigit(name[0]) == 0 || !std::getline(std::ifstream("/proc/" + name + "/stat"), status, '\0')) continue;
    // "PID (NAME) STATE PARENT", where the name may hold anything.
    char state = 0;
    pid_t parent = 0;
    std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> parent;
    if (parent == getpid()) children.push_back(std::stoi(name));
  }
  return children;
}

// Each one's own children are handed to this process in turn.
void end_descendants() {
  while (waitpid(-1, nullptr, WNOHANG) >= 0) {
    const std::vector<pid_t> children = own_children();
    if (children.empty()) return;
    for (const pid_t child : children) kill(child, SIGKILL);
    for (const pid_t child : children) waitpid(child, nullptr, 0);
  }
}

bool is_cut(int lifeline, int milliseconds) {
  pollfd watched{lifeline, POLLIN, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

Ending watch(const std::vector<std::string>& words, double seconds, int lifeline) {
  constexpr int kMillisecondsBetweenLooks = 2;
  const auto start = std::chrono::steady_clock::now();
  ChildProcess program(words, "");
  Ending ending;
  while (ending.kind == Ending::Kind::Ended && !program.status()) {
    const bool is_late = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() > seconds;
    if (is_late || is_cut(lifeline, kMillisecondsBetweenLooks)) ending.kind = Ending::Kind::TimedOut;
    if (program.output().size() + program.errors().size() > kMostPrinted) ending.kind = Ending::Kind::Flooded;
  }
  ending.status = program.status().value_or(0);
  const Bytes printed = program.errors().size() > 0 ? program.errors() : program.output();
  ending.last_words = printed.text().substr(printed.size() - std::min(printed.size(), kLastBytes));
  return ending;
}

// In a process of its own, which adopts what the program leaves, and outlives its caller just long enough to clear up.
void supervise(const std::vector<std::string>& words, double seconds, const std::string& folder, int lifeline,
               Sink& reply) {
  prctl(PR_SET_PDEATHSIG, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // A handler, and not SIG_IGN, so that the program starts with the default.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ, SIGCHLD}) std::signal(signal, [](int) {});
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  setenv("TMPDIR", folder.c_str(), 1);
  Ending ending;
  try {
    ending = watch(words, seconds, lifeline);
  } catch (const Error& error) {
    ending = {Ending::Kind::NotStarted, 0, error.cause()};
  }
  end_descendants();
  std::error_code ignored;
  if (is_cut(lifeline, 0)) std::filesystem::remove_all(folder, ignored);
  reply.write_text(fmt::format("{} {} {}", static_cast<int>(ending.kind), ending.status, ending.last_words));
}

// A pipe that nothing is written to. Its reader learns when the writer has closed it, or has died.
class Lifeline {
 public:
  Lifeline() {
    if (pipe2(ends_, O_CLOEXEC) != 0) fail(ErrorKind::Limit, "a pipe cannot be made: {}", std::strerror(errno));
  }
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline() {
    cut();
    close(ends_[0]);
  }

  int far_end() const { return ends_[0]; }
  void cut() {
    if (ends_[1] >= 0) close(std::exchange(ends_[1], -1));
  }

 private:
  int ends_[2] = {};
};

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::error_code problem;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(problem);
  require(!problem, "there is no temporary folder: {}", problem.message());
  path_ = std::filesystem::absolute(parent) / "circlet-XXXXXX";
  const bool is_made = mkdtemp(path_.data()) != nullptr;
  require(is_made, "a temporary folder cannot be made in {}: {}", parent.string(), std::strerror(errno));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Ending run_supervised(const std::vector<std::string>& words, double seconds, const TemporaryFolder& folder) {
  Lifeline lifeline;
  ChildProcess supervisor([&](Sink& reply) {
    lifeline.cut();
    supervise(words, seconds, folder.path(), lifeline.far_end(), reply);
  });
  try {
    supervisor.wait();
  } catch (...) {
    lifeline.cut();
    while (!supervisor.status()) usleep(1000);
    throw;
  }
  std::istringstream reply{std::string(supervisor.output().text())};
  Ending ending;
  int kind = 0;
  if (!(reply >> kind >> ending.status)) fail(ErrorKind::Limit, "the process that watches {} was killed", words[0]);
  ending.kind = static_cast<Ending::Kind>(kind);
  ending.last_words.assign(std::istreambuf_iterator<char>(reply.ignore()), {});
  return ending;
}

std::vector<std::string> split_words(const std::string& command) {
  std::vector<std::string> words;
  char quote = 0;
  bool is_in_word = false;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const char letter = command[i], next = command[i + 1];
    const bool was_in_word =
        std::exchange(is_in_word, quote != 0 || std::isspace(static_cast<unsigned char>(letter)) == 0);
    if (!is_in_word) continue;
    if (!was_in_word) words.emplace_back();
    if (letter == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += command[++i];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  require(quote == 0, "the command '{}' lacks a closing {}", command, quote);
  return words;
}

}  // namespace circlet

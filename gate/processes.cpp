#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <list>

#include "gate/records.h"
#include "gate/worker.h"
#include "runtime/core/error.h"

namespace circlet::gate {
namespace {

struct Descriptor {
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }

  int number = -1;
};

void check_call(bool succeeded) {
  if (!succeeded) fail(ErrorKind::Limit, "a process for a case cannot be started: {}", std::strerror(errno));
}

// One worker. Its input and its complaints are files in memory, so that neither side ever waits for the other.
class Process {
 public:
  Process(const std::string& program, const std::string& job, std::size_t threads, std::size_t position)
      : position_(position), time_limit_(decode_job(job).time_limit()) {
    Descriptor input, output;
    input.number = memfd_create("job", MFD_CLOEXEC);
    complaints_.number = memfd_create("complaints", MFD_CLOEXEC);
    int ends[2];
    check_call(input.number >= 0 && complaints_.number >= 0 &&
               pwrite(input.number, job.data(), job.size(), 0) == static_cast<ssize_t>(job.size()) &&
               pipe2(ends, O_CLOEXEC) == 0);
    reply_pipe_.number = ends[0];
    output.number = ends[1];

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.number, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.number, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, complaints_.number, STDERR_FILENO);
    std::string words[] = {"circlet", kWorkerFlag, std::to_string(threads)};
    char* arguments[] = {words[0].data(), words[1].data(), words[2].data(), nullptr};
    const int problem = posix_spawn(&id_, program.c_str(), &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = problem;
    in_file(program, [&] { check_call(problem == 0); });
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { stop(); }

  std::size_t position() const { return position_; }
  int pipe() const { return reply_pipe_.number; }

  // The outcome, once there is one.
  std::optional<Outcome> advance(bool is_readable) {
    std::optional<Outcome> outcome;
    // Not the end of the pipe alone: a process that another thread has forked may hold it open.
    if ((is_readable && !read_some()) || (!is_readable && has_ended())) {
      const int status = wait();
      outcome = decode_outcome(reply_);
      if (!outcome) outcome = no_verdict(describe_death(status));
    } else if (seconds() > time_limit_) {
      stop();
      outcome = no_verdict(fmt::format("it passed its time limit of {} s, which `timeout` raises", time_limit_));
    }
    if (outcome) outcome->seconds = std::round(1000 * seconds()) / 1000;
    return outcome;
  }

 private:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

  bool read_some() {
    char block[1 << 16];
    const ssize_t count = read(pipe(), block, sizeof block);
    if (count > 0) reply_.append(block, static_cast<std::size_t>(count));
    return count > 0 || (count < 0 && errno == EINTR);
  }

  // And all that it wrote has been read.
  bool has_ended() const {
    siginfo_t facts{};
    pollfd watched{pipe(), POLLIN, 0};
    return waitid(P_PID, static_cast<id_t>(id_), &facts, WEXITED | WNOHANG | WNOWAIT) == 0 && facts.si_pid != 0 &&
           poll(&watched, 1, 0) == 0;
  }

  int wait() {
    int status = 0;
    while (waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
    id_ = 0;
    return status;
  }

  void stop() {
    if (id_ == 0) return;
    kill(id_, SIGKILL);
    wait();
  }

  std::string describe_death(int status) const {
    std::string text(4096, '\0');
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(0, pread(complaints_.number, text.data(), text.size(), 0))));
    const std::string how = !WIFSIGNALED(status)          ? fmt::format("status {}", WEXITSTATUS(status))
                            : WTERMSIG(status) == SIGKILL ? "signal 9, as when memory runs out"
                                                          : fmt::format("signal {}", WTERMSIG(status));
    return fmt::format("its process ended without a result, with {}{}{}", how, text.empty() ? "" : "\n", text);
  }

  std::size_t position_;
  double time_limit_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  pid_t id_ = 0;
  Descriptor reply_pipe_, complaints_;
  std::string reply_;
};

}  // namespace

void run_jobs(const std::string& program, std::span<const std::string> jobs, std::size_t at_once, std::size_t threads,
              const std::function<void(std::size_t, Outcome)>& done) {
  constexpr int kMillisecondsBetweenChecks = 20;
  std::list<Process> running;
  for (std::size_t next = 0; next < jobs.size() || !running.empty();) {
    for (; next < jobs.size() && running.size() < at_once; ++next)
      running.emplace_back(program, jobs[next], threads, next);
    std::vector<pollfd> watched;
    for (const Process& process : running) watched.push_back({process.pipe(), POLLIN, 0});
    poll(watched.data(), watched.size(), kMillisecondsBetweenChecks);
    check_interrupt();
    auto process = running.begin();
    for (const pollfd& pipe : watched) {
      std::optional<Outcome> outcome = process->advance(pipe.revents != 0);
      if (outcome) done(process->position(), std::move(*outcome));
      process = outcome ? running.erase(process) : std::next(process);
    }
  }
}

}  // namespace circlet::gate

#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "frontends/cli/command.h"
#include "gate/worker.h"
#include "runtime/core/limits.h"

namespace {

volatile std::sig_atomic_t interrupted = 0;

[[noreturn]] void leave_at_once(std::string_view message) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(circlet::cli::kNoVerdict);
}

// The first request stops the work at its next step, so that temporary files are removed. A second one, or a step that
// goes on for two more seconds, stops it at once.
void on_interrupt(int /*signal*/) {
  if (interrupted != 0) leave_at_once("error: interrupted\n");
  interrupted = 1;
  alarm(2);
}

void on_bus_error(int /*signal*/) {
  leave_at_once("error: a file was cut short or became unreadable while it was in use\n");
}

void prepare_process() {
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_interrupt);
  std::signal(SIGALRM, on_interrupt);
  std::signal(SIGBUS, on_bus_error);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  circlet::set_interrupt_check([] { return interrupted != 0; });
#ifdef M_MMAP_THRESHOLD
  // Tensors come and go by the thousand; fresh pages for each would cost more than the arithmetic.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

}  // namespace

int main(int argc, char** argv) {
  using namespace circlet::cli;
  prepare_process();
  try {
    if (argc == 3 && std::string_view(argv[1]) == circlet::gate::kWorkerFlag) {
      circlet::gate::serve_job(std::atoll(argv[2]));
      return kDone;
    }
    return dispatch({convert_command(), run_command(), verify_command(), bench_command(), inspect_command(),
                     ops_command(), gate_command(), merge_command()},
                    argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return kNoVerdict;
}

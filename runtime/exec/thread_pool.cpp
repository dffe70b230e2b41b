#include "runtime/exec/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/machine.h"

namespace circlet {
namespace {

// How many forks lie between the first process and this one.
unsigned forks() {
  static unsigned count = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace

// Each worker starts on its own run of the tasks, and then helps with the others'. From one kernel to the next a thread
// so keeps to the same part of the data, which is in its own cache.
struct ThreadPool::Batch {
  static constexpr std::size_t kMostRuns = 32;
  struct alignas(64) Run {
    std::atomic<std::size_t> taken = 0;
  };

  std::size_t tasks, run_count;
  const void* closure;
  Task call;
  std::array<Run, kMostRuns> runs;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;

  void work(std::size_t worker) try {
    for (std::size_t turn = 0; turn < run_count; ++turn) {
      const std::size_t run = (worker + turn) % run_count;
      const std::size_t first = tasks * run / run_count, end = tasks * (run + 1) / run_count;
      for (std::size_t task = first + runs[run].taken++; task < end; task = first + runs[run].taken++) {
        call(closure, task, worker);
      }
    }
  } catch (...) {
    for (Run& run : runs) run.taken = tasks;
    if (!has_failed.exchange(true)) failure = std::current_exception();
  }
};

class ThreadPool::Helpers {
 public:
  explicit Helpers(std::size_t workers) {
    threads_.reserve(workers);
    try {
      for (std::size_t worker = 1; worker < workers; ++worker) threads_.emplace_back([=, this] { help(worker); });
    } catch (const std::system_error&) {  // the system denies another thread, and the rest do its share
    }
  }
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;
  ~Helpers() {
    is_over_ = true;
    ring();
  }

  void work_on(Batch& batch) {
    batch_ = &batch;
    ring();
    batch.work(0);
    batch_ = nullptr;
    while (visitors_ != 0) std::this_thread::yield();
  }

  const unsigned forks_at_start = forks();

 private:
  void ring() {
    ++rings_;
    rings_.notify_all();
  }

  void help(std::size_t worker) {
    // The next kernel usually follows sooner than a sleeping thread wakes.
    constexpr std::chrono::microseconds kAwake(500);
    for (std::uint32_t heard = rings_; !is_over_; heard = rings_) {
      ++visitors_;
      if (Batch* batch = batch_; batch != nullptr && worker < batch->tasks) batch->work(worker);
      --visitors_;
      const auto bedtime = std::chrono::steady_clock::now() + kAwake;
      while (rings_ == heard && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
      rings_.wait(heard);
    }
  }

  std::atomic<Batch*> batch_ = nullptr;
  std::atomic<std::uint32_t> rings_ = 0, visitors_ = 0;
  std::atomic<bool> is_over_ = false;
  std::vector<std::jthread> threads_;
};

ThreadPool::ThreadPool(std::size_t threads) : threads_(threads == 0 ? usable_cores() : threads) {
  constexpr std::size_t kMostThreads = 1024;
  require(threads_ <= kMostThreads, "{} threads were asked for, but at most {} can run", threads_, kMostThreads);
}

ThreadPool::~ThreadPool() { forget_parents_helpers(); }

// After a fork they do not exist, so they can be neither called nor joined.
void ThreadPool::forget_parents_helpers() {
  if (helpers_ && helpers_->forks_at_start != forks()) static_cast<void>(helpers_.release());
}

void ThreadPool::run(std::size_t tasks, const void* closure, Task call) {
  if (threads_ == 1 || tasks <= 1 || is_busy_.exchange(true)) return Parallel::run(tasks, closure, call);
  forget_parents_helpers();
  if (!helpers_) helpers_ = std::make_unique<Helpers>(std::min(threads_, usable_cores()));
  Batch batch{
      .tasks = tasks, .run_count = std::min({threads_, tasks, Batch::kMostRuns}), .closure = closure, .call = call};
  helpers_->work_on(batch);
  is_busy_ = false;
  if (batch.failure) std::rethrow_exception(batch.failure);
}

}  // namespace circlet

#include "runtime/exec/thread_pool.h"

#include <pthreadpool.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <exception>
#include <fstream>
#include <mutex>

#include "runtime/core/error.h"

namespace circlet {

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
  std::atomic<std::size_t> finished = 0;
  std::mutex failure_lock;
  std::exception_ptr failure;

  // The pool hands over a pointer to an atomic, so that ThreadSanitizer sees the ordering that the library keeps.
  static void work(void* published, std::size_t worker) {
    Batch& batch = *static_cast<std::atomic<Batch*>*>(published)->load(std::memory_order_acquire);
    try {
      for (std::size_t turn = 0; turn < batch.run_count; ++turn) {
        const std::size_t run = (worker + turn) % batch.run_count;
        const std::size_t first = batch.tasks * run / batch.run_count, end = batch.tasks * (run + 1) / batch.run_count;
        for (std::size_t task = first + batch.runs[run].taken++; task < end; task = first + batch.runs[run].taken++) {
          batch.call(batch.closure, task, worker);
        }
      }
    } catch (...) {
      for (Run& run : batch.runs) run.taken = batch.tasks;
      const std::lock_guard lock(batch.failure_lock);
      if (!batch.failure) batch.failure = std::current_exception();
    }
    batch.finished.fetch_add(1, std::memory_order_release);
  }
};

std::size_t ThreadPool::usable_cores() {
  cpu_set_t allowed;
  std::int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  // A container's quota: microseconds of processor time in each period, or "max".
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<std::size_t>(std::max<std::int64_t>(cores, 1));
}

ThreadPool::ThreadPool(std::size_t threads) : threads_(threads == 0 ? usable_cores() : threads) {
  constexpr std::size_t kMostThreads = 1024;
  require(threads_ <= kMostThreads, "{} threads were asked for, but at most {} can run", threads_, kMostThreads);
}

ThreadPool::~ThreadPool() { pthreadpool_destroy(pool_); }

void ThreadPool::run(std::size_t tasks, const void* closure, Task call) {
  if (threads_ == 1 || tasks <= 1 || batch_.load(std::memory_order_relaxed) != nullptr) {
    return Parallel::run(tasks, closure, call);
  }
  Batch batch{
      .tasks = tasks, .run_count = std::min({threads_, tasks, Batch::kMostRuns}), .closure = closure, .call = call};
  Batch* idle = nullptr;
  if (!batch_.compare_exchange_strong(idle, &batch)) return Parallel::run(tasks, closure, call);
  if (pool_ == nullptr) pool_ = pthreadpool_create(threads_);  // late, so that small jobs start no thread
  pthreadpool_parallelize_1d(pool_, Batch::work, &batch_, std::min(threads_, tasks), 0);
  batch.finished.load(std::memory_order_acquire);
  batch_ = nullptr;
  if (batch.failure) std::rethrow_exception(batch.failure);
}

}  // namespace circlet

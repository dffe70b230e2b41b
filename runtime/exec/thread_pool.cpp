#include "runtime/exec/thread_pool.h"

#include <pthreadpool.h>
#include <sched.h>

#include <algorithm>
#include <exception>
#include <fstream>
#include <mutex>

#include "runtime/core/error.h"

namespace circlet {

struct ThreadPool::Batch {
  std::size_t tasks;
  const void* closure;
  Task call;
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> finished = 0;
  std::mutex failure_lock;
  std::exception_ptr failure;

  // The pool hands over a pointer to an atomic, so that ThreadSanitizer sees the ordering that the library keeps.
  static void work(void* published, std::size_t worker) {
    Batch& batch = *static_cast<std::atomic<Batch*>*>(published)->load(std::memory_order_acquire);
    try {
      for (std::size_t task = batch.next++; task < batch.tasks; task = batch.next++) {
        batch.call(batch.closure, task, worker);
      }
    } catch (...) {
      batch.next = batch.tasks;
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
  Batch batch{.tasks = tasks, .closure = closure, .call = call};
  Batch* idle = nullptr;
  if (!batch_.compare_exchange_strong(idle, &batch)) return Parallel::run(tasks, closure, call);
  if (pool_ == nullptr) pool_ = pthreadpool_create(threads_);  // late, so that small jobs start no thread
  pthreadpool_parallelize_1d(pool_, Batch::work, &batch_, std::min(threads_, tasks), 0);
  batch.finished.load(std::memory_order_acquire);
  batch_ = nullptr;
  if (batch.failure) std::rethrow_exception(batch.failure);
}

}  // namespace circlet

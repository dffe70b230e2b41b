#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "runtime/core/parallel.h"

namespace circlet {

// The caller works through the tasks, and whichever helpers have a core join in. It never waits for one to arrive.
// No library will do: pthreadpool and OpenMP wait for every thread, so they fail tests/commands/test_threads.py.
class ThreadPool final : public Parallel {
 public:
  // 0 means the cores that this process may use.
  explicit ThreadPool(std::size_t threads = 0);
  ~ThreadPool() override;

  std::size_t workers() const override { return threads_; }

 private:
  struct Batch;
  class Helpers;

  void run(std::size_t tasks, const void* closure, Task call) override;
  void forget_parents_helpers();

  std::size_t threads_;
  std::unique_ptr<Helpers> helpers_;  // made late, so that small jobs start no thread
  std::atomic<bool> is_busy_ = false;
};

}  // namespace circlet

#pragma once

#include <atomic>
#include <cstddef>

#include "runtime/core/parallel.h"

struct pthreadpool;

namespace circlet {

class ThreadPool final : public Parallel {
 public:
  // 0 means the cores that this process may use.
  explicit ThreadPool(std::size_t threads = 0);
  ~ThreadPool() override;

  std::size_t workers() const override { return threads_; }
  static std::size_t usable_cores();

 private:
  struct Batch;

  void run(std::size_t tasks, const void* closure, Task call) override;

  std::size_t threads_;
  pthreadpool* pool_ = nullptr;
  std::atomic<Batch*> batch_ = nullptr;  // the one that is running
};

}  // namespace circlet

#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

namespace circlet {

// Somewhere to run independent tasks. Kernels split work by shape alone, so results never depend on `workers()`.
class Parallel {
 public:
  Parallel() = default;
  Parallel(const Parallel&) = delete;
  Parallel& operator=(const Parallel&) = delete;
  virtual ~Parallel() = default;

  virtual std::size_t workers() const { return 1; }

  // Calls body(task, worker) for each task below `tasks`, and waits. No two calls that run at once share a `worker`.
  // Allocates nothing. The first exception from a task is thrown here. A nested call runs serially, as worker 0.
  template <typename Body>
  void for_each(std::size_t tasks, Body&& body) {
    run(tasks, std::addressof(body), [](const void* closure, std::size_t task, std::size_t worker) {
      (*static_cast<const std::remove_reference_t<Body>*>(closure))(task, worker);
    });
  }

  // Runs everything on the calling thread.
  static Parallel& serial() {
    static Parallel instance;
    return instance;
  }

 protected:
  using Task = void (*)(const void* closure, std::size_t task, std::size_t worker);

  virtual void run(std::size_t tasks, const void* closure, Task call) {
    for (std::size_t task = 0; task < tasks; ++task) call(closure, task, 0);
  }
};

}  // namespace circlet

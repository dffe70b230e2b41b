#pragma once

#include <functional>
#include <span>
#include <string>

#include "gate/report.h"

namespace circlet::gate {

// `circlet --gate-worker THREADS` reads a job from standard input and writes its outcome to standard output.
inline constexpr const char* kWorkerFlag = "--gate-worker";
void serve_job(std::int64_t threads);

// Runs each job in a process of its own, `at_once` at a time, and hands over each outcome with the job's position. A
// crash or a passed time limit is an outcome like any other. No process outlives the call, or the calling thread.
void run_jobs(const std::string& program, std::span<const std::string> jobs, std::size_t at_once, std::size_t threads,
              const std::function<void(std::size_t, Outcome)>& done);

Outcome no_verdict(const std::string& cause);

}  // namespace circlet::gate

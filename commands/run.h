#pragma once

#include <string>
#include <vector>

#include "commands/kernel_set.h"
#include "commands/option.h"
#include "runtime/exec/session.h"
#include "runtime/exec/thread_pool.h"
#include "runtime/io/arrays/arrays.h"

namespace circlet {

struct RunSettings {
  std::string kernels = "fast";
  std::int64_t threads = 0;
  std::shared_ptr<const KernelSet> kernel_set = KernelSet::builtin();
  std::string signature;  // empty for the first

  Options options();
};

Option threads_option(std::int64_t& threads);
std::size_t checked_threads(std::int64_t threads);

// A loaded model, ready to be called again and again. State carries over from call to call.
class Runner {
 public:
  Runner(Model model, const RunSettings& settings);

  std::vector<NamedArray> call(const std::vector<NamedArray>& inputs, std::vector<std::string>& notes);

  const Model& model() const { return model_; }
  Session& session() { return session_; }
  Parallel& pool() { return pool_; }

 private:
  Model model_;
  std::shared_ptr<const KernelSet> kernel_set_;
  ThreadPool pool_;
  Session session_;
};

// Which sample run_file takes, and how it writes the results.
struct RunFiles {
  std::int64_t sample = -1;  // -1: the first, with a note if there are more
  bool raw = false, dequantize = false;
  bool sequence = false;  // run every sample in turn, and stack each output's results along a new first axis

  Options options();
};

// Without `inputs`, runs on the model's own sample inputs. Returns what the user should know.
std::vector<std::string> run_file(const std::string& model, const std::string& inputs, const std::string& output,
                                  const RunSettings& settings, const RunFiles& files = {},
                                  const Progress& progress = {});

}  // namespace circlet

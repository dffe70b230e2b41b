#pragma once

#include <optional>

#include "commands/load.h"
#include "verify/device/device.h"

namespace circlet {

// A runtime behind a command that takes MODEL INPUT_PREFIX OUTPUT_PREFIX, as ONE's circle-interpreter does.
class CommandDevice final : public verify::Device {
 public:
  // `is_only_graph` says that the candidate is its file's only entry point, and so the one that a runner runs.
  CommandDevice(const std::string& command, std::optional<double> seconds, const ModelFile& candidate,
                bool is_only_graph);

  verify::DeviceAnswer run(const verify::DeviceJob& job) override;

  // The file that the runner gets for a job.
  void write_model(const verify::DeviceJob& job, Sink& sink) const;

 private:
  std::string_view extension(const verify::DeviceJob& job) const;
  bool takes_file(const verify::DeviceJob& job) const { return job.is_candidate && is_only_graph_; }
  double time_limit(std::size_t bytes) const;

  std::vector<std::string> words_;
  std::optional<double> seconds_;
  Bytes file_;
  bool is_only_graph_;
  bool has_hung_ = false;
  std::optional<double> slowest_;  // of the starts that have given results
};

// Those of a job's inputs, or of its outputs, that pass through files: all but the state that a runtime keeps.
std::vector<Tensor> inputs_in_files(const verify::DeviceJob& job);
std::vector<Tensor> outputs_in_files(const verify::DeviceJob& job, const std::vector<Tensor>& outputs);

// Throws unless the command's program is there to be started.
void require_program(const std::string& command);

}  // namespace circlet

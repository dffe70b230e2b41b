#pragma once

#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet::verify {

// The candidate or a cut of it, with one call of it. Tensors are stored as their values declare.
struct DeviceJob {
  // Its inputs have fixed sizes. Its states are those that a runtime keeps itself, at any positions.
  Model model;
  std::vector<Shape> sizes;  // by value of the entry graph, as they are in this call
  std::vector<Tensor> inputs, expected;
  bool is_candidate = false;  // all of it, and unchanged
};

struct DeviceAnswer {
  std::vector<Tensor> outputs;  // of the expected types, unless there is trouble
  std::string trouble;          // what the runner did instead: "ends with signal 11"
  bool hung = false;

  bool ran() const { return trouble.empty(); }
};

struct DeviceTrial {
  DeviceJob job;
  DeviceAnswer answer;
};

// A real runtime. Each run is a start of it, which may take seconds.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual DeviceAnswer run(const DeviceJob& job) = 0;  // throws if the runtime cannot be started
};

}  // namespace circlet::verify

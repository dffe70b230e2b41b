#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/exec/schedule.h"
#include "runtime/ir/targets.h"
#include "verify/quantized/accuracy.h"

namespace circlet::verify {

class Device;

// A model with the kernels that run it. Without a planner, the reference kernels stand in for the fast ones.
struct Subject {
  const Model& model;
  const KernelTable& kernels;
  Planner planner;
  Planner lean_planner;  // optional: the same steps in less memory, for a single run
};

// Changes at the model's boundary that the user has declared.
struct BoundaryChanges {
  bool nhwc_inputs = false, nhwc_outputs = false;  // the candidate's tensors of rank 4
  bool fixed_batch = false;                        // the candidate fixes sizes that are dynamic in the source
  std::vector<std::string> kept_outputs;           // the source's, by name or position, in the candidate's order
  std::map<std::string, std::string> renamed;      // the source's name to the candidate's
};

struct Interval {
  double lowest = 0, highest = 0;
};

// The user's inputs for one call of the source.
struct GivenInputs {
  std::string name;
  std::vector<Tensor> tensors;
};

struct Settings {
  std::uint64_t seed = 0;
  // If set, the only inputs that are used: each call starts over, and hands every sample in turn to its argument.
  std::function<void(const std::function<void(const GivenInputs&)>&)> given;
  std::optional<std::vector<Tensor>> device_outputs;  // the candidate's, recorded elsewhere on the first sample
  std::map<std::string, Interval> ranges;             // by input, for the probes
  std::optional<double> atol, rtol;
  std::map<std::string, std::string> waivers;  // source node to reason
  BoundaryChanges boundary;
  bool single_call = false;
  bool sequence = false;  // the given samples are consecutive calls, and none but the first starts from the first state
  std::optional<Target> target;
  bool wants_reproducer = false;
  AccuracyLimits limits;
  Device* device = nullptr;  // a real runtime, on which the candidate is run too
  bool in_float16 = false;   // the candidate is meant for a device that computes in half precision

  Parallel* parallel = &Parallel::serial();
  std::function<void(const std::string& activity, std::size_t done, std::size_t total)> progress;
};

}  // namespace circlet::verify

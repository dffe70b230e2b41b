#pragma once

#include <functional>

#include "runtime/ir/cut.h"
#include "verify/device/device.h"
#include "verify/settings.h"

namespace circlet::verify {

// Some of the candidate's nodes, with the values that they get and the reference's results.
struct Piece {
  DeviceJob job;
  Cut cut;                   // in the candidate
  std::int64_t terms = 1;    // in its longest sum
  bool is_alone = false;     // it is one node, after those that compute its constants
  bool is_injected = false;  // no call of the whole model is known to give it these inputs

  std::size_t node() const { return cut.nodes.back(); }
  const std::string& op() const { return job.model.entry().nodes.back().op; }
  std::size_t bytes() const;  // of its inputs and results
};

// Cuts a candidate into jobs for a runtime. `inputs` are always those of the whole model. All of these throw where the
// reference has no result.
class Jobs {
 public:
  Jobs(const Subject& candidate, Parallel& parallel);

  const Dataflow& flow() const { return flow_; }

  Piece whole(const std::vector<Tensor>& inputs) const;
  // These nodes together. Its results are the model's outputs and what none of them reads, so that it asks of a runtime
  // no more than the whole does.
  Piece part(const std::vector<std::size_t>& nodes, const std::vector<Tensor>& inputs) const;
  // Each node alone, in order.
  void for_each_node(const std::vector<Tensor>& inputs, const std::function<void(Piece)>& use) const;
  // The same nodes, with each element of their floating inputs changed.
  Piece changed(const Piece& piece, const std::function<double(double)>& change) const;

 private:
  Piece make(Cut cut, std::vector<Tensor> entries) const;
  Cut around(const std::vector<std::size_t>& nodes, std::vector<ValueId> results) const;

  const Subject& candidate_;
  const Graph& graph_;
  Parallel& parallel_;
  Dataflow flow_;
  Cutter cutter_;
};

// The pieces side by side in one file, which shares nothing between them, so that one start tries them all.
DeviceJob side_by_side(const std::vector<const Piece*>& pieces);

// A file without operators, whose output is its input. Whatever runs anything runs this.
DeviceJob empty_job();

}  // namespace circlet::verify

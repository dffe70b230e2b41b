#pragma once

#include <memory>
#include <optional>

#include "runtime/exec/execution.h"
#include "verify/origins.h"
#include "verify/settings.h"

namespace circlet::verify {

// One of the two graphs, as the checks see it: in float64, and with quantized values read as the reals they stand for.
class Side {
 public:
  // `original` is the quantized graph of which the model is a float twin.
  Side(const Model& model, const KernelTable& kernels, Parallel& parallel, const Graph* original = nullptr);

  const Model& model() const { return model_; }
  const Graph& graph() const { return model_.entry(); }
  const KernelTable& kernels() const { return kernels_; }
  const Dataflow& flow() const { return flow_; }
  Parallel& parallel() const { return parallel_; }
  const Graph* original() const { return original_; }

  const Node& node(std::size_t position) const { return graph().nodes[position]; }
  Numerics numerics(std::size_t position) const { return kernels_.at(node(position).op).traits.numerics; }
  bool varies(std::size_t position) const;
  // Whether the node's results hold elements of its operands, unchanged.
  bool only_moves(std::size_t position) const;
  Origin origin(std::size_t position) const { return origin_of(node(position)); }
  Origin origin_of_value(ValueId id) const { return origin_of(graph(), flow_, id); }

  Execution start(const std::vector<Tensor>& inputs, Observer* observer = nullptr) const;
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;  // the outputs, as reals
  std::vector<Tensor> finish(Execution& execution) const;

  // Contiguous and wide, and safe from later writes in place.
  Tensor read(ValueId id, const Tensor& held) const;
  Tensor read(const Execution& execution, ValueId id) const { return read(id, execution.value(id)); }
  // Reals as the value would hold them.
  Tensor stored(ValueId id, const Tensor& real) const;

  // The distance between neighbouring values that this one can take, if it lies on a quantized grid; otherwise 0.
  double step(ValueId id) const { return steps_[static_cast<std::size_t>(id)]; }
  // In a twin: the reals that the original's value can hold.
  std::optional<Interval> range(ValueId id) const;

 private:
  const Model& model_;
  const KernelTable& kernels_;
  Parallel& parallel_;
  const Graph* original_;
  Dataflow flow_;
  std::vector<double> steps_;
};

}  // namespace circlet::verify

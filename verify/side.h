#pragma once

#include <memory>
#include <optional>

#include "runtime/exec/execution.h"
#include "runtime/ir/cut.h"
#include "verify/opening.h"
#include "verify/origins.h"
#include "verify/settings.h"

namespace circlet::verify {

// One of the two graphs, as the checks see it: in float64, and with quantized values read as the reals they stand for.
class Side {
 public:
  // `original` is the quantized graph of which the model is a float twin.
  Side(const Model& model, const KernelTable& kernels, Parallel& parallel, const Graph* original = nullptr);
  Side(const OpenedModel& opened, Parallel& parallel, const Graph* original = nullptr);
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side() = default;

  const Model& model() const { return model_; }
  const Graph& graph() const { return model_.entry(); }
  const KernelTable& kernels() const { return kernels_; }
  const Dataflow& flow() const { return flow_; }
  const Cutter& cutter() const { return cutter_; }
  Parallel& parallel() const { return parallel_; }
  const Graph* original() const { return original_; }

  const Node& node(std::size_t position) const { return graph().nodes[position]; }
  const Traits& traits(std::size_t position) const { return *traits_[position]; }
  Numerics numerics(std::size_t position) const { return traits(position).numerics; }
  Form form(std::size_t position) const { return traits(position).form_of(node(position)); }
  bool leaves_open(std::size_t position, Open what) const;
  // Whether the node costs far more than a pass over its operands, as products do.
  bool is_heavy(std::size_t position) const;
  bool varies(std::size_t position) const;
  // Whether the value changes with the inputs' elements, and not just with their sizes.
  bool holds_data(ValueId id) const { return facts_[index(id)].holds_data; }
  bool reads_data(std::size_t position) const;
  // Whether the node looks at the elements of this operand.
  bool reads_elements(std::size_t position, std::size_t slot) const;
  bool is_shaped_by_data(ValueId id) const { return facts_[index(id)].is_shaped_by_data; }
  // Whether the node's results hold elements of its operands, unchanged.
  bool only_moves(std::size_t position) const;
  // Whether its one result holds just the elements of its first operand.
  bool rearranges(std::size_t position) const;
  // The value before any rearrangements.
  ValueId arranged_from(ValueId id) const;

  const OpenedModel* opened() const { return opened_; }
  OpenedModel::Home home(std::size_t position) const {
    return opened_ != nullptr ? opened_->homes[position] : OpenedModel::Home{position};
  }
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
  double step(ValueId id) const { return facts_[index(id)].step; }
  // The reals that a quantized value can hold; in a twin, the original's value.
  std::optional<Interval> range(ValueId id) const;

 private:
  struct Facts {
    double step = 0;
    bool holds_data = false, is_shaped_by_data = false;
  };

  void find_steps();
  void follow_data();

  const Model& model_;
  const KernelTable& kernels_;
  Parallel& parallel_;
  const Graph* original_;
  Dataflow flow_;
  Cutter cutter_;
  const OpenedModel* opened_ = nullptr;
  std::vector<const Traits*> traits_;  // by node
  std::vector<Facts> facts_;           // by value
};

}  // namespace circlet::verify

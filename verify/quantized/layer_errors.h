#pragma once

#include <map>

#include "verify/match/lockstep.h"

namespace circlet::verify {

// Measures what each layer of a quantized candidate loses, one sample at a time. It keeps sums, and no tensor.
class LayerErrors : Observer {
 public:
  // `graphs` holds the candidate's float twin; `candidate` is the model as it is.
  LayerErrors(const Graphs& graphs, const Pairing& pairing, const Subject& candidate, Parallel& parallel);

  // From all of the source's inputs to all of its outputs. Throws SourceFailure.
  std::vector<Tensor> add(const std::vector<Tensor>& inputs);
  std::vector<LayerAccuracy> layers() const;

 private:
  // Of one of the candidate's values.
  struct Sums {
    Power rounding;       // onto its grid
    Power own, gathered;  // against the source's value, where it has one
    double clipped = 0, values = 0;
  };
  // What has been rounded on the way to a value, since the last values that are paired.
  struct Inside {
    bool is_rounded = false;
    double clipped = 0;
    std::string weights;
  };

  void after_node(const Call& call, const Kernel&, std::vector<Tensor>& results) override;
  void count_clipped(ValueId id, const Tensor& exact);
  void add_kernel_error(const Node& node, const Call& call, Tensor& result) const;
  Inside inside(const Node& node, ValueId result, const std::vector<Inside>& earlier) const;
  const Sums& sums(ValueId id) const { return sums_[static_cast<std::size_t>(id)]; }

  const Graphs& graphs_;
  const Pairing& pairing_;
  Side real_;
  KernelTable exact_kernels_;
  std::vector<std::string> approximated_;
  bool source_has_halves_;
  std::vector<Sums> sums_;
};

}  // namespace circlet::verify

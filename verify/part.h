#pragma once

#include <map>
#include <optional>

#include "verify/compare/jitter.h"
#include "verify/side.h"

namespace circlet::verify {

// What becomes of a result that its declared type cannot hold. In float64 it would simply go on.
enum class Overflow {
  Ignored,
  UnknownInHalf,  // NaN, in a half type: what follows depends on which intermediates a runtime keeps wider
  Unknown,        // NaN
  Infinite,       // as on a device, where what is too small also becomes zero
};

struct RunOptions {
  Precision precision = Precision::Float64;
  Overflow overflow = Overflow::Ignored;
  Jitter* jitter = nullptr;
  bool moves_weights = false;  // the jitter also moves each rounded weight, within what its step allows
  const std::map<ValueId, Tensor>* substitutes = nullptr;  // for values of the side, as they are stored
};

// Zeros, or NaN where the type has it, for the results of a node that has none.
std::vector<Tensor> unknown_results(const Graph& graph, const Node& node);

// A cut of one side, ready to run alone on the reference kernels.
class Part final : private Observer {
 public:
  Part(const Side& side, Cut cut);
  static Cut whole(const Side& side);

  const Cut& cut() const { return cut_; }
  // Takes the entries as they are stored, and gives the results as reals.
  std::vector<Tensor> run(const std::vector<Tensor>& entries, const RunOptions& options = {});
  // The same, with nothing if the model has no result.
  std::vector<Tensor> try_run(const std::vector<Tensor>& entries, const RunOptions& options = {});

  std::size_t last_node() const { return cut_.nodes.at(position_); }  // the side's: where a run has failed
  std::int64_t most_terms() const { return most_terms_; }             // in any sum so far
  std::int64_t work() const { return work_; }                         // of the last run, in passes over an element
  // A node that chooses between arms by the data, and has so far always chosen the same.
  std::optional<std::size_t> one_armed_branch() const;
  bool has_rounded_weights() const { return !rounded_.empty(); }

 private:
  std::optional<std::vector<Tensor>> before_node(const Graph& graph, const Node& node, const Kernel& kernel,
                                                 std::vector<Tensor>& inputs) override;
  void after_node(const Call& call, const Kernel& kernel, std::vector<Tensor>& results) override;
  void advance(Execution& execution);
  bool is_constant(const Graph& graph) const;
  const Tensor& moved_weights(ValueId id);

  const Side& side_;
  Cut cut_;
  CutModel own_;
  std::map<ValueId, const Value*> rounded_;             // the weights as their file holds them
  std::map<std::size_t, std::vector<Tensor>> folded_;   // the results of constant nodes, which every run shares
  std::map<ValueId, std::pair<double, Tensor>> moved_;  // each with the rerun that it was made for
  std::map<std::size_t, std::set<bool>> arms_;          // taken, by the side's node
  RunOptions options_;
  std::size_t position_ = 0;
  bool skips_ = false;
  std::int64_t most_terms_ = 1, work_ = 0;
};

}  // namespace circlet::verify

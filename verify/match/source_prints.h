#pragma once

#include <map>
#include <vector>

#include "verify/match/fingerprint.h"
#include "verify/match/frontier.h"

namespace circlet::verify {

// A run of one side that goes on past a node without a result, if that node is from an untaken branch or if it
// `never_fails`. It can take a node's results from another run of the same side.
class Stepper final : private Observer {
 public:
  Stepper(const Side& side, const std::vector<Tensor>& inputs, bool never_fails);

  bool done() const { return execution_.done(); }
  std::size_t advance(const Stepper* same = nullptr);  // returns the node
  Execution& execution() { return execution_; }
  Tensor read(ValueId id) const { return side_.read(execution_, id); }

 private:
  std::optional<std::vector<Tensor>> before_node(const Graph& graph, const Node& node, const Kernel& kernel,
                                                 std::vector<Tensor>& inputs) override;

  const Side& side_;
  bool never_fails_, skips_ = false;
  const Stepper* same_ = nullptr;
  std::size_t position_ = 0;
  Execution execution_;
};

// Whether a cut may begin at this value.
bool can_be_paired(const Side& side, ValueId id);

bool is_half(const Side& side, ValueId id);

// A candidate's tensor, ready to be held against fingerprints.
struct Sought {
  explicit Sought(const Tensor& real);

  Tensor values;
  Moments moments;
};

// What the source computes on one probe: a fingerprint of each tensor, and on request the tensor itself.
class SourcePrints {
 public:
  SourcePrints(const Side& source, std::vector<Tensor> inputs);  // throws SourceFailure

  bool has_size(std::int64_t size) const { return by_magnitude_.contains(size); }
  bool has_halves() const { return has_halves_; }
  const Fingerprint* print(ValueId id) const { return prints_[index(id)] ? &*prints_[index(id)] : nullptr; }
  const std::vector<Tensor>& outputs() const { return outputs_; }
  const std::vector<Layout>& layouts_of(ValueId id);
  std::optional<Resemblance> compare(ValueId id, const Sought& sought, double furthest);
  // A few values of that size, wherever they are, whose magnitude is nearest.
  std::vector<Reachable> nearest(const Sought& sought) const;

  // A second run goes as far as is asked, and keeps each value until one that is made from it is released.
  Tensor tensor(ValueId id);  // undefined once released
  void release(ValueId id);

 private:
  const Side& source_;
  std::vector<Tensor> inputs_, outputs_;
  std::vector<std::optional<Fingerprint>> prints_;
  std::map<std::int64_t, std::multimap<double, ValueId>> by_magnitude_;
  std::map<std::pair<Shape, bool>, std::vector<Layout>> layouts_;
  std::optional<Stepper> second_run_;
  std::map<ValueId, Tensor> kept_;
  std::vector<bool> is_released_;
  bool has_halves_ = false;
};

}  // namespace circlet::verify

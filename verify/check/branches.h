#pragma once

#include <set>
#include <vector>

#include "runtime/exec/execution.h"

namespace circlet::verify {

// A node that leads to a subgraph which has not run.
struct UntakenBranch {
  std::size_t graph = 0, node = 0, subgraph = 0;
  std::size_t depth = 0;  // 0 in the entry graph
};

// Notes which of a model's graphs have run.
class BranchWatch final : public Observer {
 public:
  void before_subgraph(Subgraph subgraph) override { graphs_run_.insert(subgraph.index); }
  const std::set<std::size_t>& graphs_run() const { return graphs_run_; }

 private:
  std::set<std::size_t> graphs_run_{0};
};

// Those in the graphs that ran, less the ones that a constant condition rules out.
std::vector<UntakenBranch> untaken_branches(const Model& model, const std::set<std::size_t>& graphs_run);

// Exchanges the two branches of each `cond` or IF among these at this depth, so that the same inputs take the other
// one. Returns how many there were.
std::size_t exchange_branches(Model& model, const std::vector<UntakenBranch>& untaken, std::size_t depth);

}  // namespace circlet::verify

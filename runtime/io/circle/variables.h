#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/io/circle/circle_file.h"

namespace circlet::circle_io {

struct Variable {
  Keeper keeper = Keeper::ResourceVariable;
  Tensor initial;  // undefined if nothing gives it one
};

// Turns the state that a runtime keeps into inputs and outputs of the graphs. The steps are taken in this order.
class Variables {
 public:
  // Rewrites the file's variable tensors as resource variables, so that each value is made once.
  explicit Variables(CircleFile& file);
  // Runs what CALL_ONCE calls, and removes those nodes. The graphs must be valid.
  void run_initializers(std::vector<Graph>& graphs, CopyBudget& budget, const Evaluator& evaluate);
  // A variable that some entry point assigns becomes a state of each that uses it. The others become constants.
  void make_state(std::vector<Model>& entry_points) const;

 private:
  void rewrite_tensors(Graph& graph, const std::set<ValueId>& tensors);

  std::map<std::string, Variable> by_name_;
};

}  // namespace circlet::circle_io

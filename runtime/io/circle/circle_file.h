#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <vector>

#include "runtime/ir/graph.h"

// A Circle file is a list of graphs, with entry points into it and state that the runtime keeps. A Model is one entry
// point, and a pure function of its inputs and its state. These turn either into the other.
namespace circlet::circle_io {

struct EntryPoint {
  std::size_t graph = 0;
  Signature signature;
  std::vector<State> states;  // those that the caller keeps
};

struct CircleFile {
  Model whole;  // all graphs, in the file's order and as the file has them
  std::vector<EntryPoint> entry_points;
  std::vector<std::set<ValueId>> variable_tensors;  // by graph
};

// Runs a model that has no inputs, and gives its outputs.
using Evaluator = std::function<std::vector<Tensor>(const Model&)>;

// The first entry point, with the others. Graphs that nothing calls follow as entry points without a key, since
// tflite2circle keeps the graphs of signatures and drops the signatures.
Model model_of(CircleFile file, const Evaluator& evaluate);

CircleFile file_of(const Model& model);

// The graphs that a node runs.
std::vector<std::size_t> callees(const Node& node);
void renumber_callees(Graph& graph, const std::function<std::size_t(std::size_t)>& renumbered);
// The graph `entry` and those that it reaches, numbered anew.
std::vector<Graph> graphs_from(const std::vector<Graph>& graphs, std::size_t entry);

// Inlining and entry points copy graphs, so a small file could otherwise ask for a great deal.
class CopyBudget {
 public:
  explicit CopyBudget(const std::vector<Graph>& graphs);
  void spend(const Graph& copied);

 private:
  std::size_t left_;
};

}  // namespace circlet::circle_io

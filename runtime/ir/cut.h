#pragma once

#include <functional>
#include <map>
#include <vector>

#include "runtime/ir/dataflow.h"

namespace circlet {

// The part of a graph that computes some values from others.
struct Cut {
  std::vector<std::size_t> nodes;  // in order
  std::vector<ValueId> entries;    // each as it was when made, before any later write
  std::vector<ValueId> results;
};

// Finds cuts of one graph, which must outlive it.
class Cutter {
 public:
  using IsEntry = std::function<bool(ValueId)>;

  Cutter(const Graph& graph, const Dataflow& flow);

  // What makes `results` as they are once the first `read_after` nodes have run. The search ends at the graph's inputs
  // and wherever `is_entry` holds. A value that is read after a write through an alias comes with that write, and with
  // the views that tie the two together.
  Cut find(std::vector<ValueId> results, std::size_t read_after, const IsEntry& is_entry) const;
  // The same, with every one of `nodes` in it.
  Cut around(const std::vector<std::size_t>& nodes, std::vector<ValueId> results, std::size_t read_after,
             const IsEntry& is_entry) const;

 private:
  const Graph& graph_;
  const Dataflow& flow_;
  std::map<ValueId, std::vector<std::size_t>> writers_;  // by storage, in order
};

// A cut of a model's entry graph as a model of its own, with the entries for inputs and no state.
struct CutModel {
  CutModel(const Model& whole, const Cut& cut);

  Model model;
  std::vector<ValueId> originals;  // by the new graph's value
};

}  // namespace circlet

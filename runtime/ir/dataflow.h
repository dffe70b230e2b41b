#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet {

// The place of a value in a table with an entry for each.
inline std::size_t index(ValueId value) { return static_cast<std::size_t>(value); }

// Who makes and who reads each value of a graph, writes through aliases included. Nodes are positions in Graph::nodes.
class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  std::optional<std::size_t> producer(ValueId value) const;
  // The nodes that name the value as an input, or that read what its producer wrote in place. In order, each once.
  const std::vector<std::size_t>& readers(ValueId value) const { return readers_[index(value)]; }
  // The node's inputs, and the results of earlier in-place nodes that it may see through them.
  const std::vector<ValueId>& sources(std::size_t node) const { return sources_[node]; }

  // The value whose storage this one may share; itself if it has its own.
  ValueId storage_of(ValueId value) const { return storage_[index(value)]; }
  // The last node that may write the value's storage, if any does.
  std::optional<std::size_t> last_writer(ValueId value) const;
  // Whether the value can change with the graph's inputs.
  bool varies(ValueId value) const { return varies_[index(value)]; }

 private:
  std::vector<std::optional<std::size_t>> producers_, last_writers_;
  std::vector<std::vector<std::size_t>> readers_;
  std::vector<std::vector<ValueId>> sources_;
  std::vector<ValueId> storage_;
  std::vector<bool> varies_;
};

}  // namespace circlet

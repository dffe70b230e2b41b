#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/parallel.h"
#include "runtime/ir/graph.h"
#include "runtime/ir/traits.h"

namespace circlet {

// One node with its operands, as a reference kernel sees it.
class Call {
 public:
  using GraphRunner = std::function<std::vector<Tensor>(Subgraph, std::vector<Tensor>)>;

  Call(const Graph& graph, const Node& node, std::vector<Tensor> inputs, Parallel& parallel = Parallel::serial(),
       GraphRunner run_graph = {});

  const Graph& graph() const { return graph_; }
  const Node& node() const { return node_; }
  Parallel& parallel() const { return parallel_; }

  // Operands have any strides, and are wide or not. The accessors throw BadInput for one that is absent.
  const std::vector<Tensor>& inputs() const { return inputs_; }
  bool has_input(std::size_t slot) const { return slot < inputs_.size() && inputs_[slot].defined(); }
  const Tensor& input(std::size_t slot) const;
  const Value& input_value(std::size_t slot) const;
  const Value& output_value(std::size_t slot) const;

  std::vector<Tensor> run_graph(Subgraph subgraph, std::vector<Tensor> inputs) const;

  // How many terms were added up for each result.
  void note_terms(std::int64_t terms) { terms_ = terms; }
  std::int64_t terms() const { return terms_; }

 private:
  const Graph& graph_;
  const Node& node_;
  std::vector<Tensor> inputs_;
  Parallel& parallel_;
  GraphRunner run_graph_;
  std::int64_t terms_ = 1;
};

// What a shape rule knows of an operand. Sizes may be kDynamic; `content` is defined where the values are known.
struct KnownOperand {
  bool present = false;
  TensorType type;
  Tensor content;
};

// What an operator means. `run` checks its operands, derives its own shapes, computes in float64, and returns floating
// results wide and unrounded; the executor rounds them if it is asked to.
struct Kernel {
  using Run = std::function<std::vector<Tensor>(Call&)>;
  // The result types, with kDynamic where a size cannot be known yet. Throws as `run` would on operands that do not
  // fit.
  using ShapeRule = std::function<std::vector<TensorType>(const Graph&, const Node&, std::span<const KnownOperand>)>;

  Traits traits;
  Run run;
  ShapeRule shapes;  // may be empty
};

class KernelTable {
 public:
  void add(std::string op, Kernel kernel);  // replaces an earlier kernel of that name
  const Kernel* find(std::string_view op) const;
  const Kernel& at(std::string_view op) const;  // throws Unsupported
  std::vector<std::string> operators() const;

  // Throws one Unsupported error that lists every node without a kernel, each with its source line.
  void require_all(const Model& model) const;

 private:
  std::map<std::string, Kernel, std::less<>> kernels_;
};

}  // namespace circlet

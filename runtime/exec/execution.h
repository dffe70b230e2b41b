#pragma once

#include <memory>
#include <vector>

#include "runtime/exec/schedule.h"

namespace circlet {

enum class Precision {
  Declared,  // each result is rounded to its declared type
  Float64,   // floating results keep all their bits, but for those of half precision
};

// Watches an execution, and may change the operands and results of reference steps.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // Around each node that runs on its reference kernel, in subgraphs too. Returning results skips the kernel.
  virtual std::optional<std::vector<Tensor>> before_node(const Graph&, const Node&, const Kernel&,
                                                         std::vector<Tensor>& /*inputs*/) {
    return std::nullopt;
  }
  virtual void after_node(const Call&, const Kernel&, std::vector<Tensor>& /*results*/) {}
  virtual void before_subgraph(Subgraph) {}
};

struct ExecutionOptions {
  Precision precision = Precision::Declared;
  Parallel* parallel = &Parallel::serial();
  Observer* observer = nullptr;
};

// A run of one graph, a step at a time. It knows no operator. The model, table and schedule must outlive it.
class Execution {
 public:
  // Without a schedule, every node runs on its reference kernel.
  Execution(const Model& model, const KernelTable& kernels, ExecutionOptions options = {},
            std::shared_ptr<Schedule> schedule = {}, std::size_t graph = 0);

  // Begins a run, with one tensor for each of the graph's inputs. They are never written.
  void start(std::span<const Tensor> inputs);
  bool done() const { return position_ == schedule_->steps.size(); }
  const Step& next_step() const { return schedule_->steps[position_]; }
  // Runs the next step. Its operands and results stay readable until the following call.
  const Step& advance();
  // Runs the remaining steps. A fast kernel's outputs are overwritten by the next run.
  const std::vector<Tensor>& finish();
  const std::vector<Tensor>& run(std::span<const Tensor> inputs);

  // A live value; undefined before it is made and after its last use.
  const Tensor& value(ValueId id) const;
  // Gives a live value other elements of the same shape. Aliases see them too where the graph writes in place.
  void replace(ValueId id, const Tensor& content);

  const Graph& graph() const { return *graph_; }
  const Schedule& schedule() const { return *schedule_; }

 private:
  struct Lifetimes;

  void run_reference(const Node& node);
  void run_fast(Step& step);
  void check_results(const Node& node, const std::vector<Tensor>& results) const;
  std::vector<Tensor> run_subgraph(Subgraph subgraph, std::vector<Tensor> inputs) const;

  const Model* model_;
  const Graph* graph_;
  const KernelTable* kernels_;
  ExecutionOptions options_;
  std::shared_ptr<Schedule> schedule_;
  std::shared_ptr<const Lifetimes> lifetimes_;

  std::size_t position_ = 0;
  std::vector<Tensor> held_;           // by value: inputs and the results of reference steps
  std::vector<const Tensor*> placed_;  // by value: where a fast step left it
  std::vector<const Tensor*> fast_inputs_;
  std::vector<Tensor*> fast_outputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace circlet

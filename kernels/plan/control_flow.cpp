// Circle's IF and WHILE, whose subgraphs get schedules of their own.

#include <algorithm>
#include <cstring>

#include "kernels/plan/circle_node.h"
#include "kernels/plan/emit.h"
#include "kernels/plan/fusion.h"
#include "kernels/plan/launches.h"
#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/exec/execution.h"

namespace circlet::plan {
namespace {

std::size_t subgraph_of(const CircleNode& n, const char* role) { return n.node.attributes.at(role).subgraph().index; }

// A subgraph with several callers stays on the references, so that planning is linear in the size of the file.
std::shared_ptr<const Program> read_callee(const CircleNode& n, const char* role, const std::vector<Facts>& inputs) {
  const Program& caller = n.t.program();
  expect(caller.callers->at(subgraph_of(n, role)) == 1);
  Program callee = read_subgraph(caller, subgraph_of(n, role), inputs);
  fuse(callee);
  return std::make_shared<const Program>(std::move(callee));
}

std::vector<TensorType> result_types(const Program& program) {
  std::vector<TensorType> types;
  for (const ValueId id : program.graph().outputs) {
    expect(program.facts(id).type.has_value());
    types.push_back(*program.facts(id).type);
  }
  return types;
}

bool is_condition(const TensorType& type) { return type.dtype == DType::Bool && element_count(type.shape) == 1; }

Operation with_results(Operation::Work work, const CircleNode& n, const std::vector<TensorType>& types) {
  expect(types.size() == n.node.outputs.size());
  return {.work = std::move(work),
          .operands = n.operands,
          .type = types[0],
          .further_types = {types.begin() + 1, types.end()}};
}

class Callee {
 public:
  Callee(const Program& program, StepBuilder& step)
      : model_(*program.model),
        kernels_(*program.kernels),
        graph_(program.graph_index),
        schedule_(std::make_shared<Schedule>(emit(program, step.parallel()))) {
    for (const Step& inner : schedule_->steps)
      step.step().error_factor = std::max(step.step().error_factor, inner.error_factor);
  }

  // The results last until the next call.
  const std::vector<Tensor>& call(std::span<const Tensor> inputs, Parallel& parallel) {
    if (std::exchange(parallel_, &parallel) != &parallel)
      execution_.emplace(model_, kernels_, ExecutionOptions{.parallel = &parallel}, schedule_, graph_);
    return execution_->run(inputs);
  }

 private:
  const Model& model_;
  const KernelTable& kernels_;
  std::size_t graph_;
  std::shared_ptr<Schedule> schedule_;
  Parallel* parallel_ = nullptr;
  std::optional<Execution> execution_;
};

// Hands a step's operands to its subgraphs as tensors, and takes their results back.
class Ports {
 public:
  explicit Ports(StepBuilder& step) : results_{step.result().start()} {
    for (const ValueId id : step.operation().operands) {
      constants_.push_back(step.program().facts(id).content);
      slots_.push_back(constants_.back().defined() ? 0 : step.input_slot(id));
    }
    for (std::size_t i = 0; i < step.operation().further_types.size(); ++i) results_.push_back(step.further_result(i));
  }

  std::vector<Tensor> operands(const Frame& f) const {
    std::vector<Tensor> all = constants_;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!all[i].defined()) all[i] = *f.call.inputs[slots_[i]];
    }
    return all;
  }

  void write(const std::vector<Tensor>& results, const Frame& f) const {
    for (std::size_t i = 0; i < results_.size(); ++i) {
      auto* to = f.at<std::byte>(results_[i]);
      if (to == nullptr) continue;
      const Tensor plain = results[i].narrowed();
      std::memcpy(to, plain.bytes().data(), plain.bytes().size());
    }
  }

 private:
  std::vector<Tensor> constants_;
  std::vector<std::size_t> slots_;
  std::vector<Address> results_;
};

// An iteration reads one copy of what is carried, and its results go to the other.
struct Iterations {
  std::vector<Tensor> run(std::vector<Tensor> carried, Parallel& parallel) {
    for (std::uint64_t done = 0; condition.call(carried, parallel)[0].at(0).as_bool(); ++done) {
      if (done == limits().loop_iterations) {
        throw Error(ErrorKind::Limit, fmt::format("the loop has not ended after {} iterations", done),
                    "Raise the limit with --max-loop-iterations.");
      }
      check_interrupt();
      const std::vector<Tensor>& results = body.call(carried, parallel);
      for (std::size_t i = 0; i < carried.size(); ++i) {
        if (graph.outputs[i] == graph.inputs[i]) continue;
        Tensor& copy = copies[2 * i + done % 2];
        if (!copy.defined()) copy = Tensor::uninitialized(results[i].dtype(), results[i].shape());
        copy.assign(results[i]);
        carried[i] = copy;
      }
    }
    return carried;
  }

  Callee condition, body;
  const Graph& graph;  // The body's.
  std::vector<Tensor> copies = std::vector<Tensor>(2 * graph.inputs.size());
};

}  // namespace

Operation branch(const CircleNode& n) {
  expect(is_condition(n.t.type(n[0])));
  std::vector<Facts> inputs;
  for (std::size_t i = 1; i < n.operands.size(); ++i)
    inputs.push_back({n.t.type(n[i]), n.t.program().facts(n[i]).content});
  const Branch work{read_callee(n, "then_subgraph_index", inputs), read_callee(n, "else_subgraph_index", inputs)};
  expect(result_types(*work.chosen) == result_types(*work.otherwise));
  return with_results(work, n, result_types(*work.chosen));
}

Operation loop(const CircleNode& n) {
  const Graph& body = n.t.program().model->graphs.at(subgraph_of(n, "body_subgraph_index"));
  expect(body.inputs.size() == n.operands.size() && body.outputs.size() == n.operands.size());
  std::vector<Facts> inputs;
  std::vector<TensorType> types;
  for (std::size_t i = 0; i < n.operands.size(); ++i) {
    // A constant that the body hands on is the same in every iteration, so weights that travel can be packed.
    const bool stays = body.outputs[i] == body.inputs[i];
    inputs.push_back({types.emplace_back(n.t.type(n[i])), stays ? n.t.program().facts(n[i]).content : Tensor()});
  }
  const Loop work{read_callee(n, "cond_subgraph_index", inputs), read_callee(n, "body_subgraph_index", inputs)};
  const std::vector<TensorType> verdict = result_types(*work.condition);
  expect(verdict.size() == 1 && is_condition(verdict[0]) && result_types(*work.body) == types);
  return with_results(work, n, types);
}

void add_launches(const Branch& branch, StepBuilder& step) {
  step.launch([ports = Ports(step), chosen = std::make_shared<Callee>(*branch.chosen, step),
               otherwise = std::make_shared<Callee>(*branch.otherwise, step)](const Frame& f) {
    const std::vector<Tensor> operands = ports.operands(f);
    Callee& callee = operands[0].at(0).as_bool() ? *chosen : *otherwise;
    ports.write(callee.call(std::span(operands).subspan(1), f.parallel), f);
  });
  step.describe("branch");
}

void add_launches(const Loop& loop, StepBuilder& step) {
  const auto iterations =
      std::make_shared<Iterations>(Iterations{{*loop.condition, step}, {*loop.body, step}, loop.body->graph()});
  step.launch([ports = Ports(step), iterations](const Frame& f) {
    ports.write(iterations->run(ports.operands(f), f.parallel), f);
  });
  step.describe("loop");
}

}  // namespace circlet::plan

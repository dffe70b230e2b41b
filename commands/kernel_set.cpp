#include "commands/kernel_set.h"

#include <algorithm>

#include "kernels/plan/planner.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

// The model with the tuned operators renamed, so that the planner neither takes them nor fuses across them.
struct Disguise {
  Model model;
  KernelTable kernels;
};

void make_fast(Step& step, const Graph& graph, const Node& node, const Kernel::Run& run) {
  if (!node.writes.empty()) fail(ErrorKind::Unsupported, "{} writes in place, so it takes no kernel of yours", node.op);
  step.kernel = KernelSet::kUserKernelName;
  step.inputs = node.inputs;
  step.outputs = node.outputs;
  step.results.resize(node.outputs.size());
  step.fast = [&graph, &node, run](const FastCall& fast) {
    std::vector<Tensor> operands;
    for (const Tensor* operand : fast.inputs) operands.push_back(operand != nullptr ? *operand : Tensor());
    Call call(graph, node, std::move(operands), fast.parallel);
    const std::vector<Tensor> results = as_declared(call, run(call), true);
    for (std::size_t i = 0; i < results.size(); ++i) *fast.outputs[i] = results[i];
  };
}

Schedule plan_around(const std::map<std::string, Kernel::Run>& tuned, const Model& model, const KernelTable& kernels,
                     std::span<const TensorType> inputs, Parallel& parallel) {
  const auto disguise = std::make_shared<Disguise>(Disguise{model, kernels});
  for (Node& node : disguise->model.entry().nodes) {
    if (!tuned.contains(node.op)) continue;
    disguise->kernels.add("user:" + node.op, kernels.at(node.op));
    node.op = "user:" + node.op;
  }
  Schedule schedule = plan_fast(disguise->model, disguise->kernels, inputs, parallel);
  for (Step& step : schedule.steps) {
    if (step.fast) {
      // The planner's steps may point into the copy.
      step.fast = [disguise, run = std::move(step.fast)](const FastCall& call) { run(call); };
    } else if (const Node& node = model.entry().nodes[step.nodes.front()]; tuned.contains(node.op)) {
      make_fast(step, model.entry(), node, tuned.at(node.op));
    }
  }
  return schedule;
}

}  // namespace

std::shared_ptr<const KernelSet> KernelSet::builtin() {
  static const auto instance = std::make_shared<const KernelSet>();
  return instance;
}

// No two dialects share an operator's name, so a user's operator is added to all.
void KernelSet::add_reference(const std::string& op, Kernel::Run run) {
  for (const DialectRow& row : dialects())
    require(row.references().find(op) == nullptr, "{} has a reference already, which cannot be replaced", op);
  const Kernel kernel{.run = [run = std::move(run)](Call& call) { return as_declared(call, run(call), false); }};
  for (const DialectRow& row : dialects())
    extended_.try_emplace(row.dialect, row.references()).first->second.add(op, kernel);
}

void KernelSet::add_tuned(const std::string& op, Kernel::Run run) {
  const auto knows = [&](const DialectRow& row) { return references(row.dialect).find(op) != nullptr; };
  if (std::none_of(dialects().begin(), dialects().end(), knows)) {
    throw Error(ErrorKind::Unsupported, fmt::format("{} has no reference to check a kernel against", op),
                "`circlet ops` lists the operators. For another one, add its reference first.");
  }
  tuned_[op] = std::move(run);
}

const KernelTable& KernelSet::references(Dialect dialect) const {
  return extended_.empty() ? reference_kernels(dialect) : extended_.at(dialect);
}

Planner KernelSet::planner() const {
  if (tuned_.empty()) return plan_fast;
  return [tuned = tuned_](const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                          Parallel& parallel) { return plan_around(tuned, model, kernels, inputs, parallel); };
}

Planner KernelSet::lean_planner() const { return tuned_.empty() ? plan_lean : Planner(); }

std::vector<Tensor> as_declared(const Call& call, std::vector<Tensor> results, bool rounds) {
  const std::string& op = call.node().op;
  if (results.size() != call.node().outputs.size()) {
    fail(ErrorKind::Unsupported, "your kernel for {} gives {} results, but the node has {}", op, results.size(),
         call.node().outputs.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const TensorType& declared = call.output_value(i).type;
    const Tensor& given = results[i];
    if (!declared.admits({declared.dtype, given.shape()}) ||
        is_floating(given.dtype()) != is_floating(declared.dtype)) {
      fail(ErrorKind::Unsupported, "your kernel for {} gives {}, but the node's result is {}", op, given.type().text(),
           declared.text());
    }
    const auto aliases = [&](const Tensor& operand) { return operand.shares_storage_with(given); };
    if (rounds && given.dtype() == declared.dtype && given.is_contiguous() && given.stored_as() == given.dtype() &&
        std::none_of(call.inputs().begin(), call.inputs().end(), aliases)) {
      continue;
    }
    Tensor result = rounds ? Tensor::uninitialized(declared.dtype, given.shape())
                           : Tensor::wide_uninitialized(declared.dtype, given.shape());
    result.assign(given);
    results[i] = std::move(result);
  }
  return results;
}

}  // namespace circlet

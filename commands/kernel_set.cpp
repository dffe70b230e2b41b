#include "commands/kernel_set.h"

#include <algorithm>

#include "kernels/plan/planner.h"
#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/circle/circle_reference.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

// ATen's names have dots, as in "mylib.swish.default". Circle's are "GELU" or "CUSTOM:name".
Dialect dialect_of(const std::string& op) {
  return op.find('.') != std::string::npos && !op.starts_with("CUSTOM:") ? Dialect::Aten : Dialect::Circle;
}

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

const KernelTable& reference_kernels(Dialect dialect) {
  return dialect == Dialect::Aten ? aten_reference() : circle_reference();
}

std::shared_ptr<const KernelSet> KernelSet::builtin() {
  static const auto instance = std::make_shared<const KernelSet>();
  return instance;
}

void KernelSet::add_reference(const std::string& op, Kernel::Run run) {
  const Dialect dialect = dialect_of(op);
  require(reference_kernels(dialect).find(op) == nullptr, "{} has a reference already, which cannot be replaced", op);
  std::optional<KernelTable>& table = dialect == Dialect::Aten ? aten_ : circle_;
  if (!table) table = reference_kernels(dialect);
  table->add(op, {.run = [run = std::move(run)](Call& call) { return as_declared(call, run(call), false); }});
}

void KernelSet::add_tuned(const std::string& op, Kernel::Run run) {
  if (references(dialect_of(op)).find(op) == nullptr) {
    throw Error(ErrorKind::Unsupported, fmt::format("{} has no reference to check a kernel against", op),
                "`circlet ops` lists the operators. For another one, add its reference first.");
  }
  tuned_[op] = std::move(run);
}

const KernelTable& KernelSet::references(Dialect dialect) const {
  const std::optional<KernelTable>& table = dialect == Dialect::Aten ? aten_ : circle_;
  return table ? *table : reference_kernels(dialect);
}

Planner KernelSet::planner() const {
  if (tuned_.empty()) return plan_fast;
  return [tuned = tuned_](const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                          Parallel& parallel) { return plan_around(tuned, model, kernels, inputs, parallel); };
}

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

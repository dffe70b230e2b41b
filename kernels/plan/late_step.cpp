#include "kernels/plan/late_step.h"

#include <algorithm>

#include "kernels/plan/emit.h"
#include "runtime/ir/quantization.h"

namespace circlet::plan {
namespace {

// An operand of so few integers may be a list of sizes, which the plan has to know.
constexpr std::int64_t kLongestList = 16;

Cut cut_around(const Graph& graph, std::size_t position) {
  const Node& node = graph.nodes[position];
  Cut cut{.nodes = {position}, .results = node.outputs};
  for (const ValueId id : node.inputs) {
    if (id != kNoValue && !graph.value(id).is_constant() && std::count(cut.entries.begin(), cut.entries.end(), id) == 0)
      cut.entries.push_back(id);
  }
  return cut;
}

}  // namespace

bool LateStep::suits(const Program& program, const InPlaceHazards& hazards, const Node& node) {
  if (program.graph_index != 0 || node.outputs.size() != 1 || !node.writes.empty() || node.aliases ||
      calls_a_graph(node))
    return false;
  const auto is_shared = [&](ValueId id) {
    return id != kNoValue && (hazards.is_written(id) || hazards.needs_reference(id));
  };
  const auto is_unsized = [&](ValueId id) { return id != kNoValue && !program.facts(id).type; };
  const Value& result = program.graph().value(node.outputs[0]);
  return (is_unsized(node.outputs[0]) || std::any_of(node.inputs.begin(), node.inputs.end(), is_unsized)) &&
         (is_floating(result.type.dtype) || is_quantized(result)) && !is_shared(node.outputs[0]) &&
         std::none_of(node.inputs.begin(), node.inputs.end(), is_shared);
}

LateStep::LateStep(const Program& program, std::size_t position)
    : cut_(cut_around(program.graph(), position)), alone_(*program.model, cut_), kernels_(*program.kernels) {
  for (const ValueId id : cut_.entries) is_fixed_.push_back(facts_.emplace_back(program.facts(id)).content.defined());
}

bool LateStep::is_planned_for(std::span<const Tensor> operands) const {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Facts& facts = facts_[i];
    if (is_fixed_[i]) continue;
    if (facts.type != operands[i].type() ||
        (facts.content.defined() && !std::ranges::equal(facts.content.bytes(), operands[i].bytes())))
      return false;
  }
  return true;
}

void LateStep::plan(std::span<const Tensor> operands, Parallel& parallel) {
  parallel_ = nullptr;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const DType dtype = operands[i].dtype();
    const bool is_list = (dtype == DType::Int32 || dtype == DType::Int64) && operands[i].size() <= kLongestList;
    if (is_fixed_[i]) continue;
    facts_[i].type = operands[i].type();
    facts_[i].content = is_list ? operands[i].clone() : Tensor();
  }
  const Program program = read_subgraph({.model = &alone_.model, .kernels = &kernels_}, 0, facts_);
  const bool is_tuned = program.operations.front().as<Reference>() == nullptr;
  execution_.emplace(alone_.model, kernels_, ExecutionOptions{.parallel = &parallel},
                     is_tuned ? std::make_shared<Schedule>(emit(program, parallel)) : nullptr);
  parallel_ = &parallel;
}

void LateStep::run(const FastCall& call, Step& step) {
  std::vector<Tensor> operands;
  for (const Tensor* operand : call.inputs) operands.push_back(*operand);
  if (parallel_ != &call.parallel || !is_planned_for(operands)) plan(operands, call.parallel);
  execution_->start(operands);
  const Step& inner = execution_->advance();
  step.kernel = inner.fast ? inner.kernel : "reference";
  step.flops = inner.flops;
  step.error_factor = inner.error_factor;
  const Tensor result = execution_->finish()[0].narrowed();
  const auto is_viewed = [&](const Tensor& operand) { return result.shares_storage_with(operand); };
  *call.outputs[0] = std::any_of(operands.begin(), operands.end(), is_viewed) ? result.clone() : result;
}

}  // namespace circlet::plan

#include "runtime/exec/replanner.h"

#include "runtime/core/error.h"

namespace circlet {

Execution& Replanner::start(const std::vector<Tensor>& graph_inputs) {
  std::vector<TensorType> types;
  types.reserve(graph_inputs.size());
  for (const Tensor& input : graph_inputs) types.push_back(input.type());
  if (!execution_ || (planner_ && types != planned_for_)) {
    execution_.reset();  // first, so that two sets of packed weights never coexist
    std::shared_ptr<Schedule> schedule;
    if (planner_) {
      schedule = in_file(model_.path, [&] {
        return std::make_shared<Schedule>(planner_(model_, kernels_, types, *options_.parallel));
      });
    }
    execution_.emplace(model_, kernels_, options_, std::move(schedule));
    planned_for_ = std::move(types);
  }
  execution_->start(graph_inputs);
  return *execution_;
}

}  // namespace circlet

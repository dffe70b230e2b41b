#include "kernels/plan/launches.h"

namespace circlet::plan {
namespace {

// A kernel updates a state where its result belongs.
Address state_at(StepBuilder& step, Address place, std::size_t slot) {
  const Array first = step.operand(slot);
  const Array state = place.block == Address::kNowhere
                          ? step.temporary(first.layout.shape, first.width)
                          : Array{place.block, Layout::dense(first.layout.shape), first.width};
  step.copy(first, state);
  return state.start();
}

}  // namespace

void add_launches(const Recur& recur, StepBuilder& step) {
  const fast::Recurrence::Layer& layer = recur.layer;
  const auto weights = [&](std::size_t slot) {
    return step.program().facts(step.operation().operands[slot]).content.values<float>().data();
  };
  const bool is_lstm = layer.cell == fast::Recurrence::Cell::kLstm;
  const Address hidden = state_at(step, is_lstm ? step.further_result(0) : step.result().start(), 5);
  const Address memory = is_lstm ? state_at(step, step.further_result(1), 6) : Address();
  step.launch([=, kernel = fast::Recurrence(layer, weights(1), weights(2), step.weights()), in = step.dense_operand(0),
               input_bias = step.dense_operand(3), state_bias = step.dense_operand(4),
               sequence = is_lstm ? step.result().start() : Address()](const Frame& f) {
    kernel.run({f.at(in), f.at(input_bias), f.at(state_bias), f.at(hidden), f.at(memory), f.at(sequence)}, f.scratch,
               f.parallel);
  });
  step.describe(is_lstm ? "lstm" : "gru", 2.0 * static_cast<double>(layer.steps * layer.batches * layer.width() *
                                                                    (layer.features + layer.units)));
}

void add_launches(const RecurInGeneral& recur, StepBuilder& step) {
  const fast::GeneralLstm::Layer& layer = recur.layer;
  const Address output = state_at(step, step.further_result(0), 1), memory = state_at(step, step.further_result(1), 2);
  step.launch([=, kernel = fast::GeneralLstm(layer, step.weights()), in = step.dense_operand(0),
               sequence = step.result().start()](const Frame& f) {
    kernel.run(f.at<std::byte>(in), f.at<std::byte>(output), f.at<std::byte>(memory), f.at<std::byte>(sequence),
               f.scratch, f.parallel);
  });
  const std::size_t weights =
      layer.of_input.counts.size() + layer.of_state.counts.size() + layer.projection.counts.size();
  step.describe("general_lstm", 2.0 * static_cast<double>(layer.steps * layer.batches) * static_cast<double>(weights));
}

void add_launches(const FilterInTime& filter, StepBuilder& step) {
  const fast::Svdf::Layer& layer = filter.layer;
  const Address memory = state_at(step, step.further_result(0), 1);
  step.launch([=, kernel = fast::Svdf(layer, step.weights()), in = step.dense_operand(0),
               out = step.result().start()](const Frame& f) {
    kernel.run(f.at<std::byte>(in), f.at<std::byte>(memory), f.at<std::byte>(out), f.scratch, f.parallel);
  });
  const std::size_t weights = layer.of_input.counts.size() + layer.of_time.counts.size();
  step.describe("svdf", 2.0 * static_cast<double>(layer.batches) * static_cast<double>(weights));
}

}  // namespace circlet::plan

#include "bench/kernels/case.h"

#include <benchmark/benchmark.h>

#include <cstring>
#include <random>

#include "kernels/plan/planner.h"
#include "kernels/reference/circle/circle_reference.h"
#include "runtime/exec/session.h"

namespace circlet::bench {
namespace {

Model model_of(const Case& one) {
  Model model{.graphs = {{}}};
  Graph& graph = model.entry();
  Node node{.op = one.op, .attributes = one.options};
  std::vector<KnownOperand> known;
  for (const Tensor& input : one.inputs) graph.inputs.push_back(graph.add_value({"input", input.type()}));
  for (const Tensor& constant : one.constants) graph.add_value({"constant", constant.type(), constant});
  for (const Value& value : graph.values) {
    node.inputs.push_back(static_cast<ValueId>(known.size()));
    known.push_back({true, value.type, value.constant});
  }
  graph.outputs =
      node.outputs = {graph.add_value({"result", circle_reference().at(one.op).shapes(graph, node, known)[0]})};
  graph.nodes = {node};
  return model;
}

Tensor result_of(const Model& model) {
  return Tensor::zeros(DType::Float32, model.entry().value(model.entry().outputs[0]).type.shape);
}

void count_bytes(benchmark::State& state, const Tensor& result) {
  state.SetBytesProcessed(state.iterations() * std::ssize(result.bytes()));
}

void time_session(benchmark::State& state, const Case& one, const Planner& planner) {
  const Model model = model_of(one);
  Session session(model, circle_reference(), planner);
  Execution& execution = session.start(one.inputs);
  execution.finish();
  while (state.KeepRunning()) execution.run(one.inputs);
  count_bytes(state, result_of(model));
  const Step& step = execution.schedule().steps[0];
  state.SetLabel(step.kernel);
  if (step.flops > 0) state.counters["FLOP"] = {step.flops, benchmark::Counter::kIsIterationInvariantRate};
}

void time_eigen(benchmark::State& state, const Case& one) {
  std::vector<Tensor> operands = one.inputs;
  operands.insert(operands.end(), one.constants.begin(), one.constants.end());
  Tensor result = result_of(model_of(one));
  while (state.KeepRunning()) {
    one.eigen(operands, result.mutable_values<float>().data());
    benchmark::ClobberMemory();
  }
  count_bytes(state, result);
}

void time_memcpy(benchmark::State& state, const Case& one) {
  Tensor target = result_of(model_of(one));
  const Tensor source = noise(target.shape());
  while (state.KeepRunning()) {
    std::memcpy(target.mutable_bytes().data(), source.bytes().data(), source.bytes().size());
    benchmark::ClobberMemory();
  }
  count_bytes(state, target);
}

}  // namespace

Tensor noise(const Shape& shape) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  Tensor tensor = Tensor::uninitialized(DType::Float32, shape);
  for (float& element : tensor.mutable_values<float>()) element = normal(random);
  return tensor;
}

Tensor indices(std::int64_t count, std::int64_t size) {
  std::mt19937 random(2);
  Tensor tensor = Tensor::uninitialized(DType::Int64, {count});
  for (std::int64_t& index : tensor.mutable_values<std::int64_t>()) index = static_cast<std::int64_t>(random()) % size;
  return tensor;
}

void add_case(const std::string& name, const std::function<Case()>& make, bool has_eigen) {
  const auto add = [&](const char* rival, auto time) {
    benchmark::RegisterBenchmark((name + "/" + rival).c_str(), [=](benchmark::State& state) {
      time(state, make());
    })->Unit(benchmark::kMicrosecond);
  };
  add("fast", [](benchmark::State& state, const Case& one) { time_session(state, one, plan_fast); });
  add("reference", [](benchmark::State& state, const Case& one) { time_session(state, one, {}); });
  if (has_eigen) add("eigen", time_eigen);
  add("memcpy", time_memcpy);
}

}  // namespace circlet::bench

#include "tests/kernels/plan/sketch.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/fast/isa.h"
#include "kernels/plan/planner.h"
#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/circle/circle_reference.h"
#include "runtime/core/files.h"
#include "runtime/exec/session.h"
#include "runtime/exec/thread_pool.h"

namespace circlet {
namespace {

// `verify` runs a step's nodes on their references, from the step's inputs and the graph's constants alone.
void expect_self_contained(const Graph& graph, const Step& step) {
  std::set<ValueId> known(step.inputs.begin(), step.inputs.end());
  for (const std::size_t position : step.nodes) {
    for (const ValueId id : graph.nodes[position].inputs) {
      EXPECT_TRUE(id == kNoValue || known.contains(id) || graph.value(id).is_constant()) << graph.nodes[position].op;
    }
    known.insert(graph.nodes[position].outputs.begin(), graph.nodes[position].outputs.end());
  }
  for (const ValueId id : step.outputs) EXPECT_TRUE(known.contains(id));
}

}  // namespace

const KernelTable& reference_for(const Model& model) {
  return model.dialect == Dialect::Aten ? aten_reference() : circle_reference();
}

void expect_near(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.type().text(), expected.type().text());
  if (Bytes{actual.bytes()}.text() == Bytes{expected.bytes()}.text()) return;
  ASSERT_TRUE(is_floating(expected.dtype())) << "integers differ";
  const std::vector<double> got = actual.to_reals();
  const std::vector<double> wanted = expected.to_reals();
  double largest = 0.1;
  for (const double value : wanted) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    ASSERT_NEAR(got[i], wanted[i], 256 * unit_roundoff(expected.dtype()) * largest) << "element " << i;
  }
}

std::string expect_fast_matches_reference(const Model& model, const std::vector<Tensor>& inputs) {
  static ThreadPool pool(2);
  const std::vector<Tensor> expected = Session(model, reference_for(model)).call(inputs);
  std::string kernels;
  for (const fast::Isa isa : fast::supported_isas()) {
    SCOPED_TRACE(fast::isa_name(isa));
    fast::use_isa(isa);
    Session session(model, reference_for(model), plan_fast);
    const std::vector<Tensor> first = session.call(inputs);
    session.reset_state();
    const std::vector<Tensor> second = session.call(inputs);
    const std::vector<Tensor> shared =
        Session(model, reference_for(model), plan_lean, {.parallel = &pool}).call(inputs);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      expect_near(first[i], expected[i]);
      EXPECT_TRUE(Bytes{second[i].bytes()}.text() == Bytes{first[i].bytes()}.text()) << "a second run differs";
      EXPECT_TRUE(Bytes{shared[i].bytes()}.text() == Bytes{first[i].bytes()}.text())
          << "two threads that pack as they go differ from one";
    }
    kernels.clear();
    for (const Step& step : session.start(inputs).schedule().steps) {
      if (step.fast) expect_self_contained(model.entry(), step);
      kernels += (kernels.empty() ? "" : " ") + (step.fast ? step.kernel : "reference");
    }
  }
  return kernels;
}

Sketch::Sketch(unsigned variant)
    : seed_(static_cast<unsigned>(GTEST_FLAG_GET(random_seed))), random_(seed_ * 7919 + variant) {
  model.graphs.emplace_back();
}

std::int64_t Sketch::between(std::int64_t low, std::int64_t high) {
  return std::uniform_int_distribution(low, high)(random_);
}

Tensor Sketch::noise(const Shape& shape, DType dtype) {
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  const std::int64_t low = std::max<std::int64_t>(lowest_integer(is_floating(dtype) ? DType::Int16 : dtype), -32768);
  const std::int64_t high = std::min<std::int64_t>(highest_integer(is_floating(dtype) ? DType::Int16 : dtype), 32767);
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const std::int64_t drawn = low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
    tensor.set(i, is_floating(dtype) ? Scalar::real(static_cast<double>(drawn) / 30000) : Scalar::integer(drawn));
  }
  return tensor;
}

ValueId Sketch::input(const Tensor& content) {
  inputs.push_back(content);
  return model.entry().inputs.emplace_back(model.entry().add_value({"input", content.type()}));
}

ValueId Sketch::constant(const Tensor& content) {
  return model.entry().add_value({"constant", content.type(), content});
}

ValueId Sketch::quantized(ValueId id, const Quantization& quantization) {
  model.entry().value(id).quantization = quantization;
  return id;
}

ValueId Sketch::add(const std::string& op, const std::vector<ValueId>& operands, const Attributes& options,
                    const Value& result) {
  Graph& graph = model.entry();
  const ValueId id = graph.add_value(result);
  graph.nodes.push_back({op + std::to_string(graph.nodes.size()), op, operands, {id}, options});
  std::vector<KnownOperand> known;
  for (const ValueId operand : operands) {
    known.push_back(operand == kNoValue ? KnownOperand{}
                                        : KnownOperand{true, graph.value(operand).type, graph.value(operand).constant});
  }
  graph.value(id).type = circle_reference().at(op).shapes(graph, graph.nodes.back(), known).at(0);
  return id;
}

std::vector<ValueId> Sketch::add_all(const std::string& op, const std::vector<ValueId>& operands,
                                     const Attributes& options, const std::vector<TensorType>& types) {
  Graph& graph = model.entry();
  std::vector<ValueId> ids;
  for (const TensorType& type : types) ids.push_back(graph.add_value({"result", type}));
  graph.nodes.push_back({op + std::to_string(graph.nodes.size()), op, operands, ids, options});
  return ids;
}

void Sketch::keep(ValueId input, ValueId result) {
  const Graph& graph = model.entry();
  const auto position =
      static_cast<std::size_t>(std::find(graph.inputs.begin(), graph.inputs.end(), input) - graph.inputs.begin());
  const auto given = inputs.begin() + static_cast<std::ptrdiff_t>(position - model.states.size());
  model.states.push_back({"state", position, graph.outputs.size(), *given});
  inputs.erase(given);
  output(result);
}

std::string Sketch::check() {
  SCOPED_TRACE("--gtest_random_seed=" + std::to_string(seed_));
  if (model.entry().outputs.empty()) output(model.entry().nodes.back().outputs[0]);
  return expect_fast_matches_reference(model, inputs);
}

}  // namespace circlet

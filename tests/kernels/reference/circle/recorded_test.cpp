#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "kernels/reference/circle/circle_reference.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "runtime/io/circle/circle_reader.h"
#include "runtime/io/circle/circle_writer.h"
#include "runtime/ir/target_check.h"
#include "tests/support/litert_files.h"
#include "tests/support/recorded_cases.h"

namespace circlet {
namespace {

// Integers have the same bits. Only int16 GELU goes through float, as on ONE's runtimes, where LiteRT has a table.
double allowed_difference(const Graph& graph, const Tensor& expected, double value) {
  if (is_floating(expected.dtype())) {
    return expected.dtype() == DType::Float16 ? 1e-3 + 2e-3 * std::fabs(value) : 2e-6 + 4e-6 * std::fabs(value);
  }
  return graph.nodes[0].op == "GELU" && expected.dtype() == DType::Int16 ? 8 : 0;
}

void expect_recorded_results(const Recorded& recorded, const Model& model) {
  try {
    const std::vector<Tensor> results = Session(model, circle_reference()).call(recorded.inputs);
    ASSERT_EQ(results.size(), recorded.outputs.size()) << recorded.name;
    for (std::size_t i = 0; i < results.size(); ++i) {
      ASSERT_EQ(results[i].type().text(), recorded.outputs[i].type().text()) << recorded.name;
      const std::vector<double> got = results[i].to_reals(), wanted = recorded.outputs[i].to_reals();
      for (std::size_t at = 0; at < got.size(); ++at) {
        if (got[at] == wanted[at] || (std::isnan(got[at]) && std::isnan(wanted[at]))) continue;
        ASSERT_NEAR(got[at], wanted[at], allowed_difference(model.entry(), recorded.outputs[i], wanted[at]))
            << recorded.name << ", output " << i << ", element " << at;
      }
    }
  } catch (const Error& error) {
    FAIL() << recorded.name << ": " << error.cause();
  }
}

TEST(Recorded, TheReferenceGivesWhatTheRuntimesGave) {
  for (const Recorded& recorded : recorded_cases()) {
    if (!recorded.outputs.empty()) expect_recorded_results(recorded, recorded.model);
  }
}

TEST(Recorded, EveryOperatorHasARecordedCase) {
  // No runtime that can be installed runs these; other tests hold them to PyTorch's modules or a formula.
  std::set<std::string> covered{"ATTENTION", "GRU", "INSTANCE_NORM", "CUSTOM:Erf", "CUSTOM:FlexErf"};
  for (const std::string& name : litert_runs()) {
    const Model model = litert_model(name);
    for (const Node& node : model.entry().nodes) covered.insert(node.op);
  }
  for (const Recorded& recorded : recorded_cases()) {
    if (!recorded.outputs.empty()) covered.insert(recorded.model.entry().nodes[0].op);
  }
  for (const std::string& op : circle_reference().operators()) EXPECT_TRUE(covered.contains(op)) << op;
}

TEST(Recorded, AWrittenModelReadsBackTheSame) {
  for (const Recorded& recorded : recorded_cases()) {
    if (recorded.outputs.empty()) continue;
    MemorySink sink;
    write_circle(recorded.model, sink);
    const Model again = read_circle(sink.take());
    for (const auto& [name, value] : recorded.model.entry().nodes[0].attributes) {
      EXPECT_EQ(again.entry().nodes[0].attributes.at(name).text(), value.text()) << recorded.name;
    }
    const auto results = Session(again, circle_reference()).call(recorded.inputs);
    const auto expected = Session(recorded.model, circle_reference()).call(recorded.inputs);
    EXPECT_EQ(Bytes{results[0].bytes()}.text(), Bytes{expected[0].bytes()}.text()) << recorded.name;
  }
}

std::vector<KnownOperand> known_operands(const Graph& graph) {
  std::vector<KnownOperand> operands;
  for (const ValueId id : graph.nodes[0].inputs) {
    operands.push_back(id == kNoValue ? KnownOperand{}
                                      : KnownOperand{true, graph.value(id).type, graph.value(id).constant});
  }
  return operands;
}

void expect_rule_admits_results(const Recorded& recorded, const std::vector<KnownOperand>& operands) {
  const Graph& graph = recorded.model.entry();
  try {
    const auto types = circle_reference().at(graph.nodes[0].op).shapes(graph, graph.nodes[0], operands);
    ASSERT_EQ(types.size(), recorded.outputs.size() + recorded.model.states.size()) << recorded.name;
    for (std::size_t i = 0; i < recorded.outputs.size(); ++i) {
      EXPECT_TRUE(types[i].admits(recorded.outputs[i].type())) << recorded.name << ": " << types[i].text();
    }
  } catch (const Error& error) {
    FAIL() << recorded.name << ": " << error.cause();
  }
}

TEST(Recorded, ShapeRulesHoldWithAnySizeDynamicAndAnyOperandUnknown) {
  for (const Recorded& recorded : recorded_cases()) {
    if (recorded.outputs.empty()) continue;
    const Graph& graph = recorded.model.entry();
    const std::vector<KnownOperand> known = known_operands(graph);
    expect_rule_admits_results(recorded, known);
    for (std::size_t slot = 0; slot < known.size(); ++slot) {
      std::vector<KnownOperand> partial = known;
      partial[slot].content = Tensor();
      expect_rule_admits_results(recorded, partial);
      for (std::size_t axis = 0; !known[slot].content.defined() && axis < known[slot].type.shape.size(); ++axis) {
        partial = known;
        partial[slot].type.shape[axis] = kDynamic;
        expect_rule_admits_results(recorded, partial);
      }
    }
  }
}

// The table is the stricter one where older releases accept less, but not by much.
TEST(Recorded, TheTargetsTableAcceptsOnlyWhatTheRuntimesRan) {
  for (const Target target : {Target::Litert, Target::Onert}) {
    double ran = 0, accepted = 0;
    for (const Recorded& recorded : recorded_cases()) {
      const bool has_run = target == Target::Litert ? recorded.on_litert : recorded.on_onert;
      const bool is_accepted = check_target(target, recorded.model).empty();
      EXPECT_TRUE(has_run || !is_accepted) << recorded.name << " on " << target_name(target) << ": accepted";
      ran += has_run ? 1 : 0;
      accepted += is_accepted ? 1 : 0;
    }
    EXPECT_GT(accepted / ran, 0.75) << target_name(target);
  }
}

}  // namespace
}  // namespace circlet

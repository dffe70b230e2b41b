// Whole files, called several times in a row, against what LiteRT gave.

#include <cmath>

#include "runtime/io/arrays/arrays.h"
#include "runtime/io/circle/circle_writer.h"
#include "runtime/ir/refused_operators.h"
#include "runtime/ir/target_check.h"
#include "schema/operator_catalog.h"
#include "tests/support/litert_files.h"
#include "tests/support/one_node.h"

namespace circlet {
namespace {

std::vector<Tensor> starting_with(const std::vector<NamedArray>& arrays, const std::string& prefix) {
  std::vector<Tensor> found;
  for (const NamedArray& array : arrays) {
    if (array.name.starts_with(prefix)) found.push_back(array.tensor);
  }
  return found;
}

// The tolerance is in steps for integers, and for floats a share of the largest.
void expect_close(const Tensor& got, const Tensor& wanted, const Tensor& tolerance) {
  ASSERT_EQ(got.type().text(), wanted.type().text());
  double largest = 0.5;
  for (const double value : wanted.to_reals()) largest = std::max(largest, std::fabs(value));
  const double slack = is_floating(wanted.dtype()) ? largest * tolerance.real(1) : tolerance.real(0);
  for (std::int64_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got.real(i), wanted.real(i), slack) << "element " << i;
}

void expect_litert_results(const std::string& name, const Model& model) {
  const std::vector<NamedArray> arrays = read_arrays(litert_files().read(name + ".npz"));
  Session session(model, circle_reference());
  for (int call = 0; call < 3; ++call) {
    SCOPED_TRACE(fmt::format("{}, call {}", name, call));
    const std::vector<Tensor> got = session.call(starting_with(arrays, "input_"));
    const std::vector<Tensor> wanted = starting_with(arrays, fmt::format("call_{}_", call));
    ASSERT_EQ(got.size(), wanted.size());
    for (std::size_t i = 0; i < got.size(); ++i) expect_close(got[i], wanted[i], starting_with(arrays, "tolerance")[0]);
  }
}

TEST(LiteRT, EachCallGivesItsResults) {
  ASSERT_GT(litert_runs().size(), 100U);
  for (const std::string& name : litert_runs()) expect_litert_results(name, litert_model(name));
}

TEST(LiteRT, AWrittenFileGivesThemTooAndKeepsItsStateAndSignatures) {
  for (const std::string& name : litert_runs()) {
    if (name == "runs/maximum_ignoring_scales") continue;  // in a Circle file it means what ONE means by it
    const Model model = litert_model(name);
    MemorySink sink;
    write_circle(model, sink);
    const Model again = load_checked(sink.take(), name).model;
    expect_litert_results(name, again);
    EXPECT_EQ(again.signature.key, model.signature.key) << name;
    EXPECT_EQ(again.other_signatures.size(), model.other_signatures.size()) << name;
    ASSERT_EQ(again.states.size(), model.states.size()) << name;
    for (std::size_t i = 0; i < model.states.size(); ++i)
      EXPECT_EQ(again.states[i].keeper, model.states[i].keeper) << name;
  }
}

TEST(LiteRT, AVariableThatNothingAssignsIsAConstant) {
  EXPECT_TRUE(litert_model("runs/constant_variable").states.empty());
}

TEST(LiteRT, ShuffledWeightsAreThePlainOnes) {
  expect_litert_results("runs/plain_weights", litert_model("others/shuffled_weights"));
}

TEST(LiteRT, EveryBuiltinThatARuntimeRegistersRunsOrHasAReason) {
  // LiteRT registers none of these, nor the rest of StableHLO.
  const std::set<std::string_view> unregistered{"CALL", "CONCAT_EMBEDDINGS", "CUSTOM", "DELEGATE",
                                                "PLACEHOLDER_FOR_GREATER_OP_CODES"};
  std::string listed;
  for (const OperatorsWithoutKernel& row : operators_without_kernel()) listed += fmt::format(" {} ", row.names);
  std::size_t stablehlo = 0;
  for (std::int32_t code = -9; code <= 209; ++code) {
    const BuiltinInfo* builtin = find_builtin(code);
    if (builtin == nullptr || unregistered.contains(builtin->name)) continue;
    const bool is_known = circle_reference().find(builtin->name) != nullptr ||
                          listed.find(fmt::format(" {} ", builtin->name)) != std::string::npos;
    if (builtin->name.starts_with("STABLEHLO_")) {
      stablehlo += is_known ? 1 : 0;
    } else {
      EXPECT_TRUE(is_known) << builtin->name;
    }
  }
  EXPECT_EQ(stablehlo, 13U);
}

TEST(Erf, IsTheErrorFunction) {
  for (const char* op : {"CUSTOM:Erf", "CUSTOM:FlexErf"})
    EXPECT_NEAR(run_node(op, {reals({1}, {0.5})}).real(0), 0.5204998778130465, 1e-15);
}

}  // namespace
}  // namespace circlet

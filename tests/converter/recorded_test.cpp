// Converted programs against the results that tools/pytorch/record_programs.py recorded from PyTorch.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "converter/convert.h"
#include "kernels/reference/circle/circle_reference.h"
#include "runtime/exec/session.h"
#include "runtime/io/circle/circle_reader.h"
#include "runtime/io/circle/circle_writer.h"
#include "runtime/io/pt2/pt2_reader.h"
#include "runtime/ir/target_check.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

Bytes converted_file(const Model& source, const ConvertOptions& options) {
  MemorySink sink;
  write_circle(convert(source, options).model, sink);
  return sink.take();
}

void expect_recorded_results(const Model& model, const std::string& name) {
  const std::string folder = kPrograms + name, second = folder + "/expected_second_call.npz";
  const std::vector<Tensor> inputs = arrays_in(folder + "/inputs.npz");
  Session session(model, circle_reference());
  expect_close(session.call(inputs), arrays_in(folder + "/expected.npz"));
  if (::access(second.c_str(), F_OK) == 0) expect_close(session.call(inputs), arrays_in(second));
}

void expect_nothing_dead(const Model& model) {
  for (const Graph& graph : model.graphs) {
    std::vector<bool> used(graph.values.size());
    for (const ValueId id : graph.outputs) used[id] = true;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      EXPECT_TRUE(std::any_of(node->outputs.begin(), node->outputs.end(), [&](ValueId id) { return used[id]; }))
          << node->op;
      for (const ValueId id : node->inputs) {
        if (id != kNoValue) used[id] = true;
      }
    }
  }
}

// Where a target lacks a type or an operator that nothing can stand in for.
struct Refusal {
  std::string_view program, targets, words;
};
constexpr Refusal kRefusals[] = {
    {"autocast", "luci onert", "float16"},
    {"double_precision", "luci onert litert", "float64"},
    {"dynamic_recurrent", "onert", "dynamic shape"},
    {"empty_tensors", "onert", "an empty operand"},
    {"half_attention", "luci onert", "float16"},
    {"half_block", "luci onert", "float16"},
    {"half_precision", "luci onert", "float16"},
    {"promotion", "onert", "CAST for int8"},
    {"quantize_pairs", "onert", "CAST for int8"},
    {"rare_composites", "luci onert", "WHERE"},
    {"rare_functions", "luci onert litert", "float64"},
    {"sizes_from_data", "luci onert", "WHERE"},
    {"steps", "onert", "CAST for int8"},
    {"suppression", "luci onert", "WHERE"},
    {"unique_values", "luci onert", "WHERE"},
    {"derived_sizes", "luci", "dynamic size"},
    {"dynamic_branches", "luci", "dynamic size"},
    {"dynamic_recurrent", "luci", "dynamic size"},
    {"dynamic_resampling", "luci", "dynamic size"},
    {"dynamic_sequence", "luci", "dynamic size"},
    {"dynamic_sequence_core", "luci", "dynamic size"},
    {"rotary_embedding", "luci", "dynamic size"},
    {"strides", "luci", "dynamic size"},
    {"quantize_by_blocks", "onert", "CAST for int8"},
    {"quantize_by_tokens", "onert", "CAST for int8"},
};

std::optional<std::string_view> expected_refusal(const std::string& name, Target target) {
  for (const Refusal& refusal : kRefusals) {
    if (refusal.program == name && refusal.targets.find(target_name(target)) != std::string_view::npos)
      return refusal.words;
  }
  return std::nullopt;
}

class ConvertedProgram : public ::testing::TestWithParam<std::string> {
 protected:
  const Model source_ = read_pt2(program_file(GetParam()));
};

TEST_P(ConvertedProgram, MatchesPyTorch) {
  const Bytes file = converted_file(source_, {});
  const Model model = read_circle(file);
  expect_recorded_results(model, GetParam());
  expect_nothing_dead(model);
  EXPECT_TRUE(file.text() == converted_file(source_, {}).text()) << "two conversions differ";
}

TEST_P(ConvertedProgram, FitsEachTargetStripped) {
  for (const Target target : kTargets) {
    SCOPED_TRACE(target_name(target));
    if (const std::optional<std::string_view> words = expected_refusal(GetParam(), target)) {
      expect_error(ErrorKind::Unsupported, *words, [&] { convert(source_, {.target = target}); });
      continue;
    }
    const Model model = read_circle(converted_file(source_, {.target = target, .strip = true}));
    for (const TargetProblem& problem : check_target(target, model)) ADD_FAILURE() << problem.reason;
    expect_recorded_results(model, GetParam());
  }
}

TEST(Convert, DerivesTheTypesThatFollowAMisrecordedResult) {
  for (const std::string folder : {"tests/fixtures/lstm_state", "tests/fixtures/weighted_counts"}) {
    const Model model = convert(read_pt2(Bytes::map_file(folder + "/model.pt2")), {}).model;
    expect_close(Session(model, circle_reference()).call(arrays_in(folder + "/inputs.npz")),
                 arrays_in(folder + "/expected.npz"));
  }
}

// As LiteRT and luci-interpreter do: their "no activation" is a clamp to the finite floats.
class ClampingSums final : public Observer {
  void after_node(const Call& call, const Kernel& /*kernel*/, std::vector<Tensor>& results) override {
    if (call.node().op != "ADD" || results[0].dtype() != DType::Float32) return;
    const double largest = highest_real(DType::Float32);
    for (std::int64_t i = 0; i < results[0].size(); ++i)
      results[0].set_real(i, std::clamp(results[0].real(i), -largest, largest));
  }
};

TEST(Targets, AFullyMaskedAttentionRowIsZeroWhereSumsAreClamped) {
  for (const std::string name : {"attention", "attention_core"}) {
    ClampingSums clamping;
    const Model model = convert(read_pt2(program_file(name)), {.target = Target::Litert}).model;
    expect_close(Session(model, circle_reference(), {}, {.observer = &clamping})
                     .call(arrays_in(kPrograms + name + "/inputs.npz")),
                 arrays_in(kPrograms + name + "/expected.npz"));
  }
}

INSTANTIATE_TEST_SUITE_P(Converter, ConvertedProgram, ::testing::ValuesIn(program_names()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace circlet::testing

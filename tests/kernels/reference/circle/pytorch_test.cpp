// Circle's own operators against the PyTorch modules that they stand for. tools/pytorch/record_circle_operators.py
// records them.

#include <filesystem>

#include "commands/load.h"
#include "commands/verify.h"
#include "runtime/io/arrays/arrays.h"
#include "runtime/io/circle/circle_writer.h"
#include "runtime/ir/target_check.h"
#include "tests/support/one_node.h"
#include "verify/report/formats.h"

namespace circlet {
namespace {

const std::string kFolder = "tests/fixtures/circle/pytorch/";
constexpr const char* kAttentions[] = {"attention_growing_cache", "attention_static_cache"};

std::vector<Tensor> inputs_of(const std::string& name) {
  std::vector<Tensor> inputs;
  for (const NamedArray& array : read_arrays(kFolder + name + "/inputs.npz")) inputs.push_back(array.tensor);
  return inputs;
}

void expect_pytorchs_result(const std::string& name, const Model& model) {
  const Tensor wanted = read_arrays(kFolder + name + "/expected.npz")[0].tensor;
  const Tensor got = Session(model, circle_reference()).call(inputs_of(name))[0];
  ASSERT_EQ(got.type().text(), wanted.type().text()) << name;
  for (std::int64_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got.real(i), wanted.real(i), 3e-6) << name << " at " << i;
}

TEST(OwnOperators, GiveWhatTheirModulesGive) {
  std::size_t cases = 0;
  for (const auto& folder : std::filesystem::directory_iterator(kFolder)) {
    expect_pytorchs_result(folder.path().filename(), load_model(folder.path() / "model.circle"));
    ++cases;
  }
  EXPECT_EQ(cases, 7);
}

TEST(OwnOperators, TicosAttentionVerifiesAgainstThePlainAndTheFusedExport) {
  for (const char* name : kAttentions) {
    for (const char* source : {"/plain.pt2", "/fused.pt2"}) {
      const verify::Report report = verify_files(kFolder + name + source, kFolder + name + "/model.circle", {});
      EXPECT_TRUE(report.equivalent()) << verify::to_terminal(report);
    }
  }
}

TEST(OwnOperators, AFusedExportConvertsForEveryTarget) {
  for (const char* name : kAttentions) {
    for (const Target target : kTargets) {
      MemorySink sink;
      convert_model(load_model(kFolder + name + "/fused.pt2"), {.target = std::string(target_name(target))}, sink);
      expect_pytorchs_result(name, load_checked(sink.take(), "converted").model);
    }
  }
}

TEST(OwnOperators, AttentionRefusesEveryOperandThatDoesNotFit) {
  const std::vector<Tensor> right = inputs_of("attention_in_ones_layout");
  for (std::size_t slot = 0; slot < right.size(); ++slot) {
    const auto expect_refused = [&](const Tensor& wrong) {
      std::vector<Tensor> operands = right;
      operands[slot] = wrong;
      EXPECT_THROW(run_node("ATTENTION", operands), Error) << slot << ": " << wrong.type().text();
    };
    expect_refused(Tensor());
    expect_refused(Tensor::zeros(DType::Bool, right[slot].shape()));
    expect_refused(Tensor::zeros(right[slot].dtype(), {}));
    for (std::size_t axis = 0; axis < right[slot].rank(); ++axis) {
      Shape shape = right[slot].shape();
      shape[axis] += 7;
      const bool is_results_size = slot == 4 && axis == 0, is_spare_mask = slot == 7 && axis == 3;
      if (!is_results_size && !is_spare_mask) expect_refused(Tensor::zeros(right[slot].dtype(), shape));
    }
  }
  std::vector<Tensor> operands = right;
  operands.back() = ints({2}, {3, 7});
  expect_error(ErrorKind::Undefined, "is 7, but there are 7", [&] { run_node("ATTENTION", operands); });
}

TEST(OwnOperators, TheRuntimesRotateHalvesByOneRowOfTables) {
  for (const auto& [name, words] : {std::pair{"rope_gpt_j", "GPT_J"}, {"rope_gpt_neox", "several rows"}}) {
    for (const Target target : {Target::Luci, Target::Onert}) {
      const auto problems = check_target(target, load_model(kFolder + name + "/model.circle"));
      ASSERT_EQ(problems.size(), 1);
      EXPECT_NE(problems[0].reason.find(words), std::string::npos) << problems[0].reason;
    }
  }
}

}  // namespace
}  // namespace circlet

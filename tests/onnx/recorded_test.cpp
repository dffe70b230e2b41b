// The models of tools/onnx_fixtures/cases.txt, against what ONNX Runtime gave for them.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "commands/load.h"
#include "converter/convert.h"
#include "converter/onnx/lower_onnx.h"
#include "kernels/plan/planner.h"
#include "kernels/reference/circle/circle_reference.h"
#include "kernels/reference/onnx/onnx_reference.h"
#include "runtime/exec/session.h"
#include "runtime/io/arrays/arrays.h"
#include "runtime/io/circle/circle_writer.h"
#include "runtime/io/onnx/onnx_writer.h"
#include "runtime/io/zip_archive.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

const ZipReader& cases() {
  static const ZipReader archive(Bytes::map_file("tests/fixtures/onnx/cases.zip"));
  return archive;
}

std::vector<std::string> cases_with(const std::string& member) {
  std::vector<std::string> names;
  for (const std::string& path : cases().names()) {
    if (path.ends_with("/" + member)) names.push_back(path.substr(0, path.find('/')));
  }
  return names;
}

Model model_of(const std::string& name) { return load_checked(cases().read(name + "/model.onnx"), name).model; }

std::vector<Tensor> arrays_of(const std::string& member) {
  std::vector<Tensor> tensors;
  for (const NamedArray& array : read_arrays(cases().read(member))) tensors.push_back(array.tensor);
  return tensors;
}

void expect_recorded_results(Session session, const std::string& name) {
  for (int run = 0; cases().contains(fmt::format("{}/inputs_{}.npz", name, run)); ++run) {
    expect_close(session.call(arrays_of(fmt::format("{}/inputs_{}.npz", name, run))),
                 arrays_of(fmt::format("{}/expected_{}.npz", name, run)));
  }
}

class Recorded : public ::testing::TestWithParam<std::string> {
 protected:
  const Model model_ = model_of(GetParam());
};

TEST_P(Recorded, RunsOnTheReference) { expect_recorded_results({model_, onnx_reference()}, GetParam()); }

TEST_P(Recorded, RunsOnTheTunedKernels) { expect_recorded_results({model_, onnx_reference(), plan_fast}, GetParam()); }

TEST_P(Recorded, IsWrittenAndReadAgain) {
  MemorySink sink;
  write_onnx(model_, sink);
  const Model again = load_checked(sink.take(), "again").model;
  expect_recorded_results({again, onnx_reference()}, GetParam());
}

TEST_P(Recorded, Converts) {
  if (cases().contains(GetParam() + "/unconverted")) {
    return expect_error(ErrorKind::Unsupported, "cannot be converted", [&] { convert(model_, {}, lower_onnx); });
  }
  MemorySink sink;
  write_circle(convert(model_, {}, lower_onnx).model, sink);
  const Model converted = load_checked(sink.take(), "converted").model;
  expect_recorded_results({converted, circle_reference()}, GetParam());
}

class Refused : public ::testing::TestWithParam<std::string> {};

TEST_P(Refused, WithItsCause) {
  try {
    const Model model = model_of(GetParam());
    const TensorType& input = model.entry().value(model.entry().inputs[0]).type;
    Session(model, onnx_reference()).call({Tensor::zeros(input.dtype, input.shape)});
    ADD_FAILURE() << "it ran";
  } catch (const Error& error) {
    EXPECT_NE(error.kind(), ErrorKind::Internal);
    EXPECT_NE(std::string_view(error.what()).find(cases().read(GetParam() + "/refusal").text()), std::string_view::npos)
        << error.what();
  }
}

TEST(Cases, HoldEveryOperator) {
  std::set<std::string> seen{"CastLike"};  // which has become a Cast by now
  for (const std::string& name : cases_with("expected_0.npz")) {
    for (const Graph& graph : model_of(name).graphs) {
      for (const Node& node : graph.nodes) seen.insert(node.op);
    }
  }
  for (const std::string& op : onnx_reference().operators()) EXPECT_TRUE(seen.contains(op)) << op;
}

// [n, m, 12] reshaped to the first two of its own sizes and then [-1, 4], times a matrix [4, 5].
TEST(Inference, FollowsOpenSizesThroughAComputedShape) {
  const Model model = model_of("computed_shapes");
  EXPECT_EQ(model.entry().value(model.entry().outputs[0]).type.text(), "float32[?, ?, 3, 5]");
}

std::ptrdiff_t converted_count(const std::string& name, std::size_t output, std::string_view op) {
  Model model = model_of(name);
  model.entry().outputs = {model.entry().outputs[output]};
  const std::vector<Node> nodes = convert(model, {}, lower_onnx).model.entry().nodes;
  return std::count_if(nodes.begin(), nodes.end(), [&](const Node& node) { return node.op == op; });
}

TEST(Conversion, MakesOneOperatorOfAGeluThatIsWrittenOut) {
  EXPECT_EQ(converted_count("gelu_written_out", 0, "MUL"), 0);
  EXPECT_EQ(converted_count("gelu_written_out", 1, "MUL"), 0);
}

TEST(Conversion, KeepsAComputedShapeIn32Bits) { EXPECT_EQ(converted_count("computed_shapes", 0, "CAST"), 0); }

const auto kByName = [](const auto& info) { return info.param; };
INSTANTIATE_TEST_SUITE_P(Onnx, Recorded, ::testing::ValuesIn(cases_with("expected_0.npz")), kByName);
INSTANTIATE_TEST_SUITE_P(Onnx, Refused, ::testing::ValuesIn(cases_with("refusal")), kByName);

}  // namespace
}  // namespace circlet::testing

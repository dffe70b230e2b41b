// The ATen reference against results that tools/pytorch/record_programs.py recorded from PyTorch.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/aten/recorded_shapes.h"
#include "runtime/exec/session.h"
#include "runtime/io/pt2/pt2_reader.h"
#include "runtime/io/pt2/pt2_writer.h"
#include "runtime/ir/aten_complex.h"
#include "runtime/ir/aten_signature.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

void expect_recorded_results(const Model& model, const std::string& name) {
  const std::string folder = kPrograms + name, second = folder + "/expected_second_call.npz";
  const std::vector<Tensor> inputs = arrays_in(folder + "/inputs.npz");
  Session session(model, aten_reference());
  expect_close(session.call(inputs), arrays_in(folder + "/expected.npz"));
  expect_close(session.call(inputs),
               arrays_in(::access(second.c_str(), F_OK) == 0 ? second : folder + "/expected.npz"));
}

class RecordedProgram : public ::testing::TestWithParam<std::string> {};

TEST_P(RecordedProgram, MatchesPyTorch) { expect_recorded_results(read_pt2(program_file(GetParam())), GetParam()); }

TEST_P(RecordedProgram, SurvivesBeingWrittenAgain) {
  const Model original = read_pt2(program_file(GetParam()));
  MemorySink sink;
  write_pt2(original, sink);
  const Model copy = read_pt2(sink.take());
  expect_recorded_results(copy, GetParam());
  expect_close(copy.sample_inputs, original.sample_inputs);
  const auto is_complex = [](const Node& node) { return is_complex_operator(node.op); };
  // A complex node is written between views of its own.
  if (std::any_of(original.entry().nodes.begin(), original.entry().nodes.end(), is_complex)) return;
  ASSERT_EQ(copy.entry().nodes.size(), original.entry().nodes.size());
  for (std::size_t i = 0; i < copy.entry().nodes.size(); ++i) {
    EXPECT_EQ(copy.entry().nodes[i].origins, original.entry().nodes[i].origins);
  }
}

INSTANTIATE_TEST_SUITE_P(Aten, RecordedProgram, ::testing::ValuesIn(program_names()),
                         [](const auto& info) { return info.param; });

TEST(AtenReference, HasAKernelForEverySignature) {
  for (const std::string& op : aten_signature_rows()) {
    EXPECT_NE(find_aten_signature(op), nullptr) << op;
    EXPECT_NE(aten_reference().find(op), nullptr) << op;
  }
}

TEST(AtenReference, NamesAnIndexOutOfRange) {
  const Model model = read_pt2(program_file("gathers"));
  std::vector<Tensor> inputs = model.sample_inputs;
  inputs[4] = inputs[4].clone();
  inputs[4].set_integer(7, 3);
  expect_error(ErrorKind::Undefined, "index[1, 3] is 3, but dimension 0",
               [&] { Session(model, aten_reference()).call(inputs); });
  inputs[4].set_integer(7, -1);  // unlike indexing, gather does not count from the end
  expect_error(ErrorKind::Undefined, "aten.gather.default", [&] { Session(model, aten_reference()).call(inputs); });
}

TEST(AtenReference, RefusesIntegerDivisionByZero) {
  const Model model = read_pt2(program_file("division"));
  std::vector<Tensor> inputs = model.sample_inputs;
  inputs[3] = Tensor::zeros(DType::Int64, {4});
  expect_error(ErrorKind::Undefined, "divided by zero", [&] { Session(model, aten_reference()).call(inputs); });
}

// As in PyTorch, where the power overflows before it is multiplied.
TEST(AtenReference, GivesNanForZeroTimesAHugePowerOfTwo) {
  const Model model = read_pt2(program_file("rare_functions"));
  std::vector<Tensor> inputs = model.sample_inputs;
  inputs[0] = Tensor::zeros(DType::Float32, inputs[0].shape());
  inputs[1] = Tensor::full(DType::Float32, inputs[1].shape(), Scalar::integer(200));
  EXPECT_TRUE(std::isnan(Session(model, aten_reference()).call(inputs)[12].real(0)));
}

TEST(AtenReference, KeepsAllBitsInFloat64ButRoundsScalars) {
  const Model model = read_pt2(program_file("arithmetic"));
  Execution execution(model, aten_reference(), {.precision = Precision::Float64});
  const std::vector<Tensor> outputs = execution.run(model.sample_inputs);
  const double x = model.sample_inputs[0].real(0), y = model.sample_inputs[1].real(0),
               p = model.sample_inputs[2].real(0);
  EXPECT_EQ(outputs[3].real(0), x / p);
  EXPECT_EQ(outputs[15].real(0), x + y * p * static_cast<double>(0.3F));
}

TEST(AtenReference, RoundsAHalfPrecisionResultThatIsWidened) {
  const Model model = read_pt2(program_file("half_precision"));
  std::vector<Tensor> inputs = model.sample_inputs;
  inputs[0] = Tensor::wide(DType::Float16, inputs[0].shape());
  inputs[0].set_real(0, 1.0001);
  Execution execution(model, aten_reference(), {.precision = Precision::Float64});
  EXPECT_EQ(execution.run(inputs)[1].real(0), 2);  // (h + h).float()
}

TEST(AtenReference, CorrectsTheTypesThatFollowAMisrecordedResult) {
  for (const std::string folder : {"tests/fixtures/lstm_state", "tests/fixtures/weighted_counts"}) {
    Model model = read_pt2(Bytes::map_file(folder + "/model.pt2"));
    correct_recorded_types(model);
    expect_close(Session(model, aten_reference()).call(arrays_in(folder + "/inputs.npz")),
                 arrays_in(folder + "/expected.npz"));
  }
}

}  // namespace
}  // namespace circlet::testing

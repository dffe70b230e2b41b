#include <circlet/circlet.h>
#include <gtest/gtest.h>

#include <cmath>

namespace circlet {
namespace {

const std::string kFolder = "tests/fixtures/pt2_versions/";
const std::string kModel = kFolder + "torch-2.10.pt2";

// The model's GELU is the tanh form. `cubic` is 0.044715 if this one is to be right.
Kernels gelu_with(double cubic, int* calls = nullptr) {
  const auto gelu = [=](const Operands& operands) {
    if (calls != nullptr) ++*calls;
    EXPECT_EQ(operands.text("approximate"), "tanh");
    Array result = operands[0].as(ElementType::Float64);
    for (std::size_t i = 0; i < result.size(); ++i) {
      double& x = result.mutable_data<double>()[i];
      x = x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + cubic * x * x * x)));
    }
    return std::vector{result};
  };
  return {.fast = {{"aten.gelu.default", gelu}}};
}

TEST(Library, ArraysCheckTheirTypeAndSize) {
  const Array array({2}, std::vector<std::int64_t>{3, -4});
  EXPECT_EQ(array.as(ElementType::Float16).as(ElementType::Float32).data<float>()[1], -4);
  EXPECT_THROW(array.data<double>(), Failure);
  EXPECT_THROW(Array({3}, std::vector<float>{1}), Failure);
  EXPECT_THROW(Array(ElementType::Bool, {-1}), Failure);
}

TEST(Library, DescribesAModelAndRefusesWhatDoesNotFit) {
  Interpreter interpreter(kModel);
  EXPECT_EQ(interpreter.inputs()[1].name, "ids");
  EXPECT_EQ(interpreter.outputs()[1].type, ElementType::Bool);
  EXPECT_THROW(interpreter.run({}), Failure);
  EXPECT_THROW(Interpreter(kFolder + "inputs.npz"), Failure);
  EXPECT_THROW(Interpreter(kModel, {{"thread", "1"}}), Failure);
  EXPECT_THROW(Interpreter(kModel, {{"threads", "many"}}), Failure);
}

TEST(Library, RunsAUsersKernelInPlaceOfItsOwn) {
  int calls = 0;
  Interpreter own(kModel, {{"kernels", "reference"}});
  Interpreter users(kModel, {}, gelu_with(0.044715, &calls));
  const std::vector<Array> inputs = own.read_inputs(kFolder + "inputs.npz");
  const Array expected = own.run(inputs)[0];
  const Array actual = users.run(inputs)[0];
  EXPECT_EQ(calls, 1);
  ASSERT_EQ(actual.shape(), expected.shape());
  for (std::size_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual.data<float>()[i], expected.data<float>()[i], 1e-4);
}

TEST(Library, BlamesAWrongKernel) {
  EXPECT_TRUE(verify(kModel, "", {}, gelu_with(0.044715)).equivalent);
  const Verdict verdict = verify(kModel, "", {}, gelu_with(0.0447));
  EXPECT_FALSE(verdict.equivalent);
  EXPECT_EQ(verdict.source_nodes, std::vector<std::string>{"gelu"});
}

TEST(Library, TakesARunnerAndAPrecision) {
  EXPECT_NE(verify(kModel, "", {{"precision", "float16"}}).text.find("accuracy in float16"), std::string::npos);
  try {
    verify(kModel, "", {{"runner", "false"}, {"runner-timeout", "30"}});
    ADD_FAILURE() << "a runner that always fails gave a verdict";
  } catch (const Failure& failure) {
    EXPECT_NE(std::string(failure.what()).find("runs nothing at all"), std::string::npos) << failure.what();
  }
}

TEST(Library, RefusesAKernelThatCannotBeChecked) {
  const KernelFunction same = [](const Operands& operands) { return std::vector{operands[0]}; };
  const KernelFunction nothing = [](const Operands&) { return std::vector<Array>(); };
  const KernelFunction overwrites = [](const Operands& operands) {
    operands[0].mutable_data<float>();
    return std::vector{operands[0]};
  };
  EXPECT_THROW(try_kernels(kModel, {.fast = {{"aten.relu.default", same}}}), Failure);
  EXPECT_THROW(try_kernels(kModel, {.fast = {{"aten.gleu.default", same}}}), Failure);
  EXPECT_THROW(try_kernels(kModel, {.fast = {{"aten.gelu.default", nothing}}}), Failure);
  EXPECT_THROW(try_kernels(kModel, {.fast = {{"aten.gelu.default", overwrites}}}), Failure);
}

}  // namespace
}  // namespace circlet

#include "runtime/ir/target_check.h"

#include "tests/support/one_node.h"

namespace circlet {
namespace {

const Tensor kSequences = Tensor::zeros(DType::Float32, {2, 3, 4}), kWeights = Tensor::zeros(DType::Float32, {4, 4});

bool litert_runs(Graph graph) { return check_target(Target::Litert, Model{.graphs = {std::move(graph)}}).empty(); }

// tools/litert/compare.py shows wrong results for each form that is refused here.
TEST(TargetCheck, LiteRtMergesTheDirectionsOfOnlyOneSequenceThatLiesBatchFirst) {
  const auto lstm = [](const Tensor& data, bool time_major, bool merges) {
    return one_node("BIDIRECTIONAL_SEQUENCE_LSTM", {data}, {{"time_major", time_major}, {"merge_outputs", merges}},
                    data.type());
  };
  EXPECT_FALSE(litert_runs(lstm(kSequences, false, true)));
  EXPECT_TRUE(litert_runs(lstm(kSequences, true, true)));
  EXPECT_TRUE(litert_runs(lstm(kSequences, false, false)));
  EXPECT_TRUE(litert_runs(lstm(Tensor::zeros(DType::Float32, {1, 3, 4}), false, true)));
}

TEST(TargetCheck, LiteRtRunsABidirectionalRnnInOnlyOneOrderOfTheAxes) {
  for (const bool time_major : {false, true}) {
    std::vector<Tensor> operands(12);
    operands[0] = kSequences, operands[1] = kWeights;
    const auto rnn = [&] {
      return one_node("BIDIRECTIONAL_SEQUENCE_RNN", operands, {{"time_major", time_major}}, kSequences.type());
    };
    Graph hybrid = rnn();
    EXPECT_TRUE(litert_runs(hybrid));
    hybrid.value(hybrid.nodes[0].inputs[1]).quantization = Quantization{.scales = {1}, .zero_points = {0}};
    EXPECT_EQ(litert_runs(hybrid), !time_major);
    operands[9] = kSequences;
    EXPECT_EQ(litert_runs(rnn()), time_major);
  }
}

TEST(TargetCheck, LiteRtWantsAScaleForEachChannelOfGroupedSmallWeights) {
  const Tensor image = Tensor::zeros(DType::Float32, {1, 1, 1, 4}), bias = Tensor::zeros(DType::Float32, {2});
  Graph graph =
      one_node("CONV_2D", {image, Tensor::zeros(DType::Int8, {2, 1, 1, 2}), bias}, {}, {DType::Float32, {1, 1, 1, 2}});
  auto& quantization = graph.value(graph.nodes[0].inputs[1]).quantization;
  quantization = Quantization{.scales = {1}, .zero_points = {0}};
  EXPECT_FALSE(litert_runs(graph));
  quantization = Quantization{.scales = {1, 1}, .zero_points = {0, 0}};
  EXPECT_TRUE(litert_runs(graph));
}

}  // namespace
}  // namespace circlet

// Faults that no ordinary input shows. tools/pytorch/hidden_fault_programs.py has the programs.
#include "tests/verify/support.h"

namespace circlet::verify {
namespace {

TEST(HiddenFaults, ALostClampBehindANormIsOneOnlyWhereTheNormCanReachIt) {
  // A normalised row of n elements reaches the root of n - 1.
  const Report wide = check_against("norm_relu6_128", "norm_relu_128");
  ASSERT_EQ(blamed(wide), Names{"relu6"}) << wide;
  EXPECT_FALSE(wide.faults[0].on_samples);
  const Report narrow = check_against("norm_relu6_16", "norm_relu_16");
  EXPECT_TRUE(narrow.equivalent()) << narrow;
}

TEST(HiddenFaults, ALostWindowShowsAtLengthsBeyondTheTracedOne) {
  EXPECT_FALSE(check_against("window", "window_lost").equivalent());
  EXPECT_TRUE(check_against("window", "window_lost", with_inputs(program("window").sample_inputs)).equivalent());
}

TEST(HiddenFaults, ARingThatNeverWrapsIsBlamedOnItsPosition) {
  const Report report = check_against("ring", "ring_stuck");
  EXPECT_EQ(blamed(report), Names{"remainder"}) << report;
}

TEST(HiddenFaults, ALostWriteToAnInputIsADifference) {
  EXPECT_FALSE(check_against("input_written", "input_kept").equivalent());
}

TEST(HiddenFaults, AHashInInt32IsWrongOnlyWhereItCanOverflow) {
  EXPECT_FALSE(check_against("hash", "hash_int32").equivalent());
  const Report small = check_against("hash", "hash_int32", {.ranges = {{"args_0", {0, 2000}}}});
  EXPECT_TRUE(small.equivalent()) << small;
}

TEST(HiddenFaults, AVarianceInOnePassLosesPrecisionFarFromZero) {
  const Report report = check_against("offset_norm", "offset_norm_one_pass");
  EXPECT_EQ(blamed(report), Names{"layer_norm"}) << report;
}

TEST(HiddenFaults, ASmallOneThatFadesIntoTheNoiseOfLaterLayersHasNotVanished) {
  const Report report = check_against("fading", "fading_gain");
  EXPECT_EQ(blamed(report), Names{"mul"}) << report;
}

TEST(HiddenFaults, AShiftThatIsFoldedIntoABiasMayBeOffByAFloat32SumAndNoMore) {
  const Report report = check_against("shift", "shift_folded");
  EXPECT_TRUE(report.equivalent()) << report;
  EXPECT_FALSE(check_against("shift", "shift_folded_wrongly").equivalent());
}

TEST(HiddenFaults, ThreeInARowAreThreeFindingsThatEachReproduce) {
  Model candidate = conversion_of(program("stack"));
  for (const int layer : {0, 1, 3}) change_constant(candidate, node_of(candidate, "FULLY_CONNECTED", layer), 1, 9, -1);
  const Report report = check(program("stack"), candidate, {.wants_reproducer = true});
  const Names layers{"linear", "linear_1", "linear_3"};
  ASSERT_EQ(report.faults.size(), layers.size()) << report;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    EXPECT_EQ(blamed(report, i), Names{layers[i]});
    const std::shared_ptr<const Reproducer>& cut = report.faults[i].cut;
    ASSERT_NE(cut, nullptr);
    EXPECT_EQ(cut->source.entry().nodes.size(), 1U);
    EXPECT_EQ(blamed(check(cut->source, cut->candidate, with_inputs(cut->inputs))), Names{layers[i]});
  }
}

TEST(HiddenFaults, EveryNodeHasTheEvidenceOfItsKind) {
  const Report report = check_against("norm_relu6_128", "norm_relu6_128");
  std::map<std::string, Evidence> evidence;
  for (const SegmentSummary& segment : report.segments) {
    for (const Origin& origin : segment.source_nodes) evidence[origin.node] = segment.evidence;
  }
  const std::map<std::string, Evidence> expected{
      {"layer_norm", Evidence::Sampled}, {"relu6", Evidence::Swept}, {"linear", Evidence::Linear}};
  EXPECT_EQ(evidence, expected);
}

TEST(HiddenFaults, HalfPrecisionIsCutAsFinelyAsSingle) {
  const Report report = check_against("half_decoder", "half_decoder");
  ASSERT_TRUE(report.equivalent()) << report;
  for (const SegmentSummary& segment : report.segments)
    EXPECT_EQ(segment.source_nodes.size(), 1U) << segment.source_nodes.front().node;
}

TEST(SourceGrids, OneThatTheCandidateLacksIsACostAndOneThatItReplacesAFault) {
  const Report fewer = check_against("grids", "grids_fewer");
  EXPECT_TRUE(fewer.equivalent()) << fewer;
  const Report replaced = check_against("grids", "grids_replaced");
  EXPECT_TRUE(replaced.failed(Check::Quantization)) << replaced;
}

}  // namespace
}  // namespace circlet::verify

#include <filesystem>

#include "commands/load.h"
#include "tests/verify/support.h"

namespace circlet::verify {
namespace {

TEST(Verdict, RaisesNoAlarmOnRightConversions) {
  for (const auto& entry : std::filesystem::directory_iterator("tests/fixtures/verify")) {
    const Model source = load_model(entry.path().string());
    for (const std::uint64_t seed : {0, 1}) {
      const Report report = check(source, conversion_of(source), {.seed = seed});
      EXPECT_TRUE(report.equivalent()) << "seed " << seed << ": " << report;
    }
  }
}

TEST(Verdict, NamesTheLineOfAnotherGeluForm) {
  const Report report = check(demo_model(), conversion_of(load_model("examples/demo/tanh_gelu.pt2")));
  ASSERT_EQ(report.faults.size(), 1U) << report;
  EXPECT_EQ(blamed(report), Names{"gelu"});
  EXPECT_EQ(report.faults[0].source_nodes[0].code, "x = F.gelu(x, approximate=self.gelu_form)");
  EXPECT_EQ(report.faults[0].operators.back().op, "GELU");
  EXPECT_FALSE(report.faults[0].operators.back().trace.empty());
  EXPECT_TRUE(report.faults[0].on_samples);
}

TEST(Verdict, FindsATieThatOnlyAProbeHits) {
  const Report report = check_against("at_least", "more_than");
  ASSERT_EQ(blamed(report), Names{"ge"}) << report;
  EXPECT_FALSE(report.faults[0].on_samples);
  EXPECT_TRUE(check_against("at_least", "more_than", with_inputs(program("at_least").sample_inputs)).equivalent());
}

TEST(Verdict, ChecksBranchesThatNoProbeTakes) {
  EXPECT_FALSE(warns(check_against("rare_branches", "rare_branches"), "unchecked"));
  for (const char* wrong : {"rare_branches_outer", "rare_branches_inner"}) {
    const Report report = check_against("rare_branches", wrong);
    ASSERT_EQ(blamed(report), (Names{"mul", "cond"})) << report;
    EXPECT_FALSE(report.faults[0].on_samples);
  }
}

TEST(Verdict, FindsThatTheCandidateLacksAnUntakenBranch) {
  EXPECT_FALSE(check_against("rare_branches", "rare_branches_dropped").equivalent());
  const Report report =
      check_against("rare_branches", "rare_branches_dropped", with_inputs(program("rare_branches").sample_inputs));
  EXPECT_TRUE(report.equivalent() && warns(report, "unchecked")) << report;
}

TEST(Verdict, FindsAnUntakenBranchThatOnlyTheCandidateHas) {
  EXPECT_FALSE(check_against("rare_branches_dropped", "rare_branches").equivalent());
}

TEST(Verdict, GivesNoneWhereNoValueTakesAnArmOfOneGraph) {
  Model candidate = conversion_of(program("rare_branches"));
  change_constant(candidate, node_of(candidate, "GREATER"), 1, 0, 1e20);
  EXPECT_THROW(check(program("rare_branches_dropped"), candidate), Error);
}

TEST(Verdict, KeepsProbesWithinTheUsersBounds) {
  EXPECT_TRUE(check_against("at_least", "more_than", {.ranges = {{"args_0", {0.5, 2}}}}).equivalent());
  EXPECT_THROW(check_against("at_least", "at_least", {.ranges = {{"absent", {0, 1}}}}), Error);
}

TEST(Verdict, ReportsTwoIndependentFaultsInOrder) {
  Model candidate = conversion_of(demo_model());
  change_constant(candidate, node_of(candidate, "FULLY_CONNECTED"), 2, 1, 1.001);
  Node& stem = node_of(candidate, "CONV_2D");
  Value& weights = candidate.entry().value(stem.inputs[1]);
  const Shape strides = weights.constant.strides();
  weights.constant = weights.constant.view(weights.type.shape, {strides[0], strides[2], strides[1], 1}, 0).clone();
  const Report report = check(demo_model(), candidate);
  ASSERT_EQ(report.faults.size(), 2U) << report;
  EXPECT_EQ(blamed(report, 0), Names{"conv2d"});
  EXPECT_EQ(blamed(report, 1), Names{"linear"});
}

TEST(Verdict, PairsNoTensorWithALikenessFromBeforeItsOperands) {
  const Report report = check_against("two_norms", "two_norms_wrong_power");
  ASSERT_EQ(report.faults.size(), 1U) << report;
  EXPECT_EQ(blamed(report), Names{"pow_1"});
}

TEST(Verdict, PairsTensorsWithoutNames) {
  Model candidate = conversion_of(demo_model());
  node_of(candidate, "INSTANCE_NORM").attributes.set("epsilon", 1e-6);
  for (Value& value : candidate.entry().values) value.name.clear();
  for (Node& node : candidate.entry().nodes) node.origins.clear();
  EXPECT_EQ(blamed(check(demo_model(), candidate)), Names{"instance_norm"});
}

TEST(Verdict, PassesABiasThatTheNextNormRemoves) {
  Model candidate = conversion_of(demo_model());
  change_constant(candidate, node_of(candidate, "CONV_2D"), 2, 3, 0);
  const Report report = check(demo_model(), candidate);
  EXPECT_TRUE(report.equivalent()) << report;
}

TEST(Verdict, PassesAGainThatALaterNodeMakesUpFor) {
  const Report report = check_against("gain_early", "gain_split");
  EXPECT_TRUE(report.equivalent()) << report;
}

TEST(Verdict, FailsASmallFaultThatAnArgmaxHides) {
  Model candidate = conversion_of(program("best_class"));
  change_constant(candidate, node_of(candidate, "FULLY_CONNECTED"), 1, 5, 1, 1e-4);
  EXPECT_EQ(blamed(check(program("best_class"), candidate)), Names{"linear"});
}

TEST(Verdict, FindsAGainOfAFewRoundings) {
  Model candidate = conversion_of(demo_model());
  Node& body = node_of(candidate, "CONV_2D", 1);
  for (const std::size_t slot : {1, 2}) {
    Tensor& constant = candidate.entry().value(body.inputs[slot]).constant;
    constant = constant.clone();
    for (float& element : constant.mutable_values<float>()) element *= 1 + 0x1p-21F;
  }
  EXPECT_EQ(blamed(check(demo_model(), candidate)), (Names{"conv2d_1", "batch_norm"}));
}

TEST(Verdict, LetsNoSentinelExcuseOtherElements) {
  EXPECT_FALSE(check_against("sentinels", "sentinels_scaled").equivalent());
}

TEST(Verdict, CallsAFlippedStepUnstable) {
  // Ten times 0.7 is 7 in float32, and just under it once the float32 0.7 is multiplied in float64.
  const Report report = check_against("folded_floor", "folded_floor");
  EXPECT_TRUE(report.equivalent()) << report;
  EXPECT_TRUE(warns(report, "unstable"));
}

TEST(Verdict, PassesFlipsInATensorThatIsStillToBeClamped) {
  const Model source = load_model("tests/fixtures/programs/quantize_pairs/model.pt2");
  const Report report = check(source, conversion_of(source));
  EXPECT_TRUE(report.equivalent()) << report;
  EXPECT_FALSE(warns(report, "harmless"));
}

// Each has its own way to look wrong: noise that must pass a sampling, a division by -0, a rounded ratio or base, an
// unsorted search, and parts of complex tensors that have no twin in the other graph.
TEST(Verdict, PassesRightConversionsThatRoundOddly) {
  for (const std::string name :
       {"learned_grid", "suppression", "dynamic_resampling", "calculus", "statistics", "complex_functions",
        "spectrogram", "positions_of_nan", "rare_ordering", "half_attention"}) {
    const Model source = load_model("tests/fixtures/programs/" + name + "/model.pt2");
    const Report report = check(source, conversion_of(source));
    EXPECT_TRUE(report.equivalent()) << name << "\n" << report;
  }
}

// With this seed, tensors that have nothing to do with each other are equal on the first probe.
TEST(Verdict, PassesRightConversionsThatArePairedByChance) {
  for (const std::string name : {"scatters", "steps"}) {
    const Model source = load_model("tests/fixtures/programs/" + name + "/model.pt2");
    const Report report = check(source, conversion_of(source), {.seed = 2});
    EXPECT_TRUE(report.equivalent()) << name << "\n" << report;
  }
}

TEST(Verdict, TellsAWrongWeightFromTheRoundingsOfHalfPrecision) {
  const Model source = load_model("tests/fixtures/programs/half_block/model.pt2");
  Model candidate = conversion_of(source);
  EXPECT_TRUE(check(source, candidate).equivalent());
  change_constant(candidate, node_of(candidate, "FULLY_CONNECTED", 1), 1, 3, -1);
  EXPECT_EQ(blamed(check(source, candidate)), Names{"linear_1"});
}

TEST(Verdict, FailsACandidateThatCannotWrapAnIndex) {
  const Report report = check_against("rows", "rows_unwrapped");
  EXPECT_EQ(blamed(report), Names{"index"}) << report;
  EXPECT_TRUE(check_against("rows_unwrapped", "rows").equivalent());
}

TEST(Verdict, FindsOneWrongRowInALargeTable) {
  Model source = demo_model();
  for (Value& value : source.entry().values) {
    if (value.aten.qualified_name != "styles.weight") continue;
    value.type.shape[0] = 50'000;
    value.constant = value.constant.view(value.type.shape, {0, 1}, 0).clone();
  }
  Model candidate = conversion_of(source);
  change_constant(candidate, node_of(candidate, "GATHER"), 0, 31'337 * 8 + 2, -1);
  EXPECT_EQ(blamed(check(source, candidate)), Names{"embedding"});
}

TEST(Verdict, WaivesOneChangeAndNoOther) {
  const Settings waiver{.waivers = {{"masked_fill", "the device has no infinity"}}};
  EXPECT_EQ(blamed(check_against("masked", "masked_120")), Names{"masked_fill"});
  const Report waived = check_against("masked", "masked_120", waiver);
  EXPECT_TRUE(waived.equivalent()) << waived;
  ASSERT_EQ(waived.waived.size(), 1U);
  EXPECT_EQ(waived.waived[0].waiver, "the device has no infinity");
  EXPECT_FALSE(check_against("masked", "masked_120_and_scaled", waiver).equivalent());
  EXPECT_THROW(check_against("masked", "masked", {.waivers = {{"absent", "why"}}}), Error);
}

TEST(Verdict, UsesTheUsersToleranceInPlaceOfTheNoise) {
  const Model candidate = conversion_of(load_model("examples/demo/tanh_gelu.pt2"));
  Settings settings = with_inputs(demo_model().sample_inputs);
  settings.atol = 1e-2;
  EXPECT_TRUE(check(demo_model(), candidate, settings).equivalent());
  settings.atol = 1e-7;
  EXPECT_EQ(blamed(check(demo_model(), candidate, settings)), Names{"gelu"});
}

TEST(Verdict, TakesACircleFileAsTheSource) {
  const Model before = conversion_of(program("encoder"));
  Model after = before;
  EXPECT_TRUE(check(before, after).equivalent());
  Node& softmax = node_of(after, "SOFTMAX");
  softmax.attributes.set("beta", 1.001);
  EXPECT_EQ(blamed(check(before, after)), Names{softmax.name});
}

TEST(Verdict, WarnsOfWhatTheProbesCouldNotShow) {
  EXPECT_TRUE(warns(check_against("always_zero", "always_zero"), "constant_output"));
  EXPECT_FALSE(warns(check_against("at_least", "at_least"), "constant_output"));
}

TEST(Verdict, GivesNoVerdictOnAnOutputThatWasNeverCompared) {
  Model source = program("logarithm");
  source.sample_inputs.clear();
  EXPECT_THROW(check(source, conversion_of(source), {.ranges = {{"args_0", {-1, 1}}}}), Error);
}

TEST(Verdict, BlamesALostOrWrongBufferUpdateOnTheWrite) {
  EXPECT_EQ(blamed(check_against("total_add", "total_lost")), Names{"add_"});
  // The buffer starts at zero, so the two agree until the second call.
  EXPECT_EQ(blamed(check_against("total_add", "total_copy")), Names{"add_"});
  const Report once = check_against("total_add", "total_lost", {.single_call = true});
  EXPECT_TRUE(once.equivalent()) << once;
  EXPECT_TRUE(once.single_call);
}

}  // namespace
}  // namespace circlet::verify

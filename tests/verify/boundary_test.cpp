#include "tests/verify/support.h"

namespace circlet::verify {
namespace {

bool suggests(const Report& report, const std::string& flag) {
  return !report.equivalent() && report.faults[0].fix.find(flag) != std::string::npos;
}

TEST(Boundary, NeedsNhwcToBeDeclared) {
  const Model source = program("three_outputs");
  const Model candidate = conversion_of(program("channels_last"));
  EXPECT_TRUE(suggests(check(source, candidate), "--nhwc-inputs"));
  EXPECT_TRUE(suggests(check(source, candidate, {.boundary = {.nhwc_inputs = true}}), "--nhwc-outputs"));
  EXPECT_TRUE(check(source, candidate, {.boundary = {.nhwc_inputs = true, .nhwc_outputs = true}}).equivalent());
}

TEST(Boundary, NeedsKeptOutputsToBeDeclared) {
  const Model source = program("three_outputs");
  const Model candidate = conversion_of(program("last_and_first"));
  EXPECT_TRUE(suggests(check(source, candidate), "--keep-output"));
  EXPECT_TRUE(check(source, candidate, {.boundary = {.kept_outputs = {"sin", "0"}}}).equivalent());
  EXPECT_FALSE(check(source, candidate, {.boundary = {.kept_outputs = {"0", "sin"}}}).equivalent());
  EXPECT_THROW(check(source, candidate, {.boundary = {.kept_outputs = {"cos", "0"}}}), Error);
}

TEST(Boundary, HoldsOutputsToTheirOrder) {
  const Model source = program("three_outputs");
  const Model candidate = conversion_of(program("swapped_outputs"));
  EXPECT_TRUE(suggests(check(source, candidate), "--keep-output"));
  EXPECT_TRUE(check(source, candidate, {.boundary = {.renamed = {{"add", "add"}}}}).equivalent());
}

TEST(Boundary, HoldsOutputsToTheirType) {
  Model candidate = conversion_of(program("best_class"));
  node_of(candidate, "ARG_MAX").attributes.set("output_type", DType::Int32);
  candidate.entry().value(candidate.entry().outputs[0]).type.dtype = DType::Int32;
  EXPECT_EQ(blamed(check(program("best_class"), candidate)), Names{"argmax"});
}

TEST(Boundary, FollowsRenamedInputs) {
  Model candidate = conversion_of(demo_model());
  Graph& graph = candidate.entry();
  std::swap(graph.inputs[0], graph.inputs[1]);
  EXPECT_TRUE(check(demo_model(), candidate).equivalent());
  graph.value(graph.inputs[0]).name = "first";
  graph.value(graph.inputs[1]).name = "second";
  EXPECT_TRUE(suggests(check(demo_model(), candidate), "--rename"));
  EXPECT_TRUE(check(demo_model(), candidate, {.boundary = {.renamed = {{"image", "second"}, {"style", "first"}}}})
                  .equivalent());
}

TEST(Boundary, TriesOtherSizesUnlessTheBatchIsDeclaredFixed) {
  const Model source = program("any_batch");
  const Model candidate = conversion_of(program("fixed_batch"));
  EXPECT_TRUE(suggests(check(source, candidate), "--fixed-batch"));
  EXPECT_TRUE(check(source, candidate, {.boundary = {.fixed_batch = true}}).equivalent());
}

TEST(Boundary, HoldsTheFileAgainstATarget) {
  const Model candidate = conversion_of(demo_model());
  const Report report = check(demo_model(), candidate, {.target = Target::Litert});
  EXPECT_TRUE(report.failed(Check::Target));
  EXPECT_FALSE(report.failed(Check::Conversion));
  EXPECT_EQ(blamed(report), Names{"instance_norm"});
}

}  // namespace
}  // namespace circlet::verify

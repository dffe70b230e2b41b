#include "gate/measure.h"
#include "gate/peak_bytes.h"
#include "gate/records.h"
#include "tests/gate/folder.h"

namespace circlet::gate {
namespace {

using BaselineFile = InFolder;

Status judged(const Metrics& before, const Metrics& now) {
  CaseResult result{.status = Status::Passed, .metrics = now, .baseline = before};
  compare_with_baseline(result, Case().parsed_slack());
  return result.status;
}

Metrics timed(const char* machine, double seconds, double noise) { return {{}, RunTime{machine, seconds, noise}}; }

TEST(Baseline, AllowsForTheNoiseOfATiming) {
  EXPECT_EQ(judged(timed("a", 1, 0), timed("a", 1.09, 0)), Status::Passed);
  EXPECT_EQ(judged(timed("a", 1, 0), timed("a", 1.3, 0)), Status::Regressed);
  EXPECT_EQ(judged(timed("a", 1, 0.06), timed("a", 1.3, 0.06)), Status::Passed);
  EXPECT_EQ(judged(timed("a", 1, 0), timed("b", 100, 0)), Status::Passed);
}

TEST(Baseline, TellsLostAccuracyFromRounding) {
  EXPECT_EQ(judged({{{"error", 0}}}, {{{"error", 2e-7}}}), Status::Passed);
  EXPECT_EQ(judged({{{"error", 0}}}, {{{"error", 1e-5}}}), Status::Regressed);
  EXPECT_EQ(judged({{{"error", 0.01}}}, {{{"error", 0.0104}}}), Status::Passed);
  EXPECT_EQ(judged({{{"error", 0.01}}}, {{{"error", 0.011}}}), Status::Regressed);
}

TEST(Baseline, AMetricThatIsLostHasRegressed) { EXPECT_EQ(judged({{{"error", 0}}}, {}), Status::Regressed); }

TEST(Baseline, AnEntryGoesToARenamedCaseOnlyWhereThatIsNoGuess) {
  using Names = std::vector<std::string>;
  const Baseline baseline = {{"old", {"m.pt2"}}};
  const Case draft{.source = "m.pt2", .name = "draft", .known_failure = "why"};
  const Case renamed{.source = "m.pt2", .name = "new"}, added{.source = "m.pt2", .name = "added"};
  EXPECT_EQ(match_entries({draft, renamed}, baseline), (Names{"", "old"}));
  EXPECT_EQ(match_entries({added, renamed}, baseline), (Names{"", ""}));
}

TEST_F(BaselineFile, RefusesMistakes) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"{\"version\": 1, \"cases\": {\n\"a\": {\"source\": \"s\"},\n\"b\": {\n\"operator\": 3}}}",
       "line 4: unknown key 'operator'; did you mean 'operators'?"},
      {"{\"version\": 1, \"cases\": {\n\"a\": {\"source\": \"s\", \"error\": \"low\"}}}", "line 2: in this entry"},
      {"{\"version\": 2, \"cases\": {}}", "version 1"},
      {"{\"version\": 1, \"cases\": []}", "not a baseline"},
      {"{\n<<<<<<< HEAD\n", "merge conflict"},
      {"{\"version\": 1, \"cases\": {\"a\": {\"error\": 1, \"timing\": {}, \"error\": 2}}}", "\"error\" twice"},
      {"{\"version\": 1, \"cases\": {\"a\": {}, \"b\": {}, \"a\": {}}}", "\"a\" twice"},
      {"{\n\n,", "line 3"},
      {"", "not a baseline"},
  };
  for (const auto& mistake : mistakes) {
    expect_refusal([&] { read_baseline(write("baseline.json", mistake.first)); }, mistake.second);
  }
}

// x[10] -> a[100] -> b[1], and then c[1000] from b and x. Only x, b and c live at the end.
TEST(Measure, PeakBytesCountsWhatLivesTogether) {
  Graph graph;
  const auto value = [&](std::int64_t size) { return graph.add_value({.type = {DType::Float32, {kDynamic, size}}}); };
  const ValueId x = value(10), a = value(100), b = value(1), c = value(1000);
  graph.inputs = {x};
  graph.outputs = {c};
  graph.nodes = {{.inputs = {x}, .outputs = {a}}, {.inputs = {a}, .outputs = {b}}, {.inputs = {b, x}, .outputs = {c}}};
  EXPECT_EQ(peak_bytes(graph), 4 * (10 + 1 + 1000));
}

// Against a source that is the constant [3, 4], the constant [3, 4.5] is off by 0.5 in a norm of 5.
TEST(Measure, ErrorIsRelativeToTheSourcesNorm) {
  const auto constant = [](double last) {
    Graph graph;
    const Tensor content = Tensor::of_reals(DType::Float32, {2}, {3, last});
    graph.outputs = {graph.add_value({"y", content.type(), content})};
    return ModelFile{.model = {.graphs = {graph}}};
  };
  EXPECT_EQ(measure({}, constant(4), constant(4.5), {}).values.at("error"), 0.1);
}

}  // namespace
}  // namespace circlet::gate

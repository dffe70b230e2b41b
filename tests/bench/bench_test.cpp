// What a report holds and how it reads. Nothing here depends on how long a run takes.

#include "bench/timing/bench.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "commands/load.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

const std::string kPrograms = "tests/fixtures/programs/";

BenchReport bench_program(const std::string& name, const std::string& kernels = "fast") {
  return bench(load_model(kPrograms + name + "/model.pt2"), {kPrograms + name + "/inputs.npz", 3, {kernels, 1}});
}

BenchReport made_up(double product_seconds) {
  BenchReport report{"net.circle", "avx2", 1, 9};
  report.time = {product_seconds + 0.002, 0.01};
  report.steps = {{"EXP", "map", "net.py:3: a", {"exp"}, 1, {0.0005, 0}, 1e6, 0, 0.00025},
                  {"FULLY_CONNECTED", "gemm", "net.py:4: b", {"linear"}, 1, {product_seconds, 0}, 0, 6e8, 0.003},
                  {"EXP", "map", "net.py:4: b", {"exp_1"}, 1, {0.0015, 0}, 1e6, 0, 0.00025}};
  return report;
}

std::string saved(const std::string& content) {
  const std::string path = testing::TempDir() + "circlet_bench_" + std::to_string(getpid()) + ".json";
  write_file(path, content);
  return path;
}

TEST(Bench, EveryRunStartsFromTheFirstStateAndGivesPyTorchsResults) {
  const BenchReport report = bench_program("buffer_updates");
  const std::vector<NamedArray> expected = read_arrays(Bytes::map_file(kPrograms + "buffer_updates/expected.npz"));
  ASSERT_EQ(report.outputs.size(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    for (std::int64_t at = 0; at < expected[i].tensor.size(); ++at) {
      ASSERT_NEAR(report.outputs[i].tensor.real(at), expected[i].tensor.real(at), 1e-4);
    }
  }
}

TEST(Bench, StepsNameTheirKernelsAndLines) {
  const BenchReport report = bench_program("transformer_layer");
  EXPECT_EQ(report.repeat, 3U);
  EXPECT_GT(report.time.median, 0);
  EXPECT_GT(report.machine.flops, 0);
  const std::string table = bench_table(report);
  for (const char* words : {"(gemm)", "(layer_norm)", ".py:"}) EXPECT_NE(table.find(words), std::string::npos) << table;
  const std::string plain = bench_table(bench_program("transformer_layer", "reference"));
  EXPECT_NE(plain.find("steps ran on the reference kernels"), std::string::npos) << plain;
}

TEST(Bench, RowsAddUpByOperatorAndByLine) {
  const auto json = nlohmann::json::parse(bench_json(made_up(0.006)));
  EXPECT_DOUBLE_EQ(json["median_seconds"], 0.008);
  EXPECT_DOUBLE_EQ(json["by_operator"][0]["gigaflops_per_second"], 100);
  EXPECT_DOUBLE_EQ(json["by_operator"][0]["share_of_limit"], 0.5);
  EXPECT_DOUBLE_EQ(json["by_operator"][1]["share"], 0.25);
  EXPECT_DOUBLE_EQ(json["by_operator"][1]["gigabytes_per_second"], 1);
  EXPECT_EQ(json["by_source_line"][0]["name"], "net.py:4: b");
  EXPECT_DOUBLE_EQ(json["by_source_line"][0]["seconds"], 0.0075);
}

TEST(Bench, TheTraceLaysStepsEndToEnd) {
  const auto events = nlohmann::json::parse(bench_trace(made_up(0.006)))["traceEvents"];
  ASSERT_EQ(events.size(), 3U);
  EXPECT_EQ(events[2]["ph"], "X");
  EXPECT_DOUBLE_EQ(events[2]["ts"], 6500);
  EXPECT_DOUBLE_EQ(events[2]["dur"], 1500);
}

TEST(Bench, ComparesWithASavedReport) {
  const std::string path = saved(bench_json(made_up(0.002)));
  const std::string text = bench_comparison(made_up(0.006), read_bench_report(path));
  EXPECT_NE(text.find("takes 2.00 times as long.\n"), std::string::npos) << text;
  EXPECT_NE(text.find("3.00  FULLY_CONNECTED (gemm)"), std::string::npos) << text;
  EXPECT_NE(bench_comparison(made_up(0.002), read_bench_report(path)).find("within the spread"), std::string::npos);
  std::remove(path.c_str());
}

TEST(Bench, RefusesABadBaselineOrCount) {
  std::string path;
  for (const char* content : {"", "[1]", R"({"version": 2})", R"({"version": 1, "model": 3})"}) {
    EXPECT_THROW(read_bench_report(path = saved(content)), Error) << content;
  }
  std::remove(path.c_str());
  EXPECT_THROW(bench(load_model(kPrograms + "views/model.pt2"), {.repeat = -1}), Error);
}

}  // namespace
}  // namespace circlet

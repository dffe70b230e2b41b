// Replays the inputs on which the fuzzers once found a fault. Some show it only in the sanitize preset.

#include <gtest/gtest.h>

#include <filesystem>
#include <iostream>
#include <map>

#include "runtime/core/files.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {
namespace {

TEST(Findings, EndInAResultOrARefusal) {
  const std::map<std::string, void (*)(std::string_view)> targets = {
      {"circle", circle}, {"npy", npy}, {"onnx", onnx},
      {"pickle", pickle}, {"pt2", pt2}, {"size_expression", size_expression},
      {"suite", suite}};
  std::size_t count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fixtures/findings")) {
    if (entry.is_directory()) continue;
    std::cerr << entry.path() << '\n';  // a crash leaves no other trace of its input
    const auto target = targets.at(entry.path().parent_path().filename());
    EXPECT_NO_THROW(attempt(target, Bytes::map_file(entry.path()).text()));
    ++count;
  }
  EXPECT_GT(count, 0U);
}

}  // namespace
}  // namespace circlet::fuzz

// Reads the includes, and holds each room to what docs/architecture.md lets it use.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

namespace {

using Rooms = std::vector<std::string>;

Rooms with_runtime(Rooms rooms) {
  rooms.insert(rooms.end(), {"schema/", "runtime/core/", "runtime/ir/", "runtime/exec/"});
  return rooms;
}

const std::map<std::string, Rooms> kMayUse = {
    {"schema/", {}},
    {"runtime/core/", {}},
    {"runtime/ir/", {"schema/", "runtime/core/"}},
    {"runtime/io/", {"schema/", "runtime/core/", "runtime/ir/"}},
    {"runtime/exec/", with_runtime({})},
    {"kernels/reference/dense/", {"runtime/core/"}},
    {"kernels/reference/aten/", with_runtime({"kernels/reference/dense/"})},
    {"kernels/reference/circle/", with_runtime({"kernels/reference/dense/"})},
    {"kernels/reference/onnx/", with_runtime({"kernels/reference/dense/"})},
    {"kernels/fast/", {"runtime/core/"}},
    {"kernels/plan/", with_runtime({"kernels/fast/"})},
    {"converter/", with_runtime({"kernels/reference/circle/"})},
    {"verify/", with_runtime({"kernels/reference/circle/"})},
    {"commands/", with_runtime({"runtime/io/", "kernels/", "converter/", "verify/", "circlet/"})},
    {"bench/timing/", with_runtime({"runtime/io/", "kernels/fast/", "commands/"})},
    {"gate/", with_runtime({"runtime/io/", "kernels/fast/", "verify/", "commands/", "bench/timing/"})},
};

TEST(Rooms, IncludeOnlyWhatTheyMayUse) {
  const std::string directive = "#include \"";
  for (const auto& [room, others] : kMayUse) {
    std::size_t files = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(room)) {
      ++files;
      std::ifstream file(entry.path());
      for (std::string line; entry.is_regular_file() && std::getline(file, line);) {
        if (!line.starts_with(directive)) continue;
        const std::string included = line.substr(directive.size());
        const auto holds = [&](const std::string& folder) { return included.starts_with(folder); };
        EXPECT_TRUE(holds(room) || std::any_of(others.begin(), others.end(), holds)) << entry.path() << ": " << line;
      }
    }
    EXPECT_GT(files, 0U) << room;
  }
}

// The files below `folder` in which `name` stands as a whole word.
Rooms files_with(const std::string& folder, const std::string& name) {
  Rooms files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != ".cpp" && entry.path().extension() != ".h") continue;
    std::ostringstream text;
    text << std::ifstream(entry.path()).rdbuf();
    const auto has = [&](const char* before) { return text.str().find(before + name) != std::string::npos; };
    if (has(" ") || has("(") || has("{") || has("circlet::")) files.push_back(entry.path());
  }
  return files;
}

// A mistake in code that both makes a tensor and reads it back would cancel out.
TEST(Rooms, QuantizeWithCodeOfTheirOwn) {
  EXPECT_NE(files_with("verify", "dequantize("), Rooms());
  for (const char* room : {"converter", "kernels/reference/circle", "kernels/plan"}) {
    for (const char* name : {"quantize(", "dequantize("}) EXPECT_EQ(files_with(room, name), Rooms());
  }
  for (const char* room : {"converter", "verify"}) EXPECT_EQ(files_with(room, "real_numbers("), Rooms());
}

TEST(Rooms, ConvertWhatPyTorchRecordedAndNotWhatItsReferenceFinds) {
  EXPECT_EQ(files_with("commands", "correct_recorded_types"), Rooms{"commands/dialects.cpp"});
  for (const char* load : {"load_model(", "load_checked(source", "complete_types("}) {
    const Rooms files = files_with("commands", load);
    EXPECT_EQ(std::count(files.begin(), files.end(), "commands/convert.cpp"), 0) << load;
  }
}

}  // namespace

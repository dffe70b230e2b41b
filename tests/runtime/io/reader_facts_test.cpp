// The .pt2 reader decides defaults, views, writes and autocast for both sides of a comparison, where a mistake would
// cancel out. So each of its rows is held to what tools/pytorch/record_reader_facts.py recorded from PyTorch.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "runtime/io/pt2/aliasing.h"
#include "runtime/io/pt2/autocast.h"
#include "runtime/io/pt2/pt2_reader.h"
#include "runtime/ir/aten_complex.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

const std::string kFacts = "tests/fixtures/reader_facts/";
using Words = std::vector<std::string>;

Words lines_of(const std::string& path) {
  std::ifstream file(path);
  Words lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  EXPECT_FALSE(lines.empty()) << path;
  return lines;
}

Words words_of(const std::string& line) {
  std::istringstream text(line);
  return {std::istream_iterator<std::string>(text), {}};
}

struct Aliasing {
  Aliasing() {
    for (const std::string& line : lines_of(kFacts + "aliasing.txt")) {
      const Words words = words_of(line);
      programs.insert(words[0]);
      if (words.size() == 1) continue;
      facts[{words[0], words[1] + " " + words[2]}] = {words.begin() + 3, words.end()};
      if (words[3].starts_with("shares:")) sharing_operators.insert(words[1]);
    }
  }

  std::set<std::string> programs, sharing_operators;
  std::map<std::pair<std::string, std::string>, std::set<std::string>>
      facts;  // by program, and operator with its count
};

TEST(ReaderFacts, EverySignatureIsPyTorchsSchema) {
  const Words recorded = lines_of(kFacts + "schemas.txt");
  const std::set<std::string> schemas(recorded.begin(), recorded.end()), sharing = Aliasing().sharing_operators;
  for (const std::string& line : lines_of("runtime/ir/aten_signatures.inc")) {
    if (!line.starts_with('"')) continue;
    std::string row = line.substr(1, line.rfind('"') - 1);
    const std::string op = row.substr(0, row.find('('));
    // A row that decides nothing needs no schema, and Python's own operators have none.
    if (schemas.contains(row) || (!op.starts_with("aten.") && row.find_first_of("=(", op.size() + 1) == row.npos))
      continue;
    const std::size_t mark = row.find("(a)");
    ASSERT_NE(mark, row.npos) << row << " is not recorded";
    EXPECT_TRUE(schemas.contains(row.erase(mark, 3))) << row << " is not recorded";
    EXPECT_TRUE(sharing.contains(op)) << op << " is marked as a view, which no recorded node shows";
  }
}

std::set<std::string> facts_read(const Node& node) {
  std::set<std::string> facts;
  for (const auto& [name, argument] : node.attributes) {
    if (!argument.is<Operand>()) continue;
    if (node.aliases == argument.operand().slot) facts.insert("shares:" + name);
    if (std::count(node.writes.begin(), node.writes.end(), argument.operand().slot) > 0) facts.insert("writes:" + name);
  }
  return facts;
}

TEST(ReaderFacts, EveryNodeSharesAndWritesAsInPyTorch) {
  Aliasing recorded;
  for (const std::string& program : program_names()) {
    EXPECT_TRUE(recorded.programs.contains(program)) << program << " is not recorded";
    // These have nodes that the reader adds or inlines, which their results hold to PyTorch's.
    if (program == "autocast" || program == "wrappers" || program == "out_arguments") continue;
    const Model model = read_pt2(program_file(program));
    std::map<std::string, int> calls;
    for (const Node& node : model.entry().nodes) {
      const std::string op = is_complex_operator(node.op) ? real_operator(node.op) : node.op;
      const std::string call = fmt::format("{} {}", op, ++calls[op]);
      if (pt2::hides_views(node.op)) continue;
      EXPECT_EQ(facts_read(node), (recorded.facts[{program, call}])) << program << ": " << node.name;
    }
  }
  for (const std::string& op : aten_signature_rows())
    EXPECT_TRUE(!pt2::hides_views(op) || recorded.sharing_operators.contains(op)) << op;
}

TEST(ReaderFacts, AutocastNarrowsWhatPyTorchNarrows) {
  const Words lines = lines_of(kFacts + "autocast.txt");
  const std::set<std::string> recorded(lines.begin(), lines.end());
  const Graph graph{.values = {{.type = {DType::Float32, {2}}}, {.type = {DType::BFloat16, {2}}}}};
  for (const std::string& op : aten_signature_rows()) {
    const bool narrows = pt2::autocast_type(graph, {.op = op, .inputs = {0}, .outputs = {1}}, 0) == DType::BFloat16;
    EXPECT_EQ(narrows, recorded.contains("narrows " + op) || (narrows && recorded.contains("on_gpu " + op))) << op;
  }
}

}  // namespace
}  // namespace circlet::testing

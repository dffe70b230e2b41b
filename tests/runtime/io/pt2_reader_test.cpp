#include "runtime/io/pt2/pt2_reader.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "kernels/reference/aten/aten_reference.h"
#include "runtime/exec/session.h"
#include "runtime/io/pt2/node_origin.h"
#include "runtime/io/pt2/pickle.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

Bytes version(std::string_view number) { return Bytes::map_file(fmt::format("{}torch-{}.pt2", kVersions, number)); }

TEST(Pt2Reader, ReadsEveryGeneration) {
  for (const char* number : {"2.6", "2.8", "2.10", "2.14"}) {
    SCOPED_TRACE(number);
    const Model model = read_pt2(version(number));
    expect_close(model.sample_inputs, arrays_in(kVersions + "inputs.npz"));
    expect_close(Session(model, aten_reference()).call(model.sample_inputs), arrays_in(kVersions + "expected.npz"));
    EXPECT_TRUE(node_named(model, "gelu").source_line().starts_with("make.py:28: x = nn.functional.gelu("));
    EXPECT_EQ(node_named(model, "linear").origins.at(0).module_path, "head");
  }
}

TEST(Pt2Reader, LeavesWeightsMapped) {
  const Bytes file = version("2.10");
  const Model model = read_pt2(file);
  const std::byte* weight = model.entry().value(node_named(model, "linear").inputs[1]).constant.bytes().data();
  EXPECT_TRUE(weight > file.data.data() && weight < file.data.data() + file.size());
}

Model reader_case(std::string_view name) {
  return read_pt2(Bytes::map_file(fmt::format("tests/fixtures/reader/{}.pt2", name)));
}

double first_result(const Model& model) {
  return Session(model, aten_reference()).call(model.sample_inputs)[0].real(0);
}

TEST(Pt2Reader, GivesSamplesToTheirOwnInputsOrToNone) {
  EXPECT_EQ(first_result(reader_case("named_attributes")), 5 - 1);
  EXPECT_TRUE(reader_case("unnamed_attributes").sample_inputs.empty());
  EXPECT_TRUE(reader_case("negated_sample").sample_inputs.empty());
}

TEST(Pt2Reader, KeepsTheNamesOfForwardsArguments) {
  const Model model = reader_case("capitals");
  std::vector<std::string> names;
  for (const ValueId id : model.entry().inputs) names.push_back(model.entry().value(id).aten.qualified_name);
  EXPECT_EQ(names, (std::vector<std::string>{"Gain", "gain", "input"}));
}

TEST(Pt2Reader, TakesAScalarBeyondInt64) { EXPECT_EQ(first_result(reader_case("huge_scalar")), 0x1p-63); }

TEST(Pt2Reader, RefusesWhatDependsOnSharedStorage) {
  expect_error(ErrorKind::Unsupported, "'column' shares its memory with 'whole'",
               [] { reader_case("column_of_state"); });
  expect_error(ErrorKind::Unsupported, "a slice of a larger tensor", [] { reader_case("offset_in_a_sample"); });
  expect_error(ErrorKind::Unsupported, "may be a view", [] { reader_case("write_under_einsum"); });
}

TEST(Pt2Reader, FillsDefaults) {
  const Model model = read_pt2(program_file("pools"));
  const Attributes& pool = node_named(model, "max_pool2d").attributes;
  EXPECT_EQ(pool.at("dilation").integers(), (Shape{1, 1}));
  EXPECT_FALSE(pool.at("ceil_mode").boolean());
}

TEST(Pt2Reader, NamesNodesWithSeveralResultsAsTorchFxDoes) {
  const Model model = read_pt2(program_file("views"));
  EXPECT_EQ(node_named(model, "chunk").outputs.size(), 2U);
  EXPECT_EQ(node_named(read_pt2(program_file("wrappers")), "max_1").op, "aten.max.dim");
}

TEST(Pt2Reader, FindsStateInBothKindsOfGraph) {
  for (const char* name : {"buffer_updates", "buffer_updates_core"}) {
    const Model model = read_pt2(program_file(name));
    ASSERT_EQ(model.states.size(), 2U) << name;
    EXPECT_EQ(model.states[0].name, "calls");
    EXPECT_EQ(model.states[0].initial.real(0), 1);
    EXPECT_EQ(model.user_input_count(), 2U);
  }
  const Model updating = read_pt2(program_file("input_update"));
  ASSERT_EQ(updating.states.size(), 1U);
  EXPECT_FALSE(updating.states[0].initial.defined());
  EXPECT_TRUE(read_pt2(program_file("aliases_that_follow_strides")).states.empty());
}

TEST(Pt2Reader, FlattensNestedArguments) {
  const Model model = read_pt2(program_file("nested_arguments"));
  expect_close(model.sample_inputs, arrays_in(kPrograms + "nested_arguments/inputs.npz"));
  ASSERT_EQ(model.constant_inputs.size(), 1U);
  EXPECT_EQ(model.constant_inputs[0].position, 2U);
  EXPECT_EQ(model.constant_inputs[0].value.integer(), 3);
}

TEST(Pt2Reader, TakesTheInnermostFrameOutsideTorch) {
  const Node node{
      .metadata = {{"stack_trace",
                    "File \"/a/outer.py\", line 3, in forward\n    return f(x)\n"
                    "  File \"/a/torch/model.py\", line 42, in forward\n    y = self.fc(x)\n"
                    "  File \"/b/site-packages/torch/nn/modules/linear.py\", line 1, in forward\n    z\n"}}};
  EXPECT_EQ(pt2::origin_of(node).text(), "model.py:42: y = self.fc(x)");
}

TEST(Pt2Reader, KeepsUnknownOperatorsAndAcceptsBareInfinity) {
  const Model unknown = read_pt2(with_graph_edited(version("2.10"), "aten.gelu.", "mine.gelu."));
  expect_error(ErrorKind::Unsupported, "mine.gelu.default", [&] { aten_reference().require_all(unknown); });
  const Model bare = read_pt2(with_graph_edited(program_file("comparisons"), "\"-Infinity\"", "-Infinity"));
  EXPECT_EQ(node_named(bare, "masked_fill").attributes.at("value").real(), -HUGE_VAL);
}

TEST(Pt2Reader, RefusesAComplexInput) {
  const Bytes edited = with_graph_edited(program_file("complex_functions"), "\"dtype\": 7", "\"dtype\": 10");
  expect_error(ErrorKind::Unsupported, "the input 'args_0' is complex", [&] { read_pt2(edited); });
}

TEST(Pt2Reader, SaysWhatIsWrong) {
  const auto refuses = [](ErrorKind kind, std::string_view words, const std::string& old_text,
                          const std::string& new_text) {
    expect_error(kind, words, [&] { read_pt2(with_graph_edited(version("2.10"), old_text, new_text)); });
  };
  refuses(ErrorKind::Unsupported, "schema version 9", "\"major\": 8", "\"major\": 9");
  refuses(ErrorKind::Unsupported, "complex tensors of half precision", "\"dtype\": 7", "\"dtype\": 9");
  refuses(ErrorKind::Unsupported, "'flavour' is not known", "\"approximate\"", "\"flavour\"");
  refuses(ErrorKind::BadInput, "not valid JSON", "{", "");
  refuses(ErrorKind::BadInput, "is stored as", "\"sizes\": [{\"as_int\": 6}", "\"sizes\": [{\"as_int\": 7}");
  expect_error(ErrorKind::BadInput, "leave a storage", [] {
    read_pt2(
        with_member_changed(version("2.10"), "weight_0", [](const std::string& bytes) { return bytes.substr(4); }));
  });
}

TEST(Pt2Reader, RunsNoPickledCode) {
  const auto planted = [](std::string_view member) {
    return with_member_changed(version("2.8"), member, [](const std::string& saved) {
      const auto swap = [](std::string pickle) {
        const std::string callable = "torch._utils\n_rebuild_tensor_v2";
        return pickle.replace(pickle.find(callable), callable.size(), "os\nsystem");
      };
      return std::string(with_member_changed(Bytes::copy(saved), "data.pkl", swap).text());
    });
  };
  expect_error(ErrorKind::Unsupported, "os.system", [&] { read_pt2(planted("weights/model.pt")); });
  const Model model = read_pt2(planted("sample_inputs/model.pt"));
  EXPECT_TRUE(model.sample_inputs.empty());
  EXPECT_EQ(model.notes.size(), 1U);
}

TEST(Pickle, RefusesDamage) {
  for (const std::string_view pickle :
       {"", ".", "h\x05.", "K\x01(\x86t.", "X\xff\xff\xff\x7f", "cno newline", "}(K\x01u."}) {
    expect_error(ErrorKind::BadInput, "damaged", [&] { pt2::parse_pickle(pickle); });
  }
}

// A changed digit is a wrong size, axis, stride or type, which the reader or a kernel must catch before it is used.
TEST(Pt2Reader, SurvivesChangedDigits) {
  constexpr unsigned kSeed = 1;
  std::mt19937 random(kSeed);
  int refused = 0;
  for (const std::string& name : program_names()) {
    const Bytes damaged = with_member_changed(program_file(name), "models/model.json", [&](std::string json) {
      const std::size_t place = json.find("\"as_int", random() % (json.find("\"tensor_values\"") + 1));
      json[json.find_first_of("0123456789", place)] = static_cast<char>('0' + random() % 10);
      return json;
    });
    try {
      const Model model = read_pt2(damaged);
      Session(model, aten_reference()).call(model.sample_inputs);
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::Internal) << name << " with seed " << kSeed << ": " << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 10);
}

}  // namespace
}  // namespace circlet::testing

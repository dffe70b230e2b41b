
#include "runtime/io/circle/circle_reader.h"
#include "runtime/io/circle/circle_writer.h"
#include "tests/support/one_node.h"

namespace circlet {
namespace {

Bytes written(const Model& model, std::uint64_t largest_inline_file = CircleLayout().largest_inline_file) {
  MemorySink sink;
  write_circle(model, sink, {largest_inline_file});
  return sink.take();
}

// y = x + c, where x is a buffer that takes y's content.
Model accumulator() {
  Model model{.graphs = {one_node("ADD", {reals({3}, {0, 0, 0}), reals({3}, {1, 2, 3})}, {}, {DType::Float32, {3}})}};
  Graph& graph = model.entry();
  graph.values[0] = {"x", {DType::Float32, {3}}};
  graph.inputs = {0};
  graph.outputs = {2, 2};
  graph.nodes[0].origins = {{"add_1", "layers.0", "/home/someone/net.py", 42, "y = x + c"}, {"relu"}};
  graph.nodes[0].trace = {{"lower", "lower_binary.cpp:7"}};
  model.states = {{"total", 0, 1, reals({3}, {10, 20, 30})}};
  return model;
}

TEST(CircleFile, OriginsTracesAndStateSurviveButDirectoriesDoNot) {
  const Bytes file = written(accumulator());
  EXPECT_EQ(file.text().find("someone"), std::string_view::npos);
  const Model model = read_circle(file);
  EXPECT_EQ(model.entry().nodes[0].origins, (std::vector<Origin>{{"add_1", "layers.0", "net.py", 42}, {"relu"}}));
  EXPECT_EQ(model.entry().nodes[0].trace, accumulator().entry().nodes[0].trace);
  Session session(model, circle_reference());
  session.call({});
  EXPECT_EQ(session.call({})[0].to_reals(), (std::vector<double>{12, 24, 36}));
}

TEST(CircleFile, TheOriginTablesHaveOnesLayout) {
  using namespace std::string_view_literals;
  Model model = accumulator();
  model.entry().nodes[0].origins = {{"add"}};
  const Bytes file = written(model);
  EXPECT_NE(file.text().find("\1\0\0\0\0\0\0\0\4\0\0\0add\0"sv), std::string_view::npos);
  EXPECT_NE(file.text().find("\20\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0"sv), std::string_view::npos);
  model.entry().nodes[0].origins.clear();
  EXPECT_EQ(written(model).text().find("ONE_"), std::string_view::npos);
}

TEST(CircleFile, WeightsAreAlignedAndStayInTheFileInlineOrByOffset) {
  std::vector<std::string> contents;
  for (const std::uint64_t limit : {CircleLayout().largest_inline_file, std::uint64_t{0}}) {
    const Bytes file = written(accumulator(), limit);
    const Model model = read_circle(file);
    const Tensor& weights = model.entry().value(model.entry().nodes[0].inputs[1]).constant;
    EXPECT_EQ(weights.to_reals(), (std::vector<double>{1, 2, 3}));
    const auto position = static_cast<std::size_t>(weights.bytes().data() - file.data.data());
    EXPECT_LT(position, file.size());
    EXPECT_EQ(position % 16, 0);
    contents.emplace_back(file.text());
  }
  EXPECT_NE(contents[0], contents[1]);
  EXPECT_EQ(contents[0], written(accumulator()).text());
}

TEST(CircleFile, EqualConstantsShareABufferAndUnusedValuesAreLeftOut) {
  Model model{.graphs = {one_node("ADD", {reals({2}, {1, 2}), reals({2}, {1, 2})}, {}, {DType::Float32, {kDynamic}})}};
  model.entry().add_value({"unused", {DType::Float32, {}}, reals({}, {9})});
  const Graph graph = read_circle(written(model)).entry();
  ASSERT_EQ(graph.values.size(), 3);
  const Value &a = graph.value(graph.nodes[0].inputs[0]), &b = graph.value(graph.nodes[0].inputs[1]);
  EXPECT_EQ(a.constant.bytes().data(), b.constant.bytes().data());
  EXPECT_NE(a.name, b.name);
  EXPECT_EQ(graph.value(graph.outputs[0]).type.shape, Shape{kDynamic});
}

TEST(CircleFile, FourBitValuesLieTwoToAByteWithTheFirstLow) {
  const Tensor values = Tensor::of_integers(DType::Int4, {3}, {-8, 7, -1});
  const Bytes file = written({.graphs = {one_node("ABS", {values}, {}, values.type())}});
  EXPECT_TRUE(file.text().ends_with("\x78\x0f"));
  const Graph graph = read_circle(file).entry();
  EXPECT_EQ(graph.value(graph.nodes[0].inputs[0]).constant.to_integers(), values.to_integers());
}

TEST(CircleFile, AMisspeltOptionIsNotDropped) {
  expect_error(ErrorKind::Internal, "no option 'axes'", [] {
    written({.graphs = {one_node("GATHER", {reals({1}, {1}), ints({}, {0})}, {{"axes", 0}}, {})}});
  });
}

TEST(CircleFile, AnOperatorWithoutAKernelIsKeptAndNamed) {
  const Model model = read_circle(written({.graphs = {one_node("BCQ_GATHER", {reals({1}, {1})}, {}, {})}}));
  expect_error(ErrorKind::Unsupported, "BCQ_GATHER", [&] { circle_reference().require_all(model); });
}

TEST(CircleFile, EveryDamagedByteEndsInAResultOrAnError) {
  const Bytes whole = Bytes::map_file("tests/fixtures/circle/int8-tflite/int8.tflite");
  std::size_t refused = 0;
  for (std::size_t position = 0; position < whole.size(); ++position) {
    std::string damaged(whole.text());
    damaged[position] = static_cast<char>(damaged[position] ^ (position % 3 == 0 ? 0x80 : 0x01));
    try {
      const Model model = read_circle(Bytes::copy(damaged));
      Session(model, circle_reference()).call({Tensor::zeros(DType::Float32, {1, 12, 10, 3})});
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::Internal) << position << ": " << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, whole.size() / 10);
  expect_error(ErrorKind::BadInput, "truncated", [&] { read_circle(whole.slice(0, whole.size() / 2)); });
}

}  // namespace
}  // namespace circlet

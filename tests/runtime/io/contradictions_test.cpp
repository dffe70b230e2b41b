// Files that a runtime refuses or misreads, although their graphs could be run.

#include "runtime/io/circle/circle_reader.h"
#include "runtime/io/circle/circle_writer.h"
#include "schema/circle_generated.h"
#include "tests/support/one_node.h"

namespace circlet {
namespace {

std::string file_of(Graph graph) {
  MemorySink sink;
  write_circle(Model{.graphs = {std::move(graph)}}, sink);
  return std::string(sink.take().text());
}

const wire::SubGraph& entry_of(const std::string& file) { return *wire::GetModel(file.data())->subgraphs()->Get(0); }

template <typename T>
void overwrite(const void* table, flatbuffers::voffset_t field, T value) {
  ASSERT_TRUE(static_cast<flatbuffers::Table*>(const_cast<void*>(table))->SetField(field, value));
}

void expect_refused(const std::string& file, std::string_view words) {
  expect_error(ErrorKind::BadInput, words, [&] {
    const Model model = read_circle(Bytes::copy(file));
    Session(model, circle_reference()).call({});
  });
}

const Tensor kPair = reals({2}, {1, 2});
const TensorType kPairType{DType::Float32, {2}};

TEST(Contradictions, ACountThatIsNotTheNodes) {
  const std::string pack = file_of(one_node("PACK", {kPair, kPair}, {}, {DType::Float32, {2, 2}}));
  overwrite<std::int32_t>(entry_of(pack).operators()->Get(0)->builtin_options(), wire::PackOptions::VT_VALUES_COUNT, 3);
  expect_refused(pack, "values_count");
  const std::string split = file_of(one_node("SPLIT", {ints({}, {0}), kPair}, {}, {DType::Float32, {1}}));
  overwrite<std::int32_t>(entry_of(split).operators()->Get(0)->builtin_options(), wire::SplitOptions::VT_NUM_SPLITS, 2);
  expect_refused(split, "num_splits is 2");
  expect_refused(file_of(one_node("ADD", {kPair, kPair, kPair}, {}, kPairType)), "takes at most 2");
  expect_refused(file_of(one_node("SOFTMAX", {kPair, kPair}, {}, kPairType)), "takes at most 1");
}

TEST(Contradictions, OptionsThatAreMissingOrAnotherOperators) {
  const std::string search = file_of(one_node("ARG_MAX", {kPair, ints({}, {0})}, {}, {DType::Int64, {}}));
  overwrite<std::uint8_t>(entry_of(search).operators()->Get(0), wire::Operator::VT_BUILTIN_OPTIONS_TYPE, 0);
  expect_refused(search, "output_type");
  const std::string sum = file_of(one_node("ADD", {kPair, kPair}, {}, kPairType));
  overwrite(entry_of(sum).operators()->Get(0), wire::Operator::VT_BUILTIN_OPTIONS_TYPE,
            static_cast<std::uint8_t>(wire::BuiltinOptions::MulOptions));
  expect_refused(sum, "another operator");
}

TEST(Contradictions, ACastToAnotherTypeThanItsResults) {
  const std::string cast = file_of(one_node("CAST", {kPair}, {}, {DType::Int32, {2}}));
  overwrite(entry_of(cast).operators()->Get(0)->builtin_options(), wire::CastOptions::VT_OUT_DATA_TYPE,
            static_cast<std::int8_t>(wire::TensorType::INT64));
  expect_refused(cast, "cast float32 to int64");
}

TEST(Contradictions, AShapeBesideAnotherSignature) {
  const std::string file = file_of(one_node("ABS", {reals({1, 2}, {1, 2})}, {}, {DType::Float32, {kDynamic, 2}}));
  const_cast<flatbuffers::Vector<std::int32_t>*>(entry_of(file).tensors()->Get(0)->shape())->Mutate(1, 3);
  expect_refused(file, "shape signature");
}

// The numbers are those of TensorFlow's tools/versioning/op_version.cc.
TEST(OperatorVersions, FollowTheTypesAndOptions) {
  const auto version = [](const char* op, const std::vector<Tensor>& operands, Attributes options = {}) {
    const std::string file = file_of(one_node(op, operands, std::move(options), operands[0].type()));
    return wire::GetModel(file.data())->operator_codes()->Get(0)->version();
  };
  const Tensor whole = Tensor::zeros(DType::Int64, {2}), image = Tensor::zeros(DType::Float32, {1, 2, 2, 1});
  EXPECT_EQ(version("ADD", {kPair, kPair}), 1);
  EXPECT_EQ(version("ADD", {whole, whole}), 4);
  EXPECT_EQ(version("GATHER", {Tensor::zeros(DType::Bool, {2}), whole}), 3);
  EXPECT_EQ(version("FULLY_CONNECTED", {image, image, kPair}, {{"keep_num_dims", true}}), 5);
  EXPECT_EQ(version("DEPTHWISE_CONV_2D", {image, image, kPair}, {{"dilation_h_factor", 2}}), 2);
  EXPECT_EQ(version("RESIZE_BILINEAR", {image, ints({2}, {4, 4})}, {{"half_pixel_centers", true}}), 3);
  EXPECT_EQ(version("TRANSPOSE", {Tensor::zeros(DType::Float32, {1, 1, 1, 1, 2}), whole}), 4);
}

}  // namespace
}  // namespace circlet

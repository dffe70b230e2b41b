// The fast schedules of the recorded programs and operators. Other suites pin their references to what was recorded.

#include <filesystem>
#include <map>
#include <sstream>

#include "kernels/plan/planner.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "runtime/io/arrays/arrays.h"
#include "runtime/io/circle/circle_reader.h"
#include "runtime/io/pt2/pt2_reader.h"
#include "runtime/io/zip_archive.h"
#include "tests/kernels/plan/sketch.h"
#include "tests/support/litert_files.h"

namespace circlet {
namespace {

std::vector<Tensor> arrays_named(const Bytes& archive, std::string_view prefix) {
  std::vector<Tensor> tensors;
  for (const NamedArray& array : read_arrays(archive)) {
    if (array.name.starts_with(prefix)) tensors.push_back(array.tensor);
  }
  return tensors;
}

TEST(Recorded, AtenProgramsMatchTheReference) {
  std::string kernels;
  for (const auto& folder : std::filesystem::directory_iterator("tests/fixtures/programs")) {
    SCOPED_TRACE(folder.path().string());
    const Model model = read_pt2(Bytes::map_file(folder.path() / "model.pt2"));
    kernels += expect_fast_matches_reference(model, arrays_named(Bytes::map_file(folder.path() / "inputs.npz"), ""));
  }
  for (const char* kernel :
       {"gather", "gelu", "copy", "instance_norm", "layer_norm", "gemm", "convolution", "attention"}) {
    EXPECT_NE(kernels.find(kernel), std::string::npos) << kernel;
  }
}

TEST(Recorded, CircleOperatorsMatchTheReference) {
  const ZipReader archive(Bytes::map_file("tests/fixtures/circle/operators.zip"));
  std::istringstream index{std::string(archive.read("index.txt").text())};
  const Bytes files = archive.read("cases.bin");
  std::string name, runtime;
  std::size_t position = 0, model_size = 0, arrays_size = 0, fast = 0;
  const auto next_file = [&](std::size_t size) {
    return Bytes::copy(files.slice(std::exchange(position, position + size), size).text());
  };
  while (index >> name >> runtime >> runtime >> model_size >> arrays_size) {
    SCOPED_TRACE(name);
    const Model model = read_circle(next_file(model_size));
    const Bytes arrays = next_file(arrays_size);
    if (arrays_named(arrays, "output").empty()) continue;  // No runtime could run it.
    if (expect_fast_matches_reference(model, arrays_named(arrays, "input")) != "reference") ++fast;
  }
  EXPECT_GT(fast, 300U);
}

TEST(Recorded, CellsFollowTheReferenceFromCallToCall) {
  std::map<std::string, int> kernels;
  for (const std::string& name : litert_runs()) {
    if (name.find("LSTM") == std::string::npos && name.find("SVDF") == std::string::npos) continue;
    SCOPED_TRACE(name);
    const Model model = litert_model(name);
    const std::vector<Tensor> inputs = arrays_named(litert_files().read(name + ".npz"), "input_");
    ++kernels[expect_fast_matches_reference(model, inputs)];
    Session fast(model, reference_for(model), plan_fast), plain(model, reference_for(model));
    for (int call = 0; call < 5; ++call) expect_near(fast.call(inputs)[0], plain.call(inputs)[0]);
  }
  EXPECT_GE(kernels["general_lstm"], 12);
  EXPECT_GE(kernels["svdf"], 8);
}

// relu_(-x), and then the exponential of its result, or of an alias taken before the write.
Model writing_in_place(bool view_sees_it) {
  Model model{.dialect = Dialect::Aten, .graphs = {{}}};
  Graph& graph = model.entry();
  for (const char* name : {"x", "fresh", "view", "written", "later"}) graph.add_value({name, {DType::Float32, {2, 3}}});
  const Attributes self{{"self", Operand{0}}};
  graph.nodes = {{"neg", "aten.neg.default", {0}, {1}, self},
                 {"alias", "aten.alias.default", {1}, {2}, self, {}, 0},
                 {"relu_", "aten.relu_.default", {1}, {3}, self, {0}, 0},
                 {"exp", "aten.exp.default", {view_sees_it ? 2 : 3}, {4}, self}};
  graph.inputs = {0};
  graph.outputs = {4};
  return model;
}

TEST(InPlace, AWriteIsLeftToTheReferenceOnlyWhereAnAliasSeesIt) {
  const std::vector<Tensor> inputs{Tensor::of_reals(DType::Float32, {2, 3}, {-2, -1, 0, 1, 2, 3})};
  EXPECT_EQ(expect_fast_matches_reference(writing_in_place(true), inputs), "reference reference reference map");
  EXPECT_EQ(expect_fast_matches_reference(writing_in_place(false), inputs), "map map");
}

}  // namespace
}  // namespace circlet

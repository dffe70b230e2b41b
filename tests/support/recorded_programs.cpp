#include "tests/support/recorded_programs.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "runtime/io/arrays/arrays.h"
#include "runtime/io/zip_archive.h"

namespace circlet::testing {

std::vector<std::string> program_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(kPrograms)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

Bytes program_file(const std::string& name) { return Bytes::map_file(kPrograms + name + "/model.pt2"); }

std::vector<Tensor> arrays_in(const std::string& path) {
  std::vector<Tensor> tensors;
  for (const NamedArray& array : read_arrays(path)) tensors.push_back(array.tensor);
  return tensors;
}

const Node& node_named(const Model& model, std::string_view name) {
  for (const Node& node : model.entry().nodes) {
    if (node.name == name) return node;
  }
  fail(ErrorKind::Internal, "no node is named '{}'", name);
}

void expect_close(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t output = 0; output < actual.size(); ++output) {
    SCOPED_TRACE(fmt::format("output {}", output));
    ASSERT_EQ(actual[output].type().text(), expected[output].type().text());
    const DType dtype = expected[output].dtype();
    if (!is_floating(dtype)) {
      EXPECT_EQ(actual[output].to_integers(), expected[output].to_integers());
      continue;
    }
    const std::vector<double> got = actual[output].to_reals(), wanted = expected[output].to_reals();
    double largest = 0;
    for (const double value : wanted) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    const double allowed = largest * unit_roundoff(dtype) * (byte_width(dtype) == 2 ? 4 : 64);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      ASSERT_NEAR(got[i], wanted[i], allowed) << "element " << i;
    }
  }
}

void expect_error(ErrorKind kind, std::string_view words, const std::function<void()>& work) {
  try {
    work();
    ADD_FAILURE() << "no error; expected: " << words;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    EXPECT_NE(std::string_view(error.what()).find(words), std::string_view::npos) << error.what();
  }
}

Bytes with_member_changed(const Bytes& archive, std::string_view ending,
                          const std::function<std::string(std::string)>& change) {
  const ZipReader reader(archive);
  MemorySink sink;
  ZipWriter writer(sink);
  for (const std::string& name : reader.names()) {
    const std::string content(reader.read(name).text());
    writer.add_text(name, name.ends_with(ending) ? change(content) : content);
  }
  writer.finish();
  return sink.take();
}

Bytes with_graph_edited(const Bytes& archive, const std::string& old_text, const std::string& new_text) {
  return with_member_changed(archive, "models/model.json", [&](std::string json) {
    return json.replace(json.find(old_text), old_text.size(), new_text);
  });
}

}  // namespace circlet::testing

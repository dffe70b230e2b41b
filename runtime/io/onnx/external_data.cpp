#include "runtime/io/onnx/external_data.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "runtime/core/error.h"
#include "runtime/io/onnx/messages.h"

namespace circlet::onnx {
namespace {

namespace fs = std::filesystem;

std::set<std::string_view> locations_in(const ModelMessage& model) {
  std::set<std::string_view> locations;
  std::vector<Encoded> graphs{model.graph.value_or("")};
  const auto add_tensor = [&](Encoded tensor) {
    for (const auto& [key, value] : parse_tensor(tensor).external) {
      if (key == "location") locations.insert(value);
    }
  };
  const auto add_attributes = [&](const std::vector<AttributeMessage>& attributes) {
    for (const AttributeMessage& attribute : attributes) {
      add_tensor(attribute.tensor);
      if (!attribute.graph.empty()) graphs.push_back(attribute.graph);
    }
  };
  for (const FunctionMessage& function : model.functions) {
    add_attributes(function.defaults);
    for (const NodeMessage& node : function.nodes) add_attributes(node.attributes);
  }
  while (!graphs.empty()) {
    const GraphMessage graph = parse_graph(graphs.back());
    graphs.pop_back();
    for (const auto& initializer : graph.initializers) add_tensor(initializer.second);
    for (const NodeMessage& node : graph.nodes) add_attributes(node.attributes);
  }
  return locations;
}

}  // namespace

std::string data_file(const std::string& model_path, std::string_view location) {
  const std::string shown = printable(location);
  require(!location.empty() && location.find('\0') == std::string_view::npos, "its external data has no file name");
  std::error_code problem;
  require(fs::is_regular_file(model_path, problem), "keeps its weights in '{}', so it must be read from its own folder",
          shown);
  const fs::path folder = fs::absolute(model_path, problem).parent_path();
  const fs::path file = fs::weakly_canonical(folder / location, problem);
  // A model that is itself a link, as in a download cache, has its data beside the link or beside its target.
  const auto holds_file = [&](const fs::path& outer) {
    return !outer.empty() && std::mismatch(outer.begin(), outer.end(), file.begin(), file.end()).first == outer.end();
  };
  const fs::path written = fs::path(location).lexically_normal();
  require(
      written.is_relative() && *written.begin() != ".." &&
          (holds_file(fs::canonical(folder, problem)) || holds_file(fs::canonical(model_path, problem).parent_path())),
      "its external data '{}' lies outside the model's folder", shown);
  if (!fs::is_regular_file(file, problem)) {
    throw Error(ErrorKind::BadInput, fmt::format("keeps its weights in '{}', which is missing", shown),
                "Copy that file into the model's folder, under that name.");
  }
  return file;
}

std::vector<std::string> data_files(const Bytes& model, const std::string& model_path) {
  std::vector<std::string> files;
  for (const std::string_view location : locations_in(parse_model(model.text()))) {
    try {
      files.push_back(data_file(model_path, location));
    } catch (const Error&) {  // reading the model says what is wrong
    }
  }
  return files;
}

}  // namespace circlet::onnx

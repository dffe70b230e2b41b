#include "commands/package.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/core/error.h"
#include "runtime/io/circle/circle_file.h"
#include "runtime/io/circle/circle_writer.h"

namespace circlet {
namespace {

using Json = nlohmann::json;
using Open = Bytes (*)(const std::string&);
using Place = std::pair<std::size_t, std::size_t>;  // a model, and a position among its inputs or outputs

std::filesystem::path manifest_of(const std::filesystem::path& folder) { return folder / "metadata" / "MANIFEST"; }

ModelFile load_member(const std::filesystem::path& folder, const Json& manifest, std::size_t number, Open open) {
  const std::filesystem::path name =
      std::filesystem::path(manifest.at("models").at(number).get<std::string>()).lexically_normal();
  require(name.is_relative() && !name.empty() && *name.begin() != "..", "its model '{}' lies outside it",
          name.string());
  const Json types = manifest.value("model-types", Json::array());
  if (number < types.size() && types[number] != "circle" && types[number] != "tflite") {
    fail(ErrorKind::Unsupported, "its model '{}' is of the type {}, which only its own backend runs", name.string(),
         types[number].dump());
  }
  return load_checked(open(folder / name), folder / name);
}

// Puts the models' entry graphs into one, each after those that feed it.
class Joiner {
 public:
  Joiner(std::vector<Model> models, const Json& manifest)
      : models_(std::move(models)), joined_{.graphs = {{.name = "package"}}} {
    for (const Json& connection : manifest.value("model-connect", Json::array())) {
      for (const Json& to : connection.at("to")) {
        const bool is_new =
            feeders_.emplace(place(to, &Graph::inputs), place(connection.at("from"), &Graph::outputs)).second;
        require(is_new, "the input {} is connected twice", to.dump());
      }
    }
    for (const Json& input : manifest.at("pkg-inputs")) {
      const auto [model, position] = place(input, &Graph::inputs);
      const Graph& graph = models_[model].entry();
      joined_.entry().inputs.push_back(joined_.entry().add_value(graph.value(graph.inputs[position])));
      given_[{model, position}] = joined_.entry().inputs.back();
    }
    for (const Json& output : manifest.at("pkg-outputs")) {
      const ValueId id = result(place(output, &Graph::outputs));
      joined_.entry().outputs.push_back(id);
    }
    validate(joined_);
  }

  const Model& joined() const { return joined_; }

 private:
  // From "model:subgraph:position".
  Place place(const Json& text, std::vector<ValueId> Graph::*list) const {
    unsigned model = 0, subgraph = 0, position = 0;
    char rest = 0;
    const bool is_whole =
        std::sscanf(text.get<std::string>().c_str(), "%9u:%9u:%9u%c", &model, &subgraph, &position, &rest) == 3;
    require(is_whole && model < models_.size() && subgraph == 0 && position < (models_[model].entry().*list).size(),
            "its MANIFEST names the place {}, which does not exist", text.dump());
    return {model, position};
  }

  ValueId result(Place output) {
    const auto [entry, is_new] = results_.try_emplace(output.first);
    if (is_new) entry->second = append(output.first);
    require(!entry->second.empty(), "its models are connected in a circle");
    return entry->second[output.second];
  }

  ValueId operand(Place input, const Value& taken) {
    require(given_.contains(input) || feeders_.contains(input), "nothing feeds the input '{}'", taken.name);
    const ValueId id = given_.contains(input) ? given_.at(input) : result(feeders_.at(input));
    const Value& fed = joined_.entry().value(id);
    if (!taken.type.admits(fed.type) || fed.quantization != taken.quantization) {
      fail(ErrorKind::Unsupported, "it connects '{}' to '{}', which has another type, shape or scale", fed.name,
           taken.name);
    }
    return id;
  }

  // Returns the model's outputs.
  std::vector<ValueId> append(std::size_t number) {
    Model& model = models_[number];
    if (model.dialect != Dialect::Circle || !model.states.empty())
      fail(ErrorKind::Unsupported, "only Circle and TFLite models without state can be connected");
    std::map<ValueId, ValueId> ids{{kNoValue, kNoValue}};
    for (std::size_t i = 0; i < model.entry().inputs.size(); ++i)
      ids[model.entry().inputs[i]] = operand({number, i}, model.entry().value(model.entry().inputs[i]));
    const std::size_t shift = joined_.graphs.size() - 1;
    for (Graph& graph : model.graphs)
      circle_io::renumber_callees(graph, [&](std::size_t callee) { return callee + shift; });
    joined_.graphs.insert(joined_.graphs.end(), model.graphs.begin() + 1, model.graphs.end());
    const auto carried_over = [&](std::vector<ValueId> list) {
      for (ValueId& id : list) {
        if (!ids.contains(id)) ids[id] = joined_.entry().add_value(model.entry().value(id));
        id = ids[id];
      }
      return list;
    };
    for (Node node : model.entry().nodes) {
      node.inputs = carried_over(node.inputs);
      node.outputs = carried_over(node.outputs);
      joined_.entry().nodes.push_back(std::move(node));
    }
    return carried_over(model.entry().outputs);
  }

  std::vector<Model> models_;
  Model joined_;
  std::map<Place, Place> feeders_;
  std::map<Place, ValueId> given_;
  std::map<std::size_t, std::vector<ValueId>> results_;  // by model; empty while it is being appended
};

ModelFile load(const std::filesystem::path& folder, const Json& manifest, Open open) {
  constexpr std::size_t kMostModels = 256;
  const std::size_t count = manifest.at("models").size();
  require(count > 0 && count <= kMostModels, "its MANIFEST lists {} models", count);
  if (!manifest.contains("pkg-inputs") && !manifest.contains("model-connect")) {
    ModelFile first = load_member(folder, manifest, 0, open);
    if (count > 1)
      first.model.notes.push_back(
          fmt::format("the package connects none of its {} models, so only the first counts", count));
    return first;
  }
  std::vector<Model> models;
  for (std::size_t number = 0; number < count; ++number)
    models.push_back(load_member(folder, manifest, number, open).model);
  ScratchFile file;
  write_circle(Joiner(std::move(models), manifest).joined(), file);
  return load_checked(file.map(), folder);
}

}  // namespace

std::vector<std::string> package_files(const std::string& folder) {
  std::error_code unreadable;
  std::vector<std::string> files;
  if (!std::filesystem::exists(manifest_of(folder), unreadable)) return files;
  using enum std::filesystem::directory_options;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, skip_permission_denied, unreadable)) {
    if (entry.is_regular_file(unreadable)) files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

ModelFile load_package(const std::string& folder, Open open) {
  return in_file(folder, [&] {
    const std::filesystem::path path = manifest_of(folder);
    std::error_code unreadable;
    require(std::filesystem::exists(path, unreadable), "is a folder, but no ONE package: it has no metadata/MANIFEST");
    try {
      const Bytes text = Bytes::map_file(path);
      const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
        constexpr int kDeepest = 16;
        require(depth <= kDeepest, "its MANIFEST nests too deeply");
        return true;
      };
      return load(folder, Json::parse(text.text(), limit_depth), open);
    } catch (const Json::exception& problem) {
      fail(ErrorKind::BadInput, "its MANIFEST is damaged: {}", problem.what());
    }
  });
}

}  // namespace circlet

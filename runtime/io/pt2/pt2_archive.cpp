#include "runtime/io/pt2/pt2_archive.h"

#include "runtime/core/error.h"
#include "runtime/io/pt2/tensor_meta.h"

namespace circlet::pt2 {
namespace {

constexpr std::string_view kFirstGenerationGraph = "serialized_exported_program.json";
constexpr std::string_view kModels = "models/", kJson = ".json";

std::string folder_of(const std::string& member) { return member.substr(0, member.rfind('/') + 1); }

template <typename Read>
auto naming_tensor(std::string_view name, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    fail(error.kind(), "cannot read the tensor '{}': {}", printable(name), error.cause());
  }
}

}  // namespace

std::vector<std::string> Pt2Archive::graph_members(const ZipReader& zip) {
  std::vector<std::string> found;
  for (const std::string& name : zip.names()) {
    const std::string folder = folder_of(name);
    if (name.substr(folder.size()) == kFirstGenerationGraph) return {name};
    if (!folder.ends_with(kModels) || !name.ends_with(kJson) || name.substr(folder.size()).starts_with('.')) continue;
    if (!zip.contains(folder.substr(0, folder.size() - kModels.size()) + "archive_format")) continue;
    found.insert(name.ends_with("/model.json") ? found.begin() : found.end(), name);
  }
  return found;
}

std::string Pt2Archive::program_name(const std::string& graph) {
  const std::size_t first = folder_of(graph).size();
  return graph.substr(first, graph.size() - first - kJson.size());
}

Pt2Archive::Pt2Archive(const ZipReader& file, const std::string& graph) : zip_(file) {
  program_.emplace(zip_.read(graph).text(), graph);
  std::string top = folder_of(graph);
  if (graph.ends_with(kFirstGenerationGraph)) {
    weights_.pickle_member = top + "serialized_state_dict.pt";
    constants_.pickle_member = top + "serialized_constants.pt";
    samples_member_ = top + "serialized_example_inputs.pt";
    return;
  }
  const std::string model = program_name(graph);
  top.resize(top.size() - kModels.size());
  if (zip_.contains(top + "byteorder") && zip_.read(top + "byteorder").text() == "big") {
    fail(ErrorKind::Unsupported, "the archive was written on a big-endian machine");
  }
  const auto locate = [&](Store& store, std::string_view kind) {
    store.folder = fmt::format("{}data/{}/", top, kind);
    store.pickle_member = fmt::format("{}{}.pt", store.folder, model);
    store.config_member = fmt::format("{}{}_{}_config.json", store.folder, model, kind);
  };
  locate(weights_, "weights");
  locate(constants_, "constants");
  samples_member_ = fmt::format("{}data/sample_inputs/{}.pt", top, model);
}

Tensor Pt2Archive::fetch(Store& store, std::string_view name) {
  return naming_tensor(name, [&] {
    if (is_raw(store)) return fetch_raw(store, name);
    if (!store.pickled) store.pickled.emplace(zip_.read(store.pickle_member));
    return store.pickled->tensor_named(name);
  });
}

InnerTensors Pt2Archive::inner_tensors(std::string_view weight) {
  if (!is_raw(weights_)) return {};
  return naming_tensor(weight, [&] {
    const auto [entry, storage] = entry_of(weights_, weight);
    return entry["use_pickle"].boolean() ? TorchSave(storage).inner_tensors() : InnerTensors();
  });
}

std::pair<Json, const Bytes&> Pt2Archive::entry_of(Store& store, std::string_view name) {
  if (!store.config) {
    store.config.emplace(zip_.read(store.config_member).text(), store.config_member);
    for (const Json::Member& entry : store.config->root()["config"].members()) store.entries.insert(entry);
  }
  const auto found = store.entries.find(name);
  if (found == store.entries.end()) fail(ErrorKind::BadInput, "'{}' does not list it", printable(store.config_member));
  const Json entry = found->second;
  const std::string member = store.folder + std::string(entry["path_name"].string());
  if (!store.storages.contains(member)) store.storages[member] = zip_.read(member);
  return {entry, store.storages[member]};
}

Tensor Pt2Archive::fetch_raw(Store& store, std::string_view name) {
  const auto [entry, storage] = entry_of(store, name);
  if (entry["use_pickle"].boolean()) return TorchSave(storage).tensor();

  Value described{.name = std::string(name)};
  const Json meta = entry["tensor_meta"];
  read_tensor_meta(meta, described);
  Placement placement{described.type, described.aten.strides, meta["storage_offset"]["as_int"].integer()};
  if (is_complex_code(meta["dtype"].integer())) placement = placement_of_parts(placement);
  require(storage.size() > 0 || element_count(placement.type.shape) == 0,
          "the archive has no data for this weight, as when a model is exported on the meta device");
  return tensor_in_storage(storage, placement);
}

std::vector<TorchSave::Leaf> Pt2Archive::sample_inputs() const {
  if (!zip_.contains(samples_member_)) return {};
  const Bytes saved = zip_.read(samples_member_);
  return saved.size() == 0 ? std::vector<TorchSave::Leaf>() : TorchSave(saved).leaves();
}

}  // namespace circlet::pt2

#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/io/pt2/json.h"
#include "runtime/io/pt2/torch_save.h"

namespace circlet::pt2 {

// The parts of one program in a .pt2 archive, wherever its generation keeps them.
class Pt2Archive {
 public:
  Pt2Archive(const ZipReader& file, const std::string& graph);  // the file must outlive it

  // The members that hold a program's graph; first the one that torch.export.load takes.
  static std::vector<std::string> graph_members(const ZipReader& zip);
  static std::string program_name(const std::string& graph);

  Json program() const { return program_->root(); }
  Tensor weight(std::string_view name) { return fetch(weights_, name); }      // a parameter or a persistent buffer
  Tensor constant(std::string_view name) { return fetch(constants_, name); }  // any other lifted tensor
  InnerTensors inner_tensors(std::string_view weight);                        // none unless it is of a tensor subclass
  std::vector<TorchSave::Leaf> sample_inputs() const;

 private:
  // Tensors by name: one torch.save member in the first two generations, raw storages and a config in the third.
  struct Store {
    std::string folder, pickle_member, config_member;
    std::optional<TorchSave> pickled;
    std::optional<JsonDocument> config;
    std::map<std::string_view, Json> entries;
    std::map<std::string, Bytes> storages;
  };

  bool is_raw(const Store& store) const { return !store.config_member.empty() && !zip_.contains(store.pickle_member); }
  Tensor fetch(Store& store, std::string_view name);
  Tensor fetch_raw(Store& store, std::string_view name);
  std::pair<Json, const Bytes&> entry_of(Store& store, std::string_view name);

  const ZipReader& zip_;
  std::optional<JsonDocument> program_;
  Store weights_, constants_;
  std::string samples_member_;
};

}  // namespace circlet::pt2

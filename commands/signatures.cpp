#include "commands/signatures.h"

#include <filesystem>

#include "commands/inputs.h"
#include "runtime/core/error.h"

namespace circlet {

std::vector<Model> entry_points(Model model) {
  std::vector<Model> others = std::exchange(model.other_signatures, {}), all;
  all.push_back(std::move(model));
  for (Model& other : others) {
    other.path = all.front().path;
    if (!other.signature.key.empty()) all.push_back(std::move(other));
  }
  return all;
}

Model chosen_signature(Model model, const std::string& name) {
  std::vector<Model> all = entry_points(std::move(model));
  for (Model& each : all) {
    if (name.empty() || each.signature.key == name) return std::move(each);
  }
  const std::string fix = all[0].signature.key.empty() ? "It has none, so leave out --signature."
                                                       : fmt::format("It has {}.", signature_names(all));
  throw Error(Error(ErrorKind::BadInput, fmt::format("has no signature '{}'", name), fix).in_file(all[0].path));
}

std::string signature_names(const std::vector<Model>& entry_points) {
  std::string names;
  for (const Model& each : entry_points) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", each.signature.key);
  return names;
}

std::string inputs_for(const Model& entry_point, const std::string& path) {
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(path, unreadable)) {
    const std::filesystem::path name = entry.is_directory() ? entry.path().filename() : entry.path().stem();
    if (name == entry_point.signature.key) return entry.path();
  }
  try {
    std::vector<std::string> notes;
    read_inputs(entry_point, path, notes);
    return path;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput) throw;
    return {};
  }
}

}  // namespace circlet

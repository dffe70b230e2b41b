#include "commands/load.h"

#include <algorithm>
#include <filesystem>

#include "commands/dialects.h"
#include "commands/package.h"
#include "runtime/core/error.h"
#include "runtime/io/zip_archive.h"

namespace circlet {
namespace {

constexpr const char* kExportAdvice =
    "Save the model with torch.export.save(torch.export.export(model, inputs), path).";

[[noreturn]] void refuse(std::string what, std::string fix) {
  throw Error(ErrorKind::BadInput, std::move(what), std::move(fix));
}

[[noreturn]] void refuse_archive(const ZipReader& archive) {
  const auto has = [&](std::string_view ending) {
    return std::any_of(archive.names().begin(), archive.names().end(),
                       [&](const std::string& name) { return name.ends_with(ending); });
  };
  if (has("constants.pkl")) refuse("is a TorchScript archive, not a PyTorch export", kExportAdvice);
  if (has("data.pkl")) refuse("is a torch.save checkpoint, which holds weights but no graph", kExportAdvice);
  if (has(".npy")) refuse("is a NumPy archive, not a model", "The model comes first; arrays go after --inputs.");
  if (has(".pt2") || has(".onnx") || has(".circle") || has(".tflite"))
    refuse("is a zip archive with a model inside", "Unpack it first.");
  refuse("is a zip archive, but not one that torch.export.save wrote", kExportAdvice);
}

[[noreturn]] void refuse_foreign(std::string_view content) {
  if (content.empty()) refuse("is empty", "");
  if (content.starts_with("version https://git-lfs")) {
    refuse("is a Git LFS pointer, not the model itself", "Fetch the file with `git lfs pull`.");
  }
  if (content.starts_with("\x93NUMPY") || content.starts_with("\x89HDF")) {
    refuse("holds arrays, not a model", "The model comes first; arrays go after --inputs.");
  }
  if (content.starts_with("\x80\x02") || content.starts_with("\x80\x04")) {
    refuse("is a pickle, such as an old torch.save checkpoint, which holds no graph", kExportAdvice);
  }
  if (content.starts_with("\x1f\x8b")) refuse("is compressed with gzip", "Unpack it first.");
  if (content.size() > 10 && content.substr(8, 2) == "{\"") {
    refuse("looks like a safetensors file, which holds weights but no graph", kExportAdvice);
  }
  refuse("is not a .pt2, .onnx, .circle or .tflite model", "");
}

Model read_by_content(const Bytes& content, const std::string& name) {
  for (const DialectRow& row : dialects()) {
    if (row.recognises(content)) return row.read(content, name);
  }
  if (content.size() >= 8 && (content.text().substr(4, 3) == "CIR" || content.text().substr(4, 3) == "TFL")) {
    refuse(fmt::format("has the identifier {}, from another schema than CIR0 or TFL3", content.text().substr(4, 4)),
           "A newer Circlet may read it.");
  }
  if (!looks_like_zip(content)) refuse_foreign(content.text());
  refuse_archive(ZipReader(content));
}

ModelFile read_file(const Bytes& content, const std::string& name) {
  Model model = in_file(name, [&] { return read_by_content(content, name); });
  model.path = name;
  return {content, std::move(model)};
}

bool is_folder(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable);
}

}  // namespace

Model load_model(const std::string& path) { return load_checked(path).model; }

Model load_copy(const std::string& path) {
  if (is_folder(path)) return load_package(path, Bytes::read_file).model;
  Model model = load_checked(Bytes::read_file(path), path).model;
  if (data_files_of(path).empty()) return model;
  for (Graph& graph : model.graphs) {
    for (Value& value : graph.values) {
      if (value.is_constant()) value.constant = value.constant.clone();
    }
  }
  return model;
}

ModelFile load_checked(const std::string& path) {
  ModelFile file = load_as_recorded(path);
  complete_types(file.model);
  return file;
}

ModelFile load_checked(const Bytes& content, const std::string& name) {
  ModelFile file = read_file(content, name);
  complete_types(file.model);
  return file;
}

void complete_types(Model& model) {
  const auto complete = row_of(model.dialect).complete_types;
  if (complete == nullptr) return;
  in_file(model.path, [&] {
    complete(model);
    for (Model& other : model.other_signatures) complete(other);
  });
}

ModelFile load_as_recorded(const std::string& path) {
  return is_folder(path) ? load_package(path, Bytes::map_file) : read_file(Bytes::map_file(path), path);
}

}  // namespace circlet

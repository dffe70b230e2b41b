#include "runtime/io/arrays/data_set.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>
#include <set>

#include "runtime/core/error.h"
#include "runtime/core/folders.h"
#include "runtime/io/arrays/hdf5_file.h"
#include "runtime/io/arrays/npy.h"
#include "runtime/io/zip_archive.h"

namespace circlet {
namespace {

namespace fs = std::filesystem;

std::size_t raw_size(const TensorType& type) {
  require(is_static(type.shape),
          "it is no .npz, .npy or HDF5 file, and raw bytes cannot give the sizes of an input of {}", type.text());
  return static_cast<std::size_t>(element_count(type.shape)) * byte_width(type.dtype);
}

// Cuts `bytes` into the inputs from `first` on, `count` of them.
void append_raw(const Bytes& bytes, const std::vector<TensorType>& inputs, std::size_t first, std::size_t count,
                std::vector<NamedArray>& arrays) {
  require(first + count <= inputs.size(), "it holds more inputs than the model's {}", inputs.size());
  require(!bytes.text().starts_with("version https://git-lfs"),
          "it is a Git LFS pointer; fetch it with `git lfs pull`");
  std::size_t total = 0, as_floats = 0, offset = 0;
  for (std::size_t i = first; i < first + count; ++i) {
    total += raw_size(inputs[i]);
    as_floats += raw_size({DType::Float32, inputs[i].shape});
  }
  if (bytes.size() != total && bytes.size() == as_floats) {
    throw Error(
        ErrorKind::BadInput, fmt::format("it has {} raw bytes where the model takes {}", as_floats, total),
        "They look like float32, but raw bytes must have the input's own type. Give floats as .npz or as typed HDF5.");
  }
  if (bytes.size() != total) {
    throw Error(ErrorKind::BadInput, fmt::format("it has {} raw bytes where the model takes {}", bytes.size(), total),
                "A sample is an .npz, .npy or HDF5 file, or raw bytes. Keep other data out of a folder of samples.");
  }
  for (std::size_t i = first; i < first + count; offset += raw_size(inputs[i++])) {
    arrays.push_back({fmt::format("arr_{}", i),
                      Tensor::borrow(inputs[i].dtype, inputs[i].shape, bytes.data.subspan(offset), bytes.owner)});
  }
}

DataSet numbered_files(const std::string& prefix, const std::vector<TensorType>& inputs) {
  const auto read = [=](std::size_t) {
    std::vector<NamedArray> arrays;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string path = prefix + std::to_string(i);
      in_file(path, [&] { append_raw(Bytes::map_file(path), inputs, i, 1, arrays); });
    }
    return arrays;
  };
  return {{prefix}, read};
}

DataSet hdf5_file(const std::string& path, const std::vector<TensorType>& inputs) {
  const Hdf5Contents contents = survey_hdf5(path);
  DataSet data;
  for (std::size_t i = 0; i < contents.samples; ++i) data.names.push_back(fmt::format("{}, sample {}", path, i));
  data.read = [=](std::size_t sample) {
    if (!contents.is_raw) return read_hdf5_sample(path, sample, inputs);
    std::vector<NamedArray> arrays;
    for (const NamedArray& array : read_hdf5_sample(path, sample, {})) {
      const auto tensor = std::make_shared<const Tensor>(array.tensor);
      append_raw({tensor->bytes(), tensor}, inputs, arrays.size(), 1, arrays);
    }
    return arrays;
  };
  return data;
}

// What people keep beside their samples.
bool is_document_or_model(const fs::path& file) {
  static const std::set<std::string> kinds = {
      ".md",  ".txt", ".rst", ".json", ".csv", ".tsv", ".yaml",   ".yml",    ".toml", ".xml",   ".html",
      ".log", ".py",  ".sh",  ".ini",  ".db",  ".pt2", ".circle", ".tflite", ".onnx", "readme", "license"};
  std::string kind = file.has_extension() ? file.extension() : file.filename();
  for (char& letter : kind) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return kinds.contains(kind);
}

// No samples for a document or a model. Anything else is a sample, even one that cannot be read.
DataSet file_in_folder(const std::string& path, const std::vector<TensorType>& inputs) {
  const Bytes file = Bytes::map_file(path);
  const auto read_raw = [=](std::size_t) {
    std::vector<NamedArray> arrays;
    append_raw(Bytes::map_file(path), inputs, 0, inputs.size(), arrays);
    return arrays;
  };
  if (looks_like_hdf5(file)) return hdf5_file(path, inputs);
  if (!looks_like_npy(file) && is_document_or_model(path)) return {.passed_over = {path}};
  if (!looks_like_npy(file) && !looks_like_zip(file)) return {{path}, read_raw};
  return {{path}, [=](std::size_t) { return read_sample(Bytes::map_file(path)); }};
}

DataSet folder(const std::string& path, const std::vector<TensorType>& inputs) {
  DataSet all;
  std::vector<std::pair<std::shared_ptr<const DataSet>, std::size_t>> samples;
  for (const std::string& file : data_set_files(path)) {
    const auto part = std::make_shared<const DataSet>(in_file(file, [&] { return file_in_folder(file, inputs); }));
    for (std::size_t i = 0; i < part->names.size(); ++i) samples.emplace_back(part, i);
    all.names.insert(all.names.end(), part->names.begin(), part->names.end());
    all.passed_over.insert(all.passed_over.end(), part->passed_over.begin(), part->passed_over.end());
  }
  all.read = [samples](std::size_t sample) { return samples[sample].first->read(samples[sample].second); };
  return all;
}

DataSet open_any(const std::string& path, const std::vector<TensorType>& inputs) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return folder(path, inputs);
  if (!fs::exists(path, ignored) && fs::exists(path + "0", ignored)) return numbered_files(path, inputs);
  const Bytes file = Bytes::map_file(path);
  if (looks_like_hdf5(file)) return hdf5_file(path, inputs);
  return {{path}, [=](std::size_t) { return read_sample(file); }};
}

}  // namespace

DataSet open_data_set(const std::string& path, const std::vector<TensorType>& inputs) {
  return in_file(path, [&] {
    DataSet data = open_any(path, inputs);
    if (data.names.empty()) {
      throw Error(ErrorKind::BadInput, "the data set is empty: it holds no sample",
                  "Give an .npz file of inputs, a folder of them, or an HDF5 file in ONE's layout.");
    }
    data.read = [names = data.names, read = data.read](std::size_t sample) {
      return in_file(names.at(sample), [&] { return read(sample); });
    };
    return data;
  });
}

std::vector<std::string> data_set_files(const std::string& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return raw_files(path, 0);
  if (!fs::is_directory(path, ignored)) return {path};
  std::vector<std::string> files;
  for (const std::string& below : folders_below(path)) {
    for (const std::string& name : names_in(fs::path(path) / below)) {
      const fs::path file = fs::path(path) / below / name;
      if (name[0] != '.' && !fs::is_directory(file, ignored)) files.push_back(file);
    }
  }
  std::sort(files.begin(), files.end(),
            [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

std::vector<std::string> raw_files(const std::string& prefix, std::size_t count) {
  std::vector<std::string> files;
  std::error_code ignored;
  while (files.size() < count || fs::is_regular_file(prefix + std::to_string(files.size()), ignored)) {
    files.push_back(prefix + std::to_string(files.size()));
  }
  return files;
}

void write_raw_files(const std::vector<Tensor>& tensors, const std::string& prefix) {
  const std::vector<std::string> paths = raw_files(prefix, tensors.size());
  std::deque<OutputFile> files;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    files.emplace_back(paths[i]).write(tensors[i].narrowed().bytes());
    files.back().close();
  }
  replace_together(files, {paths.begin() + std::ssize(tensors), paths.end()});
}

}  // namespace circlet

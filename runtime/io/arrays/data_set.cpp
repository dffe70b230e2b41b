#include "runtime/io/arrays/data_set.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>

#include "runtime/core/error.h"
#include "runtime/io/arrays/hdf5_file.h"

namespace circlet {
namespace {

namespace fs = std::filesystem;

std::size_t raw_size(const TensorType& type) {
  require(is_static(type.shape), "raw bytes cannot give the sizes of an input of {}", type.text());
  return static_cast<std::size_t>(element_count(type.shape)) * byte_width(type.dtype);
}

// Cuts `bytes` into the inputs from `first` on, `count` of them.
void append_raw(const Bytes& bytes, const std::vector<TensorType>& inputs, std::size_t first, std::size_t count,
                std::vector<NamedArray>& arrays) {
  require(first + count <= inputs.size(), "it holds more inputs than the model's {}", inputs.size());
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
  require(bytes.size() == total, "it has {} raw bytes where the model takes {}", bytes.size(), total);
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

DataSet folder(const std::string& path, const std::vector<TensorType>& inputs) {
  std::vector<std::string> numpy_files, other_files;
  for (const fs::path file : data_set_files(path)) {
    (file.extension() == ".npz" || file.extension() == ".npy" ? numpy_files : other_files).push_back(file.string());
  }
  const bool is_raw = numpy_files.empty();
  std::vector<std::string> files = is_raw ? other_files : numpy_files;
  const auto read = [=](std::size_t sample) {
    if (!is_raw) return read_arrays(files[sample]);
    std::vector<NamedArray> arrays;
    in_file(files[sample], [&] { append_raw(Bytes::map_file(files[sample]), inputs, 0, inputs.size(), arrays); });
    return arrays;
  };
  return {files, read};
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

DataSet open_any(const std::string& path, const std::vector<TensorType>& inputs) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return folder(path, inputs);
  if (!fs::exists(path, ignored) && fs::exists(path + "0", ignored)) return numbered_files(path, inputs);
  const Bytes file = Bytes::map_file(path);
  if (looks_like_hdf5(file)) return hdf5_file(path, inputs);
  return {{path}, [=](std::size_t) { return read_arrays(file); }};
}

}  // namespace

DataSet open_data_set(const std::string& path, const std::vector<TensorType>& inputs) {
  return in_file(path, [&] {
    DataSet data = open_any(path, inputs);
    if (data.names.empty()) {
      throw Error(ErrorKind::BadInput, "the data set is empty: it holds no sample",
                  "Give an .npz file of inputs, a folder of them, or an HDF5 file in ONE's layout.");
    }
    return DataSet{data.names, [data](std::size_t sample) {
                     return in_file(data.names.at(sample), [&] { return data.read(sample); });
                   }};
  });
}

std::vector<std::string> data_set_files(const std::string& path) {
  std::vector<std::string> files;
  std::error_code problem, ignored;
  if (fs::is_directory(path, ignored)) {
    for (fs::directory_iterator entry(path, problem), end; !problem && entry != end; entry.increment(problem)) {
      if (!entry->path().filename().string().starts_with('.') && !entry->is_directory(ignored)) files.push_back(entry->path());
    }
    require(!problem, "the folder cannot be read: {}", problem.message());
    std::sort(files.begin(), files.end(),
              [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  } else if (fs::exists(path, ignored)) {
    files.push_back(path);
  } else {
    while (fs::exists(path + std::to_string(files.size()), ignored)) files.push_back(path + std::to_string(files.size()));
  }
  return files;
}

void write_raw_files(const std::vector<Tensor>& tensors, const std::string& prefix) {
  std::deque<OutputFile> files;
  for (const Tensor& tensor : tensors)
    files.emplace_back(prefix + std::to_string(files.size())).write(tensor.narrowed().bytes());
  for (OutputFile& file : files) file.commit();
}

}  // namespace circlet

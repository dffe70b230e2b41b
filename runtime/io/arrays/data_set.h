#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/io/arrays/arrays.h"

namespace circlet {

// Samples of a model's inputs, each read when it is asked for.
struct DataSet {
  std::vector<std::string> names;  // for messages: "images/17.npz", "data.h5, sample 17"
  std::function<std::vector<NamedArray>(std::size_t)> read;
  std::vector<std::string> passed_over;  // the documents and models in a folder
};

// `path` is one of:
//   an .npz or .npy file          one sample
//   an HDF5 file in ONE's layout  /value/<sample>/<input>
//   the prefix of raw files       <prefix>0, <prefix>1, ...: one sample, as circle-interpreter reads it
//   a folder                      every file in it and below it, by name, with numbers compared as numbers. One that is
//                                 none of the above holds all inputs as raw bytes, as circle-eval-diff reads them.
// Raw bytes take their types from `inputs`. Throws if there is no sample.
DataSet open_data_set(const std::string& path, const std::vector<TensorType>& inputs);

// The files that open_data_set() may read for this path. None if there is nothing there.
std::vector<std::string> data_set_files(const std::string& path);

// What write_raw_files() replaces: the files for `count` tensors, and those that follow them from an earlier, larger
// set.
std::vector<std::string> raw_files(const std::string& prefix, std::size_t count);
// Writes <prefix>0, <prefix>1, ..., as circle-interpreter does.
void write_raw_files(const std::vector<Tensor>& tensors, const std::string& prefix);

}  // namespace circlet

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
};

// `path` is one of:
//   an .npz or .npy file          one sample
//   a folder of them              in the order of their names, with numbers compared as numbers
//   a folder of raw files         each holds all inputs, one after another, as circle-eval-diff reads them
//   an HDF5 file in ONE's layout  /value/<sample>/<input>
//   the prefix of raw files       <prefix>0, <prefix>1, ...: one sample, as circle-interpreter reads it
// Raw bytes take their types from `inputs`. Throws if there is no sample.
DataSet open_data_set(const std::string& path, const std::vector<TensorType>& inputs);

// The files that open_data_set() may read for this path. None if there is nothing there.
std::vector<std::string> data_set_files(const std::string& path);

// Writes <prefix>0, <prefix>1, ..., as circle-interpreter does. None replaces an older file until all are written.
void write_raw_files(const std::vector<Tensor>& tensors, const std::string& prefix);

}  // namespace circlet

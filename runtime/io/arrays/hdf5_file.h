#pragma once

#include <string>
#include <vector>

#include "runtime/io/arrays/arrays.h"

// ONE's data sets: /value/<sample>/<input>, each numbered from 0.
namespace circlet {

bool looks_like_hdf5(const Bytes& file);

struct Hdf5Contents {
  std::size_t samples = 0;
  bool is_raw = false;  // the arrays are bare bytes
};

Hdf5Contents survey_hdf5(const std::string& path);

// A small file can describe a huge array, so one whose shape suits none of `inputs` is refused unread. Without
// `inputs`, any is read.
std::vector<NamedArray> read_hdf5_sample(const std::string& path, std::size_t sample,
                                         const std::vector<TensorType>& inputs);

}  // namespace circlet

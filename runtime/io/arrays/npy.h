#pragma once

#include <string>

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"

namespace circlet {

bool looks_like_npy(const Bytes& file);

// NPY versions 1 to 3, in either byte order and either axis order. The result is contiguous.
Tensor read_npy(const Bytes& file);

// What precedes the row-major elements of an array of this type, which NumPy must have.
std::string npy_header(const TensorType& type);

}  // namespace circlet

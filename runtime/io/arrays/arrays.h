#pragma once

#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"

namespace circlet {

struct NamedArray {
  std::string name;
  Tensor tensor;
};

// The arrays of an .npz in the archive's order, or a lone .npy as "arr_0". Recognised by content; errors name the file.
std::vector<NamedArray> read_arrays(const std::string& path);
std::vector<NamedArray> read_arrays(const Bytes& file);

// Letters, digits and '_'. An array's name becomes a file's when the archive is unpacked, so it must not steer a path.
std::string plain_name(std::string_view name);

// The names must be plain and distinct. NumPy has no bfloat16 or 4-bit types: they become float32 and 8-bit integers.
void write_npz(const std::vector<NamedArray>& arrays, Sink& sink);

}  // namespace circlet

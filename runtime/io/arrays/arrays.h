#pragma once

#include <exception>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"

namespace circlet {

struct NamedArray {
  std::string name;
  Tensor tensor;
  std::exception_ptr refusal;  // from read_sample(), in place of a tensor; for whoever needs this array to throw
};

// The arrays of an .npz in the archive's order, or a lone .npy as "arr_0". Recognised by content; errors name the file.
std::vector<NamedArray> read_arrays(const std::string& path);
std::vector<NamedArray> read_arrays(const Bytes& file);
// The same, but an array of a type that no model takes, such as a label's string, is no error unless it is used.
std::vector<NamedArray> read_sample(const Bytes& file);

// The name itself, but for what a zip member's cannot hold: backslashes, what is not printable, and "../".
std::string savable_name(std::string_view name);

// The names must be savable and distinct. NumPy has no bfloat16 or 4-bit types: they become float32 and 8-bit integers.
void write_npz(const std::vector<NamedArray>& arrays, Sink& sink);

}  // namespace circlet

#pragma once

#include <cstdint>
#include <string>

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"

namespace circlet {

bool looks_like_hdf5(const Bytes& file);

// The file that the HDF5 library is working on, or null. The library can crash on a damaged one; a signal handler may
// ask.
const char* hdf5_file_in_use();

// An HDF5 file, open for reading. The HDF5 library is loaded by the first one, since it and the libraries that it needs
// would slow every start of the program.
class Hdf5File {
 public:
  explicit Hdf5File(const std::string& path);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  std::size_t members(const std::string& group) const;
  bool has_attribute(const std::string& object, const char* name) const;
  Tensor read(const std::string& dataset) const;

 private:
  std::string shown_path_;
  std::int64_t id_;
};

}  // namespace circlet

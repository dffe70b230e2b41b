#pragma once

#include <cstdint>
#include <string>

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"

namespace circlet {

bool looks_like_hdf5(const Bytes& file);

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
  std::int64_t id_;
};

}  // namespace circlet

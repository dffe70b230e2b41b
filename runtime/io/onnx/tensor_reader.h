#pragma once

#include <map>
#include <string>

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"
#include "runtime/io/onnx/messages.h"

namespace circlet::onnx {

// Decodes the tensors of one model. They borrow from its file, or from the files of external data beside it.
class TensorReader {
 public:
  TensorReader(Bytes file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  Tensor read(Encoded bytes);

 private:
  Bytes external_bytes(const TensorMessage& tensor, std::size_t needed);
  const Bytes& external_file(std::string_view location);

  Bytes file_;
  std::string path_;
  std::map<std::string_view, Bytes> external_;  // by location
};

}  // namespace circlet::onnx

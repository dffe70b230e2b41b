#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/files.h"

namespace circlet::onnx {

// The file that the model at `model_path` names by `location`. Throws BadInput if it is missing, or lies outside the
// model's folder.
std::string data_file(const std::string& model_path, std::string_view location);

// All such files of a model. It decodes no weight, and leaves out what data_file() refuses.
std::vector<std::string> data_files(const Bytes& model, const std::string& model_path);

}  // namespace circlet::onnx

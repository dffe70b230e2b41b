#pragma once

#include <string>

#include "runtime/core/files.h"
#include "runtime/exec/schedule.h"

namespace circlet {

// Opens a .pt2, .circle or .tflite file, recognised by its content.
Model load_model(const std::string& path);
Model load_model(const Bytes& content, const std::string& name);
// Loading leaves a .pt2 file's weights unread. This reads them, and throws if one does not match its checksum.
void check_weights(const Bytes& content, const std::string& name);

const KernelTable& reference_kernels(Dialect dialect);
Planner fast_planner();

}  // namespace circlet

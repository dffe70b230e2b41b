#pragma once

#include <optional>
#include <span>
#include <string>

#include "converter/convert.h"
#include "runtime/core/files.h"
#include "runtime/exec/kernel.h"

namespace circlet {

// All that the commands need of one dialect. A new one is its own folders, a name in `Dialect`, and a row here.
struct DialectRow {
  Dialect dialect;
  std::string_view name;       // in flags and JSON: "aten"
  std::string_view title;      // for people: "ATen"
  std::string_view file_kind;  // "a PyTorch export"
  std::string_view extension;  // of a file that Circlet writes: ".pt2"

  bool (*recognises)(const Bytes& content);
  Model (*read)(const Bytes& content, const std::string& path);
  // `inputs` are what the model will be run on, for a format that must record their sizes.
  void (*write)(Model model, const std::vector<Tensor>& inputs, Sink& sink);

  const KernelTable& (*references)();
  Lowerer lower;  // null for Circle itself
  std::string (*list_operators)(std::optional<Target> target);
  // For a format that may keep its weights in other files: those files.
  std::vector<std::string> (*data_files)(const Bytes& content, const std::string& path) = nullptr;
  // Where a format may record wrong types: finds the right ones by running the references.
  void (*complete_types)(Model& model) = nullptr;
};

std::span<const DialectRow> dialects();
const DialectRow& row_of(Dialect dialect);

// The files beside a model that hold its weights. None for a file that is no model, or cannot be read.
std::vector<std::string> data_files_of(const std::string& path);

inline const KernelTable& reference_kernels(Dialect dialect) { return row_of(dialect).references(); }

}  // namespace circlet

#include "commands/dialects.h"

#include <algorithm>
#include <filesystem>

#include "commands/ops.h"
#include "commands/package.h"
#include "converter/onnx/lower_onnx.h"
#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/aten/recorded_shapes.h"
#include "kernels/reference/circle/circle_reference.h"
#include "kernels/reference/circle/declared_shapes.h"
#include "kernels/reference/onnx/onnx_reference.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "runtime/io/circle/circle_reader.h"
#include "runtime/io/circle/circle_writer.h"
#include "runtime/io/onnx/external_data.h"
#include "runtime/io/onnx/onnx_reader.h"
#include "runtime/io/onnx/onnx_writer.h"
#include "runtime/io/pt2/pt2_reader.h"
#include "runtime/io/pt2/pt2_writer.h"

namespace circlet {
namespace {

Model read_flatbuffer(const Bytes& content, const std::string&) {
  Model model =
      read_circle(content, [](const Model& initializer) { return Session(initializer, circle_reference()).call({}); });
  settle_declared_shapes(model);
  for (Model& other : model.other_signatures) settle_declared_shapes(other);
  return model;
}

// An export runs on samples of these sizes whatever they hold, so the inputs themselves stay out of it.
void write_export(Model model, const std::vector<Tensor>& inputs, Sink& sink) {
  for (const Tensor& input : inputs) {
    model.sample_inputs.push_back(Tensor::zeros(input.dtype(), {}).view(input.shape(), Shape(input.rank(), 0), 0));
  }
  write_pt2(model, sink);
}

Model read_typed_onnx(const Bytes& content, const std::string& path) {
  Model model = read_onnx(content, path);
  onnx::infer_types(model);
  return model;
}

constexpr DialectRow kRows[] = {
    {.dialect = Dialect::Aten,
     .name = "aten",
     .title = "ATen",
     .file_kind = "a PyTorch export",
     .extension = ".pt2",
     .recognises = [](const Bytes& content) { return looks_like_zip(content) && is_pt2(ZipReader(content)); },
     .read = [](const Bytes& content, const std::string&) { return read_pt2(ZipReader(content)); },
     .write = write_export,
     .references = aten_reference,
     .lower = lower_aten,
     .list_operators = list_aten_operators,
     .complete_types = correct_recorded_types},
    {.dialect = Dialect::Circle,
     .name = "circle",
     .title = "Circle",
     .file_kind = "a Circle or TFLite file",
     .extension = ".circle",
     .recognises = looks_like_circle,
     .read = read_flatbuffer,
     .write = [](Model model, const std::vector<Tensor>&, Sink& sink) { write_circle(model, sink); },
     .references = circle_reference,
     .lower = nullptr,
     .list_operators = list_circle_operators},
    {.dialect = Dialect::Onnx,
     .name = "onnx",
     .title = "ONNX",
     .file_kind = "an ONNX model",
     .extension = ".onnx",
     .recognises = looks_like_onnx,
     .read = read_typed_onnx,
     .write = [](Model model, const std::vector<Tensor>&, Sink& sink) { write_onnx(model, sink); },
     .references = onnx_reference,
     .lower = lower_onnx,
     .list_operators = list_onnx_operators,
     .data_files = onnx::data_files},
};

}  // namespace

std::span<const DialectRow> dialects() { return kRows; }

const DialectRow& row_of(Dialect dialect) {
  return *std::find_if(std::begin(kRows), std::end(kRows),
                       [&](const DialectRow& row) { return row.dialect == dialect; });
}

std::vector<std::string> data_files_of(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return package_files(path);
  try {
    const Bytes content = Bytes::map_file(path);
    for (const DialectRow& row : kRows) {
      if (row.data_files != nullptr && row.recognises(content)) return row.data_files(content, path);
    }
  } catch (const Error&) {  // whoever reads the file says what is wrong with it
  }
  return {};
}

}  // namespace circlet

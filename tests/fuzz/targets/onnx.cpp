#include "converter/convert.h"
#include "converter/onnx/lower_onnx.h"
#include "kernels/reference/onnx/onnx_reference.h"
#include "runtime/io/circle/circle_writer.h"
#include "runtime/io/onnx/onnx_reader.h"
#include "runtime/io/onnx/onnx_writer.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {

void onnx(std::string_view bytes) {
  Model model = read_onnx(Bytes::copy(bytes), "");
  circlet::onnx::infer_types(model);
  stage([&] { run_on_both_kernel_sets(model, onnx_reference()); });
  MemorySink sink;
  stage([&] { write_onnx(model, sink); });
  write_circle(convert(model, {}, lower_onnx).model, sink);
}

}  // namespace circlet::fuzz

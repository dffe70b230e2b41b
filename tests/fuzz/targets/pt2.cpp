#include "converter/convert.h"
#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/aten/recorded_shapes.h"
#include "runtime/io/circle/circle_writer.h"
#include "runtime/io/pt2/pt2_reader.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {

void pt2(std::string_view bytes) {
  Model model = read_pt2(Bytes::copy(bytes));
  correct_recorded_types(model);
  stage([&] { run_on_both_kernel_sets(model, aten_reference()); });
  MemorySink sink;
  write_circle(convert(model, {}).model, sink);
}

}  // namespace circlet::fuzz

#include "kernels/reference/circle/circle_reference.h"
#include "kernels/reference/circle/declared_shapes.h"
#include "runtime/exec/session.h"
#include "runtime/io/circle/circle_reader.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {

void circle(std::string_view bytes) {
  Model model = read_circle(Bytes::copy(bytes),
                            [](const Model& initializer) { return Session(initializer, circle_reference()).call({}); });
  std::vector<Model> entry_points = std::exchange(model.other_signatures, {});
  entry_points.push_back(std::move(model));
  for (Model& each : entry_points) {
    settle_declared_shapes(each);
    run_on_both_kernel_sets(each, circle_reference());
  }
}

}  // namespace circlet::fuzz

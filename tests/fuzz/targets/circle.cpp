#include "kernels/reference/circle/circle_reference.h"
#include "runtime/io/circle/circle_reader.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {

void circle(std::string_view bytes) { run_on_both_kernel_sets(read_circle(Bytes::copy(bytes)), circle_reference()); }

}  // namespace circlet::fuzz

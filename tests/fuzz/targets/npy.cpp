#include "runtime/core/error.h"
#include "runtime/io/arrays/arrays.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {

// A lone .npy or a zip of them. What is read must survive being written and read again.
void npy(std::string_view bytes) {
  std::vector<NamedArray> arrays = read_arrays(Bytes::copy(bytes));
  for (std::size_t i = 0; i < arrays.size(); ++i) arrays[i].name = fmt::format("arr_{}", i);
  MemorySink sink;
  write_npz(arrays, sink);
  const std::vector<NamedArray> again = read_arrays(sink.take());
  bool same = again.size() == arrays.size();
  for (std::size_t i = 0; same && i < arrays.size(); ++i) {
    const auto before = arrays[i].tensor.bytes(), after = again[i].tensor.bytes();
    same = arrays[i].tensor.type() == again[i].tensor.type() &&
           std::equal(before.begin(), before.end(), after.begin(), after.end());
  }
  if (!same) fail(ErrorKind::Internal, "the arrays changed when they were written and read");
}

}  // namespace circlet::fuzz

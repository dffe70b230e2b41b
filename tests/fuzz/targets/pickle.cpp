#include "runtime/io/pt2/torch_save.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {

// The bytes are the pickle of a torch.save archive with four small storages.
void pickle(std::string_view bytes) {
  MemorySink sink;
  ZipWriter archive(sink);
  archive.add_text("archive/data.pkl", bytes);
  for (int key = 0; key < 4; ++key) archive.add_text("archive/data/" + std::to_string(key), std::string(512, '\1'));
  archive.finish();

  pt2::TorchSave saved(sink.take());
  for (const pt2::TorchSave::Leaf& leaf : saved.leaves()) leaf.tensor.clone();
  saved.tensor().clone();
}

}  // namespace circlet::fuzz

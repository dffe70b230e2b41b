#include "runtime/io/pt2/redaction.h"

#include "runtime/io/pt2/node_origin.h"
#include "runtime/io/zip_archive.h"

namespace circlet {
namespace {

constexpr auto kNowhere = std::string_view::npos;

// In JSON a frame starts `File \"path\"`, and a path from Windows has its backslashes doubled.
std::string without_folders(std::string_view json) {
  constexpr std::string_view kOpening = "File \\\"";
  std::string redacted;
  for (std::size_t start = 0; (start = json.find(kOpening)) != kNowhere;) {
    redacted += json.substr(0, start + kOpening.size());
    json.remove_prefix(start + kOpening.size());
    std::string path(json.substr(0, json.find('"')));
    json.remove_prefix(path.size());
    for (std::size_t at = 0; (at = path.find("\\\\", at)) != kNowhere;) path.replace(at, 2, "/");
    // PyTorch's own frames must still be told from the user's.
    const std::size_t package = pt2::is_in_torch_package(path) ? path.rfind("/torch/") : kNowhere;
    redacted += package != kNowhere ? "site-packages" + path.substr(package) : path.substr(path.rfind('/') + 1);
  }
  return redacted.append(json);
}

// What torch.save wrote, with zeros in every storage.
Bytes zeroed(const Bytes& saved) {
  const ZipReader archive(saved);
  MemorySink sink;
  ZipWriter writer(sink);
  for (const std::string& name : archive.names()) {
    const Bytes content = archive.read(name);
    writer.add_bytes(name,
                     name.find("/data/") == kNowhere ? content : Bytes::own(std::vector<std::byte>(content.size())));
  }
  writer.finish();
  return sink.take();
}

}  // namespace

void write_redacted_pt2(const Bytes& file, Sink& sink) {
  const ZipReader archive(file);
  ZipWriter writer(sink);
  for (const std::string& name : archive.names()) {
    if (name.find("/extra/") != kNowhere || name.starts_with("extra_files/")) continue;
    Bytes content = archive.read(name);
    const bool holds_samples = name.find("/sample_inputs/") != kNowhere || name.ends_with("example_inputs.pt");
    if (holds_samples) content = looks_like_zip(content) ? zeroed(content) : Bytes();
    if (name.ends_with(".json")) content = Bytes::copy(without_folders(content.text()));
    writer.add_bytes(name, content);
  }
  writer.finish();
}

}  // namespace circlet

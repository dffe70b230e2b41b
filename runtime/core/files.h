#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace circlet {

// Read-only bytes, with whatever keeps them alive. Tensors borrow from these.
struct Bytes {
  std::span<const std::byte> data;
  std::shared_ptr<const void> owner;

  static Bytes map_file(const std::string& path);  // errors name the file
  static Bytes own(std::vector<std::byte> content);
  static Bytes copy(std::string_view content);

  std::size_t size() const { return data.size(); }
  std::string_view text() const { return {reinterpret_cast<const char*>(data.data()), data.size()}; }
  Bytes slice(std::size_t offset, std::size_t count) const;  // throws BadInput past the end
};

// Where a writer puts its bytes, in order.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void write(std::span<const std::byte> bytes) = 0;
  void write_text(std::string_view text) { write(std::as_bytes(std::span(text))); }
};

class MemorySink final : public Sink {
 public:
  void write(std::span<const std::byte> bytes) override { content_.insert(content_.end(), bytes.begin(), bytes.end()); }
  Bytes take() { return Bytes::own(std::move(content_)); }

 private:
  std::vector<std::byte> content_;
};

// Writes beside `path`, and takes its place only on commit(). Until then an older file stays whole.
class OutputFile final : public Sink {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile() override;

  void write(std::span<const std::byte> bytes) override;
  void commit();

 private:
  [[noreturn]] void refuse(std::string_view action) const;

  std::string path_, target_, temporary_;
  int descriptor_ = -1;
};

// Holds bytes on disk, under no name, so that they can be mapped without costing memory.
class ScratchFile final : public Sink {
 public:
  ScratchFile();
  ~ScratchFile() override;

  void write(std::span<const std::byte> bytes) override;
  Bytes map() const;

 private:
  int descriptor_ = -1;
};

void write_file(const std::string& path, std::string_view content);

// Throws if `output` is one of the `inputs` under any name. Empty paths are ignored.
void refuse_overwriting(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace circlet

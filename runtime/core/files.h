#pragma once

#include <cstddef>
#include <deque>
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

  static Bytes map_file(const std::string& path);   // errors name the file
  static Bytes read_file(const std::string& path);  // a copy, which stays as it is when the file is saved again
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

// The file that an output of this name replaces, past any links. Empty for a pipe, a device, or an open stream such as
// /dev/stdout, which are written through.
std::string replaced_file(const std::string& path);

// Writes beside `path`, and takes its place only on commit(). Until then an older file stays whole.
class OutputFile final : public Sink {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile() override;

  void write(std::span<const std::byte> bytes) override;
  void close();  // ends the writing, but replaces nothing yet
  void commit();
  const std::string& target() const { return target_; }

 private:
  void open();

  std::string path_, target_, staged_;
  int descriptor_ = -1;
  bool is_closed_ = false;
};

// Holds bytes under no name, so that they can be mapped. On disk they cost no memory.
class ScratchFile final : public Sink {
 public:
  enum Place { kOnDisk, kInMemory };

  explicit ScratchFile(Place place = kOnDisk);
  ~ScratchFile() override;

  void write(std::span<const std::byte> bytes) override;
  Bytes map() const;
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

void write_file(const std::string& path, std::string_view content);

// Commits the files as one set, and removes `leftovers` of an earlier one. Even a kill leaves no mixture of the two.
void replace_together(std::deque<OutputFile>& files, const std::vector<std::string>& leftovers);

}  // namespace circlet

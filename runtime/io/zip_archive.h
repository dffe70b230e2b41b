#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/files.h"

namespace circlet {

// Whether the bytes begin as a zip archive does.
bool looks_like_zip(const Bytes& bytes);

class ZipReader {
 public:
  explicit ZipReader(Bytes archive);  // throws BadInput if the directory is damaged

  const std::vector<std::string>& names() const { return names_; }  // in the archive's order, without folders
  bool contains(std::string_view name) const { return members_.contains(name); }

  // A member's content, with its checksum checked. A stored member is a slice of the archive.
  Bytes read(std::string_view name) const;
  // The same, but a stored member's pages are left untouched, and so unchecked. For weights.
  Bytes map(std::string_view name) const;
  // Checks the checksums that map() leaves out.
  void check_stored_members() const;

 private:
  struct Member {
    std::uint64_t offset, packed_size, size;
    std::uint32_t checksum, method;
    bool encrypted;
  };

  const Member& member(std::string_view name) const;
  void check_sum(std::string_view name, const Bytes& content) const;

  Bytes archive_;
  std::uint64_t unpacked_size_ = 0;
  bool has_checksums_ = false;  // PyTorch can be told to leave them all zero
  std::vector<std::string> names_;
  std::map<std::string, Member, std::less<>> members_;
};

// Stores members uncompressed, each aligned to 64 bytes. The same calls give the same bytes.
class ZipWriter {
 public:
  explicit ZipWriter(Sink& sink);
  ZipWriter(const ZipWriter&) = delete;
  ZipWriter& operator=(const ZipWriter&) = delete;
  ~ZipWriter();

  // The member's content is the parts, one after another.
  void add(const std::string& name, std::initializer_list<std::span<const std::byte>> parts);
  void add_text(const std::string& name, std::string_view text) { add(name, {std::as_bytes(std::span(text))}); }
  void finish();  // writes the directory; without it the archive is incomplete

 private:
  struct Stream;

  std::unique_ptr<Stream> stream_;
  void* archive_;
};

}  // namespace circlet

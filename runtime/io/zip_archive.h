#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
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
  explicit ZipReader(const Bytes& archive);  // throws BadInput if the directory or a stored member is damaged

  const std::vector<std::string>& names() const { return names_; }  // in the archive's order, without folders
  bool contains(std::string_view name) const { return members_.contains(name); }

  // A member's content, with its checksum checked. A stored member is a slice of the archive.
  Bytes read(std::string_view name) const;

 private:
  struct Member {
    Bytes packed;
    std::uint64_t size;
    std::uint32_t checksum, method;
  };

  void check(std::string_view name, const Member& member, const Bytes& content) const;

  std::uint64_t archive_size_, unpacked_size_ = 0;
  bool has_checksums_ = false;  // PyTorch can be told to leave them all zero
  std::vector<std::string> names_;
  std::map<std::string, Member, std::less<>> members_;
};

// Stores members uncompressed. The same calls give the same bytes.
class ZipWriter {
 public:
  explicit ZipWriter(Sink& sink) : sink_(sink) {}

  // The member's content is the parts, one after another.
  void add(const std::string& name, std::initializer_list<std::span<const std::byte>> parts);
  void add_bytes(const std::string& name, Bytes content) { members_.emplace_back(name, std::move(content)); }
  void add_text(const std::string& name, std::string_view text) { add_bytes(name, Bytes::copy(text)); }
  void finish();  // writes the archive

 private:
  Sink& sink_;
  std::vector<std::pair<std::string, Bytes>> members_;
};

}  // namespace circlet

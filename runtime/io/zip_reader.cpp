#include <libdeflate.h>
#include <zip.h>

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/core/tensor.h"
#include "runtime/io/zip_archive.h"

namespace circlet {
namespace {

// What macOS adds when it zips a folder.
bool is_finder_litter(std::string_view name) { return name.starts_with("__MACOSX/") || name.ends_with(".DS_Store"); }

std::uint32_t checksum_of(const Bytes& content) { return libdeflate_crc32(0, content.data.data(), content.size()); }

Bytes inflated(const Bytes& packed, std::uint64_t size, std::string_view name) {
  // As a tensor it counts towards the limits on memory.
  const auto owner = std::make_shared<Tensor>(Tensor::uninitialized(DType::UInt8, {static_cast<std::int64_t>(size)}));
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (inflater == nullptr) throw std::bad_alloc();
  require(libdeflate_deflate_decompress(inflater.get(), packed.data.data(), packed.size(),
                                        owner->mutable_bytes().data(), size, nullptr) == LIBDEFLATE_SUCCESS,
          "the zip member '{}' is damaged: it does not inflate to its stated size", printable(name));
  return {owner->bytes(), owner};
}

// Where a member's bytes start. libzip does not say, but its place in the archive shows it once the first is read.
std::uint64_t offset_of(zip_t* zip, zip_source_t* archive, const zip_stat_t& facts) {
  if (facts.comp_size == 0) return 0;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(zip, facts.index, ZIP_FL_COMPRESSED | ZIP_FL_ENCRYPTED), zip_fclose);
  char first = 0;
  require(file != nullptr && zip_fread(file.get(), &first, 1) == 1, "the header of the zip member '{}' is damaged",
          printable(facts.name));
  return static_cast<std::uint64_t>(zip_source_tell(archive) - 1);
}

}  // namespace

bool looks_like_zip(const Bytes& bytes) {
  return bytes.text().starts_with("PK\3\4") || bytes.text().starts_with("PK\5\6");
}

ZipReader::ZipReader(const Bytes& archive) : archive_size_(archive.size()) {
  zip_source_t* source = zip_source_buffer_create(archive.data.data(), archive.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(
      looks_like_zip(archive) ? zip_open_from_source(source, ZIP_RDONLY, nullptr) : nullptr, zip_discard);
  if (zip == nullptr) zip_source_free(source);
  require(zip != nullptr, "the zip archive has no readable directory; the file is truncated or damaged");

  std::uint64_t packed_total = 0;
  zip_stat_t facts;
  for (zip_uint64_t index = 0; zip_stat_index(zip.get(), index, 0, &facts) == 0; ++index) {
    std::string name = zip_get_name(zip.get(), index, ZIP_FL_ENC_RAW);
    std::replace(name.begin(), name.end(), '\\', '/');  // the format forbids them, but Windows PowerShell writes them
    if (name.ends_with('/') || is_finder_litter(name)) continue;
    if (facts.encryption_method != ZIP_EM_NONE) {
      fail(ErrorKind::Unsupported, "the zip member '{}' is encrypted", printable(name));
    }
    // Members that overlap could ask for any amount of work.
    require(facts.comp_size <= archive.size() - packed_total, "the zip member '{}' runs past the end of the file",
            printable(name));
    packed_total += facts.comp_size;
    has_checksums_ = has_checksums_ || facts.crc != 0;
    unpacked_size_ += std::min(facts.size, UINT64_MAX - unpacked_size_);
    const Bytes packed = archive.slice(offset_of(zip.get(), source, facts), facts.comp_size);
    // As in Python's zipfile, the last of two members with one name counts.
    if (members_.insert_or_assign(name, Member{packed, facts.size, facts.crc, facts.comp_method}).second) {
      names_.push_back(name);
    }
  }
  for (const auto& [name, member] : members_) {
    check_interrupt();
    if (member.method == ZIP_CM_STORE) check(name, member, member.packed);
  }
}

void ZipReader::check(std::string_view name, const Member& member, const Bytes& content) const {
  require(content.size() == member.size && (!has_checksums_ || checksum_of(content) == member.checksum),
          "the zip member '{}' is damaged: its checksum does not match", printable(name));
}

Bytes ZipReader::read(std::string_view name) const {
  const auto found = members_.find(name);
  require(found != members_.end(), "the archive has no member '{}'", printable(name));
  const Member& member = found->second;
  if (member.method == ZIP_CM_STORE) return member.packed;
  if (member.method != ZIP_CM_DEFLATE) {
    fail(ErrorKind::Unsupported, "the zip member '{}' uses compression method {}; only stored and deflate are read",
         printable(name), member.method);
  }
  constexpr std::uint64_t kSmallArchive = 1U << 20U;  // a small array of zeros shrinks a thousandfold, and harms nobody
  if (unpacked_size_ / std::max(archive_size_, kSmallArchive) >= limits().zip_expansion) {
    throw Error(ErrorKind::Limit,
                fmt::format("the zip archive would grow from {} to {} bytes", archive_size_, unpacked_size_),
                "Raise the limit with --max-zip-expansion.");
  }
  Bytes content = inflated(member.packed, member.size, name);
  check(name, member, content);
  return content;
}

}  // namespace circlet

#include <minizip/unzip.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/core/tensor.h"
#include "runtime/io/zip_archive.h"

namespace circlet {
namespace {

// Lets minizip read from memory.
struct Cursor {
  std::span<const std::byte> data;
  std::uint64_t position = 0;

  static Cursor& of(void* stream) { return *static_cast<Cursor*>(stream); }

  zlib_filefunc64_def functions() {
    zlib_filefunc64_def table{};
    table.opaque = this;
    table.zopen64_file = [](void* opaque, const void*, int) { return opaque; };
    table.zread_file = [](void*, void* stream, void* buffer, uLong size) -> uLong {
      Cursor& cursor = of(stream);
      size = std::min<std::uint64_t>(size, cursor.data.size() - cursor.position);
      if (size > 0) std::memcpy(buffer, cursor.data.data() + cursor.position, size);
      cursor.position += size;
      return size;
    };
    table.ztell64_file = [](void*, void* stream) -> ZPOS64_T { return of(stream).position; };
    table.zseek64_file = [](void*, void* stream, ZPOS64_T offset, int origin) -> long {
      Cursor& cursor = of(stream);
      if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += cursor.position;
      if (origin == ZLIB_FILEFUNC_SEEK_END) offset += cursor.data.size();
      // As on a real file, a seek past the end succeeds. minizip makes such seeks after it overlooks a zip64 field.
      cursor.position = std::min<std::uint64_t>(offset, cursor.data.size());
      return 0;
    };
    table.zclose_file = table.zerror_file = [](void*, void*) { return 0; };
    return table;
  }
};

std::uint64_t field(const Bytes& bytes, std::uint64_t offset, std::size_t width) {
  require(offset <= bytes.size() && width <= bytes.size() - offset, "a zip header runs past its end");
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data.data() + offset, width);
  return value;
}

struct Extent {
  std::uint64_t size, packed_size, offset;
};

// Where a member's data lies, from the directory's entry at `entry`. minizip 1.1 overlooks the zip64 field on 64-bit
// machines, so it cannot be asked about anything past 4 GB.
Extent locate(const Bytes& archive, std::uint64_t entry, const unz_file_info64& info) {
  constexpr std::uint64_t kEntrySize = 46, kHeaderSize = 30, kZip64Tag = 1, kSeeZip64 = 0xFFFFFFFF;
  Extent extent{field(archive, entry + 24, 4), field(archive, entry + 20, 4), field(archive, entry + 42, 4)};
  const Bytes extra = archive.slice(entry + kEntrySize + info.size_filename, info.size_file_extra);
  for (std::uint64_t start = 0; start + 4 <= extra.size(); start += 4 + field(extra, start + 2, 2)) {
    if (field(extra, start, 2) != kZip64Tag) continue;
    const Bytes block = extra.slice(start + 4, std::min(field(extra, start + 2, 2), extra.size() - start - 4));
    std::uint64_t next = 0;
    for (std::uint64_t* value : {&extent.size, &extent.packed_size, &extent.offset}) {
      if (*value == kSeeZip64) *value = field(block, std::exchange(next, next + 8), 8);
    }
  }
  require(field(archive, extent.offset, 4) == 0x04034b50, "the header of a zip member is damaged");
  extent.offset += kHeaderSize + field(archive, extent.offset + 26, 2) + field(archive, extent.offset + 28, 2);
  return extent;
}

Bytes inflated(const Bytes& packed, std::uint64_t size, std::string_view name) {
  // As a tensor it counts towards the limits on memory. The spare byte shows a stream that runs on.
  const auto owner =
      std::make_shared<Tensor>(Tensor::uninitialized(DType::UInt8, {static_cast<std::int64_t>(size) + 1}));
  const std::span<std::byte> content = owner->mutable_bytes();
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(packed.data.data()));
  stream.next_out = reinterpret_cast<Bytef*>(content.data());
  constexpr std::uint64_t kPiece = 1U << 30U;
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = static_cast<uInt>(std::min(kPiece, packed.size() - stream.total_in));
    stream.avail_out = static_cast<uInt>(std::min(kPiece, content.size() - stream.total_out));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool whole = status == Z_STREAM_END && stream.total_out == size;
  inflateEnd(&stream);
  require(whole, "the zip member '{}' is damaged: it does not inflate to its stated size", printable(name));
  return {content.first(size), owner};
}

// What macOS adds when it zips a folder.
bool is_finder_litter(std::string_view name) { return name.starts_with("__MACOSX/") || name.ends_with(".DS_Store"); }

}  // namespace

bool looks_like_zip(const Bytes& bytes) {
  return bytes.text().starts_with("PK\3\4") || bytes.text().starts_with("PK\5\6");
}

ZipReader::ZipReader(Bytes archive) : archive_(std::move(archive)) {
  constexpr std::size_t kEndRecordSize = 22;
  if (archive_.size() == kEndRecordSize && archive_.text().starts_with("PK\5\6")) return;  // minizip refuses it
  Cursor cursor{archive_.data};
  zlib_filefunc64_def functions = cursor.functions();
  const std::unique_ptr<void, int (*)(unzFile)> zip(unzOpen2_64("", &functions), unzClose);
  unz_global_info64 directory{};
  require(zip != nullptr && unzGetGlobalInfo64(zip.get(), &directory) == UNZ_OK && directory.number_entry > 0,
          "the zip archive has no readable directory; the file is truncated or damaged");

  std::string name_buffer(std::size_t{1} << 16U, '\0');
  std::uint64_t packed_total = 0;
  for (std::uint64_t entry = 0; entry < directory.number_entry; ++entry) {
    unz_file_info64 info{};
    const int moved = entry == 0 ? unzGoToFirstFile(zip.get()) : unzGoToNextFile(zip.get());
    require(moved == UNZ_OK && unzGetCurrentFileInfo64(zip.get(), &info, name_buffer.data(), name_buffer.size(),
                                                       nullptr, 0, nullptr, 0) == UNZ_OK,
            "entry {} of the zip directory is damaged", entry);
    std::string name = name_buffer.substr(0, info.size_filename);
    std::replace(name.begin(), name.end(), '\\', '/');  // the format forbids them, but Windows PowerShell writes them
    if (name.ends_with('/') || is_finder_litter(name)) continue;
    const Extent extent = locate(archive_, unzGetOffset64(zip.get()), info);
    const Member member{extent.offset,
                        extent.packed_size,
                        extent.size,
                        static_cast<std::uint32_t>(info.crc),
                        static_cast<std::uint32_t>(info.compression_method),
                        (info.flag & 1U) != 0};
    // Members that overlap would get round the limit on expansion.
    require(
        member.packed_size <= archive_.size() - packed_total && member.offset <= archive_.size() - member.packed_size,
        "the zip member '{}' runs past the end of the file", printable(name));
    packed_total += member.packed_size;
    has_checksums_ = has_checksums_ || member.checksum != 0;
    unpacked_size_ += std::min(member.size, UINT64_MAX - unpacked_size_);
    // As in Python's zipfile, the last of two members with one name counts.
    if (members_.insert_or_assign(name, member).second) names_.push_back(name);
  }
}

const ZipReader::Member& ZipReader::member(std::string_view name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) fail(ErrorKind::BadInput, "the archive has no member '{}'", printable(name));
  return found->second;
}

void ZipReader::check_sum(std::string_view name, const Bytes& content) const {
  if (!has_checksums_) return;
  const auto actual = crc32_z(0, reinterpret_cast<const Bytef*>(content.data.data()), content.size());
  require(actual == member(name).checksum, "the zip member '{}' is damaged: its checksum does not match",
          printable(name));
}

Bytes ZipReader::map(std::string_view name) const {
  const Member& entry = member(name);
  if (entry.encrypted) fail(ErrorKind::Unsupported, "the zip member '{}' is encrypted", printable(name));
  Bytes packed = archive_.slice(entry.offset, entry.packed_size);
  if (entry.method == 0) {
    if (entry.size == entry.packed_size) return packed;
    fail(ErrorKind::BadInput, "the stored zip member '{}' has two different sizes", printable(name));
  }
  if (entry.method != Z_DEFLATED) {
    fail(ErrorKind::Unsupported, "the zip member '{}' uses compression method {}; only stored and deflate are read",
         printable(name), entry.method);
  }
  constexpr std::uint64_t kSmallArchive = 1U << 20U;  // a small array of zeros shrinks a thousandfold, and harms nobody
  if (unpacked_size_ / std::max<std::uint64_t>(archive_.size(), kSmallArchive) >= limits().zip_expansion) {
    throw Error(ErrorKind::Limit,
                fmt::format("the zip archive would grow from {} to {} bytes", archive_.size(), unpacked_size_),
                "Raise the limit with --max-zip-expansion.");
  }
  constexpr std::uint64_t kBestDeflate = 1032;
  require(entry.size / kBestDeflate <= entry.packed_size, "the zip member '{}' is damaged: its sizes disagree",
          printable(name));
  Bytes content = inflated(packed, entry.size, name);
  check_sum(name, content);
  return content;
}

Bytes ZipReader::read(std::string_view name) const {
  Bytes content = map(name);
  if (member(name).method == 0) check_sum(name, content);
  return content;
}

void ZipReader::check_stored_members() const {
  for (const auto& [name, entry] : members_) {
    check_interrupt();
    if (entry.method == 0) read(name);
  }
}

}  // namespace circlet

#include <minizip/zip.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <exception>

#include "runtime/core/error.h"
#include "runtime/io/zip_archive.h"

namespace circlet {

// minizip goes back to complete a member's header, and a Sink cannot. So bytes wait here until their member is closed.
struct ZipWriter::Stream {
  Sink& sink;
  std::vector<std::byte> pending;
  std::uint64_t flushed = 0, position = 0;

  static Stream& of(void* stream) { return *static_cast<Stream*>(stream); }

  void flush() {
    sink.write(pending);
    flushed += pending.size();
    pending.clear();
  }

  zlib_filefunc64_def functions() {
    zlib_filefunc64_def table{};
    table.opaque = this;
    table.zopen64_file = [](void* opaque, const void*, int) { return opaque; };
    table.zwrite_file = [](void*, void* handle, const void* buffer, uLong size) -> uLong {
      Stream& stream = of(handle);
      const std::uint64_t start = stream.position - stream.flushed;
      try {
        stream.pending.resize(std::max<std::uint64_t>(stream.pending.size(), start + size));
      } catch (const std::bad_alloc&) {
        return 0;
      }
      if (size > 0) std::memcpy(stream.pending.data() + start, buffer, size);
      stream.position += size;
      return size;
    };
    table.ztell64_file = [](void*, void* handle) -> ZPOS64_T { return of(handle).position; };
    table.zseek64_file = [](void*, void* handle, ZPOS64_T offset, int origin) -> long {
      if (origin != ZLIB_FILEFUNC_SEEK_SET || offset < of(handle).flushed) return -1;
      of(handle).position = offset;
      return 0;
    };
    table.zclose_file = table.zerror_file = [](void*, void*) { return 0; };
    return table;
  }
};

namespace {

void check(int status) {
  if (status != ZIP_OK) fail(ErrorKind::Limit, "out of memory while writing a zip archive (minizip status {})", status);
}

// An extra field that makes data which would start at `offset` start on a multiple of 64.
std::string padding_field(std::uint64_t offset) {
  constexpr std::uint64_t kAlignment = 64, kFieldHeader = 4;
  const std::uint64_t length = (kAlignment - (offset + kFieldHeader) % kAlignment) % kAlignment;
  return std::string{'F', 'B', static_cast<char>(length), '\0'} + std::string(length, 'Z');
}

}  // namespace

ZipWriter::ZipWriter(Sink& sink) : stream_(new Stream{sink}) {
  zlib_filefunc64_def functions = stream_->functions();
  archive_ = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions);
  if (archive_ == nullptr) throw std::bad_alloc();
}

ZipWriter::~ZipWriter() {
  if (archive_ != nullptr) zipClose(archive_, nullptr);
}

void ZipWriter::add(const std::string& name, std::initializer_list<std::span<const std::byte>> parts) {
  constexpr std::uint64_t kHeaderSize = 30, kZip64FieldSize = 20, kUtf8Flag = 1U << 11U;
  require(name.size() <= 0xFFFF, "a name of {} bytes is too long for a zip member", name.size());
  std::uint64_t size = 0;
  for (const auto& part : parts) size += part.size();
  const bool zip64 = size >= 0xFFFFFFFF;
  const std::string padding =
      padding_field(stream_->position + kHeaderSize + name.size() + (zip64 ? kZip64FieldSize : 0));
  stream_->pending.reserve(kHeaderSize + name.size() + kZip64FieldSize + padding.size() + size);

  zip_fileinfo info{};
  info.tmz_date.tm_mday = 1;
  info.tmz_date.tm_year = 1980;
  check(zipOpenNewFileInZip4_64(archive_, name.c_str(), &info, padding.data(), static_cast<uInt>(padding.size()),
                                nullptr, 0, nullptr, /*method=*/0, /*level=*/0, /*raw=*/0, 0, 0, 0, nullptr, 0,
                                /*versionMadeBy=*/0, kUtf8Flag, zip64 ? 1 : 0));
  for (std::span<const std::byte> part : parts) {
    while (!part.empty()) {
      const std::size_t count = std::min<std::size_t>(part.size(), 1U << 30U);
      check(zipWriteInFileInZip(archive_, part.data(), static_cast<unsigned>(count)));
      part = part.subspan(count);
    }
  }
  check(zipCloseFileInZip(archive_));
  stream_->flush();
}

void ZipWriter::finish() {
  check(zipClose(std::exchange(archive_, nullptr), nullptr));
  stream_->flush();
}

}  // namespace circlet

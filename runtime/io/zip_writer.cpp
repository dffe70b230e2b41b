#include <zip.h>

#include "runtime/core/error.h"
#include "runtime/io/zip_archive.h"

namespace circlet {

void ZipWriter::add(const std::string& name, std::initializer_list<std::span<const std::byte>> parts) {
  MemorySink content;
  for (const std::span<const std::byte> part : parts) content.write(part);
  add_bytes(name, content.take());
}

void ZipWriter::finish() {
  if (members_.empty()) return sink_.write_text("PK\5\6" + std::string(18, '\0'));  // libzip would write nothing
  // It goes back to complete each member's header, which a Sink cannot, so the archive is made in memory.
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> archive(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open_from_source(archive.get(), ZIP_TRUNCATE, nullptr),
                                                     zip_discard);
  if (zip == nullptr) throw std::bad_alloc();
  zip_source_keep(archive.get());
  for (const auto& [name, content] : members_) {
    zip_source_t* source = zip_source_buffer(zip.get(), content.data.data(), content.size(), 0);
    const auto index = static_cast<zip_uint64_t>(zip_file_add(zip.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8));
    if (index == ZIP_UINT64_MAX) zip_source_free(source);
    require(index != ZIP_UINT64_MAX, "'{}' cannot be a zip member: {}", printable(name), zip_strerror(zip.get()));
    constexpr zip_uint16_t kFirstOfJanuary1980 = 0x21;
    zip_file_set_dostime(zip.get(), index, 0, kFirstOfJanuary1980, 0);
    zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(zip.get()) != 0) fail(ErrorKind::Limit, "a zip archive cannot be made: {}", zip_strerror(zip.get()));
  static_cast<void>(zip.release());

  std::vector<std::byte> piece(std::size_t{1} << 16U);
  if (zip_source_open(archive.get()) != 0) throw std::bad_alloc();
  for (zip_int64_t count = 0; (count = zip_source_read(archive.get(), piece.data(), piece.size())) > 0;) {
    sink_.write(std::span(piece).first(static_cast<std::size_t>(count)));
  }
}

}  // namespace circlet

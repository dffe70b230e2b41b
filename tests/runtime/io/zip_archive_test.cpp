#include "runtime/io/zip_archive.h"

#include <gtest/gtest.h>

#include "runtime/core/limits.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

Bytes two_members() {
  MemorySink sink;
  ZipWriter writer(sink);
  writer.add_text("folder/empty", "");
  writer.add("größe", {std::as_bytes(std::span("abc", 3)), std::as_bytes(std::span("def", 3))});
  writer.finish();
  return sink.take();
}

std::string little_endian(std::uint64_t value, int bytes) {
  std::string result;
  for (int i = 0; i < bytes; ++i) result += static_cast<char>(value >> (8 * i));
  return result;
}

TEST(Zip, WritesMembersThatReadAsSlices) {
  const Bytes archive = two_members();
  const ZipReader reader(archive);
  EXPECT_EQ(reader.names(), (std::vector<std::string>{"folder/empty", "größe"}));
  EXPECT_EQ(reader.read("größe").text(), "abcdef");
  EXPECT_EQ(reader.read("größe").data.data() - archive.data.data(), archive.text().find("abcdef"));
  EXPECT_EQ(archive.text(), two_members().text());
}

// As in an archive past 4 GB: the directory's fields are all ones, and an extra field has the values.
TEST(Zip, ReadsZip64Fields) {
  const auto number = little_endian;
  const std::string common = number(45, 2) + number(0, 8) + number(0, 4);  // version; flags, method, date; checksum
  const std::string local = "PK\3\4" + common + number(2, 4) + number(2, 4) + number(1, 2) + number(0, 2) + "a" + "hi";
  const std::string entry = "PK\1\2" + number(45, 2) + common + number(~0ULL, 8) + number(1, 2) + number(28, 2) +
                            number(0, 6) + number(0, 4) + number(~0U, 4) + "a" + number(1, 2) + number(24, 2) +
                            number(2, 8) + number(2, 8) + number(0, 8);
  const std::string end = "PK\5\6" + number(0, 4) + number(1, 2) + number(1, 2) + number(entry.size(), 4) +
                          number(local.size(), 4) + number(0, 2);
  EXPECT_EQ(ZipReader(Bytes::copy(local + entry + end)).read("a").text(), "hi");
  std::string short_field = entry;
  short_field[entry.size() - 26] = 16;  // the offset then belongs to the next field
  expect_error(ErrorKind::BadInput, "zip", [&] { ZipReader(Bytes::copy(local + short_field + end)); });
}

TEST(Zip, RefusesDamage) {
  const Bytes archive = two_members();
  for (std::size_t size = 0; size + 6 < archive.size(); ++size) {
    expect_error(ErrorKind::BadInput, "zip", [&] { ZipReader(archive.slice(0, size)); });
  }
  std::string changed(archive.text());
  changed[changed.find("abcdef")] = 'A';
  expect_error(ErrorKind::BadInput, "checksum", [&] { ZipReader(Bytes::copy(changed)).read("größe"); });
  expect_error(ErrorKind::BadInput, "no member 'other'", [&] { ZipReader(archive).read("other"); });
}

TEST(Zip, OnlyAnArchiveWithNoChecksumAtAllGoesUnchecked) {
  MemorySink sink;
  ZipWriter writer(sink);
  writer.add_text("first", "1");
  writer.add_text("second", "2");
  writer.finish();
  std::string archive(sink.take().text());
  const auto clear_checksum = [&](std::size_t entry) { archive.replace(entry + 16, 4, 4, '\0'); };
  clear_checksum(archive.find("PK\1\2"));
  expect_error(ErrorKind::BadInput, "checksum", [&] { ZipReader(Bytes::copy(archive)).read("first"); });
  clear_checksum(archive.rfind("PK\1\2"));
  EXPECT_EQ(ZipReader(Bytes::copy(archive)).read("first").text(), "1");
}

TEST(Zip, LimitsExpansion) {
  const ZipReader deflated(program_file("views"));
  const std::size_t usual = std::exchange(limits().zip_expansion, 0);
  expect_error(ErrorKind::Limit, "--max-zip-expansion", [&] { deflated.read("archive/models/model.json"); });
  limits().zip_expansion = usual;
  EXPECT_TRUE(deflated.read("archive/models/model.json").text().starts_with("{\"graph_module\""));
}

}  // namespace
}  // namespace circlet::testing

#include "runtime/core/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <system_error>

#include "runtime/core/error.h"

namespace circlet {
namespace {

namespace fs = std::filesystem;

std::string last_system_error() { return std::generic_category().message(errno); }

[[noreturn]] void refuse_file(const std::string& path, const std::string& cause) {
  throw Error(Error(ErrorKind::BadInput, cause).in_file(path));
}

Bytes map_descriptor(int descriptor, const std::string& path) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) refuse_file(path, "cannot be read: " + last_system_error());
  if (!S_ISREG(status.st_mode)) refuse_file(path, S_ISDIR(status.st_mode) ? "is a folder" : "is not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) refuse_file(path, "cannot be mapped: " + last_system_error());
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapping) { munmap(mapping, size); })};
}

bool write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
  return true;
}

// What /dev/stdout and /dev/fd/N lead to.
bool is_own_descriptor(const fs::path& path) {
  std::error_code absent;
  return fs::equivalent(path.parent_path(), "/proc/self/fd", absent);
}

// Unlike fs::canonical, follows a link to a file that is not there yet.
fs::path past_links(const std::string& name) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  fs::path path = fs::absolute(name, ignored);
  for (int links = 0; links < kMostLinks && !is_own_descriptor(path) && fs::is_symlink(path, ignored); ++links) {
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

}  // namespace

Bytes Bytes::map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) refuse_file(path, "cannot be opened: " + last_system_error());
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* held) { close(*held); });
  return map_descriptor(descriptor, path);
}

Bytes Bytes::read_file(const std::string& path) { return copy(map_file(path).text()); }

Bytes Bytes::own(std::vector<std::byte> content) {
  auto held = std::make_shared<const std::vector<std::byte>>(std::move(content));
  return {*held, held};
}

Bytes Bytes::copy(std::string_view content) {
  const auto bytes = std::as_bytes(std::span(content));
  return own({bytes.begin(), bytes.end()});
}

Bytes Bytes::slice(std::size_t offset, std::size_t count) const {
  require(offset <= size() && count <= size() - offset, "{} bytes at offset {} lie past the end, at {}", count, offset,
          size());
  return {data.subspan(offset, count), owner};
}

std::string replaced_file(const std::string& path) {
  std::error_code ignored;
  const fs::path target = past_links(path);
  return is_own_descriptor(target) || fs::is_other(target, ignored) ? "" : target;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)), target_(replaced_file(path_)) {}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!staged_.empty()) unlink(staged_.c_str());
}

// Not before the first byte, so that a process which is killed at its work leaves nothing behind.
void OutputFile::open() {
  if (target_.empty()) {
    // A stream that was opened anew would start at the beginning of the log that it goes to.
    const fs::path stream = past_links(path_);
    descriptor_ = is_own_descriptor(stream) ? fcntl(std::atoi(stream.filename().c_str()), F_DUPFD_CLOEXEC, 0)
                                            : ::open(stream.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    struct stat old {};
    const bool is_new = stat(target_.c_str(), &old) != 0;
    fs::path folder = fs::path(target_).parent_path();
    if (!is_new && access(folder.c_str(), W_OK) != 0) folder = fs::temp_directory_path();
    staged_ = folder / fmt::format(".circlet-{}-{:08x}.part", getpid(), std::random_device()());
    descriptor_ = ::open(staged_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_new ? 0666 : 0600);
    if (descriptor_ >= 0 && !is_new) {
      [[maybe_unused]] const int only_root_may = fchown(descriptor_, old.st_uid, old.st_gid);
      fchmod(descriptor_, old.st_mode & 0777U);
    }
  }
  if (descriptor_ < 0) refuse_file(path_, "cannot be created: " + last_system_error());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (descriptor_ < 0) open();
  if (!write_all(descriptor_, bytes)) refuse_file(path_, "cannot be written: " + last_system_error());
}

void OutputFile::close() {
  if (std::exchange(is_closed_, true)) return;
  if (descriptor_ < 0) open();
  // A full network disk may say so only now, and after a power cut the rename could otherwise outlive the content.
  const bool is_kept = target_.empty() || fdatasync(descriptor_) == 0 || errno == EINVAL;
  if (!is_kept || ::close(std::exchange(descriptor_, -1)) != 0) {
    refuse_file(path_, "cannot be written: " + last_system_error());
  }
}

void OutputFile::commit() {
  close();
  if (target_.empty() || rename(staged_.c_str(), target_.c_str()) == 0) return staged_.clear();
  // A file that is mounted alone, or whose folder is not ours, can be written but not replaced.
  descriptor_ = ::open(target_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
  if (descriptor_ < 0) refuse_file(path_, "cannot be replaced: " + last_system_error());
  write(Bytes::map_file(staged_).data);
  is_closed_ = false;
  close();
}

ScratchFile::ScratchFile(Place place) {
  std::error_code problem;
  std::string name = (fs::temp_directory_path(problem) / "circlet-XXXXXX").string();
  descriptor_ = place == kInMemory ? memfd_create("circlet", MFD_CLOEXEC) : mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) refuse_file("a temporary file", "cannot be created: " + last_system_error());
  if (place == kOnDisk) unlink(name.c_str());
}

ScratchFile::~ScratchFile() { close(descriptor_); }

void ScratchFile::write(std::span<const std::byte> bytes) {
  if (!write_all(descriptor_, bytes)) refuse_file("a temporary file", "cannot be written: " + last_system_error());
}

Bytes ScratchFile::map() const { return map_descriptor(descriptor_, "a temporary file"); }

void write_file(const std::string& path, std::string_view content) {
  OutputFile file(path);
  file.write_text(content);
  file.commit();
}

void replace_together(std::deque<OutputFile>& files, const std::vector<std::string>& leftovers) {
  for (OutputFile& file : files) file.close();
  for (const std::string& path : leftovers) unlink(path.c_str());
  for (const OutputFile& file : files) unlink(file.target().c_str());
  for (OutputFile& file : files) file.commit();
}

}  // namespace circlet

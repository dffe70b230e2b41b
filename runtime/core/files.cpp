#include "runtime/core/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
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

std::string name_beside(const std::string& target) {
  static std::atomic<unsigned> count = 0;
  return fs::path(target).replace_filename(fmt::format(".circlet-{}-{}.part", getpid(), count++)).string();
}

}  // namespace

Bytes Bytes::map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) refuse_file(path, "cannot be opened: " + last_system_error());
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* held) { close(*held); });
  return map_descriptor(descriptor, path);
}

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

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  std::error_code ignored;
  const fs::file_status old = fs::status(path_, ignored);
  if (fs::is_directory(old)) refuse_file(path_, "is a folder, so it cannot be written");
  if (fs::exists(old) && !fs::is_regular_file(old)) {  // /dev/stdout or a pipe: nothing to keep whole
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) refuse("opened");
    return;
  }
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path_, ignored), ignored);  // write through a link
  target_ = resolved.empty() ? path_ : resolved.string();
  // A file with no name yet leaves nothing behind if the process is killed.
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = open(fs::path(target_).parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) {
    temporary_ = name_beside(target_);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) refuse("created");
  if (fs::exists(old)) fchmod(descriptor_, static_cast<mode_t>(old.permissions()));
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::refuse(std::string_view action) const {
  refuse_file(path_, fmt::format("cannot be {}: {}", action, last_system_error()));
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (!write_all(descriptor_, bytes)) refuse("written");
}

void OutputFile::commit() {
  // A full network disk may say so only now, and after a power cut the rename could otherwise outlive the content.
  if (!target_.empty() && fdatasync(descriptor_) != 0 && errno != EINVAL) refuse("written");
  if (!target_.empty() && temporary_.empty()) {
    const std::string name = name_beside(target_);
    const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor_);
    if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) refuse("written");
    temporary_ = name;
  }
  if (close(std::exchange(descriptor_, -1)) != 0) refuse("written");
  if (!target_.empty() && rename(temporary_.c_str(), target_.c_str()) != 0) refuse("replaced");
  temporary_.clear();
}

ScratchFile::ScratchFile() {
  std::error_code problem;
  std::string name = (fs::temp_directory_path(problem) / "circlet-XXXXXX").string();
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) refuse_file(name, "cannot be created: " + last_system_error());
  unlink(name.c_str());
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

void refuse_overwriting(const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (output.empty() || input.empty() || !fs::exists(output, absent)) continue;
    // A folder of samples makes every file in it an input.
    if (fs::equivalent(output, input, absent) ||
        fs::equivalent(fs::absolute(output, absent).parent_path(), input, absent)) {
      throw Error(Error(ErrorKind::BadInput, "is an input, and would be overwritten", "Choose another output name.")
                      .in_file(output));
    }
  }
}

}  // namespace circlet

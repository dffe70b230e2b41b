#include "runtime/io/arrays/arrays.h"

#include <algorithm>
#include <set>

#include "runtime/core/error.h"
#include "runtime/io/arrays/npy.h"
#include "runtime/io/zip_archive.h"

namespace circlet {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr const char* kHowToSave = "Save the arrays with numpy.savez(file, name=array, ...).";

std::string what_else(const Bytes& file) {
  const std::string_view text = file.text();
  if (text.empty()) return "it is empty, not an .npz or .npy file";
  if (text.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer; fetch the arrays with `git lfs pull`";
  if (text.size() >= 8 && (text.substr(4, 4) == "CIR0" || text.substr(4, 4) == "TFL3")) {
    return "it is a model, not arrays; are the arguments swapped?";
  }
  return "it is not an .npz or .npy file";
}

Tensor as_numpy_holds_it(const Tensor& tensor) {
  const Tensor plain = tensor.narrowed();
  if (tensor.dtype() == DType::BFloat16) return plain.cast(DType::Float32);
  if (tensor.dtype() == DType::Int4) return plain.cast(DType::Int8);
  return tensor.dtype() == DType::UInt4 ? plain.cast(DType::UInt8) : plain;
}

}  // namespace

std::vector<NamedArray> read_arrays(const Bytes& file) {
  if (looks_like_npy(file)) return {{"arr_0", read_npy(file)}};
  if (!looks_like_zip(file)) throw Error(ErrorKind::BadInput, what_else(file), kHowToSave);

  const ZipReader archive(file);
  std::vector<NamedArray> arrays;
  for (const std::string& member : archive.names()) {
    if (!member.ends_with(kSuffix)) {
      throw Error(
          ErrorKind::BadInput,
          fmt::format("it holds '{}', so it is not an .npz file; is it a model or a PyTorch checkpoint?", member),
          kHowToSave);
    }
    const std::string name = member.substr(0, member.size() - kSuffix.size());
    try {
      arrays.push_back({name, read_npy(archive.read(member))});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Limit || error.kind() == ErrorKind::Interrupted) throw;
      throw Error(error.kind(), fmt::format("array '{}': {}", name, error.cause()), kHowToSave);
    }
  }
  return arrays;
}

std::vector<NamedArray> read_arrays(const std::string& path) {
  return in_file(path, [&] { return read_arrays(Bytes::map_file(path)); });
}

std::string plain_name(std::string_view name) {
  constexpr std::size_t kLongest = 200;
  std::string plain(name.substr(0, kLongest));
  std::replace_if(
      plain.begin(), plain.end(), [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return plain;
}

void write_npz(const std::vector<NamedArray>& arrays, Sink& sink) {
  ZipWriter archive(sink);
  std::set<std::string> taken;
  for (const NamedArray& array : arrays) {
    const bool is_plain = !array.name.empty() && array.name == plain_name(array.name);
    require(is_plain && taken.insert(array.name).second, "an array cannot be saved under the name '{}'", array.name);
    const Tensor plain = as_numpy_holds_it(array.tensor);
    const std::string header = npy_header(plain.type());
    archive.add(array.name + std::string(kSuffix), {std::as_bytes(std::span(header)), plain.bytes()});
  }
  archive.finish();
}

}  // namespace circlet

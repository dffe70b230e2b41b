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

std::vector<NamedArray> read_sample(const Bytes& file) {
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
      const Error named(error.kind(), fmt::format("array '{}': {}", name, error.cause()), kHowToSave);
      if (error.kind() != ErrorKind::Unsupported) throw Error(named);
      arrays.push_back({.name = name, .refusal = std::make_exception_ptr(named)});
    }
  }
  return arrays;
}

std::vector<NamedArray> read_arrays(const Bytes& file) {
  std::vector<NamedArray> arrays = read_sample(file);
  for (const NamedArray& array : arrays) {
    if (array.refusal) std::rethrow_exception(array.refusal);
  }
  return arrays;
}

std::vector<NamedArray> read_arrays(const std::string& path) {
  return in_file(path, [&] { return read_arrays(Bytes::map_file(path)); });
}

std::string savable_name(std::string_view name) {
  std::string savable = printable(name);
  std::replace(savable.begin(), savable.end(), '\\', '_');
  for (std::size_t at = 0; (at = savable.find("../", at)) != std::string::npos;) savable.replace(at, 2, "__");
  return savable;
}

void write_npz(const std::vector<NamedArray>& arrays, Sink& sink) {
  ZipWriter archive(sink);
  std::set<std::string> taken;
  for (const NamedArray& array : arrays) {
    const bool is_savable = !array.name.empty() && array.name == savable_name(array.name);
    require(is_savable && taken.insert(array.name).second, "an array cannot be saved under the name '{}'", array.name);
    const Tensor plain = as_numpy_holds_it(array.tensor);
    const std::string header = npy_header(plain.type());
    archive.add(array.name + std::string(kSuffix), {std::as_bytes(std::span(header)), plain.bytes()});
  }
  archive.finish();
}

}  // namespace circlet

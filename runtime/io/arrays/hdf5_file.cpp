#include "runtime/io/arrays/hdf5_file.h"

#include <dlfcn.h>
#include <hdf5.h>

#include <mutex>

#include "runtime/core/error.h"

namespace circlet {
namespace {

void* symbol(const char* name) {
  static void* const library = [] {
    void* found = dlopen(CIRCLET_HDF5_NAME, RTLD_NOW | RTLD_LOCAL);
    return found != nullptr ? found : dlopen(CIRCLET_HDF5_PATH, RTLD_NOW | RTLD_LOCAL);
  }();
  void* address = library != nullptr ? dlsym(library, name) : nullptr;
  if (address != nullptr) return address;
  throw Error(ErrorKind::Unsupported, "it is an HDF5 file, but the library " CIRCLET_HDF5_NAME " cannot be loaded",
              "Install it with: apt-get install libhdf5-dev");
}

// The library's function of this name, with the type that its header declares.
#define CIRCLET_H5(name) reinterpret_cast<decltype(&(name))>(symbol(#name))

// The library may be built without thread safety.
std::mutex library_mutex;

class Handle {
 public:
  Handle(hid_t id, const std::string& what) : id_(id) {
    require(id >= 0, "'{}' is missing or damaged; ONE's layout is /value/<sample>/<input>, each numbered from 0", what);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { release_(id_); }

  hid_t id() const { return id_; }

 private:
  hid_t id_;
  decltype(&H5Idec_ref) release_ = CIRCLET_H5(H5Idec_ref);
};

DType dtype_of(hid_t type, const std::string& dataset) {
  const H5T_class_t kind = CIRCLET_H5(H5Tget_class)(type);
  const std::size_t bits = 8 * CIRCLET_H5(H5Tget_size)(type);
  std::optional<DType> dtype;
  if (kind == H5T_ENUM && bits == 8) dtype = DType::Bool;  // as NumPy stores it
  if (kind == H5T_FLOAT) dtype = dtype_named(fmt::format("float{}", bits));
  if (kind == H5T_INTEGER) {
    dtype = dtype_named(fmt::format("{}int{}", CIRCLET_H5(H5Tget_sign)(type) == H5T_SGN_NONE ? "u" : "", bits));
  }
  if (!dtype) fail(ErrorKind::Unsupported, "'{}' has a type that no model takes", dataset);
  return *dtype;
}

// HDF5 lets a file name other files, by a link or as a dataset's storage. A data set must not be able to read those.
void refuse_other_files(hid_t file, hid_t data, const std::string& dataset) {
  const auto file_name = [](hid_t object) {
    std::string name(4096, '\0');
    CIRCLET_H5(H5Fget_name)(object, name.data(), name.size());
    return name;
  };
  const Handle storage(CIRCLET_H5(H5Dget_create_plist)(data), dataset);
  if (file_name(data) != file_name(file) || CIRCLET_H5(H5Pget_layout)(storage.id()) == H5D_VIRTUAL ||
      CIRCLET_H5(H5Pget_external_count)(storage.id()) != 0) {
    fail(ErrorKind::Unsupported, "'{}' keeps its data in another file", dataset);
  }
}

}  // namespace

bool looks_like_hdf5(const Bytes& file) {
  // The signature may follow a user block of 512 bytes, or twice that, and so on.
  if (file.text().starts_with("PK") || file.text().starts_with("\x93NUMPY")) return false;
  for (std::size_t at = 0; at < file.size(); at = at == 0 ? 512 : 2 * at) {
    if (file.text().substr(at).starts_with("\x89HDF\r\n\x1a\n")) return true;
  }
  return false;
}

Hdf5File::Hdf5File(const std::string& path) {
  const std::lock_guard lock(library_mutex);
  CIRCLET_H5(H5Eset_auto2)(H5E_DEFAULT, nullptr, nullptr);  // it would print its own errors
  constexpr unsigned kReadOnly = 0;                         // H5F_ACC_RDONLY expands to calls into the library
  id_ = CIRCLET_H5(H5Fopen)(path.c_str(), kReadOnly, H5P_DEFAULT);
  require(id_ >= 0, "the HDF5 file is truncated, damaged, or being written");
}

Hdf5File::~Hdf5File() {
  const std::lock_guard lock(library_mutex);
  CIRCLET_H5(H5Fclose)(id_);
}

std::size_t Hdf5File::members(const std::string& group) const {
  const std::lock_guard lock(library_mutex);
  const Handle opened(CIRCLET_H5(H5Gopen2)(id_, group.c_str(), H5P_DEFAULT), group);
  H5G_info_t info{};
  require(CIRCLET_H5(H5Gget_info)(opened.id(), &info) >= 0 && info.nlinks < 1U << 26U, "'{}' is damaged", group);
  return info.nlinks;
}

bool Hdf5File::has_attribute(const std::string& object, const char* name) const {
  const std::lock_guard lock(library_mutex);
  return CIRCLET_H5(H5Aexists_by_name)(id_, object.c_str(), name, H5P_DEFAULT) > 0;
}

Tensor Hdf5File::read(const std::string& dataset) const {
  const std::lock_guard lock(library_mutex);
  const Handle data(CIRCLET_H5(H5Dopen2)(id_, dataset.c_str(), H5P_DEFAULT), dataset);
  refuse_other_files(id_, data.id(), dataset);
  const Handle space(CIRCLET_H5(H5Dget_space)(data.id()), dataset), stored(CIRCLET_H5(H5Dget_type)(data.id()), dataset);
  const Handle native(CIRCLET_H5(H5Tget_native_type)(stored.id(), H5T_DIR_ASCEND), dataset);
  hsize_t sizes[H5S_MAX_RANK];
  const int rank = CIRCLET_H5(H5Sget_simple_extent_dims)(space.id(), sizes, nullptr);
  require(rank >= 0, "'{}' is damaged", dataset);

  const DType dtype = dtype_of(native.id(), dataset);
  Tensor tensor = Tensor::zeros(dtype == DType::Bool ? DType::UInt8 : dtype, Shape(sizes, sizes + rank));
  require(CIRCLET_H5(H5Sget_simple_extent_npoints)(space.id()) == tensor.size() &&
              CIRCLET_H5(H5Dread)(data.id(), native.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                                  tensor.mutable_bytes().data()) >= 0,
          "'{}' cannot be read", dataset);
  return tensor.cast(dtype);
}

}  // namespace circlet

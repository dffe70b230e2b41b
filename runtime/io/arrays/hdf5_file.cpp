#include "runtime/io/arrays/hdf5_file.h"

#include <dlfcn.h>
#include <hdf5.h>

#include <array>
#include <atomic>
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

// The library's function or variable of this name, with the type that its header declares.
#define CIRCLET_H5(name) reinterpret_cast<decltype(&(name))>(symbol(#name))

// The library may be built without thread safety.
std::mutex library_mutex;
std::atomic<const char*> path_in_use = nullptr;

class LibraryUse {
 public:
  explicit LibraryUse(const std::string& path) : lock_(library_mutex) { path_in_use = path.c_str(); }
  LibraryUse(const LibraryUse&) = delete;
  LibraryUse& operator=(const LibraryUse&) = delete;
  ~LibraryUse() { path_in_use = nullptr; }

 private:
  std::lock_guard<std::mutex> lock_;
};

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

// HDF5 lets a file name other files, by a link or as a dataset's storage. A data set must not be able to open those.
[[noreturn]] void refuse_other_file(const std::string& object) {
  fail(ErrorKind::Unsupported, "'{}' keeps its data in another file", object);
}

// Opens a group or a dataset by a path that stays within the file.
hid_t open_within(hid_t file, const std::string& object) {
  const Handle access(CIRCLET_H5(H5Pcreate)(*CIRCLET_H5(H5P_CLS_LINK_ACCESS_ID_g)), object);
  bool leaves = false;
  const H5L_elink_traverse_t forbid = [](const char*, const char*, const char*, const char*, unsigned*, hid_t,
                                         void* flag) {
    *static_cast<bool*>(flag) = true;
    return -1;
  };
  if (CIRCLET_H5(H5Pset_elink_cb)(access.id(), forbid, &leaves) < 0) return -1;
  const hid_t id = CIRCLET_H5(H5Oopen)(file, object.c_str(), access.id());
  if (leaves) refuse_other_file(object);
  return id;
}

// As NumPy stores it: an enumeration of FALSE and TRUE.
bool is_bool(hid_t type) {
  std::int8_t no = -1, yes = -1;
  return CIRCLET_H5(H5Tget_size)(type) == 1 && CIRCLET_H5(H5Tget_nmembers)(type) == 2 &&
         CIRCLET_H5(H5Tenum_valueof)(type, "FALSE", &no) >= 0 && CIRCLET_H5(H5Tenum_valueof)(type, "TRUE", &yes) >= 0 &&
         no == 0 && yes == 1;
}

DType dtype_of(hid_t type, const std::string& dataset) {
  const H5T_class_t kind = CIRCLET_H5(H5Tget_class)(type);
  const std::size_t bits = 8 * CIRCLET_H5(H5Tget_size)(type);
  std::optional<DType> dtype;
  if (kind == H5T_ENUM && is_bool(type)) dtype = DType::Bool;
  if (kind == H5T_FLOAT) dtype = dtype_named(fmt::format("float{}", bits));
  if (kind == H5T_INTEGER) {
    dtype = dtype_named(fmt::format("{}int{}", CIRCLET_H5(H5Tget_sign)(type) == H5T_SGN_NONE ? "u" : "", bits));
  }
  if (!dtype) fail(ErrorKind::Unsupported, "'{}' has a type that no model takes", dataset);
  return *dtype;
}

void check_storage(hid_t data, const std::string& dataset) {
  const Handle storage(CIRCLET_H5(H5Dget_create_plist)(data), dataset);
  if (CIRCLET_H5(H5Pget_layout)(storage.id()) == H5D_VIRTUAL || CIRCLET_H5(H5Pget_external_count)(storage.id()) != 0) {
    refuse_other_file(dataset);
  }
  for (int i = 0; i < CIRCLET_H5(H5Pget_nfilters)(storage.id()); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = CIRCLET_H5(H5Pget_filter2)(storage.id(), static_cast<unsigned>(i), nullptr, nullptr,
                                                           nullptr, name.size() - 1, name.data(), nullptr);
    if (CIRCLET_H5(H5Zfilter_avail)(filter) > 0) continue;
    throw Error(ErrorKind::Unsupported,
                fmt::format("'{}' is packed with the filter {} ({}), which the HDF5 library lacks", dataset, filter,
                            name.data()),
                "Save it with no compression, or with gzip.");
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

const char* hdf5_file_in_use() { return path_in_use; }

Hdf5File::Hdf5File(const std::string& path) : shown_path_(printable(path)) {
  const LibraryUse use(shown_path_);
  CIRCLET_H5(H5Eset_auto2)(H5E_DEFAULT, nullptr, nullptr);  // it would print its own errors
  constexpr unsigned kReadOnly = 0;                         // H5F_ACC_RDONLY expands to calls into the library
  id_ = CIRCLET_H5(H5Fopen)(path.c_str(), kReadOnly, H5P_DEFAULT);
  require(id_ >= 0, "the HDF5 file is truncated, damaged, or being written");
}

Hdf5File::~Hdf5File() {
  const LibraryUse use(shown_path_);
  CIRCLET_H5(H5Fclose)(id_);
}

std::size_t Hdf5File::members(const std::string& group) const {
  const LibraryUse use(shown_path_);
  const Handle opened(open_within(id_, group), group);
  H5G_info_t info{};
  require(CIRCLET_H5(H5Gget_info)(opened.id(), &info) >= 0 && info.nlinks < 1U << 26U, "'{}' is damaged", group);
  return info.nlinks;
}

bool Hdf5File::has_attribute(const std::string& object, const char* name) const {
  const LibraryUse use(shown_path_);
  const Handle opened(open_within(id_, object), object);
  return CIRCLET_H5(H5Aexists)(opened.id(), name) > 0;
}

Tensor Hdf5File::read(const std::string& dataset) const {
  const LibraryUse use(shown_path_);
  const Handle data(open_within(id_, dataset), dataset);
  check_storage(data.id(), dataset);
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

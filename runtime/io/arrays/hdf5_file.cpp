#include "runtime/io/arrays/hdf5_file.h"

#include <dlfcn.h>
#include <hdf5.h>

#include <algorithm>
#include <array>

#include "runtime/core/child_process.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

// The library is loaded on demand, since it and the thirty that it needs would slow every start of the program.
void* symbol(const char* name) {
  static void* const library = dlopen(CIRCLET_HDF5_NAME, RTLD_NOW | RTLD_LOCAL);
  void* address = library != nullptr ? dlsym(library, name) : nullptr;
  if (address != nullptr) return address;
  throw Error(ErrorKind::Unsupported, "it is an HDF5 file, but the library " CIRCLET_HDF5_NAME " cannot be loaded",
              "Install it with: apt-get install libhdf5-dev");
}

// The library's function or variable of this name, with the type that its header declares.
#define CIRCLET_H5(name) reinterpret_cast<decltype(&(name))>(symbol(#name))

constexpr const char* kOrNewer = "too new for the HDF5 library here; save it without a newer `libver`";

class Handle {
 public:
  Handle(hid_t id, const std::string& what) : id_(id) {
    require(id >= 0, "'{}' is missing from ONE's layout, /value/<sample>/<input> numbered from 0, or damaged, or {}",
            what, kOrNewer);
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

bool is_unsigned(hid_t type) {
  return CIRCLET_H5(H5Tget_class)(type) == H5T_INTEGER && CIRCLET_H5(H5Tget_sign)(type) == H5T_SGN_NONE;
}

// No model takes uint64, but token ids come in it.
DType dtype_of(hid_t type, const std::string& dataset) {
  const H5T_class_t kind = CIRCLET_H5(H5Tget_class)(type);
  const std::size_t bits = 8 * CIRCLET_H5(H5Tget_size)(type);
  std::optional<DType> dtype;
  if (kind == H5T_ENUM && is_bool(type)) dtype = DType::Bool;
  if (kind == H5T_FLOAT) dtype = dtype_named(fmt::format("float{}", bits));
  if (kind == H5T_INTEGER) dtype = dtype_named(fmt::format("{}int{}", is_unsigned(type) && bits < 64 ? "u" : "", bits));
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

// Leaves an array of the right size but another shape to the caller, who can say more about it.
void check_shape(const Shape& shape, const std::vector<TensorType>& inputs, const std::string& dataset) {
  std::string wanted;
  for (const TensorType& input : inputs) {
    const bool has_its_size = is_static(input.shape) && element_count(input.shape) == element_count(shape);
    if (has_its_size || input.admits({input.dtype, shape})) return;
    wanted += (wanted.empty() ? "" : ", ") + shape_text(input.shape);
  }
  require(inputs.empty(), "'{}' has the shape {}, but the model takes {}", dataset, shape_text(shape), wanted);
}

Tensor read_dataset(hid_t file, const std::string& dataset, const std::vector<TensorType>& inputs) {
  const Handle data(open_within(file, dataset), dataset);
  check_storage(data.id(), dataset);
  const Handle space(CIRCLET_H5(H5Dget_space)(data.id()), dataset), stored(CIRCLET_H5(H5Dget_type)(data.id()), dataset);
  const Handle native(CIRCLET_H5(H5Tget_native_type)(stored.id(), H5T_DIR_ASCEND), dataset);
  hsize_t sizes[H5S_MAX_RANK];
  const int rank = CIRCLET_H5(H5Sget_simple_extent_dims)(space.id(), sizes, nullptr);
  require(rank >= 0, "'{}' is damaged", dataset);
  const Shape shape(sizes, sizes + rank);
  check_shape(shape, inputs, dataset);

  const DType dtype = dtype_of(native.id(), dataset);
  Tensor tensor = Tensor::zeros(dtype == DType::Bool ? DType::UInt8 : dtype, shape);
  require(CIRCLET_H5(H5Sget_simple_extent_npoints)(space.id()) == tensor.size() &&
              CIRCLET_H5(H5Dread)(data.id(), native.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                                  tensor.mutable_bytes().data()) >= 0,
          "'{}' cannot be read", dataset);
  if (dtype == DType::Int64 && is_unsigned(native.id())) {
    for (const std::int64_t value : tensor.values<std::int64_t>())
      require(value >= 0, "'{}' holds a uint64 value that int64 cannot hold", dataset);
  }
  return tensor.cast(dtype);
}

std::int64_t member_count(const Handle& group, const std::string& name) {
  H5G_info_t info{};
  require(CIRCLET_H5(H5Gget_info)(group.id(), &info) >= 0 && info.nlinks < 1U << 26U, "'{}' is damaged", name);
  return static_cast<std::int64_t>(info.nlinks);
}

// The library crashes on some damaged files, so it reads in a process of its own. That replies with an .npz, or with
// an error's kind and text.
std::vector<NamedArray> read_apart(const std::string& path, const std::function<std::vector<NamedArray>(hid_t)>& read) {
  // Starts the library once for all children, and stops it from printing errors.
  [[maybe_unused]] static const herr_t quiet = CIRCLET_H5(H5Eset_auto2)(H5E_DEFAULT, nullptr, nullptr);
  ChildProcess child([&](Sink& reply) {
    try {
      constexpr unsigned kReadOnly = 0;  // H5F_ACC_RDONLY expands to calls into the library
      const hid_t file = CIRCLET_H5(H5Fopen)(path.c_str(), kReadOnly, H5P_DEFAULT);
      require(file >= 0, "the HDF5 file is truncated, damaged or being written, or {}", kOrNewer);
      write_npz(read(file), reply);
    } catch (const Error& error) {
      reply.write_text(static_cast<char>(error.kind()) + std::string(error.what()));
    }
  });
  require(child.wait() == 0 && child.output().size() > 0,
          "the HDF5 file is damaged, and the HDF5 library failed on it");
  const Bytes reply = child.output();
  if (reply.text().starts_with("PK")) return read_arrays(reply);
  throw Error(static_cast<ErrorKind>(reply.text()[0]), std::string(reply.text().substr(1)));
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

Hdf5Contents survey_hdf5(const std::string& path) {
  const std::vector<NamedArray> reply = read_apart(path, [](hid_t file) {
    const Handle value(open_within(file, "/value"), "/value");
    const std::vector<std::int64_t> facts = {member_count(value, "/value"),
                                             CIRCLET_H5(H5Aexists)(value.id(), "rawData")};
    return std::vector<NamedArray>{{"facts", Tensor::of_integers(DType::Int64, {2}, facts)}};
  });
  const Tensor& facts = reply.at(0).tensor;
  return {static_cast<std::size_t>(facts.integer(0)), facts.integer(1) > 0};
}

std::vector<NamedArray> read_hdf5_sample(const std::string& path, std::size_t sample,
                                         const std::vector<TensorType>& inputs) {
  return read_apart(path, [&](hid_t file) {
    const std::string name = fmt::format("/value/{}", sample);
    const Handle group(open_within(file, name), name);
    std::vector<NamedArray> arrays;
    for (std::int64_t i = 0, count = member_count(group, name); i < count; ++i) {
      arrays.push_back({fmt::format("arr_{}", i), read_dataset(file, fmt::format("{}/{}", name, i), inputs)});
    }
    return arrays;
  });
}

}  // namespace circlet

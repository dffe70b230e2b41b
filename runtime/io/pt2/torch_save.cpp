#include "runtime/io/pt2/torch_save.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/io/pt2/pt2_enums.h"
#include "runtime/io/pt2/tensor_meta.h"

namespace circlet::pt2 {
namespace {

using Kind = Pickle::Kind;
using Id = Pickle::Id;

bool makes_tensor(const Pickle::Object& object) {
  return object.kind == Kind::Call &&
         (object.text.starts_with("torch._utils._rebuild_") || object.text == "torch._tensor._rebuild_from_type_v2");
}

// From "torch.FloatStorage" or "torch.uint16".
DType dtype_of_global(const std::string& name) {
  const std::string_view last = std::string_view(name).substr(name.rfind('.') + 1);
  for (const ScalarType& type : kScalarTypes) {
    if (!last.empty() && (last == type.storage_class || last == dtype_name(type.dtype))) return type.dtype;
  }
  fail(ErrorKind::Unsupported, "tensors of type '{}' are not supported", printable(name));
}

}  // namespace

TorchSave::TorchSave(const Bytes& bytes) : archive_(bytes) {
  const auto& names = archive_.names();
  const auto found =
      std::find_if(names.begin(), names.end(), [](const auto& name) { return name.ends_with("/data.pkl"); });
  require(found != names.end(), "a torch.save member of the archive has no data.pkl");
  folder_ = found->substr(0, found->rfind('/') + 1);
  pickle_ = parse_pickle(archive_.read(*found).text());
  const std::vector<Id>& entries = pickle_[pickle_.root].entries;
  for (std::size_t i = 0; i < entries.size(); i += 2) named_[pickle_[entries[i]].text] = entries[i + 1];
}

const std::vector<Id>& TorchSave::arguments(Id call, std::size_t at_least) const {
  const std::vector<Id>& items = pickle_[call].items;
  require(items.size() == 1 && pickle_[items[0]].items.size() >= at_least, "a pickled tensor is damaged");
  return pickle_[items[0]].items;
}

Shape TorchSave::integers(Id sequence) const {
  Shape result;
  for (const Id id : pickle_[sequence].items) {
    require(pickle_[id].kind == Kind::Integer, "a pickled tensor has a size that is no integer");
    result.push_back(pickle_[id].integer);
  }
  return result;
}

Tensor TorchSave::tensor_at(Id id) {
  // A parameter wraps a tensor, which may in turn be wrapped to give it Python attributes.
  for (int depth = 0; depth < 2 && pickle_[id].text.starts_with("torch._utils._rebuild_parameter"); ++depth) {
    id = arguments(id, 1)[0];
  }
  std::string callable = pickle_[id].kind == Kind::Call ? pickle_[id].text : "";
  std::vector<Id> given = callable.empty() ? std::vector<Id>() : arguments(id, 0);
  if (callable == "torch._tensor._rebuild_from_type_v2" && given.size() >= 3) {
    const std::string& type = pickle_[given[1]].text;
    callable = type == "torch.Tensor" || type == "torch.nn.parameter.Parameter" ? pickle_[given[0]].text : type;
    given = pickle_[given[2]].items;
  }
  const bool untyped = callable == "torch._utils._rebuild_tensor_v3";
  if (!untyped && callable != "torch._utils._rebuild_tensor_v2") {
    fail(ErrorKind::Unsupported, "a pickle holds '{}' in place of a plain tensor; Circlet runs no pickled code",
         printable(callable));
  }
  require(given.size() >= (untyped ? 7U : 4U) && pickle_[given[0]].kind == Kind::Persistent,
          "a pickled tensor is damaged");
  const std::vector<Id>& storage = arguments(given[0], 3);  // ("storage", class, key, device, count)
  const std::string& key = pickle_[storage[2]].text;
  if (!storages_.contains(key)) storages_[key] = archive_.read(folder_ + "data/" + key);
  const std::string& type_name = pickle_[untyped ? given[6] : storage[1]].text;
  const auto placed = [&](DType dtype) {
    return Placement{{dtype, integers(given[2])}, integers(given[3]), pickle_[given[1]].integer};
  };
  for (const ScalarType& type : kComplexTypes) {
    if (type_name.ends_with(type.storage_class))
      return tensor_in_storage(storages_[key], placement_of_parts(placed(type.dtype)));
  }
  return tensor_in_storage(storages_[key], placed(dtype_of_global(type_name)));
}

Tensor TorchSave::tensor_named(std::string_view name) {
  const auto found = named_.find(name);
  if (found == named_.end()) fail(ErrorKind::BadInput, "the archive holds no tensor '{}'", printable(name));
  return tensor_at(found->second);
}

std::optional<Id> TorchSave::attribute(Id object, std::string_view name) const {
  if (pickle_[object].state.empty()) return std::nullopt;
  const std::vector<Id>& entries = pickle_[pickle_[object].state.front()].entries;
  for (std::size_t i = 0; i < std::min<std::size_t>(entries.size(), 256); i += 2) {
    if (pickle_[entries[i]].text == name) return entries[i + 1];
  }
  return std::nullopt;
}

std::vector<Id> TorchSave::children(Id id) const {
  const Pickle::Object& object = pickle_[id];
  std::vector<Id> result;
  if (const std::optional<Id> layers = attribute(id, "layers"); layers && object.text.ends_with("Cache")) {
    // Hugging Face's caches flatten to all the keys and then all the values.
    for (const std::string_view name : {"keys", "values"}) {
      for (const Id layer : pickle_[*layers].items) {
        if (const std::optional<Id> tensor = attribute(layer, name)) result.push_back(*tensor);
      }
    }
    return result;
  }
  for (std::size_t i = 1; i < object.entries.size(); i += 2) result.push_back(object.entries[i]);
  // An object may repeat its entries in its attributes and its constructor's arguments.
  return !result.empty() ? result : !object.state.empty() ? object.state : object.items;
}

std::vector<TorchSave::Leaf> TorchSave::leaves() {
  std::vector<Leaf> result;
  std::vector<std::pair<Id, std::size_t>> pending{{pickle_.root, 0}};
  std::size_t budget = 16 * pickle_.objects.size() + 4096;  // shared objects could multiply without end
  while (!pending.empty()) {
    const auto [id, depth] = pending.back();
    pending.pop_back();
    const Pickle::Object& object = pickle_[id];
    if (makes_tensor(object)) {
      result.push_back({tensor_at(id), false});
    } else if (object.kind == Kind::Integer || object.kind == Kind::Bool) {
      const DType dtype = object.kind == Kind::Bool ? DType::Bool : DType::Int64;
      result.push_back({Tensor::full(dtype, {}, Scalar::integer(object.integer)), true});
    } else if (object.kind == Kind::Real) {
      result.push_back({Tensor::full(DType::Float64, {}, Scalar::real(object.real)), true});
    } else {
      const std::vector<Id> inner = children(id);
      require(depth < limits().nesting && inner.size() < budget, "a pickle nests too deeply");
      budget -= inner.size();
      for (auto child = inner.rbegin(); child != inner.rend(); ++child) pending.emplace_back(*child, depth + 1);
    }
  }
  return result;
}

}  // namespace circlet::pt2

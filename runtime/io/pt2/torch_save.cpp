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

// A parameter wraps a tensor, which may in turn be wrapped to give it Python attributes.
Id TorchSave::without_parameter(Id id) const {
  for (int depth = 0; depth < 2 && pickle_[id].text.starts_with("torch._utils._rebuild_parameter"); ++depth) {
    id = arguments(id, 1)[0];
  }
  return id;
}

std::optional<Id> TorchSave::attributes_of_subclass(Id id) const {
  id = without_parameter(id);
  if (pickle_[id].kind != Kind::Call || pickle_[id].text != "torch._tensor._rebuild_from_type_v2") return std::nullopt;
  const std::vector<Id>& given = arguments(id, 4);
  return pickle_[given[0]].text == "torch._utils._rebuild_wrapper_subclass" ? std::optional(given[3]) : std::nullopt;
}

InnerTensors TorchSave::inner_tensors() {
  constexpr std::size_t kMostWrappers = 16;
  InnerTensors found;
  std::vector<std::pair<std::string, Id>> wrappers;
  if (const std::optional<Id> attributes = attributes_of_subclass(pickle_.root)) wrappers.emplace_back("", *attributes);
  for (std::size_t next = 0; next < wrappers.size(); ++next) {
    require(next < kMostWrappers, "a pickled tensor is wrapped in too many others");
    const std::vector<Id>& entries = pickle_[wrappers[next].second].entries;
    for (std::size_t i = 0; i + 1 < entries.size(); i += 2) {
      const std::string path = wrappers[next].first + pickle_[entries[i]].text;
      const Pickle::Object& held = pickle_[entries[i + 1]];
      if (const std::optional<Id> attributes = attributes_of_subclass(entries[i + 1])) {
        wrappers.emplace_back(path + ".", *attributes);
      } else if (held.kind == Kind::Call && held.text.starts_with("torch._utils._rebuild_")) {
        found[path] = tensor_at(entries[i + 1]);
      }
    }
  }
  return found;
}

Tensor TorchSave::tensor_at(Id id) {
  id = without_parameter(id);
  std::string callable = pickle_[id].kind == Kind::Call ? pickle_[id].text : "";
  std::vector<Id> given = callable.empty() ? std::vector<Id>() : arguments(id, 0);
  if (callable == "torch._tensor._rebuild_from_type_v2" && given.size() >= 3) {
    const std::string& type = pickle_[given[1]].text;
    callable = type == "torch.Tensor" || type == "torch.nn.parameter.Parameter" ? pickle_[given[0]].text : type;
    given = pickle_[given[2]].items;
  }
  if (callable.starts_with("torchao.")) {
    fail(ErrorKind::Unsupported,
         "it is of torchao's class {}. Export torchao.utils.unwrap_tensor_subclass(model), or save "
         "program.run_decompositions({{}}), which both hold plain tensors",
         printable(callable));
  }
  const bool untyped = callable == "torch._utils._rebuild_tensor_v3";
  if (!untyped && callable != "torch._utils._rebuild_tensor_v2") {
    fail(ErrorKind::Unsupported, "a pickle holds '{}' in place of a plain tensor; Circlet runs no pickled code",
         printable(callable));
  }
  require(given.size() >= (untyped ? 7U : 4U) && pickle_[given[0]].kind == Kind::Persistent,
          "a pickled tensor is damaged");
  // PyTorch may put off a negation or conjugation, and saves that as a mark after the other arguments.
  if (const std::size_t marks = untyped ? 7 : 6; given.size() > marks && !pickle_[given[marks]].entries.empty())
    fail(ErrorKind::Unsupported,
         "a tensor is saved as a negated or conjugated view; use resolve_neg() or resolve_conj()");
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

std::vector<std::pair<std::string, Id>> TorchSave::children(Id id) const {
  const Pickle::Object& object = pickle_[id];
  std::vector<std::pair<std::string, Id>> result;
  if (const std::optional<Id> layers = attribute(id, "layers"); layers && object.text.ends_with("Cache")) {
    // Hugging Face's caches flatten to all the keys and then all the values.
    for (const std::string_view kind : {"key", "value"}) {
      for (std::size_t layer = 0; layer < pickle_[*layers].items.size(); ++layer) {
        if (const std::optional<Id> tensor = attribute(pickle_[*layers].items[layer], fmt::format("{}s", kind)))
          result.emplace_back(fmt::format("_{}_cache_{}", kind, layer), *tensor);
      }
    }
    return result;
  }
  for (std::size_t i = 1; i < object.entries.size(); i += 2)
    result.emplace_back(fmt::format("_{:.200}", pickle_[object.entries[i - 1]].text), object.entries[i]);
  // An object may repeat its entries in its attributes and its constructor's arguments.
  if (!result.empty()) return result;
  for (const Id inner : !object.state.empty() ? object.state : object.items)
    result.emplace_back(object.kind == Kind::Sequence ? fmt::format("_{}", result.size()) : "", inner);
  return result;
}

std::vector<TorchSave::Leaf> TorchSave::leaves() {
  struct Pending {
    Id id;
    std::size_t depth;
    Leaf place;
  };
  std::vector<Leaf> result;
  std::vector<Pending> pending{{pickle_.root, 0, {}}};
  std::size_t budget = 16 * pickle_.objects.size() + 4096;  // shared objects could multiply without end
  while (!pending.empty()) {
    auto [id, depth, leaf] = std::move(pending.back());
    pending.pop_back();
    const Pickle::Object& object = pickle_[id];
    leaf.is_number = object.kind == Kind::Integer || object.kind == Kind::Bool || object.kind == Kind::Real;
    if (makes_tensor(object)) {
      leaf.tensor = tensor_at(id).contiguous();
    } else if (object.kind == Kind::Real) {
      leaf.tensor = Tensor::full(DType::Float64, {}, Scalar::real(object.real));
    } else if (leaf.is_number) {
      leaf.tensor =
          Tensor::full(object.kind == Kind::Bool ? DType::Bool : DType::Int64, {}, Scalar::integer(object.integer));
    } else {
      const auto inner = children(id);
      require(depth < limits().nesting && inner.size() < budget, "a pickle nests too deeply");
      budget -= inner.size();
      const bool has_known_order = object.state.empty() || !object.entries.empty() ||
                                   (attribute(id, "layers") && object.text.ends_with("Cache"));
      if (!leaf.object && !has_known_order) leaf.object = id;
      for (auto child = inner.rbegin(); child != inner.rend(); ++child)
        pending.push_back(
            {child->second, depth + 1, {.object = leaf.object, .path = leaf.object ? leaf.path + child->first : ""}});
      continue;
    }
    result.push_back(std::move(leaf));
  }
  return result;
}

}  // namespace circlet::pt2

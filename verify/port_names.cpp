#include "verify/port_names.h"

#include <algorithm>
#include <charconv>
#include <numeric>

namespace circlet::verify {
namespace {

// TensorFlow calls the input x of a signature "serving_default_x:0".
std::string plain(const std::string& tensor) {
  constexpr std::string_view kPrefix = "serving_default_", kSuffix = ":0";
  if (!tensor.starts_with(kPrefix) || !tensor.ends_with(kSuffix)) return bare_name(tensor);
  return tensor.substr(kPrefix.size(), tensor.size() - kPrefix.size() - kSuffix.size());
}

std::optional<std::size_t> number_in(std::string_view name) {
  for (const std::string_view prefix : {"args_", "output_"}) {
    if (!name.starts_with(prefix)) continue;
    std::size_t number = 0;
    const auto [end, problem] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
    if (problem == std::errc() && end == name.data() + name.size()) return number;
  }
  return std::nullopt;
}

PortNames names_of(const Graph& graph, const std::vector<ValueId>& ids, std::size_t count,
                   const std::vector<Signature::Port>& ports) {
  PortNames names{.ports = ports};
  for (std::size_t i = 0; i < count; ++i) names.tensors.push_back(graph.value(ids[i]).name);
  return names;
}

std::vector<std::size_t> ordered_by(const std::vector<std::size_t>& keys) {
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return keys[a] < keys[b]; });
  return order;
}

}  // namespace

bool PortNames::is_port(std::size_t position) const {
  return std::any_of(ports.begin(), ports.end(), [&](const auto& port) { return port.position == position; });
}

const std::string& PortNames::name(std::size_t position) const {
  const auto port =
      std::find_if(ports.begin(), ports.end(), [&](const auto& each) { return each.position == position; });
  return port == ports.end() ? tensors[position] : port->name;
}

std::string PortNames::list() const {
  std::string names;
  for (std::size_t i = 0; i < tensors.size(); ++i) names += (i == 0 ? "" : ", ") + bare_name(name(i));
  return names.empty() ? "none" : names;
}

std::optional<std::size_t> PortNames::find(const std::string& name) const {
  for (const bool exact : {true, false}) {
    for (const Signature::Port& port : ports) {
      if (port.name == (exact ? name : plain(name))) return port.position;
    }
  }
  return find_tensor(name);
}

std::optional<std::size_t> PortNames::find_tensor(const std::string& name) const {
  for (const bool exact : {true, false}) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      if (exact ? tensors[i] == name : plain(tensors[i]) == plain(name)) return i;
    }
  }
  return std::nullopt;
}

std::vector<std::size_t> PortNames::listed_order() const {
  std::vector<std::size_t> keys(tensors.size(), SIZE_MAX);
  for (std::size_t i = ports.size(); i-- > 0;) keys[ports[i].position] = i;
  return ordered_by(keys);
}

std::vector<std::size_t> PortNames::numbered_order() const {
  std::vector<std::size_t> keys(tensors.size(), SIZE_MAX);
  for (const Signature::Port& port : ports) keys[port.position] = number_in(port.name).value_or(SIZE_MAX);
  return ordered_by(keys);
}

PortNames inputs_of(const Model& model) {
  return names_of(model.entry(), model.entry().inputs, model.user_input_count(), model.signature.inputs);
}

PortNames outputs_of(const Model& model) {
  return names_of(model.entry(), model.entry().outputs, model.user_output_count(), model.signature.outputs);
}

}  // namespace circlet::verify

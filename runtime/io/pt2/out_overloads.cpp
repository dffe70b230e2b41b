#include "runtime/io/pt2/out_overloads.h"

#include <algorithm>

namespace circlet::pt2 {
namespace {

bool names_destinations(std::string_view overload) {
  for (const std::string_view word : {"out", "values", "dim_max", "dim_min"}) {
    if (overload.find(word) != std::string_view::npos) return true;
  }
  return false;
}

// Overloads that name their arguments alike differ in which of them are tensors or lists.
bool takes(const AtenParameter& parameter, Json argument) {
  const std::string_view kind = argument.choice().first;
  if (kind.find("tensor") != std::string_view::npos && parameter.type != "Tensor") return false;
  return kind == "as_none" || kind.ends_with('s') == parameter.is_list || parameter.fixed_length > 0;
}

bool fits(const AtenSignature& signature, std::span<const Json> arguments) {
  std::size_t taken = 0;
  for (const AtenParameter& parameter : signature.parameters) {
    const auto given = std::find_if(arguments.begin(), arguments.end(),
                                    [&](Json argument) { return argument["name"].string() == parameter.name; });
    if (given == arguments.end() ? !parameter.fallback : !takes(parameter, (*given)["arg"])) return false;
    taken += given == arguments.end() ? 0 : 1;
  }
  return taken == arguments.size();
}

}  // namespace

const AtenSignature* returning_overload(std::string_view op, std::span<const Json> arguments, std::size_t results) {
  const std::size_t overload = op.rfind('.') + 1;
  if (!op.starts_with("aten.") || !names_destinations(op.substr(overload)) || results == 0 ||
      results > arguments.size()) {
    return nullptr;
  }
  for (const Json destination : arguments.last(results)) {
    if (destination["arg"].choice().first != "as_tensor") return nullptr;
  }
  static const std::vector<std::string> rows = aten_signature_rows();
  const std::string_view family = op.substr(0, overload);
  for (auto row = std::lower_bound(rows.begin(), rows.end(), family); row != rows.end() && row->starts_with(family);
       ++row) {
    const AtenSignature* signature = find_aten_signature(*row);
    if (fits(*signature, arguments.first(arguments.size() - results))) return signature;
  }
  return nullptr;
}

}  // namespace circlet::pt2

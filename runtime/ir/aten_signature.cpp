#include "runtime/ir/aten_signature.h"

#include <charconv>
#include <map>
#include <mutex>

#include "runtime/core/error.h"
#include "runtime/ir/aten_complex.h"

namespace circlet {
namespace {

constexpr std::string_view kRows[] = {
#include "runtime/ir/aten_signatures.inc"
};

// In-place operators whose twin goes by another name.
constexpr std::pair<std::string_view, std::string_view> kRenamedTwins[] = {
    {"aten.pow_.Scalar", "aten.pow.Tensor_Scalar"},
    {"aten.pow_.Tensor", "aten.pow.Tensor_Tensor"},
    {"aten.float_power_.Scalar", "aten.float_power.Tensor_Scalar"},
    {"aten.float_power_.Tensor", "aten.float_power.Tensor_Tensor"},
    {"aten.floor_divide_.Tensor", "aten.floor_divide.default"},
    {"aten.ldexp_.default", "aten.ldexp.Tensor"},
    {"aten.transpose_.default", "aten.transpose.int"},
};

const std::map<std::string_view, std::string_view>& rows_by_operator() {
  static const auto rows = [] {
    std::map<std::string_view, std::string_view> result;
    for (const std::string_view row : kRows) {
      const std::size_t open = row.find('(');
      result.emplace(row.substr(0, open), row.substr(open + 1, row.size() - open - 2));
    }
    return result;
  }();
  return rows;
}

// Splits at the commas that lie outside brackets.
std::vector<std::string_view> comma_separated(std::string_view text) {
  std::vector<std::string_view> parts;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    depth += static_cast<int>(text[i] == '[') - static_cast<int>(text[i] == ']');
    if (text[i] != ',' || depth > 0) continue;
    parts.push_back(text.substr(start, i - start));
    start = i + 2;
  }
  if (start < text.size()) parts.push_back(text.substr(start));
  return parts;
}

Attribute parse_default(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text.front() == '\'') return std::string(text.substr(1, text.size() - 2));
  if (text.front() == '[') {
    Attribute::List elements;
    for (const std::string_view part : comma_separated(text.substr(1, text.size() - 2))) {
      elements.push_back(parse_default(part));
    }
    return elements;
  }
  const char* end = text.data() + text.size();
  if (std::int64_t integer = 0; std::from_chars(text.data(), end, integer).ptr == end) return integer;
  if (double real = 0; std::from_chars(text.data(), end, real).ptr == end) return real;
  if (const std::optional<DType> dtype = dtype_named(text)) return *dtype;
  return std::string(text);
}

// As in "int[2] stride=1" or "Tensor(a!) self".
AtenParameter parse_parameter(std::string_view text) {
  const std::string_view type = text.substr(0, text.find(' '));
  const std::string_view rest = text.substr(type.size() + 1);
  const std::size_t equals = rest.find('='), bracket = type.find('[');
  AtenParameter parameter;
  parameter.name = rest.substr(0, equals);
  parameter.type = type.substr(0, type.find_first_of("([?"));
  parameter.is_aliased = type.find("(a") != std::string_view::npos;
  parameter.is_written = type.find('!') != std::string_view::npos;
  parameter.is_list = bracket != std::string_view::npos;
  if (parameter.is_list) std::from_chars(&type[bracket + 1], type.data() + type.size(), parameter.fixed_length);
  if (equals != std::string_view::npos)
    parameter.fallback = parameter.normalized(parse_default(rest.substr(equals + 1)));
  return parameter;
}

std::optional<AtenSignature> parse_row(std::string_view op) {
  const auto row = rows_by_operator().find(op);
  if (row == rows_by_operator().end()) return std::nullopt;
  AtenSignature signature{std::string(op), {}};
  bool keyword_only = false;
  for (const std::string_view part : comma_separated(row->second)) {
    keyword_only = keyword_only || part == "*";
    if (part == "*") continue;
    signature.parameters.push_back(parse_parameter(part));
    signature.parameters.back().keyword_only = keyword_only;
  }
  return signature;
}

std::optional<AtenSignature> derive_signature(std::string_view op) {
  std::optional<AtenSignature> own = parse_row(op);
  if (!own && is_complex_operator(op)) {
    own = derive_signature(real_operator(op));
    if (own) own->op = op;
    return own;
  }
  const std::optional<std::string> twin_name = functional_twin(op);
  const std::optional<AtenSignature> twin = twin_name ? parse_row(*twin_name) : std::nullopt;
  if (!twin || twin->parameters.empty()) return own;
  AtenSignature signature = own ? *own : AtenSignature{std::string(op), twin->parameters};
  // An in-place view, such as squeeze_ or detach_, changes no element, and later nodes read it by its new name.
  signature.parameters.front().is_written = !twin->parameters.front().is_aliased && !op.starts_with("aten.resize");
  signature.parameters.front().is_aliased = true;
  return signature;
}

}  // namespace

Attribute AtenParameter::normalized(Attribute argument) const {
  if (argument.is_none()) return argument;
  const auto element = [&](const Attribute& value) {
    if (type == "float" && value.is<std::int64_t>()) return Attribute(value.real());
    if (type == "bool" && value.is<std::int64_t>()) return Attribute(value.boolean());
    return value;
  };
  if (!is_list) return element(argument);
  Attribute::List elements = argument.is<Attribute::List>() ? argument.list() : Attribute::List{argument};
  for (Attribute& value : elements) value = element(value);
  if (elements.size() == 1 && fixed_length > 1) elements.resize(fixed_length, Attribute(elements.front()));
  return elements;
}

const AtenSignature* find_aten_signature(std::string_view op) {
  static std::mutex mutex;
  static std::map<std::string, AtenSignature, std::less<>> parsed;
  const std::lock_guard lock(mutex);
  if (const auto found = parsed.find(op); found != parsed.end()) return &found->second;
  std::optional<AtenSignature> signature = derive_signature(op);
  return signature ? &parsed.emplace(op, std::move(*signature)).first->second : nullptr;
}

std::vector<std::string> aten_signature_rows() {
  std::vector<std::string> operators;
  for (const auto& row : rows_by_operator()) operators.emplace_back(row.first);
  return operators;
}

std::string in_place_twin(std::string_view op) {
  if (is_complex_operator(op)) return complex_operator(in_place_twin(real_operator(op)));
  for (const auto& [in_place, functional] : kRenamedTwins) {
    if (op == functional) return std::string(in_place);
  }
  std::string name(op);
  return name.starts_with("aten.__") ? name.insert(7, "i") : name.insert(name.rfind('.'), "_");
}

std::optional<std::string> functional_twin(std::string_view op) {
  if (is_complex_operator(op)) {
    const std::optional<std::string> twin = functional_twin(real_operator(op));
    return twin ? std::optional(complex_operator(*twin)) : std::nullopt;
  }
  for (const auto& [in_place, functional] : kRenamedTwins) {
    if (op == in_place) return std::string(functional);
  }
  std::string name(op);
  if (name.starts_with("aten.__i")) return name.erase(7, 1);
  const std::size_t dot = name.rfind('.');
  if (!name.starts_with("aten.") || name.starts_with("aten.__") || name[dot - 1] != '_') return std::nullopt;
  return name.erase(dot - 1, 1);
}

}  // namespace circlet

#include "runtime/ir/attribute.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace circlet {

Attribute::Attribute(const std::vector<std::int64_t>& values) : held_(List(values.begin(), values.end())) {}
Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute& Attribute::operator=(const Attribute& other) = default;
Attribute& Attribute::operator=(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;
bool Attribute::operator==(const Attribute& other) const { return held_ == other.held_; }

template <typename T>
const T& Attribute::get(std::string_view wanted) const {
  const T* value = std::get_if<T>(&held_);
  if (value == nullptr) fail(ErrorKind::BadInput, "an argument is {}, where {} is needed", text(), wanted);
  return *value;
}

bool Attribute::boolean() const { return is<std::int64_t>() ? integer() != 0 : get<bool>("a bool"); }
std::int64_t Attribute::integer() const { return is<bool>() ? (boolean() ? 1 : 0) : get<std::int64_t>("an integer"); }

double Attribute::real() const {
  return is<bool>() || is<std::int64_t>() ? static_cast<double>(integer()) : get<double>("a number");
}

const std::string& Attribute::string() const { return get<std::string>("a string"); }
DType Attribute::dtype() const { return get<DType>("a dtype"); }
Operand Attribute::operand() const { return get<Operand>("a tensor"); }
Subgraph Attribute::subgraph() const { return get<Subgraph>("a subgraph"); }
const Attribute::List& Attribute::list() const { return get<List>("a list"); }

std::vector<std::int64_t> Attribute::integers() const {
  std::vector<std::int64_t> values;
  for (const Attribute& element : list()) values.push_back(element.integer());
  return values;
}

std::string Attribute::text() const {
  if (is_none()) return "None";
  if (is<bool>()) return boolean() ? "True" : "False";
  if (is<std::int64_t>()) return std::to_string(integer());
  if (is<double>()) return fmt::format("{}", real());
  if (is<std::string>()) return string();
  if (is<DType>()) return std::string(dtype_name(dtype()));
  if (is<Operand>()) return fmt::format("operand {}", operand().slot);
  if (is<Subgraph>()) return fmt::format("subgraph {}", subgraph().index);
  std::string joined;
  for (const Attribute& element : list()) joined += (joined.empty() ? "" : ", ") + element.text();
  return "[" + joined + "]";
}

Attributes::Attributes(std::initializer_list<Entry> entries) : entries_(entries) {}
bool Attributes::operator==(const Attributes& other) const { return entries_ == other.entries_; }

const Attribute* Attributes::find(std::string_view name) const {
  const auto found = std::find_if(begin(), end(), [&](const Entry& entry) { return entry.first == name; });
  return found == end() ? nullptr : &found->second;
}

const Attribute& Attributes::at(std::string_view name) const {
  const Attribute* found = find(name);
  if (found == nullptr) fail(ErrorKind::BadInput, "the argument '{}' is missing", name);
  return *found;
}

Attribute Attributes::get_or(std::string_view name, Attribute fallback) const {
  if (const Attribute* found = find(name)) return *found;
  return fallback;
}

void Attributes::set(std::string_view name, Attribute value) {
  for (Entry& entry : entries_) {
    if (entry.first != name) continue;
    entry.second = std::move(value);
    return;
  }
  entries_.emplace_back(name, std::move(value));
}

void Attributes::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

}  // namespace circlet

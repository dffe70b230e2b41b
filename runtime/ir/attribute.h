#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/core/dtype.h"

namespace circlet {

// An argument that is a value of the graph: a tensor, or a size known at run time. `slot` indexes Node::inputs.
struct Operand {
  std::size_t slot;
  bool operator==(const Operand&) const = default;
};

// `index` is a position in Model::graphs.
struct Subgraph {
  std::size_t index;
  bool operator==(const Subgraph&) const = default;
};

// An ATen argument or a Circle option. Enumerations are held as their names: "SAME", "channels_last".
class Attribute {
 public:
  using List = std::vector<Attribute>;

  Attribute() = default;  // None
  // NOLINTBEGIN(google-explicit-constructor): options are written as plain literals.
  Attribute(bool value) : held_(value) {}
  Attribute(int value) : held_(std::int64_t{value}) {}
  Attribute(std::int64_t value) : held_(value) {}
  Attribute(double value) : held_(value) {}
  Attribute(const char* value) : held_(std::string(value)) {}
  Attribute(std::string value) : held_(std::move(value)) {}
  Attribute(DType value) : held_(value) {}
  Attribute(Operand value) : held_(value) {}
  Attribute(Subgraph value) : held_(value) {}
  Attribute(List values) : held_(std::move(values)) {}
  Attribute(const std::vector<std::int64_t>& values);
  // NOLINTEND(google-explicit-constructor)
  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(const Attribute& other);
  Attribute& operator=(Attribute&& other) noexcept;
  ~Attribute();

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(held_);
  }
  bool is_none() const { return is<std::monostate>(); }

  // Each throws BadInput for another kind. An integer serves as a real or a bool, and a bool as a number.
  bool boolean() const;
  std::int64_t integer() const;
  double real() const;
  const std::string& string() const;
  DType dtype() const;
  Operand operand() const;
  Subgraph subgraph() const;
  const List& list() const;
  std::vector<std::int64_t> integers() const;

  std::string text() const;  // for people
  bool operator==(const Attribute& other) const;

 private:
  template <typename T>
  const T& get(std::string_view wanted) const;

  std::variant<std::monostate, bool, std::int64_t, double, std::string, DType, Operand, Subgraph, List> held_;
};

// Named attributes, in the order of the operator's signature or options table.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  const Attribute* find(std::string_view name) const;
  const Attribute& at(std::string_view name) const;  // throws BadInput if it is absent
  Attribute get_or(std::string_view name, Attribute fallback) const;
  void set(std::string_view name, Attribute value);
  void erase(std::string_view name);

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  std::size_t size() const { return entries_.size(); }
  bool operator==(const Attributes& other) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace circlet

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "converter/lower/arguments.h"

namespace circlet::converter {

// How one ATen operator is written in Circle. Each result is cast to its declared type afterwards; one that nothing
// needs may be left undefined or out.
struct Lowering {
  Expr (*one)(Arguments&) = nullptr;
  Exprs (*many)(Arguments&) = nullptr;
  Expr (*unary)(Expr) = nullptr;         // of `self`, in the result's compute type
  Expr (*binary)(Expr, Expr) = nullptr;  // of `self` and `other`, likewise
  Place place;

  Exprs operator()(Arguments& args) const;
};

// `names` are separated by spaces. "add" is every overload of aten.add, "max.dim" is one, and "math::floor" lies in
// another namespace. The lowering of a view also serves its `_copy` form.
class Lowerings {
 public:
  explicit Lowerings(std::string prefix = "aten.") : prefix_(std::move(prefix)) {}

  void add(std::string_view names, Expr (*lower)(Arguments&), Place place = Place::here());
  void add(std::string_view names, Exprs (*lower)(Arguments&), Place place = Place::here());
  void add(std::string_view names, Expr (*lower)(Expr), Place place = Place::here());
  void add(std::string_view names, Expr (*lower)(Expr, Expr), Place place = Place::here());

  const Lowering* find(std::string_view op) const;

 private:
  void insert(std::string_view names, const Lowering& lowering);

  std::string prefix_;  // of the names without a namespace
  std::map<std::string, Lowering, std::less<>> by_name_;
};

const Lowerings& lowerings();

// Each family has a file of its name.
#define CIRCLET_FAMILY(name) void add_##name(Lowerings& table);
#include "converter/lower/families.inc"
#undef CIRCLET_FAMILY

}  // namespace circlet::converter

#include "converter/lower/lowerings.h"

#include <algorithm>

namespace circlet::converter {

Exprs Lowering::operator()(Arguments& args) const {
  if (many != nullptr) return many(args);
  if (one != nullptr) return {one(args)};
  const Expr self = args.self();
  return {unary != nullptr ? unary(self) : binary(self, args.operand("other"))};
}

void Lowerings::add(std::string_view names, Expr (*lower)(Arguments&), Place place) {
  insert(names, {.one = lower, .place = place});
}

void Lowerings::add(std::string_view names, Exprs (*lower)(Arguments&), Place place) {
  insert(names, {.many = lower, .place = place});
}

void Lowerings::add(std::string_view names, Expr (*lower)(Expr), Place place) {
  insert(names, {.unary = lower, .place = place});
}

void Lowerings::add(std::string_view names, Expr (*lower)(Expr, Expr), Place place) {
  insert(names, {.binary = lower, .place = place});
}

void Lowerings::insert(std::string_view names, const Lowering& lowering) {
  while (!names.empty()) {
    std::string name(names.substr(0, names.find(' ')));
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    const std::size_t colons = name.find("::");
    name = colons == std::string::npos ? prefix_ + name : name.replace(colons, 2, ".");
    if (!by_name_.emplace(name, lowering).second) fail(ErrorKind::Internal, "{} has two lowerings", name);
  }
}

const Lowering* Lowerings::find(std::string_view op) const {
  const std::size_t dot = std::min(op.find('.', op.find('.') + 1), op.size());
  std::string_view name = op.substr(0, dot);
  for (const bool as_view : {false, true}) {
    if (as_view && name.ends_with("_copy")) name.remove_suffix(std::string_view("_copy").size());
    for (const std::string& key : {std::string(name).append(op.substr(dot)), std::string(name)}) {
      if (const auto found = by_name_.find(key); found != by_name_.end()) return &found->second;
    }
  }
  return nullptr;
}

const Lowerings& lowerings() {
  static const Lowerings table = [] {
    Lowerings all;
#define CIRCLET_FAMILY(name) add_##name(all);
#include "converter/lower/families.inc"
#undef CIRCLET_FAMILY
    return all;
  }();
  return table;
}

}  // namespace circlet::converter

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace circlet::pt2 {

// A pickle as inert data. Nothing is imported or called: a call is recorded as its callable and its arguments.
struct Pickle {
  using Id = std::size_t;  // a position in `objects`, which may refer to one another in cycles

  enum class Kind { None, Bool, Integer, Real, String, Global, Sequence, Dictionary, Call, Persistent };

  struct Object {
    Kind kind = Kind::None;
    std::int64_t integer = 0;
    double real = 0;
    std::string text;         // a String; or "module.name" for a Global, and for a Call of one
    std::vector<Id> items;    // a Sequence's elements; for a Call or a Persistent id, the one tuple of arguments
    std::vector<Id> entries;  // keys and values in turn: a Dictionary's, or those set on the result of a Call
    std::vector<Id> state;    // what BUILD or APPEND gave to the result of a Call
  };

  std::vector<Object> objects;
  Id root = 0;

  const Object& operator[](Id id) const { return objects[id]; }
};

// Throws BadInput for a damaged pickle and Unsupported for an opcode that plain data does not need.
Pickle parse_pickle(std::string_view bytes);

}  // namespace circlet::pt2

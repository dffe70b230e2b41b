#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet {

using SizeBindings = std::map<std::string, std::int64_t>;

// A symbolic size from a PyTorch export.
class SizeExpression {
 public:
  // "Integer" and "Symbol" are leaves; the rest have SymPy's names: "Add", "Mul", "FloorDiv", "Max" and so on.
  std::string function;
  std::vector<std::shared_ptr<const SizeExpression>> operands;
  std::string symbol;
  std::int64_t integer = 0;
  std::optional<std::int64_t> hint;  // its value on the sample inputs; outermost expressions only

  // Reads SymPy's srepr, or the infix form of a range constraint or a guard.
  static std::shared_ptr<const SizeExpression> parse(std::string_view text, std::optional<std::int64_t> hint = {});

  // Nothing if a symbol is unbound or the function is unknown.
  std::optional<std::int64_t> evaluate(const SizeBindings& bindings) const;
  std::vector<std::string> symbols() const;
  std::string text() const;  // as srepr
};

// The symbols' values for these user inputs. Throws BadInput if the sizes contradict each other, a range or a guard.
SizeBindings bind_sizes(const Model& model, const std::vector<Shape>& input_shapes);

// A value's shape under `bindings`, or nothing if it depends on data.
std::optional<Shape> resolve_shape(const Value& value, const SizeBindings& bindings);

}  // namespace circlet

#include "runtime/ir/size_expression.h"

#include "runtime/core/error.h"
#include "tests/fuzz/targets.h"

namespace circlet::fuzz {

// An expression must mean the same once it is printed and parsed again.
void size_expression(std::string_view bytes) {
  const auto expression = SizeExpression::parse(bytes);
  SizeBindings bindings;
  for (const std::string& symbol : expression->symbols()) bindings[symbol] = std::ssize(symbol) + 4;
  if (expression->evaluate(bindings) != SizeExpression::parse(expression->text())->evaluate(bindings)) {
    fail(ErrorKind::Internal, "{} has another value once it is printed", expression->text());
  }
}

}  // namespace circlet::fuzz

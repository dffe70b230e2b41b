#include "runtime/ir/size_expression.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <set>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace circlet {
namespace {

using Expression = std::shared_ptr<const SizeExpression>;

Expression integer_leaf(std::int64_t value) {
  return std::make_shared<SizeExpression>(SizeExpression{.function = "Integer", .integer = value});
}

Expression symbol_leaf(std::string_view name) {
  return std::make_shared<SizeExpression>(SizeExpression{.function = "Symbol", .symbol = std::string(name)});
}

Expression applied(std::string_view function, std::vector<Expression> operands) {
  return std::make_shared<SizeExpression>(
      SizeExpression{.function = std::string(function), .operands = std::move(operands)});
}

// Reads both notations at once: srepr is the infix form that happens to use only calls.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Expression whole() {
    Expression result = condition(0);
    expect(peek() == '\0' && position_ == text_.size());
    return result;
  }

 private:
  // Python's logic, as in an export's guards.
  Expression condition(std::size_t depth) {
    std::vector<Expression> options;
    do {
      std::vector<Expression> terms;
      do {
        terms.push_back(accept("not ") ? applied("Not", {comparison(depth)}) : comparison(depth));
      } while (accept("and "));
      options.push_back(terms.size() == 1 ? terms.front() : applied("And", std::move(terms)));
    } while (accept("or "));
    return options.size() == 1 ? options.front() : applied("Or", std::move(options));
  }

  Expression comparison(std::size_t depth) {
    constexpr std::pair<std::string_view, std::string_view> kRelations[] = {
        {"==", "Equality"},    {"!=", "Unequality"},    {"<=", "LessThan"},
        {">=", "GreaterThan"}, {"<", "StrictLessThan"}, {">", "StrictGreaterThan"}};
    const Expression left = sum(depth);
    for (const auto& [sign, function] : kRelations) {
      if (accept(sign)) return applied(function, {left, sum(depth)});
    }
    return left;
  }

  Expression sum(std::size_t depth) {
    std::vector<Expression> terms{product(depth)};
    while (true) {
      if (accept("+")) {
        terms.push_back(product(depth));
      } else if (accept("-")) {
        terms.push_back(applied("Mul", {integer_leaf(-1), product(depth)}));
      } else {
        return terms.size() == 1 ? terms.front() : applied("Add", std::move(terms));
      }
    }
  }

  Expression product(std::size_t depth) {
    Expression left = factor(depth);
    while (true) {
      const char* function = accept("//")  ? "FloorDiv"
                             : accept("/") ? "IntTrueDiv"
                             : accept("*") ? "Mul"
                             : accept("%") ? "PythonMod"
                                           : nullptr;
      if (function == nullptr) return left;
      left = applied(function, {left, factor(++depth)});
    }
  }

  Expression factor(std::size_t depth) {
    if (depth > limits().nesting) {
      fail(ErrorKind::Limit, "a size expression nests deeper than {}; --max-nesting raises that", limits().nesting);
    }
    if (accept("-")) {
      const Expression operand = factor(depth + 1);
      if (operand->function == "Integer" && operand->integer > 0) return integer_leaf(-operand->integer);
      return applied("Mul", {integer_leaf(-1), operand});
    }
    const Expression base = primary(depth);
    return accept("**") ? applied("Pow", {base, factor(depth + 1)}) : base;
  }

  Expression primary(std::size_t depth) {
    if (accept("(")) {
      Expression inner = condition(depth + 1);
      expect(accept(")"));
      return inner;
    }
    const std::string_view name = word();
    if (std::isdigit(static_cast<unsigned char>(name.front())) != 0) return number(name);
    if (!accept("(")) return name == "true" || name == "false" ? integer_leaf(name == "true") : symbol_leaf(name);
    if (name == "Symbol" || name == "Float") {
      const std::string_view content = quoted();
      position_ = text_.find(')', position_);  // past assumptions such as positive=True
      expect(position_++ != std::string_view::npos);
      return name == "Symbol" ? symbol_leaf(content) : real_leaf(content);
    }
    std::vector<Expression> operands;
    do {
      operands.push_back(sum(depth + 1));
    } while (accept(","));
    expect(accept(")"));
    if (name != "Integer") return applied(name, std::move(operands));
    expect(operands.size() == 1 && operands.front()->function == "Integer");
    return operands.front();
  }

  static Expression real_leaf(std::string_view digits) {
    return std::make_shared<SizeExpression>(SizeExpression{.function = "Float", .symbol = std::string(digits)});
  }

  Expression number(std::string_view digits) {
    if (digits.find('.') != std::string_view::npos) return real_leaf(digits);
    std::int64_t value = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    expect(parsed.ptr == digits.data() + digits.size());
    return parsed.ec == std::errc() ? integer_leaf(value) : real_leaf(digits);
  }

  std::string_view word() {
    peek();
    const std::size_t start = position_;
    const auto in_word = [](char c) {
      return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
    };
    while (position_ < text_.size() && in_word(text_[position_])) ++position_;
    expect(position_ > start);
    return text_.substr(start, position_ - start);
  }

  std::string_view quoted() {
    expect(accept("'"));
    const std::size_t start = position_;
    const std::size_t end = text_.find('\'', start);
    expect(end != std::string_view::npos);
    position_ = end + 1;
    return text_.substr(start, end - start);
  }

  char peek() {
    while (position_ < text_.size() && text_[position_] == ' ') ++position_;
    return position_ < text_.size() ? text_[position_] : '\0';
  }

  bool accept(std::string_view token) {
    peek();
    if (!text_.substr(position_).starts_with(token)) return false;
    position_ += token.size();
    return true;
  }

  void expect(bool holds) const {
    if (!holds) fail(ErrorKind::BadInput, "cannot read the size expression '{}'", printable(text_.substr(0, 200)));
  }

  std::string_view text_;
  std::size_t position_ = 0;
};

std::optional<double> apply_unary(const std::string& function, double a) {
  if (function == "floor" || function == "FloorToInt") return std::floor(a);
  if (function == "ceiling" || function == "CeilToInt") return std::ceil(a);
  if (function == "TruncToInt" || function == "TruncToFloat") return std::trunc(a);
  if (function == "RoundToInt") return std::nearbyint(a);
  if (function == "ToFloat" || function == "Identity") return a;
  if (function == "OpaqueUnaryFn_sqrt") return std::sqrt(a);
  if (function == "Abs") return std::abs(a);
  if (function == "Not") return a == 0;
  return std::nullopt;
}

std::optional<double> apply_binary(const std::string& function, double a, double b) {
  if (function == "Add") return a + b;
  if (function == "Mul") return a * b;
  if (function == "Max" || function == "Or") return std::max(a, b);
  if (function == "Min" || function == "And") return std::min(a, b);
  if (function == "FloorDiv" || function == "CleanDiv") return std::floor(a / b);
  if (function == "CeilDiv") return std::ceil(a / b);
  if (function == "Mod" || function == "PythonMod") return a - b * std::floor(a / b);
  if (function == "Rational" || function == "IntTrueDiv" || function == "FloatTrueDiv") return a / b;
  if (function == "Pow" || function == "PowByNatural" || function == "FloatPow") return std::pow(a, b);
  if (function == "Equality") return a == b;
  if (function == "Unequality") return a != b;
  if (function == "LessThan") return a <= b;
  if (function == "StrictLessThan") return a < b;
  if (function == "GreaterThan") return a >= b;
  if (function == "StrictGreaterThan") return a > b;
  return std::nullopt;
}

// Doubles hold every size exactly, serve PyTorch's float arithmetic on sizes as well, and cannot overflow.
std::optional<double> real_value(const SizeExpression& expression, const SizeBindings& bindings) {
  if (expression.function == "Integer") return static_cast<double>(expression.integer);
  if (expression.function == "Symbol") {
    const auto found = bindings.find(expression.symbol);
    return found == bindings.end() ? std::nullopt : std::optional(static_cast<double>(found->second));
  }
  if (expression.function == "Float") {
    double value = 0;
    const std::string& digits = expression.symbol;
    const bool read = std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc();
    return read ? std::optional(value) : std::nullopt;
  }
  std::optional<double> result;
  for (const Expression& operand : expression.operands) {
    const std::optional<double> value = real_value(*operand, bindings);
    if (!value) return std::nullopt;
    result = result ? apply_binary(expression.function, *result, *value) : value;
    if (!result) return std::nullopt;
  }
  return expression.operands.size() == 1 ? apply_unary(expression.function, *result) : result;
}

void collect_symbols(const SizeExpression& expression, std::set<std::string>& symbols) {
  if (expression.function == "Symbol") symbols.insert(expression.symbol);
  for (const Expression& operand : expression.operands) collect_symbols(*operand, symbols);
}

}  // namespace

Expression SizeExpression::parse(std::string_view text, std::optional<std::int64_t> hint) {
  auto result = std::make_shared<SizeExpression>(*Parser(text).whole());
  result->hint = hint;
  return result;
}

std::optional<std::int64_t> SizeExpression::evaluate(const SizeBindings& bindings) const {
  if (function == "Integer") return integer;
  const std::optional<double> value = real_value(*this, bindings);
  if (!value || !(std::abs(*value) <= 0x1p53) || *value != std::floor(*value)) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

std::vector<std::string> SizeExpression::symbols() const {
  std::set<std::string> found;
  collect_symbols(*this, found);
  return {found.begin(), found.end()};
}

std::string SizeExpression::text() const {
  if (function == "Integer") return fmt::format("Integer({})", integer);
  if (function == "Float") return fmt::format("Float('{}', precision=53)", symbol);
  if (function == "Symbol") {
    return fmt::format("Symbol('{}', {}integer=True)", symbol, symbol.starts_with('s') ? "positive=True, " : "");
  }
  std::string result = function + "(";
  for (std::size_t i = 0; i < operands.size(); ++i) result += (i == 0 ? "" : ", ") + operands[i]->text();
  return result + ")";
}

}  // namespace circlet

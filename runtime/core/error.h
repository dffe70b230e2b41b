#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace circlet {

enum class ErrorKind {
  BadInput,     // a file, flag or array is damaged or does not fit
  Unsupported,  // valid, but Circlet or the target cannot do it
  Undefined,    // the model has no result for these values, such as an index out of range
  Limit,        // a stated limit was passed
  Interrupted,  // the user asked to stop
  Internal,     // a fault in Circlet
};

// The thrower gives the cause; each caller that knows more of the place adds it and rethrows.
class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string cause, std::string fix = {});

  ErrorKind kind() const { return kind_; }
  const std::string& cause() const { return cause_; }
  const std::string& node() const { return node_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // The first call of each wins, since the innermost caller knows best.
  Error& in_file(std::string_view file);
  Error& at_node(std::string_view name, std::string_view op, std::string_view source_line);

 private:
  void compose();

  ErrorKind kind_;
  std::string cause_, fix_, file_, node_, op_, source_line_, message_;
};

namespace detail {
[[noreturn]] void throw_formatted(ErrorKind kind, fmt::string_view text, fmt::format_args values);
}

template <typename... Values>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Values...> text, Values&&... values) {
  detail::throw_formatted(kind, text, fmt::make_format_args(values...));
}

// Throws BadInput unless `holds`.
template <typename... Values>
void require(bool holds, fmt::format_string<Values...> text, Values&&... values) {
  if (!holds) detail::throw_formatted(ErrorKind::BadInput, text, fmt::make_format_args(values...));
}

// Runs `work`, and names `file` in any Error that it throws.
template <typename Work>
auto in_file(std::string_view file, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (Error& error) {
    error.in_file(file);
    throw;
  }
}

// Text from a model, made safe to show: control characters and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text, bool keep_newlines = false);

}  // namespace circlet

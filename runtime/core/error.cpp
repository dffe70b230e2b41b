#include "runtime/core/error.h"

#include <utf8.h>

namespace circlet {
namespace {

// Terminals obey the controls, other marks reorder the text around them, and XML forbids U+FFFE and U+FFFF.
bool is_safe(char32_t code) {
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !reorders_text && code != 0xfffe && code != 0xffff;
}

// A cause may quote a name with a line break in it, which must not pass for the start of another message.
std::string continued(std::string_view text) {
  std::string lines;
  for (const char letter : printable(text, true)) {
    if (lines.ends_with('\n') && letter != ' ') lines += "  ";
    lines += letter;
  }
  return lines;
}

}  // namespace

std::string printable(std::string_view text, bool keep_newlines) {
  std::string shown;
  for (const char *at = text.begin(), *invalid = utf8::find_invalid(at, text.end()); at != text.end();) {
    const char* start = at;
    if (at != invalid && (is_safe(utf8::unchecked::next(at)) || (keep_newlines && *start == '\n'))) {
      shown.append(start, at);
      continue;
    }
    if (start == invalid) invalid = utf8::find_invalid(++at, text.end());
    for (; start != at; ++start) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(*start));
  }
  return shown;
}

Error::Error(ErrorKind kind, std::string cause, std::string fix)
    : kind_(kind), cause_(std::move(cause)), fix_(std::move(fix)) {
  compose();
}

Error& Error::in_file(std::string_view file) {
  if (file_.empty()) file_ = file;
  compose();
  return *this;
}

Error& Error::at_node(std::string_view name, std::string_view op, std::string_view source_line) {
  if (op_.empty()) {
    node_ = name;
    op_ = op;
    source_line_ = source_line;
  }
  compose();
  return *this;
}

void Error::compose() {
  message_ = file_.empty() ? "" : printable(file_) + ": ";
  if (op_.empty()) {
    message_ += continued(cause_);
  } else {
    message_ += fmt::format("node '{}' ({})", printable(node_), printable(op_));
    if (!source_line_.empty()) message_ += "\n  source: " + printable(source_line_);
    message_ += "\n  cause:  " + continued(cause_);
  }
  if (!fix_.empty()) message_ += "\n  fix:    " + continued(fix_);
}

void detail::throw_formatted(ErrorKind kind, fmt::string_view text, fmt::format_args values) {
  throw Error(kind, fmt::vformat(text, values));
}

}  // namespace circlet

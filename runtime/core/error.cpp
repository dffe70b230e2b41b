#include "runtime/core/error.h"

namespace circlet {
namespace {

// The length of the well-formed, printable UTF-8 sequence at the start of `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0U) != 0x80) return 0;
    code = code << 6U | (next & 0x3fU);
  }
  // Below U+00A0 lie the C1 controls, which terminals obey as they do an escape.
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool no_character = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code < least || reorders_text || no_character ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text, bool keep_newlines) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = keep_newlines && text[0] == '\n' ? 1 : printable_length(text);
    if (length == 0) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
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
    message_ += printable(cause_, true);
  } else {
    message_ += fmt::format("node '{}' ({})", printable(node_), printable(op_));
    if (!source_line_.empty()) message_ += "\n  source: " + printable(source_line_);
    message_ += "\n  cause:  " + printable(cause_, true);
  }
  if (!fix_.empty()) message_ += "\n  fix:    " + printable(fix_, true);
}

void detail::throw_formatted(ErrorKind kind, fmt::string_view text, fmt::format_args values) {
  throw Error(kind, fmt::vformat(text, values));
}

}  // namespace circlet

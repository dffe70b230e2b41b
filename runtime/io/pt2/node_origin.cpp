#include "runtime/io/pt2/node_origin.h"

#include <algorithm>
#include <charconv>

namespace circlet::pt2 {
namespace {

constexpr auto kNowhere = std::string_view::npos;

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
  return line;
}

// Frames read `File "model.py", line 42, in forward`, then the line's text, and the innermost is last.
void read_stack_trace(std::string_view trace, Origin& origin) {
  constexpr std::string_view kFile = "File \"", kLine = "\", line ";
  bool awaits_code = false;
  while (!trace.empty()) {
    const std::string_view line = take_line(trace);
    const std::size_t end = line.starts_with(kFile) ? line.find(kLine, kFile.size()) : kNowhere;
    if (end == kNowhere) {
      if (std::exchange(awaits_code, false)) origin.code = line;
      continue;
    }
    const std::string file(line.substr(kFile.size(), end - kFile.size()));
    awaits_code = !is_in_torch_package(file);
    if (!awaits_code) continue;
    origin.file = file.substr(file.find_last_of("/\\") + 1);  // reports are passed on, and the folders are private
    origin.code.clear();
    std::from_chars(line.data() + end + kLine.size(), line.data() + line.size(), origin.line);
  }
}

// Entries read "key,path,class" and are joined by ';', the innermost last. A path may hold either mark. A key is a
// number, or starts with "L__self__" and may go on with the path.
std::string_view innermost_module(std::string_view stack) {
  constexpr std::string_view kRoot = "L__self__";
  std::size_t start = stack.rfind(';');
  for (std::size_t at = 0; (at = stack.find(';', at)) != kNowhere; ++at) {
    const std::string_view key = stack.substr(at + 1, kRoot.size());
    if (key == kRoot || (key.size() == kRoot.size() && key.find_first_not_of("0123456789") == kNowhere)) start = at;
  }
  std::string_view entry = stack.substr(start + 1);
  entry = entry.substr(0, entry.rfind(','));
  const std::size_t first = entry.find(',');
  if (first == kNowhere) return {};
  for (std::size_t comma = first; entry.starts_with(kRoot) && comma != kNowhere; comma = entry.find(',', comma + 1)) {
    const std::string_view key = entry.substr(kRoot.size(), comma - kRoot.size()), path = entry.substr(comma + 1);
    if (key.substr(0, key.rfind('@')) == path.substr(0, path.rfind('@'))) return path;  // "@1" marks a second call
  }
  return entry.substr(first + 1);
}

}  // namespace

// A user's own folder may be called "torch" as well, so look at what lies around the name.
bool is_in_torch_package(std::string path) {
  std::replace(path.begin(), path.end(), '\\', '/');
  path.insert(0, "/");
  for (const std::string_view mark : {"-packages/torch/", "/torch/nn/", "/torch/_", "/torch/fx/", "/torch/export/",
                                      "/torch/ao/", "/torch/amp/", "/torch/autograd/", "/torch/functional.py"}) {
    if (path.find(mark) != kNowhere) return true;
  }
  return path.starts_with("/<eval_with_key>");
}

Origin origin_of(const Node& node) {
  Origin origin{.node = node.name};
  for (const auto& [key, text] : node.metadata) {
    if (key == "stack_trace") read_stack_trace(text, origin);
    if (key == "nn_module_stack") origin.module_path = innermost_module(text);
  }
  return origin;
}

std::string FxNames::claim(std::string_view name) {
  std::string_view stem = name;
  std::int32_t number = 0;
  if (const std::size_t mark = name.rfind('_'); mark != kNowhere) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + mark + 1, end, number);
    const bool numbered = parsed.ec == std::errc() && parsed.ptr == end;
    stem = numbered ? name.substr(0, mark) : name;
    number = numbered ? number : 0;
  }
  if (!taken_.emplace(name).second) return next(stem);
  std::int64_t& following = next_number_[std::string(stem)];
  following = std::max(following, std::int64_t{number} + 1);
  return std::string(name);
}

std::string FxNames::next(std::string_view stem) {
  std::int64_t& number = next_number_[std::string(stem)];
  if (number == 0 && (stem == "max" || stem == "min")) number = 1;
  while (true) {
    std::string name = std::string(stem) + (number == 0 ? "" : "_" + std::to_string(number));
    ++number;
    if (taken_.insert(name).second) return name;
  }
}

}  // namespace circlet::pt2

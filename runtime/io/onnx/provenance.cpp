#include "runtime/io/onnx/provenance.h"

#include <algorithm>

#include "runtime/io/pt2/node_origin.h"

namespace circlet::onnx {
namespace {

constexpr auto kNowhere = std::string_view::npos;

// The older exporter writes lines of `file(line): function`, the innermost first. A traceback has it last.
std::string as_traceback(std::string_view frames) {
  constexpr std::size_t kMostFrames = 256;
  std::string traceback;
  for (std::size_t count = 0; !frames.empty() && count < kMostFrames; ++count) {
    const std::string_view frame = frames.substr(0, frames.find('\n'));
    frames.remove_prefix(std::min(frames.size(), frame.size() + 1));
    const std::size_t close = frame.rfind("): "), open = frame.rfind('(', close);
    if (close == kNowhere || open == kNowhere) continue;
    traceback.insert(0, "File \"" + std::string(frame.substr(0, open)) + "\", line " +
                            std::string(frame.substr(open + 1, close - open - 1)) + "\n");
  }
  return traceback;
}

// "['', 'encoder', 'encoder.fc', 'linear']" ends with the innermost module and then the FX node.
std::string innermost_scope(std::string_view scopes) {
  const std::size_t end = scopes.rfind("', '");
  const std::size_t quote = end == kNowhere || end == 0 ? kNowhere : scopes.rfind('\'', end - 1);
  return quote == kNowhere ? "" : std::string(scopes.substr(quote + 1, end - quote - 1));
}

}  // namespace

Origin origin_of(const NodeMessage& message, const std::string& name) {
  std::string traceback = as_traceback(message.doc_string), module_path;
  for (const auto& [key, text] : message.metadata) {
    if (key == kStackTraceKey) traceback = text;
    if (key == "pkg.torch.onnx.name_scopes") module_path = innermost_scope(text);
  }
  Origin origin = pt2::origin_of({.name = name, .metadata = {{"stack_trace", traceback}}});
  origin.module_path = module_path;
  return origin;
}

}  // namespace circlet::onnx

#include "tests/fuzz/mutators.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/io/zip_archive.h"

namespace circlet::fuzz {
namespace {

constexpr std::size_t kNone = std::string::npos;

// The end of the JSON value that starts at `start`.
std::size_t end_of_value(const std::string& json, std::size_t start) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = start; at < json.size(); ++at) {
    const char letter = json[at];
    if (in_string && letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (depth == 0 && (letter == ',' || letter == ']' || letter == '}')) return at;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
  }
  return json.size();
}

// Where the value of a random one of the members called `key` starts.
std::size_t random_member(const std::string& json, const std::string& key, std::mt19937& random) {
  const std::string pattern = '"' + key + "\":";
  std::vector<std::size_t> starts;
  for (std::size_t at = json.find(pattern); at != kNone; at = json.find(pattern, at + 1)) {
    starts.push_back(json.find_first_not_of(' ', at + pattern.size()));
  }
  return starts.empty() ? kNone : starts[random() % starts.size()];
}

// A value of the same kind as `old`, a list with one element more or less among them.
std::string varied(const std::string& old, std::mt19937& random) {
  const std::string integer = std::to_string(awkward_integer(random, INT64_MAX));
  if (old == "true" || old == "false") return old == "true" ? "false" : "true";
  if (!old.starts_with('[') || old.size() < 3) {
    const char* reals[] = {"NaN", "Infinity", "-Infinity", "1e300", "1e-300", "0.0", "-0.5"};
    return old.find_first_of(".e") != kNone && random() % 2 == 0 ? reals[random() % std::size(reals)] : integer;
  }
  std::vector<std::string> elements;
  for (std::size_t at = 1; at + 1 < old.size(); at += elements.back().size() + 1) {
    elements.push_back(old.substr(at, end_of_value(old, at) - at));
  }
  const auto chosen = elements.begin() + static_cast<std::ptrdiff_t>(random() % elements.size());
  if (chosen->find('{') == kNone && random() % 3 != 0) {
    *chosen = integer;
  } else if (random() % 2 == 0) {
    elements.erase(chosen);
  } else {
    elements.push_back(std::string(*chosen));
  }
  std::string list;
  for (const std::string& element : elements) list += (list.empty() ? "" : ",") + element;
  return '[' + list + ']';
}

void mutate_json(std::string& json, std::mt19937& random) {
  static const std::vector<std::string> kVaried = {
      "as_int", "as_int",         "as_ints", "as_ints", "as_float", "as_floats",  "as_bool", "sizes",  "strides",
      "dtype",  "as_scalar_type", "inputs",  "outputs", "nodes",    "as_tensors", "max_val", "min_val"};
  static const std::vector<std::string> kExchanged = {"arg",       "as_tensor", "target",   "name", "sizes",
                                                      "as_string", "outputs",   "expr_str", "graph"};
  for (int attempt = 0; attempt < 10; ++attempt) {
    const bool exchange = random() % 3 == 0;
    const std::vector<std::string>& keys = exchange ? kExchanged : kVaried;
    const std::string& key = keys[random() % keys.size()];
    const std::size_t start = random_member(json, key, random), other = random_member(json, key, random);
    if (start == kNone || other == kNone) continue;
    const std::size_t length = end_of_value(json, start) - start;
    json.replace(
        start, length,
        exchange ? json.substr(other, end_of_value(json, other) - other) : varied(json.substr(start, length), random));
    return;
  }
}

}  // namespace

std::int64_t awkward_integer(std::mt19937& random, std::int64_t largest) {
  const std::int64_t extremes[] = {largest,   largest - 1, -largest, -largest - 1, largest / 2 + 1,
                                   INT32_MAX, 65536,       1000,     33,           -100};
  return random() % 3 == 0 ? extremes[random() % std::size(extremes)] : static_cast<std::int64_t>(random() % 12) - 3;
}

void mutate_flatbuffer(std::string& file, std::mt19937& random) {
  if (file.size() < 12) return;
  std::size_t at = 0;
  std::int32_t word = 0;
  // Sizes, axes and options are small, where most offsets are not.
  for (int attempt = 0; attempt < 4; ++attempt) {
    at = 8 + random() % (file.size() / 4 - 2) * 4;
    std::memcpy(&word, &file[at], sizeof word);
    if (word >= -4 && word < 16) break;
  }
  word = static_cast<std::int32_t>(awkward_integer(random, INT32_MAX));
  if (random() % 4 == 0) {
    file[at + random() % 4] = static_cast<char>(random() % 2 == 0 ? random() % 12 : random());
  } else {
    std::memcpy(&file[at], &word, sizeof word);
  }
}

void mutate_graph(std::string& file, std::mt19937& random) {
  const ZipReader archive(Bytes::copy(file));
  MemorySink sink;
  ZipWriter writer(sink);
  for (const std::string& name : archive.names()) {
    std::string content(archive.read(name).text());
    if (name.ends_with(".json") && (!name.ends_with("config.json") || random() % 8 == 0)) {
      do {
        mutate_json(content, random);
      } while (random() % 3 == 0);
      if (random() % 16 == 0 && !content.empty())
        content[random() % content.size()] = static_cast<char>(random() % 128);
    }
    writer.add_text(name, content);
  }
  writer.finish();
  file = sink.take().text();
}

}  // namespace circlet::fuzz

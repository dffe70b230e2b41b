#include "gate/suite.h"

#include <sys/wait.h>
#include <toml++/toml.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "commands/option_values.h"
#include "gate/paths.h"
#include "gate/patterns.h"
#include "runtime/core/child_process.h"
#include "runtime/core/error.h"

namespace circlet::gate {
namespace {

using Strings = std::vector<std::string>;

template <typename Work>
void at_line(const toml::source_region& place, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("line {}: {}", place.begin.line, error.what()));
  }
}

std::string scalar_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  require(node.is_floating_point(), "only strings and numbers can stand in a list or a table");
  return fmt::format("{}", node.as_floating_point()->get());
}

// A table is the list of what the command line would take: {x = [0, 1]} is ["x=0:1"]. TOML reads the unquoted key
// encoder.fc as a table within a table.
void add_pairs(const toml::table& table, const std::string& prefix,
               std::map<toml::source_position, std::string>& pairs) {
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    require(name.size() < 2000, "a key is {} bytes long", name.size());  // which bounds the recursion too
    if (const toml::table* inner = node.as_table()) {
      add_pairs(*inner, name + ".", pairs);
    } else if (const toml::array* parts = node.as_array()) {
      std::string text;
      for (const toml::node& part : *parts) text += (text.empty() ? "" : ":") + scalar_text(part);
      pairs[node.source().begin] = name + "=" + text;
    } else {
      pairs[node.source().begin] = name + "=" + scalar_text(node);
    }
  }
}

OptionValue value_of(const toml::node& node) {
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* real = node.as_floating_point()) return real->get();
  if (const auto* text = node.as_string()) return text->get();
  Strings list;
  if (const toml::table* table = node.as_table()) {
    std::map<toml::source_position, std::string> pairs;  // as they are written, since the last `layer` rule wins
    add_pairs(*table, "", pairs);
    for (const auto& pair : pairs) list.push_back(pair.second);
  } else {
    require(node.is_array(), "no setting takes a date or a time; put it in quotes");
    for (const toml::node& element : *node.as_array()) list.push_back(scalar_text(element));
  }
  return list;
}

// Returns the names of the options that were set.
std::set<std::string> apply(const toml::table& table, Case& target) {
  const Options options = target.options();
  std::set<std::string> names;
  for (const auto& entry : table) {
    at_line(entry.first.source(), [&] {
      const Option& option = find_option(options, entry.first.str());
      require(names.insert(option.name).second, "'{}' is set twice", option.name);
      set_option(option, value_of(entry.second));
    });
  }
  return names;
}

// What `text` stands for in the case of this source.
Strings matches(FileFinder& finder, const Case& one, const std::string& text) {
  const std::string path = tidy_path(fill_in(text, one.source));
  if (!finder.is_pattern(text) || exists(inside(one.folder, path))) return {path};
  Strings found = finder.expand(tidy_path(fill_in(text, one.source, true)));
  require(!found.empty(), "no file matches '{}'", path);
  return found;
}

Strings sources_of(FileFinder& finder, const Case& written) {
  Strings sources = matches(finder, {.folder = written.folder}, written.source);
  std::set<std::string> excluded;
  for (const std::string& pattern : written.exclude) {
    const std::string tidy = tidy_path(pattern);
    for (const std::string& path : finder.expand(tidy)) excluded.insert(path);
    excluded.insert(tidy);
  }
  std::erase_if(sources, [&](const std::string& source) { return excluded.contains(source); });
  require(!sources.empty(), "every file that '{}' matches is excluded", written.source);
  return sources;
}

void resolve_paths(FileFinder& finder, Case& one) {
  for (const Option& option : one.verify.options()) {
    if (auto* const* list = std::get_if<Strings*>(&option.field); list != nullptr && option.is_path) {
      for (const std::string& text : std::exchange(**list, {})) {
        for (const std::string& path : matches(finder, one, text)) (*list)->push_back(path);
      }
      continue;
    }
    for (std::string* path : paths_in(option)) *path = tidy_path(fill_in(*path, one.source));
  }
}

// "m.pt2 (quantize=int8)": the files, and the settings of the case's own table that tell it from its likely siblings.
std::string made_up_name(Case one, const std::set<std::string>& own) {
  std::string settings;
  for (const Option& option : one.verify.options()) {
    if (!own.contains(option.name) || is_written(option)) continue;
    const OptionValue value = option_value(option);
    std::string text;
    if (const auto* word = std::get_if<std::string>(&value)) text = *word;
    if (const auto* number = std::get_if<std::int64_t>(&value); number != nullptr && option.name == "seed") {
      text = std::to_string(*number);
    }
    if (const Strings* list = std::get_if<Strings>(&value); list != nullptr && option.is_path && list->size() == 1) {
      text = list->front();
    }
    if (!text.empty()) settings += fmt::format("{}{}={}", settings.empty() ? "" : ", ", option.name, text);
  }
  return one.source + (one.candidate.empty() ? "" : " vs " + one.candidate) +
         (settings.empty() ? "" : " (" + settings + ")");
}

class SuiteReader {
 public:
  explicit SuiteReader(const std::string& path) : defaults_{.folder = folder_of(path)}, finder_(defaults_.folder) {}

  std::vector<Case> read(const toml::table& root) {
    for (const auto& entry : root)
      at_line(entry.first.source(), [&] { check_top_level(entry.first.str(), entry.second); });
    if (const toml::table* defaults = root["defaults"].as_table()) apply(*defaults, defaults_);
    if (const toml::array* tables = root["case"].as_array()) {
      for (const toml::node& table : *tables) add_cases(*table.as_table());
    }
    if (cases_.empty()) {
      throw Error(ErrorKind::BadInput, "the suite has no case", "Add a table [[case]] with source = \"model.pt2\".");
    }
    std::sort(cases_.begin(), cases_.end(), [](const Case& a, const Case& b) { return a.name < b.name; });
    return std::move(cases_);
  }

 private:
  void check_top_level(std::string_view key, const toml::node& node) {
    if (key == "version") {
      require(node.value_exact<std::int64_t>() == kSuiteVersion, "this Circlet reads suites of version {} only",
              kSuiteVersion);
    } else if (key == "defaults") {
      require(node.is_table(), "the defaults are one table: write [defaults]");
    } else if (key == "case") {
      require(node.is_array_of_tables() || (node.is_array() && node.as_array()->empty()),
              "each case starts with [[case]], in double brackets");
    } else {
      std::string name(key);
      std::replace(name.begin(), name.end(), '_', '-');
      for (const Option& option : defaults_.options()) {
        require(option.name != name, "'{}' belongs under [[case]] or [defaults]", key);
      }
      throw Error(ErrorKind::BadInput, unknown_key_message(key, {"case", "defaults", "version"}));
    }
  }

  void add_cases(const toml::table& table) {
    Case written = defaults_;
    const std::set<std::string> own = apply(table, written);
    at_line(table.source(), [&] {
      written.validate();
      const bool names_source = finder_.is_pattern(written.source) && fill_in(written.name, "") == written.name;
      for (const std::string& source : sources_of(finder_, written)) {
        Case one = written;
        one.source = source;
        resolve_paths(finder_, one);
        for (const std::string& candidate :
             written.candidate.empty() ? Strings{""} : matches(finder_, one, written.candidate)) {
          one.candidate = candidate;
          one.name = fill_in(written.name, source);
          if (names_source) one.name += ": " + source;
          if (finder_.is_pattern(written.candidate)) one.name += ": " + candidate;
          if (written.name.empty()) one.name = made_up_name(one, own);
          add(one, !written.name.empty());
        }
      }
    });
  }

  void add(Case one, bool is_named) {
    const std::string name = printable(one.name);
    one.name = name;
    require(!is_named || !names_.contains(name), "another case is named '{}' too", name);
    while (!names_.insert(one.name).second) one.name = fmt::format("{} #{}", name, ++repeats_[name] + 1);
    for (const Option& option : one.verify.options()) {
      for (const std::string* path : is_written(option) ? paths_in(option) : std::vector<std::string*>()) {
        require(written_.insert(*path).second, "more than one case writes '{}'; put {{stem}} in its name", *path);
      }
    }
    cases_.push_back(std::move(one));
  }

  Case defaults_;
  FileFinder finder_;
  std::vector<Case> cases_;
  std::set<std::string> names_, written_;
  std::map<std::string, std::size_t> repeats_;
};

// toml++ recurses on the parts of a dotted key without a bound, so a text with many is tried in a process of its own.
void refuse_deep_keys(const std::string& text) {
  constexpr std::ptrdiff_t kHarmlessDots = 200;
  if (std::count(text.begin(), text.end(), '.') <= kHarmlessDots) return;
  const int status = ChildProcess([&](Sink&) { static_cast<void>(toml::parse(text)); }).wait();
  require(!WIFSIGNALED(status) || WTERMSIG(status) != SIGSEGV, "its keys are nested too deep");
}

}  // namespace

std::vector<Case> read_suite(const std::string& path) {
  return in_file(path, [&] {
    const std::string text(Bytes::map_file(path).text());
    refuse_deep_keys(text);
    try {
      return SuiteReader(path).read(toml::parse(text));
    } catch (const toml::parse_error& error) {
      const bool is_escape = error.description().find("escape") != std::string_view::npos;
      throw Error(ErrorKind::BadInput, fmt::format("line {}: {}", error.source().begin.line, error.description()),
                  is_escape ? "Write paths with forward slashes, or in single quotes."
                            : "A suite is TOML, which must be saved as UTF-8, not as UTF-16.");
    }
  });
}

}  // namespace circlet::gate

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace circlet {

// One setting of a request. The command line, suites and Python all read these lists, so each is declared once.
struct Option {
  using Field = std::variant<bool*, std::int64_t*, std::optional<double>*, std::string*, std::vector<std::string>*>;

  std::string name;        // "single-call"
  std::string value_name;  // "FILE"; empty for a switch
  std::string help;
  Field field;
  bool is_path = false;  // relative to the suite, where a suite gives it
};

using Options = std::vector<Option>;

// Told what long work is doing: "probe: large", 2, 6.
using Progress = std::function<void(const std::string& activity, std::size_t done, std::size_t total)>;

}  // namespace circlet

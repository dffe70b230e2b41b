#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "commands/option.h"

namespace circlet::cli {

void print(std::string_view text);                        // to standard output
void print_notes(const std::vector<std::string>& notes);  // to standard error
bool wants_colour();

// One line of progress on standard error, if that is a terminal. It is wiped on destruction.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  Progress reporter();

 private:
  bool shown_ = false;
};

}  // namespace circlet::cli

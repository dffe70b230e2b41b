#pragma once

#include <optional>
#include <string>

#include "gate/case.h"
#include "gate/report.h"

namespace circlet::gate {

std::string digest_of(std::string_view bytes);  // 32 hexadecimal digits

// Remembers the cases that were equivalent, a file for each. A damaged entry counts as none.
class Cache {
 public:
  // Without a folder it holds nothing. `program` is the worker, whose bytes tell apart two builds of one version.
  Cache(std::string folder, const std::string& program);

  // From the settings, the content of every file that the case reads, and Circlet itself. Empty for a case that must
  // run every time: one that is timed, writes files, or lacks a file.
  std::string key(Case one) const;
  std::optional<Outcome> find(const std::string& key) const;
  void store(const std::string& key, const Outcome& outcome) const;

 private:
  std::string folder_, program_digest_;
};

}  // namespace circlet::gate

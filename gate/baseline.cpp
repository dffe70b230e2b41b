#include "gate/baseline.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <set>

#include "gate/paths.h"
#include "gate/records.h"
#include "runtime/core/error.h"

namespace circlet::gate {
namespace {

// Folding constants in float32 alone leaves errors near 1e-7, which come and go with harmless changes.
constexpr double kLeastError = 1e-6;
constexpr double kNoiseAllowance = 2;

// Shards on one machine take turns. The folder is locked, since the file itself is replaced.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    flock(descriptor_, LOCK_EX);  // some network file systems have no locks; the write is atomic all the same
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(descriptor_); }

 private:
  int descriptor_;
};

}  // namespace

std::vector<std::string> match_entries(const std::vector<Case>& cases, const Baseline& baseline) {
  std::set<std::string> names;
  for (const Case& one : cases) names.insert(one.name);
  std::map<std::string, std::vector<std::string>> unclaimed;  // by source, as are the heirs
  for (const auto& [name, entry] : baseline) {
    if (!names.contains(name)) unclaimed[entry.source].push_back(name);
  }
  std::vector<std::string> entries(cases.size());
  std::map<std::string, std::vector<std::size_t>> heirs;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (baseline.contains(cases[i].name)) {
      entries[i] = cases[i].name;
    } else if (cases[i].known_failure.empty()) {
      heirs[printable(cases[i].source)].push_back(i);
    }
  }
  for (const auto& [source, positions] : heirs) {
    if (positions.size() > unclaimed[source].size()) continue;
    for (std::size_t i = 0; i < positions.size(); ++i) entries[positions[i]] = unclaimed[source][i];
  }
  return entries;
}

void compare_with_baseline(CaseResult& result, const std::map<std::string, double>& slack) {
  std::string worse;
  const auto compare = [&](const std::string& metric, double before, double now, double noise) {
    const auto change = [&](const char* verb) {
      return fmt::format("{} {} from {} to {}", metric, verb, metric_text(metric, before), metric_text(metric, now));
    };
    const double factor = 1 + slack.at(metric);
    if (now > before * factor + noise) worse += (worse.empty() ? "" : "; ") + change("rose");
    if (before > now * factor + noise) result.notes.push_back(change("fell"));
  };
  for (const auto& [metric, before] : result.baseline->values) {
    if (const auto now = result.metrics.values.find(metric); now != result.metrics.values.end()) {
      compare(metric, before, now->second, is_error(metric) ? kLeastError : 0);
    } else {
      worse += (worse.empty() ? "" : "; ") + metric + " can no longer be measured";
    }
  }
  if (const std::optional<RunTime>& now = result.metrics.time) {
    const std::optional<RunTime>& before = result.baseline->time;
    if (before && before->machine == now->machine) {
      compare("seconds", before->seconds, now->seconds, kNoiseAllowance * (before->noise + now->noise));
    } else {
      result.notes.push_back("the time was not compared: the baseline " +
                             (before ? "is from another machine, " + before->machine : std::string("has none")));
    }
  }
  if (worse.empty()) return;
  if (!result.message.empty()) result.notes.push_back(result.message);
  result.status = Status::Regressed;
  result.message = worse;
  result.details = worse + "\n";
  for (const std::string& note : result.notes) result.details += note + "\n";
  result.details += "If that is intended, accept it with --update.\n";
}

void update_baseline(const std::string& path, GateReport& report, const std::function<void()>& before_writing) {
  make_folder(folder_of(path));
  const FolderLock lock(folder_of(path));
  Baseline baseline = exists(path) ? read_baseline(path) : Baseline();
  for (CaseResult& result : report.cases) {
    if (result.status == Status::Missing) {
      baseline.erase(result.name);
      result.status = Status::Dropped;
      result.message = "it is no longer in the suite, and was dropped from the baseline";
    }
    if (!result.is_equivalent()) continue;
    BaselineEntry entry{result.source, result.metrics};
    if (const auto old = baseline.extract(result.former_name.empty() ? result.name : result.former_name);
        old && !entry.metrics.time) {
      entry.metrics.time = old.mapped().metrics.time;
    }
    baseline[result.name] = std::move(entry);
    if (result.status != Status::Regressed) continue;
    result.status = Status::Passed;
    result.notes.push_back("accepted: " + std::exchange(result.message, {}));
    result.details.clear();
  }
  report.has_recorded = true;
  before_writing();
  write_file(path, baseline_text(baseline));
}

}  // namespace circlet::gate

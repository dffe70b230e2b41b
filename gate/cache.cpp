#include "gate/cache.h"

#include <xxhash.h>

#include "commands/dialects.h"
#include "gate/paths.h"
#include "gate/records.h"
#include "runtime/core/error.h"
#include "runtime/io/arrays/data_set.h"

namespace circlet::gate {

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Cache::Cache(std::string folder, const std::string& program) : folder_(std::move(folder)) {
  if (folder_.empty()) return;
  make_folder(folder_);
  program_digest_ = digest_of(Bytes::map_file(program).text());
}

std::string Cache::key(Case one) const {
  // Nothing here can tell whether a runtime has changed.
  if (folder_.empty() || one.timing || !one.verify.runner.empty()) return {};
  const std::string suite_folder = std::exchange(one.folder, {});
  one.timeout.reset();
  std::string facts = program_digest_ + encode_job(one);
  try {
    for (const Option& option : one.work_options()) {
      for (const std::string* path : paths_in(option)) {
        const std::string full = inside(suite_folder, *path);
        const std::vector<std::string> files = data_set_files(full);
        if (is_written(option) || files.empty()) return {};
        for (const std::string& file : files) {
          facts += *path + file.substr(full.size()) + '\0' + digest_of(Bytes::map_file(file).text());
        }
        for (const std::string& file : data_files_of(full)) facts += digest_of(Bytes::map_file(file).text());
      }
    }
  } catch (const Error&) {
    return {};  // the case itself will say what cannot be read
  }
  return digest_of(facts);
}

std::optional<Outcome> Cache::find(const std::string& key) const {
  const std::string path = inside(folder_, key + ".json");
  if (key.empty() || !exists(path)) return std::nullopt;
  return decode_outcome(Bytes::map_file(path).text());
}

void Cache::store(const std::string& key, const Outcome& outcome) const {
  if (key.empty() || outcome.verdict != Outcome::Verdict::Equivalent) return;
  write_file(inside(folder_, key + ".json"), encode_outcome(outcome));
}

}  // namespace circlet::gate

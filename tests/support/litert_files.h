#pragma once

#include <string>
#include <vector>

#include "commands/load.h"
#include "runtime/io/zip_archive.h"

namespace circlet {

// The files that tools/litert/record_files.py writes. Those under runs/ have LiteRT's results beside them.
inline const ZipReader& litert_files() {
  static const ZipReader archive(Bytes::map_file("tests/fixtures/circle/litert.zip"));
  return archive;
}

inline Model litert_model(const std::string& name) {
  return load_checked(litert_files().read(name + ".tflite"), name).model;
}

inline std::vector<std::string> litert_runs() {
  std::vector<std::string> names;
  for (const std::string& member : litert_files().names()) {
    if (member.ends_with(".npz")) names.push_back(member.substr(0, member.rfind('.')));
  }
  return names;
}

}  // namespace circlet

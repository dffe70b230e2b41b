#pragma once

#include <sstream>
#include <utility>

#include "runtime/io/arrays/arrays.h"
#include "runtime/io/circle/circle_reader.h"
#include "runtime/io/zip_archive.h"

namespace circlet {

// A model of one operator, with what LiteRT's reference kernels or onert gave. tools/circle_fixtures records them.
struct Recorded {
  std::string name;
  Model model;
  std::vector<Tensor> inputs, outputs;  // no outputs if no runtime could run it
  bool on_litert = false, on_onert = false;
};

inline const std::vector<Recorded>& recorded_cases() {
  static const std::vector<Recorded> cases = [] {
    const ZipReader archive(Bytes::map_file("tests/fixtures/circle/operators.zip"));
    std::istringstream index{std::string(archive.read("index.txt").text())};
    std::vector<Recorded> all;
    const Bytes files = archive.read("cases.bin");
    std::size_t position = 0, model_size = 0, arrays_size = 0;
    const auto next_file = [&](std::size_t size) {
      return Bytes::copy(files.slice(std::exchange(position, position + size), size).text());
    };
    for (Recorded one; index >> one.name >> one.on_litert >> one.on_onert >> model_size >> arrays_size; one = {}) {
      one.model = read_circle(next_file(model_size));
      for (const NamedArray& array : read_arrays(next_file(arrays_size))) {
        (array.name.starts_with("input") ? one.inputs : one.outputs).push_back(array.tensor);
      }
      all.push_back(one);
    }
    return all;
  }();
  return cases;
}

}  // namespace circlet

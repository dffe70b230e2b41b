#pragma once

#include <vector>

#include "runtime/ir/dataflow.h"

namespace circlet::plan {

// Finds the values of an ATen graph whose sharing of memory can be seen. Only the reference models that.
class InPlaceHazards {
 public:
  explicit InPlaceHazards(const Graph& graph);

  bool is_written(ValueId value) const { return dataflow_.last_writer(value).has_value(); }
  // False where nothing reads the old content after a write, as after `relu_`, so that a copy does as well.
  bool needs_reference(ValueId value) const { return visible_[static_cast<std::size_t>(dataflow_.storage_of(value))]; }

 private:
  Dataflow dataflow_;
  std::vector<bool> visible_;  // By storage.
};

}  // namespace circlet::plan

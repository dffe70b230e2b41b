#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/files.h"
#include "runtime/ir/graph.h"

namespace circlet::testing {

inline const std::string kPrograms = "tests/fixtures/programs/", kVersions = "tests/fixtures/pt2_versions/";

std::vector<std::string> program_names();
Bytes program_file(const std::string& name);
std::vector<Tensor> arrays_in(const std::string& path);
const Node& node_named(const Model& model, std::string_view name);

// Types, integers and non-finite values must be equal; other values within the rounding of their type.
void expect_close(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected);
// `work` must throw an Error of this kind whose message holds `words`.
void expect_error(ErrorKind kind, std::string_view words, const std::function<void()>& work);

// The archive with `change` applied to the member whose name ends in `ending`.
Bytes with_member_changed(const Bytes& archive, std::string_view ending,
                          const std::function<std::string(std::string)>& change);
// The archive with the first `old_text` of its graph replaced.
Bytes with_graph_edited(const Bytes& archive, const std::string& old_text, const std::string& new_text);

}  // namespace circlet::testing

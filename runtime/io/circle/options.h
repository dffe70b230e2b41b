#pragma once

#include <flatbuffers/flatbuffers.h>

#include "runtime/ir/graph.h"
#include "schema/operator_catalog.h"

namespace circlet::circle_io {

// Every option of a verified table; the defaults where `table` is null.
Attributes read_options(const BuiltinInfo& builtin, const flatbuffers::Table* table);

// The node's options table, with those options added that repeat what its tensors say.
flatbuffers::Offset<void> write_options(const BuiltinInfo& builtin, const Graph& graph, const Node& node,
                                        flatbuffers::FlatBufferBuilder& builder);

}  // namespace circlet::circle_io

#include "runtime/io/circle/signatures.h"

#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "schema/circle_generated.h"

namespace circlet::circle_io {
namespace {

using Spend = std::function<void(std::size_t)>;
using TensorMaps = flatbuffers::Vector<flatbuffers::Offset<wire::TensorMap>>;

std::string text(const flatbuffers::String* stored, const Spend& spend) {
  spend(sizeof(std::string) + (stored == nullptr ? 0 : stored->size()));
  return stored == nullptr ? "" : stored->str();
}

// A graph may list one tensor several times; its ports then take those places in turn.
std::vector<Signature::Port> read_ports(const TensorMaps* maps, const std::vector<ValueId>& ids, std::string_view kind,
                                        const Spend& spend) {
  spend(ids.size());
  std::multimap<std::int64_t, std::size_t> places;
  for (std::size_t position = 0; position < ids.size(); ++position) places.emplace(ids[position], position);
  std::vector<Signature::Port> ports;
  std::set<std::string> names;
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(maps); ++i) {
    const std::string name = text(maps->Get(i)->name(), spend);
    const std::int64_t tensor = maps->Get(i)->tensor_index();
    require(names.insert(name).second, "it has two {}s called '{}'", kind, name);
    require(places.contains(tensor), "its {0} '{1}' is tensor {2}, which is no {0} of the subgraph", kind, name,
            tensor);
    const auto place = places.lower_bound(tensor);
    ports.push_back({name, place->second});
    if (std::next(place) != places.upper_bound(tensor)) places.erase(place);
  }
  return ports;
}

}  // namespace

std::vector<EntryPoint> read_signatures(const wire::Model& root, const std::vector<Graph>& graphs, const Spend& spend) {
  std::vector<EntryPoint> entries;
  std::set<std::string> keys;
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(root.signature_defs()); ++i) {
    const wire::SignatureDef& stored = *root.signature_defs()->Get(i);
    EntryPoint& entry =
        entries.emplace_back(EntryPoint{stored.subgraph_index(), {text(stored.signature_key(), spend)}});
    try {
      require(keys.insert(entry.signature.key).second, "another has the same name");
      require(!entry.signature.key.empty() || root.signature_defs()->size() == 1,
              "it is one of several, but has no name");
      require(entry.graph < graphs.size(), "it names subgraph {}, but the model has {}", entry.graph, graphs.size());
      entry.signature.inputs = read_ports(stored.inputs(), graphs[entry.graph].inputs, "input", spend);
      entry.signature.outputs = read_ports(stored.outputs(), graphs[entry.graph].outputs, "output", spend);
    } catch (const Error& error) {
      fail(error.kind(), "the signature '{}' is damaged: {}", entry.signature.key, error.cause());
    }
  }
  if (entries.empty()) entries.emplace_back();
  return entries;
}

}  // namespace circlet::circle_io

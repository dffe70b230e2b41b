#include "runtime/io/circle/metadata.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

#include "runtime/core/error.h"
#include "runtime/io/circle/tensor_types.h"
#include "schema/annotations_generated.h"

namespace circlet::circle_io {
namespace {

constexpr std::string_view kSourceTable = "ONE_source_table", kOperatorTable = "ONE_op_table", kOurs = "circlet";
constexpr std::uint32_t kVersion = 1;
// Entries share their text in the file but not in memory, so a small file could otherwise ask for a great deal.
constexpr std::size_t kLongestText = 1024;

// "gelu_3 in encoder.layer.0 at encoder.py:42"
std::string source_name(const Origin& origin) {
  std::string name = origin.node;
  if (!origin.module_path.empty()) name += " in " + origin.module_path;
  if (origin.file.empty()) return name;
  return fmt::format("{} at {}:{}", name, origin.file.substr(origin.file.find_last_of("/\\") + 1), origin.line);
}

Origin parse_source_name(std::string_view name) {
  Origin origin;
  const std::size_t at = name.find(" at "), colon = name.rfind(':');
  if (at != std::string_view::npos && colon != std::string_view::npos && colon > at &&
      std::from_chars(name.data() + colon + 1, name.data() + name.size(), origin.line).ec == std::errc()) {
    origin.file = name.substr(at + 4, colon - at - 4);
    name = name.substr(0, at);
  }
  const std::size_t in = name.find(" in ");
  if (in != std::string_view::npos) origin.module_path = name.substr(in + 4);
  origin.node = name.substr(0, in);
  return origin;
}

void append_word(std::string& table, std::size_t value) {
  const auto word = static_cast<std::uint32_t>(value);
  table.append(reinterpret_cast<const char*>(&word), sizeof word);
}

Bytes counted_table(std::size_t entries, const std::string& body) {
  std::string table;
  append_word(table, entries);
  return Bytes::copy(table + body);
}

class TableCursor {
 public:
  explicit TableCursor(std::string_view table) : rest_(table) {}

  std::string_view text(std::size_t length) {
    require(length <= rest_.size(), "a table ends early");
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return taken;
  }
  std::uint32_t word() {
    std::uint32_t value = 0;
    std::memcpy(&value, text(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  std::string_view rest_;
};

class MetadataWriter {
 public:
  void add_node(std::uint32_t graph, std::uint32_t position, const Node& node) {
    std::vector<std::uint32_t> sources = source_ids(node), trace;
    if (graph == 0 && !sources.empty()) {
      append_word(operator_table_, position);
      append_word(operator_table_, sources.size());
      for (const std::uint32_t id : sources) append_word(operator_table_, id);
      ++operators_;
      sources.clear();
    }
    for (const TraceEntry& step : node.trace) trace.push_back(step_id(step));
    if (trace.empty() && sources.empty()) return;
    histories_.push_back(
        wire::CreateNodeHistoryDirect(builder_, graph, position, &trace, sources.empty() ? nullptr : &sources));
  }

  void add_state(const State& state, std::uint32_t buffer, std::uint32_t graph) {
    states_.push_back(wire::CreateStateDirect(builder_, state.name.c_str(), static_cast<std::uint32_t>(state.input),
                                              static_cast<std::uint32_t>(state.output), state.initial.defined(), buffer,
                                              graph));
  }

  void add_signature(std::uint32_t output, const Shape& shape, std::uint32_t graph) {
    const std::vector<std::int32_t> sizes(shape.begin(), shape.end());
    signatures_.push_back(wire::CreateOutputSignatureDirect(builder_, output, &sizes, graph));
  }

  std::vector<MetadataEntry> finish() {
    std::vector<MetadataEntry> entries;
    if (!source_ids_.empty()) {
      entries.push_back({std::string(kSourceTable), counted_table(source_ids_.size(), source_table_)});
      entries.push_back({std::string(kOperatorTable), counted_table(operators_, operator_table_)});
    }
    if (histories_.empty() && states_.empty() && signatures_.empty()) return entries;
    builder_.Finish(wire::CreateAnnotationsDirect(builder_, kVersion, &steps_, &histories_, &states_,
                                                  signatures_.empty() ? nullptr : &signatures_));
    const std::string_view bytes(reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize());
    entries.push_back({std::string(kOurs), Bytes::copy(bytes)});
    return entries;
  }

 private:
  std::vector<std::uint32_t> source_ids(const Node& node) {
    std::vector<std::uint32_t> ids;
    for (const Origin& origin : node.origins) {
      const auto [entry, is_new] = source_ids_.try_emplace(source_name(origin), source_ids_.size());
      if (is_new) {
        append_word(source_table_, entry->second);
        append_word(source_table_, entry->first.size() + 1);
        source_table_.append(entry->first).push_back('\0');
      }
      if (std::find(ids.begin(), ids.end(), entry->second) == ids.end()) ids.push_back(entry->second);
    }
    return ids;
  }

  std::uint32_t step_id(const TraceEntry& step) {
    const auto [entry, is_new] = step_ids_.try_emplace({step.pass, step.place}, step_ids_.size());
    if (is_new) steps_.push_back(wire::CreateTraceStepDirect(builder_, step.pass.c_str(), step.place.c_str()));
    return entry->second;
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::map<std::string, std::uint32_t> source_ids_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> step_ids_;
  std::string source_table_, operator_table_;
  std::size_t operators_ = 0;
  std::vector<flatbuffers::Offset<wire::TraceStep>> steps_;
  std::vector<flatbuffers::Offset<wire::NodeHistory>> histories_;
  std::vector<flatbuffers::Offset<wire::State>> states_;
  std::vector<flatbuffers::Offset<wire::OutputSignature>> signatures_;
};

using Sources = std::map<std::uint32_t, Origin>;

Sources read_sources(std::string_view table) {
  Sources sources;
  TableCursor cursor(table);
  for (std::uint32_t left = cursor.word(); left > 0; --left) {
    const std::uint32_t id = cursor.word();
    const std::string_view name = cursor.text(cursor.word());
    sources[id] = parse_source_name(name.substr(0, std::min(name.find('\0'), kLongestText)));
  }
  return sources;
}

void read_operator_origins(std::string_view table, const Sources& sources, Graph& graph) {
  TableCursor cursor(table);
  for (std::uint32_t left = cursor.word(); left > 0; --left) {
    const std::uint32_t position = cursor.word();
    for (std::uint32_t ids = cursor.word(); ids > 0; --ids) {
      const auto source = sources.find(cursor.word());
      require(source != sources.end(), "an operator names a source that the table lacks");
      if (position < graph.nodes.size()) graph.nodes[position].origins.push_back(source->second);
    }
  }
}

std::string text_of(const flatbuffers::String* text) {
  return text == nullptr ? "" : std::string(text->c_str(), std::min<std::size_t>(text->size(), kLongestText));
}

void read_history(const wire::Annotations& annotations, const wire::NodeHistory& history, const Sources& sources,
                  Model& model) {
  // Another tool may have edited the graph and kept the metadata. Histories are hints, so stale ones are dropped.
  if (history.graph() >= model.graphs.size() || history.node() >= model.graphs[history.graph()].nodes.size()) return;
  Node& node = model.graphs[history.graph()].nodes[history.node()];
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(history.trace()); ++i) {
    if (history.trace()->Get(i) >= flatbuffers::VectorLength(annotations.steps())) continue;
    const wire::TraceStep& step = *annotations.steps()->Get(history.trace()->Get(i));
    node.trace.push_back({text_of(step.pass()), text_of(step.place())});
  }
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(history.sources()); ++i) {
    const auto source = sources.find(history.sources()->Get(i));
    if (source != sources.end()) node.origins.push_back(source->second);
  }
}

State read_state(const wire::State& stored, const std::function<Bytes(std::uint32_t)>& buffer, const Graph& graph) {
  State state{.name = text_of(stored.name()), .input = stored.input(), .output = stored.output()};
  require(state.input < graph.inputs.size(), "the state '{}' names an input that the model lacks", state.name);
  if (!stored.has_initial()) return state;
  const TensorType& type = graph.value(graph.inputs[state.input]).type;
  state.initial =
      stored.buffer() == 0 ? Tensor::zeros(type.dtype, type.shape) : decode_buffer(type, buffer(stored.buffer()));
  return state;
}

// Like a history, a signature that no longer fits its tensor is dropped.
void read_signature(const wire::OutputSignature& stored, Graph& graph) {
  if (stored.output() >= graph.outputs.size()) return;
  Value& output = graph.value(graph.outputs[stored.output()]);
  if (output.is_constant() || flatbuffers::VectorLength(stored.sizes()) != output.type.shape.size()) return;
  for (flatbuffers::uoffset_t axis = 0; axis < output.type.shape.size(); ++axis) {
    if (stored.sizes()->Get(axis) == kDynamic && output.type.shape[axis] == 1) output.type.shape[axis] = kDynamic;
  }
}

void read_annotations(const Bytes& content, const Sources& sources, const std::function<Bytes(std::uint32_t)>& buffer,
                      CircleFile& file) {
  Model& model = file.whole;
  const Bytes aligned = Bytes::copy(content.text());
  const auto* first = reinterpret_cast<const std::uint8_t*>(aligned.data.data());
  require(aligned.size() >= 8 && aligned.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "the metadata 'circlet' is damaged");
  flatbuffers::Verifier verifier(first, aligned.size(), 8, static_cast<flatbuffers::uoffset_t>(aligned.size()));
  require(wire::VerifyAnnotationsBuffer(verifier), "the metadata 'circlet' is damaged");
  const wire::Annotations& annotations = *wire::GetAnnotations(first);
  if (annotations.version() > kVersion) {
    throw Error(ErrorKind::Unsupported, fmt::format("the metadata 'circlet' has version {}", annotations.version()),
                "A newer Circlet wrote this file. Use that version.");
  }
  std::size_t entries = 0;
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(annotations.histories()); ++i) {
    const wire::NodeHistory& history = *annotations.histories()->Get(i);
    entries += flatbuffers::VectorLength(history.trace()) + flatbuffers::VectorLength(history.sources());
    require(entries <= aligned.size(), "the metadata 'circlet' is damaged");
    read_history(annotations, history, sources, model);
  }
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(annotations.states()); ++i) {
    const wire::State& stored = *annotations.states()->Get(i);
    for (EntryPoint& entry : file.entry_points) {
      if (entry.graph == stored.graph()) entry.states.push_back(read_state(stored, buffer, model.graphs[entry.graph]));
    }
  }
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(annotations.output_signatures()); ++i) {
    const wire::OutputSignature& stored = *annotations.output_signatures()->Get(i);
    if (stored.graph() < model.graphs.size()) read_signature(stored, model.graphs[stored.graph()]);
  }
}

bool is_all_zero(const Tensor& tensor) {
  const Bytes bytes = encode_buffer(tensor);
  return bytes.text().find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

std::vector<MetadataEntry> write_metadata(const CircleFile& file, bool with_output_signatures,
                                          const std::function<std::uint32_t(const Tensor&)>& add_buffer) {
  const Model& model = file.whole;
  MetadataWriter writer;
  for (std::uint32_t graph = 0; graph < model.graphs.size(); ++graph) {
    const std::vector<Node>& nodes = model.graphs[graph].nodes;
    for (std::uint32_t position = 0; position < nodes.size(); ++position)
      writer.add_node(graph, position, nodes[position]);
  }
  for (const EntryPoint& entry : file.entry_points) {
    const Graph& graph = model.graphs[entry.graph];
    const auto number = static_cast<std::uint32_t>(entry.graph);
    for (const State& state : entry.states) {
      const bool is_stored = state.initial.defined() && !is_all_zero(state.initial);
      writer.add_state(state, is_stored ? add_buffer(state.initial) : 0, number);
    }
    for (std::uint32_t output = 0; with_output_signatures && output < graph.outputs.size(); ++output) {
      const Shape& shape = graph.value(graph.outputs[output]).type.shape;
      if (!is_static(shape)) writer.add_signature(output, shape, number);
    }
  }
  return writer.finish();
}

void read_metadata(const std::vector<MetadataEntry>& entries, const std::function<Bytes(std::uint32_t)>& buffer,
                   CircleFile& file) {
  Model& model = file.whole;
  for (const MetadataEntry& entry : entries) {
    if (entry.name != kSourceTable && entry.name != kOperatorTable && entry.name != kOurs)
      model.foreign_metadata.push_back(entry.name);
  }
  const auto find = [&](std::string_view name) -> const Bytes* {
    const auto entry = std::find_if(entries.begin(), entries.end(), [&](const auto& e) { return e.name == name; });
    return entry == entries.end() ? nullptr : &entry->content;
  };
  Sources sources;
  try {
    if (const Bytes* table = find(kSourceTable)) sources = read_sources(table->text());
    if (const Bytes* table = find(kOperatorTable)) read_operator_origins(table->text(), sources, model.entry());
  } catch (const Error& error) {
    model.notes.push_back("the origin tables are damaged, so source lines may be missing: " + error.cause());
  }
  if (const Bytes* ours = find(kOurs)) read_annotations(*ours, sources, buffer, file);
}

}  // namespace circlet::circle_io

#include "runtime/io/circle/circle_writer.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/io/circle/custom_options.h"
#include "runtime/io/circle/metadata.h"
#include "runtime/io/circle/operator_versions.h"
#include "runtime/io/circle/options.h"
#include "runtime/io/circle/plain_forms.h"
#include "runtime/io/circle/tensor_types.h"
#include "runtime/ir/recurrent_state.h"
#include "runtime/ir/small_weights.h"
#include "runtime/ir/unequal_grids.h"
#include "schema/circle_generated.h"

namespace circlet {
namespace {

using flatbuffers::Offset;
constexpr std::uint64_t kAlignment = 16;

std::uint64_t align_up(std::uint64_t position) { return (position + kAlignment - 1) / kAlignment * kAlignment; }

// The contents of Model.buffers, each once. They follow the flatbuffer's tables in the file, so they never pass through
// the builder: a flatbuffer's offsets point forward, and are filled in when the tables' size is known.
class Buffers {
 public:
  // Metadata is always `inlined`, since ONE's importer looks for it nowhere else.
  std::uint32_t add(Bytes bytes, bool inlined) {
    if (bytes.size() == 0) return 0;
    const auto number = static_cast<std::uint32_t>(entries_.size() + 1);
    if (!inlined) {
      const auto [known, is_new] = numbers_.try_emplace({bytes.size(), bytes.text()}, number);
      if (!is_new) return known->second;
    }
    total_ += bytes.size() + kAlignment + 64;
    entries_.push_back({std::move(bytes), inlined});
    return number;
  }

  std::vector<Offset<wire::Buffer>> write_tables(flatbuffers::FlatBufferBuilder& builder, std::uint64_t inline_limit) {
    const bool all_fit = builder.GetSize() + total_ <= inline_limit;
    std::vector<Offset<wire::Buffer>> tables{wire::CreateBuffer(builder)};
    for (Entry& entry : entries_) {
      entry.inlined = entry.inlined || all_fit;
      const auto start = builder.StartTable();
      if (entry.inlined) {
        builder.AddElement<std::uint32_t>(wire::Buffer::VT_DATA, 1, 0);
      } else {
        builder.AddElement<std::uint64_t>(wire::Buffer::VT_SIZE, entry.bytes.size(), 0);
        builder.AddElement<std::uint64_t>(wire::Buffer::VT_OFFSET, 1, 0);
      }
      entry.field_from_end = builder.GetSize();
      tables.emplace_back(builder.EndTable(start));
    }
    return tables;
  }

  void write_file(std::span<std::uint8_t> tables, Sink& sink) {
    std::stable_partition(entries_.begin(), entries_.end(), [](const Entry& entry) { return entry.inlined; });
    std::uint64_t end = tables.size();
    for (Entry& entry : entries_) {
      entry.position = align_up(end + sizeof(std::uint32_t));
      end = entry.position + entry.bytes.size();
      const std::size_t field = tables.size() - entry.field_from_end;
      if (entry.inlined) {
        flatbuffers::WriteScalar(&tables[field],
                                 static_cast<std::uint32_t>(entry.position - sizeof(std::uint32_t) - field));
      } else {
        flatbuffers::WriteScalar(&tables[field], entry.position);
      }
    }
    sink.write(std::as_bytes(tables));
    end = tables.size();
    for (const Entry& entry : entries_) {
      check_interrupt();
      std::array<std::uint32_t, 2 * kAlignment / sizeof(std::uint32_t)> padding_then_length{};
      if (entry.inlined) padding_then_length.back() = static_cast<std::uint32_t>(entry.bytes.size());
      sink.write(std::as_bytes(std::span(padding_then_length)).last(entry.position - end));
      sink.write(entry.bytes.data);
      end = entry.position + entry.bytes.size();
    }
  }

 private:
  struct Entry {
    Bytes bytes;
    bool inlined = false;
    std::size_t field_from_end = 0;
    std::uint64_t position = 0;
  };

  std::vector<Entry> entries_;
  std::map<std::pair<std::size_t, std::string_view>, std::uint32_t> numbers_;
  std::uint64_t total_ = 0;
};

class CircleWriter {
 public:
  void write(const circle_io::CircleFile& file, Sink& sink, const CircleLayout& layout) {
    const Model& model = file.whole;
    std::vector<Offset<wire::SubGraph>> graphs;
    std::vector<Offset<wire::SignatureDef>> signatures;
    for (const Graph& graph : model.graphs) {
      const auto entry = std::find_if(file.entry_points.begin(), file.entry_points.end(),
                                      [&](const circle_io::EntryPoint& point) { return point.graph == graphs.size(); });
      const bool is_entry = entry != file.entry_points.end();
      Tensors tensors(graph, file.variable_tensors[graphs.size()]);
      if (graphs.empty()) tensors.present_sizes = layout.present_sizes;
      graphs.push_back(write_graph(graph, tensors, is_entry && layout.hides_output_signatures));
      if (is_entry && !entry->signature.key.empty()) signatures.push_back(write_signature(*entry, graph, tensors));
    }
    std::vector<Offset<wire::Metadata>> metadata;
    for (auto& entry : circle_io::write_metadata(file, layout.hides_output_signatures,
                                                 [&](const Tensor& tensor) { return add_buffer(tensor); })) {
      metadata.push_back(wire::CreateMetadataDirect(builder_, entry.name.c_str(), buffers_.add(entry.content, true)));
    }
    const auto buffers = buffers_.write_tables(builder_, layout.largest_inline_file);
    const char* description = model.description.empty() ? "Circlet" : model.description.c_str();
    wire::FinishModelBuffer(builder_, wire::CreateModelDirect(builder_, 0, &codes_, &graphs, description, &buffers,
                                                              metadata.empty() ? nullptr : &metadata,
                                                              signatures.empty() ? nullptr : &signatures));
    buffers_.write_file({builder_.GetBufferPointer(), builder_.GetSize()}, sink);
  }

 private:
  // The tensors of the graph being written, numbered in the order of first use.
  struct Tensors {
    Tensors(const Graph& graph, const std::set<ValueId>& variable_tensors)
        : variables(variable_tensors), numbers(graph.values.size(), -1) {
      for (const Node& node : graph.nodes) {
        if (node.op == "VAR_HANDLE") handles.insert(node.outputs.begin(), node.outputs.end());
      }
    }

    const std::set<ValueId>& variables;
    std::set<ValueId> handles;
    std::vector<std::int32_t> numbers;
    std::vector<Offset<wire::Tensor>> tables;
    std::unordered_map<std::string, std::size_t> name_uses;
    std::span<const Shape> present_sizes;
    bool has_signatures = true;  // for the tensors that are added next
  };

  std::uint32_t add_buffer(const Tensor& tensor) { return buffers_.add(circle_io::encode_buffer(tensor), false); }

  std::uint32_t code_index(const BuiltinInfo& builtin, std::int32_t version) {
    const auto [entry, is_new] = code_indices_.try_emplace({builtin.code, version}, codes_.size());
    if (is_new) {
      codes_.push_back(wire::CreateOperatorCode(builder_, static_cast<std::int8_t>(std::min(builtin.code, INT8_MAX)), 0,
                                                version, static_cast<wire::BuiltinOperator>(builtin.code)));
    }
    return entry->second;
  }

  std::uint32_t custom_code_index(const std::string& name) {
    const auto [entry, is_new] = custom_indices_.try_emplace(name, codes_.size());
    constexpr auto kCustom = wire::BuiltinOperator::CUSTOM;
    if (is_new)
      codes_.push_back(
          wire::CreateOperatorCodeDirect(builder_, static_cast<std::int8_t>(kCustom), name.c_str(), 1, kCustom));
    return entry->second;
  }

  static std::string unique_name(const Value& value, Tensors& tensors) {
    const std::string base = value.name.empty() ? fmt::format("t{}", tensors.tables.size()) : value.name;
    std::string name = base;
    while (!tensors.name_uses.try_emplace(name, 0).second) name = fmt::format("{}_{}", base, ++tensors.name_uses[base]);
    return name;
  }

  Offset<wire::QuantizationParameters> write_quantization(const std::optional<Quantization>& q) {
    if (!q) return {};
    return wire::CreateQuantizationParametersDirect(builder_, q->minima.empty() ? nullptr : &q->minima,
                                                    q->maxima.empty() ? nullptr : &q->maxima, &q->scales,
                                                    &q->zero_points, wire::QuantizationDetails::NONE, 0, q->axis);
  }

  // The scales and zero points are tensors of their own, which no operator reads. GGML's blocks need neither.
  Offset<wire::QuantizationParameters> write_blockwise(const Value& value, const Encoding& blocks, Tensors& tensors) {
    if (is_ggml(blocks.codes)) return {};
    std::vector<std::int32_t> shape(value.type.shape.begin(), value.type.shape.end());
    shape.back() /= static_cast<std::int32_t>(blocks.run);
    const auto add = [&](const Tensor& part, const char* suffix) {
      if (!part.defined()) return -1;
      const std::string name = unique_name({.name = value.name.empty() ? "" : value.name + suffix}, tensors);
      const auto type = static_cast<wire::TensorType>(circle_io::code_of_dtype(part.dtype()));
      tensors.tables.push_back(wire::CreateTensorDirect(builder_, &shape, type, add_buffer(part), name.c_str()));
      return static_cast<std::int32_t>(tensors.tables.size() - 1);
    };
    const std::int32_t scales = add(blocks.scales, "_scales");
    const std::int32_t zero_points = add(blocks.zero_points, "_zero_points");
    const auto details =
        wire::CreateBlockwiseQuantization(builder_, scales, zero_points, static_cast<std::int32_t>(blocks.run));
    return wire::CreateQuantizationParameters(builder_, 0, 0, 0, 0, wire::QuantizationDetails::BlockwiseQuantization,
                                              details.Union());
  }

  std::int32_t tensor_number(const Graph& graph, ValueId id, Tensors& tensors) {
    if (id == kNoValue) return -1;
    std::int32_t& number = tensors.numbers[static_cast<std::size_t>(id)];
    if (number >= 0) return number;

    const Value& value = graph.value(id);
    std::vector<std::int32_t> shape, signature;
    const bool is_sized = static_cast<std::size_t>(id) < tensors.present_sizes.size();
    for (const std::int64_t size : value.type.shape) {
      const std::int64_t present = is_sized ? tensors.present_sizes[static_cast<std::size_t>(id)][shape.size()] : size;
      if (size > INT32_MAX)
        fail(ErrorKind::Unsupported, "'{}' is {}, but Circle's sizes have 32 bits", value.name, value.type.text());
      shape.push_back(present == kDynamic ? 1 : static_cast<std::int32_t>(present));
      signature.push_back(static_cast<std::int32_t>(size));
    }
    const Encoding* blocks = block_encoding(value);
    std::uint32_t buffer = 0;
    if (value.is_constant())
      buffer = blocks != nullptr ? buffers_.add(blocks->bytes, false) : add_buffer(value.constant);
    auto type = static_cast<wire::TensorType>(blocks != nullptr ? circle_io::code_of_codes(blocks->codes)
                                                                : circle_io::code_of_dtype(value.type.dtype));
    const auto quantization =
        blocks != nullptr ? write_blockwise(value, *blocks, tensors) : write_quantization(value.quantization);
    if (tensors.handles.contains(id)) type = wire::TensorType::RESOURCE;
    if (value.is_complex && !shape.empty()) {
      type = wire::TensorType::COMPLEX64;
      shape.pop_back();
      signature.pop_back();
    }
    const bool is_variable = tensors.variables.contains(id);
    number = static_cast<std::int32_t>(tensors.tables.size());
    tensors.tables.push_back(wire::CreateTensorDirect(
        builder_, &shape, type, buffer, unique_name(value, tensors).c_str(), quantization, is_variable, 0,
        shape == signature || !tensors.has_signatures ? nullptr : &signature, shape.empty()));
    return number;
  }

  std::vector<std::int32_t> tensor_numbers(const Graph& graph, const std::vector<ValueId>& ids, Tensors& tensors) {
    std::vector<std::int32_t> numbers;
    for (const ValueId id : ids) numbers.push_back(tensor_number(graph, id, tensors));
    return numbers;
  }

  // Takes an integer LSTM's inner grids out of the node, and returns the tensors that hold them instead.
  std::vector<std::int32_t> write_inner_grids(Node& node, Tensors& tensors) {
    const Attribute::List scales = node.attributes.get_or(kInnerScales, Attribute::List()).list();
    std::vector<std::int32_t> numbers;
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const Quantization grid{{static_cast<float>(scales[i].real())},
                              {node.attributes.at(kInnerZeroPoints).integers().at(i)}};
      const bool has_grid = grid.scales[0] != 0;
      const auto type = !has_grid ? wire::TensorType::FLOAT32
                        : i < 4   ? wire::TensorType::INT16
                                  : wire::TensorType::INT8;
      const std::vector<std::int32_t> shape{0};
      const std::string name = unique_name({node.name + "/intermediate"}, tensors);
      numbers.push_back(static_cast<std::int32_t>(tensors.tables.size()));
      tensors.tables.push_back(wire::CreateTensorDirect(
          builder_, &shape, type, 0, name.c_str(), write_quantization(has_grid ? std::optional(grid) : std::nullopt)));
    }
    node.attributes.erase(kInnerScales);
    node.attributes.erase(kInnerZeroPoints);
    return numbers;
  }

  Offset<wire::Operator> write_operator(const Graph& graph, const Node& given, Tensors& tensors) {
    Node node{.name = given.name,
              .op = given.op,
              .inputs = given.inputs,
              .outputs = given.outputs,
              .attributes = given.attributes};
    node.attributes.erase(kIgnoresScales);
    if (node.op.starts_with(circle_io::kComplexPrefix)) node.op.erase(0, circle_io::kComplexPrefix.size());
    const std::vector<std::int32_t> inputs = tensor_numbers(graph, node.inputs, tensors);
    const std::vector<std::int32_t> outputs = tensor_numbers(graph, node.outputs, tensors);
    if (node.op.starts_with(circle_io::kCustomPrefix)) {
      const std::vector<std::uint8_t> options = circle_io::write_custom_options(node.op, node.attributes);
      return wire::CreateOperatorDirect(builder_, custom_code_index(node.op.substr(circle_io::kCustomPrefix.size())),
                                        &inputs, &outputs, wire::BuiltinOptions::NONE, 0, &options);
    }
    const BuiltinInfo* builtin = find_builtin(node.op);
    if (builtin == nullptr) fail(ErrorKind::Unsupported, "{} is not a builtin operator of Circle", node.op);
    const std::vector<std::int32_t> inner = write_inner_grids(node, tensors);
    const Offset<void> options = circle_io::write_options(*builtin, graph, node, builder_);
    const std::uint32_t code = code_index(*builtin, circle_io::operator_version(graph, node));
    if (builtin->in_second_union) {
      return wire::CreateOperatorDirect(builder_, code, &inputs, &outputs, wire::BuiltinOptions::NONE, 0, nullptr,
                                        nullptr, static_cast<wire::BuiltinOptions2>(builtin->options_tag), options);
    }
    return wire::CreateOperatorDirect(builder_, code, &inputs, &outputs,
                                      static_cast<wire::BuiltinOptions>(builtin->options_tag), options, nullptr,
                                      inner.empty() ? nullptr : &inner);
  }

  Offset<wire::SignatureDef> write_signature(const circle_io::EntryPoint& entry, const Graph& graph, Tensors& tensors) {
    const auto maps = [&](const std::vector<Signature::Port>& ports, const std::vector<ValueId>& ids) {
      std::vector<Offset<wire::TensorMap>> written;
      for (const Signature::Port& port : ports) {
        const auto number = static_cast<std::uint32_t>(tensor_number(graph, ids.at(port.position), tensors));
        written.push_back(wire::CreateTensorMapDirect(builder_, port.name.c_str(), number));
      }
      return written;
    };
    const auto inputs = maps(entry.signature.inputs, graph.inputs),
               outputs = maps(entry.signature.outputs, graph.outputs);
    return wire::CreateSignatureDefDirect(builder_, &inputs, &outputs, entry.signature.key.c_str(),
                                          static_cast<std::uint32_t>(entry.graph));
  }

  Offset<wire::SubGraph> write_graph(const Graph& graph, Tensors& tensors, bool hides_output_signatures) {
    // The boundary comes first, so that its names are the ones that stay as they are.
    const std::vector<std::int32_t> inputs = tensor_numbers(graph, graph.inputs, tensors);
    tensors.has_signatures = !hides_output_signatures;
    const std::vector<std::int32_t> outputs = tensor_numbers(graph, graph.outputs, tensors);
    tensors.has_signatures = true;
    std::vector<Offset<wire::Operator>> operators;
    for (const Node& node : graph.nodes) {
      try {
        operators.push_back(write_operator(graph, node, tensors));
      } catch (Error& error) {
        error.at_node(node.name, node.op, node.source_line());
        throw;
      }
    }
    return wire::CreateSubGraphDirect(builder_, &tensors.tables, &inputs, &outputs, &operators, graph.name.c_str());
  }

  flatbuffers::FlatBufferBuilder builder_;
  Buffers buffers_;
  std::map<std::pair<std::int32_t, std::int32_t>, std::uint32_t> code_indices_;  // by operator and version
  std::map<std::string, std::uint32_t> custom_indices_;
  std::vector<Offset<wire::OperatorCode>> codes_;
};

}  // namespace

void write_circle(const Model& model, Sink& sink, const CircleLayout& layout) {
  if (model.dialect != Dialect::Circle) fail(ErrorKind::Internal, "only a Circle graph can be written as Circle");
  CircleWriter().write(circle_io::file_of(model), sink, layout);
}

}  // namespace circlet

#include "runtime/io/circle/circle_reader.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/io/circle/block_weights.h"
#include "runtime/io/circle/contradictions.h"
#include "runtime/io/circle/custom_options.h"
#include "runtime/io/circle/metadata.h"
#include "runtime/io/circle/options.h"
#include "runtime/io/circle/plain_forms.h"
#include "runtime/io/circle/signatures.h"
#include "runtime/io/circle/sparsity.h"
#include "runtime/io/circle/tensor_types.h"
#include "runtime/ir/recurrent_state.h"
#include "schema/circle_generated.h"

namespace circlet {
namespace {

using flatbuffers::VectorLength;

std::string_view identifier_of(const Bytes& file) { return file.size() < 8 ? "" : file.text().substr(4, 4); }

const wire::Model& verified_root(const Bytes& file) {
  require(looks_like_circle(file), "it is neither a Circle nor a TFLite file");
  const auto* first = reinterpret_cast<const std::uint8_t*>(file.data.data());
  const std::size_t size = std::min<std::size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(first, size, 16, static_cast<flatbuffers::uoffset_t>(size));
  if (!verifier.VerifyBuffer<wire::Model>(nullptr)) {
    throw Error(ErrorKind::BadInput, "the Circle file is truncated or damaged: its flatbuffer does not verify",
                "Copy or convert the model again.");
  }
  return *wire::GetModel(first);
}

class CircleReader {
 public:
  explicit CircleReader(const Bytes& file)
      : file_(file), root_(verified_root(file)), is_tflite_(identifier_of(file) == "TFL3"), budget_(file.size() * 16) {}

  circle_io::CircleFile read() {
    require(VectorLength(root_.subgraphs()) > 0, "the model has no subgraph");
    model_.description = (is_tflite_ ? "TFLite: " : "") + text(root_.description());
    for (const wire::SubGraph* graph : *root_.subgraphs()) model_.graphs.push_back(read_graph(*graph));
    content_.entry_points = circle_io::read_signatures(root_, model_.graphs, [&](std::size_t bytes) { spend(bytes); });

    std::vector<circle_io::MetadataEntry> entries;
    for (flatbuffers::uoffset_t i = 0; i < VectorLength(root_.metadata()); ++i) {
      const wire::Metadata& entry = *root_.metadata()->Get(i);
      entries.push_back({text(entry.name()), buffer(entry.buffer())});
    }
    circle_io::read_metadata(
        entries, [&](std::uint32_t index) { return buffer(index); }, content_);
    for (Graph& graph : model_.graphs) circle_io::bring_to_plain_forms(graph, is_tflite_);
    return std::move(content_);
  }

 private:
  // Many tables may point at one list or string, so a small file can describe a huge model.
  void spend(std::size_t bytes) {
    require(bytes <= budget_, "the Circle file is damaged: it describes far more than it holds");
    budget_ -= bytes;
  }

  std::string text(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    spend(stored->size());
    return stored->str();
  }

  template <typename T>
  std::vector<T> list(const flatbuffers::Vector<T>* stored) {
    spend(VectorLength(stored) * sizeof(T));
    std::vector<T> values(VectorLength(stored));
    if (!values.empty()) std::memcpy(values.data(), stored->Data(), values.size() * sizeof(T));
    return values;
  }

  Bytes buffer(std::uint32_t index) const {
    if (index == 0 && VectorLength(root_.buffers()) == 0) return {};
    require(index < VectorLength(root_.buffers()), "buffer {} does not exist", index);
    const wire::Buffer& stored = *root_.buffers()->Get(index);
    std::uint64_t offset = 0, size = 0;  // copied, since the file need not align them
    const auto& table = reinterpret_cast<const flatbuffers::Table&>(stored);
    for (const auto& [field, to] : {std::pair{wire::Buffer::VT_OFFSET, &offset}, {wire::Buffer::VT_SIZE, &size}}) {
      if (table.CheckField(field)) std::memcpy(to, table.GetAddressOf(field), sizeof *to);
    }
    if (offset > 1) return file_.slice(offset, size);
    if (stored.data() == nullptr) return {};
    return {std::as_bytes(std::span(stored.data()->Data(), stored.data()->size())), file_.owner};
  }

  TensorType read_type(const wire::Tensor& tensor, bool has_data) {
    const bool is_dynamic = !has_data && VectorLength(tensor.shape_signature()) > 0;
    const std::vector<std::int32_t> sizes = list(is_dynamic ? tensor.shape_signature() : tensor.shape());
    Shape known;
    for (const std::int32_t size : sizes) {
      require(size >= (has_data ? 0 : kDynamic), "it has the size {}", size);
      known.push_back(size == kDynamic ? 1 : size);
    }
    element_count(known);
    if (tensor.type() == wire::TensorType::RESOURCE)
      return {DType::Int32, {}};  // a handle, whose content nothing reads
    if (tensor.type() == wire::TensorType::COMPLEX64) {
      Shape pairs(sizes.begin(), sizes.end());
      pairs.push_back(2);
      return {DType::Float32, pairs};
    }
    const auto code = static_cast<std::int8_t>(tensor.type());
    return {has_data && circle_io::ggml_codes(code) ? DType::Float32 : circle_io::dtype_of_code(code, is_tflite_),
            Shape(sizes.begin(), sizes.end())};
  }

  // The two schemas number this member of the union differently.
  bool is_blockwise(const wire::QuantizationParameters* stored) const {
    return stored != nullptr && static_cast<int>(stored->details_type()) == (is_tflite_ ? 2 : 3);
  }

  // The file's verification took TFLite's table for another, so it is verified here.
  const wire::BlockwiseQuantization& blockwise_table(const wire::QuantizationParameters& stored) const {
    const auto* table = static_cast<const wire::BlockwiseQuantization*>(stored.details());
    flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(file_.data.data()),
                                   std::min<std::size_t>(file_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
    require(table != nullptr && table->Verify(verifier), "its blockwise quantization is damaged");
    return *table;
  }

  Tensor read_blockwise(const wire::SubGraph& graph, const wire::Tensor& tensor) {
    const auto constant = [&](const wire::Tensor& stored) {
      return read_constant(stored.buffer(), read_type(stored, true));
    };
    const auto part = [&](std::int32_t index) {
      require(index >= 0 && std::cmp_less(index, graph.tensors()->size()),
              "its scales or zero points are tensor {}, which does not exist", index);
      return constant(*graph.tensors()->Get(static_cast<flatbuffers::uoffset_t>(index)));
    };
    const wire::BlockwiseQuantization& blocks = blockwise_table(*tensor.quantization());
    return circle_io::blockwise_weights(constant(tensor), part(blocks.scales()),
                                        blocks.zero_points() == -1 ? Tensor() : part(blocks.zero_points()),
                                        blocks.block_size());
  }

  // Returns whether the tensor is weights in blocks.
  bool read_block_weights(const wire::SubGraph& graph, const wire::Tensor& tensor, Value& value) {
    if (const auto codes = circle_io::ggml_codes(static_cast<std::int8_t>(tensor.type()))) {
      value.constant = circle_io::ggml_weights(*codes, value.type.shape, buffer(tensor.buffer()));
    } else if (is_blockwise(tensor.quantization())) {
      value.constant = read_blockwise(graph, tensor);
      value.type.dtype = DType::Float32;
    }
    return value.is_constant();
  }

  std::optional<Quantization> read_quantization(const wire::QuantizationParameters* stored) {
    if (stored == nullptr) return std::nullopt;
    if (stored->details_type() != wire::QuantizationDetails::NONE) {
      const bool is_mx = !is_tflite_ && stored->details_type() == wire::QuantizationDetails::MXQuantization;
      fail(ErrorKind::Unsupported, "{} quantization is not supported",
           is_blockwise(stored) ? "on a tensor that is no constant, blockwise"
           : is_mx              ? "MX"
                                : "custom");
    }
    Quantization quantization{list(stored->scale()), list(stored->zero_point()), stored->quantized_dimension(),
                              list(stored->min()), list(stored->max())};
    if (quantization.scales.empty()) return std::nullopt;
    // TFLite may store one zero point for all channels, or none.
    if (quantization.zero_points.size() <= 1) {
      quantization.zero_points.resize(quantization.scales.size(),
                                      quantization.zero_points.empty() ? 0 : quantization.zero_points[0]);
    }
    require(quantization.scales.size() == quantization.zero_points.size(), "it has {} scales but {} zero points",
            quantization.scales.size(), quantization.zero_points.size());
    return quantization;
  }

  // Tensors that share a buffer share the copy too, where one must be made.
  Tensor read_constant(std::uint32_t index, const TensorType& type) {
    Tensor& decoded = constants_[{index, type.dtype}];
    if (!decoded.defined() || decoded.size() != element_count(type.shape)) {
      decoded = circle_io::decode_buffer(type, buffer(index));
    }
    return decoded.reshaped(type.shape);
  }

  void read_value(const wire::SubGraph& graph, const wire::Tensor& tensor, bool is_computed, Value& value) {
    if (tensor.compression_type() != 0) {
      fail(ErrorKind::Unsupported, "{} weights are not supported", is_tflite_ ? "external" : "compressed");
    }
    const bool has_data = buffer(tensor.buffer()).size() > 0 && !is_computed;
    value.type = read_type(tensor, has_data);
    if (has_data && read_block_weights(graph, tensor, value)) return;
    value.quantization = read_quantization(tensor.quantization());
    if (is_floating(value.type.dtype)) value.quantization.reset();  // calibration leaves these behind
    value.is_complex = tensor.type() == wire::TensorType::COMPLEX64;
    if (tensor.sparsity() != nullptr && !is_computed) {
      value.constant = circle_io::densified(*tensor.sparsity(), value.type, buffer(tensor.buffer()));
    } else if (has_data) {
      value.constant = read_constant(tensor.buffer(), value.type);
    } else if (!is_computed && is_static(value.type.shape) && element_count(value.type.shape) == 0) {
      value.constant = Tensor::zeros(value.type.dtype, value.type.shape);
    }
  }

  std::vector<ValueId> read_ids(const flatbuffers::Vector<std::int32_t>* stored, const Graph& graph, ValueId lowest) {
    std::vector<ValueId> ids = list(stored);
    for (const ValueId id : ids) {
      require(id >= lowest && id < static_cast<std::int64_t>(graph.values.size()), "tensor {} does not exist", id);
    }
    return ids;
  }

  void read_operator(const wire::Operator& stored, Node& node) {
    require(stored.opcode_index() < VectorLength(root_.operator_codes()), "operator code {} does not exist",
            stored.opcode_index());
    const wire::OperatorCode& entry = *root_.operator_codes()->Get(stored.opcode_index());
    const std::int32_t small = entry.deprecated_builtin_code(), large = static_cast<std::int32_t>(entry.builtin_code());
    // Old Circle files hold a negative code in the byte alone, where TFLite's rule would lose it.
    const std::int32_t code = is_tflite_ ? std::max(small, large) : small == INT8_MAX ? large : small;
    const BuiltinInfo* builtin = find_builtin(code);
    if (builtin == nullptr || builtin->name == "CUSTOM") {
      node.op = builtin != nullptr ? "CUSTOM:" + text(entry.custom_code()) : fmt::format("BUILTIN_{}", code);
      node.attributes = circle_io::read_custom_options(node.op, list(stored.custom_options()));
      return;
    }
    node.op = builtin->name;
    if (listed_codes_.emplace(code, entry.version()).second)
      model_.operator_codes.push_back({node.op, entry.version()});
    if (builtin->in_second_union) {
      const bool is_its_kind = static_cast<std::uint8_t>(stored.builtin_options_2_type()) == builtin->options_tag;
      return read_options(*builtin, is_its_kind ? stored.builtin_options_2() : nullptr, node);
    }
    const bool has_options = builtin->options != nullptr && stored.builtin_options() != nullptr &&
                             static_cast<std::uint8_t>(stored.builtin_options_type()) == builtin->options_tag;
    if (node.op == "CAST") return;  // its options only repeat the tensors' types, to which they are held later
    read_options(*builtin, has_options ? stored.builtin_options() : nullptr, node);
  }

  void read_options(const BuiltinInfo& builtin, const void* table, Node& node) {
    node.attributes = circle_io::read_options(builtin, static_cast<const flatbuffers::Table*>(table));
    for (const auto& [name, value] : node.attributes) {
      if (value.is<Attribute::List>()) spend(value.list().size());
      if (value.is<std::string>() && value.string().size() > 32) spend(value.string().size());
    }
  }

  void read_inner_grids(const wire::Operator& op, const wire::SubGraph& stored, const Graph& graph, Node& node) {
    Attribute::List scales, zero_points;
    bool has_one = false;
    for (const ValueId id : read_ids(op.intermediates(), graph, 0)) {
      const auto grid =
          read_quantization(stored.tensors()->Get(static_cast<flatbuffers::uoffset_t>(id))->quantization());
      scales.emplace_back(grid ? grid->scales[0] : 0.0);
      zero_points.emplace_back(grid ? grid->zero_points[0] : 0);
      has_one = has_one || grid;
    }
    if (!has_one || state_slots(node).empty()) return;
    node.attributes.set(kInnerScales, std::move(scales));
    node.attributes.set(kInnerZeroPoints, std::move(zero_points));
  }

  Graph read_graph(const wire::SubGraph& stored) {
    Graph graph{.name = text(stored.name())};
    spend((VectorLength(stored.tensors()) + VectorLength(stored.operators())) * std::size_t{64});
    graph.values.resize(VectorLength(stored.tensors()));
    for (flatbuffers::uoffset_t i = 0; i < graph.values.size(); ++i) {
      graph.values[i].name = text(stored.tensors()->Get(i)->name());
      if (graph.values[i].name.empty()) graph.values[i].name = fmt::format("tensor_{}", i);
    }
    graph.inputs = read_ids(stored.inputs(), graph, 0);
    graph.outputs = read_ids(stored.outputs(), graph, 0);

    std::vector<bool> is_computed(graph.values.size());
    for (const ValueId id : graph.inputs) is_computed[static_cast<std::size_t>(id)] = true;
    graph.nodes.resize(VectorLength(stored.operators()));
    for (flatbuffers::uoffset_t i = 0; i < graph.nodes.size(); ++i) {
      const wire::Operator& op = *stored.operators()->Get(i);
      Node& node = graph.nodes[i];
      node.inputs = read_ids(op.inputs(), graph, kNoValue);
      node.outputs = read_ids(op.outputs(), graph, 0);
      node.name = node.outputs.empty() ? fmt::format("operator_{}", i) : graph.value(node.outputs[0]).name;
      spend(node.name.size());
      for (const ValueId id : node.outputs) is_computed[static_cast<std::size_t>(id)] = true;
      try {
        read_operator(op, node);
        read_inner_grids(op, stored, graph, node);
      } catch (Error& error) {
        error.at_node(node.name, node.op, "");
        throw;
      }
    }
    std::set<ValueId>& variables = content_.variable_tensors.emplace_back();
    for (flatbuffers::uoffset_t i = 0; i < graph.values.size(); ++i) {
      try {
        read_value(stored, *stored.tensors()->Get(i), is_computed[i], graph.values[i]);
        if (stored.tensors()->Get(i)->is_variable()) variables.insert(static_cast<ValueId>(i));
      } catch (const Error& error) {
        fail(error.kind(), "tensor '{}': {}", graph.values[i].name, error.cause());
      }
    }
    circle_io::refuse_contradictions(stored, graph);
    return graph;
  }

  const Bytes& file_;
  const wire::Model& root_;
  bool is_tflite_;
  std::size_t budget_;
  std::map<std::pair<std::uint32_t, DType>, Tensor> constants_;
  std::set<std::pair<std::int32_t, std::int32_t>> listed_codes_;  // with their versions
  circle_io::CircleFile content_;
  Model& model_ = content_.whole;
};

}  // namespace

bool looks_like_circle(const Bytes& file) { return identifier_of(file) == "CIR0" || identifier_of(file) == "TFL3"; }

Model read_circle(const Bytes& file, const circle_io::Evaluator& evaluate) {
  return circle_io::model_of(CircleReader(file).read(), evaluate);
}

}  // namespace circlet

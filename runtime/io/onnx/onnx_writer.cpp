#include "runtime/io/onnx/onnx_writer.h"

#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "runtime/core/error.h"
#include "runtime/io/onnx/provenance.h"
#include "runtime/ir/onnx_node.h"
#include "runtime/ir/size_expression.h"

namespace circlet {
namespace onnx {
namespace {

using protozero::pbf_writer;
using Names = std::vector<std::string>;  // by value

template <typename Fill>
std::string message(Fill fill) {
  std::string bytes;
  pbf_writer writer(bytes);
  fill(writer);
  return bytes;
}

std::string entry_message(const std::string& key, const std::string& value) {
  return message([&](pbf_writer& out) {
    out.add_string(field::entry::kKey, key);
    out.add_string(field::entry::kValue, value);
  });
}

std::string tensor_message(const Tensor& content, const std::string& name) {
  const Tensor plain = content.narrowed();
  std::string bytes(reinterpret_cast<const char*>(plain.bytes().data()), plain.bytes().size());
  if (plain.dtype() == DType::Int4 || plain.dtype() == DType::UInt4) {
    bytes.resize(bytes.size() + bytes.size() % 2);
    for (std::size_t i = 0; i < bytes.size(); i += 2)
      bytes[i / 2] = static_cast<char>((bytes[i] & 15) | (bytes[i + 1] & 15) << 4);
    bytes.resize(bytes.size() / 2);
  }
  return message([&](pbf_writer& out) {
    for (const std::int64_t size : plain.shape()) out.add_int64(field::tensor::kDims, size);
    out.add_int64(field::tensor::kDataType, code_of_dtype(plain.dtype()));
    out.add_string(field::tensor::kName, name);
    out.add_bytes(field::tensor::kRawData, bytes);
  });
}

std::string shape_message(const Value& value) {
  return message([&](pbf_writer& out) {
    for (std::size_t axis = 0; axis < value.type.shape.size(); ++axis) {
      const SizeExpression* size = axis < value.aten.sizes.size() ? value.aten.sizes[axis].get() : nullptr;
      out.add_message(field::type::kDimension, message([&](pbf_writer& dimension) {
                        if (value.type.shape[axis] != kDynamic)
                          return dimension.add_int64(field::type::kSize, value.type.shape[axis]);
                        if (size != nullptr)
                          dimension.add_string(field::type::kSymbol,
                                               size->symbol.empty() ? size->text() : size->symbol);
                      }));
    }
  });
}

std::string value_message(const Value& value, const std::string& name) {
  const std::string tensor_type = message([&](pbf_writer& out) {
    out.add_int64(field::type::kElementType, code_of_dtype(value.type.dtype));
    out.add_message(field::type::kShape, shape_message(value));
  });
  return message([&](pbf_writer& out) {
    out.add_string(field::value_info::kName, name);
    out.add_message(field::value_info::kType,
                    message([&](pbf_writer& type) { type.add_message(field::type::kTensorType, tensor_type); }));
  });
}

// An empty list is taken for one of integers, as every supported one that may be empty is.
AttributeKind add_plain_value(const Attribute& value, pbf_writer& out) {
  using namespace field::attribute;
  const bool is_list = value.is<Attribute::List>();
  AttributeKind kind = AttributeKind::Integers;
  for (const Attribute& element : is_list ? value.list() : Attribute::List{value}) {
    if (element.is<double>()) {
      out.add_float(is_list ? kReals : kReal, static_cast<float>(element.real()));
      kind = is_list ? AttributeKind::Reals : AttributeKind::Real;
    } else if (element.is<std::string>()) {
      out.add_string(is_list ? kTexts : kText, element.string());
      kind = is_list ? AttributeKind::Texts : AttributeKind::Text;
    } else {
      out.add_int64(is_list ? kIntegers : kInteger, element.integer());
      kind = is_list ? AttributeKind::Integers : AttributeKind::Integer;
    }
  }
  return kind;
}

class Writer {
 public:
  explicit Writer(const Model& model) : model_(model) {}

  std::string model_message() {
    constexpr std::int64_t kIrVersion = 10;
    const std::string graph = graph_message(model_.entry(), {});
    opsets_.emplace("", kNewestOpset);
    return message([&](pbf_writer& out) {
      out.add_int64(field::model::kIrVersion, kIrVersion);
      out.add_string(field::model::kProducerName, "Circlet");
      out.add_message(field::model::kGraph, graph);
      for (const auto& entry : opsets_) {
        out.add_message(field::model::kOpsetImport, message([&](pbf_writer& opset) {
                          opset.add_string(field::opset::kDomain, entry.first);
                          opset.add_int64(field::opset::kVersion, entry.second);
                        }));
      }
    });
  }

 private:
  // A subgraph sees the names around it, so no name is used twice in the whole file.
  std::string unused(const std::string& wanted) {
    std::string name = wanted;
    while (name.empty() || !taken_.insert(name).second) name = fmt::format("{}#{}", wanted, ++renamed_);
    return name;
  }

  // `captured` names the graph's last inputs, which it reads from outside.
  std::string graph_message(const Graph& graph, const Names& captured) {
    using namespace field::graph;
    const std::size_t own_inputs = graph.inputs.size() - captured.size();
    Names names;
    for (const Value& value : graph.values) names.push_back(unused(value.name));
    for (std::size_t i = 0; i < captured.size(); ++i) names[graph.inputs[own_inputs + i]] = captured[i];
    return message([&](pbf_writer& out) {
      out.add_string(kName, graph.name.empty() ? "graph" : graph.name);
      std::set<ValueId> read(graph.outputs.begin(), graph.outputs.end());
      for (const Node& node : graph.nodes) {
        out.add_message(kNode, node_message(graph, node, names));
        read.insert(node.inputs.begin(), node.inputs.begin() + operand_count(node));
        for (const ValueId id : node.outputs) out.add_message(kValueInfo, value_message(graph.value(id), names[id]));
      }
      for (const ValueId id : read) {
        if (id != kNoValue && graph.value(id).is_constant())
          out.add_message(kInitializer, tensor_message(graph.value(id).constant, names[id]));
      }
      for (std::size_t i = 0; i < own_inputs; ++i)
        out.add_message(kInput, value_message(graph.value(graph.inputs[i]), names[graph.inputs[i]]));
      for (const ValueId id : graph.outputs) out.add_message(kOutput, value_message(graph.value(id), names[id]));
    });
  }

  // Those that are no attribute's tensor.
  static std::ptrdiff_t operand_count(const Node& node) {
    const auto is_tensor = [](const Attributes::Entry& entry) { return entry.second.is<Operand>(); };
    return std::ssize(node.inputs) - std::count_if(node.attributes.begin(), node.attributes.end(), is_tensor);
  }

  std::string node_message(const Graph& graph, const Node& node, const Names& names) {
    using namespace field::node;
    const std::size_t colons = node.op.find("::");
    const std::string domain = colons == std::string::npos ? "" : node.op.substr(0, colons);
    if (opsets_.emplace(domain, opset_of(node)).first->second != opset_of(node)) {
      fail(ErrorKind::Unsupported, "nodes of several opsets cannot be written to one graph");
    }
    Names inputs;
    for (std::ptrdiff_t slot = 0; slot < operand_count(node); ++slot)
      inputs.push_back(node.inputs[slot] == kNoValue ? "" : names[node.inputs[slot]]);
    const Names captured(inputs.end() - static_cast<std::ptrdiff_t>(captured_by(node)), inputs.end());
    inputs.resize(inputs.size() - captured.size());
    return message([&](pbf_writer& out) {
      for (const std::string& name : inputs) out.add_string(kInput, name);
      for (const ValueId id : node.outputs) out.add_string(kOutput, names[id]);
      out.add_string(kName, unused_node_name(node.name));
      out.add_string(kOpType, domain.empty() ? node.op : node.op.substr(colons + 2));
      out.add_string(kDomain, domain);
      for (const auto& entry : node.attributes) {
        if (entry.first != kOpset && entry.first != kCaptured)
          out.add_message(kAttribute, attribute_message(graph, node, entry, captured));
      }
      if (node.origins.empty() || node.origins[0].file.empty()) return;
      const Origin& origin = node.origins[0];
      const std::string file = origin.file.substr(origin.file.find_last_of("/\\") + 1);  // its folders are private
      out.add_message(kMetadata, entry_message(kStackTraceKey, fmt::format("File \"{}\", line {}\n{}\n", file,
                                                                           origin.line, origin.code)));
    });
  }

  std::string unused_node_name(const std::string& wanted) {
    const std::size_t earlier = node_names_[wanted]++;
    return earlier == 0 ? wanted : fmt::format("{}#{}", wanted, earlier + 1);
  }

  std::string attribute_message(const Graph& graph, const Node& node, const Attributes::Entry& entry,
                                const Names& captured) {
    using namespace field::attribute;
    return message([&](pbf_writer& out) {
      const Attribute& value = entry.second;
      out.add_string(kName, entry.first);
      AttributeKind kind = AttributeKind::Graph;
      if (value.is<Subgraph>()) {
        out.add_message(kGraph, graph_message(model_.graphs[value.subgraph().index], captured));
      } else if (value.is<Operand>()) {
        out.add_message(kTensor, tensor_message(graph.value(node.inputs[value.operand().slot]).constant, ""));
        kind = AttributeKind::Tensor;
      } else {
        kind = add_plain_value(value, out);
      }
      out.add_enum(kType, static_cast<std::int32_t>(kind));
    });
  }

  const Model& model_;
  std::map<std::string, std::int64_t> opsets_;
  std::set<std::string> taken_;
  std::map<std::string, std::size_t> node_names_;
  std::size_t renamed_ = 0;
};

}  // namespace
}  // namespace onnx

void write_onnx(const Model& model, Sink& sink) {
  const std::string bytes = onnx::Writer(model).model_message();
  if (bytes.size() > INT32_MAX) fail(ErrorKind::Unsupported, "an ONNX file cannot hold more than 2 GiB");
  sink.write_text(bytes);
}

}  // namespace circlet

#include "runtime/io/onnx/messages.h"

#include <protozero/pbf_reader.hpp>

#include "runtime/core/error.h"

namespace circlet::onnx {
namespace {

using protozero::pbf_wire_type;

// One field of a message. A field that is not read is skipped.
class Field {
 public:
  explicit Field(protozero::pbf_reader& reader) : reader_(reader) {}

  bool is(field::Number number) const { return reader_.tag() == number; }
  bool was_read() const { return was_read_; }

  std::int64_t integer() { return as(pbf_wire_type::varint).get_int64(); }
  double real() { return as(pbf_wire_type::fixed32).get_float(); }
  std::string_view bytes() {
    const protozero::data_view view = as(pbf_wire_type::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  std::string_view domain() {
    const std::string_view name = bytes();
    return name == "ai.onnx" ? "" : name;
  }

  // A writer may pack repeated numbers or not.
  void append_integers(std::vector<std::int64_t>& list) {
    if (!is_packed()) return list.push_back(integer());
    for (const std::int64_t value : as(pbf_wire_type::length_delimited).get_packed_int64()) list.push_back(value);
  }
  void append_floats(std::vector<double>& list) {
    if (!is_packed()) return list.push_back(real());
    for (const float value : as(pbf_wire_type::length_delimited).get_packed_float()) list.push_back(value);
  }
  void append_doubles(std::vector<double>& list) {
    if (!is_packed()) return list.push_back(as(pbf_wire_type::fixed64).get_double());
    for (const double value : as(pbf_wire_type::length_delimited).get_packed_double()) list.push_back(value);
  }

 private:
  bool is_packed() const { return reader_.wire_type() == pbf_wire_type::length_delimited; }

  protozero::pbf_reader& as(pbf_wire_type wanted) {
    require(reader_.wire_type() == wanted, "is damaged: field {} of a message has the wrong encoding", reader_.tag());
    was_read_ = true;
    return reader_;
  }

  protozero::pbf_reader& reader_;
  bool was_read_ = false;
};

template <typename Visit>
void for_each_field(Encoded bytes, Visit visit) {
  try {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      Field next(reader);
      visit(next);
      if (!next.was_read()) reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorKind::BadInput, "is cut short or damaged: a field runs past the end of its message");
  } catch (const protozero::exception& error) {
    fail(ErrorKind::BadInput, "is damaged: its protobuf encoding is broken ({})", error.what());
  }
}

Entries::value_type parse_entry(Encoded bytes) {
  Entries::value_type entry;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(field::entry::kKey)) entry.first = f.bytes();
    if (f.is(field::entry::kValue)) entry.second = f.bytes();
  });
  return entry;
}

Opsets::value_type parse_opset(Encoded bytes) {
  Opsets::value_type opset;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(field::opset::kDomain)) opset.first = f.domain();
    if (f.is(field::opset::kVersion)) opset.second = f.integer();
  });
  return opset;
}

AttributeMessage parse_attribute(Encoded bytes) {
  using namespace field::attribute;
  AttributeMessage attribute;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(kName)) attribute.name = f.bytes();
    if (f.is(kReference)) attribute.reference = f.bytes();
    if (f.is(kType)) attribute.kind = static_cast<AttributeKind>(f.integer());
    if (f.is(kReal)) attribute.real = f.real();
    if (f.is(kInteger)) attribute.integer = f.integer();
    if (f.is(kText)) attribute.text = f.bytes();
    if (f.is(kTensor)) attribute.tensor = f.bytes();
    if (f.is(kGraph)) attribute.graph = f.bytes();
    if (f.is(kReals)) f.append_floats(attribute.reals);
    if (f.is(kIntegers)) f.append_integers(attribute.integers);
    if (f.is(kTexts)) attribute.texts.push_back(f.bytes());
  });
  return attribute;
}

NodeMessage parse_node(Encoded bytes) {
  using namespace field::node;
  NodeMessage node;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(kInput)) node.inputs.push_back(f.bytes());
    if (f.is(kOutput)) node.outputs.push_back(f.bytes());
    if (f.is(kName)) node.name = f.bytes();
    if (f.is(kOpType)) node.op_type = f.bytes();
    if (f.is(kAttribute)) node.attributes.push_back(parse_attribute(f.bytes()));
    if (f.is(kDocString)) node.doc_string = f.bytes();
    if (f.is(kDomain)) node.domain = f.domain();
    if (f.is(kOverload)) node.overload = f.bytes();
    if (f.is(kMetadata)) node.metadata.push_back(parse_entry(f.bytes()));
  });
  return node;
}

std::vector<ValueMessage::Dimension> parse_shape(Encoded bytes) {
  std::vector<ValueMessage::Dimension> shape;
  for_each_field(bytes, [&](Field& dimension) {
    if (!dimension.is(field::type::kDimension)) return;
    shape.emplace_back();
    for_each_field(dimension.bytes(), [&](Field& f) {
      if (f.is(field::type::kSize)) shape.back().size = f.integer();
      if (f.is(field::type::kSymbol)) shape.back().symbol = f.bytes();
    });
  });
  return shape;
}

void parse_type(Encoded bytes, ValueMessage& value) {
  for_each_field(bytes, [&](Field& kind) {
    if (!kind.is(field::type::kTensorType)) return;
    value.is_tensor = true;
    for_each_field(kind.bytes(), [&](Field& f) {
      if (f.is(field::type::kElementType)) value.element_type = f.integer();
      if (f.is(field::type::kShape)) value.shape = parse_shape(f.bytes());
    });
  });
}

ValueMessage parse_value(Encoded bytes) {
  ValueMessage value;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(field::value_info::kName)) value.name = f.bytes();
    if (f.is(field::value_info::kType)) parse_type(f.bytes(), value);
  });
  return value;
}

std::pair<std::string_view, Encoded> named_tensor(Encoded bytes) {
  std::string_view name;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(field::tensor::kName)) name = f.bytes();
  });
  return {name, bytes};
}

FunctionMessage parse_function(Encoded bytes) {
  using namespace field::function;
  FunctionMessage function;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(kName)) function.name = f.bytes();
    if (f.is(kDomain)) function.domain = f.domain();
    if (f.is(kOverload)) function.overload = f.bytes();
    if (f.is(kInput)) function.inputs.push_back(f.bytes());
    if (f.is(kOutput)) function.outputs.push_back(f.bytes());
    if (f.is(kAttributeProto)) function.defaults.push_back(parse_attribute(f.bytes()));
    if (f.is(kNode)) function.nodes.push_back(parse_node(f.bytes()));
    if (f.is(kOpsetImport)) function.opsets.push_back(parse_opset(f.bytes()));
  });
  return function;
}

}  // namespace

TensorMessage parse_tensor(Encoded bytes) {
  using namespace field::tensor;
  TensorMessage tensor;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(kName)) tensor.name = f.bytes();
    if (f.is(kDims)) f.append_integers(tensor.dims);
    if (f.is(kDataType)) tensor.data_type = f.integer();
    if (f.is(kSegment)) tensor.is_segment = true;
    if (f.is(kRawData)) tensor.raw = f.bytes();
    if (f.is(kFloatData)) f.append_floats(tensor.reals);
    if (f.is(kDoubleData)) f.append_doubles(tensor.reals);
    if (f.is(kInt32Data) || f.is(kInt64Data) || f.is(kUInt64Data)) f.append_integers(tensor.integers);
    if (f.is(kExternalData)) tensor.external.push_back(parse_entry(f.bytes()));
    if (f.is(kDataLocation)) tensor.is_external = f.integer() == 1;
  });
  return tensor;
}

GraphMessage parse_graph(Encoded bytes) {
  using namespace field::graph;
  GraphMessage graph;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(kName)) graph.name = f.bytes();
    if (f.is(kNode)) graph.nodes.push_back(parse_node(f.bytes()));
    if (f.is(kInitializer)) graph.initializers.push_back(named_tensor(f.bytes()));
    if (f.is(kSparseInitializer)) graph.has_sparse_initializers = true;
    if (f.is(kInput)) graph.inputs.push_back(parse_value(f.bytes()));
    if (f.is(kOutput)) graph.outputs.push_back(parse_value(f.bytes()));
    if (f.is(kValueInfo)) graph.values.push_back(parse_value(f.bytes()));
  });
  return graph;
}

ModelMessage parse_model(Encoded bytes) {
  using namespace field::model;
  ModelMessage model;
  for_each_field(bytes, [&](Field& f) {
    if (f.is(kIrVersion)) model.ir_version = f.integer();
    if (f.is(kProducerName)) model.producer = f.bytes();
    if (f.is(kProducerVersion)) model.producer_version = f.bytes();
    if (f.is(kOpsetImport)) model.opsets.push_back(parse_opset(f.bytes()));
    if (f.is(kFunctions)) model.functions.push_back(parse_function(f.bytes()));
    if (f.is(kGraph)) {
      require(!model.graph, "holds more than one graph, as two ONNX files joined together do");
      model.graph = f.bytes();
    }
  });
  return model;
}

}  // namespace circlet::onnx

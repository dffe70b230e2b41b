#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/tensor.h"
#include "runtime/ir/attribute.h"

namespace circlet {

class SizeExpression;

enum class Dialect { Aten, Circle, Onnx };

// A position in Graph::values.
using ValueId = std::int32_t;
inline constexpr ValueId kNoValue = -1;  // an absent optional operand

// real = scale * (stored - zero_point), with one pair for the tensor or one for each index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<std::int64_t> zero_points;
  std::int32_t axis = 0;
  std::vector<float> minima, maxima;  // the calibrated range, where the file keeps it

  bool operator==(const Quantization&) const = default;
};

// What a PyTorch export records about a value, beyond its type.
struct AtenFacts {
  // A SymInt, SymFloat or SymBool, held as a tensor of rank 0 (int64, float64, bool). It promotes as a number does.
  bool is_number = false;
  bool requires_grad = false;
  bool is_parameter = false;
  std::string qualified_name;  // of a parameter, buffer or constant: "encoder.fc.weight"
  // Empty for a static shape. Otherwise one for each axis, null where it is static; for a number, one.
  std::vector<std::shared_ptr<const SizeExpression>> sizes;
  Shape strides;  // PyTorch's, on the sample inputs; empty where unknown
  // The graph writes this value's storage or reads its strides, so its axes must lie in memory as PyTorch's do.
  bool layout_matters = false;
};

struct Value {
  std::string name;
  TensorType type;  // sizes may be kDynamic
  Tensor constant;  // defined for a weight or another constant
  std::optional<Quantization> quantization;
  AtenFacts aten;
  bool is_complex = false;  // Circle's complex64, held as float32 with one more axis, of size 2

  bool is_constant() const { return constant.defined(); }
};

// A node of the source program.
struct Origin {
  std::string node;         // its name in the source file
  std::string module_path;  // "encoder.layer.0.output"
  std::string file;         // the innermost frame outside the torch package; empty if unknown
  std::int64_t line = 0;
  std::string code;  // the text of that line, where it was recorded

  std::string text() const;  // "model.py:42: y = f(x)", without directories
  bool operator==(const Origin&) const = default;
};

// One step in a node's history.
struct TraceEntry {
  std::string pass;
  std::string place;  // in Circlet's own source: "lower_norm.cpp:57"
  bool operator==(const TraceEntry&) const = default;
};

struct Node {
  std::string name;
  // ATen: the target without "torch.ops.", as in "aten.add.Tensor", "higher_order.cond", "_operator.mul".
  // Circle: the builtin's name, as in "CONV_2D".
  std::string op;
  // ATen: every value that the arguments mention; attributes point into this list. Circle: the operands in order.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // ATen: every argument by its schema's name, defaults filled in. Circle: the options by their schema's names.
  Attributes attributes;

  // ATen only, from the operator's signature: the input slots that it writes, and the one its outputs may alias.
  std::vector<std::size_t> writes;
  std::optional<std::size_t> aliases;

  std::vector<Origin> origins;  // an ATen node has one, itself; a fused Circle node has several
  std::vector<TraceEntry> trace;
  std::vector<std::pair<std::string, std::string>> metadata;  // the export's own, such as "stack_trace"

  std::string source_line() const;  // of the first origin, or empty
};

// Each value is an input, a constant, or the output of one node, and nodes stand in execution order.
struct Graph {
  std::string name;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs, outputs;

  const Value& value(ValueId id) const { return values[static_cast<std::size_t>(id)]; }
  Value& value(ValueId id) { return values[static_cast<std::size_t>(id)]; }
  ValueId add_value(Value value);
};

// Who keeps a state between calls when a runtime runs the file. Either way the graph has an input and an output for it.
enum class Keeper : std::uint8_t { Caller, VariableTensor, ResourceVariable };

// Something that a call updates. `output` holds its content after the call; where an ATen graph writes in place, that
// is the input's own value, read when the last node has run.
struct State {
  std::string name;
  std::size_t input = 0, output = 0;  // positions in the entry graph's inputs and outputs
  Tensor initial;                     // a buffer's first content; undefined for a user's input that the model writes
  Keeper keeper = Keeper::Caller;
};

// The values that a symbolic size may take.
struct SizeRange {
  std::shared_ptr<const SizeExpression> size;
  std::optional<std::int64_t> lowest, highest;
};

// A condition on sizes that the export took for granted.
struct SizeGuard {
  std::shared_ptr<const SizeExpression> holds;
  std::string text;  // as PyTorch spells it
};

// An argument that the export baked in, such as `2` or `True`. TICO's files keep an input for each.
struct ConstantInput {
  std::string name;
  std::size_t position = 0;  // among the user's arguments that are not None
  Attribute value;
};

// An entry point's name, and the names by which its callers know the entry graph's inputs and outputs.
struct Signature {
  struct Port {
    std::string name;
    std::size_t position = 0;
  };

  std::string key;  // empty if the file has no signature
  std::vector<Port> inputs, outputs;
};

// An operator as a Circle file lists it.
struct OperatorCode {
  std::string op;
  std::int32_t version = 1;
};

struct Model {
  Dialect dialect = Dialect::Circle;
  std::string path;         // for messages
  std::string description;  // who wrote it: "PyTorch 2.10.0", "TFLite: MLIR Converted."
  // The entry graph is the first. Its inputs are the user's and then one for each buffer in `states`; its outputs are
  // the user's and then one for each of `states`.
  std::vector<Graph> graphs;
  std::vector<State> states;

  std::vector<Tensor> sample_inputs;  // one for each user input, or none
  std::vector<SizeRange> size_ranges;
  std::vector<ConstantInput> constant_inputs;
  std::vector<std::string> notes;  // what the reader could not recover, for the user
  std::vector<SizeGuard> size_guards;

  Signature signature;
  // The file's other entry points, in its order. They share weights with this one, and state of the same name.
  std::vector<Model> other_signatures;
  std::vector<OperatorCode> operator_codes;   // with those that the reader has dissolved, such as READ_VARIABLE
  std::vector<std::string> foreign_metadata;  // the names of the entries that other tools wrote

  const Graph& entry() const { return graphs.front(); }
  Graph& entry() { return graphs.front(); }
  std::size_t user_input_count() const;
  std::size_t user_output_count() const { return entry().outputs.size() - states.size(); }
};

// Throws BadInput unless every id, slot, subgraph and state is in range, every value is made once before it is used,
// constants fit their types, and subgraphs neither recurse nor nest past the limit. Readers call it.
void validate(const Model& model);

// A name without TICO's prefix: what follows the last "::".
std::string bare_name(const std::string& name);

}  // namespace circlet

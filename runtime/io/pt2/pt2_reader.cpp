#include "runtime/io/pt2/pt2_reader.h"

#include <algorithm>
#include <set>

#include "runtime/core/error.h"
#include "runtime/io/pt2/aliasing.h"
#include "runtime/io/pt2/graph_reader.h"
#include "runtime/io/pt2/pt2_archive.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/size_expression.h"

namespace circlet {
namespace pt2 {
namespace {

constexpr std::int64_t kSchemaMajor = 8;

void check_schema(Json program) {
  const Json version = program["schema_version"];
  const std::int64_t major = version.is_object() ? version["major"].integer() : version.integer();
  if (major == kSchemaMajor) return;
  throw Error(ErrorKind::Unsupported,
              fmt::format("the export has schema version {}, and Circlet reads version {}", major, kSchemaMajor),
              major > kSchemaMajor ? "Use a newer Circlet, or export with an older PyTorch."
                                   : "Export the model again with PyTorch 2.6 or later.");
}

// Some models draw a random number that only training looks at. Such nodes go, with all that merely follows from them.
void drop_unused_randomness(Graph& graph) {
  const auto draws = [](const Node& node) { return node.op.starts_with("aten.rand"); };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), draws)) return;
  std::vector<bool> random(graph.values.size()), needed(graph.values.size());
  const auto any = [](const std::vector<ValueId>& ids, const std::vector<bool>& marks) {
    return std::any_of(ids.begin(), ids.end(), [&](ValueId id) { return marks[id]; });
  };
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) random[id] = draws(node) || any(node.inputs, random);
  }
  for (const ValueId id : graph.outputs) needed[id] = true;
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool may_write = !node->writes.empty() || (!draws(*node) && find_aten_signature(node->op) == nullptr);
    if (any(node->outputs, random) && !any(node->outputs, needed) && !may_write) continue;
    for (const ValueId id : node->inputs) needed[id] = true;
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

class ProgramReader {
 public:
  explicit ProgramReader(Pt2Archive& archive)
      : archive_(archive), module_(archive.program()["graph_module"]), reader_(model_, module_["graph"]) {}

  Model read() {
    model_.dialect = Dialect::Aten;
    const std::optional<Json> version = archive_.program().find("torch_version");
    model_.description = "PyTorch " + std::string(version ? version->string() : "of unknown version");
    model_.graphs.emplace_back();
    graph().name = "main";
    read_inputs();
    reader_.read_nodes();
    read_outputs();
    drop_unused_randomness(graph());
    read_ranges();
    read_samples();
    add_states();
    model_.entry() = std::move(graph());
    validate(model_);
    for (Graph& each : model_.graphs) mark_layouts_that_matter(each);
    return std::move(model_);
  }

 private:
  Graph& graph() { return reader_.graph(); }

  // Each of the graph's inputs or outputs, with its entry in the signature.
  std::vector<std::pair<Json, Json>> with_specs(std::string_view arguments, std::string_view specs) const {
    const std::vector<Json> left = module_["graph"][arguments].elements(),
                            right = module_["signature"][specs].elements();
    require(left.size() == right.size(), "the graph has {} {} but {} {}", left.size(), arguments, right.size(), specs);
    std::vector<std::pair<Json, Json>> pairs;
    for (std::size_t i = 0; i < left.size(); ++i) pairs.emplace_back(left[i], right[i]);
    return pairs;
  }

  void require_real(ValueId id, std::string_view role) {
    if (!reader_.is_complex(id)) return;
    throw Error(ErrorKind::Unsupported, fmt::format("the {} '{}' is complex", role, printable(graph().value(id).name)),
                "Pass it as pairs of reals, with torch.view_as_real and torch.view_as_complex.");
  }

  void read_inputs() {
    for (const auto& [argument, entry] : with_specs("inputs", "input_specs")) {
      const auto [kind, spec] = entry.choice();
      const ValueId id = reader_.define(argument);
      if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
        require(id != kNoValue, "a {} of the model is no tensor", kind);
        read_lifted(kind, spec, id);
      } else if (kind != "user_input" && kind != "constant_input") {
        fail(ErrorKind::Unsupported, "the model takes an input of the kind '{}'", printable(kind));
      } else if (id != kNoValue) {
        require_real(id, "input");
        graph().inputs.push_back(id);
        targets_[{"user_input", graph().value(id).name}] = id;
      } else if (const Attribute value = reader_.literal(argument); !value.is_none()) {
        const std::size_t position = graph().inputs.size() + model_.constant_inputs.size();
        const std::optional<Json> name = spec.find("name");
        model_.constant_inputs.push_back(
            {name ? std::string(name->string()) : fmt::format("arg{}", position), position, value});
      }
    }
  }

  void read_lifted(std::string_view kind, Json spec, ValueId id) {
    Value& value = graph().value(id);
    const std::string name(spec[fmt::format("{}_name", kind)].string());
    const std::optional<Json> persistent = spec.find("persistent");
    const bool is_weight = kind != "tensor_constant" && (!persistent || persistent->boolean());
    value.constant = is_weight ? archive_.weight(name) : archive_.constant(name);
    require(value.constant.type() == value.type, "the tensor '{}' is stored as {}, but the graph takes {}",
            printable(name), value.constant.type().text(), value.type.text());
    value.aten.qualified_name = name;
    value.aten.is_parameter = kind == "parameter";
    lifted_.push_back(id);
    targets_[{kind == "parameter" ? "parameter" : "buffer", name}] = id;
  }

  void read_outputs() {
    constexpr std::string_view kMutation = "_mutation";
    for (const auto& [argument, entry] : with_specs("outputs", "output_specs")) {
      const auto [kind, spec] = entry.choice();
      const ValueId id = reader_.result(argument);
      if (kind == "user_output" || kind == "loss_output") {
        require_real(id, "output");
        if (id != kNoValue) graph().outputs.push_back(id);
        continue;
      }
      if (!kind.ends_with(kMutation)) {
        fail(ErrorKind::Unsupported, "the model has an output of the kind '{}'", printable(kind));
      }
      const std::string owner(kind.substr(0, kind.size() - kMutation.size()));
      const std::string name(spec[owner + "_name"].string());
      const auto target = targets_.find({owner, name});
      require(target != targets_.end() && id != kNoValue, "the model updates '{}', which it lacks", printable(name));
      updates_[target->second] = id;
    }
  }

  // What a call updates becomes an input and an output of the graph.
  void add_states() {
    const Dataflow dataflow(graph());
    const std::vector<ValueId> user_inputs = graph().inputs;
    const auto add = [&](ValueId id, std::size_t position) {
      const auto update = updates_.find(id);
      if (update == updates_.end() && !dataflow.last_writer(id)) return;
      Value& value = graph().value(id);
      if (value.is_constant()) graph().inputs.push_back(id);
      model_.states.push_back({value.is_constant() ? value.aten.qualified_name : value.name, position,
                               graph().outputs.size(), std::exchange(value.constant, {})});
      graph().outputs.push_back(update != updates_.end() ? update->second : id);
    };
    for (const ValueId id : lifted_) add(id, graph().inputs.size());
    for (std::size_t position = 0; position < user_inputs.size(); ++position) add(user_inputs[position], position);
    refuse_shared_state(dataflow);
  }

  // Each state gets memory of its own, so another buffer on the same memory would miss the writes.
  void refuse_shared_state(const Dataflow& dataflow) {
    std::map<const std::byte*, std::pair<const std::byte*, std::string>> written;  // by end: the start and the name
    const auto check = [&](const Tensor& tensor, const std::string& name) {
      const std::span<const std::byte> bytes = tensor.bytes();
      const auto next = written.upper_bound(bytes.data());
      if (bytes.empty() || next == written.end() || next->second.first >= bytes.data() + bytes.size()) return;
      fail(ErrorKind::Unsupported, "'{}' shares its memory with '{}', which the model updates", printable(name),
           printable(next->second.second));
    };
    for (const State& state : model_.states) {
      if (!state.initial.defined() || state.initial.size() == 0) continue;
      check(state.initial, state.name);
      const std::span<const std::byte> bytes = state.initial.bytes();
      written[bytes.data() + bytes.size()] = {bytes.data(), state.name};
    }
    for (const ValueId id : lifted_) {
      const Value& value = graph().value(id);
      if (value.is_constant() && !dataflow.readers(id).empty()) check(value.constant, value.aten.qualified_name);
    }
  }

  void read_ranges() {
    const std::optional<Json> ranges = archive_.program().find("range_constraints");
    for (const auto& [text, range] : ranges ? ranges->members() : std::vector<Json::Member>()) {
      const std::optional<Json> lowest = range.find("min_val"), highest = range.find("max_val");
      SizeRange read{SizeExpression::parse(text), lowest ? lowest->optional_integer() : std::nullopt,
                     highest ? highest->optional_integer() : std::nullopt};
      if (read.highest >= INT64_MAX - 1) read.highest.reset();  // how PyTorch spells "unbounded"
      model_.size_ranges.push_back(std::move(read));
    }
  }

  void read_samples() {
    try {
      const std::vector<TorchSave::Leaf> leaves = archive_.sample_inputs();
      if (!leaves.empty()) model_.sample_inputs = match_samples(leaves);
    } catch (const Error& error) {
      model_.notes.push_back("the sample inputs could not be recovered: " + error.cause());
    }
  }

  // The leaves come in the inputs' order, among them the numbers that the export baked in.
  std::vector<Tensor> match_samples(const std::vector<TorchSave::Leaf>& leaves) {
    std::vector<Tensor> samples;
    auto next = leaves.begin();
    for (const ValueId id : graph().inputs) {
      const Value& input = graph().value(id);
      const auto hint = input.aten.is_number && !input.aten.sizes.empty() ? input.aten.sizes[0]->hint : std::nullopt;
      next = std::find_if(next, leaves.end(), [&](const TorchSave::Leaf& leaf) {
        return leaf.is_number == input.aten.is_number && input.type.admits(leaf.tensor.type()) &&
               (!hint || leaf.tensor.integer(0) == *hint);
      });
      require(next != leaves.end(), "none fits the input '{}'", printable(input.name));
      samples.push_back((next++)->tensor);
    }
    return samples;
  }

  Pt2Archive& archive_;
  Json module_;
  Model model_;
  GraphReader reader_;
  std::vector<ValueId> lifted_;
  std::map<std::pair<std::string, std::string>, ValueId> targets_;  // what an output may update, by kind and name
  std::map<ValueId, ValueId> updates_;
};

}  // namespace
}  // namespace pt2

bool is_pt2(const ZipReader& archive) { return pt2::Pt2Archive::graph_member(archive).has_value(); }

Model read_pt2(ZipReader file) {
  pt2::Pt2Archive archive(std::move(file));
  pt2::check_schema(archive.program());
  return pt2::ProgramReader(archive).read();
}

}  // namespace circlet

#include "runtime/io/pt2/pt2_reader.h"

#include <algorithm>
#include <cctype>

#include "runtime/core/error.h"
#include "runtime/io/pt2/aliasing.h"
#include "runtime/io/pt2/frozen_observers.h"
#include "runtime/io/pt2/graph_reader.h"
#include "runtime/io/pt2/guards.h"
#include "runtime/io/pt2/pt2_archive.h"
#include "runtime/io/pt2/samples.h"
#include "runtime/io/pt2/storages.h"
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
    read_argument_names();
    reader_.read_nodes();
    read_outputs();
    for (const auto& [id, stored] : open_wrapped_weights(graph(), wrapped_)) lift(id, stored);
    replace_frozen_observers(graph());
    drop_unused_randomness(graph());
    rebase_offsets(graph(), offsets_);
    read_ranges();
    read_samples();
    add_states();
    model_.entry() = std::move(graph());
    validate(model_);
    read_guards(archive_.program(), model_);
    for (Graph& each : model_.graphs) {
      refuse_hidden_views(each);
      mark_layouts_that_matter(each);
    }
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
      if (argument.choice().first == "as_tensor") offsets_[id] = reader_.storage_offset(argument);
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

  // The graph has the names of forward's arguments in lower case. The real ones are kept as qualified names.
  void read_argument_names() {
    const std::optional<Json> calls = module_.find("module_call_graph");
    const std::optional<Json> signature =
        calls && !calls->elements().empty() ? calls->elements()[0].find("signature") : std::nullopt;
    const std::optional<Json> names = signature ? signature->find("forward_arg_names") : std::nullopt;
    for (const Json name : names ? names->elements() : std::vector<Json>()) {
      std::string lowered(name.string());
      for (char& letter : lowered) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      // A name that is taken gets a number. A list's entries have numbers too, but from 0.
      const bool is_list = targets_.contains({"user_input", lowered + "_0"});
      for (const std::string& own : {lowered, lowered + "_1"}) {
        const auto input = targets_.find({"user_input", own});
        if (is_list || input == targets_.end() || !graph().value(input->second).aten.qualified_name.empty()) continue;
        graph().value(input->second).aten.qualified_name = name.string();
        break;
      }
    }
  }

  void read_lifted(std::string_view kind, Json spec, ValueId id) {
    Value& value = graph().value(id);
    const std::string name(spec[fmt::format("{}_name", kind)].string());
    const std::optional<Json> persistent = spec.find("persistent");
    const bool is_weight = kind != "tensor_constant" && (!persistent || persistent->boolean());
    value.aten.qualified_name = name;
    value.aten.is_parameter = kind == "parameter";
    if (InnerTensors inner = is_weight ? archive_.inner_tensors(name) : InnerTensors(); !inner.empty()) {
      wrapped_[id] = std::move(inner);
      return;
    }
    lift(id, is_weight ? archive_.weight(name) : archive_.constant(name));
    targets_[{kind == "parameter" ? "parameter" : "buffer", name}] = id;
  }

  void lift(ValueId id, const Tensor& stored) {
    Value& value = graph().value(id);
    lifted_[id] = stored;
    value.constant = stored.contiguous();
    require(value.constant.type() == value.type, "the tensor '{}' is stored as {}, but the graph takes {}",
            printable(value.aten.qualified_name), value.constant.type().text(), value.type.text());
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
    std::vector<StoredTensor> used;
    for (const auto& [id, view] : lifted_) {
      add(id, graph().inputs.size());
      const Value& value = graph().value(id);
      const bool is_output = std::find(graph().outputs.begin(), graph().outputs.end(), id) != graph().outputs.end();
      if (!value.is_constant() || is_output || !dataflow.readers(id).empty())
        used.push_back({value.aten.qualified_name, view, !value.is_constant()});
    }
    for (std::size_t position = 0; position < user_inputs.size(); ++position) add(user_inputs[position], position);
    refuse_shared_state(std::move(used));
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
      if (!leaves.empty()) model_.sample_inputs = match_samples(graph(), leaves);
    } catch (const Error& error) {
      model_.notes.push_back("the sample inputs could not be recovered: " + error.cause());
    }
  }

  Pt2Archive& archive_;
  Json module_;
  Model model_;
  GraphReader reader_;
  std::map<ValueId, Tensor> lifted_;  // as they lie in the archive
  std::map<ValueId, InnerTensors> wrapped_;
  StorageOffsets offsets_;
  std::map<std::pair<std::string, std::string>, ValueId> targets_;  // what an output may update, by kind and name
  std::map<ValueId, ValueId> updates_;
};

// The outputs are numbered, as LiteRT's converter for PyTorch numbers them.
Signature signature_of(const Model& model, std::string name) {
  Signature signature{std::move(name)};
  for (std::size_t i = 0; i < model.user_input_count(); ++i)
    signature.inputs.push_back({model.entry().value(model.entry().inputs[i]).name, i});
  for (std::size_t i = 0; i < model.user_output_count(); ++i)
    signature.outputs.push_back({fmt::format("output_{}", i), i});
  return signature;
}

}  // namespace
}  // namespace pt2

bool is_pt2(const ZipReader& archive) { return !pt2::Pt2Archive::graph_members(archive).empty(); }

Model read_pt2(const ZipReader& file) {
  const std::vector<std::string> members = pt2::Pt2Archive::graph_members(file);
  require(!members.empty(), "this zip archive holds no exported program; write one with torch.export.save");
  std::vector<Model> programs;
  for (const std::string& member : members) {
    pt2::Pt2Archive archive(file, member);
    pt2::check_schema(archive.program());
    Model& program = programs.emplace_back(pt2::ProgramReader(archive).read());
    if (members.size() > 1) program.signature = pt2::signature_of(program, pt2::Pt2Archive::program_name(member));
  }
  Model first = std::move(programs.front());
  first.other_signatures.assign(std::make_move_iterator(programs.begin() + 1), std::make_move_iterator(programs.end()));
  return first;
}

}  // namespace circlet

#include <algorithm>
#include <set>

#include "converter/expression/sizes.h"
#include "converter/source/source_passes.h"
#include "runtime/ir/aten_complex.h"
#include "runtime/ir/aten_signature.h"
#include "runtime/ir/graph_editor.h"

namespace circlet::converter {
namespace {

std::string_view base_name(std::string_view op) {
  op.remove_prefix(op.find('.') + 1);
  op = op.substr(0, op.find('.'));
  return op.ends_with('_') ? op.substr(0, op.size() - 1) : op;
}

std::string functional_name(const Node& node) { return functional_twin(node.op).value_or(node.op); }

// Views that show all of their operand's elements, in row-major order.
bool keeps_order(std::string_view name) {
  static const std::set<std::string_view> names{
      "_reshape_alias", "_unsafe_view", "alias", "atleast_1d", "atleast_2d", "atleast_3d", "contiguous", "detach",
      "flatten",        "lift_fresh",   "ravel", "reshape",    "reshape_as", "squeeze",    "to",         "type_as",
      "unflatten",      "unsqueeze",    "view",  "view_as"};
  return names.contains(name);
}

bool is_own_inverse(std::string_view name) {
  return name == "t" || name == "transpose" || name == "swapaxes" || name == "swapdims" || name == "mT";
}

class Functionalizer {
 public:
  explicit Functionalizer(const Graph& source)
      : source_(source), editor_(Graph{.name = source.name, .values = source.values}, "functionalize") {
    for (ValueId id = 0; id < std::ssize(source.values); ++id) tracks_.push_back({id, id, id});
  }

  Graph run() && {
    for (const ValueId id : source_.inputs) track(id).current = editor_.add_input(source_.value(id));
    for (const Node& node : source_.nodes) visit(node);
    for (const ValueId id : source_.outputs) editor_.add_output(read(id));
    return std::move(editor_).finish();
  }

 private:
  // What is known of one value of the source.
  struct Track {
    ValueId current;          // its latest content in the new graph
    ValueId identity;         // the tensor that it is: an in-place operator returns its operand
    ValueId owner;            // of its storage
    std::size_t version = 0;  // of an owner, how often it was written; of a view, its owner's when it was taken
    const Node* view = nullptr;
    ValueId parent = kNoValue;
  };

  Track& track(ValueId id) { return tracks_[static_cast<std::size_t>(id)]; }
  bool is_stale(ValueId id) { return track(id).version != track(track(id).owner).version; }

  std::vector<ValueId> add(std::string op, std::vector<ValueId> inputs, Attributes arguments,
                           const std::vector<ValueId>& like, const Node& from, Place place = Place::here()) {
    NewNode node{std::move(op), std::move(inputs), std::move(arguments), {}, &from};
    for (const ValueId id : like) node.results.push_back(source_.value(id).type);
    const std::vector<ValueId> results = editor_.insert(Position::end(), std::move(node), place).results;
    for (std::size_t slot = 0; slot < like.size(); ++slot) {
      editor_.value(results[slot]).name = source_.value(like[slot]).name;
      editor_.value(results[slot]).aten = source_.value(like[slot]).aten;
    }
    return results;
  }

  // The operands of a view node, with `viewed` for the tensor that it looks at. The others give only sizes.
  std::vector<ValueId> view_operands(const Node& view, ValueId viewed) {
    std::vector<ValueId> operands;
    for (const ValueId id : view.inputs) operands.push_back(track(track(id).identity).current);
    operands[*view.aliases] = viewed;
    return operands;
  }

  void take_view(const Node& view, ValueId parent) {
    const std::vector<ValueId> results =
        add(functional_name(view), view_operands(view, track(parent).current), view.attributes, view.outputs, view);
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      const ValueId id = view.outputs[slot], owner = track(parent).owner;
      track(id) = {results[slot], id, owner, track(owner).version, &view, parent};
    }
  }

  ValueId read(ValueId id) {
    id = track(id).identity;
    std::vector<ValueId> stale;
    for (ValueId link = id; is_stale(link); link = track(link).parent) stale.push_back(link);
    for (auto link = stale.rbegin(); link != stale.rend(); ++link) take_view(*track(*link).view, track(*link).parent);
    return track(id).current;
  }

  // The content of a view's parent once the view holds `content`.
  ValueId written_back(ValueId id, ValueId content, const Node& writer) {
    const Node& view = *track(id).view;
    const ValueId parent = track(id).parent, before = track(parent).current;
    const std::string_view name = base_name(view.op);
    const auto one = [&](std::string op, std::vector<ValueId> inputs, Attributes arguments) {
      return add(std::move(op), std::move(inputs), std::move(arguments), {parent}, writer).front();
    };
    if (keeps_order(name) && !view.op.ends_with("view.dtype")) {
      return one("aten.view_as.default", {content, before}, {{"self", Operand{0}}, {"other", Operand{1}}});
    }
    if (is_own_inverse(name)) return one(functional_name(view), view_operands(view, content), view.attributes);
    if (name == "permute") {
      Axes order = view.attributes.at("dims").integers();
      for (std::int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
      Attributes arguments = view.attributes;
      arguments.set("dims", inverse_order(order));
      return one(view.op, {content}, arguments);
    }
    if (name == "slice" || name == "select") {
      std::vector<ValueId> operands = view_operands(view, before);
      Attributes arguments = view.attributes;
      arguments.set("src", Operand{operands.size()});
      if (is_complex_operator(view.op)) mark_complex_operand(arguments, operands.size());
      operands.push_back(content);
      return one(fmt::format("{}.{}_scatter.default", view.op.substr(0, view.op.find('.')), name), operands, arguments);
    }
    // Any other view: the same view of the elements' positions says where each element goes.
    const ValueId all = one("circlet.positions", {before}, {{"self", Operand{0}}});
    const std::vector<ValueId> seen =
        add(functional_name(view), view_operands(view, all), view.attributes, view.outputs, writer);
    editor_.value(all).type.dtype = DType::Int32;
    for (const ValueId part : seen) editor_.value(part).type.dtype = DType::Int32;
    const ValueId own = seen[std::find(view.outputs.begin(), view.outputs.end(), id) - view.outputs.begin()];
    return one("circlet.put", {before, own, content},
               {{"self", Operand{0}}, {"positions", Operand{1}}, {"src", Operand{2}}});
  }

  void write(ValueId id, ValueId content, const Node& writer) {
    id = track(id).identity;
    read(id);
    const std::size_t version = track(track(id).owner).version + 1;
    while (true) {
      track(id).current = content;
      track(id).version = version;
      if (track(id).view == nullptr) return;
      content = written_back(id, content, writer);
      id = track(id).parent;
    }
  }

  void visit(const Node& node) {
    std::vector<ValueId> operands;
    for (const ValueId id : node.inputs) operands.push_back(read(id));
    if (node.writes.empty() && node.aliases) return take_view(node, viewed_by(node));

    const std::optional<std::string> twin = functional_twin(node.op);
    if (twin && node.writes.size() == 1 && node.outputs.size() == 1) {
      const ValueId target = node.inputs[node.writes[0]];
      write(target, add(*twin, operands, node.attributes, node.outputs, node).front(), node);
      track(node.outputs[0]).identity = track(target).identity;
      return;
    }
    std::vector<ValueId> like = node.outputs;
    for (const std::size_t slot : node.writes) like.push_back(node.inputs[slot]);
    const std::vector<ValueId> results =
        add(node.writes.empty() ? functional_name(node) : node.op, operands, node.attributes, like, node);
    for (std::size_t slot = 0; slot < like.size(); ++slot) {
      if (slot < node.outputs.size()) {
        track(like[slot]).current = results[slot];
      } else {
        write(like[slot], results[slot], node);
      }
    }
  }

  // as_strided with an offset addresses the whole storage, whichever view of it the node is given.
  ValueId viewed_by(const Node& node) {
    const ValueId operand = track(node.inputs[*node.aliases]).identity;
    const bool is_absolute = base_name(node.op) == "as_strided" && !node.attributes.at("storage_offset").is_none();
    return is_absolute ? track(operand).owner : operand;
  }

  const Graph& source_;
  GraphEditor editor_;
  std::vector<Track> tracks_;
};

bool needs_functionalizing(const Node& node) {
  return !node.writes.empty() || functional_twin(node.op) || base_name(node.op) == "as_strided";
}

}  // namespace

Model functionalized(Model source) {
  for (Graph& graph : source.graphs) {
    if (std::any_of(graph.nodes.begin(), graph.nodes.end(), needs_functionalizing)) graph = Functionalizer(graph).run();
  }
  return source;
}

}  // namespace circlet::converter

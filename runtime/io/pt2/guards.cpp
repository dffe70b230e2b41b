#include "runtime/io/pt2/guards.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "runtime/core/error.h"
#include "runtime/ir/size_expression.h"

namespace circlet::pt2 {
namespace {

std::optional<std::size_t> whole_number(std::string_view digits) {
  std::size_t number = 0;
  const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return problem == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

// The export names an input by its path in the arguments, L['d']['u'][0] as d_u_0, or by its place among them all.
const Value& input_at(const Model& model, std::string_view path) {
  std::string name;
  for (const char letter : path) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_') {
      name += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    } else if (!name.empty() && letter != '\'' && letter != ']') {
      name += '_';
    }
  }
  const Graph& graph = model.entry();
  const auto inputs = std::span(graph.inputs).first(model.user_input_count());
  for (const ValueId id : inputs) {
    if (graph.value(id).name == name || "kwargs_" + graph.value(id).name == name) return graph.value(id);
  }
  constexpr std::string_view kFlat = "flat_args_";
  const std::size_t place =
      name.starts_with(kFlat) ? whole_number(name.substr(kFlat.size())).value_or(SIZE_MAX) : SIZE_MAX;
  const auto baked = std::count_if(model.constant_inputs.begin(), model.constant_inputs.end(),
                                   [&](const ConstantInput& constant) { return constant.position <= place; });
  require(place - static_cast<std::size_t>(baked) < inputs.size(), "it names no input");
  return graph.value(inputs[place - static_cast<std::size_t>(baked)]);
}

// Takes one size, such as L['x'].size()[0], off the front of `rest`, and gives it in the export's symbols.
std::string take_size(const Model& model, std::string_view& rest) {
  constexpr std::string_view kSize = ".size()[";
  const std::size_t path_end = std::min({rest.find(kSize), rest.find_first_of(" ,()"), rest.size()});
  const Value& input = input_at(model, rest.substr(1, path_end - 1));
  rest.remove_prefix(path_end);
  std::size_t axis = 0;
  if (!input.aten.is_number) {
    const std::size_t end = rest.find(']');
    require(rest.starts_with(kSize) && end != std::string_view::npos, "it is about more than sizes");
    axis = whole_number(rest.substr(kSize.size(), end - kSize.size())).value_or(SIZE_MAX);
    rest.remove_prefix(end + 1);
  }
  if (axis < input.aten.sizes.size() && input.aten.sizes[axis]) return input.aten.sizes[axis]->text();
  require(axis < input.type.shape.size(), "it names no axis");
  return std::to_string(input.type.shape[axis]);
}

// The same condition in SymPy's words.
std::string translated(const Model& model, std::string_view python) {
  constexpr std::pair<std::string_view, std::string_view> kFunctions[] = {
      {"max(", "Max("},           {"min(", "Min("},
      {"abs(", "Abs("},           {"math.floor(", "floor("},
      {"math.ceil(", "ceiling("}, {"math.trunc(", "TruncToInt("},
      {"float(", "ToFloat("},     {"torch.sym_float(", "ToFloat("},
      {"torch.sym_max(", "Max("}, {"torch.sym_min(", "Min("},
      {"round(", "RoundToInt("}};
  constexpr std::size_t kLongest = 1 << 16;
  std::string text;
  while (!python.empty()) {
    require(text.size() < kLongest, "it is too long");
    const auto* function = std::find_if(std::begin(kFunctions), std::end(kFunctions),
                                        [&](const auto& entry) { return python.starts_with(entry.first); });
    if (python.starts_with("L[")) {
      text += take_size(model, python);
    } else if (function != std::end(kFunctions)) {
      text += function->second;
      python.remove_prefix(function->first.size());
    } else {
      text += python.front();
      python.remove_prefix(1);
    }
  }
  return text;
}

SizeBindings traced_sizes(const Model& model) {
  std::vector<Shape> shapes;
  for (const ValueId id : model.entry().inputs) {
    const Value& input = model.entry().value(id);
    Shape& shape = shapes.emplace_back(input.type.shape);
    for (std::size_t axis = 0; axis < std::min(shape.size(), input.aten.sizes.size()); ++axis) {
      if (input.aten.sizes[axis]) shape[axis] = input.aten.sizes[axis]->hint.value_or(0);
    }
  }
  return bind_sizes(model, shapes);
}

}  // namespace

void read_guards(Json program, Model& model) {
  const std::optional<Json> listed = program.find("guards_code");
  std::vector<SizeGuard> guards;
  std::optional<SizeBindings> traced;
  for (const Json& entry : listed ? listed->elements() : std::vector<Json>()) {
    const std::string python(entry.string());
    try {
      if (!traced) traced = traced_sizes(model);
      SizeGuard guard{SizeExpression::parse(translated(model, python)), python};
      require(guard.holds->evaluate(*traced) == 1, "it cannot be worked out from the inputs' sizes");
      guards.push_back(std::move(guard));
    } catch (const Error& error) {
      model.notes.push_back(fmt::format("the export's guard {} is not checked: {}", printable(python), error.cause()));
    }
  }
  model.size_guards = std::move(guards);
}

}  // namespace circlet::pt2

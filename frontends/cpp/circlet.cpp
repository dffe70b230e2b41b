#include <algorithm>
#include <charconv>
#include <set>

#include "bench/timing/bench.h"
#include "commands/inputs.h"
#include "commands/load.h"
#include "commands/option_values.h"
#include "commands/verify.h"
#include "commands/version.h"
#include "verify/report/formats.h"

// Once the public function circlet::verify is declared, clang 14 no longer finds the namespace of that name.
namespace verification = circlet::verify;

#include "frontends/cpp/bridge.h"

namespace circlet {
namespace {

using library::guarded;

template <typename Number>
Number parse_number(const Option& option, const std::string& text) {
  Number value{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  require(problem == std::errc() && end == text.data() + text.size(), "'{}' cannot be '{}'", option.name, text);
  return value;
}

template <typename Settings>
Settings settings_from(const Flags& flags) {
  Settings settings;
  const Options options = settings.options();
  for (const auto& [name, text] : flags) {
    const Option& option = find_option(options, name);
    if (auto* const* list = std::get_if<std::vector<std::string>*>(&option.field)) {
      (*list)->push_back(text);
    } else if (std::holds_alternative<bool*>(option.field)) {
      require(text == "true" || text == "false", "'{}' takes true or false, not '{}'", option.name, text);
      set_option(option, text == "true");
    } else if (std::holds_alternative<std::int64_t*>(option.field)) {
      set_option(option, parse_number<std::int64_t>(option, text));
    } else if (std::holds_alternative<std::optional<double>*>(option.field)) {
      set_option(option, parse_number<double>(option, text));
    } else {
      set_option(option, text);
    }
  }
  return settings;
}

std::vector<Port> ports(const Graph& graph, const std::vector<ValueId>& ids, std::size_t count) {
  std::vector<Port> found;
  for (const ValueId id : std::span(ids).first(count)) {
    const Value& value = graph.value(id);
    found.push_back({bare_name(value.name), library::public_type(value.type.dtype), value.type.shape});
  }
  return found;
}

Verdict verdict_of(const verification::Report& report) {
  Verdict verdict{.equivalent = report.equivalent(),
                  .text = verification::to_terminal(report),
                  .json = verification::to_json(report)};
  if (report.equivalent() || report.faults.front().source_nodes.empty()) return verdict;
  const std::vector<Origin>& origins = report.faults.front().source_nodes;
  for (const Origin& origin : origins) verdict.source_nodes.push_back(origin.node);
  verdict.file = origins.front().file;
  verdict.line = origins.front().line;
  return verdict;
}

}  // namespace

inline namespace v1 {

std::string library_version() { return std::string(version()); }

std::vector<std::string> convert(const std::string& source, const std::string& output, const Flags& flags) {
  return guarded([&] { return convert_file(source, output, settings_from<ConvertSettings>(flags)); });
}

struct Interpreter::Content {
  Content(Model model, const RunSettings& settings) : runner(std::move(model), settings) {}

  Runner runner;
};

Interpreter::Interpreter(const std::string& model, const Flags& flags, const Kernels& kernels)
    : content_(guarded([&] {
        auto settings = settings_from<RunSettings>(flags);
        settings.kernel_set = library::to_kernel_set(kernels);
        return std::make_unique<Content>(load_copy(model), settings);
      })) {}

Interpreter::Interpreter(Interpreter&& other) noexcept = default;
Interpreter& Interpreter::operator=(Interpreter&& other) noexcept = default;
Interpreter::~Interpreter() = default;

std::vector<Port> Interpreter::inputs() const {
  const Model& model = content_->runner.model();
  return ports(model.entry(), model.entry().inputs, model.user_input_count());
}

std::vector<Port> Interpreter::outputs() const {
  const Model& model = content_->runner.model();
  return ports(model.entry(), model.entry().outputs, model.user_output_count());
}

std::vector<Array> Interpreter::read_inputs(const std::string& path) const {
  return guarded([&] {
    std::vector<std::string> notes;
    std::vector<Tensor> tensors = circlet::read_inputs(content_->runner.model(), path, notes);
    for (Tensor& tensor : tensors) tensor = tensor.clone();  // out of the mapped file
    return library::to_arrays(tensors);
  });
}

std::vector<Array> Interpreter::run(const std::vector<Array>& inputs) {
  return guarded([&] { return library::to_arrays(content_->runner.session().call(library::to_tensors(inputs))); });
}

Verdict verify(const std::string& source, const std::string& candidate, const Flags& flags, const Kernels& kernels) {
  return guarded([&] {
    auto settings = settings_from<VerifySettings>(flags);
    settings.kernel_set = library::to_kernel_set(kernels);
    return verdict_of(verify_files(source, candidate, settings));
  });
}

KernelTrial try_kernels(const std::string& model, const Kernels& kernels, const Flags& flags) {
  return guarded([&] {
    require(!kernels.fast.empty(), "there is no fast kernel to try");
    const auto given = settings_from<VerifySettings>(flags);
    std::set<std::string> used;
    Kernels counted = kernels;
    for (auto& entry : counted.fast) {
      entry.second = [&used, op = entry.first, run = entry.second](const Operands& operands) {
        used.insert(op);
        return run(operands);
      };
    }
    KernelTrial trial{v1::verify(model, model, flags, counted)};
    for (const auto& entry : kernels.fast) {
      if (!used.contains(entry.first)) {
        throw Error(
            Error(ErrorKind::BadInput, "runs no " + entry.first + ", so that kernel cannot be tried").in_file(model));
      }
    }

    const Model loaded = load_model(model);
    BenchSettings settings{.inputs = given.inputs.empty() ? "" : given.inputs.front(),
                           .run = {.threads = given.threads, .kernel_set = library::to_kernel_set(kernels)}};
    std::set<std::pair<std::string, std::vector<std::string>>> taken;
    for (const BenchRow& step : bench(loaded, settings).steps) {
      if (step.kernel != KernelSet::kUserKernelName) continue;
      taken.emplace(step.name, step.nodes);
      trial.seconds += step.time.median;
      ++trial.nodes;
    }
    settings.run.kernels = "reference";
    for (const BenchRow& step : bench(loaded, settings).steps) {
      if (taken.contains({step.name, step.nodes})) trial.reference_seconds += step.time.median;
    }
    return trial;
  });
}

}  // namespace v1
}  // namespace circlet

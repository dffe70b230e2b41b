#include "bench/timing/bench.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <random>
#include <set>

#include "commands/inputs.h"
#include "commands/paths.h"
#include "kernels/fast/isa.h"
#include "kernels/fast/machine.h"
#include "kernels/fast/memory.h"
#include "runtime/core/encoding.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

constexpr std::int64_t kMostRuns = 10'000'000;
constexpr std::size_t kMostProfiledRuns = 21;

template <typename Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Timing timing_of(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  const std::size_t last = seconds.size() - 1;
  const double median = (seconds[last / 2] + seconds[(last + 1) / 2]) / 2;
  return {median, median > 0 ? (seconds[last - last / 4] - seconds[last / 4]) / median : 0};
}

// Integers are zero, which is an index into any axis.
std::vector<Tensor> made_up_inputs(const Model& model) {
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < model.user_input_count(); ++i) {
    const Value& input = model.entry().value(model.entry().inputs[i]);
    if (!is_static(input.type.shape)) {
      throw Error(Error(ErrorKind::BadInput, fmt::format("the input '{}' has a dynamic size", input.name),
                        "Give inputs with --inputs.")
                      .in_file(model.path));
    }
    Tensor& tensor = inputs.emplace_back(Tensor::zeros(input.type.dtype, input.type.shape));
    for (std::int64_t at = 0; is_floating(tensor.dtype()) && at < tensor.size(); ++at)
      tensor.set_real(at, normal(random));
  }
  return inputs;
}

std::vector<Tensor> chosen_inputs(const Model& model, const std::string& path, std::vector<std::string>& notes) {
  if (!path.empty()) return read_inputs(model, path, notes);
  if (model.sample_inputs.size() == model.user_input_count()) return model.sample_inputs;
  notes.emplace_back("no inputs were given, so floats are seeded noise and integers are zero");
  return made_up_inputs(model);
}

// Out of the mapped file, and into memory like that of any other tensor in the run.
Tensor resident(const Tensor& input) {
  const Tensor plain = input.narrowed();
  const std::size_t size = plain.bytes().size();
  if (size == 0) return plain;
  const auto memory = fast::allocate(static_cast<fast::Index>(size) + fast::kCacheLine);
  std::memcpy(memory.get(), plain.bytes().data(), size);
  return Tensor::place(plain.dtype(), plain.shape(), {memory.get(), size}, memory);
}

// The operators once each, without ATen's prefix and overload, and without the views that a kernel only reads through.
std::string operators_of(const Graph& graph, const Step& step) {
  static const std::set<std::string, std::less<>> views{"RESHAPE", "TRANSPOSE", "view",
                                                        "reshape", "transpose", "permute"};
  std::vector<std::string> names;
  for (const std::size_t position : step.nodes) {
    std::string name = graph.nodes[position].op;
    if (name.starts_with("aten.")) name = name.substr(5, name.find('.', 5) - 5);
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  const auto is_view = [](const std::string& name) { return views.contains(name); };
  if (!std::all_of(names.begin(), names.end(), is_view)) std::erase_if(names, is_view);
  std::string joined;
  for (const std::string& name : names) joined += (joined.empty() ? "" : "+") + name;
  return joined;
}

// The line of the node with the largest operand, such as the convolution's rather than its activation's.
std::string source_of(const Graph& graph, const Step& step) {
  std::string line;
  std::int64_t largest = -1;
  for (const std::size_t position : step.nodes) {
    std::int64_t weights = 0;
    for (const ValueId id : graph.nodes[position].inputs) {
      if (id != kNoValue && graph.value(id).is_constant()) weights += graph.value(id).constant.size();
    }
    if (weights >= largest && !graph.nodes[position].source_line().empty()) {
      largest = weights;
      line = graph.nodes[position].source_line();
    }
  }
  return line;
}

// What the step that has just run had to read and write, weights included.
double traffic_of(const Execution& execution, const Step& step) {
  if (step.kernel == "constant") return 0;
  const auto bytes = [&](ValueId id) {
    const Tensor& tensor = execution.value(id);
    return tensor.defined() ? static_cast<double>(stored_bytes(tensor)) : 0;
  };
  if (step.kernel == "update_state") return 0;  // only the new rows move
  const Graph& graph = execution.graph();
  double written = 0;
  for (const ValueId id : step.fast ? step.outputs : graph.nodes[step.nodes[0]].outputs) written += bytes(id);
  std::set<ValueId> read(step.inputs.begin(), step.inputs.end());
  for (const std::size_t position : step.nodes) {
    for (const ValueId id : graph.nodes[position].inputs) {
      if (id != kNoValue && (!step.fast || graph.value(id).is_constant())) read.insert(id);
    }
  }
  const bool picks = step.kernel == "gather" || step.kernel == "copy";
  double total = written;
  for (const ValueId id : read) total += picks ? std::min(bytes(id), written) : bytes(id);
  return total;
}

std::vector<BenchRow> profile(Execution& execution, const std::vector<Tensor>& inputs, std::size_t runs) {
  const Graph& graph = execution.graph();
  std::vector<BenchRow> rows;
  for (execution.start(inputs); !execution.done();) {
    const Step& step = execution.advance();
    BenchRow& row = rows.emplace_back(
        BenchRow{operators_of(graph, step), step.fast ? step.kernel : "reference", source_of(graph, step)});
    for (const std::size_t position : step.nodes) row.nodes.push_back(graph.nodes[position].name);
    row.bytes = traffic_of(execution, step);
    row.flops = step.flops;
  }
  std::vector<std::vector<double>> seconds(rows.size(), std::vector<double>(runs));
  for (std::size_t run = 0; run < runs; ++run) {
    execution.start(inputs);
    for (std::vector<double>& times : seconds) times[run] = seconds_of([&] { execution.advance(); });
  }
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i].time = timing_of(seconds[i]);
  return rows;
}

// Only for working sets up to the largest of a step, which saves a small model the wait.
MachineLimits measure_limits(std::vector<BenchRow>& steps, Parallel& pool) {
  constexpr fast::Index kWorkingSets[] = {32 << 10, 512 << 10, 8 << 20, 128 << 20};
  MachineLimits machine{fast::measure_arithmetic(pool)};
  for (BenchRow& step : steps) {
    // A step is held to the limit of the nearest working set, on a logarithmic scale.
    std::size_t level = 0;
    while (level + 1 < std::size(kWorkingSets) && step.bytes > 4.0 * static_cast<double>(kWorkingSets[level])) ++level;
    while (machine.bandwidths.size() <= level) {
      const fast::Index bytes = kWorkingSets[machine.bandwidths.size()];
      machine.bandwidths.push_back({static_cast<double>(bytes), fast::measure_bandwidth(bytes, pool)});
    }
    step.least_seconds = std::max(step.flops / machine.flops, step.bytes / machine.bandwidths[level].per_second);
  }
  return machine;
}

template <typename Key>
std::vector<BenchRow> grouped(const std::vector<BenchRow>& steps, Key key_of) {
  std::map<std::pair<std::string, std::string>, BenchRow> groups;
  for (const BenchRow& step : steps) {
    const std::pair<std::string, std::string> key = key_of(step);
    BenchRow& group =
        groups.try_emplace(key, BenchRow{.name = key.first, .kernel = key.second, .steps = 0}).first->second;
    ++group.steps;
    group.time.median += step.time.median;
    group.time.spread += step.time.spread * step.time.median;
    group.bytes += step.bytes;
    group.flops += step.flops;
    group.least_seconds += step.least_seconds;
  }
  std::vector<BenchRow> rows;
  for (auto& [key, group] : groups) {
    if (group.time.median > 0) group.time.spread /= group.time.median;
    rows.push_back(std::move(group));
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const BenchRow& a, const BenchRow& b) { return a.time.median > b.time.median; });
  return rows;
}

}  // namespace

Options BenchSettings::options() {
  Options all{{"inputs", "FILE", "The inputs; by default, a .pt2 file's samples or seeded noise", &inputs, true},
              {"repeat", "N", "How many warm runs to time; by default, about a second's worth", &repeat}};
  for (const Option& option : run.options()) all.push_back(option);
  return all;
}

std::vector<BenchRow> BenchReport::by_operator() const {
  return grouped(steps, [](const BenchRow& step) { return std::pair(step.name, step.kernel); });
}

std::vector<BenchRow> BenchReport::by_source_line() const {
  return grouped(steps, [](const BenchRow& step) { return std::pair(step.source, std::string()); });
}

BenchReport bench(Model model, const BenchSettings& settings) {
  require(settings.repeat >= 0 && settings.repeat <= kMostRuns, "the number of runs must be from 1 to {}, not {}",
          kMostRuns, settings.repeat);
  BenchReport report{.model = shareable_path(model.path)};
  Runner runner(std::move(model), settings.run);
  std::vector<Tensor> user_inputs = chosen_inputs(runner.model(), settings.inputs, report.notes);
  for (Tensor& input : user_inputs) input = resident(input);

  Execution* execution = nullptr;
  report.planning_seconds = seconds_of([&] { execution = &runner.session().start(user_inputs); });
  execution->finish();
  // Every run starts from the model's first state.
  const std::vector<Tensor> inputs = runner.session().graph_inputs(user_inputs);
  const std::vector<Tensor>* results = nullptr;
  const auto run = [&] { results = &execution->run(inputs); };
  const double warm = seconds_of(run);
  report.repeat = static_cast<std::size_t>(settings.repeat > 0 ? static_cast<double>(settings.repeat)
                                                               : std::clamp(1 / warm, 3.0, 1e4));
  std::vector<double> seconds(report.repeat);
  for (double& time : seconds) time = seconds_of(run);
  report.time = timing_of(seconds);
  report.fastest_seconds = *std::min_element(seconds.begin(), seconds.end());

  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < runner.model().user_output_count(); ++i)
    outputs.push_back((*results)[i].narrowed().clone());
  report.outputs = name_outputs(runner.model(), outputs);
  report.steps = profile(*execution, inputs, std::min(report.repeat, kMostProfiledRuns));
  report.threads = runner.pool().workers();
  report.instruction_set = fast::isa_name(fast::active_isa());
  report.machine = measure_limits(report.steps, runner.pool());
  return report;
}

}  // namespace circlet

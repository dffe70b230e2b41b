#include "commands/run.h"

#include "commands/inputs.h"
#include "commands/load.h"
#include "commands/paths.h"
#include "runtime/core/error.h"
#include "runtime/ir/quantization.h"

namespace circlet {
namespace {

Planner planner_named(const std::string& kernels, const KernelSet& set) {
  require(kernels == "fast" || kernels == "reference", "the kernels must be fast or reference, not '{}'", kernels);
  return kernels == "fast" ? set.planner() : Planner();
}

}  // namespace

Option threads_option(std::int64_t& threads) {
  return {"threads", "N", "How many threads to use; by default, the cores that this process may use", &threads};
}

std::size_t checked_threads(std::int64_t threads) {
  require(threads >= 0, "the number of threads cannot be {}", threads);
  return static_cast<std::size_t>(threads);
}

Options RunSettings::options() {
  return {{"kernels", "fast|reference", "The tuned kernels (the default), or the plain ones", &kernels},
          threads_option(threads)};
}

Runner::Runner(Model model, const RunSettings& settings)
    : model_(std::move(model)),
      kernel_set_(settings.kernel_set),
      pool_(checked_threads(settings.threads)),
      session_(model_, kernel_set_->references(model_.dialect), planner_named(settings.kernels, *kernel_set_),
               {.parallel = &pool_}) {}

std::vector<NamedArray> Runner::call(const std::vector<NamedArray>& inputs, std::vector<std::string>& notes) {
  return name_outputs(model_, session_.call(bind_inputs(model_, inputs, notes)));
}

Options RunFiles::options() {
  return {{"sample", "N", "Which sample of a folder or an HDF5 file to run, counting from 0", &sample},
          {"raw", "", "Write bare bytes to OUTPUT0, OUTPUT1 and so on, as circle-interpreter does", &raw},
          {"dequantize", "", "Write quantized outputs as the floats that they stand for", &dequantize}};
}

std::vector<std::string> run_file(const std::string& model, const std::string& inputs, const std::string& output,
                                  const RunSettings& settings, const RunFiles& files) {
  Runner runner(load_model(model), settings);
  check_paths({.read = {model, inputs},
               .written = files.raw ? raw_files(output, runner.model().user_output_count()) : std::vector{output}});
  std::vector<std::string> notes;
  std::vector<Tensor> bound = runner.model().sample_inputs;
  if (!inputs.empty()) {
    bound = read_inputs(runner.model(), inputs, notes,
                        files.sample == -1 ? std::nullopt : std::optional(static_cast<std::size_t>(files.sample)));
  } else if (bound.size() != runner.model().user_input_count()) {
    throw Error(Error(ErrorKind::BadInput, "has no sample inputs", "Give some with --inputs.").in_file(model));
  }
  std::vector<Tensor> results = runner.session().call(bound);
  for (std::size_t i = 0; files.dequantize && i < results.size(); ++i) {
    const Value& value = runner.model().entry().value(runner.model().entry().outputs[i]);
    if (is_quantized(value)) results[i] = dequantize(results[i], *value.quantization);
  }
  if (files.raw) {
    write_raw_files(results, output);
  } else {
    OutputFile file(output);
    write_npz(name_outputs(runner.model(), results), file);
    file.commit();
  }
  return notes;
}

}  // namespace circlet

#include "commands/run.h"

#include "commands/inputs.h"
#include "commands/load.h"
#include "commands/paths.h"
#include "commands/signatures.h"
#include "runtime/core/error.h"
#include "runtime/ir/quantization.h"

namespace circlet {
namespace {

Planner planner_named(const std::string& kernels, const KernelSet& set) {
  require(kernels == "fast" || kernels == "reference", "the kernels must be fast or reference, not '{}'", kernels);
  return kernels == "fast" ? set.planner() : Planner();
}

std::vector<Tensor> one_sample(const Model& model, const std::string& inputs, const RunFiles& files,
                               std::vector<std::string>& notes) {
  if (!inputs.empty()) {
    return read_inputs(model, inputs, notes,
                       files.sample == -1 ? std::nullopt : std::optional(static_cast<std::size_t>(files.sample)));
  }
  if (model.sample_inputs.size() == model.user_input_count()) return model.sample_inputs;
  throw Error(Error(ErrorKind::BadInput, "has no sample inputs", "Give some with --inputs.").in_file(model.path));
}

// Along a new first axis. Results whose sizes differ on one axis, as a prompt's and a token's do, are joined along
// that.
Tensor joined(const std::vector<Tensor>& calls, const std::string& name) {
  std::optional<std::size_t> axis;
  for (const Tensor& call : calls) {
    require(call.rank() == calls[0].rank(), "the results of the calls for '{}' differ in rank", name);
    for (std::size_t i = 0; i < call.rank(); ++i) {
      if (call.shape()[i] == calls[0].shape()[i]) continue;
      require(axis.value_or(i) == i,
              "the results of the calls for '{}' differ on several axes, so no array can hold them", name);
      axis = i;
    }
  }
  const auto piece_of = [&](const Tensor& call) {
    Shape shape = call.shape();
    if (!axis) shape.insert(shape.begin(), 1);
    return call.reshaped(shape);
  };
  const std::size_t along = axis.value_or(0);
  Shape shape = piece_of(calls[0]).shape();
  shape[along] = 0;
  for (const Tensor& call : calls) shape[along] += piece_of(call).shape()[along];
  const Tensor all = Tensor::uninitialized(calls[0].dtype(), shape);
  std::int64_t offset = 0;
  for (const Tensor& call : calls) {
    const Tensor piece = piece_of(call);
    all.view(piece.shape(), all.strides(), offset).assign(piece);
    offset += piece.shape()[along] * all.strides()[along];
  }
  return all;
}

std::vector<Tensor> call_in_turn(Runner& runner, const std::string& inputs, const Progress& progress,
                                 std::vector<std::string>& notes) {
  const Model& model = runner.model();
  const InputSet samples(model, inputs);
  std::vector<std::vector<Tensor>> by_output(model.user_output_count());
  for (std::size_t call = 0; call < samples.names().size(); ++call) {
    if (progress) progress("running", call + 1, samples.names().size());
    const std::vector<Tensor> sample = samples.read(call, notes);
    try {
      const std::vector<Tensor> results = runner.session().call(sample);
      for (std::size_t i = 0; i < results.size(); ++i) by_output[i].push_back(results[i]);
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("call {}, {}: {}", call, samples.names()[call], error.what()));
    }
  }
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < by_output.size(); ++i) {
    results.push_back(joined(std::exchange(by_output[i], {}), model.entry().value(model.entry().outputs[i]).name));
  }
  return results;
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
          threads_option(threads),
          {"signature", "NAME", "The entry point to run; by default, the first", &signature}};
}

Runner::Runner(Model model, const RunSettings& settings)
    : model_(chosen_signature(std::move(model), settings.signature)),
      kernel_set_(settings.kernel_set),
      pool_(checked_threads(settings.threads)),
      session_(model_, kernel_set_->references(model_.dialect), planner_named(settings.kernels, *kernel_set_),
               {.parallel = &pool_}) {}

std::vector<NamedArray> Runner::call(const std::vector<NamedArray>& inputs, std::vector<std::string>& notes) {
  return name_outputs(model_, session_.call(bind_inputs(model_, inputs, notes)));
}

Options RunFiles::options() {
  return {{"sample", "N", "Which sample of a folder or an HDF5 file to run, counting from 0", &sample},
          {"sequence", "", "Run every sample in turn, carrying the state, and stack each output's results", &sequence},
          {"raw", "", "Write bare bytes to OUTPUT0, OUTPUT1 and so on, as circle-interpreter does", &raw},
          {"dequantize", "", "Write quantized outputs as the floats that they stand for", &dequantize}};
}

std::vector<std::string> run_file(const std::string& model, const std::string& inputs, const std::string& output,
                                  const RunSettings& settings, const RunFiles& files, const Progress& progress) {
  require(!files.sequence || (!inputs.empty() && files.sample == -1),
          "--sequence runs every sample of --inputs, so it needs those, and no --sample");
  Runner runner(load_model(model), settings);
  check_paths({.read = {model, inputs},
               .written = files.raw ? raw_files(output, runner.model().user_output_count()) : std::vector{output}});
  std::vector<std::string> notes;
  std::vector<Tensor> results = files.sequence
                                    ? call_in_turn(runner, inputs, progress, notes)
                                    : runner.session().call(one_sample(runner.model(), inputs, files, notes));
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

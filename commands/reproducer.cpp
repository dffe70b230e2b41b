#include "commands/reproducer.h"

#include <algorithm>
#include <filesystem>

#include "commands/load.h"
#include "runtime/core/error.h"
#include "runtime/io/arrays/arrays.h"
#include "runtime/io/arrays/data_set.h"
#include "runtime/io/pt2/redaction.h"
#include "runtime/io/zip_archive.h"
#include "verify/verify.h"

namespace circlet {
namespace {

constexpr std::string_view kInputs = "inputs.npz";
constexpr std::string_view kBareTensors[] = {"candidate.input", "candidate.expected", "candidate.actual"};

constexpr std::string_view kLaterFault = "fault-";

std::string path_in(const std::string& folder, std::string_view stem, std::string_view extension = {}) {
  return (std::filesystem::path(folder) / stem).concat(extension).string();
}

// The folders that an earlier reproducer has left for its second and later faults.
std::vector<std::string> later_faults(const std::string& folder) {
  std::vector<std::string> found;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    if (!entry.is_symlink() && entry.is_directory() && entry.path().filename().string().starts_with(kLaterFault))
      found.push_back(entry.path());
  }
  return found;
}

ModelFile saved(Model model, const std::vector<Tensor>& samples) {
  MemorySink sink;
  const DialectRow& row = row_of(model.dialect);
  row.write(std::move(model), samples, sink);
  const Bytes bytes = sink.take();
  return load_checked(bytes, "the reproducer");
}

bool fails_alike(const ModelFile& source, const ModelFile& candidate, const std::vector<Tensor>& inputs,
                 const verify::Finding& fault, const KernelSet& kernels, Parallel& parallel) {
  const auto subject = [&](const Model& model) {
    return verify::Subject{model, kernels.references(model.dialect), kernels.planner()};
  };
  const verify::Settings settings{.given = [&](const auto& use) { use({"inputs", inputs}); }, .parallel = &parallel};
  const verify::Report report = verify::verify(subject(source.model), subject(candidate.model), settings);
  return !report.equivalent() && !report.faults[0].source_nodes.empty() && !fault.source_nodes.empty() &&
         report.faults[0].source_nodes[0].node == fault.source_nodes[0].node;
}

// The file standing alone, and without the folders of the machine that it was made on.
void pass_on(const ModelFile& file, const std::vector<Tensor>& inputs, Sink& sink) {
  const DialectRow& row = row_of(file.model.dialect);
  if (row.data_files != nullptr) return row.write(file.model, inputs, sink);
  looks_like_zip(file.bytes) ? write_redacted_pt2(file.bytes, sink) : sink.write(file.bytes.data);
}

// The fault's segment as two files, if those fail in the same way.
std::optional<std::pair<ModelFile, ModelFile>> saved_cut(const verify::Finding& fault, const KernelSet& kernels,
                                                         Parallel& parallel) {
  if (fault.cut == nullptr) return std::nullopt;
  try {
    std::pair files(saved(fault.cut->source, fault.cut->inputs), saved(fault.cut->candidate, fault.cut->inputs));
    if (fails_alike(files.first, files.second, fault.cut->inputs, fault, kernels, parallel)) return files;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Interrupted) throw;  // any other says that the cut needs what a writer lacks
  }
  return std::nullopt;
}

// Files that take the place of an earlier reproducer's, all at once.
class ReproducerFolder {
 public:
  ReproducerFolder(std::string folder, const std::vector<Tensor>& inputs)
      : folder_(std::move(folder)), leftovers_(reproducer_paths(folder_)) {
    std::error_code problem;
    std::filesystem::create_directories(folder_, problem);
    in_file(folder_, [&] { require(!problem, "cannot be created: {}", problem.message()); });
    std::vector<NamedArray> arrays;
    for (std::size_t i = 0; i < inputs.size(); ++i) arrays.push_back({fmt::format("arr_{}", i), inputs[i]});
    write_npz(arrays, add(kInputs));
  }

  Sink& add(std::string_view stem, std::string_view ending = {}) {
    const std::string path = path_in(folder_, stem, ending);
    std::erase(leftovers_, path);
    if (!files_.empty()) files_.back().close();
    return files_.emplace_back(path);
  }
  void commit() { replace_together(files_, leftovers_); }

 private:
  std::string folder_;
  std::vector<std::string> leftovers_;
  std::deque<OutputFile> files_;
};

void write_files(const std::string& folder, const ModelFile& source, const ModelFile& candidate,
                 const std::vector<Tensor>& inputs) {
  ReproducerFolder files(folder, inputs);
  for (const auto& [role, file] : {std::pair("source", &source), std::pair("candidate", &candidate)})
    pass_on(*file, inputs, files.add(role, row_of(file->model.dialect).extension));
  files.commit();
}

// What the runtime's makers need: the file, and bare tensors. It is its own source, for `verify`.
void write_trial(const std::string& folder, const verify::DeviceTrial& trial, const CommandDevice& device) {
  const verify::DeviceJob& job = trial.job;
  const std::vector<Tensor> tensors[] = {inputs_in_files(job), outputs_in_files(job, job.expected),
                                         outputs_in_files(job, trial.answer.outputs)};
  ReproducerFolder files(folder, tensors[0]);
  for (const char* role : {"source", "candidate"}) device.write_model(job, files.add(role, ".circle"));
  for (std::size_t kind = 0; kind < std::size(kBareTensors); ++kind) {
    for (std::size_t i = 0; i < tensors[kind].size(); ++i)
      files.add(kBareTensors[kind], std::to_string(i)).write(tensors[kind][i].bytes());
  }
  files.commit();
}

}  // namespace

std::vector<std::string> reproducer_paths(const std::string& folder) {
  std::vector<std::string> paths{path_in(folder, kInputs)};
  for (const DialectRow& row : dialects()) {
    for (const char* side : {"source", "candidate"}) paths.push_back(path_in(folder, side, row.extension));
  }
  for (const std::string_view prefix : kBareTensors) {
    for (std::string& path : raw_files(path_in(folder, prefix), 0)) paths.push_back(std::move(path));
  }
  for (const std::string& later : later_faults(folder)) {
    for (std::string& path : reproducer_paths(later)) paths.push_back(std::move(path));
  }
  return paths;
}

void write_reproducer(const std::string& folder, const ModelFile& source, const ModelFile& candidate,
                      const verify::Settings& settings, const KernelSet& kernels, const CommandDevice* device,
                      verify::Report& report) {
  for (std::size_t i = 0; i < report.faults.size(); ++i) {
    const verify::Finding& fault = report.faults[i];
    const std::string own = i == 0 ? folder : path_in(folder, fmt::format("{}{}", kLaterFault, i + 1));
    if (fault.trial != nullptr) {
      write_trial(own, *fault.trial, *device);
    } else if (const auto cut = saved_cut(fault, kernels, *settings.parallel)) {
      write_files(own, cut->first, cut->second, fault.cut->inputs);
    } else if (i == 0) {
      report.warn(
          {"note", "this fault needs the whole models, so the reproducer holds those; verify it with the same flags"});
      write_files(own, source, candidate,
                  fault.inputs.empty() && !settings.given ? source.model.sample_inputs : fault.inputs);
    }
  }
  std::error_code not_empty;
  for (const std::string& later : later_faults(folder)) std::filesystem::remove(later, not_empty);
}

}  // namespace circlet

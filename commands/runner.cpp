#include "commands/runner.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "commands/supervised.h"
#include "runtime/core/error.h"
#include "runtime/io/circle/circle_file.h"
#include "runtime/io/circle/circle_writer.h"
#include "schema/circle_generated.h"

namespace circlet {
namespace {

namespace fs = std::filesystem;
using verify::DeviceAnswer;
using verify::DeviceJob;

bool is_kept(const DeviceJob& job, std::size_t State::*side, std::size_t position) {
  const std::vector<State>& states = job.model.states;
  return std::any_of(states.begin(), states.end(), [&](const State& state) { return state.*side == position; });
}

std::vector<Tensor> in_files(const DeviceJob& job, std::size_t State::*side, const std::vector<Tensor>& tensors) {
  std::vector<Tensor> passed;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!is_kept(job, side, i)) passed.push_back(tensors[i]);
  }
  return passed;
}

// A file for onert has none, and its cuts must not get them back.
bool outputs_have_signatures(const Bytes& file) {
  const wire::SubGraph& graph = *wire::GetModel(file.data.data())->subgraphs()->Get(0);
  return graph.outputs() != nullptr && std::any_of(graph.outputs()->begin(), graph.outputs()->end(), [&](auto id) {
           return VectorLength(graph.tensors()->Get(static_cast<std::uint32_t>(id))->shape_signature()) > 0;
         });
}

// It needs none of the staging of an OutputFile, which a thousand small files would feel.
class PlainFile final : public Sink {
 public:
  explicit PlainFile(std::string path) : path_(std::move(path)), stream_(path_, std::ios::binary) {}

  void write(std::span<const std::byte> bytes) override {
    stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush();
    if (!stream_) fail(ErrorKind::Limit, "{} cannot be written: {}", path_, std::strerror(errno));
  }

 private:
  std::string path_;
  std::ofstream stream_;
};

// Returns what is wrong with the files, if anything.
std::string read_outputs(const DeviceJob& job, const std::string& prefix, std::vector<Tensor>& outputs) {
  outputs = job.expected;
  for (std::size_t i = 0, number = 0; i < outputs.size(); ++i) {
    if (is_kept(job, &State::output, i)) continue;
    const std::string path = prefix + std::to_string(number++);
    const TensorType type = outputs[i].type();
    const std::size_t wanted = outputs[i].bytes().size();
    std::error_code absent;
    const std::uintmax_t size = fs::file_size(path, absent);
    if (absent) return fmt::format("writes no file for output {}", number - 1);
    if (size != wanted)
      return fmt::format("writes {} bytes for output {}, where {} has {}", size, number - 1, type.text(), wanted);
    if (size == 0) continue;
    const Bytes content = Bytes::read_file(path);
    outputs[i] = Tensor::borrow(type.dtype, type.shape, content.data, content.owner).clone();
  }
  return {};
}

std::string describe(const Ending& ending, double seconds) {
  if (ending.kind == Ending::Kind::TimedOut)
    return fmt::format("does not end within {:.3g} s, which --runner-timeout sets", seconds);
  if (ending.kind == Ending::Kind::Flooded) return "prints without end";
  if (WIFSIGNALED(ending.status))
    return fmt::format("crashes with signal {} ({})", WTERMSIG(ending.status), strsignal(WTERMSIG(ending.status)));
  return ending.status == 0 ? "" : fmt::format("fails with status {}", WEXITSTATUS(ending.status));
}

// The last lines, on one, and without the folder, whose name changes from run to run.
std::string quote(std::string printed, const std::string& folder) {
  constexpr std::size_t kMostLines = 2, kLongest = 300;
  for (std::size_t place = 0; (place = printed.find(folder + "/", place)) != std::string::npos;)
    printed.erase(place, folder.size() + 1);
  std::vector<std::string> lines;
  std::istringstream stream(printed);
  for (std::string line; std::getline(stream >> std::ws, line);) lines.push_back(line);
  std::string text;
  for (std::size_t i = lines.size() - std::min(lines.size(), kMostLines); i < lines.size(); ++i)
    text += (text.empty() ? "" : " / ") + lines[i];
  if (text.size() > kLongest) text = "..." + text.substr(text.size() - kLongest);
  return text.empty() ? "" : fmt::format(", saying \"{}\"", printable(text));
}

}  // namespace

std::vector<Tensor> inputs_in_files(const DeviceJob& job) { return in_files(job, &State::input, job.inputs); }

std::vector<Tensor> outputs_in_files(const DeviceJob& job, const std::vector<Tensor>& outputs) {
  return in_files(job, &State::output, outputs);
}

void require_program(const std::string& command) {
  const std::string program = split_words(command).at(0);
  const char* variable = std::getenv("PATH");
  const bool is_path = program.find('/') != std::string::npos;
  if (!is_path && variable == nullptr) return;
  std::istringstream folders(is_path ? ":" : std::string(variable) + ":");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((fs::path(folder) / program).c_str(), X_OK) == 0) return;
  }
  fail(ErrorKind::BadInput, "--runner: {} cannot be started: {}", program,
       is_path ? std::strerror(errno) : "it is not on the PATH");
}

CommandDevice::CommandDevice(const std::string& command, std::optional<double> seconds, const ModelFile& candidate,
                             bool is_only_graph)
    : words_(split_words(command)), seconds_(seconds), file_(candidate.bytes), is_only_graph_(is_only_graph) {}

std::string_view CommandDevice::extension(const DeviceJob& job) const {
  return takes_file(job) && file_.text().substr(4, 3) == "TFL" ? ".tflite" : ".circle";
}

void CommandDevice::write_model(const DeviceJob& job, Sink& sink) const {
  if (takes_file(job)) return sink.write(file_.data);
  Model model = job.model;
  // A runtime compiles every subgraph, so one that the cut does not call could fail it.
  model.graphs = circle_io::graphs_from(model.graphs, 0);
  for (const ValueId id : outputs_have_signatures(file_) ? std::vector<ValueId>() : model.entry().outputs)
    model.entry().value(id).type.shape = job.sizes[static_cast<std::size_t>(id)];
  write_circle(model, sink, {.present_sizes = job.sizes});
}

// Once a start has hung, the verdict stands, and the search for its cause need not wait so long each time.
double CommandDevice::time_limit(std::size_t bytes) const {
  constexpr double kSeconds = 60, kBytesInASecond = 1e6, kPatience = 5;
  const double for_size = std::floor(static_cast<double>(bytes) / kBytesInASecond);
  const double full = seconds_.value_or(kSeconds + for_size);
  if (!has_hung_) return full;
  if (!slowest_) return seconds_.value_or(kSeconds / 2);
  return std::min(full, std::ceil(kPatience * (1 + *slowest_)) + for_size);
}

DeviceAnswer CommandDevice::run(const DeviceJob& job) {
  const TemporaryFolder folder;
  const std::string model = fmt::format("{}/model{}", folder.path(), extension(job));
  const std::string input = folder.path() + "/input", output = folder.path() + "/output";
  PlainFile file(model);
  write_model(job, file);
  std::size_t bytes = fs::file_size(model), number = 0;
  for (const Tensor& tensor : inputs_in_files(job)) {
    PlainFile(input + std::to_string(number++)).write(tensor.bytes());
    bytes += tensor.bytes().size();
  }
  std::vector<std::string> words = words_;
  words.insert(words.end(), {model, input, output});

  const double limit = time_limit(bytes);
  const auto start = std::chrono::steady_clock::now();
  const Ending ending = run_supervised(words, limit, folder);
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  require(ending.kind != Ending::Kind::NotStarted, "--runner: {}", ending.last_words);
  DeviceAnswer answer{.trouble = describe(ending, limit), .hung = ending.kind == Ending::Kind::TimedOut};
  has_hung_ = has_hung_ || answer.hung;
  if (answer.ran()) answer.trouble = read_outputs(job, output, answer.outputs);
  if (answer.ran()) {
    slowest_ = std::max(slowest_.value_or(0), seconds);
  } else {
    answer.outputs.clear();
    answer.trouble += quote(ending.last_words, folder.path());
  }
  return answer;
}

}  // namespace circlet

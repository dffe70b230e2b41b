#pragma once

#include <circlet/array.h>
#include <circlet/kernels.h>

#include <string>
#include <utility>
#include <vector>

namespace circlet {
inline namespace v1 {

// The flags of the matching command, without their dashes: {{"seed", "3"}, {"nhwc-inputs", "true"}}.
using Flags = std::multimap<std::string, std::string>;

CIRCLET_EXPORT std::string library_version();

// Writes the Circle file for a .pt2 file, and returns what you should know about it.
CIRCLET_EXPORT std::vector<std::string> convert(const std::string& source, const std::string& output,
                                                const Flags& flags = {});

struct Port {
  std::string name;
  ElementType type;
  std::vector<std::int64_t> shape;  // -1 for a size that is known only at run time
};

// A loaded .pt2, .circle or .tflite file. One thread at a time may use it.
class CIRCLET_EXPORT Interpreter {
 public:
  explicit Interpreter(const std::string& model, const Flags& flags = {}, const Kernels& kernels = {});
  Interpreter(Interpreter&& other) noexcept;
  Interpreter& operator=(Interpreter&& other) noexcept;
  ~Interpreter();

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  // One sample from an .npz or any other data set that `circlet run` takes, in the order of inputs().
  std::vector<Array> read_inputs(const std::string& path) const;
  // Buffers that a call updates carry over to the next.
  std::vector<Array> run(const std::vector<Array>& inputs);

 private:
  struct Content;
  std::unique_ptr<Content> content_;
};

struct Verdict {
  bool equivalent = false;
  // The first divergence, if there is one.
  std::vector<std::string> source_nodes;
  std::string file;
  std::int64_t line = 0;
  std::string text, json;  // the whole report, as `circlet verify` prints and writes it
};

// With an empty `candidate`, checks Circlet's own conversion.
CIRCLET_EXPORT Verdict verify(const std::string& source, const std::string& candidate = {}, const Flags& flags = {},
                              const Kernels& kernels = {});

struct KernelTrial {
  Verdict verdict;
  std::size_t nodes = 0;                      // that your fast kernels ran
  double seconds = 0, reference_seconds = 0;  // of those nodes, in one run of the model
};

// Checks and times `kernels.fast` against the references, on one model. Takes the flags of `verify`. Throws if the
// model gives one of the kernels nothing to do.
CIRCLET_EXPORT KernelTrial try_kernels(const std::string& model, const Kernels& kernels, const Flags& flags = {});

}  // namespace v1
}  // namespace circlet

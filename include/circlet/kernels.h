#pragma once

#include <circlet/array.h>

#include <functional>
#include <map>
#include <string>

namespace circlet {
inline namespace v1 {

// One node with its operands. It and its arrays are valid only during the call.
class CIRCLET_EXPORT Operands {
 public:
  // The tensors, in the operator's order. An optional one of a Circle operator may be absent.
  std::size_t count() const;
  bool has(std::size_t position) const;
  Array operator[](std::size_t position) const;

  // A Circle option or an ATen argument, by its name in the schema. A bool is 0 or 1; an enumeration is text: "SAME".
  double number(const std::string& name) const;
  std::vector<std::int64_t> integers(const std::string& name) const;
  std::string text(const std::string& name) const;

  struct Content;  // the library's own
  explicit Operands(const Content& content) : content_(content) {}

 private:
  const Content& content_;
};

using KernelFunction = std::function<std::vector<Array>(const Operands&)>;

// Your own kernels, by operator: "SOFTMAX", "CUSTOM:name", "aten.softmax.int", "mylib.swish.default".
struct Kernels {
  // These run in place of Circlet's fast kernels, on operands of the declared types. `verify` checks each call
  // against the operator's reference.
  std::map<std::string, KernelFunction> fast;
  // These say what operators mean that Circlet does not know. Floating operands arrive as Float64.
  std::map<std::string, KernelFunction> references;
};

}  // namespace v1
}  // namespace circlet

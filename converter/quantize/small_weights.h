#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "converter/expression/builder.h"
#include "converter/quantize/layers.h"
#include "runtime/core/parallel.h"
#include "runtime/ir/targets.h"

namespace circlet {

struct WeightOptions {
  std::optional<Codes> codes;  // for the layers that no choice matches
  std::int64_t group = 32;     // weights that share a scale in Int4
  std::optional<Target> target;
};

// The slot of the constant weights of a convolution, FULLY_CONNECTED, or GATHER of rows, if it has such.
std::optional<std::size_t> weight_slot(const Graph& graph, const Node& node);

// Rounds the weights of layers that compute in float. It remembers its results, so weights that several layers,
// signatures or attempts share are rounded and held once.
class WeightRounder {
 public:
  WeightRounder(WeightOptions options, Parallel& parallel) : options_(options), parallel_(parallel) {}

  // Returns how many layers it has changed, and notes those that it had to leave.
  std::size_t round(Model& model, const std::vector<LayerChoice>& layers, std::vector<std::string>& notes);

 private:
  std::optional<std::string> obstacle(const Graph& graph, const Node& node, std::size_t slot, Codes codes) const;
  std::optional<Tensor> encoded(const Tensor& weights, const Node& node, Codes codes);
  void round(Model& model, const std::vector<LayerChoice>& layers);
  void round(converter::Builder& builder, NodeId id, const std::vector<LayerChoice>& layers);

  struct Rounded {
    Tensor source;  // keeps the key's address in use
    std::optional<Tensor> result;
  };

  WeightOptions options_;
  Parallel& parallel_;
  std::map<std::tuple<const void*, Shape, Codes, std::int64_t>, Rounded> rounded_;
  std::size_t changed_ = 0;
  std::map<std::string, std::map<std::string, std::size_t>> left_;  // by reason, then by operator
};

}  // namespace circlet

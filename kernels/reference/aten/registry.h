#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "kernels/reference/aten/arguments.h"

namespace circlet::aten {

// Gathers the kernels by name, and gives each signature, and its in-place twin, the one that fits best.
class Registry {
 public:
  using Body = std::function<Tensors(const Arguments&)>;

  // `names` are separated by spaces and leave out "aten.": "add" is every overload, "add.Scalar" only that one.
  void add(std::string_view names, Traits traits, Tensor (*body)(const Arguments&));
  void add(std::string_view names, Traits traits, Tensors (*body)(const Arguments&));
  void add_closure(std::string_view names, Traits traits, const Body& body);

  // While it lives, names are added within another namespace.
  class Scope {
   public:
    Scope(Registry& registry, std::string_view prefix) : registry_(registry) { registry.prefix_ = prefix; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { registry_.prefix_.clear(); }

   private:
    Registry& registry_;
  };

  const Body& body_for(std::string_view op) const;
  KernelTable table() const;

 private:
  struct Entry {
    Traits traits;
    Body body;
  };

  const Entry* entry_for(std::string_view op) const;

  std::map<std::string, Entry, std::less<>> entries_;
  std::string prefix_;
};

// What the node's operator computes, without regard to where its results must lie.
Tensors run_body(Call& call);

void add_activations(Registry& registry);
void add_arithmetic(Registry& registry);
void add_attention(Registry& registry);
void add_cached_attention(Registry& registry);
void add_calculus(Registry& registry);
void add_circle_custom(Registry& registry);
void add_complex(Registry& registry);
void add_control_flow(Registry& registry);
void add_convolutions(Registry& registry);
void add_detection(Registry& registry);
void add_distances(Registry& registry);
void add_einsum(Registry& registry);
void add_factories(Registry& registry);
void add_fourier(Registry& registry);
void add_gathers(Registry& registry);
void add_gradients(Registry& registry);
void add_grid_sampling(Registry& registry);
void add_linear_algebra(Registry& registry);
void add_logic(Registry& registry);
void add_losses(Registry& registry);
void add_microscaling(Registry& registry);
void add_normalization(Registry& registry);
void add_ordering(Registry& registry);
void add_padding(Registry& registry);
void add_pooling(Registry& registry);
void add_products(Registry& registry);
void add_quantization(Registry& registry);
void add_rearrangements(Registry& registry);
void add_recurrent(Registry& registry);
void add_reductions(Registry& registry);
void add_resampling(Registry& registry);
void add_scans(Registry& registry);
void add_scatters(Registry& registry);
void add_sizes(Registry& registry);
void add_special_functions(Registry& registry);
void add_unary(Registry& registry);
void add_views(Registry& registry);

}  // namespace circlet::aten

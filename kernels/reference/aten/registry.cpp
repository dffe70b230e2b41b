#include "kernels/reference/aten/registry.h"

#include <algorithm>
#include <numeric>

#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/aten/strided.h"
#include "runtime/ir/aten_complex.h"
#include "runtime/ir/aten_signature.h"

namespace circlet {
namespace aten {
namespace {

// A copy whose axes lie in memory in the order of `strides`.
Tensor laid_out(const Tensor& tensor, const Shape& strides) {
  Axes order(tensor.rank());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return strides[a] > strides[b]; });
  return permuted(permuted(tensor, order).clone(), inverse(order));
}

// Kernels may return any window on any storage. This makes each result alias exactly what it does in PyTorch.
Tensors with_right_storage(const Call& call, Tensors results) {
  const Node& node = call.node();
  for (std::size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
    Tensor& result = results[i];
    const AtenFacts& facts = call.output_value(i).aten;
    const bool follows_strides = facts.layout_matters && facts.strides.size() == result.rank();
    if (node.aliases) {
      if (result.shares_storage_with(call.input(*node.aliases))) continue;
      if (follows_strides && result.size() > 0) {
        fail(ErrorKind::Unsupported, "the model writes through a view that this tensor's layout does not allow");
      }
    }
    result = result.widened();
    const auto shared = [&](const Tensor& other) { return result.shares_storage_with(other); };
    if (follows_strides) {
      result = laid_out(result, facts.strides);
    } else if (!result.is_writable() || std::any_of(call.inputs().begin(), call.inputs().end(), shared) ||
               (node.outputs.size() < 8 && std::any_of(results.data(), &result, shared))) {
      result = result.clone();
    }
  }
  return results;
}

Tensors run_in_place(Call& call, const Registry::Body& body) {
  const Arguments arguments(call);
  Tensors results = body(arguments);
  if (call.node().writes.empty()) return with_right_storage(call, std::move(results));
  Tensor self = arguments.self();
  self.assign(converted(results.at(0), self.dtype()));
  return {self};
}

const Registry& all_kernels() {
  static const Registry all = [] {
    Registry registry;
    for (const auto add : {add_activations,
                           add_arithmetic,
                           add_attention,
                           add_cached_attention,
                           add_calculus,
                           add_circle_custom,
                           add_complex,
                           add_control_flow,
                           add_convolutions,
                           add_detection,
                           add_distances,
                           add_einsum,
                           add_factories,
                           add_fourier,
                           add_gathers,
                           add_gradients,
                           add_grid_sampling,
                           add_linear_algebra,
                           add_logic,
                           add_losses,
                           add_microscaling,
                           add_normalization,
                           add_ordering,
                           add_padding,
                           add_pooling,
                           add_products,
                           add_quantization,
                           add_rearrangements,
                           add_recurrent,
                           add_reductions,
                           add_resampling,
                           add_scans,
                           add_scatters,
                           add_sizes,
                           add_special_functions,
                           add_unary,
                           add_views}) {
      add(registry);
    }
    return registry;
  }();
  return all;
}

}  // namespace

void Registry::add_closure(std::string_view names, Traits traits, const Body& body) {
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(' '));
    entries_.insert_or_assign(prefix_ + std::string(name), Entry{traits, body});
    names.remove_prefix(std::min(names.size(), name.size() + 1));
  }
}

void Registry::add(std::string_view names, Traits traits, Tensor (*body)(const Arguments&)) {
  add_closure(names, traits, [body](const Arguments& arguments) { return Tensors{body(arguments)}; });
}

void Registry::add(std::string_view names, Traits traits, Tensors (*body)(const Arguments&)) {
  add_closure(names, traits, body);
}

const Registry::Entry* Registry::entry_for(std::string_view op) const {
  if (op.starts_with("aten.")) op.remove_prefix(5);
  auto found = entries_.find(op);
  if (found == entries_.end()) found = entries_.find(op.substr(0, op.rfind('.')));
  return found == entries_.end() ? nullptr : &found->second;
}

const Registry::Body& Registry::body_for(std::string_view op) const {
  const Entry* entry = entry_for(functional_twin(op).value_or(std::string(op)));
  if (entry == nullptr) fail(ErrorKind::Internal, "{} has no kernel", op);
  return entry->body;
}

KernelTable Registry::table() const {
  KernelTable table;
  const auto add_row = [&](const std::string& op) {
    const Entry* entry = entry_for(functional_twin(op).value_or(op));
    if (entry == nullptr) return;
    const auto run = [body = entry->body](Call& call) { return with_right_storage(call, body(Arguments(call))); };
    table.add(op, {entry->traits, run});
    if (!(op.starts_with("aten.") || is_complex_operator(op)) || functional_twin(op)) return;
    table.add(in_place_twin(op),
              {entry->traits, [body = entry->body](Call& call) { return run_in_place(call, body); }});
  };
  for (const std::string& op : aten_signature_rows()) {
    add_row(op);
    if (op.starts_with("aten.")) add_row(complex_operator(op));
  }
  return table;
}

Tensors run_body(Call& call) { return all_kernels().body_for(call.node().op)(Arguments(call)); }

}  // namespace aten

const KernelTable& aten_reference() {
  static const KernelTable table = aten::all_kernels().table();
  return table;
}

}  // namespace circlet

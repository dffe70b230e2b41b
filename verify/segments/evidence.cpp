#include "verify/segments/evidence.h"

#include <algorithm>
#include <cmath>

#include "verify/probe/probe.h"

namespace circlet::verify {
namespace {

// What all of a segment's operators have in common.
struct Kinds {
  bool moves = true, elementwise = true, affine = true;
  int products = 0;  // of two operands that both hold data
};

int count_data(const Side& side, const Node& node) {
  return static_cast<int>(std::count_if(node.inputs.begin(), node.inputs.end(),
                                        [&](ValueId id) { return id != kNoValue && side.holds_data(id); }));
}

// Whether a product of powers has the power one in each operand that holds data: it then doubles with each.
bool has_first_powers(const Side& side, std::size_t position) {
  const Node& node = side.node(position);
  if (!node.writes.empty() && node.inputs.size() > 2) return false;
  const auto at = [&](std::optional<ValueId> doubled) {
    std::vector<Tensor> operands;
    for (const ValueId id : node.inputs) {
      const Value* value = id != kNoValue ? &side.graph().value(id) : nullptr;
      const bool is_scalar = value != nullptr && value->constant.size() == 1;
      operands.push_back(value == nullptr ? Tensor()
                         : is_scalar      ? value->constant.clone()
                                          : Tensor::full(value->type.dtype, Shape(value->type.shape.size(), 1),
                                                         Scalar::integer(id == doubled ? 2 : 1)));
    }
    Call call(side.graph(), node, std::move(operands));
    return side.kernels().at(node.op).run(call).at(0).real(0);
  };
  try {
    return std::all_of(node.inputs.begin(), node.inputs.end(),
                       [&](ValueId id) { return id == kNoValue || !side.holds_data(id) || at(id) == 2 * at({}); });
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
    return false;
  }
}

std::int64_t table_rows(const Side& side, std::size_t position) {
  const Node& node = side.node(position);
  const auto is_index = [&](ValueId id) {
    return id != kNoValue && side.holds_data(id) && is_integer(side.graph().value(id).type.dtype);
  };
  const Form form = side.form(position);
  if ((form != Form::Moves && form != Form::Other) || node.inputs.size() < 2 || node.inputs[0] == kNoValue ||
      side.flow().varies(node.inputs[0]) || std::none_of(node.inputs.begin() + 1, node.inputs.end(), is_index))
    return 0;
  const Shape& shape = side.graph().value(node.inputs[0]).type.shape;
  return shape.empty() ? 0 : *std::max_element(shape.begin(), shape.end());
}

void add_kinds(const Side& side, const Cut& cut, Kinds& kinds, Segment& segment, bool is_source) {
  kinds.products = 0;
  for (const std::size_t position : cut.nodes) {
    if (!side.reads_data(position)) continue;
    const Node& node = side.node(position);
    const Form form = side.form(position);
    const std::int64_t rows = table_rows(side, position);
    segment.table_rows = std::max(segment.table_rows, rows);
    if (is_source) segment.is_thin = segment.is_thin && !side.is_heavy(position) && rows == 0;
    const bool copies = form == Form::ReadsShape || (form == Form::Casts && !node.outputs.empty() &&
                                                     is_floating(side.graph().value(node.outputs[0]).type.dtype));
    if (is_source && !is_elementwise(form) && !copies) segment.is_pointwise = false;
    if (side.only_moves(position) || copies) continue;
    kinds.moves = false;
    kinds.elementwise = kinds.elementwise && is_elementwise(form);
    const bool is_product = form == Form::Multiplies || (form == Form::Power && has_first_powers(side, position));
    if (is_product && count_data(side, node) > 1) ++kinds.products;
    kinds.affine = kinds.affine && (is_product || form == Form::Additive || form == Form::Scales ||
                                    form == Form::Linear || form == Form::Totals);
  }
  kinds.affine = kinds.affine && kinds.products <= (segment.data_entries().size() > 1 ? 1 : 0);
}

}  // namespace

void classify(const Graphs& graphs, Segment& segment) {
  Kinds kinds;
  add_kinds(graphs.source, segment.source.cut, kinds, segment, true);
  add_kinds(graphs.candidate, segment.candidate.cut, kinds, segment, false);
  segment.evidence = kinds.moves         ? Evidence::Exact
                     : kinds.elementwise ? Evidence::Swept
                     : kinds.affine      ? Evidence::Linear
                                         : Evidence::Sampled;
}

void collect_constants(const Side& side, const Cut& cut, std::set<double>& numbers) {
  constexpr std::int64_t kMostOfOne = 32;
  const auto add = [&](double number) {
    if (std::isfinite(number)) numbers.insert(number);
  };
  for (const std::size_t position : cut.nodes) {
    const Node& node = side.node(position);
    if (side.is_heavy(position) || (side.only_moves(position) && side.varies(position))) continue;
    for (const auto& entry : node.attributes) {
      if (entry.second.is<double>() || entry.second.is<std::int64_t>()) add(entry.second.real());
    }
    const bool compares = side.numerics(position) == Numerics::Steps || side.numerics(position) == Numerics::Exact;
    for (const ValueId id : node.inputs) {
      const Tensor& constant = id != kNoValue ? side.graph().value(id).constant : Tensor();
      const std::int64_t count = constant.size() <= 4 || compares ? std::min(constant.size(), kMostOfOne) : 0;
      for (std::int64_t i = 0; i < count; ++i) add(constant.real(i));
    }
  }
}

}  // namespace circlet::verify

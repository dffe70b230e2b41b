#include "verify/match/source_prints.h"

#include "verify/part.h"
#include "verify/probe/probe.h"

namespace circlet::verify {

Stepper::Stepper(const Side& side, const std::vector<Tensor>& inputs, bool never_fails)
    : side_(side), never_fails_(never_fails), execution_(side.start(inputs, this)) {}

std::size_t Stepper::advance(const Stepper* same) {
  same_ = same;
  skips_ = false;
  try {
    execution_.advance();
  } catch (const Error& error) {
    const bool never_ends = error.kind() == ErrorKind::Limit && side_.form(position_) == Form::Loops;
    if ((!is_models_failure(error) && !never_ends) || (!never_fails_ && !side_.home(position_).is_inner)) throw;
    skips_ = true;
    execution_.advance();
  }
  return position_++;
}

std::optional<std::vector<Tensor>> Stepper::before_node(const Graph& graph, const Node& node, const Kernel&,
                                                        std::vector<Tensor>&) {
  if (skips_) return unknown_results(graph, node);
  const auto is_written = [&](ValueId id) { return side_.flow().last_writer(id).has_value(); };
  if (same_ == nullptr || !node.writes.empty() || std::any_of(node.outputs.begin(), node.outputs.end(), is_written) ||
      &graph != &side_.graph())
    return std::nullopt;
  std::vector<Tensor> results;
  for (const ValueId id : node.outputs) results.push_back(same_->execution_.value(id));
  return results;
}

bool can_be_paired(const Side& side, ValueId id) {
  const Value& value = side.graph().value(id);
  if (!side.flow().varies(id) || value.aten.is_number || side.is_shaped_by_data(id)) return false;
  if (!value.aten.layout_matters) return true;
  // An entry is a plain tensor of its own, so it cannot stand for one whose place in memory is read.
  const Node& maker = side.node(side.flow().producer(id).value());
  const bool is_plain = !is_static(value.type.shape) || value.aten.strides.size() != value.type.shape.size() ||
                        without_ones(value.type.shape).size() < 2 ||
                        value.aten.strides == row_major_strides(value.type.shape);
  return is_plain && (!maker.aliases || !maker.writes.empty());
}

bool is_half(const Side& side, ValueId id) {
  const DType dtype = side.graph().value(id).type.dtype;
  return is_floating(dtype) && byte_width(dtype) == 2;
}

Sought::Sought(const Tensor& real) : values(real.cast(DType::Float64)), moments(Moments::of(values.values<double>())) {}

SourcePrints::SourcePrints(const Side& source, std::vector<Tensor> inputs)
    : source_(source), inputs_(std::move(inputs)), prints_(source.graph().values.size()), is_released_(prints_.size()) {
  try {
    Stepper run(source, inputs_, false);
    while (!run.done()) {
      for (const ValueId id : source.node(run.advance()).outputs) {
        if (!can_be_paired(source, id) || run.execution().value(id).size() == 0) continue;
        const Fingerprint& made = prints_[index(id)].emplace(run.read(id));
        has_halves_ = has_halves_ || is_half(source, id);
        by_magnitude_[element_count(made.shape())].emplace(made.moments().magnitude, id);
      }
    }
    outputs_ = source.finish(run.execution());
  } catch (const Error& error) {
    if (is_models_failure(error) || error.kind() == ErrorKind::Limit) throw SourceFailure(error);
    throw;
  }
}

// A rearrangement in some odd layout is no partner: it may be the very transposition that went wrong.
const std::vector<Layout>& SourcePrints::layouts_of(ValueId id) {
  const Shape& shape = print(id)->shape();
  const bool rearranges = source_.arranged_from(id) != id;
  std::vector<Layout>& layouts = layouts_[{shape, rearranges}];
  if (layouts.empty()) {
    layouts = Layout::all_of(shape);
    std::erase_if(layouts,
                  [&](const Layout& one) { return rearranges && !one.keeps_order() && !one.is_channels_last(shape); });
  }
  return layouts;
}

std::optional<Resemblance> SourcePrints::compare(ValueId id, const Sought& sought, double furthest) {
  if (print(id) == nullptr || element_count(print(id)->shape()) != sought.values.size()) return std::nullopt;
  return print(id)->compare(sought.values.values<double>(), sought.moments, layouts_of(id), furthest);
}

std::vector<Reachable> SourcePrints::nearest(const Sought& sought) const {
  constexpr int kEachSide = 8;
  const std::multimap<double, ValueId>& sorted = by_magnitude_.at(sought.values.size());
  auto first = sorted.lower_bound(sought.moments.magnitude), last = first;
  for (int i = 0; i < kEachSide && first != sorted.begin(); ++i) --first;
  for (int i = 0; i < kEachSide && last != sorted.end(); ++i) ++last;
  std::vector<Reachable> found;
  for (; first != last; ++first) found.push_back({first->second, 0});
  std::sort(found.begin(), found.end(), [&](const Reachable& a, const Reachable& b) {
    return source_.flow().producer(a.value) < source_.flow().producer(b.value);
  });
  return found;
}

Tensor SourcePrints::tensor(ValueId id) {
  if (is_released_[index(id)]) return {};
  if (!second_run_) second_run_.emplace(source_, inputs_, false);
  while (!kept_.contains(id) && !second_run_->done()) {
    for (const ValueId made : source_.node(second_run_->advance()).outputs) {
      if (print(made) == nullptr || is_released_[index(made)]) continue;
      const bool may_change = source_.flow().last_writer(made).has_value();
      kept_[made] = may_change ? second_run_->read(made) : second_run_->execution().value(made);
    }
  }
  const Tensor& kept = kept_.at(id);
  return is_floating(kept.dtype()) ? kept.widened() : source_.read(id, kept);
}

void SourcePrints::release(ValueId id) {
  for (std::vector<ValueId> open = {id}; !open.empty();) {
    const ValueId next = open.back();
    open.pop_back();
    if (is_released_[index(next)]) continue;
    is_released_[index(next)] = true;
    kept_.erase(next);
    if (const auto maker = source_.flow().producer(next))
      open.insert(open.end(), source_.flow().sources(*maker).begin(), source_.flow().sources(*maker).end());
    // Its rearrangements will not be asked for either.
    for (const std::size_t reader : source_.flow().readers(next)) {
      if (source_.rearranges(reader) && source_.arranged_from(next) == source_.arranged_from(id))
        open.push_back(source_.node(reader).outputs[0]);
    }
  }
}

}  // namespace circlet::verify

#include <algorithm>

#include "kernels/fast/elementwise.h"
#include "kernels/fast/ranking.h"
#include "kernels/fast/statistics.h"
#include "kernels/plan/launches.h"
#include "kernels/plan/translation.h"

namespace circlet::plan {
namespace {

fast::Element element_of(const StepBuilder& step, std::size_t slot) {
  return mask_element(step.program().dtype(step.operation().operands[slot]))
      .value_or(fast::Element::kFloat32);  // widened
}

}  // namespace

void add_launches(const Map&, StepBuilder& step) {
  const Finish finish = step.operation().finish;
  const std::int64_t count = step.result_size();
  const Address out = step.result().start();
  Address in = step.dense_operand(0);
  if (finish.clamps()) {
    step.launch([=](const Frame& f) { fast::clamp(finish.clamp, f.at(in), f.at(out), count, f.parallel); });
    in = out;
  }
  if (finish.function != fast::Unary::kIdentity || !finish.clamps()) {
    step.launch([=](const Frame& f) { fast::map(finish.function, f.at(in), f.at(out), count, f.parallel); });
  }
  const bool gelu = finish.function == fast::Unary::kGelu || finish.function == fast::Unary::kGeluTanh;
  step.describe(gelu ? "gelu" : "map", static_cast<double>(count));
}

void add_launches(const Combine& combine, StepBuilder& step) {
  Array sides[2] = {step.operand(0), step.operand(1)};
  const Array result = step.result();
  for (Array& side : sides) {
    // A transposing copy is quicker than reading one element from each cache line.
    if (!side.layout.shape.empty() && !side.layout.has_dense_rows() && side.layout.strides.back() != 0)
      side = step.dense(side);
    side.layout = side.layout.broadcast(result.layout.shape);
  }
  const fast::Combine kernel(combine.operation, result.layout.shape, sides[0].layout.strides, sides[1].layout.strides,
                             result.layout.strides, step.operation().finish.clamp);
  step.launch([kernel, left = sides[0].start(), right = sides[1].start(), out = result.start()](const Frame& f) {
    kernel.run(f.at(left), f.at(right), f.at(out), f.parallel);
  });
  step.describe("binary", static_cast<double>(step.result_size()));
}

void add_launches(const CombineWhole& combine, StepBuilder& step) {
  step.launch([combine, element = element_of(step, 0), left = step.spread_operand(0), right = step.spread_operand(1),
               out = step.result().start(), count = step.result_size()](const Frame& f) {
    fast::combine_whole(combine.operation, element, f.at<std::byte>(left), f.at<std::byte>(right), f.at<std::byte>(out),
                        count);
  });
  step.describe("whole_binary", static_cast<double>(step.result_size()));
}

void add_launches(const Power&, StepBuilder& step) {
  step.launch(
      [bases = step.spread_operand(0), exponents = step.spread_operand(1), out = step.result().start(),
       count = step.result_size()](const Frame& f) { fast::power(f.at(bases), f.at(exponents), f.at(out), count); });
  step.describe("power", static_cast<double>(step.result_size()));
}

void add_launches(const Convert&, StepBuilder& step) {
  step.describe("cast");
  if (const auto half = half_of(step.operation().type.dtype)) return step.narrow(*half, step.operand(0), step.result());
  const auto half = half_of(step.program().dtype(step.operation().operands[0]));
  if (half && !step.operation().widens) return step.widen(*half, step.operand(0), step.result());
  step.launch([from = element_of(step, 0), to = *mask_element(step.operation().type.dtype), in = step.dense_operand(0),
               out = step.result().start(), count = step.result_size()](const Frame& f) {
    fast::convert(from, f.at<std::byte>(in), to, f.at<std::byte>(out), count);
  });
}

void add_launches(const Compare& compare, StepBuilder& step) {
  step.launch([compare, element = element_of(step, 0), left = step.spread_operand(0), right = step.spread_operand(1),
               out = step.result().start(), count = step.result_size()](const Frame& f) {
    fast::compare(compare.predicate, element, f.at<std::byte>(left), f.at<std::byte>(right), f.at<bool>(out), count);
  });
  step.describe("compare");
}

void add_launches(const Select&, StepBuilder& step) {
  step.launch([element = element_of(step, 1), condition = step.spread_operand(0), chosen = step.spread_operand(1),
               otherwise = step.spread_operand(2), out = step.result().start(),
               count = step.result_size()](const Frame& f) {
    fast::select(f.at<bool>(condition), element, f.at<std::byte>(chosen), f.at<std::byte>(otherwise),
                 f.at<std::byte>(out), count);
  });
  step.describe("select");
}

void add_launches(const Reduce& reduce, StepBuilder& step) {
  Array operand = step.operand(0);
  const Shape shape = operand.layout.shape;
  const fast::Element element = *mask_element(step.operation().type.dtype);
  const std::int64_t count = element_count(shape) / step.result_size();
  const auto& reduced = reduce.reduced;
  const auto first = static_cast<std::size_t>(std::find(reduced.begin(), reduced.end(), true) - reduced.begin());
  const auto end = static_cast<std::size_t>(reduced.rend() - std::find(reduced.rbegin(), reduced.rend(), true));
  std::int64_t inner = product(shape, end, shape.size());
  if (product(shape, first, end) != count || element != fast::Element::kFloat32) {
    // The reduced axes are brought together, at the end.
    Shape order = identity_order(shape.size());
    std::stable_partition(order.begin(), order.end(),
                          [&](std::int64_t axis) { return !reduced[static_cast<std::size_t>(axis)]; });
    operand.layout = operand.layout.permuted(order);
    inner = 1;
  }
  step.launch([=, reduction = reduce.reduction, in = step.dense(operand).start(), out = step.result().start(),
               outer = step.result_size() / inner](const Frame& f) {
    if (element == fast::Element::kInt32 || element == fast::Element::kInt64)
      return fast::reduce_whole(reduction, element, f.at<std::byte>(in), outer, count, f.at<std::byte>(out));
    if (element == fast::Element::kBool)
      return fast::reduce_flags(reduction == fast::Reduction::kMinimum, f.at<bool>(in), outer, count, f.at<bool>(out));
    fast::reduce(reduction, f.at(in), outer, count, inner, f.at(out), f.parallel);
  });
  step.describe("reduce", static_cast<double>(element_count(shape)));
}

void add_launches(const TopK&, StepBuilder& step) {
  const std::int64_t k = step.operation().type.shape.back(), rows = step.result_size() / k;
  step.launch([=, count = step.program().size(step.operation().operands[0]) / rows, in = step.dense_operand(0),
               values = step.result().start(), places = step.further_result(0)](const Frame& f) {
    fast::top_k(f.at(in), rows, count, k, f.at(values), f.at<std::int32_t>(places), f.scratch, f.parallel);
  });
  step.describe("top_k");
}

void add_launches(const Softmax& softmax, StepBuilder& step) {
  const std::int64_t count = step.operation().type.shape.back();
  step.launch([=, in = step.dense_operand(0), out = step.result().start(), rows = step.result_size() / count](
                  const Frame& f) { fast::softmax(f.at(in), softmax.scale, f.at(out), rows, count, f.parallel); });
  step.describe("softmax", 5.0 * static_cast<double>(step.result_size()));
}

void add_launches(const Normalize& normalize, StepBuilder& step) {
  using Kind = Normalize::Kind;
  std::array<Address, 5> at;
  for (std::size_t slot = 0; slot < step.operation().operands.size(); ++slot) at[slot] = step.dense_operand(slot);
  const Finish finish = step.operation().finish;
  const std::int64_t width = normalize.parameters;
  const std::int64_t rest = step.result_size() / width;
  const bool by_rows =
      normalize.kind == Kind::kLayer || normalize.kind == Kind::kRootMeanSquare || normalize.kind == Kind::kLength;
  const std::int64_t batches = by_rows ? 1 : step.operation().type.shape[0];
  step.launch([=, out = step.result().start()](const Frame& f) {
    const fast::Normalization norm{normalize.epsilon, f.at(at[1]), f.at(at[2]), finish.clamp, finish.function};
    const float* in = f.at(at[0]);
    switch (normalize.kind) {
      case Kind::kLayer:
        return norm.layer(in, f.at(out), rest, width, f.parallel);
      case Kind::kRootMeanSquare:
        return norm.root_mean_square(in, f.at(out), rest, width, f.parallel);
      case Kind::kLength:
        return norm.unit_length(in, f.at(out), rest, width, f.parallel);
      case Kind::kInstancePlanar:
        return norm.instance_planar(in, f.at(out), batches, width, rest / batches, f.parallel);
      case Kind::kInstanceInterleaved:
        return norm.instance_interleaved(in, f.at(out), batches, rest / batches, width, f.scratch, f.parallel);
      case Kind::kBatch:
        return norm.batch_planar(in, f.at(at[3]), f.at(at[4]), f.at(out), batches, width, rest / batches, f.parallel);
    }
  });
  constexpr const char* kNames[] = {"layer_norm",    "rms_norm",   "instance_norm",
                                    "instance_norm", "batch_norm", "l2_norm"};
  step.describe(kNames[static_cast<int>(normalize.kind)], 7.0 * static_cast<double>(step.result_size()));
}

}  // namespace circlet::plan

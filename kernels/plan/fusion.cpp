#include "kernels/plan/fusion.h"

#include <algorithm>
#include <cmath>

#include "kernels/plan/layout.h"
#include "kernels/plan/uses.h"

namespace circlet::plan {
namespace {

using fast::Binary;
using fast::Unary;

// Keeps the cost of one step's bookkeeping bounded, whatever the graph.
constexpr std::size_t kLargestGroup = 24;

// Each rule looks at one operation, and rewrites the group that it finds around it.
class Fuser {
 public:
  explicit Fuser(Program& program) : program_(program), uses_(program) {}

  // MAXIMUM or MINIMUM with a constant is a clamp.
  void clamp(Operation& last) {
    const bool lower = is(&last, Binary::kMaximum);
    if (!lower && !is(&last, Binary::kMinimum)) return;
    const auto limit = program_.scalar(last.operands[1]);
    if (!limit || std::isnan(*limit) || !keeps_shape(last, last.operands[0])) return;
    (lower ? last.finish.clamp.low : last.finish.clamp.high) = *limit;
    last.work = Map{};
    last.operands.pop_back();
  }

  // x * logistic(x)
  void silu(Operation& last) {
    if (!is(&last, Binary::kMultiply)) return;
    for (const std::size_t side : {0U, 1U}) {
      const ValueId x = last.operands[side];
      Operation* gate = private_source(last, last.operands[1 - side]);
      if (!is(gate, Unary::kLogistic) || gate->operands[0] != x) continue;
      return replace(last, Map{}, {x}, {gate}, {.function = Unary::kSilu});
    }
  }

  // d * rsqrt(mean(d * d) + epsilon) over the last axes, where d is x, or x - mean(x).
  void normalization(Operation& last) {
    if (!is(&last, Binary::kMultiply)) return;
    const ValueId d = last.operands[0];
    Operation* root = private_source(last, last.operands[1]);
    Operation* shifted = is(root, Unary::kRsqrt) ? private_source(last, root->operands[0]) : nullptr;
    Operation* variance = is(shifted, Binary::kAdd) ? private_source(last, shifted->operands[0]) : nullptr;
    const std::int64_t count = averaged_per_row(variance);
    if (count == 0 || !keeps_shape(last, d) || !keeps_shape(*shifted, shifted->operands[0])) return;
    const auto epsilon = program_.scalar(shifted->operands[1]);
    Operation* squares = private_source(last, variance->operands[0]);
    if (!epsilon || !(*epsilon >= 0) || !(is(squares, Binary::kMultiply) || is(squares, Unary::kSquare)) ||
        squares->operands.front() != d || squares->operands.back() != d) {
      return;
    }
    Operation* centred = private_source(last, d, squares->operands.size() + 1);
    Operation* mean = is(centred, Binary::kSubtract) ? private_source(last, centred->operands[1]) : nullptr;
    if (averaged_per_row(mean) == count && mean->operands[0] == centred->operands[0]) {
      replace(last, Normalize{Normalize::Kind::kLayer, *epsilon, count}, {mean->operands[0], kNoValue, kNoValue},
              {mean, centred, squares, variance, shifted, root});
    } else {
      replace(last, Normalize{Normalize::Kind::kRootMeanSquare, *epsilon, count}, {d, kNoValue, kNoValue},
              {squares, variance, shifted, root});
    }
  }

  // softmax(query * key * scale + mask) * value
  void attention(Operation& last) {
    const auto* mixture = last.as<MatrixProduct>();
    if (mixture == nullptr || mixture->transpose_left || mixture->transpose_right) return;
    std::vector<Operation*> group{private_source(last, last.operands[0])};
    if (group.back() == nullptr || group.back()->as<Softmax>() == nullptr) return;
    const auto step_back = [&] { return group.emplace_back(private_source(last, group.back()->operands[0])); };
    const auto is_stage = [&](Binary operation) {
      return is(group.back(), operation) && keeps_shape(*group.back(), group.back()->operands[0]);
    };
    step_back();
    ValueId mask = kNoValue;
    float scale = 1;
    if (is_stage(Binary::kAdd)) {
      mask = group.back()->operands[1];
      step_back();
    }
    if (is_stage(Binary::kMultiply) && program_.scalar(group.back()->operands[1])) {
      scale = *program_.scalar(group.back()->operands[1]);
      step_back();
    }
    const auto* scores = group.back() != nullptr ? group.back()->as<MatrixProduct>() : nullptr;
    if (scores == nullptr || scores->transpose_left) return;
    replace(last, Attention{scale, scores->transpose_right, false},
            {group.back()->operands[0], group.back()->operands[1], last.operands[1], mask}, group);
  }

  // A pad of the rows and columns before a window becomes the window's own padding.
  void padding(Operation& last) {
    const auto [window, element] = padded_window(last);
    Operation* source = window != nullptr ? private_source(last, last.operands[0]) : nullptr;
    if (source == nullptr || source->as<Pad>() == nullptr) return;
    const Shape& image = program_.shape(source->operands[0]);
    const Tensor& given = program_.facts(source->operands[1]).content;
    if (!given.defined() || given.real(0) != element || image.size() != 4 || image[0] != window->batches ||
        image[3] != window->channels ||
        program_.shape(source->result) != Shape{image[0], window->rows.input, window->columns.input, image[3]}) {
      return;
    }
    if (auto* pool = last.as<Pool>(); pool != nullptr && pool->pooling != fast::Pooling::kMaximum) {
      if (is_padded(window->rows) || is_padded(window->columns)) return;
      pool->pooling = fast::Pooling::kMeanWithZeros;
    }
    window->rows.input = image[1];
    window->rows.before += source->as<Pad>()->before[1];
    window->columns.input = image[2];
    window->columns.before += source->as<Pad>()->before[2];
    last.operands[0] = source->operands[0];
    absorb(last, *source);
  }

  // Takes over the operation that alone reads the result, if its kernel can do that work on the way out.
  void epilogue(Operation& first) {
    if (first.result == kNoValue || first.nodes.size() >= kLargestGroup || first.as<View>() != nullptr) return;
    const std::vector<std::size_t>& readers = uses_.readers(first.result);
    if (readers.size() != 1 || readers[0] == Uses::kNone) return;
    Operation& next = program_.operations[readers[0]];
    if (next.epoch != first.epoch || !(takes_view(first, next) || takes_map(first, next) || takes_operand(first, next)))
      return;
    first.result = next.result;
    std::swap(first, next);
    absorb(next, first);
  }

 private:
  static bool is(const Operation* operation, Binary kind) {
    const Combine* combine = operation != nullptr ? operation->as<Combine>() : nullptr;
    return combine != nullptr && combine->operation == kind && operation->finish.is_empty();
  }

  static bool is(const Operation* operation, Unary kind) {
    return operation != nullptr && operation->as<Map>() != nullptr && operation->finish.function == kind &&
           !operation->finish.clamps();
  }

  // The window of an operation on NHWC images, and the element that its own padding stands for.
  static std::pair<fast::Window*, double> padded_window(Operation& operation) {
    if (auto* convolve = operation.as<Convolve>(); convolve != nullptr && !convolve->planar)
      return {&convolve->window, 0};
    if (auto* pool = operation.as<Pool>(); pool != nullptr && !pool->planar) {
      return {&pool->window, pool->pooling == fast::Pooling::kMaximum ? -fast::kInfinity : 0};
    }
    if (auto* convolve = operation.as<IntegerConvolve>())
      return {&convolve->layer.window, convolve->layer.in.zero_point};
    if (auto* pool = operation.as<IntegerMaxPool>()) return {&pool->window, pool->stored.low};
    return {nullptr, 0};
  }

  static bool is_padded(const fast::WindowAxis& axis) {
    return axis.before > 0 || (axis.output - 1) * axis.stride + axis.size > axis.input;
  }

  bool keeps_shape(const Operation& operation, ValueId operand) const {
    return operation.type.shape == program_.shape(operand);
  }

  // The operation that makes a value which is read just `reads` times, all within the group that ends at `last`.
  Operation* private_source(const Operation& last, ValueId id, std::size_t reads = 1) {
    if (uses_.producer(id) == Uses::kNone || uses_.readers(id).size() != reads) return nullptr;
    Operation& source = program_.operations[uses_.producer(id)];
    return source.epoch == last.epoch && source.result == id ? &source : nullptr;
  }

  // How many elements a mean over the last axes, which it keeps, takes for each result. Otherwise 0.
  std::int64_t averaged_per_row(const Operation* operation) const {
    const Reduce* reduce = operation != nullptr ? operation->as<Reduce>() : nullptr;
    if (reduce == nullptr || reduce->reduction != fast::Reduction::kMean ||
        operation->type.shape.size() != reduce->reduced.size() ||
        !std::is_sorted(reduce->reduced.begin(), reduce->reduced.end())) {
      return 0;
    }
    return program_.size(operation->operands[0]) / program_.size(operation->result);
  }

  static void absorb(Operation& into, Operation& other) {
    into.nodes.insert(into.nodes.end(), other.nodes.begin(), other.nodes.end());
    other = {Absorbed{}};
  }

  static void replace(Operation& last, Operation::Work work, std::vector<ValueId> operands,
                      const std::vector<Operation*>& group, Finish finish = {}) {
    last.work = std::move(work);
    last.operands = std::move(operands);
    last.finish = finish;
    for (Operation* member : group) absorb(last, *member);
  }

  static bool has_product_epilogue(const Operation& operation) {
    const auto* convolve = operation.as<Convolve>();
    return operation.as<Linear>() != nullptr || (convolve != nullptr && !convolve->planar);
  }

  bool takes_view(Operation& first, const Operation& next) const {
    const View* view = next.as<View>();
    if (view == nullptr) return false;
    if (view->kind == View::Kind::kReshape) return true;
    // These two kernels write through strides, so long as the rows stay whole.
    if (view->kind != View::Kind::kPermute || (first.as<Attention>() == nullptr && first.as<Combine>() == nullptr) ||
        !first.result_order.empty() || view->as != first.type.shape || view->as.empty() ||
        view->sizes.back() + 1 != std::ssize(view->as)) {
      return false;
    }
    first.result_order = view->sizes;
    return true;
  }

  static bool takes_map(Operation& first, const Operation& next) {
    if (next.as<Map>() == nullptr || first.finish.function != Unary::kIdentity || first.finish.factor != kNoValue)
      return false;
    const bool any_function = first.as<Linear>() != nullptr || first.as<Convolve>() != nullptr ||
                              first.as<Normalize>() != nullptr || first.as<Map>() != nullptr;
    const bool only_clamps = first.as<Combine>() != nullptr || first.as<Pool>() != nullptr;
    if (!any_function && !(only_clamps && next.finish.function == Unary::kIdentity)) return false;
    const auto [low, high] = next.finish.clamp;
    first.finish.clamp = {std::clamp(first.finish.clamp.low, low, high),
                          std::clamp(first.finish.clamp.high, low, high)};
    first.finish.function = next.finish.function;
    return true;
  }

  // A sum with, or a product by, a tensor of the same shape or a vector along the last axes.
  bool takes_operand(Operation& first, const Operation& next) const {
    const Combine* combine = next.as<Combine>();
    if (combine == nullptr || !keeps_shape(next, first.result)) return false;
    const ValueId other = next.operands[next.operands[0] == first.result ? 1 : 0];
    const bool adds = combine->operation == Binary::kAdd && !first.finish.activates();
    const bool multiplies = combine->operation == Binary::kMultiply && !next.finish.clamps();
    const auto is_row_of = [&](std::int64_t count) {
      const Shape& sizes = program_.shape(other);
      const auto start = std::find_if(sizes.begin(), sizes.end(), [](std::int64_t size) { return size != 1; });
      return program_.size(other) == count &&
             std::equal(start, sizes.end(), next.type.shape.end() - (sizes.end() - start));
    };

    ValueId* place = nullptr;
    if (const auto* norm = first.as<Normalize>()) {
      const bool by_rows = norm->kind == Normalize::Kind::kLayer || norm->kind == Normalize::Kind::kRootMeanSquare;
      if (!by_rows || !is_row_of(norm->parameters) || first.operands[2] != kNoValue) return false;
      place = adds ? &first.operands[2] : multiplies && !first.finish.activates() ? &first.operands[1] : nullptr;
    } else if (has_product_epilogue(first) && keeps_shape(next, other)) {
      place = adds ? &first.finish.addend : multiplies ? &first.finish.factor : nullptr;
    } else if (has_product_epilogue(first) && adds && is_row_of(first.type.shape.back())) {
      place = &first.operands[2];
    }
    if (place == nullptr || *place != kNoValue) return false;
    *place = other;
    if (adds) first.finish.clamp = next.finish.clamp;
    return true;
  }

  Program& program_;
  Uses uses_;
};

}  // namespace

void fuse(Program& program) {
  for (const auto rule :
       {&Fuser::clamp, &Fuser::silu, &Fuser::normalization, &Fuser::attention, &Fuser::padding, &Fuser::epilogue}) {
    Fuser fuser(program);
    for (Operation& operation : program.operations) (fuser.*rule)(operation);
  }
}

}  // namespace circlet::plan

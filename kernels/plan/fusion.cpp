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

  // (x * 0.5) * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))), as GPT-2 and its heirs write it.
  void gelu(Operation& last) {
    if (!is(&last, Binary::kMultiply)) return;
    std::vector<Operation*> group;
    const auto take = [&](ValueId id) {
      return id == kNoValue ? nullptr : group.emplace_back(private_source(last, id));
    };
    const auto beside = [&](ValueId id, Binary kind, ValueId other) {
      const Operation* source = take(id);
      if (!is(source, kind) || (source->operands[0] != other && source->operands[1] != other)) return kNoValue;
      return source->operands[source->operands[0] == other ? 1 : 0];
    };
    const auto beside_number = [&](ValueId id, Binary kind, float number) {
      const Operation* source = take(id);
      if (!is(source, kind)) return kNoValue;
      const std::size_t side = program_.scalar(source->operands[0]) == number ? 0 : 1;
      return program_.scalar(source->operands[side]) == number ? source->operands[1 - side] : kNoValue;
    };
    const ValueId x = beside_number(last.operands[0], Binary::kMultiply, 0.5F);
    const Operation* curve = take(beside_number(last.operands[1], Binary::kAdd, 1));
    if (x == kNoValue || !is(curve, Unary::kTanh) || !keeps_shape(last, x)) return;
    const ValueId sum = beside_number(curve->operands[0], Binary::kMultiply, 0.797884561F);
    const Operation* cube = take(beside_number(beside(sum, Binary::kAdd, x), Binary::kMultiply, 0.044715F));
    const bool is_cube = is(cube, Binary::kMultiply)
                             ? cube->operands[1] == x && beside(cube->operands[0], Binary::kMultiply, x) == x
                             : is(cube, Unary::kCube) && cube->operands[0] == x;
    if (is_cube) replace(last, Map{}, {x}, group, {.function = Unary::kGeluTanh});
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

  // Keys and values that are repeated for each query head of a group are read where they are.
  void shared_heads(Operation& last) {
    auto* attention = last.as<Attention>();
    if (attention == nullptr || last.type.shape.size() < 3) return;
    std::vector<Operation*> keys, values;
    const std::int64_t repeats = repeats_of_heads(last, 1, keys);
    if (repeats == 0 || repeats_of_heads(last, 2, values) != repeats) return;
    const auto read_through = [&](ValueId& operand, const std::vector<Operation*>& group) {
      Shape shape = program_.shape(operand);
      shape.end()[-3] /= repeats;
      shape.insert(shape.end() - 2, 1);
      operand = group.back()->operands[0];
      for (Operation* member : group) absorb(last, *member);
      return shape;
    };
    attention->shared_keys = read_through(last.operands[1], keys);
    attention->shared_values = read_through(last.operands[2], values);
  }

  // x * cosines + concatenate(-high, low) * sines, where low and high are the halves of x's rows.
  void rotary(Operation& last) {
    if (!is(&last, Binary::kAdd)) return;
    Operation *straight = private_source(last, last.operands[0]), *across = private_source(last, last.operands[1]);
    if (!is(straight, Binary::kMultiply) || !is(across, Binary::kMultiply)) return;
    const ValueId x = straight->operands[0], cosines = straight->operands[1], sines = across->operands[1];
    Operation* turned = private_source(last, across->operands[0]);
    if (turned == nullptr || turned->as<Concatenate>() == nullptr || turned->operands.size() != 2) return;
    Operation *negated = private_source(last, turned->operands[0]), *low = private_source(last, turned->operands[1]);
    Operation* high = is(negated, Unary::kNegate) ? private_source(last, negated->operands[0]) : nullptr;
    const Shape& table = program_.shape(cosines);
    if (!is_half(low, x, 0) || !is_half(high, x, 1) || !keeps_shape(*turned, x) || !keeps_shape(last, x) ||
        table != program_.shape(sines) || table.empty() || table.back() != last.type.shape.back()) {
      return;
    }
    replace(last, Rotate{}, {x, cosines, sines}, {straight, across, turned, negated, low, high});
  }

  // A gather from rows and their updates, which is how a converter spells a scatter.
  void update(Operation& last) {
    const auto* gather = last.as<Gather>();
    Operation* both = gather != nullptr && !gather->wraps ? private_source(last, last.operands[0]) : nullptr;
    if (both == nullptr || both->as<Concatenate>() == nullptr || both->operands.size() != 2) return;
    const std::size_t axis = both->as<Concatenate>()->axis;
    const Shape& base = program_.shape(both->operands[0]);
    if (product(base, 0, axis) != gather->outer || both->type.shape[axis] != gather->size ||
        program_.size(last.operands[1]) != base[axis]) {
      return;
    }
    replace(last, UpdateRows{gather->outer, base[axis], gather->size - base[axis], gather->inner},
            {both->operands[0], both->operands[1], last.operands[1]}, {both});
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
    if (next.epoch != first.epoch || first.stands_alone() || next.stands_alone()) return;
    if (!(takes_view(first, next) || takes_map(first, next) || takes_operand(first, next))) return;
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
    if (auto* pool = operation.as<IntegerPool>(); pool != nullptr && !pool->averages)
      return {&pool->window, pool->stored.low};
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
    return source.epoch == last.epoch && source.result == id && !source.stands_alone() && !last.stands_alone()
               ? &source
               : nullptr;
  }

  // Whether the operation takes the first or the second half of each row of x.
  bool is_half(const Operation* operation, ValueId x, std::int64_t which) const {
    const View* view = operation != nullptr ? operation->as<View>() : nullptr;
    if (view == nullptr || view->kind != View::Kind::kSlice || operation->operands[0] != x) return false;
    Shape sizes = program_.shape(x), starts(sizes.size(), 0);
    if (sizes.empty() || sizes.back() % 2 != 0) return false;
    sizes.back() /= 2;
    starts.back() = which * sizes.back();
    return view->sizes == sizes && operation->type.shape == sizes && view->starts == starts &&
           view->steps == Shape(sizes.size(), 1);
  }

  // How many times in a row an operand of attention holds each of its matrices, or 0. `group` is what repeats them.
  std::int64_t repeats_of_heads(const Operation& last, std::size_t slot, std::vector<Operation*>& group) {
    const Shape &shape = program_.shape(last.operands[slot]), &result = last.type.shape;
    if (!std::equal(shape.begin(), shape.end() - 2, result.begin(), result.end() - 2)) return 0;
    Operation* source = group.emplace_back(private_source(last, last.operands[slot]));
    const auto is_view = [&](View::Kind kind) {
      return source != nullptr && source->as<View>() != nullptr && source->as<View>()->kind == kind;
    };
    if (is_view(View::Kind::kReshape)) source = group.emplace_back(private_source(last, source->operands[0]));
    if (source == nullptr || (!is_view(View::Kind::kBroadcast) && source->as<Gather>() == nullptr)) return 0;
    const std::int64_t matrix = shape.back() * shape.end()[-2];
    const std::int64_t repeats = element_count(shape) / program_.size(source->operands[0]);
    if (repeats < 2 || shape.end()[-3] % repeats != 0) return 0;
    if (const auto* gather = source->as<Gather>()) {
      const Tensor& picks = program_.facts(source->operands[1]).content;
      if (!picks.defined() || gather->inner != matrix || picks.size() != gather->size * repeats) return 0;
      for (std::int64_t i = 0; i < picks.size(); ++i) {
        if (picks.integer(i) != i / repeats) return 0;
      }
      return repeats;
    }
    const View& view = *source->as<View>();
    const auto seen = Layout::dense(view.as)
                          .broadcast(view.sizes)
                          .reshaped({element_count(shape) / repeats / matrix, repeats, matrix});
    const bool fits = seen && seen->strides[1] == 0 && (seen->shape[0] == 1 || seen->strides[0] == matrix) &&
                      (matrix == 1 || seen->strides[2] == 1);
    return fits ? repeats : 0;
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
  for (const auto rule : {&Fuser::clamp, &Fuser::silu, &Fuser::gelu, &Fuser::normalization, &Fuser::attention,
                          &Fuser::shared_heads, &Fuser::rotary, &Fuser::update, &Fuser::padding, &Fuser::epilogue}) {
    Fuser fuser(program);
    for (Operation& operation : program.operations) (fuser.*rule)(operation);
  }
}

}  // namespace circlet::plan

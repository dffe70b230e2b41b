// Circle's operators as operations. Their shape rules have accepted each node already.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "kernels/plan/circle_node.h"
#include "kernels/plan/layout.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/recurrent_state.h"
#include "runtime/ir/small_weights.h"

namespace circlet::plan {
namespace {

using fast::Binary;
using fast::Predicate;
using fast::Reduction;
using fast::Unary;

// For operators that keep the order of the elements, the shape rule says all there is to say.
Operation reshaping(const CircleNode& n) { return n.t.reshape(n[0], n.t.ruled_shape(0)); }

Operation strided_slice(const CircleNode& n) {
  expect(n.integer("ellipsis_mask") == 0 && n.integer("new_axis_mask") == 0 && !n.flag("offset"));
  const Shape from = n.t.shape(n[0]);
  const Shape& result = n.t.ruled_shape(0);
  Shape starts = n.integers(1);
  const Shape steps = n.integers(3);
  expect(starts.size() == from.size() && steps.size() == from.size() && from.size() < 32);
  Shape sizes;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < from.size(); ++i) {
    const auto masked = [&](const char* mask) { return (n.integer(mask) >> i & 1) != 0; };
    starts[i] = std::max<std::int64_t>(0, starts[i] < 0 ? starts[i] + from[i] : std::min(starts[i], from[i] - 1));
    if (masked("begin_mask")) starts[i] = steps[i] > 0 ? 0 : from[i] - 1;
    expect(masked("shrink_axis_mask") ? !masked("begin_mask") : kept < result.size());
    sizes.push_back(masked("shrink_axis_mask") ? 1 : result[kept++]);
  }
  Operation operation = n.t.slice(n[0], starts, steps, sizes);
  expect(kept == result.size());
  operation.type.shape = result;
  return operation;
}

std::vector<Operation> split(const CircleNode& n, ValueId x, std::int64_t along) {
  const Shape from = n.t.shape(x);
  const std::size_t axis = n.t.axis(along, from.size());
  std::vector<Operation> pieces;
  std::int64_t start = 0;
  for (std::size_t i = 0; i < n.node.outputs.size(); ++i) {
    const std::int64_t count = element_count(n.t.ruled_shape(i));
    const std::int64_t size = count / (element_count(from) / from[axis]);
    pieces.push_back(n.t.slice_axis(x, axis, start, 1, size));
    expect(element_count(pieces.back().type.shape) == count);
    pieces.back().type.shape = n.t.ruled_shape(i);
    start += size;
  }
  return pieces;
}

// Before and after.
std::array<Shape, 2> pad_amounts(const CircleNode& n) {
  const Shape amounts = n.integers(1);
  std::array<Shape, 2> sides;
  for (std::size_t i = 0; i < amounts.size(); ++i) sides[i % 2].push_back(amounts[i]);
  return sides;
}

Operation mirror_pad(const CircleNode& n) {
  const auto sides = pad_amounts(n);
  const std::int64_t gap = n.name("mode", "REFLECT") == "REFLECT" ? 1 : 0;
  const TensorType& from = n.t.type(n[0]);
  const Operation plain = n.t.pad(n[0], sides[0], sides[1], n.t.constant(Tensor::zeros(from.dtype, {})));
  for (std::size_t i = 0; i < from.shape.size(); ++i) expect(std::max(sides[0][i], sides[1][i]) <= from.shape[i] - gap);
  return {MirrorPad{sides[0], gap}, {n[0]}, plain.type};
}

// Between an image's pixels and its channels, in square blocks.
Operation move_blocks(const CircleNode& n) {
  const Shape from = n.t.shape(n[0]);
  const std::int64_t block = n.integer("block_size");
  expect(from.size() == 4 && block > 0 && block < (1 << 15));
  const Shape as = n.node.op == "DEPTH_TO_SPACE"
                       ? Shape{from[0], from[1], from[2], block, block, from[3] / block / block}
                       : Shape{from[0], from[1] / block, block, from[2] / block, block, from[3]};
  expect(element_count(as) == element_count(from) && element_count(n.t.ruled_shape(0)) == element_count(from));
  return {View{View::Kind::kPermute, as, {0, 1, 3, 2, 4, 5}}, {n[0]}, {n.t.type(n[0]).dtype, n.t.ruled_shape(0)}};
}

Operation pad(const CircleNode& n) {
  const auto sides = pad_amounts(n);
  const auto& quantization = n.result().quantization;
  const std::int64_t zero = is_quantized(n.result()) ? quantization->zero_points.at(0) : 0;
  const DType dtype = n.t.type(n[0]).dtype;
  const ValueId element = n[2] != kNoValue ? n[2] : n.t.constant(Tensor::full(dtype, {}, Scalar::integer(zero)));
  return n.t.pad(n[0], sides[0], sides[1], element);
}

Operation gather(const CircleNode& n) {
  expect(n.integer("batch_dims") == 0);
  return n.t.gather(n[0], n.t.axis(n.integer("axis"), n.t.shape(n[0]).size()), n[1], false);
}

Operation move_slices(const CircleNode& n, ValueId data, ValueId indices, bool scatters) {
  const Shape& result = n.t.ruled_shape(0);
  const Shape rows = n.t.index_shape(indices), whole = scatters ? result : n.t.shape(data);
  expect(!rows.empty() && rows.back() <= std::ssize(whole) && (!scatters || n.t.type(data).dtype == DType::Float32));
  Shape picked(rows.begin(), rows.end() - 1);
  picked.insert(picked.end(), whole.begin() + rows.back(), whole.end());
  expect(picked == (scatters ? n.t.shape(data) : result));
  return {MoveSlices{static_cast<std::size_t>(rows.back()), scatters}, {data, indices}, {n.t.type(data).dtype, result}};
}

Operation top_k(const CircleNode& n) {
  Shape sizes = n.t.float_shape(n[0]);
  const Shape k = n.integers(1);
  expect(!sizes.empty() && k.size() == 1 && k[0] > 0 && k[0] <= sizes.back());
  sizes.back() = k[0];
  return {
      .work = TopK{}, .operands = {n[0]}, .type = {DType::Float32, sizes}, .further_types = {{DType::Int32, sizes}}};
}

Operation rope(const CircleNode& n) {
  const Shape sizes = n.t.float_shape(n[0]), table = n.t.float_shape(n[1]);
  expect(n.name("mode", "GPT_NEOX") == "GPT_NEOX" && n.t.float_shape(n[2]) == table && !table.empty());
  expect(broadcast_shape(sizes, table) == sizes && table.back() == sizes.back() && sizes.back() % 2 == 0);
  return {Rotate{}, {n[0], n[2], n[1]}, n.t.type(n[0])};
}

Operation update_slice(const CircleNode& n) {
  const TensorType &base = n.t.type(n[0]), &part = n.t.type(n[1]);
  expect(base.dtype == part.dtype && base.shape.size() == part.shape.size() &&
         std::equal(part.shape.begin(), part.shape.end(), base.shape.begin(), std::less_equal()));
  expect(n.t.index_shape(n[2]) == Shape{std::ssize(base.shape)});
  return {UpdateBlock{}, {n[0], n[1], n[2]}, base};
}

Operation concatenation(const CircleNode& n) {
  expect(n.name("fused_activation_function", "NONE") == "NONE");
  return n.t.concatenate(n.node.inputs, n.integer("axis"));
}

Operation unit_length(const CircleNode& n) {
  expect(!n.t.shape(n[0]).empty());
  return n.activated(n.t.normalize({Normalize::Kind::kLength, 1e-6F, n.t.shape(n[0]).back()}, {n[0]}));
}

Operation fully_connected(const CircleNode& n) {
  expect(n.name("weights_format", "DEFAULT") == "DEFAULT");
  Operation operation = n.t.linear(n[0], n[1], n[2]);
  expect(element_count(n.t.ruled_shape(0)) == element_count(operation.type.shape));
  operation.type.shape = n.t.ruled_shape(0);
  return n.activated(operation);
}

Operation convolution(const CircleNode& n) {
  return n.activated(n.t.convolve(n[0], n[1], n[2], n.sliding("h"), n.sliding("w"), false, n.node.op != "CONV_2D"));
}

Operation pool(const CircleNode& n, fast::Pooling pooling) {
  n.t.float_shape(n[0]);
  return n.activated(n.t.pool(pooling, n[0], n.sliding("h", n.integer("filter_height")),
                              n.sliding("w", n.integer("filter_width")), false));
}

Operation normalization(const CircleNode& n, Normalize::Kind kind, std::size_t least_rank) {
  const Shape sizes = n.t.shape(n[0]);
  expect(sizes.size() >= least_rank && n.node.inputs.size() == (kind == Normalize::Kind::kRootMeanSquare ? 2U : 3U));
  return n.activated(n.t.normalize({kind, n.real("epsilon"), sizes.back()}, {n[0], n[1], n[2]}));
}

// The distance in the input between neighbours of the output.
template <typename Real>
Real resize_step(const CircleNode& n, std::int64_t input, std::int64_t output) {
  if (n.flag("align_corners") && output > 1) return static_cast<Real>(input - 1) / static_cast<Real>(output - 1);
  return static_cast<Real>(input) / static_cast<Real>(output);
}

Shape resized_shape(const CircleNode& n) {
  constexpr std::int64_t kMostPixels = std::int64_t{1} << 26;  // Each has an entry in a table.
  const Shape from = n.t.shape(n[0]);
  const Shape size = n.integers(1);
  expect(from.size() == 4 && size.size() == 2 && element_count(size) > 0 && element_count(size) <= kMostPixels);
  expect(from[1] * from[2] <= kMostPixels);
  return {from[0], size[0], size[1], from[3]};
}

Operation resize_nearest(const CircleNode& n) {
  const Shape from = n.t.shape(n[0]);
  const Shape to = resized_shape(n);
  const float shift = n.flag("half_pixel_centers") ? 0.5F : 0;
  const bool rounds = n.flag("align_corners");
  Shape sources[2];
  for (const std::size_t axis : {1U, 2U}) {
    const auto step = resize_step<float>(n, from[axis], to[axis]);
    for (std::int64_t i = 0; i < to[axis]; ++i) {
      const float place = (static_cast<float>(i) + shift) * step;
      sources[axis - 1].push_back(
          std::min(static_cast<std::int64_t>(rounds ? std::round(place) : place), from[axis] - 1));
    }
  }
  Tensor pixels = Tensor::uninitialized(DType::Int32, {to[1], to[2]});
  std::int32_t* pixel = pixels.mutable_values<std::int32_t>().data();
  for (const std::int64_t y : sources[0]) {
    for (const std::int64_t x : sources[1]) *pixel++ = static_cast<std::int32_t>(y * from[2] + x);
  }
  const DType dtype = n.t.type(n[0]).dtype;
  return {Gather{from[0], from[1] * from[2], from[3], false}, {n[0], n.t.constant(pixels)}, {dtype, to}};
}

Operation resize_bilinear(const CircleNode& n) {
  const Shape from = n.t.float_shape(n[0]);
  const Shape to = resized_shape(n);
  const double shift = n.flag("half_pixel_centers") ? 0.5 : 0;
  const auto places = [&](std::size_t axis) {
    const auto step = resize_step<double>(n, from[axis], to[axis]);
    std::vector<fast::Between> all;
    for (std::int64_t i = 0; i < to[axis]; ++i) {
      const double place =
          std::clamp((static_cast<double>(i) + shift) * step - shift, 0.0, static_cast<double>(from[axis] - 1));
      all.push_back(
          {static_cast<fast::Index>(place), static_cast<fast::Index>(std::ceil(place)), place - std::floor(place)});
    }
    return all;
  };
  return {Bilinear{places(1), places(2)}, {n[0]}, {DType::Float32, to}};
}

Operation transposed_convolution(const CircleNode& n) {
  return n.activated(n.t.convolve_transposed(n[2], n[1], n[3], n.integers(0), n.sliding("h"), n.sliding("w")));
}

Operation leaky_relu(const CircleNode& n) {
  return n.t.combine(Binary::kLeak, n[0], n.t.constant(Tensor::of_reals(DType::Float32, {}, {n.real("alpha")})));
}

Operation logical_not(const CircleNode& n) {
  return n.t.compare(Predicate::kEqual, n[0], n.t.constant(Tensor::zeros(DType::Bool, {})));
}

using Reading = std::function<Operation(const CircleNode&)>;
using Readings = std::map<std::string, Reading, std::less<>>;

Reading unary(Unary function, fast::Clamp clamp = {}) {
  return [=](const CircleNode& n) { return n.t.map(n[0], function, clamp); };
}
Reading binary(Binary operation) {
  return [=](const CircleNode& n) { return n.activated(n.t.combine(operation, n[0], n[1])); };
}
Reading comparison(Predicate predicate) {
  return [=](const CircleNode& n) { return n.t.compare(predicate, n[0], n[1]); };
}
Reading reduction(Reduction kind) {
  return [=](const CircleNode& n) { return n.t.reduce(kind, n[0], n.integers(1), n.flag("keep_dims")); };
}

// These move elements, quantized or not.
const Readings& movements() {
  static const Readings readings{
      {"RESHAPE", reshaping},
      {"SQUEEZE", reshaping},
      {"EXPAND_DIMS", reshaping},
      {"TRANSPOSE", [](const CircleNode& n) { return n.t.permute(n[0], n.integers(1)); }},
      {"BROADCAST_TO", [](const CircleNode& n) { return n.t.broadcast(n[0], n.integers(1)); }},
      {"TILE", [](const CircleNode& n) { return n.t.tile(n[0], n.integers(1)); }},
      {"SLICE",
       [](const CircleNode& n) {
         return n.t.slice(n[0], n.integers(1), Shape(n.t.shape(n[0]).size(), 1), n.t.ruled_shape(0));
       }},
      {"STRIDED_SLICE", strided_slice},
      {"PAD", pad},
      {"PADV2", pad},
      {"MIRROR_PAD", mirror_pad},
      {"DEPTH_TO_SPACE", move_blocks},
      {"SPACE_TO_DEPTH", move_blocks},
      {"GATHER", gather},
      {"DYNAMIC_UPDATE_SLICE", update_slice},
      {"CONCATENATION", concatenation},
      {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
  };
  return readings;
}

const Readings& computations() {
  static const Readings readings{
      {"ABS", unary(Unary::kAbs)},
      {"EXP", unary(Unary::kExp)},
      {"LOG", unary(Unary::kLog)},
      {"SIN", unary(Unary::kSin)},
      {"COS", unary(Unary::kCos)},
      {"FLOOR", unary(Unary::kFloor)},
      {"ROUND", unary(Unary::kRound)},
      {"POW", [](const CircleNode& n) { return n.t.power(n[0], n[1]); }},
      {"HARD_SWISH", unary(Unary::kHardSwish)},
      {"LOGISTIC", unary(Unary::kLogistic)},
      {"NEG", unary(Unary::kNegate)},
      {"RSQRT", unary(Unary::kRsqrt)},
      {"SQRT", unary(Unary::kSqrt)},
      {"SQUARE", unary(Unary::kSquare)},
      {"TANH", unary(Unary::kTanh)},
      {"RELU", unary(Unary::kIdentity, {0, fast::kInfinity})},
      {"RELU6", unary(Unary::kIdentity, {0, 6})},
      {"RELU_0_TO_1", unary(Unary::kIdentity, {0, 1})},
      {"RELU_N1_TO_1", unary(Unary::kIdentity, {-1, 1})},
      {"GELU",
       [](const CircleNode& n) { return n.t.map(n[0], n.flag("approximate") ? Unary::kGeluTanh : Unary::kGelu); }},
      {"ADD", binary(Binary::kAdd)},
      {"SUB", binary(Binary::kSubtract)},
      {"MUL", binary(Binary::kMultiply)},
      {"DIV", binary(Binary::kDivide)},
      {"MAXIMUM", binary(Binary::kMaximum)},
      {"MINIMUM", binary(Binary::kMinimum)},
      {"SQUARED_DIFFERENCE", binary(Binary::kSquaredDifference)},
      {"PRELU", binary(Binary::kLeak)},
      {"LEAKY_RELU", leaky_relu},
      {"EQUAL", comparison(Predicate::kEqual)},
      {"NOT_EQUAL", comparison(Predicate::kNotEqual)},
      {"LESS", comparison(Predicate::kLess)},
      {"LESS_EQUAL", comparison(Predicate::kLessOrEqual)},
      {"GREATER", comparison(Predicate::kGreater)},
      {"GREATER_EQUAL", comparison(Predicate::kGreaterOrEqual)},
      {"LOGICAL_AND", comparison(Predicate::kBoth)},
      {"LOGICAL_OR", comparison(Predicate::kEither)},
      {"LOGICAL_NOT", logical_not},
      {"SELECT_V2", [](const CircleNode& n) { return n.t.select(n[0], n[1], n[2]); }},
      {"CAST", [](const CircleNode& n) { return n.t.convert(n[0], n.result().type.dtype); }},
      {"SUM", reduction(Reduction::kSum)},
      {"MEAN", reduction(Reduction::kMean)},
      {"REDUCE_MAX", reduction(Reduction::kMaximum)},
      {"REDUCE_MIN", reduction(Reduction::kMinimum)},
      {"REDUCE_ANY", reduction(Reduction::kMaximum)},
      {"REDUCE_ALL", reduction(Reduction::kMinimum)},
      {"SOFTMAX", [](const CircleNode& n) { return n.t.softmax(n[0], n.real("beta")); }},
      {"INSTANCE_NORM", [](const CircleNode& n) { return normalization(n, Normalize::Kind::kInstanceInterleaved, 4); }},
      {"RMS_NORM", [](const CircleNode& n) { return normalization(n, Normalize::Kind::kRootMeanSquare, 1); }},
      {"L2_NORMALIZATION", unit_length},
      {"FULLY_CONNECTED", fully_connected},
      {"BATCH_MATMUL",
       [](const CircleNode& n) {
         return n.t.matrix_product(n[0], n[1], n.flag("adjoint_lhs"), n.flag("adjoint_rhs"));
       }},
      {"CONV_2D", convolution},
      {"DEPTHWISE_CONV_2D", convolution},
      {"TRANSPOSE_CONV", transposed_convolution},
      {"MAX_POOL_2D", [](const CircleNode& n) { return pool(n, fast::Pooling::kMaximum); }},
      {"AVERAGE_POOL_2D", [](const CircleNode& n) { return pool(n, fast::Pooling::kMeanOfInside); }},
      {"RESIZE_BILINEAR", resize_bilinear},
      {"GATHER_ND", [](const CircleNode& n) { return move_slices(n, n[0], n[1], false); }},
      {"SCATTER_ND", [](const CircleNode& n) { return move_slices(n, n[1], n[0], true); }},
      {"TOPK_V2", top_k},
      {"ROPE", rope},
      {"LSTM", lstm},
      {"SVDF", svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm},
      {"GRU", gru},
      {"IF", branch},
      {"WHILE", loop},
  };
  return readings;
}

std::vector<Operation> read_movement(const CircleNode& n) {
  const auto single = [&](std::size_t slot) {
    expect(n.integers(slot).size() == 1);
    return n.integers(slot)[0];
  };
  if (n.node.op == "SPLIT") return split(n, n[1], single(0));
  if (n.node.op == "SPLIT_V") return split(n, n[0], single(2));
  if (n.node.op == "UNPACK") return split(n, n[0], n.integer("axis"));
  const auto found = movements().find(n.node.op);
  if (found == movements().end()) return {};
  return {found->second(n)};
}

}  // namespace

std::vector<Operation> from_circle(Translation& translation) {
  CircleNode n(translation);
  const Graph& graph = translation.program().graph();
  const auto quantized = [&](ValueId id) {
    return id != kNoValue && translation.program().in_graph(id) && is_quantized(graph.value(id));
  };
  const bool any_quantized = std::any_of(n.node.inputs.begin(), n.node.inputs.end(), quantized) ||
                             std::any_of(n.node.outputs.begin(), n.node.outputs.end(), quantized);

  std::vector<Operation> moves = read_movement(n);
  for (std::size_t i = 0; any_quantized && i < moves.size(); ++i) {
    // Only elements that keep their scale are moved as they are.
    const bool ends_with_indices = moves[i].as<Gather>() != nullptr || moves[i].as<UpdateBlock>() != nullptr;
    const std::size_t moved = moves[i].operands.size() - (ends_with_indices ? 1 : 0);
    expect(quantized(n.node.outputs[i]) && n.result(i).quantization->scales.size() == 1);
    for (std::size_t slot = 0; slot < moved; ++slot) {
      const ValueId id = moves[i].operands[slot];
      if (!translation.program().in_graph(id)) continue;
      expect(quantized(id) && graph.value(id).quantization->scales == n.result(i).quantization->scales &&
             graph.value(id).quantization->zero_points == n.result(i).quantization->zero_points);
    }
  }
  if (!moves.empty()) return moves;
  // A float layer with quantized weights runs on their real values.
  const bool only_weights =
      quantized(n[1]) && !quantized(n[0]) && !quantized(n[2]) && !quantized(n.node.outputs[0]) &&
      (n.node.op == "FULLY_CONNECTED" || n.node.op == "CONV_2D" || n.node.op == "DEPTHWISE_CONV_2D");
  if (only_weights) {
    expect(codes_of(translation.type(n[1]).dtype).has_value());
    n.operands[1] = translation.constant(as_float32(translation.content(n[1]), *graph.value(n[1]).quantization));
  } else if (any_quantized && state_slots(n.node).empty()) {
    return {from_quantized(n)};
  }

  const auto found = computations().find(n.node.op);
  expect(found != computations().end());
  return {found->second(n)};
}

}  // namespace circlet::plan

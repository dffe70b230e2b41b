// Recurrent layers, Fourier transforms and their windows.
#include <cmath>
#include <numbers>

#include "converter/expression/products.h"
#include "converter/lower/loops.h"
#include "converter/onnx/operands.h"

namespace circlet::converter::from_onnx {
namespace {

using std::numbers::pi;

enum Slot { kInput, kWeights, kRecurrence, kBias, kLengths, kHidden, kCell, kPeepholes };

// One direction of an RNN, GRU or LSTM.
class Cell {
 public:
  // What a step reads, by position, since a loop's body is handed copies.
  enum Fixed { kFed, kStateWeights, kStateBias, kPeeks, kEnds };

  Cell(Arguments& args, std::size_t direction)
      : kind_(args.node().op), limit_(args.real_or("clip", kInfinity)), resets_late_(args.flag("linear_before_reset")) {
    activations_ = {"Sigmoid", "Tanh", "Tanh"};
    if (kind_ == "RNN") activations_ = {"Tanh"};
    if (kind_ == "GRU") activations_.pop_back();
    for (std::size_t i = 0; args.has("activations") && i < activations_.size(); ++i) {
      activations_[i] = args.raw("activations").list().at(direction * activations_.size() + i).string();
    }
  }

  // The next state, and then the step's output. A sequence that has ended keeps its state, and gives zeros.
  Exprs step(const Size& time, const Exprs& state, const Exprs& fixed) const {
    Exprs next = advanced(pick(fixed[kFed], 0, time), state, fixed);
    next.push_back(next[0]);
    for (std::size_t i = 0; fixed[kEnds].defined() && i < next.size(); ++i) {
      next[i] = select(fixed[kEnds] > time, next[i], i + 1 < next.size() ? Term(state[i]) : Term(0));
    }
    return next;
  }

 private:
  Expr applied(std::size_t which, Expr x) const {
    return activations_[which] == "Sigmoid" ? sigmoid(x) : activations_[which] == "Tanh" ? tanh(x) : relu(x);
  }
  Expr activated(std::size_t which, Expr x) const {
    return applied(which, limit_ == kInfinity ? x : clamp(x, -limit_, limit_));
  }
  static Exprs gates(Expr x, int count) { return split(x, x.rank() - 1, Sizes(count, x.size(-1) / count)); }

  Exprs advanced(Expr fed, const Exprs& state, const Exprs& fixed) const {
    const auto recalled = [&](Expr hidden) { return linear(hidden, fixed[kStateWeights], fixed[kStateBias]); };
    if (kind_ == "RNN") return {activated(0, fed + recalled(state[0]))};
    if (kind_ == "GRU") {
      const Exprs x = gates(fed, 3), h = gates(recalled(state[0]), 3);
      const Expr reset = activated(0, x[1] + h[1]);
      const Expr fresh = activated(1, x[2] + (resets_late_ ? reset * h[2] : gates(recalled(reset * state[0]), 3)[2]));
      return {fresh + activated(0, x[0] + h[0]) * (state[0] - fresh)};
    }
    const Exprs sums = gates(fed + recalled(state[0]), 4);  // input, output, forget, cell
    const auto opened = [&](int gate, Expr cell) {
      return activated(0, fixed[kPeeks].defined() ? sums[gate] + cell * gates(fixed[kPeeks], 3)[gate] : sums[gate]);
    };
    const Expr cell = opened(2, state[1]) * state[1] + opened(0, state[1]) * activated(1, sums[3]);
    return {opened(1, cell) * applied(2, cell), cell};
  }

  std::string kind_;
  double limit_;
  bool resets_late_;
  std::vector<std::string> activations_;
};

// The last state, and then the outputs along the first axis. A short sequence of fixed length is unrolled.
Exprs run_direction(Arguments& args, const Cell& cell, Exprs state, const Exprs& fixed, bool backwards) {
  constexpr std::int64_t kLongestUnrolled = 4096;
  const Size length = fixed[Cell::kFed].size(0);
  if (length.known() && length.value() <= kLongestUnrolled) {
    Exprs outputs(length.value());
    for (std::int64_t count = 0; count < length.value(); ++count) {
      const std::int64_t time = backwards ? length.value() - 1 - count : count;
      state = cell.step(time, state, fixed);
      outputs[time] = state.back();
      state.pop_back();
    }
    state.push_back(stack(outputs, 0));
    return state;
  }
  state.push_back(broadcast_to(zero_like(state[0]), joined({length}, state[0].sizes())));
  return repeated(args, length, state, fixed, [&](const Size& count, const Exprs& carried, const Exprs& own) {
    const Size time = backwards ? own[Cell::kFed].size(0) - 1 - count : count;
    Exprs next = cell.step(time, carried, own);
    next.back() = with_row(carried.back(), time, next.back());
    return next;
  });
}

Exprs recurrent_layer(Arguments& args) {
  args.ignore({"hidden_size", "input_forget"});  // the weights give the one, and the operator's rule refuses the other
  const bool batch_first = args.flag("layout"), is_reversed = text(args, "direction", "") == "reverse";
  const auto batch_second = [&](Expr x) { return batch_first ? swap_axes(x, 0, 1) : x; };
  const Expr x = batch_second(computed(args));
  const Expr ends = has(args, kLengths) ? unsqueeze(cast(given(args, kLengths), DType::Int32), 1) : Expr();
  std::vector<Exprs> parts(args.node().op == "LSTM" ? 3 : 2);
  for (std::int64_t direction = 0; direction < given(args, kWeights).size(0).value(); ++direction) {
    const auto own = [&](std::size_t slot) {
      return has(args, slot) ? pick(computed(args, slot), 0, direction) : Expr();
    };
    const Exprs biases = has(args, kBias) ? split(own(kBias), 0, Sizes(2, own(kWeights).size(0))) : Exprs(2);
    Exprs state;
    for (std::size_t slot = kHidden; slot + 1 < kHidden + parts.size(); ++slot) {
      state.push_back(has(args, slot) ? pick(batch_second(computed(args, slot)), 0, direction)
                                      : broadcast_to(zero_like(x), {x.size(1), own(kRecurrence).size(1)}));
    }
    const Exprs fixed{linear(x, own(kWeights), biases[0]), own(kRecurrence), biases[1], own(kPeepholes), ends};
    const Exprs done = run_direction(args, Cell(args, direction), state, fixed, is_reversed || direction == 1);
    for (std::size_t i = 0; i < parts.size(); ++i) parts[(i + 1) % parts.size()].push_back(done[i]);
  }
  Exprs results{batch_first ? move_axis(stack(parts[0], 1), 2, 0) : stack(parts[0], 1)};
  for (std::size_t i = 1; i < parts.size(); ++i) results.push_back(batch_second(stack(parts[i], 0)));
  return results;
}

// The first `bins` of the transform of `x`, [..., samples, 1 or 2], as a product with a matrix.
Expr transformed(Expr x, std::int64_t length, std::int64_t bins, double direction) {
  constexpr std::int64_t kLongest = 4096;
  if (length > kLongest) refuse("a transform of more than {} samples is not supported", kLongest);
  x = slice(x, -2, 0, length);
  const std::int64_t samples = x.size(-2).value(), parts = x.size(-1).value();
  Tensor matrix = Tensor::uninitialized(x.dtype(), {bins * 2, samples * parts});
  for (std::int64_t i = 0; i < matrix.size(); ++i) {
    const std::int64_t row = i / (samples * parts), column = i % (samples * parts);
    const double angle =
        direction * 2 * pi * static_cast<double>(row / 2 * (column / parts) % length) / static_cast<double>(length);
    const bool to_imaginary = row % 2 == 1, from_imaginary = column % parts == 1;
    matrix.set_real(i, to_imaginary == from_imaginary ? std::cos(angle)
                       : to_imaginary                 ? std::sin(angle)
                                                      : -std::sin(angle));
  }
  return unflatten(linear(flatten(x, x.rank() - 2, x.rank()), x.builder().constant(matrix)), -1, {bins, 2});
}

Expr fourier_transform(Arguments& args) {
  const std::int64_t usual_axis = args.integer("opset") < 20 ? 1 : -2;
  const int axis = has(args, 2) ? given(args).axis(listed_integers(args, 2).at(0)) : axis_of(args, usual_axis);
  const bool inverse = args.flag("inverse"), one_sided = args.flag("onesided"), gives_reals = inverse && one_sided;
  Expr x = move_axis(computed(args), axis, -2);
  const std::int64_t size = x.size(-2).value();
  const std::int64_t length = has(args, 1) ? listed_integers(args, 1).at(0) : gives_reals ? 2 * (size - 1) : size;
  if (gives_reals) {
    // Each bin between the two ends also stands for its mirror image.
    x = slice(x, -2, 0, length / 2 + 1);
    const Expr twice = unsqueeze(iota(args.builder(), x.size(-2)) * 2, 1);
    x = x * (cast(not_equal(floor_mod(twice, length), 0), x.dtype()) + 1);
  }
  x = transformed(x, length, one_sided && !inverse ? length / 2 + 1 : length, inverse ? 1 : -1);
  if (inverse) x = slice(x, -1, 0, gives_reals ? 1 : 2) / length;
  return move_axis(x, -2, axis);
}

Expr short_time_transform(Arguments& args) {
  const Expr signal = given(args).rank() == 2 ? unsqueeze(computed(args), 2) : computed(args);
  const std::int64_t length = has(args, 2) ? given(args, 2).size(0).value() : listed_integers(args, 3).at(0);
  const Size step = listed_sizes(args, 1).at(0);
  const Expr starts = iota(args.builder(), (signal.size(1) - length) / step + 1) * step;
  Expr frames = gather(signal, 1, unsqueeze(starts, 1) + iota(args.builder(), length));
  if (has(args, 2)) frames = frames * unsqueeze(computed(args, 2), 1);
  return transformed(frames, length, integer(args, "onesided", 1) != 0 ? length / 2 + 1 : length, -1);
}

Expr cosine_window(Arguments& args, double constant, double first, double second) {
  args.ignore({"output_datatype"});
  const Size size = listed_sizes(args, 0).at(0), period = integer(args, "periodic", 1) != 0 ? size : size - 1;
  const Expr angle =
      cast(iota(args.builder(), size), size.known() ? DType::Float64 : DType::Float32) * (2 * pi) / period;
  return constant - cos(angle) * first + cos(angle * 2) * second;
}

}  // namespace

void add_sequences(Lowerings& table) {
  table.add("RNN GRU LSTM", recurrent_layer);
  table.add("DFT", fourier_transform);
  table.add("STFT", short_time_transform);
  table.add("HannWindow", [](Arguments& a) { return cosine_window(a, 0.5, 0.5, 0); });
  table.add("HammingWindow", [](Arguments& a) { return cosine_window(a, 25.0 / 46, 21.0 / 46, 0); });
  table.add("BlackmanWindow", [](Arguments& a) { return cosine_window(a, 0.42, 0.5, 0.08); });
}

}  // namespace circlet::converter::from_onnx

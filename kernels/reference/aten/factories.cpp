// Operators that make a tensor from numbers. Their results are rounded to the declared type, as constants are.
#include <numbers>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/indexing.h"
#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/special_functions.h"

namespace circlet::aten {
namespace {

// The shape and type come from the arguments, or else from `self`.
Tensor constant(const Arguments& args, Scalar value, DType natural = DType::Float32) {
  const DType dtype = args.dtype_or(args.has("self") ? args.self().dtype() : natural);
  return filled(dtype, args.has("size") || !args.has("self") ? args.integers("size") : args.self().shape(), value);
}

Tensor generated(DType dtype, std::int64_t count, const std::function<double(std::int64_t)>& element) {
  Tensor result = Tensor::uninitialized(dtype, {count});
  for (std::int64_t i = 0; i < count; ++i) result.set_real(i, element(i));
  return result;
}

Tensor arange(const Arguments& args) {
  // Asked for int64, PyTorch truncates the bounds before it counts the steps.
  const bool truncates = args.dtype_or(DType::Float32) == DType::Int64;
  const auto bound = [&](std::string_view name, std::int64_t absent) {
    return !args.has(name) ? Term::integer(absent)
           : truncates     ? Term::integer(args.scalar(name).as_integer())
                           : args.term(name);
  };
  const Term start = bound("start", 0), end = bound("end", 0), step = bound("step", 1);
  const bool real_bounds = args.is_operator(".range") || is_floating(result_type({start, end, step}));
  const DType dtype = args.dtype_or(real_bounds ? DType::Float32 : DType::Int64);
  const double first = start.tensor.real(0), stride = step.tensor.real(0);
  const double distance = real_bounds ? end.tensor.real(0) - first : subtract(end, start).real(0);
  const double count = args.is_operator(".range") ? std::floor(distance / stride) + 1 : std::ceil(distance / stride);
  if (!(distance / stride >= 0 && count < 0x1p60)) {
    fail(ErrorKind::Undefined, "steps of {} do not lead from {} to {}", stride, first, end.tensor.real(0));
  }
  const auto size = static_cast<std::int64_t>(count);
  if (is_floating(dtype))
    return generated(dtype, size, [=](std::int64_t i) { return first + stride * static_cast<double>(i); });
  Tensor result = Tensor::uninitialized(dtype, {size});
  for (std::int64_t i = 0; i < size; ++i)
    result.set_integer(i, plus(start.tensor.integer(0), times(step.tensor.integer(0), i)));
  return result;
}

// Counted from the nearer end, so that both ends are exact.
Tensor spaced(const Arguments& args) {
  const DType dtype = args.dtype_or(DType::Float32);
  const bool powers = args.has("base");
  const auto bound = [&](std::string_view name) {
    const double value = args.exact_real(name);
    return is_floating(dtype) ? round_to(dtype, value) : std::trunc(value);
  };
  const double start = bound("start"), end = bound("end"), base = powers ? args.exact_real("base") : 0;
  const std::int64_t count = args.integer("steps");
  const double step = count > 1 ? (end - start) / static_cast<double>(count - 1) : 0;
  const auto point = [=](std::int64_t i) {
    const bool from_start = i < count / 2 || count == 1;
    const double value =
        from_start ? start + step * static_cast<double>(i) : end - step * static_cast<double>(count - 1 - i);
    return powers ? std::pow(base, value) : value;
  };
  if (!is_floating(dtype) || args.call().inputs().empty()) return generated(dtype, count, point);
  // Between bounds that come from data, the points are no constants.
  Tensor result = workspace(dtype, {count});
  for (std::int64_t i = 0; i < count; ++i) result.set_real(i, point(i));
  return result;
}

// `height` takes a position from -1 to 1 across the window.
Tensor window(const Arguments& args, const std::function<double(double)>& height) {
  const std::int64_t length = args.integer("window_length");
  const auto period = static_cast<double>(args.has("periodic") && !args.flag("periodic") ? length - 1 : length);
  return generated(args.dtype_or(DType::Float32), length,
                   [&](std::int64_t i) { return length == 1 ? 1 : height(2 * static_cast<double>(i) / period - 1); });
}

Tensor cosine_window(const Arguments& args, double alpha, double beta, double gamma = 0) {
  if (args.has("alpha")) alpha = args.exact_real("alpha");
  if (args.has("beta")) beta = args.exact_real("beta");
  return window(args, [=](double at) {
    return alpha + beta * std::cos(std::numbers::pi * at) + gamma * std::cos(2 * std::numbers::pi * at);
  });
}

Tensor kaiser_window(const Arguments& args) {
  return window(args, [beta = std::abs(args.has("beta") ? args.exact_real("beta") : 12)](double at) {
    const double own = beta * std::sqrt(std::abs(1 - at * at));
    return scaled_bessel(0, own) / scaled_bessel(0, beta) * std::exp(own - beta);
  });
}

Tensor eye(const Arguments& args) {
  const std::int64_t rows = args.integer("n");
  Tensor result = Tensor::wide(args.dtype_or(DType::Float32), {rows, args.integer_or("m", rows)});
  Tensor diagonal = diagonal_of(result, 0, 0, 1);
  diagonal.assign(filled(result.dtype(), diagonal.shape(), Scalar::integer(1)));
  return result;
}

Tensor triangle_indices(const Arguments& args, bool upper) {
  const Shape shape{args.integer("row"), args.integer("col")};
  const Tensor diagonals = Tensor::of_integers(DType::Int64, shape, offsets_of(shape, {-1, 1}));
  const Tensor kept =
      zip_test(diagonals, args.term("offset"), [=](auto own, auto edge) { return upper ? own >= edge : own <= edge; });
  return transposed(nonzero(kept), 0, 1).cast(args.dtype_or(DType::Int64));
}

}  // namespace

void add_factories(Registry& registry) {
  constexpr Numerics kExact = Numerics::Exact;
  // PyTorch leaves the elements of `empty` unset, so any value is right.
  registry.add(
      "zeros zeros_like new_zeros zero empty empty_like empty_permuted empty_strided new_empty new_empty_strided",
      {kExact, Form::ReadsShape}, [](const Arguments& args) { return constant(args, Scalar::integer(0)); });
  registry.add("ones ones_like new_ones", {kExact, Form::ReadsShape},
               [](const Arguments& args) { return constant(args, Scalar::integer(1)); });
  registry.add("full full_like new_full", {kExact, Form::ReadsShape}, [](const Arguments& args) {
    return constant(args, args.scalar("fill_value"), result_type({args.term("fill_value")}));
  });
  registry.add("scalar_tensor", kExact, [](const Arguments& args) { return constant(args, args.scalar("s")); });
  registry.add("fill", {kExact, Form::ReadsShape}, [](const Arguments& args) {
    return expanded(converted(args.tensor("value"), args.self().dtype()), args.self().shape());
  });
  registry.add("arange range", Numerics::Rounds, arange);
  registry.add("linspace logspace", Numerics::Rounds, spaced);
  registry.add("hann_window", Numerics::Rounds, [](const Arguments& args) { return cosine_window(args, 0.5, 0.5); });
  registry.add("hamming_window", Numerics::Rounds,
               [](const Arguments& args) { return cosine_window(args, 0.54, 0.46); });
  registry.add("eye", kExact, eye);
  registry.add("tril_indices", kExact, [](const Arguments& args) { return triangle_indices(args, false); });
  registry.add("triu_indices", kExact, [](const Arguments& args) { return triangle_indices(args, true); });
  registry.add("blackman_window", Numerics::Rounds,
               [](const Arguments& args) { return cosine_window(args, 0.42, 0.5, 0.08); });
  registry.add("bartlett_window", Numerics::Rounds,
               [](const Arguments& args) { return window(args, [](double at) { return 1 - std::abs(at); }); });
  registry.add("kaiser_window", Numerics::Rounds, kaiser_window);
}

}  // namespace circlet::aten

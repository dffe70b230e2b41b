// Operators on complex tensors. Those that are linear in their operands go through the real kernels.
#include "kernels/reference/aten/complex.h"

#include <bit>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"
#include "runtime/ir/aten_complex.h"

namespace circlet::aten {
namespace {

DType result_part_type(const Arguments& args) { return args.call().output_value(0).type.dtype; }

// The arguments that hold a linear operator's data. The others are indices, masks and options.
bool is_data(std::string_view name) {
  for (const std::string_view data : {"self", "a", "other", "tensors", "src", "value", "values", "fill_value", "s"}) {
    if (name == data) return true;
  }
  return false;
}

// The call with one part in the place of each complex operand and literal. `wants_imaginary` is asked for each in turn.
class RealCall {
 public:
  RealCall(const Arguments& args, const std::function<bool()>& wants_imaginary)
      : args_(args), node_(unmarked(args.call().node())), inputs_(args.call().inputs()) {
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) {
      if (!is_complex_operand(args.call().node(), slot)) continue;
      const Parts parts = parts_of(inputs_[slot]);
      inputs_[slot] = wants_imaginary() ? parts.imaginary : parts.real;
    }
    for (const auto& [name, argument] : args.call().node().attributes) {
      if (!is_complex_literal(argument)) continue;
      if (!is_data(name)) fail(ErrorKind::Unsupported, "the argument '{}' cannot be complex", name);
      node_.attributes.set(name, argument.list()[wants_imaginary() ? 1 : 0]);
    }
  }

  // Real data has no imaginary part.
  void zero_real_data() {
    const Node& original = args_.call().node();
    for (const auto& [name, argument] : original.attributes) {
      if (!is_data(name) || argument.is_none() || is_complex_literal(argument)) continue;
      for (const Attribute& one : argument.is<Attribute::List>() ? argument.list() : Attribute::List{argument}) {
        if (!one.is<Operand>()) {
          node_.attributes.set(name, 0.0);
        } else if (const std::size_t slot = one.operand().slot; !is_complex_operand(original, slot)) {
          inputs_[slot] = Tensor::wide(inputs_[slot].dtype(), inputs_[slot].shape());
        }
      }
    }
  }

  Tensors run() const {
    Call call(args_.call().graph(), node_, inputs_, args_.parallel());
    Tensors results = run_body(call);
    args_.note_terms(call.terms());
    return results;
  }

 private:
  const Arguments& args_;
  Node node_;
  Tensors inputs_;
};

Tensors part_by_part(const Arguments& args) {
  Tensors results = RealCall(args, [] { return false; }).run();
  RealCall second(args, [] { return true; });
  second.zero_real_data();
  const Tensors imaginary = second.run();
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (has_complex_results(args.call().node())) {
      results[i] = paired({results[i], imaginary[i]});
    } else if (results[i].dtype() == DType::Bool) {
      results[i] = maximum(results[i], imaginary[i]);  // other casts drop the imaginary part
    }
  }
  return results;
}

// For operators whose result does not depend on the values of a complex operand.
Tensors from_real_parts(const Arguments& args) {
  Tensors results = RealCall(args, [] { return false; }).run();
  if (!has_complex_results(args.call().node())) return results;
  return {paired({results.at(0), Tensor::wide(results[0].dtype(), results[0].shape())})};
}

// A product is the sum over each choice of parts, times i for every imaginary one.
Tensor product(const Arguments& args) {
  constexpr unsigned kMostFactors = 6;
  unsigned factors = 0;
  const RealCall first(args, [&] {
    ++factors;
    return false;
  });
  if (factors > kMostFactors) fail(ErrorKind::Unsupported, "a product has {} complex factors", factors);
  std::array<Tensor, 2> sums{first.run().at(0), {}};
  for (unsigned choice = 1; choice < 1U << factors; ++choice) {
    unsigned position = 0;
    Tensor term = RealCall(args, [&] { return (choice >> position++ & 1U) != 0; }).run().at(0);
    const int turns = std::popcount(choice);
    if (turns % 4 >= 2) term = multiply(term, Term::integer(-1));
    Tensor& sum = sums[turns % 2];
    sum = sum.defined() ? add(sum, term) : term;
  }
  require(factors > 0, "no factor is complex");
  return paired({sums[0], sums[1]});
}

// A function of the first one or two arguments. A real result is its real part.
Tensor elementwise(const Arguments& args, std::size_t count, const std::function<Complex(Complex, Complex)>& function) {
  const auto arguments = args.call().node().attributes.begin();
  const Parts a = parts_of(args, arguments[0].second), b = count == 2 ? parts_of(args, arguments[1].second) : a;
  const Shape shape = broadcast_shapes(a.real.shape(), b.real.shape());
  const DType declared = result_part_type(args), dtype = floating_type(declared);
  const DType common = is_floating(declared) ? declared : result_type({a.real, b.real});
  const auto plain = [&](const Tensor& part) { return expanded(converted(part, common), shape).to_reals(); };
  const std::array<std::vector<double>, 4> from{plain(a.real), plain(a.imaginary), plain(b.real), plain(b.imaginary)};
  Tensor pairs = Tensor::wide(dtype, joined(shape, {2}));
  const std::span<double> to = pairs.mutable_values<double>();
  for (std::size_t i = 0; i < from[0].size(); ++i) {
    const Complex result = function({from[0][i], from[1][i]}, {from[2][i], from[3][i]});
    to[2 * i] = result.real();
    to[2 * i + 1] = result.imag();
  }
  return has_complex_results(args.call().node()) ? pairs : converted(parts_of(pairs).real, declared);
}

Complex raised(Complex base, Complex exponent) {
  if (exponent == 0.0) return 1;
  if (exponent == 2.0) return base * base;
  if (base == 0.0) return exponent.real() > 0 ? Complex() : Complex(NAN, NAN);  // a pole has no direction
  const Complex logarithm = exponent * std::log(base);
  return std::exp(logarithm.real()) * std::polar(1.0, logarithm.imag());
}

// PyTorch divides each part by a zero's magnitude.
Complex quotient(Complex a, Complex b) { return b == 0.0 ? a / std::abs(b) : a / b; }

struct Function {
  std::string_view names;
  Numerics numerics;
  std::size_t operands;
  Complex (*apply)(Complex, Complex);
};

constexpr Numerics kRounds = Numerics::Rounds, kJumps = Numerics::RoundsThenSteps;
const Function kFunctions[] = {
    {"abs absolute", kRounds, 1, [](Complex z, Complex) { return Complex(std::abs(z)); }},
    {"angle", kJumps, 1, [](Complex z, Complex) { return Complex(std::arg(z)); }},
    {"conj _conj conj_physical _conj_physical", Numerics::Exact, 1, [](Complex z, Complex) { return std::conj(z); }},
    {"cos", kRounds, 1, [](Complex z, Complex) { return std::cos(z); }},
    {"exp", kRounds, 1, [](Complex z, Complex) { return std::exp(z); }},
    {"log", kJumps, 1, [](Complex z, Complex) { return std::log(z); }},
    {"reciprocal", kRounds, 1, [](Complex z, Complex) { return quotient(1, z); }},
    {"sgn", kJumps, 1, [](Complex z, Complex) { return z == 0.0 ? z : z / std::abs(z); }},
    {"sin", kRounds, 1, [](Complex z, Complex) { return std::sin(z); }},
    {"sqrt", kJumps, 1, [](Complex z, Complex) { return std::sqrt(z); }},
    {"square", kRounds, 1, [](Complex z, Complex) { return z * z; }},
    {"isreal", Numerics::Steps, 1, [](Complex z, Complex) { return Complex(z.imag() == 0 ? 1 : 0); }},
    {"complex", Numerics::Moves, 2, [](Complex a, Complex b) { return Complex(a.real(), b.real()); }},
    {"polar", kRounds, 2, [](Complex a, Complex b) { return a.real() * std::polar(1.0, b.real()); }},
    {"div.Tensor div.Scalar true_divide", kRounds, 2, quotient},
    {"pow", kJumps, 2, raised},
    {"eq", Numerics::Steps, 2, [](Complex a, Complex b) { return Complex(a == b ? 1 : 0); }},
    {"ne", Numerics::Steps, 2, [](Complex a, Complex b) { return Complex(a != b ? 1 : 0); }},
};

}  // namespace

Parts parts_of(const Tensor& pairs) {
  require(pairs.rank() > 0 && pairs.shape().back() == 2, "{} is no complex tensor", pairs.type().text());
  return {selected(pairs, pairs.rank() - 1, 0), selected(pairs, pairs.rank() - 1, 1)};
}

Parts parts_of(const Arguments& args, const Attribute& argument) {
  const auto number = [](const Attribute& part) { return Term::real(part.real()).tensor; };
  if (is_complex_literal(argument)) return {number(argument.list()[0]), number(argument.list()[1])};
  Tensor x = argument.is<Operand>() ? args.call().input(argument.operand().slot) : number(argument);
  if (argument.is<Operand>() && is_complex_operand(args.call().node(), argument.operand().slot)) return parts_of(x);
  x = converted(x, floating_type(x.dtype()));
  return {x, Tensor::wide(x.dtype(), x.shape())};
}

Tensor paired(const Parts& parts) {
  const Tensor &real = parts.real, &imaginary = parts.imaginary;
  if (real.shares_storage_with(imaginary) && real.size() > 0) {
    return real.view(joined(real.shape(), {2}), joined(real.strides(), {imaginary.offset() - real.offset()}),
                     real.offset());
  }
  return concatenated({unsqueezed(real, real.rank()), unsqueezed(imaginary, real.rank())}, real.rank());
}

void add_complex(Registry& registry) {
  constexpr Numerics kMoves = Numerics::Moves;
  const Registry::Scope scope(registry, "complex.");
  for (const Function& function : kFunctions) {
    registry.add_closure(function.names, function.numerics, [&function](const Arguments& args) {
      return Tensors{elementwise(args, function.operands, function.apply)};
    });
  }
  registry.add("view_as_real view_as_complex view_as_real_copy view_as_complex_copy", kMoves,
               [](const Arguments& args) { return args.self(); });
  registry.add("real", kMoves, [](const Arguments& args) { return parts_of(args.self()).real; });
  registry.add("imag", kMoves, [](const Arguments& args) { return parts_of(args.self()).imaginary; });
  registry.add(
      "alias cat chunk clone concat concatenate constant_pad_nd contiguous detach diagonal expand expand_as "
      "fft_fftshift fft_ifftshift flatten flip gather index index_select lift_fresh_copy mT movedim narrow numpy_T pad "
      "permute repeat repeat_interleave.self_int reshape reshape_as resolve_conj resolve_neg roll select "
      "select_scatter "
      "slice slice_scatter split split_with_sizes squeeze stack swapaxes t tile transpose unbind unflatten unfold "
      "unsqueeze view.default view_as _unsafe_view alias_copy atleast_1d atleast_2d atleast_3d broadcast_to diag "
      "diag_embed expand_copy fliplr flipud hstack permute_copy pixel_shuffle pixel_unshuffle ravel "
      "split_with_sizes_copy squeeze_copy t_copy transpose_copy tril triu unsqueeze_copy view_copy.default vstack",
      kMoves, part_by_part);
  registry.add(
      "fill full full_like masked_fill neg new_full scalar_tensor where.self where.ScalarOther where.ScalarSelf",
      Numerics::Exact, part_by_part);
  registry.add("copy to type_as _to_copy", Numerics::Steps, part_by_part);
  registry.add("add sub rsub", kRounds, part_by_part);
  registry.add("cumsum index_put mean sum", Numerics::Sums, part_by_part);
  registry.add(
      "empty empty_like eye new_empty new_ones new_zeros ones ones_like sym_numel sym_size zero zeros zeros_like "
      "_assert_tensor_metadata",
      Numerics::Exact, from_real_parts);
  registry.add("mul multiply", kRounds, product);
  registry.add("bmm dot einsum matmul mm mv outer tensordot", Numerics::Sums, product);
}

}  // namespace circlet::aten

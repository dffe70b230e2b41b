#include "converter/lower/complex.h"

#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"
#include "runtime/ir/aten_complex.h"

namespace circlet::converter {
namespace {

// A node as its real operator, for which each complex operand or literal stands for one of its parts.
class RealForm {
 public:
  explicit RealForm(Arguments& args) : args_(args), node_(unmarked(args.node())) {
    for (const auto& entry : args.node().attributes) args.ignore({entry.first});  // the real lowering answers for them
    for (std::size_t slot = 0; slot < node_.inputs.size(); ++slot) {
      const Value& declared = args.source().value(node_.inputs[slot]);
      const bool is_complex = is_complex_operand(args.node(), slot);
      node_.inputs[slot] = graph_.add_value(is_complex ? without_pairs(declared) : declared);
      operands_.push_back(is_complex ? parts_of(args.input(slot)) : Complex{args.input(slot), {}});
      if (is_complex) complex_count_ += 1;
    }
    for (ValueId& id : node_.outputs) {
      const Value& declared = args.source().value(id);
      id = graph_.add_value(has_complex_results(args.node()) ? without_pairs(declared) : declared);
    }
    for (const auto& [name, argument] : node_.attributes) {
      if (!is_complex_literal(argument)) continue;
      if (!holds_elements(name)) refuse("its argument '{}' cannot be complex", name);
      complex_count_ += 1;
    }
  }

  int complex_count() const { return complex_count_; }

  // Bit i of `imaginary` chooses the part of the i-th complex argument.
  Exprs lower(std::uint64_t imaginary, bool drops_real_elements = false) const {
    const auto next_is_imaginary = [&] {
      const bool chosen = imaginary % 2 == 1;
      imaginary = imaginary == kAll ? kAll : imaginary / 2;
      return chosen;
    };
    Node node = node_;
    Exprs values;
    for (const Complex& z : operands_)
      values.push_back(z.imaginary.defined() && next_is_imaginary() ? z.imaginary : z.real);
    for (const auto& [name, argument] : node_.attributes) {
      if (is_complex_literal(argument)) {
        node.attributes.set(name, argument.list()[next_is_imaginary() ? 1 : 0]);
      } else if (drops_real_elements && holds_elements(name) && !argument.is_none()) {
        node.attributes.set(name, without_real_elements(argument, values));
      }
    }
    values.resize(graph_.values.size());
    LoweredGraph graph{graph_, args_.builder(), values, std::vector<const Node*>(values.size()),
                       std::vector<bool>(values.size(), true)};
    Arguments arguments(graph, node);
    Exprs results = (*lowerings().find(node.op))(arguments);
    arguments.require_all_consumed();
    for (Expr& result : results) result = cast(result, args_.result_dtype());
    return results;
  }

  static constexpr std::uint64_t kAll = UINT64_MAX;

 private:
  // As opposed to positions, conditions and options.
  static bool holds_elements(std::string_view name) {
    return name == "self" || name == "other" || name == "tensors" || name == "src" || name == "s" ||
           name.find("value") != std::string_view::npos;
  }

  Attribute without_real_elements(const Attribute& argument, Exprs& values) const {
    if (argument.is<Attribute::List>()) {
      for (const Attribute& element : argument.list()) without_real_elements(element, values);
    } else if (!argument.is<Operand>()) {
      return 0;
    } else if (const Complex& z = operands_[argument.operand().slot]; !z.imaginary.defined()) {
      values[argument.operand().slot] = z.imaginary_or_zero();
    }
    return argument;
  }

  Arguments& args_;
  Node node_;
  Graph graph_;
  std::vector<Complex> operands_;
  int complex_count_ = 0;
};

// For operators that move, choose or add up elements.
Exprs on_both_parts(Arguments& args) {
  const RealForm form(args);
  Exprs results = form.lower(0);
  const Exprs imaginary = form.lower(RealForm::kAll, true);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (has_complex_results(args.node())) results[i] = Complex{results[i], imaginary[i]}.pairs();
    if (args.result_dtype() == DType::Bool) results[i] = results[i] | imaginary[i];
  }
  return results;
}

// For operators that read only a complex operand's shape.
Expr on_shape(Arguments& args) {
  const Expr result = RealForm(args).lower(0).at(0);
  return has_complex_results(args.node()) ? Complex{result, {}}.pairs() : result;
}

// The product with the first `fixed` complex factors replaced by the parts that `imaginary` chooses.
Complex expanded_product(const RealForm& form, int fixed, std::uint64_t imaginary) {
  if (fixed == form.complex_count()) return {form.lower(imaginary).at(0), {}};
  const Complex a = expanded_product(form, fixed + 1, imaginary);
  const Complex b = expanded_product(form, fixed + 1, imaginary | std::uint64_t{1} << fixed);
  return a.imaginary.defined() ? Complex{a.real - b.imaginary, a.imaginary + b.real} : Complex{a.real, b.real};
}

Expr multilinear(Arguments& args) {
  const RealForm form(args);
  if (form.complex_count() > 6) refuse("it has {} complex factors", form.complex_count());
  return expanded_product(form, 0, 0).pairs();
}

Complex self(Arguments& args) { return complex_operand(args, "self"); }
Expr magnitude(const Complex& z) { return hypot(z.real, z.imaginary_or_zero()); }
Expr phase(const Complex& z) { return atan2(z.imaginary_or_zero(), z.real); }
Complex polar(Expr length, Expr angle) { return {length * cos(angle), length * sin(angle)}; }
Complex exponential(const Complex& z) { return polar(exp(z.real), z.imaginary_or_zero()); }
Complex logarithm(const Complex& z) { return {log(magnitude(z)), phase(z)}; }

// The divisor is scaled first, so that its square cannot overflow. A zero counts as +0, as in PyTorch.
Complex quotient(const Complex& a, const Complex& b) {
  if (!b.imaginary.defined()) return a.each([&](Expr part) { return part / select(equal(b.real, 0), 0, b.real); });
  const Expr scale = maximum(abs(b.real), abs(b.imaginary)), is_zero = equal(scale, 0);
  const Complex mirrored{select(is_zero, 1, b.real / scale), select(is_zero, 0, -b.imaginary / scale)};
  const Expr divisor = (square(mirrored.real) + square(mirrored.imaginary)) * scale;
  return (a * mirrored).each([&](Expr part) { return part / divisor; });
}

Expr root(Arguments& args) {
  const Complex z = self(args);
  const Expr large = sqrt((magnitude(z) + abs(z.real)) * 0.5);
  const Expr small = select(equal(large, 0), 0, abs(z.imaginary) / (large * 2));
  return Complex{select(z.real < 0, small, large), with_sign_of(select(z.real < 0, large, small), z.imaginary)}.pairs();
}

Expr raise(Arguments& args) {
  const Complex base = self(args), exponent = complex_operand(args, "exponent");
  if (exponent.real.rank() == 0 && exponent.real.is_all(2) && !exponent.imaginary.defined())
    return (base * base).pairs();
  const Complex result = exponential(exponent * logarithm(base));
  const Expr is_zero = equal(magnitude(base), 0) & (exponent.real >= 0);
  return Complex{select(is_zero, cast(equal(exponent.real, 0), args.dtype()), result.real),
                 select(is_zero, 0, result.imaginary)}
      .pairs();
}

Expr sine_or_cosine(Arguments& args) {
  const Complex z = self(args);
  const Expr even = (exp(z.imaginary) + exp(-z.imaginary)) * 0.5, odd = tanh(z.imaginary) * even;
  return args.name_has("sin") ? Complex{sin(z.real) * even, cos(z.real) * odd}.pairs()
                              : Complex{cos(z.real) * even, -sin(z.real) * odd}.pairs();
}

Expr direction(Arguments& args) {
  const Expr length = magnitude(self(args));
  return self(args).each([&](Expr part) { return select(equal(length, 0), 0, part / length); }).pairs();
}

Expr conjugate(Arguments& args) {
  if (!has_complex_results(args.node())) return args.tensor("self");
  // functionalized() writes through a view by taking that view of integer positions.
  if (!is_floating(args.dtype())) refuse("the model writes through a conjugate view");
  return args.self() * args.builder().constant(Tensor::of_reals(args.dtype(), {2}, {1, -1}));
}

Expr are_equal(Arguments& args) {
  const bool is_double = args.tensor("self").dtype() == DType::Float64;
  const DType dtype = is_double ? DType::Float64 : DType::Float32;
  const Complex a = complex_operand(args, "self", dtype), b = complex_operand(args, "other", dtype);
  return equal(a.real, b.real) & equal(a.imaginary_or_zero(), b.imaginary_or_zero());
}

std::string complex_forms(std::string_view names) {
  std::string result = "complex::";
  for (const char letter : names) result += letter == ' ' ? " complex::" : std::string(1, letter);
  return result;
}

}  // namespace

Expr Complex::imaginary_or_zero() const {
  return imaginary.defined() ? imaginary : broadcast_to(Term(0).like(real), real.sizes());
}

Expr Complex::pairs() const {
  const Sizes sizes = broadcast_sizes(real.sizes(), imaginary_or_zero().sizes());
  return stack({broadcast_to(real, sizes), broadcast_to(imaginary_or_zero(), sizes)}, -1);
}

Complex parts_of(Expr pairs) {
  const Node* packing = pairs.made_by("PACK");
  if (packing != nullptr && packing->inputs.size() == 2 && packing->attributes.at("axis").integer() == pairs.rank() - 1)
    return {pairs.builder().input(*packing, 0), pairs.builder().input(*packing, 1)};
  return {pick(pairs, -1, 0), pick(pairs, -1, 1)};
}

Complex complex_operand(Arguments& args, std::string_view name, DType dtype) {
  const Attribute& argument = args.raw(name);
  if (is_complex_literal(argument)) {
    return {args.builder().number(dtype, argument.list()[0].real()),
            args.builder().number(dtype, argument.list()[1].real())};
  }
  const Expr x = args.operand(name, dtype);
  return argument.is<Operand>() && is_complex_operand(args.node(), argument.operand().slot) ? parts_of(x)
                                                                                            : Complex{x, {}};
}

Complex product_of(const Complex& a, const Complex& b, Expr (*multiply)(Expr, Expr)) {
  if (!a.imaginary.defined()) return b.each([&](Expr part) { return multiply(a.real, part); });
  const Complex first = a.each([&](Expr part) { return multiply(part, b.real); });
  if (!b.imaginary.defined()) return first;
  return {first.real - multiply(a.imaginary, b.imaginary), first.imaginary + multiply(a.real, b.imaginary)};
}

Complex operator*(const Complex& a, const Complex& b) {
  return product_of(a, b, [](Expr x, Expr y) { return x * y; });
}

void add_complex(Lowerings& table) {
  table.add(complex_forms(
                "atleast_1d atleast_2d atleast_3d broadcast_to diag diag_embed fliplr flipud hstack pixel_shuffle "
                "pixel_unshuffle ravel tril triu vstack "
                "alias clone contiguous detach lift_fresh_copy resolve_conj resolve_neg copy to type_as _to_copy "
                "view.default view_as _unsafe_view reshape reshape_as flatten unflatten squeeze unsqueeze expand "
                "expand_as permute transpose swapaxes movedim t mT numpy_T diagonal unfold slice narrow select chunk "
                "split split_with_sizes unbind gather index index_select slice_scatter select_scatter index_put "
                "masked_fill where.self where.ScalarOther where.ScalarSelf cat concat concatenate stack pad "
                "constant_pad_nd repeat repeat_interleave.self_int tile flip roll fft_fftshift fft_ifftshift fill full "
                "full_like new_full scalar_tensor add sub rsub neg sum mean cumsum"),
            on_both_parts);
  table.add(
      complex_forms("empty empty_like new_empty zero zeros zeros_like new_zeros ones ones_like new_ones eye sym_size "
                    "sym_numel"),
      on_shape);
  table.add(complex_forms("mul multiply matmul mm bmm mv dot outer einsum tensordot"), multilinear);
  table.add(complex_forms("view_as_real view_as_complex"), [](Arguments& a) { return a.tensor("self"); });
  table.add(complex_forms("conj _conj conj_physical _conj_physical"), conjugate);
  table.add(complex_forms("abs absolute"), [](Arguments& a) { return magnitude(self(a)); });
  table.add(complex_forms("div.Tensor div.Scalar true_divide"),
            [](Arguments& a) { return quotient(self(a), complex_operand(a, "other")).pairs(); });
  table.add(complex_forms("sin cos"), sine_or_cosine);
  table.add("complex::real", [](Arguments& a) { return self(a).real; });
  table.add("complex::imag", [](Arguments& a) { return self(a).imaginary; });
  table.add("complex::angle", [](Arguments& a) { return phase(self(a)); });
  table.add("complex::complex", [](Arguments& a) { return Complex{a.operand("real"), a.operand("imag")}.pairs(); });
  table.add("complex::polar", [](Arguments& a) { return polar(a.operand("abs"), a.operand("angle")).pairs(); });
  table.add("complex::reciprocal", [](Arguments& a) {
    return quotient({a.builder().number(a.dtype(), 1), {}}, self(a)).pairs();
  });
  table.add("complex::square", [](Arguments& a) { return (self(a) * self(a)).pairs(); });
  table.add("complex::exp", [](Arguments& a) { return exponential(self(a)).pairs(); });
  table.add("complex::log", [](Arguments& a) { return logarithm(self(a)).pairs(); });
  table.add("complex::sqrt", root);
  table.add("complex::pow", raise);
  table.add("complex::sgn", direction);
  table.add("complex::eq", are_equal);
  table.add("complex::ne", [](Arguments& a) { return !are_equal(a); });
  table.add("complex::isreal", [](Arguments& a) { return equal(parts_of(a.tensor("self")).imaginary, 0); });
}

}  // namespace circlet::converter

// Products of matrices and vectors.
#include "kernels/reference/aten/products.h"

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

Shape batch_of(const Shape& shape) { return part_of(shape, 0, shape.size() - 2); }

// Where each matrix of the batch starts, relative to the first.
std::vector<std::int64_t> matrix_offsets(const Tensor& tensor, const Shape& batch) {
  const Shape shape = joined(batch, part_of(tensor.shape(), tensor.rank() - 2, tensor.rank()));
  return offsets_of(batch, batch_of(expanded(tensor, shape).strides()));
}

// Both operands have at least two axes.
Tensor batched_product(const Tensor& left, const Tensor& right, Parallel& parallel) {
  const DType dtype = promote_types(left.dtype(), right.dtype());
  const std::int64_t rows = left.shape()[left.rank() - 2], depth = left.shape().back(), columns = right.shape().back();
  require(right.shape()[right.rank() - 2] == depth, "matrices of shapes {} and {} cannot be multiplied",
          shape_text(left.shape()), shape_text(right.shape()));
  const Shape batch = broadcast_shapes(batch_of(left.shape()), batch_of(right.shape()));
  const Shape shape = joined(batch, {rows, columns});
  if (depth == 0 || element_count(shape) == 0) return Tensor::wide(dtype, shape);
  if (!is_floating(dtype)) {
    Tensor sum = Tensor::zeros(dtype, shape);
    for (std::int64_t k = 0; k < depth; ++k) {
      sum = add(sum, multiply(narrowed(left, left.rank() - 1, k, 1), narrowed(right, right.rank() - 2, k, 1)));
    }
    return sum;
  }
  Tensor result = Tensor::wide_uninitialized(dtype, shape);
  double* to = result.mutable_values<double>().data();
  const Tensor a = multipliable(left), b = multipliable(right);
  if (b.rank() == 2) {
    dense_product(matrix_of(reshaped(a, {-1, depth})), matrix_of(b), to, columns, DenseUpdate::Overwrite, parallel);
    return result;
  }
  const std::vector<std::int64_t> a_offsets = matrix_offsets(a, batch), b_offsets = matrix_offsets(b, batch);
  for (std::size_t i = 0; i < a_offsets.size(); ++i, to += rows * columns) {
    dense_product(matrix_of(a, a_offsets[i]), matrix_of(b, b_offsets[i]), to, columns, DenseUpdate::Overwrite,
                  parallel);
  }
  return result;
}

Tensor product_of(const Arguments& args, std::size_t first) {
  const Tensor left = args.term(first).tensor;
  args.note_terms(with_rank(left, 1).shape().back());
  return matmul(left, args.term(first + 1).tensor, args.parallel());
}

// beta * self + alpha * product. A beta of zero ignores self, NaN included.
Tensor accumulate(const Arguments& args, const Tensor& product) {
  const DType dtype = promote_types(product.dtype(), args.self().dtype());
  const Term added = scaled(converted(product, dtype), args.term("alpha"), dtype);
  if (args.exact_real("beta") == 0) return added.tensor;
  return add(added, scaled(args.self(), args.term("beta"), dtype));
}

Tensor outer(const Tensor& a, const Tensor& b) { return multiply(along_axis(a, 0, 2), b); }

Tensor tensordot(const Arguments& args, const Shape& left_dims, const Shape& right_dims) {
  Tensor a = args.self(), b = args.tensor("other");
  require(left_dims.size() == right_dims.size(), "the two lists of dimensions differ in length");
  Axes a_summed, b_summed;
  for (std::size_t i = 0; i < left_dims.size(); ++i) {
    a_summed.push_back(wrap_axis(left_dims[i], a.rank()));
    b_summed.push_back(wrap_axis(right_dims[i], b.rank()));
    require(a.rank() > 0 && b.rank() > 0, "a tensor of rank 0 has no dimension to sum over");
    if (b.shape()[b_summed[i]] == 1) a = summed(a, {a_summed[i]}, true);
    if (a.shape()[a_summed[i]] == 1) b = summed(b, {b_summed[i]}, true);
  }
  Shape shape;
  const auto as_matrix = [&](const Tensor& x, const Axes& last) {
    Axes order = axis_range(0, x.rank());
    std::erase_if(order, [&](std::size_t axis) { return std::find(last.begin(), last.end(), axis) != last.end(); });
    const std::size_t kept = order.size();
    order.insert(order.end(), last.begin(), last.end());
    const Tensor moved = permuted(x, order);
    shape = joined(shape, part_of(moved.shape(), 0, kept));
    return reshaped(
        moved, {element_count(part_of(moved.shape(), 0, kept)), element_count(part_of(moved.shape(), kept, x.rank()))});
  };
  a = as_matrix(a, a_summed);
  b = as_matrix(b, b_summed);
  args.note_terms(a.shape()[1]);
  return reshaped(linear(a, b, {}, args.parallel()), shape);
}

Tensor bilinear(const Arguments& args) {
  const Tensor first = args.tensor("input1"), second = args.tensor("input2"), weight = args.tensor("weight");
  require_rank(first, 1, SIZE_MAX, "input1");
  require_rank(second, first.rank(), first.rank(), "input2");
  require_rank(weight, 3, 3, "weight");
  const std::int64_t pairs = element_count(part_of(weight.shape(), 1, 3));
  const Tensor products = multiply(unsqueezed(first, first.rank()), unsqueezed(second, second.rank() - 1));
  args.note_terms(pairs);
  return linear(reshaped(products, joined(batch_of(products.shape()), {pairs})),
                reshaped(weight, {weight.shape()[0], pairs}), args.optional_tensor("bias"), args.parallel());
}

Tensor kron(const Arguments& args) {
  const std::size_t rank = std::max(args.self().rank(), args.tensor("other").rank());
  const Tensor a = with_rank(args.self(), rank), b = with_rank(args.tensor("other"), rank);
  Shape a_spread, b_spread, shape;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    a_spread = joined(a_spread, {a.shape()[axis], 1});
    b_spread = joined(b_spread, {1, b.shape()[axis]});
    shape.push_back(times(a.shape()[axis], b.shape()[axis]));
  }
  return reshaped(multiply(reshaped(a, a_spread), reshaped(b, b_spread)), shape);
}

Tensor cross(const Arguments& args) {
  const Shape shape = broadcast_shapes(args.self().shape(), args.tensor("other").shape());
  const Tensor a = expanded(args.self(), shape), b = expanded(args.tensor("other"), shape);
  const std::size_t axis =
      wrap_axis(args.integer_or("dim", std::find(shape.begin(), shape.end(), 3) - shape.begin()), shape.size());
  require(!shape.empty() && shape[axis] == 3, "a cross product needs a dimension of size 3");
  const Shape next{1, 2, 0}, previous{2, 0, 1};
  args.note_terms(2);
  return subtract(multiply(taken_along(a, axis, next), taken_along(b, axis, previous)),
                  multiply(taken_along(a, axis, previous), taken_along(b, axis, next)));
}

Tensor multi_dot(const Arguments& args) {
  Tensor result;
  for (const Tensor& factor : args.tensors("tensors")) {
    require_rank(factor, 1, 2, "tensors");
    if (result.defined()) args.note_terms(std::max(args.call().terms(), factor.shape()[0]));
    result = result.defined() ? matmul(result, factor, args.parallel()) : factor;
  }
  return result;
}

// Hugging Face's mixtures of experts: the rows up to each offset are multiplied by that expert's matrix.
Tensor grouped_product(const Arguments& args) {
  const Tensor rows = args.self(), weights = args.tensor("weight");
  require_rank(rows, 2, 2, "input");
  require_rank(weights, 3, 3, "weight");
  const Tensor result = Tensor::wide(rows.dtype(), {rows.shape()[0], weights.shape()[2]});
  std::int64_t start = 0, expert = 0;
  for (const std::int64_t end : args.tensor("offs").to_integers()) {
    if (end < start || end > rows.shape()[0])
      fail(ErrorKind::Undefined, "offs[{}] is {}, which is out of range", expert, end);
    narrowed(result, 0, start, end - start)
        .assign(matmul(narrowed(rows, 0, start, end - start), selected(weights, 0, expert++), args.parallel()));
    start = end;
  }
  args.note_terms(rows.shape()[1]);
  return result;
}

Tensor trilinear(const Arguments& args) {
  const std::size_t rank = args.self().rank() + args.integers("expand1").size();
  const auto axes_of = [&](const std::string& name) {
    Axes axes;
    for (const std::int64_t dim : args.integers(name)) axes.push_back(wrap_axis(dim, rank));
    std::sort(axes.begin(), axes.end());
    return axes;
  };
  const auto factor = [&](const std::string& number) {
    Tensor x = args.tensor("i" + number);
    for (const std::size_t axis : axes_of("expand" + number)) x = unsqueezed(x, axis);
    return x;
  };
  const Tensor terms = multiply(multiply(factor("1"), factor("2")), factor("3"));
  require_rank(terms, rank, rank, "the product");
  const Tensor result = summed(terms, axes_of("sumdim"));
  args.note_terms(terms.size() / std::max<std::int64_t>(result.size(), 1));
  return result;
}

Tensor vandermonde(const Arguments& args) {
  require_rank(args.self(), 1, SIZE_MAX, "x");
  const Tensor x = converted(args.self(), is_floating(args.self().dtype()) ? args.self().dtype() : DType::Int64);
  const std::int64_t count = args.integer_or("N", x.shape().back());
  const Tensor result = Tensor::wide(x.dtype(), joined(x.shape(), {count}));
  Tensor column = filled(x.dtype(), x.shape(), Scalar::integer(1));
  for (std::int64_t i = 0; i < count && x.size() > 0; ++i, column = multiply(column, x))
    selected(result, x.rank(), args.is_operator("linalg") || args.flag("increasing") ? i : count - 1 - i)
        .assign(column);
  return result;
}

}  // namespace

Tensor multipliable(const Tensor& tensor) {
  const bool is_plain = tensor.stored_as() == DType::Float32 || tensor.stored_as() == DType::Float64;
  return is_plain ? tensor : tensor.cast(byte_width(tensor.stored_as()) <= 2 ? DType::Float32 : DType::Float64);
}

DenseMatrix matrix_of(const Tensor& tensor, std::int64_t offset) {
  const std::size_t last = tensor.rank() - 1;
  const Shape& shape = tensor.shape();
  const Shape strides = tensor.strides();
  const Tensor first = tensor.view({}, {}, tensor.offset() + offset);
  if (tensor.stored_as() == DType::Float32) {
    return {first.values<float>().data(), shape[last - 1], shape[last], strides[last - 1], strides[last]};
  }
  return {first.values<double>().data(), shape[last - 1], shape[last], strides[last - 1], strides[last]};
}

Tensor matmul(const Tensor& left, const Tensor& right, Parallel& parallel) {
  require(left.rank() > 0 && right.rank() > 0, "a tensor of rank 0 is no matrix");
  Tensor result = batched_product(with_rank(left, 2), right.rank() == 1 ? unsqueezed(right, 1) : right, parallel);
  if (left.rank() == 1) result = selected(result, result.rank() - 2, 0);
  return right.rank() == 1 ? selected(result, result.rank() - 1, 0) : result;
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias, Parallel& parallel) {
  require_rank(weight, 1, 2, "weight");
  const Tensor product = matmul(input, transposed(weight, 0, weight.rank() - 1), parallel);
  return bias.defined() ? add(product, bias) : product;
}

void add_products(Registry& registry) {
  constexpr auto adds_plainly = [](const Node& node) {
    const auto is_one = [&](const char* name) {
      const Attribute factor = node.attributes.get_or(name, 1);
      return factor == Attribute(1) || factor == Attribute(1.0);
    };
    return is_one("alpha") && is_one("beta");
  };
  constexpr Numerics kSums = Numerics::Sums;
  registry.add("matmul linalg_matmul mm bmm mv dot vdot", {kSums, Form::Multiplies},
               [](const Arguments& args) { return product_of(args, 0); });
  registry.add("addmm addmv baddbmm", Traits(kSums, Form::Multiplies).only_if(adds_plainly),
               [](const Arguments& args) { return accumulate(args, product_of(args, 1)); });
  registry.add("addbmm", Traits(kSums, Form::Multiplies).only_if(adds_plainly), [](const Arguments& args) {
    const Tensor products = product_of(args, 1);
    args.note_terms(args.call().terms() * with_rank(products, 1).shape()[0]);
    return accumulate(args, summed(products, {0}));
  });
  registry.add("linear", {kSums, Form::Multiplies}, [](const Arguments& args) {
    args.note_terms(with_rank(args.self(), 1).shape().back());
    return linear(args.self(), args.tensor("weight"), args.optional_tensor("bias"), args.parallel());
  });
  registry.add("addr", Numerics::Rounds,
               [](const Arguments& args) { return accumulate(args, outer(args.tensor("vec1"), args.tensor("vec2"))); });
  registry.add("outer ger", {Numerics::Rounds, Form::Multiplies},
               [](const Arguments& args) { return outer(args.self(), args.tensor("vec2")); });
  registry.add("tensordot", {kSums, Form::Multiplies}, [](const Arguments& args) {
    return tensordot(args, args.integers("dims_self"), args.integers("dims_other"));
  });
  registry.add("inner", {kSums, Form::Multiplies}, [](const Arguments& args) {
    const Tensor a = args.self(), b = args.tensor("other");
    return a.rank() == 0 || b.rank() == 0 ? multiply(a, b) : tensordot(args, {-1}, {-1});
  });
  registry.add("linalg_vecdot", {kSums, Form::Multiplies}, [](const Arguments& args) {
    const Tensor products = with_rank(multiply(args.term(0), args.term(1)), 1);
    const std::size_t axis = args.axis("dim", products.rank());
    args.note_terms(products.shape()[axis]);
    return summed(products, {axis});
  });
  registry.add("linalg_multi_dot", kSums, multi_dot);
  registry.add("transformers.grouped_mm_fallback", kSums, grouped_product);
  registry.add("bilinear", kSums, bilinear);
  registry.add("kron", Numerics::Rounds, kron);
  registry.add("cross linalg_cross", kSums, cross);
  registry.add("_trilinear", kSums, trilinear);
  registry.add("vander linalg_vander", Numerics::Rounds, vandermonde);
  registry.add("_int_mm", Numerics::Exact, [](const Arguments& args) {
    return matmul(args.self().cast(DType::Int32), args.tensor("mat2").cast(DType::Int32), args.parallel());
  });
}

}  // namespace circlet::aten

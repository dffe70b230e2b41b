// Inverses, determinants and linear systems, on batches of square matrices.
#include <Eigen/Dense>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/products.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Shape batch_of(const Tensor& x) { return part_of(x.shape(), 0, x.rank() - 2); }
Tensor flipped(const Tensor& x) { return transposed(x, x.rank() - 2, x.rank() - 1); }

Tensor square_operand(const Tensor& x) {
  require_rank(x, 2, SIZE_MAX, "the matrix");
  require(x.shape().back() == x.shape()[x.rank() - 2], "a matrix of shape {} is not square", shape_text(x.shape()));
  return x;
}

// For each pair of matrices in the broadcast batches, one of the second's shape, or a single number.
Tensor for_each_matrix(const Arguments& args, const Tensor& a, const Tensor& b, bool gives_number,
                       const std::function<Matrix(const Matrix&, const Matrix&)>& function) {
  const Shape batch = broadcast_shapes(batch_of(square_operand(a)), batch_of(b));
  const std::int64_t size = a.shape().back(), columns = b.shape().back();
  const Tensor left = expanded(a, joined(batch, {size, size})).cast(DType::Float64);
  const Tensor right = expanded(b, joined(batch, {size, columns})).cast(DType::Float64);
  Tensor result = Tensor::wide(floating_type(a.dtype()), gives_number ? batch : right.shape());
  double* next = result.mutable_values<double>().data();
  args.note_terms(size);
  for (std::int64_t i = 0; i < element_count(batch) && result.size() > 0; ++i) {
    const Matrix one =
        function(Eigen::Map<const Matrix>(left.values<double>().data() + i * size * size, size, size),
                 Eigen::Map<const Matrix>(right.values<double>().data() + i * size * columns, size, columns));
    next = std::copy_n(one.data(), one.size(), next);
  }
  return result;
}

Tensor solved(const Arguments& args, const Tensor& a, const Tensor& b) {
  return for_each_matrix(args, a, b, false, [](const Matrix& left, const Matrix& right) -> Matrix {
    const Eigen::PartialPivLU<Matrix> factors(left);
    const Eigen::VectorXd pivots = factors.matrixLU().diagonal().cwiseAbs();
    // Rounding may leave a little of a pivot that is really zero.
    if (pivots.minCoeff() <= 1e-14 * pivots.maxCoeff()) fail(ErrorKind::Undefined, "the matrix is singular");
    return factors.solve(right);
  });
}

Tensor identity_like(const Tensor& a) {
  Tensor result = Tensor::wide(a.dtype(), square_operand(a).shape());
  Tensor diagonal = diagonal_of(result, 0, a.rank() - 2, a.rank() - 1);
  diagonal.assign(filled(a.dtype(), diagonal.shape(), Scalar::integer(1)));
  return result;
}

Tensor triangle_of(const Arguments& args, const Tensor& a, bool upper) {
  return for_each_matrix(args, a, a, false, [&](const Matrix& x, const Matrix&) {
    Matrix kept = upper ? Matrix(x.triangularView<Eigen::Upper>()) : Matrix(x.triangularView<Eigen::Lower>());
    if (args.flag("unitriangular")) kept.diagonal().setOnes();
    return kept;
  });
}

Tensor solve(const Arguments& args, const Tensor& a) {
  const Tensor b = args.tensor("B");
  const bool is_vector = b.rank() == 1 || b.shape() == part_of(a.shape(), 0, a.rank() - 1);
  if (is_vector && !args.has("upper")) {
    const Tensor column = solved(args, a, unsqueezed(b, b.rank()));
    return selected(column, column.rank() - 1, 0);
  }
  return args.flag("left") ? solved(args, a, b) : flipped(solved(args, flipped(a), flipped(b)));
}

// Its sign, or the logarithm of its magnitude.
Tensor determinant_part(const Arguments& args, bool is_sign) {
  return for_each_matrix(args, args.self(), args.self(), true, [=](const Matrix& x, const Matrix&) -> Matrix {
    if (x.size() == 0) return Matrix::Constant(1, 1, is_sign ? 1 : 0);
    const Eigen::PartialPivLU<Matrix> factors(x);
    const Eigen::ArrayXd pivots = factors.matrixLU().diagonal();
    const double sign = pivots.sign().prod() * static_cast<double>(factors.permutationP().determinant());
    return Matrix::Constant(1, 1, is_sign ? sign : pivots.abs().log().sum());
  });
}

Tensor cholesky(const Arguments& args) {
  const bool upper = args.flag("upper");
  return for_each_matrix(args, args.self(), args.self(), false, [=](const Matrix& x, const Matrix&) -> Matrix {
    const Eigen::LLT<Matrix> factors(upper ? Matrix(x.transpose()) : x);
    if (factors.info() != Eigen::Success) fail(ErrorKind::Undefined, "the matrix is not positive-definite");
    const Matrix lower = factors.matrixL();
    return upper ? Matrix(lower.transpose()) : lower;
  });
}

Tensor matrix_power(const Arguments& args) {
  Tensor result = identity_like(args.self());
  Tensor factor = args.integer("n") < 0 ? solved(args, args.self(), result) : args.self();
  for (std::int64_t rest = std::abs(args.integer("n")); rest > 0; rest /= 2) {
    if (rest % 2 == 1) result = matmul(result, factor, args.parallel());
    if (rest > 1) factor = matmul(factor, factor, args.parallel());
  }
  args.note_terms(result.shape().back());
  return result;
}

// A failure has thrown by now, so each status is 0. The internal forms also return the factors, for the backward pass.
Tensors with_status(const Arguments& args, Tensors results) {
  const Call& call = args.call();
  for (std::size_t slot = results.size(); slot < call.node().outputs.size(); ++slot) {
    const bool is_status = args.is_operator("_ex.") && slot + 1 == call.node().outputs.size();
    const ValueId id = call.node().outputs[slot];
    const auto holds = [&](const std::vector<ValueId>& ids) { return std::count(ids.begin(), ids.end(), id) > 0; };
    const std::vector<Node>& nodes = call.graph().nodes;
    if (!is_status && (holds(call.graph().outputs) ||
                       std::any_of(nodes.begin(), nodes.end(), [&](const Node& node) { return holds(node.inputs); }))) {
      fail(ErrorKind::Unsupported, "the model reads the LU factors, which are not supported");
    }
    const TensorType& type = call.output_value(slot).type;
    results.push_back(Tensor::zeros(type.dtype, part_of(args.self().shape(), 0, type.shape.size())));
  }
  return results;
}

}  // namespace

void add_linear_algebra(Registry& registry) {
  constexpr Numerics kSums = Numerics::Sums;
  registry.add("inverse linalg_inv linalg_inv_ex", kSums, [](const Arguments& args) {
    return with_status(args, {solved(args, args.self(), identity_like(args.self()))});
  });
  registry.add("linalg_solve linalg_solve_ex _linalg_solve_ex", kSums,
               [](const Arguments& args) { return with_status(args, {solve(args, square_operand(args.self()))}); });
  registry.add("linalg_solve_triangular", kSums,
               [](const Arguments& args) { return solve(args, triangle_of(args, args.self(), args.flag("upper"))); });
  registry.add("cholesky linalg_cholesky linalg_cholesky_ex", kSums,
               [](const Arguments& args) { return with_status(args, {cholesky(args)}); });
  registry.add("cholesky_solve", kSums, [](const Arguments& args) {
    const Tensor factor = triangle_of(args, args.tensor("input2"), args.flag("upper"));
    const Tensor lower = args.flag("upper") ? flipped(factor) : factor;
    return solved(args, flipped(lower), solved(args, lower, args.self()));
  });
  registry.add("det linalg_det _linalg_det", kSums, [](const Arguments& args) {
    return with_status(args, {zip_real(determinant_part(args, true), determinant_part(args, false),
                                       [](double sign, double size) { return sign * std::exp(size); })});
  });
  registry.add("logdet", kSums, [](const Arguments& args) {
    return zip_real(determinant_part(args, true), determinant_part(args, false),
                    [](double sign, double size) { return sign < 0 ? NAN : size; });
  });
  registry.add("slogdet linalg_slogdet _linalg_slogdet", kSums, [](const Arguments& args) {
    return with_status(args, {determinant_part(args, true), determinant_part(args, false)});
  });
  registry.add("matrix_power linalg_matrix_power", kSums, matrix_power);
  registry.add("_linalg_check_errors", Numerics::Exact, [](const Arguments& args) {
    for (const std::int64_t status : args.self().to_integers()) {
      if (status != 0) fail(ErrorKind::Undefined, "{} has failed", printable(args.text("api_name")));
    }
    return Tensors{};
  });
}

}  // namespace circlet::aten

// Matrix products, Einstein sums and determinants.
#include <algorithm>
#include <cctype>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/core/limits.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

// A vector is a row on the left and a column on the right, and that axis is dropped again.
Shape product_shape(const Shape& a, const Shape& b) {
  require(!a.empty() && !b.empty(), "a scalar has no matrix product");
  const int left = std::max(static_cast<int>(a.size()) - 2, 0), right = std::max(static_cast<int>(b.size()) - 2, 0);
  agreed(a.back(), b[right]);
  Shape shape = broadcast_shapes(part_of(a, 0, left), part_of(b, 0, right));
  if (a.size() > 1) shape.push_back(a[left]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

TensorType product_type(const Arguments& args) {
  args.require_same_dtype({0, 1});
  return {args.dtype(), product_shape(args.shape(0), args.shape(1))};
}

Tensor multiplied(const Arguments& args, const Tensor& a, const Tensor& b) {
  args.note_terms(a.shape().back());
  return matrix_product(a.rank() == 1 ? unsqueezed(a, 0) : a, b.rank() == 1 ? unsqueezed(b, 1) : b, args.parallel())
      .reshaped(args.result().shape);
}

TensorType integer_product_type(const Arguments& args) {
  require(byte_width(args.dtype(0)) == 1 && byte_width(args.dtype(1)) == 1, "it takes integers of 8 bits");
  args.require_same_dtype({0, 2});
  args.require_same_dtype({1, 3});
  return {DType::Int32, product_shape(args.shape(0), args.shape(1))};
}

// A vector of zero points has one for each row of the left operand, or each column of the right.
Tensor integer_product(const Arguments& args) {
  Tensor left = args.has(2) ? args[2] : number(0);
  if (left.rank() == 1) left = along_axis(left, 0, 2);
  const Tensor right = args.has(3) ? args[3] : number(0);
  return multiplied(args, args[0] - broadcast_to(left, args.shape(0)), args[1] - broadcast_to(right, args.shape(1)));
}

TensorType gemm_type(const Arguments& args) {
  require(args.rank(0) == 2 && args.rank(1) == 2, "it multiplies matrices, not ranks {} and {}", args.rank(0),
          args.rank(1));
  args.require_same_dtype({0, 1, 2});
  const auto oriented = [&](std::size_t slot, const char* flag) {
    return args.flag(flag) ? Shape{args.shape(slot)[1], args.shape(slot)[0]} : args.shape(slot);
  };
  const Shape shape = product_shape(oriented(0, "transA"), oriented(1, "transB"));
  if (args.has(2)) require_broadcasts_to(args.shape(2), shape);
  return {args.dtype(), shape};
}

Tensor gemm(const Arguments& args) {
  const auto oriented = [&](std::size_t slot, const char* flag) {
    return args.flag(flag) ? moved_axis(args[slot], 0, 1) : args[slot];
  };
  const double alpha = args.real("alpha", 1), beta = args.real("beta", 1);
  Tensor result = multiplied(args, oriented(0, "transA"), oriented(1, "transB"));
  if (alpha != 1) result = result * number(alpha);
  return args.has(2) && beta != 0 ? result + args[2] * number(beta) : result;
}

// An equation with a number for each axis. Letters are their codes, and an ellipsis's axes count back from -1.
struct Equation {
  std::vector<Integers> operands;
  Integers result;
  std::map<Whole, Whole> sizes;

  explicit Equation(const Arguments& args) {
    std::string text = args.node().attributes.at("equation").string();
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    std::string_view terms = std::string_view(text).substr(0, arrow);
    require(std::cmp_equal(std::count(terms.begin(), terms.end(), ',') + 1, args.count()),
            "its equation does not fit its operands");
    std::map<Whole, int> uses;
    for (std::size_t slot = 0; slot < args.count(); ++slot) {
      const std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(terms.size(), term.size() + 1));
      operands.push_back(labels_of(term, args.rank(slot) - static_cast<int>(term.size()) + 3));
      require(operands.back().size() == args.shape(slot).size(), "its equation does not fit operand {}", slot);
      add_sizes(operands.back(), args.shape(slot));
      for (const Whole label : operands.back()) ++uses[label];
    }
    if (arrow != std::string::npos) {
      result = labels_of(text.substr(arrow + 2),
                         sizes.empty() ? 0 : static_cast<int>(std::max<Whole>(-sizes.begin()->first, 0)));
    } else {
      for (const auto& [label, count] : uses) {
        if (label < 0 || count == 1) result.push_back(label);
      }
    }
    for (const Whole label : result) {
      require(sizes.contains(label) && std::count(result.begin(), result.end(), label) == 1,
              "its equation's result is wrong");
    }
  }

  static Integers labels_of(std::string_view term, int hidden_axes) {
    const std::size_t ellipsis = term.find("...");
    Integers labels;
    for (std::size_t i = 0; i < term.size(); ++i) {
      if (i == ellipsis) {
        labels = joined(labels, axis_range(-hidden_axes, 0));
        i += 2;
      } else {
        require(std::isalpha(static_cast<unsigned char>(term[i])) != 0,
                "its equation has a character that is no letter");
        labels.push_back(static_cast<unsigned char>(term[i]));
      }
    }
    return labels;
  }

  void add_sizes(const Integers& labels, const Shape& shape) {
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      const auto first = std::find(labels.begin(), labels.end(), labels[axis]) - labels.begin();
      Whole& size = sizes.try_emplace(labels[axis], 1).first->second;
      size = broadcast_shapes({size}, {agreed(shape[axis], shape[first])})[0];
    }
  }

  Shape shape_of(const Integers& labels) const {
    Shape shape;
    for (const Whole label : labels) shape.push_back(sizes.at(label));
    return shape;
  }

  // A view with these axes. A repeated label takes the diagonal, and an absent one broadcasts.
  Tensor arranged(const Tensor& x, const Integers& own, const Integers& wanted) const {
    const Shape given = x.strides();
    Shape strides(wanted.size());
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      const auto place = std::find(wanted.begin(), wanted.end(), own[axis]) - wanted.begin();
      if (x.shape()[axis] != 1) strides[place] += given[axis];
    }
    return x.view(shape_of(wanted), strides, x.offset());
  }
};

TensorType einsum_type(const Arguments& args) {
  for (std::size_t slot = 0; slot < args.count(); ++slot) args.require_same_dtype({0, slot});
  const Equation equation(args);
  return {args.dtype(), equation.shape_of(equation.result)};
}

// Multiplies in one operand at a time, and sums over each label as soon as nothing later has it.
Tensor einsum(const Arguments& args) {
  const Equation equation(args);
  Tensor total = args[0];
  Integers labels = equation.operands[0];
  for (std::size_t slot = 1; slot < std::max<std::size_t>(args.count(), 2); ++slot) {
    const Tensor next = args.has(slot) ? args[slot] : Tensor::full(args.dtype(), {}, Scalar::integer(1));
    const Integers own = args.has(slot) ? equation.operands[slot] : Integers();
    Integers later = equation.result, batch, rows, columns, summed;
    for (std::size_t other = slot + 1; other < args.count(); ++other) later = joined(later, equation.operands[other]);
    for (const auto& [label, size] : equation.sizes) {
      const bool in_left = contains(labels, label), in_right = contains(own, label);
      if (!in_left && !in_right) continue;
      Integers& kept = !in_right ? rows : !in_left ? columns : batch;
      (contains(later, label) ? kept : summed).push_back(label);
    }
    const auto matrices = [&](const Tensor& x, const Integers& has, const Integers& down, const Integers& across) {
      const auto count = [&](const Integers& part) { return product(equation.shape_of(part)); };
      return equation.arranged(x, has, joined(batch, down, across))
          .reshaped({count(batch), count(down), count(across)});
    };
    args.note_terms(product(equation.shape_of(summed)));
    total =
        matrix_product(matrices(total, labels, rows, summed), matrices(next, own, summed, columns), args.parallel());
    labels = joined(batch, rows, columns);
    total = total.reshaped(equation.shape_of(labels));
  }
  return equation.arranged(total, labels, equation.result).contiguous();
}

TensorType determinant_type(const Arguments& args) {
  args.require_floating();
  args.require_rank(0, 2, INT32_MAX);
  agreed(args.shape()[args.rank() - 2], args.shape().back());
  return {args.dtype(), part_of(args.shape(), 0, args.rank() - 2)};
}

// Gaussian elimination, with the largest pivot of each column.
double determinant_of(std::vector<double> a, Whole size) {
  double result = 1;
  for (Whole column = 0; column < size && result != 0; ++column) {
    check_interrupt();
    Whole pivot = column;
    for (Whole row = column + 1; row < size; ++row) {
      if (std::abs(a[row * size + column]) > std::abs(a[pivot * size + column])) pivot = row;
    }
    if (pivot != column) std::swap_ranges(&a[pivot * size], &a[pivot * size] + size, &a[column * size]);
    result *= pivot == column ? a[column * size + column] : -a[column * size + column];
    for (Whole row = column + 1; row < size; ++row) {
      const double factor = a[row * size + column] / a[column * size + column];
      for (Whole k = column; k < size; ++k) a[row * size + k] -= factor * a[column * size + k];
    }
  }
  return result;
}

Tensor determinant(const Arguments& args) {
  const Whole size = args.shape().back();
  args.note_terms(size * size);
  const auto of_matrix = [=](std::span<const double> matrix) {
    return determinant_of({matrix.begin(), matrix.end()}, size);
  };
  return reduce(args[0], {args.rank() - 2, args.rank() - 1}, of_matrix).reshaped(args.result().shape);
}

bool has_two_operands(const Node& node) { return node.inputs.size() == 2; }

bool is_unscaled(const Node& node) {
  return node.attributes.get_or("alpha", 1.0) == Attribute(1.0) &&
         node.attributes.get_or("beta", 1.0) == Attribute(1.0);
}

}  // namespace

void add_products(Operators& table) {
  using enum Numerics;
  constexpr Traits kMultiplies{Sums, Form::Multiplies};
  table["MatMul"] = {2, "", kMultiplies, product_type,
                     [](const Arguments& args) { return multiplied(args, args[0], args[1]); }};
  table["MatMulInteger"] = {4, "", Exact, integer_product_type, integer_product};
  table["Gemm"] = {3, "alpha beta transA transB", kMultiplies.only_if(is_unscaled), gemm_type, gemm};
  table["Einsum"] = {kAnyNumber, "equation", kMultiplies.only_if(has_two_operands), einsum_type, einsum};
  table["Det"] = {1, "", Sums, determinant_type, determinant};
}

}  // namespace circlet::onnx

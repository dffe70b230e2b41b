// Inverses, determinants and linear systems, by elimination that is unrolled over the columns.
#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

std::int64_t order_of(Expr matrix) {
  constexpr std::int64_t kLargest = 512;
  const std::int64_t order = matrix.size(-1).value();
  if (order > kLargest) refuse("a matrix of {} rows is too large to unroll", order);
  return order;
}

Expr row_numbers(Expr matrix) { return unsqueeze(iota(matrix.builder(), matrix.size(-2)), 1); }
Expr mirrored(Expr matrix) { return swap_axes(matrix, -1, -2); }
Expr first_operand(Arguments& args) { return args.operand(args.either("A", "self")); }

Expr identity_like(Expr matrix) {
  const Expr rows = row_numbers(matrix);
  return broadcast_to(cast(equal(rows, mirrored(rows)), matrix.dtype()), matrix.sizes());
}

// Gauss and Jordan's method with row exchanges, on a square matrix with more columns beside it.
struct Elimination {
  explicit Elimination(Expr augmented) : rest(augmented) {
    const Expr rows = row_numbers(rest);
    Exprs found;
    for (std::int64_t step = 0; step < order_of(mirrored(augmented)); ++step) {
      const Expr best = unsqueeze(arg_extreme("ARG_MAX", select(rows >= step, abs(slice(rest, -1, 0, 1)), -1), -2), -1);
      const Expr pivot_row = sum(select(equal(rows, best), rest, 0), {-2}, true), pivot = slice(pivot_row, -1, 0, 1);
      const Expr exchanged = select(equal(rows, best), slice(rest, -2, step, step + 1), rest);
      const Expr unit_row = slice(pivot_row, -1, 1) / select(equal(pivot, 0), 1, pivot);
      rest = select(equal(rows, step), unit_row, slice(exchanged, -1, 1) - slice(exchanged, -1, 0, 1) * unit_row);
      found.push_back(select(equal(best, step), pivot, -pivot));
    }
    pivots = found.empty() ? augmented : concatenate(found, -1);
  }

  Expr rest;    // the columns that are left: in the end, the solution
  Expr pivots;  // along the last two axes, negated where rows were exchanged
};

// PyTorch fails on a singular matrix; here the result is NaN.
Expr solution(Expr a, Expr b) {
  const Sizes batch = broadcast_sizes(a.sizes(0, a.rank() - 2), b.sizes(0, b.rank() - 2));
  const auto whole = [&](Expr x) { return broadcast_to(x, joined(batch, x.sizes(x.rank() - 2, x.rank()))); };
  const Elimination elimination(concatenate({whole(a), whole(b)}, -1));
  return select(any(equal(elimination.pivots, 0), {-1}, true), kNaN, elimination.rest);
}

Expr inverse(Expr a) { return solution(a, identity_like(a)); }

// The `_ex` forms end in a status, which is 0 unless the result is NaN.
Exprs with_status(Arguments& args, Expr result) {
  Exprs results{result};
  results.resize(args.result_count());
  if (results.size() < 2 || !args.is_needed(results.size() - 1)) return results;
  const Expr a = first_operand(args);
  results.back() = any(is_nan(args.name_has("solve") ? inverse(a) : result), {-2, -1});
  return results;
}

Expr solve(Arguments& args, Expr a) {
  const Expr b = args.operand("B");
  Shape rows = a.shape();
  rows.pop_back();
  const bool is_left = args.flag("left");
  if (!args.name_has("triangular") && (b.rank() == 1 || b.shape() == rows))
    return squeeze(solution(a, unsqueeze(b, -1)), {-1});
  return is_left ? solution(a, b) : mirrored(solution(mirrored(a), mirrored(b)));
}

Expr triangle(Arguments& args, Expr a) {
  const Expr rows = row_numbers(a), columns = mirrored(rows);
  const Expr kept = select(args.flag("upper") ? columns >= rows : columns <= rows, a, 0);
  return args.flag("unitriangular") ? select(equal(rows, columns), 1, kept) : kept;
}

Expr cholesky(Arguments& args) {
  const bool upper = args.flag("upper");
  Expr rest = upper ? mirrored(args.self()) : args.self();
  Exprs columns;
  for (std::int64_t step = 0; step < order_of(args.self()); ++step) {
    const Expr column = pick(rest, -1, step);
    const Expr own =
        select(iota(args.builder(), column.size(-1)) >= step, column / sqrt(slice(column, -1, step, step + 1)), 0);
    rest = rest - unsqueeze(own, -1) * unsqueeze(own, -2);
    columns.push_back(own);
  }
  return columns.empty() ? rest : stack(columns, upper ? -2 : -1);
}

Exprs determinant(Arguments& args) {
  const Expr pivots = Elimination(first_operand(args)).pivots;
  if (!args.name_has("log")) return {reduce("REDUCE_PROD", pivots, {-2, -1}, false)};
  const Expr signs = reduce("REDUCE_PROD", sign(pivots), {-2, -1}, false), size = sum(log(abs(pivots)), {-2, -1});
  return args.name_has("slog") ? Exprs{signs, size} : Exprs{select(signs < 0, kNaN, size)};
}

Expr matrix_power(Expr a, std::int64_t exponent) {
  if (exponent < 0) return matrix_power(inverse(a), -std::max(exponent, -INT64_MAX));
  if (exponent <= 1) return exponent == 0 ? identity_like(a) : a;
  const Expr half = matrix_power(a, exponent / 2), even = matmul(half, half);
  return exponent % 2 == 0 ? even : matmul(even, a);
}

}  // namespace

void add_linear_algebra(Lowerings& table) {
  table.add("inverse linalg_inv linalg_inv_ex", [](Arguments& a) {
    a.ignore({"check_errors"});
    return with_status(a, inverse(first_operand(a)));
  });
  table.add("linalg_solve linalg_solve_ex _linalg_solve_ex", [](Arguments& a) {
    a.ignore({"check_errors"});
    return with_status(a, solve(a, first_operand(a)));
  });
  table.add("cholesky linalg_cholesky linalg_cholesky_ex", [](Arguments& a) {
    a.ignore({"check_errors"});
    return with_status(a, cholesky(a));
  });
  table.add("linalg_solve_triangular", [](Arguments& a) { return solve(a, triangle(a, a.self())); });
  table.add("cholesky_solve", [](Arguments& a) {
    const Expr factor = triangle(a, a.operand("input2")), lower = a.flag("upper") ? mirrored(factor) : factor;
    return solution(mirrored(lower), solution(lower, a.self()));
  });
  table.add("det linalg_det _linalg_det logdet slogdet linalg_slogdet _linalg_slogdet", determinant);
  table.add("matrix_power linalg_matrix_power", [](Arguments& a) { return matrix_power(a.self(), a.integer("n")); });
}

}  // namespace circlet::converter


#include "converter/expression/products.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr outer(Expr a, Expr b) { return unsqueeze(a, 1) * b; }

// beta * self + alpha * product. With a beta of 0, `self` is not read, whatever it holds.
Expr blended(Arguments& args, Expr product) {
  const Expr addend = args.self(), beta = args.operand("beta"), scaled = product * args.operand("alpha");
  return beta.is_all(0) ? scaled : scaled + addend * beta;
}

Expr contract(Expr a, Expr b, const Axes& a_axes, const Axes& b_axes) {
  const auto free_axes = [](Expr x, const Axes& summed) {
    Axes axes = axis_range(0, x.rank());
    std::erase_if(axes, [&](std::int64_t axis) { return contains(summed, axis); });
    return axes;
  };
  // An axis of size 1 broadcasts against its partner, which is then simply summed.
  for (std::size_t i = 0; i < a_axes.size(); ++i) {
    if (a.dim(a_axes[i]) == 1) b = sum(b, {b_axes.at(i)}, true);
    if (b.dim(b_axes.at(i)) == 1) a = sum(a, {a_axes[i]}, true);
  }
  const auto as_matrix = [&](Expr x, const Axes& summed) {
    Axes order = free_axes(x, summed);
    const int free = static_cast<int>(order.size());
    order.insert(order.end(), summed.begin(), summed.end());
    return flatten(flatten(transpose(x, order), free, x.rank()), 0, free);
  };
  return reshape(linear(as_matrix(a, a_axes), as_matrix(b, b_axes)),
                 joined(permuted(a.sizes(), free_axes(a, a_axes)), permuted(b.sizes(), free_axes(b, b_axes))));
}

Expr tensordot(Arguments& args) {
  const Expr a = args.self(), b = args.operand("other");
  const auto summed = [&](const char* name, Expr x) {
    return args.integers(name).empty() ? Axes() : args.axes(name, x.rank());
  };
  return contract(a, b, summed("dims_self", a), summed("dims_other", b));
}

Expr inner(Expr a, Expr b) {
  return a.rank() == 0 || b.rank() == 0 ? a * b : contract(a, b, {a.rank() - 1}, {b.rank() - 1});
}

Expr kron(Expr a, Expr b) {
  const int rank = std::max(a.rank(), b.rank());
  a = with_rank(a, rank);
  b = with_rank(b, rank);
  Sizes left, right, merged;
  for (int axis = 0; axis < rank; ++axis) {
    left.insert(left.end(), {a.size(axis), 1});
    right.insert(right.end(), {1, b.size(axis)});
    merged.push_back(a.size(axis) * b.size(axis));
  }
  return reshape(reshape(a, left) * reshape(b, right), merged);
}

Expr bilinear(Arguments& args) {
  const Expr weight = args.operand("weight");
  const Expr pairs = unsqueeze(args.operand("input1"), -1) * unsqueeze(args.operand("input2"), -2);
  return linear(flatten(pairs, pairs.rank() - 2, pairs.rank()), flatten(weight, 1, 3), args.operand("bias"));
}

Expr trilinear(Arguments& args) {
  args.ignore({"unroll_dim"});
  const int rank = args.tensor("i1").rank() + static_cast<int>(args.integers("expand1").size());
  const auto listed = [&](const std::string& name) {
    return args.integers(name).empty() ? Axes() : args.axes(name, rank);
  };
  Expr terms = args.builder().integer(args.dtype(), 1);
  for (const std::string number : {"1", "2", "3"}) {
    Expr factor = args.operand("i" + number);
    const Axes added = listed("expand" + number);
    for (int axis = 0; axis < rank; ++axis) factor = contains(added, axis) ? unsqueeze(factor, axis) : factor;
    terms = terms * factor;
  }
  return sum(terms, listed("sumdim"));
}

}  // namespace

void add_products(Lowerings& table) {
  table.add("linear", [](Arguments& a) { return linear(a.self(), a.operand("weight"), a.operand("bias")); });
  table.add("bilinear", bilinear);
  table.add("matmul linalg_matmul", matmul);
  table.add("mm bmm mv _int_mm", [](Arguments& a) { return matmul(a.self(), a.operand(a.either("mat2", "vec"))); });
  table.add("dot vdot", [](Arguments& a) { return sum(a.self() * a.operand(a.either("tensor", "other")), {0}); });
  table.add("linalg_vecdot", [](Arguments& a) { return sum(a.operand("x") * a.operand("y"), {a.integer("dim")}); });
  table.add("outer ger", [](Arguments& a) { return outer(a.self(), a.operand("vec2")); });
  table.add("inner", inner);
  table.add("kron", kron);
  table.add("tensordot", tensordot);

  table.add("addmm", [](Arguments& a) { return blended(a, matmul(a.operand("mat1"), a.operand("mat2"))); });
  table.add("addmv", [](Arguments& a) { return blended(a, matmul(a.operand("mat"), a.operand("vec"))); });
  table.add("addr", [](Arguments& a) { return blended(a, outer(a.operand("vec1"), a.operand("vec2"))); });
  table.add("baddbmm", [](Arguments& a) { return blended(a, matmul(a.operand("batch1"), a.operand("batch2"))); });
  table.add("addbmm", [](Arguments& a) {
    return blended(a, contract(a.operand("batch1"), a.operand("batch2"), {0, 2}, {0, 1}));
  });
  table.add("_trilinear", trilinear);
}

}  // namespace circlet::converter

#include <algorithm>
#include <cctype>

#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/products.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

// A letter for each axis. The axes under an ellipsis get the codes 1, 2, ... from the right.
using Labels = std::string;

struct Factor {
  Tensor tensor;
  Labels labels;
};

bool mentions(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels with_ellipsis_spelled(Labels labels, std::size_t count) {
  const std::size_t dots = labels.find("...");
  Labels codes;
  for (std::size_t i = count; i > 0; --i) codes += static_cast<char>(i);
  return dots == Labels::npos ? labels : labels.replace(dots, 3, codes);
}

// Takes the diagonal for each label that occurs twice.
Factor without_repeats(Factor factor) {
  for (std::size_t i = 0; i < factor.labels.size();) {
    const char label = factor.labels[i];
    const std::size_t again = factor.labels.find(label, i + 1);
    if (again == Labels::npos) {
      ++i;
      continue;
    }
    factor.tensor = diagonal_of(factor.tensor, 0, i, again);
    factor.labels.erase(again, 1).erase(i, 1) += label;
  }
  return factor;
}

// Sums over the axes that nothing later needs.
Factor keeping(const Factor& factor, const Labels& needed, std::int64_t& terms) {
  Axes dropped;
  Labels kept;
  for (std::size_t axis = 0; axis < factor.labels.size(); ++axis) {
    if (mentions(needed, factor.labels[axis])) {
      kept += factor.labels[axis];
    } else {
      dropped.push_back(axis);
      terms = std::max(terms, factor.tensor.shape()[axis]);
    }
  }
  return {dropped.empty() ? factor.tensor : summed(factor.tensor, dropped), kept};
}

Tensor ordered(const Factor& factor, const Labels& labels) {
  Axes order;
  for (const char label : labels) order.push_back(factor.labels.find(label));
  return permuted(factor.tensor, order);
}

// One batched product of matrices.
Factor contracted(const Factor& a, const Factor& b, const Labels& needed, std::int64_t& terms, Parallel& parallel) {
  Labels batch, rows, inner, columns;
  for (const char label : a.labels)
    (!mentions(b.labels, label) ? rows : mentions(needed, label) ? batch : inner) += label;
  for (const char label : b.labels) {
    if (!mentions(a.labels, label)) columns += label;
  }
  const auto sizes = [](const Factor& factor, const Labels& labels) {
    Shape shape;
    for (const char label : labels) shape.push_back(factor.tensor.shape()[factor.labels.find(label)]);
    return shape;
  };
  const Shape depth = broadcast_shapes(sizes(a, inner), sizes(b, inner));
  const auto matrices = [&](const Factor& factor, const Labels& own) {
    const Shape front = sizes(factor, batch + own);
    return reshaped(expanded(ordered(factor, batch + own + inner), joined(front, depth)),
                    joined(sizes(factor, batch), {element_count(sizes(factor, own)), element_count(depth)}));
  };
  terms = std::max(terms, element_count(depth));
  const Tensor product =
      matmul(matrices(a, rows), transposed(matrices(b, columns), batch.size(), batch.size() + 1), parallel);
  const Shape shape = joined(joined(part_of(product.shape(), 0, batch.size()), sizes(a, rows)), sizes(b, columns));
  return {reshaped(product, shape), batch + rows + columns};
}

Tensor einsum(const Arguments& args) {
  std::string equation = args.text("equation");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::string_view left = std::string_view(equation).substr(0, arrow);
  const Labels letters(left);

  std::vector<Factor> factors;
  std::size_t ellipsis = 0;
  for (const Tensor& tensor : args.tensors("tensors")) {
    const Labels given(left.substr(0, left.find(',')));
    left.remove_prefix(std::min(left.size(), given.size() + 1));
    const bool has_dots = given.find("...") != Labels::npos && tensor.rank() + 3 >= given.size();
    const std::size_t covered = has_dots ? tensor.rank() + 3 - given.size() : 0;
    ellipsis = std::max(ellipsis, covered);
    const Labels labels = with_ellipsis_spelled(given, covered);
    require(tensor.defined() && labels.size() == tensor.rank(), "'{}' does not fit its operands", printable(equation));
    factors.push_back(without_repeats({tensor, labels}));
  }
  require(!factors.empty() && factors.size() <= 64, "einsum cannot take {} operands", factors.size());

  Labels output = arrow == std::string::npos ? "..." : equation.substr(arrow + 2);
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::count(letters.begin(), letters.end(), letter) == 1) output += letter;
  }
  output = with_ellipsis_spelled(output, ellipsis);

  std::int64_t terms = 1;
  Factor result = factors[0];
  for (std::size_t i = 1; i < factors.size(); ++i) {
    Labels needed = output;
    for (std::size_t later = i + 1; later < factors.size(); ++later) needed += factors[later].labels;
    result = contracted(keeping(result, needed + factors[i].labels, terms),
                        keeping(factors[i], needed + result.labels, terms), needed, terms, args.parallel());
  }
  result = keeping(result, output, terms);
  args.note_terms(terms);
  return ordered(result, output);
}

}  // namespace

void add_einsum(Registry& registry) {
  constexpr auto has_two_operands = [](const Node& node) { return node.inputs.size() == 2; };
  registry.add("einsum", Traits(Numerics::Sums, Form::Multiplies).only_if(has_two_operands), einsum);
}

}  // namespace circlet::aten

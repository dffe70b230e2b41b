#include <algorithm>

#include "converter/expression/products.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// A letter's code, or for an axis under an ellipsis its distance from the ellipsis's end, which sorts first.
using Labels = Integers;

struct Labelled {
  Expr tensor;
  Labels labels;

  int axis_of(std::int64_t label) const {
    return static_cast<int>(std::find(labels.begin(), labels.end(), label) - labels.begin());
  }
  Sizes sizes_of(const Labels& wanted) const {
    Sizes sizes;
    for (const std::int64_t label : wanted) sizes.push_back(contains(labels, label) ? tensor.size(axis_of(label)) : 1);
    return sizes;
  }
  // The tensor with those of these labels that it has, in this order.
  Expr arranged(std::initializer_list<Labels> groups) const {
    Axes order;
    for (const Labels& group : groups) {
      for (const std::int64_t label : group) {
        if (contains(labels, label)) order.push_back(axis_of(label));
      }
    }
    return transpose(tensor, order);
  }
};

Labels parse(std::string_view term, int ellipsis_rank) {
  Labels labels;
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (term[i] != '.') {
      labels.push_back(static_cast<unsigned char>(term[i]));
      continue;
    }
    for (int back = ellipsis_rank; back > 0; --back) labels.push_back(-back);
    i += 2;
  }
  return labels;
}

int letters_in(std::string_view term) {
  return static_cast<int>(term.size() - std::count(term.begin(), term.end(), '.'));
}

Labelled without_repeats(Labelled x) {
  for (int second = x.tensor.rank(); second-- > 0;) {
    const int first = x.axis_of(x.labels[second]);
    if (first == second) continue;
    const Size size = x.tensor.size(first);
    const Expr pairs = flatten(move_axis(x.tensor, second, first + 1), first, first + 2);
    x.tensor = gather(pairs, first, iota(pairs.builder(), size) * (size + 1));
    x.labels.erase(x.labels.begin() + second);
  }
  return x;
}

// Sums the axes whose labels nothing else needs, and drops those of size 1, which only broadcast.
Labelled reduced(const Labelled& x, const Labels& needed, const Labelled* partner) {
  Axes summed;
  Labels kept;
  for (int axis = 0; axis < x.tensor.rank(); ++axis) {
    const std::int64_t label = x.labels[axis];
    const bool is_shared = partner != nullptr && !partner->sizes_of({label})[0].is(1);
    if (is_shared ? x.tensor.dim(axis) == 1 : !contains(needed, label)) {
      summed.push_back(axis);
    } else {
      kept.push_back(label);
    }
  }
  return {sum(x.tensor, summed), kept};
}

Labelled multiply(Labelled a, Labelled b, const Labels& needed) {
  a = reduced(a, needed, &b);
  b = reduced(b, needed, &a);
  Labels batch, rows, columns, inner;
  for (const std::int64_t label : a.labels)
    (!contains(b.labels, label) ? rows : contains(needed, label) ? batch : inner).push_back(label);
  std::copy_if(b.labels.begin(), b.labels.end(), std::back_inserter(columns),
               [&](auto label) { return !contains(a.labels, label); });
  const Sizes leading = a.sizes_of(batch), merged = leading.size() > 2 ? Sizes{product(leading)} : leading;
  const Size depth = product(a.sizes_of(inner));
  const Expr left = reshape(a.arranged({batch, rows, inner}), joined(merged, {product(a.sizes_of(rows)), depth}));
  const Expr right =
      reshape(b.arranged({batch, columns, inner}), joined(merged, {product(b.sizes_of(columns)), depth}));
  const Expr result = inner.empty()   ? left * reshape(right, joined(merged, {1, right.size(-2)}))
                      : batch.empty() ? linear(left, right)
                                      : batch_matmul(left, right, true);
  Labels labels = batch;
  labels.insert(labels.end(), rows.begin(), rows.end());
  labels.insert(labels.end(), columns.begin(), columns.end());
  return {reshape(result, joined(leading, a.sizes_of(rows), b.sizes_of(columns))), labels};
}

Expr einsum(Arguments& args) {
  args.ignore({"path"});  // the order of the products changes only their rounding
  std::string equation = args.raw("equation").string();
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::string_view terms = std::string_view(equation).substr(0, arrow);
  std::vector<Labelled> operands;
  Labels all, output;
  int ellipsis_rank = 0;
  for (const Expr tensor : args.operands("tensors", args.dtype())) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const Labels labels = parse(term, tensor.rank() - letters_in(term));
    require(std::ssize(labels) == tensor.rank(), "the subscripts '{}' do not fit {}", term, tensor.value().type.text());
    ellipsis_rank = std::max(ellipsis_rank, tensor.rank() - letters_in(term));
    all.insert(all.end(), labels.begin(), labels.end());
    operands.push_back(without_repeats({tensor, labels}));
  }
  if (arrow != std::string::npos) {
    output = parse(std::string_view(equation).substr(arrow + 2), ellipsis_rank);
  } else {
    output = parse("...", ellipsis_rank);
    for (std::int64_t label = 'A'; label <= 'z'; ++label) {
      if (std::count(all.begin(), all.end(), label) == 1) output.push_back(label);
    }
  }
  Labelled result = operands.at(0);
  for (std::size_t next = 1; next < operands.size(); ++next) {
    Labels needed = output;
    for (std::size_t later = next + 1; later < operands.size(); ++later) {
      needed.insert(needed.end(), operands[later].labels.begin(), operands[later].labels.end());
    }
    result = multiply(result, operands[next], needed);
  }
  return reduced(result, output, nullptr).arranged({output});
}

}  // namespace

void add_einsum(Lowerings& table) { table.add("einsum", einsum); }

}  // namespace circlet::converter

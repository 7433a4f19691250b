#include "tenon/sdk/frontend/einsum.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "tenon/sdk/frontend/contraction_order.h"
#include "tenon/sdk/frontend/sparse.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

constexpr size_t kMostEinsumOperands = 64;

// One for each axis. A letter is its character code; the axes of an ellipsis are ..., -2, -1.
using Labels = Ints;

struct Term {
  Value value;
  Labels labels;
};

bool contains(const Labels& labels, int64_t label) {
  return std::ranges::count(labels, label) != 0;
}
int64_t axis_of(const Labels& labels, int64_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

Labels joined(std::initializer_list<Labels> parts) {
  Labels all;
  for (const Labels& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Labels parse_labels(std::string_view text, int64_t ellipsis_rank) {
  const size_t ellipsis = text.find("...");
  Labels labels;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == ellipsis) {
      for (int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(text[i])) != 0) {
      labels.push_back(text[i]);
    } else {
      fail("cannot read '{}' in the equation", text);
    }
  }
  return labels;
}

Shape sizes_of(const Term& term, const Labels& labels) {
  Shape sizes;
  for (const int64_t label : labels)
    sizes.push_back(term.value.shape()[axis_of(term.labels, label)]);
  return sizes;
}

Value arranged(const Term& term, const Labels& order) {
  Ints permutation;
  for (const int64_t label : order) permutation.push_back(axis_of(term.labels, label));
  return transpose(term.value, permutation);
}

// A label that is repeated selects a diagonal.
Term take_diagonals(Term term) {
  for (int64_t second = term.value.rank() - 1; second > 0; --second) {
    const int64_t first = axis_of(term.labels, term.labels[second]);
    if (first == second) continue;
    Shape shape = term.value.shape();
    require_same_size(shape[first], shape[second], "a repeated label has two sizes");
    shape[second] = 1;
    const Value indices = iota(term.value.graph(), {DType::I64, shape}, first);
    term.value = squeeze(gather_elements(term.value, indices, second), {second});
    term.labels.erase(term.labels.begin() + second);
  }
  return term;
}

Term sum_all_but(const Term& term, const Labels& kept) {
  Ints axes;
  Labels labels;
  for (int64_t axis = 0; axis < term.value.rank(); ++axis) {
    if (contains(kept, term.labels[axis])) {
      labels.push_back(term.labels[axis]);
    } else {
      axes.push_back(axis);
    }
  }
  return {squeeze(reduce(Op::ReduceSum, term.value, axes), axes), labels};
}

// The product of two terms, summed over the labels that are not `needed` later.
Term contract(const Term& first, const Term& second, const Labels& needed) {
  const Term a = sum_all_but(first, joined({needed, second.labels}));
  const Term b = sum_all_but(second, joined({needed, first.labels}));
  Labels batch;
  Labels rows;
  Labels inner;
  for (const int64_t label : a.labels) {
    (!contains(b.labels, label) ? rows : contains(needed, label) ? batch : inner).push_back(label);
  }
  Labels columns = b.labels;
  std::erase_if(columns, [&](int64_t label) { return contains(a.labels, label); });

  const Shape depth = broadcast_shapes(sizes_of(a, inner), sizes_of(b, inner));
  const Value left = broadcast(arranged(a, joined({batch, rows, inner})),
                               sizes_of(a, joined({batch, rows})) + depth);
  const Value right = broadcast(arranged(b, joined({batch, inner, columns})),
                                sizes_of(b, batch) + depth + sizes_of(b, columns));
  const Value product =
      matmul(reshape(left, sizes_of(a, batch) +
                               Shape{element_count(sizes_of(a, rows)), element_count(depth)}),
             reshape(right, sizes_of(b, batch) +
                                Shape{element_count(depth), element_count(sizes_of(b, columns))}));
  return {reshape(product, dims_between(product, 0, std::ssize(batch)) + sizes_of(a, rows) +
                               sizes_of(b, columns)),
          joined({batch, rows, columns})};
}

std::vector<Term> parse_operands(std::string_view text, const std::vector<Value>& inputs) {
  if (inputs.size() > kMostEinsumOperands) fail("it takes at most {} inputs", kMostEinsumOperands);
  require_count("the equation's operands", std::ranges::count(text, ',') + 1, inputs.size());
  std::vector<Term> terms;
  for (const Value& input : inputs) {
    const std::string_view part = text.substr(0, text.find(','));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    terms.push_back({input, parse_labels(part, input.rank() - (std::ssize(part) - 3))});
    if (std::ssize(terms.back().labels) != input.rank()) {
      fail("'{}' does not label the axes of {}", part, to_string(input.type()));
    }
  }
  return terms;
}

// Without an arrow, the result has the ellipsis and then, in order, the letters that appear once.
Labels result_labels(std::optional<std::string_view> text, const std::vector<Term>& terms) {
  std::map<int64_t, int> counts;
  for (const Term& term : terms) {
    for (const int64_t label : term.labels) ++counts[label];
  }
  Labels result;
  if (!text) {
    for (const auto& [label, count] : counts) {
      if (label < 0 || count == 1) result.push_back(label);
    }
    return result;
  }
  result = parse_labels(*text, counts.empty() ? 0 : -counts.begin()->first);
  for (const int64_t label : result) {
    if (counts.erase(label) == 0)
      fail("the result '{}' repeats a label, or has one that no operand has", *text);
  }
  return result;
}

// At the typical or largest sizes. An axis of size 1 broadcasts, and adds no work.
Extents extents_of(const Term& term) {
  Extents extents;
  for (size_t axis = 0; axis < term.labels.size(); ++axis) {
    const int64_t size = term.value.shape()[axis].typical();
    if (size != 1) extents[term.labels[axis]] = static_cast<double>(size);
  }
  return extents;
}

Term contract_all(std::vector<Term> terms, const Labels& wanted) {
  std::vector<Extents> extents;
  for (Term& term : terms) {
    term = take_diagonals(term);
    extents.push_back(extents_of(term));
  }
  for (const auto& [first, second] : contraction_order(extents, wanted)) {
    // A term that is used up needs no label.
    const Term a = std::exchange(terms[first], {});
    const Term b = std::exchange(terms[second], {});
    Labels needed = wanted;
    for (const Term& other : terms) needed = joined({needed, other.labels});
    terms[first] = contract(a, b, needed);
  }
  return terms[0];
}

}  // namespace

Value einsum(std::string equation, const std::vector<Value>& operands) {
  std::erase(equation, ' ');
  const std::string_view text = equation;
  const size_t arrow = text.find("->");
  const std::vector<Term> terms = parse_operands(text.substr(0, arrow), operands);
  const Labels wanted = result_labels(
      arrow == std::string_view::npos ? std::nullopt : std::optional(text.substr(arrow + 2)),
      terms);
  return arranged(sum_all_but(contract_all(terms, wanted), wanted), wanted);
}

Value product_of(Value a, Value b) {
  if (const std::optional<Value> sparse = product_by_entries(a, b)) return *sparse;
  const Value product =
      matmul(a.rank() == 1 ? unsqueeze(a, {0}) : a, b.rank() == 1 ? unsqueeze(b, {1}) : b);
  Ints added;
  if (a.rank() == 1) added.push_back(product.rank() - 2);
  if (b.rank() == 1) added.push_back(product.rank() - 1);
  return squeeze(product, added);
}

}  // namespace tenon::frontend

// The polynomial: its canonical form, order, bounds and text. Division is in dim_division.cc.
#include "tenon/ir/dim.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "tenon/abi/error.h"
#include "tenon/ir/quote.h"

namespace tenon {
namespace {

using Factor = Dim::Factor;
using FactorPtr = std::shared_ptr<const Factor>;
using Term = Dim::Term;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("a size overflows 64 bits: {} + {}", a, b);
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("a size overflows 64 bits: {} * {}", a, b);
  return product;
}

void check_factor_count(int64_t count) {
  if (count <= kMaxDimFactors) return;
  fail(
      "the formula for a size or an index has more than {} factors, which is the limit; give dims "
      "one value each with --dim NAME=SIZE",
      kMaxDimFactors);
}

int64_t saturate(__int128_t value) {
  return static_cast<int64_t>(std::clamp<__int128_t>(value, kLowest, kHighest));
}

Interval operator+(Interval a, Interval b) {
  return {a.min == kLowest || b.min == kLowest ? kLowest : saturate(__int128_t{a.min} + b.min),
          a.max == kHighest || b.max == kHighest ? kHighest : saturate(__int128_t{a.max} + b.max)};
}

Interval operator*(Interval a, Interval b) {
  const auto times = [](int64_t x, int64_t y) {
    // One more than the highest, so that "unbounded" stays so when negated.
    const auto widen = [](int64_t v) { return __int128_t{v} + (v == kHighest ? 1 : 0); };
    return saturate(widen(x) * widen(y));
  };
  const auto [low, high] = std::minmax(
      {times(a.min, b.min), times(a.min, b.max), times(a.max, b.min), times(a.max, b.max)});
  return {low, high};
}

std::strong_ordering compare(const FactorPtr& a, const FactorPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (const auto order = a->symbol <=> b->symbol; order != 0) return order;
  if (const auto order = a->kind <=> b->kind; order != 0) return order;
  if (const auto order = compare(a->left, b->left); order != 0) return order;
  return compare(a->right, b->right);
}

// By the newest factor first, so that a sum lists what outer loops fix before what inner ones do.
std::strong_ordering compare_factors(const Term& a, const Term& b) {
  return std::lexicographical_compare_three_way(
      a.factors.rbegin(), a.factors.rend(), b.factors.rbegin(), b.factors.rend(),
      [](const FactorPtr& x, const FactorPtr& y) { return compare(x, y); });
}

Term multiply(const Term& a, const Term& b) {
  Term product{checked_multiply(a.coefficient, b.coefficient), {}};
  std::ranges::merge(a.factors, b.factors, std::back_inserter(product.factors),
                     [](const FactorPtr& x, const FactorPtr& y) { return compare(x, y) < 0; });
  return product;
}

void collect_symbols(const Dim& dim, std::vector<Symbol>& found) {
  for (const Term& term : dim.terms()) {
    for (const FactorPtr& factor : term.factors) {
      if (factor->kind == Dim::Kind::Symbol) found.push_back(factor->symbol);
      collect_symbols(factor->left, found);
      collect_symbols(factor->right, found);
    }
  }
}

struct Substitution {
  const std::function<std::optional<Dim>(const Symbol&)>& replacement;

  static Dim constant(int64_t value) { return value; }
  Dim symbol(const Symbol& symbol) const { return replacement(symbol).value_or(symbol); }
  static Dim add(const Dim& a, const Dim& b) { return a + b; }
  static Dim multiply(const Dim& a, const Dim& b) { return a * b; }
  static Dim apply(const Factor& factor, const Dim& a, const Dim& b) {
    switch (factor.kind) {
      case Dim::Kind::FloorDiv: return floor_div(a, b);
      case Dim::Kind::Mod: return mod(a, b);
      case Dim::Kind::Min: return min(a, b);
      default: return max(a, b);
    }
  }
};

const char* function_name(Dim::Kind kind) {
  switch (kind) {
    case Dim::Kind::FloorDiv: return "floor_div";
    case Dim::Kind::Mod: return "mod";
    case Dim::Kind::Min: return "min";
    default: return "max";
  }
}

}  // namespace

Symbol Symbol::fresh(std::string hint, Interval range) {
  static std::atomic<uint64_t> last_serial;
  return {++last_serial, std::move(hint), range};
}

void Symbol::check_value(int64_t value) const {
  if (value >= range.min && value <= range.max) return;
  fail("the {} '{}' is {}, outside its range {}..{}", serial == 0 ? "dim" : "variable", name, value,
       range.min, range.max);
}

Dim::Dim(const Symbol& symbol) {
  if (symbol.range.min == symbol.range.max) {
    offset_ = symbol.range.min;
  } else {
    *this = Dim(Term{
        1, {std::make_shared<const Factor>(Factor{Kind::Symbol, symbol, 0, 0, symbol.range})}});
  }
}

Dim::Dim(const Term& term) : Dim(0, {term}) {}

Dim::Dim(int64_t offset, std::vector<Term> terms) : offset_(offset) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      offset_ = checked_add(offset_, term.coefficient);
    } else if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  check_factor_count(factor_count());
}

std::span<const Term> Dim::terms() const {
  return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
}

int64_t Dim::constant() const {
  if (!is_constant()) {
    fail("the size {} must be fixed here; give its dims one value each with --dim NAME=SIZE",
         to_string(*this));
  }
  return offset_;
}

const Symbol* Dim::as_symbol() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  if (term.coefficient != 1 || term.factors.size() != 1) return nullptr;
  return term.factors[0]->kind == Kind::Symbol ? &term.factors[0]->symbol : nullptr;
}

int64_t Dim::factor_count() const {
  int64_t count = 0;
  for (const Term& term : terms()) {
    for (const FactorPtr& factor : term.factors) count += factor->count;
  }
  return count;
}

Interval Dim::bounds() const {
  Interval sum{offset_, offset_};
  for (const Term& term : terms()) {
    Interval product{term.coefficient, term.coefficient};
    for (const FactorPtr& factor : term.factors) product = product * factor->bounds;
    sum = sum + product;
  }
  return sum;
}

bool Dim::is_open() const {
  return std::ranges::any_of(terms(), [](const Term& term) {
    return std::ranges::any_of(term.factors, [](const FactorPtr& factor) {
      return factor->symbol.typical > 0 || factor->left.is_open() || factor->right.is_open();
    });
  });
}

int64_t Dim::most() const { return std::min(bounds().max, is_open() ? kMaxOpenSize : kHighest); }

int64_t Dim::typical() const {
  if (!is_open()) return bounds().max;
  const auto typical_of = [](const Symbol& symbol) {
    return symbol.typical > 0 ? std::optional<Dim>(symbol.typical) : std::nullopt;
  };
  try {
    return substitute(typical_of).bounds().max;
  } catch (const Error&) {
    return kHighest;  // As bounds saturate.
  }
}

std::vector<Symbol> Dim::symbols() const {
  std::vector<Symbol> found;
  collect_symbols(*this, found);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

bool Dim::uses(const Symbol& symbol) const {
  return std::ranges::any_of(terms(), [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](const FactorPtr& factor) {
      return factor->symbol == symbol || factor->left.uses(symbol) || factor->right.uses(symbol);
    });
  });
}

Dim Dim::substitute(const std::function<std::optional<Dim>(const Symbol&)>& replacement) const {
  Substitution substitution{replacement};
  return fold(substitution);
}

Dim Dim::substitute(const Symbol& symbol, const Dim& replacement) const {
  return substitute([&](const Symbol& found) {
    return found == symbol ? std::optional(replacement) : std::nullopt;
  });
}

Dim operator+(const Dim& a, const Dim& b) {
  const int64_t offset = checked_add(a.offset_, b.offset_);
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    sum.offset_ = offset;
    return sum;
  }
  std::vector<Term> terms = *a.terms_;
  terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
  return {offset, std::move(terms)};
}

Dim operator*(const Dim& a, const Dim& b) {
  // Before multiplying out, which takes as long as its result is large.
  check_factor_count((a.factor_count() * std::ssize(b.terms())) +
                     (b.factor_count() * std::ssize(a.terms())));
  std::vector<Term> terms;
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) terms.push_back(multiply(x, y));
    if (b.offset_ != 0) terms.push_back(multiply(x, {b.offset_, {}}));
  }
  if (a.offset_ != 0) {
    for (const Term& y : b.terms()) terms.push_back(multiply({a.offset_, {}}, y));
  }
  return {checked_multiply(a.offset_, b.offset_), std::move(terms)};
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

std::strong_ordering compare(const Dim& a, const Dim& b) {
  if (a.offset() != b.offset() || a.terms().data() == b.terms().data()) {
    return a.offset() <=> b.offset();
  }
  return std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
      [](const Term& x, const Term& y) {
        return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient
                                              : compare_factors(x, y);
      });
}

bool operator==(const Dim& a, const Dim& b) { return compare(a, b) == 0; }

// In both, the bounds answer first: near the ends of int64_t, the arithmetic could overflow.
bool provably_less(const Dim& a, const Dim& b) {
  return a.bounds().min < b.bounds().max && provably_at_most(a + 1, b);
}

bool provably_at_most(const Dim& a, const Dim& b) {
  const Interval left = a.bounds();
  const Interval right = b.bounds();
  if (left.max <= right.min) return true;
  if (left.min > right.max) return false;
  if ((b - a).bounds().min >= 0) return true;
  // A maximum is no less than either of its operands.
  const std::span<const Term> terms = b.terms();
  if (b.offset() != 0 || terms.size() != 1 || terms[0].coefficient != 1 ||
      terms[0].factors.size() != 1)
    return false;
  const Dim::Factor& only = *terms[0].factors[0];
  return only.kind == Dim::Kind::Max && (only.left == a || only.right == a);
}

std::optional<Dim> stride_of(const Dim& dim, const Symbol& symbol) {
  Dim stride = 0;
  for (Term term : dim.terms()) {
    const auto found = std::ranges::find_if(term.factors, [&](const FactorPtr& factor) {
      return factor->kind == Dim::Kind::Symbol && factor->symbol == symbol;
    });
    const bool is_linear = found != term.factors.end();
    if (is_linear) term.factors.erase(found);
    const Dim rest(term);
    if (rest.uses(symbol)) return std::nullopt;
    if (is_linear) stride = stride + rest;
  }
  return stride;
}

std::string to_string(const Dim& dim) {
  return to_string(dim, [](const Symbol& symbol) { return quote_if_needed(symbol.name); });
}

std::string to_string(const Dim& dim, const std::function<std::string(const Symbol&)>& spell) {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& factors) {
    std::string number = std::to_string(coefficient);
    if (coefficient < 0) number.erase(0, 1);
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += '-';
    text += number == "1" && !factors.empty() ? factors.substr(1) : number + factors;
  };
  for (const Term& term : dim.terms()) {
    std::string factors;
    for (const FactorPtr& factor : term.factors) {
      factors += '*';
      factors += factor->kind == Dim::Kind::Symbol
                     ? spell(factor->symbol)
                     : fmt::format("{}({}, {})", function_name(factor->kind),
                                   to_string(factor->left, spell), to_string(factor->right, spell));
    }
    append(term.coefficient, factors);
  }
  if (dim.offset() != 0 || dim.is_constant()) append(dim.offset(), "");
  return text;
}

}  // namespace tenon

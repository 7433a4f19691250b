// Integer expressions over bounded symbols: the sizes of tensors, and the indices into them.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon {

// Both ends are included. The limits of int64_t stand for "unbounded".
struct Interval {
  int64_t min = 0;
  int64_t max = 0;

  auto operator<=>(const Interval&) const = default;
};

// The most that an open dim can be. The difference of two, and a size with a tile's overhang, fit
// in 32 bits.
inline constexpr int64_t kMaxOpenSize = (int64_t{1} << 30) - 1;

// An unknown integer within a range. A model's dims are known by their names and have serial 0.
// Variables inside a kernel are fresh: each has its own serial, and its name is only a hint.
struct Symbol {
  uint64_t serial = 0;
  std::string name;
  Interval range;
  // Positive for an open dim, whose range is too wide to plan for. Memory follows its value in each
  // run, and templates are tuned for this one.
  int64_t typical = 0;

  static Symbol named(std::string name, Interval range, int64_t typical = 0) {
    return {0, std::move(name), range, typical};
  }
  // Sorts after every symbol made before it.
  static Symbol fresh(std::string hint, Interval range);

  // An error if `value` is outside the range.
  void check_value(int64_t value) const;

  auto operator<=>(const Symbol&) const = default;
};

// The most factors that a Dim has when it is written out, and how deep they nest.
inline constexpr int64_t kMaxDimFactors = int64_t{1} << 16;
inline constexpr int64_t kMaxDimDepth = 200;

// A polynomial whose factors are symbols, quotients, remainders, minima and maxima. It is
// simplified as it is built, with the help of its symbols' ranges. Equality is structural: equal
// Dims have equal values, but not always the reverse. A coefficient that overflows is an error,
// and so is passing the limits above.
class Dim {
 public:
  enum class Kind : uint8_t { Symbol, FloorDiv, Mod, Min, Max };
  struct Factor;
  struct Term {
    int64_t coefficient = 1;
    std::vector<std::shared_ptr<const Factor>> factors;  // Sorted, and not empty.
  };

  Dim() = default;
  Dim(int64_t value) : offset_(value) {}
  Dim(const Symbol& symbol);
  explicit Dim(const Term& term);

  // The value is offset() plus the sum of terms(). Terms of older symbols come first.
  int64_t offset() const { return offset_; }
  std::span<const Term> terms() const;

  bool is_constant() const { return !terms_; }
  // An error unless constant.
  int64_t constant() const;
  // The symbol, if the Dim is just that.
  const Symbol* as_symbol() const;

  // As it is written out: a factor counts each time that it appears, also inside another.
  int64_t factor_count() const;
  // Holds every value that the Dim can take; it may hold more.
  Interval bounds() const;
  // Whether it uses an open dim.
  bool is_open() const;
  // The upper bound. That of an open size is at most kMaxOpenSize, for code that limits it so.
  int64_t most() const;
  // The size to tune for: the upper bound once each open dim has its typical value.
  int64_t typical() const;
  // Sorted, each once.
  std::vector<Symbol> symbols() const;
  bool uses(const Symbol& symbol) const;

  Dim substitute(const std::function<std::optional<Dim>(const Symbol&)>& replacement) const;
  Dim substitute(const Symbol& symbol, const Dim& replacement) const;

  // Computes the Dim in another algebra, which has constant(int64_t), symbol(Symbol), add(a, b),
  // multiply(a, b), and apply(Factor, a, b) for the other kinds of factor.
  template <typename Algebra>
  auto fold(Algebra& algebra) const -> decltype(algebra.constant(0));

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b);

 private:
  Dim(int64_t offset, std::vector<Term> terms);

  int64_t offset_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Dim::Factor {
  Kind kind = Kind::Symbol;
  // For other kinds than Symbol, the newest symbol of the operands.
  Symbol symbol;
  Dim left;
  Dim right;
  Interval bounds;
  // Both include this factor and those of its operands.
  int64_t count = 1;
  int64_t depth = 1;
};

Dim operator-(const Dim& a);
Dim operator-(const Dim& a, const Dim& b);
// The divisor must not be negative. Dividing by a divisor that turns out to be zero gives zero, and
// leaves the dividend as the remainder.
Dim floor_div(const Dim& a, const Dim& divisor);
Dim ceil_div(const Dim& a, const Dim& divisor);
Dim mod(const Dim& a, const Dim& divisor);
// The q for which a = q * divisor, if long division finds one. It holds for a divisor of zero too.
std::optional<Dim> exact_quotient(const Dim& a, const Dim& divisor);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
// Undoes splits: (x / 4) * 4 + x % 4 becomes x.
Dim recombine(const Dim& dim);

// True only where that is certain.
bool provably_less(const Dim& a, const Dim& b);
bool provably_at_most(const Dim& a, const Dim& b);
// The s for which dim = (dim at symbol 0) + s * symbol, if there is one that is free of the symbol.
std::optional<Dim> stride_of(const Dim& dim, const Symbol& symbol);

// A total order on structure, for maps. It says nothing of values.
std::strong_ordering compare(const Dim& a, const Dim& b);
struct DimOrder {
  bool operator()(const Dim& a, const Dim& b) const { return compare(a, b) < 0; }
};

// For example "2*seq + floor_div(n + 1, 2) - 3". A name that is no identifier is quoted.
std::string to_string(const Dim& dim);
std::string to_string(const Dim& dim, const std::function<std::string(const Symbol&)>& spell);

template <typename Algebra>
auto Dim::fold(Algebra& algebra) const -> decltype(algebra.constant(0)) {
  using Result = decltype(algebra.constant(0));
  std::optional<Result> sum;
  for (const Term& term : terms()) {
    std::optional<Result> product;
    if (term.coefficient != 1) product = algebra.constant(term.coefficient);
    for (const auto& factor : term.factors) {
      const Result value = [&]() -> Result {
        if (factor->kind == Kind::Symbol) return algebra.symbol(factor->symbol);
        const Result left = factor->left.fold(algebra);
        return algebra.apply(*factor, left, factor->right.fold(algebra));
      }();
      product = product ? algebra.multiply(*product, value) : value;
    }
    sum = sum ? algebra.add(*sum, *product) : *product;
  }
  if (!sum) return algebra.constant(offset_);
  return offset_ == 0 ? *sum : algebra.add(*sum, algebra.constant(offset_));
}

}  // namespace tenon

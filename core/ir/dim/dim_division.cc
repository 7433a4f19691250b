// The factors of a Dim that are not symbols, and the rules that avoid making them.
#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/ir/dim.h"

namespace tenon {
namespace {

using Factor = Dim::Factor;
using Kind = Dim::Kind;
using Term = Dim::Term;

int64_t floor_quotient(int64_t a, int64_t divisor) {
  return (a / divisor) - (a % divisor < 0 ? 1 : 0);
}

Dim make_factor(Kind kind, const Dim& left, const Dim& right, Interval bounds) {
  if (bounds.min == bounds.max) return bounds.min;
  Factor made{kind, {}, left, right, bounds};
  for (const Dim& operand : {left, right}) {
    made.count += operand.factor_count();
    for (const Term& term : operand.terms()) {
      made.symbol = std::max(made.symbol, term.factors.back()->symbol);
      for (const auto& inner : term.factors) made.depth = std::max(made.depth, inner->depth + 1);
    }
  }
  if (made.depth > kMaxDimDepth) {
    fail(
        "the formula for a size or an index nests more than {} deep, which is the limit; give dims "
        "one value each with --dim NAME=SIZE",
        kMaxDimDepth);
  }
  return Dim(Term{1, {std::make_shared<const Factor>(std::move(made))}});
}

// The factor, if `dim` is one of this kind plus a constant.
const Factor* lone_factor(const Dim& dim, Kind kind) {
  if (dim.terms().size() != 1) return nullptr;
  const Term& term = dim.terms().front();
  const bool alone = term.coefficient == 1 && term.factors.size() == 1;
  return alone && term.factors[0]->kind == kind ? term.factors[0].get() : nullptr;
}

// dividend = quotient * divisor + rest.
struct Split {
  Dim quotient;
  Dim rest;
  // Whether rest is known to lie in [0, divisor).
  bool complete = false;
};

Split split(const Dim& dividend, int64_t divisor) {
  Dim quotient = floor_quotient(dividend.offset(), divisor);
  for (const Term& term : dividend.terms()) {
    if (term.coefficient % divisor == 0) {
      quotient = quotient + Dim(Term{term.coefficient / divisor, term.factors});
    }
  }
  const Dim rest = dividend - quotient * divisor;
  const Interval bounds = rest.bounds();
  const int64_t period = floor_quotient(bounds.min, divisor);
  if (period != floor_quotient(bounds.max, divisor)) return {quotient, rest, false};
  return {quotient + period, rest - Dim(period) * divisor, true};
}

std::optional<Term> divide(Term term, const Term& divisor) {
  if (divisor.coefficient == -1) {
    // Dividing the least integer by it would trap.
    term.coefficient = (-Dim(term.coefficient)).constant();
  } else {
    if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
    term.coefficient /= divisor.coefficient;
  }
  for (const auto& factor : divisor.factors) {
    const auto found = std::ranges::find_if(term.factors, [&](const auto& candidate) {
      return Dim(Term{1, {candidate}}) == Dim(Term{1, {factor}});
    });
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

// Until no term is a multiple of the divisor's last: then dividing the rest again changes nothing,
// and a Dim's text parses back to the same Dim.
Split long_division(const Dim& dividend, const Dim& divisor) {
  Dim quotient = 0;
  Dim rest = dividend;
  while (true) {
    Dim multiples = 0;
    for (const Term& term : rest.terms()) {
      if (const auto part = divide(term, divisor.terms().back()))
        multiples = multiples + Dim(*part);
    }
    if (multiples == 0) break;
    quotient = quotient + multiples;
    rest = rest - multiples * divisor;
  }
  return {quotient, rest, provably_at_most(0, rest) && provably_less(rest, divisor)};
}

Split split(const Dim& dividend, const Dim& divisor) {
  if (divisor.is_constant()) return split(dividend, divisor.constant());
  // Taking multiples out is wrong for a divisor of zero.
  return divisor.bounds().min < 1 ? Split{0, dividend} : long_division(dividend, divisor);
}

// A step that divides the divisor, such that dividend = coarse * step + fine and fine < step. The
// fine part then cannot change the quotient: (8*i + lane) / 64 is i / 8.
std::optional<std::pair<int64_t, Split>> split_off_fine_part(const Dim& dividend,
                                                             const Dim& divisor) {
  if (!divisor.is_constant()) return std::nullopt;
  std::set<int64_t, std::greater<>> steps;
  int64_t common = divisor.constant();
  for (const Term& term : dividend.terms()) {
    // By way of the remainder, since std::gcd does not take the least integer.
    const int64_t shared = std::gcd(divisor.constant(), term.coefficient % divisor.constant());
    common = std::gcd(common, shared);
    steps.insert({common, shared});
  }
  for (const int64_t step : steps) {
    if (step == 1) break;
    if (Split parts = split(dividend, step); parts.complete) return {{step, std::move(parts)}};
  }
  return std::nullopt;
}

Interval quotient_bounds(Interval a, Interval divisor) {
  const int64_t least = std::max<int64_t>(divisor.min, 1);
  Interval bounds{a.min == std::numeric_limits<int64_t>::min()
                      ? std::numeric_limits<int64_t>::min()
                      : floor_quotient(a.min, a.min < 0 ? least : divisor.max),
                  a.max == std::numeric_limits<int64_t>::max()
                      ? std::numeric_limits<int64_t>::max()
                      : floor_quotient(a.max, a.max < 0 ? divisor.max : least)};
  if (divisor.min < 1)
    bounds = {std::min<int64_t>(bounds.min, 0), std::max<int64_t>(bounds.max, 0)};
  return bounds;
}

bool is_zero_divisor(const Dim& divisor) {
  if (divisor.bounds().max < 0) fail("cannot divide a size by {}", to_string(divisor));
  return divisor.bounds().max == 0;
}

int count_divisions(const Dim& dim) {
  int count = 0;
  for (const Term& term : dim.terms()) {
    for (const auto& factor : term.factors) {
      if (factor->kind == Kind::FloorDiv || factor->kind == Kind::Mod) ++count;
    }
  }
  return count;
}

// Writes the remainders among the terms' own factors as a - (a / b) * b.
Dim expand_remainders(const Dim& dim) {
  Dim sum = dim.offset();
  for (const Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const auto& factor : term.factors) {
      product = product * (factor->kind == Kind::Mod
                               ? expand_remainders(factor->left) -
                                     floor_div(factor->left, factor->right) * factor->right
                               : Dim(Term{1, {factor}}));
    }
    sum = sum + product;
  }
  return sum;
}

}  // namespace

Dim floor_div(const Dim& a, const Dim& divisor) {
  if (is_zero_divisor(divisor)) return 0;
  const auto [quotient, rest, complete] = split(a, divisor);
  if (complete) return quotient;
  if (const auto coarse = split_off_fine_part(rest, divisor)) {
    return quotient + floor_div(coarse->second.quotient, divisor.constant() / coarse->first);
  }
  if (const Factor* inner = lone_factor(rest, Kind::FloorDiv);
      inner != nullptr && inner->right.bounds().min > 0) {
    return quotient + floor_div(inner->left + rest.offset() * inner->right, inner->right * divisor);
  }
  return quotient + make_factor(Kind::FloorDiv, rest, divisor,
                                quotient_bounds(rest.bounds(), divisor.bounds()));
}

Dim ceil_div(const Dim& a, const Dim& divisor) { return floor_div(a + divisor - 1, divisor); }

Dim mod(const Dim& a, const Dim& divisor) {
  if (is_zero_divisor(divisor)) return a;
  const auto [quotient, rest, complete] = split(a, divisor);
  if (complete) return rest;
  if (const auto coarse = split_off_fine_part(rest, divisor)) {
    const auto& [step, parts] = *coarse;
    return mod(parts.quotient, divisor.constant() / step) * step + parts.rest;
  }
  if (const Factor* inner = lone_factor(rest, Kind::Mod);
      inner != nullptr && divisor.is_constant() && inner->right.is_constant() &&
      inner->right.constant() % divisor.constant() == 0) {
    return mod(inner->left + rest.offset(), divisor);
  }
  const Interval dividend = rest.bounds();
  Interval bounds{0, divisor.bounds().max - 1};
  if (dividend.min >= 0) bounds.max = std::min(bounds.max, dividend.max);
  if (divisor.bounds().min < 1) {
    bounds = {std::min(bounds.min, dividend.min), std::max(bounds.max, dividend.max)};
  }
  return make_factor(Kind::Mod, rest, divisor, bounds);
}

std::optional<Dim> exact_quotient(const Dim& a, const Dim& divisor) {
  if (divisor == 0) return std::nullopt;
  if (divisor.is_constant() && divisor.constant() < 0) return exact_quotient(-a, -divisor);
  const Split parts =
      divisor.is_constant() ? split(a, divisor.constant()) : long_division(a, divisor);
  return parts.rest == 0 ? std::optional(parts.quotient) : std::nullopt;
}

Dim min(const Dim& a, const Dim& b) {
  if (provably_at_most(a, b)) return a;
  if (provably_at_most(b, a)) return b;
  if (compare(a, b) > 0) return min(b, a);
  return make_factor(
      Kind::Min, a, b,
      {std::min(a.bounds().min, b.bounds().min), std::min(a.bounds().max, b.bounds().max)});
}

Dim max(const Dim& a, const Dim& b) {
  if (provably_at_most(a, b)) return b;
  if (provably_at_most(b, a)) return a;
  if (compare(a, b) > 0) return max(b, a);
  return make_factor(
      Kind::Max, a, b,
      {std::max(a.bounds().min, b.bounds().min), std::max(a.bounds().max, b.bounds().max)});
}

Dim recombine(const Dim& dim) {
  if (count_divisions(dim) < 2) return dim;
  const Dim expanded = expand_remainders(dim);
  return count_divisions(expanded) < count_divisions(dim) ? expanded : dim;
}

}  // namespace tenon

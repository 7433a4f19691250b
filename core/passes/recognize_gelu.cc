#include <algorithm>
#include <cmath>
#include <numbers>

#include "tenon/ir/ops.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"

// Exporters arrange GELU in many ways, so it is compared as two polynomials: the result in x and
// the gate, which is the Erf or Tanh, and the gate's operand in x.

namespace tenon {
namespace {

// How far x and the gate may lie below the result, and x below the gate.
constexpr int kResultDepth = 4;
constexpr int kGateDepth = 6;

// From the powers of x and of the gate to the coefficient.
using Polynomial = std::map<std::pair<int, int>, double>;

bool is_arithmetic(Op op) {
  return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div || op == Op::Neg;
}

// Like terms are refused here and below: where they cancel, infinities and rounding would not.
std::optional<Polynomial> add(Polynomial a, const Polynomial& b, double sign) {
  for (const auto& [powers, coefficient] : b) {
    if (!a.emplace(powers, sign * coefficient).second) return std::nullopt;
  }
  return a;
}

std::optional<Polynomial> multiply(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      const std::pair powers(left.first + right.first, left.second + right.second);
      if (!product.emplace(powers, left_coefficient * right_coefficient).second)
        return std::nullopt;
    }
  }
  return product;
}

struct Expander {
  Value x;
  Value gate;
  const Uses& uses;

  std::optional<Polynomial> expand(Value value, int depth) const {
    if (value == x) return Polynomial{{{1, 0}, 1}};
    if (value == gate) return Polynomial{{{0, 1}, 1}};
    if (const auto constant = uniform_float(value.node())) return Polynomial{{{0, 0}, *constant}};
    if (depth == 0 || !is_arithmetic(value.op())) return std::nullopt;
    const std::optional<Polynomial> a = expand_operand(value.operand(0), depth - 1);
    if (!a) return std::nullopt;
    if (value.op() == Op::Neg) return add({}, *a, -1);
    if (value.op() == Op::Div) {
      const std::optional<Scaled> scaled = as_scaled(value);
      return scaled ? add({}, *a, scaled->factor) : std::nullopt;
    }
    const std::optional<Polynomial> b = expand_operand(value.operand(1), depth - 1);
    if (!b) return std::nullopt;
    return value.op() == Op::Mul ? multiply(*a, *b) : add(*a, *b, value.op() == Op::Add ? 1 : -1);
  }

  // The gate must have no use outside the match, or it would be computed twice.
  std::optional<Polynomial> expand_operand(Value value, int depth) const {
    std::optional<Polynomial> result = expand(value, depth);
    const auto has_gate = [](const auto& term) { return term.first.second > 0; };
    if (result && !uses.once(value) && std::ranges::any_of(*result, has_gate)) return std::nullopt;
    return result;
  }

  bool expands_to(Value value, int depth, const Polynomial& expected) const {
    const std::optional<Polynomial> actual = expand(value, depth);
    return actual && std::ranges::equal(*actual, expected, [&](const auto& a, const auto& b) {
             return a.first == b.first && rounds_from(a.second, b.second, x.dtype());
           });
  }

  // Both gates are odd functions, so 1 - gate(-u) is another spelling of 1 + gate(u).
  bool is_gelu(Value result, double sign) const {
    const double tanh_scale = sign * std::sqrt(2 / std::numbers::pi);
    const Polynomial operand =
        gate.op() == Op::Erf ? Polynomial{{{1, 0}, sign / std::numbers::sqrt2}}
                             : Polynomial{{{1, 0}, tanh_scale}, {{3, 0}, tanh_scale * 0.044715}};
    return expands_to(result, kResultDepth, {{{1, 0}, 0.5}, {{1, 1}, sign * 0.5}}) &&
           expands_to(gate.operand(0), kGateDepth, operand);
  }
};

void collect_terms(Value value, int depth, std::vector<Value>& terms) {
  if (depth == 0 || !is_arithmetic(value.op())) return;
  for (size_t i = 0; i < value.node().operands.size(); ++i) {
    terms.push_back(value.operand(i));
    collect_terms(value.operand(i), depth - 1, terms);
  }
}

std::optional<Value> match_gelu(Value value, const Uses& uses) {
  std::vector<Value> terms;
  collect_terms(value, kResultDepth, terms);
  for (const Value gate : terms) {
    if (gate.op() != Op::Erf && gate.op() != Op::Tanh) continue;
    for (const Value x : terms) {
      const Expander expander{x, gate, uses};
      if (x.type() == value.type() && (expander.is_gelu(value, 1) || expander.is_gelu(value, -1))) {
        return gelu(x, gate.op() == Op::Tanh);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Graph recognize_gelu(const Graph& graph) { return rewrite_matches(graph, match_gelu); }

}  // namespace tenon

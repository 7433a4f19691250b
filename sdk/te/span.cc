#include "tenon/ir/te/span.h"

#include <algorithm>

namespace tenon::te {
namespace {

// Wider than any tensor.
constexpr int64_t kWidest = int64_t{1} << 62;

Span make_span(const Dim& low, const Dim& high, __int128_t width = kWidest) {
  const int64_t measured = std::max<int64_t>((high - low).bounds().max, 0);
  return {low, high, static_cast<int64_t>(std::min<__int128_t>(width, measured))};
}

Span span_within(Interval bounds) { return make_span(bounds.min, bounds.max); }

// The algebra for Dim::fold.
struct SpanAlgebra {
  const Extents& moving;

  static Span constant(int64_t value) { return {value, value}; }

  Span symbol(const Symbol& symbol) const {
    const auto found = moving.find(symbol);
    return found == moving.end() ? Span{symbol, symbol} : make_span(0, found->second - 1);
  }

  static Span add(const Span& a, const Span& b) {
    return make_span(a.low + b.low, a.high + b.high, __int128_t{a.width} + b.width);
  }

  static Span multiply(const Span& a, const Span& b) {
    if (b.low == b.high && a.low != a.high) return multiply(b, a);
    const Interval left{a.low.bounds().min, a.high.bounds().max};
    const Interval right{b.low.bounds().min, b.high.bounds().max};
    if (a.low == a.high && (left.min >= 0 || b.low == b.high)) {
      return make_span(a.low * b.low, a.low * b.high, __int128_t{left.max} * b.width);
    }
    if (a.low == a.high && left.max <= 0) {
      return make_span(a.low * b.high, a.low * b.low, -__int128_t{left.min} * b.width);
    }
    if (left.min >= 0 && right.min >= 0) return make_span(a.low * b.low, a.high * b.high);
    return span_within((Dim(Symbol::fresh("a", left)) * Symbol::fresh("b", right)).bounds());
  }

  static Span apply(const Dim::Factor& factor, const Span& a, const Span& b) {
    const int64_t wider = std::max(a.width, b.width);
    if (factor.kind == Dim::Kind::Min) {
      return make_span(min(a.low, b.low), min(a.high, b.high), wider);
    }
    if (factor.kind == Dim::Kind::Max) {
      return make_span(max(a.low, b.low), max(a.high, b.high), wider);
    }
    if (b.low != b.high) return span_within(factor.bounds);
    const Dim& divisor = b.low;
    if (factor.kind == Dim::Kind::FloorDiv) {
      const int64_t least = std::max<int64_t>(divisor.bounds().min, 1);
      return make_span(floor_div(a.low, divisor), floor_div(a.high, divisor),
                       ceil_div(a.width, least).constant());
    }
    if (floor_div(a.low, divisor) == floor_div(a.high, divisor)) {
      return make_span(mod(a.low, divisor), mod(a.high, divisor), a.width);
    }
    return divisor.bounds().min > 0 ? make_span(0, divisor - 1) : span_within(factor.bounds);
  }
};

}  // namespace

Span span_of(const Dim& index, const Extents& moving) {
  SpanAlgebra algebra{moving};
  return index.fold(algebra);
}

bool never_negative(const Dim& index, const Extents& moving) {
  return index.bounds().min >= 0 || span_of(index, moving).low.bounds().min >= 0;
}

}  // namespace tenon::te

#include "tenon/sdk/gpu/legalize.h"

#include <algorithm>
#include <cmath>

#include "tenon/abi/error.h"
#include "tenon/ir/kernel_builder.h"
#include "tenon/sdk/gpu/legal_arithmetic.h"
#include "tenon/sdk/gpu/usage.h"

namespace tenon::sdk::gpu {
namespace {

using Values = std::vector<loop::Value>;
using loop::Predicate;

bool fits_32_bits(Interval range) { return range.min >= -kMaxIndex && range.max <= kMaxIndex; }

// The type in which no step of computing the Dim from its factors overflows.
DType exact_dtype(const Dim& dim) {
  Interval sum{std::min<int64_t>(dim.offset(), 0), std::max<int64_t>(dim.offset(), 0)};
  for (const Dim::Term& term : dim.terms()) {
    const Interval bounds = Dim(term).bounds();
    if (!fits_32_bits(bounds) || !fits_32_bits(sum)) return DType::I64;
    sum.min += std::min<int64_t>(bounds.min, 0);
    sum.max += std::max<int64_t>(bounds.max, 0);
  }
  return fits_32_bits(sum) ? DType::I32 : DType::I64;
}

// Turns Dims into arithmetic on values.
class Indices {
 public:
  // With open dims, bounds prove nothing. Runs then check that every size fits in 32 bits, and so
  // does every index that is put to use, though a step of computing it may wrap.
  Indices(loop::Builder& builder, bool is_open) : b_(builder), is_open_(is_open) {}

  bool fits(Interval range) const { return is_open_ || fits_32_bits(range); }
  static Interval within_32_bits(Interval range) {
    return {std::max(range.min, -kMaxIndex), std::min(range.max, kMaxIndex)};
  }

  void define(const Symbol& symbol, loop::Value value) { symbols_[symbol] = value; }

  loop::Value exact(const Dim& dim) { return exact_as(dim, dtype_for(dim)); }

  // The same Dim as one symbol plus a constant.
  Dim named(const Dim& dim) {
    if (dim.is_constant()) return dim;
    const Dim varying = dim - dim.offset();
    const DType dtype = dtype_for(dim);
    const Interval range =
        dtype == DType::I32 ? within_32_bits(varying.bounds()) : varying.bounds();
    return b_.bind("i", exact_as(varying, dtype), range) + dim.offset();
  }

  // An index that is used at all lies inside its buffer, however loose its bounds are. So for all
  // but huge buffers, arithmetic that wraps at 32 bits is exact.
  Dim address(const Dim& index, const Dim& size) {
    if (exact_dtype(index) == DType::I32 || !fits(size.bounds())) return named(index);
    const int64_t offset = fits_32_bits({index.offset(), index.offset()}) ? index.offset() : 0;
    const loop::Value wrapped = as(compute(index - offset, DType::U32), DType::I32);
    return b_.bind("i", wrapped, {-kMaxIndex - 1, kMaxIndex}) + offset;
  }

 private:
  DType dtype_for(const Dim& dim) const {
    const auto is_small = [](const Dim::Term& term) {
      return fits_32_bits({term.coefficient, term.coefficient});
    };
    const bool is_checked = is_open_ && fits_32_bits({dim.offset(), dim.offset()}) &&
                            std::ranges::all_of(dim.terms(), is_small);
    return is_checked ? DType::I32 : exact_dtype(dim);
  }

  loop::Value exact_as(const Dim& dim, DType dtype) {
    const bool may_wrap = dtype == DType::I32 && exact_dtype(dim) != dtype;
    return as(compute(dim, may_wrap ? DType::U32 : dtype), dtype);
  }

  loop::Value compute(const Dim& dim, DType dtype) {
    std::optional<loop::Value> sum;
    const auto join = [&](Op kind, std::optional<loop::Value>& total, loop::Value value) {
      total = total ? op(kind, *total, value) : value;
    };
    for (const Dim::Term& term : dim.terms()) {
      std::optional<loop::Value> product;
      if (term.coefficient != 1) product = b_.literal(dtype, term.coefficient);
      for (const auto& factor : term.factors) join(Op::Mul, product, as(compute(*factor), dtype));
      join(Op::Add, sum, *product);
    }
    if (!sum || dim.offset() != 0) join(Op::Add, sum, b_.literal(dtype, dim.offset()));
    return *sum;
  }

  loop::Value compute(const Dim::Factor& factor) {
    if (factor.kind == Dim::Kind::Symbol) {
      return factor.symbol.serial == 0 ? b_.index_value(factor.symbol, DType::I32)
                                       : symbols_.at(factor.symbol);
    }
    const DType dtype = std::max(dtype_for(factor.left), dtype_for(factor.right));
    const loop::Value left = exact_as(factor.left, dtype);
    const loop::Value right = exact_as(factor.right, dtype);
    if (factor.kind == Dim::Kind::Min) return op(Op::Min, left, right);
    if (factor.kind == Dim::Kind::Max) return op(Op::Max, left, right);

    const bool is_mod = factor.kind == Dim::Kind::Mod;
    const bool may_be_negative = factor.left.bounds().min < 0;
    const bool may_be_zero = factor.right.bounds().min < 1;
    if (!may_be_negative && !may_be_zero) return divide(is_mod ? Op::Rem : Op::Div, left, right);

    const loop::Value one = b_.literal(dtype, int64_t{1});
    const loop::Value divisor = may_be_zero ? op(Op::Max, right, one) : right;
    // For a negative a, floor(a / d) is ~(~a / d).
    const loop::Value sign = op(Op::ShiftRight, left, b_.literal(dtype, (8 * size_of(dtype)) - 1));
    loop::Value quotient = op(Op::Xor, divide(Op::Div, op(Op::Xor, left, sign), divisor), sign);
    if (may_be_zero) {
      const loop::Value zero = b_.literal(dtype, int64_t{0});
      quotient = b_.compute(Op::Select, {op(Op::Less, right, one), zero, quotient});
    }
    return is_mod ? op(Op::Sub, left, op(Op::Mul, quotient, right)) : quotient;
  }

  // Unsigned division by a constant is a shift or a multiplication, with no correction.
  loop::Value divide(Op kind, loop::Value left, loop::Value right) {
    const DType twin = unsigned_twin(left.dtype);
    const loop::Value dividend = as(left, twin);
    return as(op(kind, dividend, as(right, twin)), left.dtype);
  }

  loop::Value as(loop::Value x, DType dtype) {
    return compute_legally(b_, Op::Cast, {x}, x.dtype, dtype);
  }
  loop::Value op(Op kind, loop::Value a, loop::Value b) { return b_.compute(kind, {a, b}); }

  loop::Builder& b_;
  bool is_open_;
  std::map<Symbol, loop::Value> symbols_;
};

// Knows which values are zero wherever a condition is false, as predicated loads are. Selecting
// zero there again would make a thread wait for the load at once, rather than when it needs it.
class Zeros {
 public:
  explicit Zeros(const loop::Kernel& kernel) {
    for_each_statement(kernel.body, [&](const loop::Statement& statement) {
      std::visit([&](const auto& kind) { note(kind); }, statement);
    });
  }

  // Whether it is a Select that always equals its second operand.
  bool changes_nothing(const loop::Compute& s) const {
    if (s.op != Op::Select || !zeros_.contains(s.operands[2])) return false;
    const auto guard = guards_.find(s.operands[1]);
    return guard != guards_.end() && implies(guard->second, s.operands[0]);
  }

 private:
  bool implies(loop::Value a, loop::Value b) const {
    if (a == b) return true;
    const auto parts = conjunctions_.find(a);
    return parts != conjunctions_.end() &&
           (implies(parts->second[0], b) || implies(parts->second[1], b));
  }

  void note(const loop::Literal& s) {
    if (std::visit([](auto x) { return x == 0 && !std::signbit(x); }, s.value))
      zeros_.insert(s.result);
  }
  void note(const loop::Load& s) {
    if (s.predicate) guards_[s.result] = *s.predicate;
  }
  void note(const loop::VectorLoad& s) {
    for (const loop::Value result : s.results)
      note(loop::Load{result, s.buffer, s.index, s.predicate});
  }
  void note(const loop::Compute& s) {
    if (s.op == Op::And) conjunctions_[s.result] = s.operands;
    if (s.op == Op::Cast && guards_.contains(s.operands[0])) {
      guards_[s.result] = guards_.at(s.operands[0]);
    }
    if (changes_nothing(s)) guards_[s.result] = guards_.at(s.operands[1]);
  }
  static void note(const auto& /*other*/) {}

  std::set<loop::Value> zeros_;
  std::map<loop::Value, loop::Value> guards_;
  std::map<loop::Value, Values> conjunctions_;
};

// Writes the kernel anew. What ends up unused, such as the wide form of an index, is dropped.
class Legalizer {
 public:
  explicit Legalizer(const loop::Kernel& kernel)
      : kernel_(kernel),
        zeros_(kernel),
        indices_(b_, has_open_dims(kernel)),
        buffers_(kernel.buffers.size()),
        values_(kernel.value_count),
        narrow_(kernel.value_count) {}

  loop::Kernel run() && {
    b_.set_threads(kernel_.threads);
    for (loop::BufferId id = 0; id < buffers_.size(); ++id) {
      const loop::Buffer& buffer = kernel_.buffers[id];
      if (buffer.is_parameter()) buffers_[id] = b_.parameter(buffer.scope, stored(id), buffer.size);
    }
    write(kernel_.body);
    return std::move(b_).finish();
  }

 private:
  DType stored(loop::BufferId id) const {
    const loop::Buffer& buffer = kernel_.buffers[id];
    const DType dtype = memory_dtype(buffer.dtype);
    return buffer.is_parameter() ? dtype : widened(dtype);
  }

  loop::Value legal(loop::Value value) const { return values_[value.id]; }
  Predicate legal(Predicate predicate) const {
    return predicate ? Predicate(values_[predicate->id]) : std::nullopt;
  }
  Values legal(Values values) const {
    for (loop::Value& value : values) value = values_[value.id];
    return values;
  }

  Dim address(loop::BufferId buffer, const Dim& index) {
    return indices_.address(index, kernel_.buffers[buffer].size);
  }

  void write(const loop::Block& block) {
    for (const loop::Statement& statement : block) {
      std::visit([&](const auto& kind) { write(kind); }, statement);
    }
  }

  // Of an i64, which may be given as an i32.
  void define_integer(loop::Value result, loop::Value value) {
    if (value.dtype == DType::I32) narrow_[result.id] = value;
    values_[result.id] = compute_legally(b_, Op::Cast, {value}, value.dtype, result.dtype);
  }

  void write(const loop::Literal& s) {
    const Scalar held =
        is_short_float(s.result.dtype) ? bits_of_short_float(s.result.dtype, s.value) : s.value;
    values_[s.result.id] = b_.literal(widened(s.result.dtype), held);
    if (s.result.dtype == DType::I64 && convert(s.value, DType::I32) == s.value) {
      narrow_[s.result.id] = b_.literal(DType::I32, s.value);
    }
  }

  void write(const loop::IndexValue& s) { define_integer(s.result, indices_.exact(s.index)); }

  void write(const loop::Compute& s) {
    Values operands = legal(s.operands);
    if (zeros_.changes_nothing(s)) {
      values_[s.result.id] = operands[1];
      return;
    }
    DType dtype = s.operands.back().dtype;
    const bool ignores_width =
        s.op == Op::Cast || s.op == Op::Equal || s.op == Op::Less || s.op == Op::LessEqual;
    const auto is_narrow = [&](loop::Value operand) { return narrow_[operand.id].has_value(); };
    if (ignores_width && std::ranges::all_of(s.operands, is_narrow)) {
      for (size_t i = 0; i < operands.size(); ++i) operands[i] = *narrow_[s.operands[i].id];
      dtype = DType::I32;
    }
    if (s.op == Op::Cast && dtype == DType::I32 && s.result.dtype == DType::I64) {
      define_integer(s.result, operands[0]);
    } else {
      values_[s.result.id] = compute_legally(b_, s.op, operands, dtype, s.result.dtype);
    }
  }

  void write(const loop::Load& s) {
    const DType held = widened(stored(s.buffer));
    const Dim index = address(s.buffer, s.index);
    const loop::Value element =
        b_.convert(Op::Cast, b_.load(buffers_[s.buffer], index, legal(s.predicate)), held);
    values_[s.result.id] = s.result.dtype == DType::Bool
                               ? compute_legally(b_, Op::Cast, {element}, held, DType::Bool)
                               : element;
  }

  void write(const loop::Store& s) {
    loop::Value element = legal(s.value);
    if (element.dtype == DType::Bool) {
      element = compute_legally(b_, Op::Cast, {element}, DType::Bool, DType::U32);
    }
    element = b_.convert(Op::Cast, element, stored(s.buffer));
    b_.store(buffers_[s.buffer], address(s.buffer, s.index), element, legal(s.predicate));
  }

  void write(const loop::VectorLoad& s) {
    const Values elements = b_.load_vector(buffers_[s.buffer], address(s.buffer, s.index),
                                           s.results.size(), legal(s.predicate));
    for (size_t i = 0; i < elements.size(); ++i) {
      values_[s.results[i].id] = b_.convert(Op::Cast, elements[i], widened(elements[i].dtype));
    }
  }

  void write(const loop::VectorStore& s) {
    Values elements = legal(s.operands);
    for (loop::Value& element : elements) element = b_.convert(Op::Cast, element, stored(s.buffer));
    b_.store_vector(buffers_[s.buffer], address(s.buffer, s.index), elements, legal(s.predicate));
  }

  void write(const loop::Bind& s) {
    const DType dtype = indices_.fits(s.symbol.range) ? DType::I32 : DType::I64;
    const loop::Value value = narrow_[s.value.id].value_or(legal(s.value));
    indices_.define(s.symbol, b_.convert(Op::Cast, value, dtype));
  }

  void write(const loop::Allocate& s) {
    const loop::Buffer& buffer = kernel_.buffers[s.buffer];
    buffers_[s.buffer] = b_.allocate(buffer.scope, stored(s.buffer), buffer.size.constant());
  }

  void write(const loop::For& s) {
    const bool unrolls = s.kind == loop::LoopKind::Unrolled && s.extent.is_constant();
    const auto body = [&](const Dim& variable) {
      indices_.define(s.variable, b_.index_value(variable, DType::I32));
      write(s.body);
    };
    if (s.kind == loop::LoopKind::Vector)
      return b_.vector(s.variable.range.max + 1, indices_.named(s.extent), body);
    b_.loop(unrolls ? s.kind : loop::LoopKind::Serial, s.variable.name, indices_.named(s.extent),
            body);
  }

  void write(const loop::If& s) {
    b_.branch(legal(s.condition), [&] { write(s.then); }, [&] { write(s.otherwise); });
  }

  void write(const loop::Coordinate& s) {
    const Dim place = b_.coordinate(s.level, s.symbol.range.max + 1);
    indices_.define(s.symbol, b_.index_value(place, DType::I32));
  }

  void write(const loop::Shuffle& s) {
    values_[s.result.id] = b_.shuffle(legal(s.value), s.distance);
  }
  void write(const loop::Intrinsic& s) {
    std::vector<DType> dtypes;
    for (const loop::Value result : s.results) dtypes.push_back(widened(result.dtype));
    std::vector<loop::Intrinsic::Place> places;
    for (const auto& [buffer, index] : s.places) {
      places.push_back({buffers_[buffer], address(buffer, index)});
    }
    const Values results = b_.intrinsic(s.name, dtypes, legal(s.operands), s.threads, places);
    for (size_t i = 0; i < results.size(); ++i) values_[s.results[i].id] = results[i];
  }
  void write(const loop::Require& s) { b_.require(legal(s.condition)); }
  void write(const loop::Barrier& /*barrier*/) { b_.barrier(); }
  static void write(const loop::Prefetch& /*hint*/) {}
  static void write(const loop::Call& s) { fail("the target cannot call '{}'", s.function); }

  const loop::Kernel& kernel_;
  Zeros zeros_;
  loop::Builder b_;
  Indices indices_;
  std::vector<loop::BufferId> buffers_;
  Values values_;
  // For an i64 that is known to fit, the same as an i32.
  std::vector<std::optional<loop::Value>> narrow_;
};

}  // namespace

loop::Kernel legalize(const loop::Kernel& kernel) { return Legalizer(kernel).run(); }

}  // namespace tenon::sdk::gpu

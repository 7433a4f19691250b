#include "tenon/sdk/gpu/words.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/sdk/gpu/legal_arithmetic.h"
#include "tenon/sdk/gpu/limits.h"
#include "tenon/sdk/gpu/word_pairs.h"

namespace tenon::sdk::gpu {
namespace {

class WordRewriter {
 public:
  explicit WordRewriter(const loop::Kernel& kernel)
      : kernel_(kernel), buffers_(kernel.buffers.size()), values_(kernel.value_count) {}

  loop::Kernel run() && {
    b_.set_threads(kernel_.threads);
    for (loop::BufferId id = 0; id < buffers_.size(); ++id) {
      const loop::Buffer& buffer = kernel_.buffers[id];
      if (buffer.is_parameter())
        buffers_[id] = b_.parameter(buffer.scope, word_dtype(buffer), word_count(buffer));
    }
    write(kernel_.body);
    return std::move(b_).finish();
  }

 private:
  // Where an element of 8 or 16 bits lies.
  struct Field {
    Dim word;
    loop::Value first_bit;
  };

  static bool is_pair(DType dtype) { return size_of(dtype) == 8; }
  static DType word_dtype(const loop::Buffer& buffer) {
    return size_of(buffer.dtype) == 4 ? buffer.dtype : DType::U32;
  }
  static Dim word_count(const loop::Buffer& buffer) {
    return ceil_div(buffer.size * size_of(buffer.dtype), 4);
  }

  loop::Value word(int64_t value) { return b_.literal(DType::U32, value); }
  loop::Value as(loop::Value x, DType to) { return b_.convert(Op::Cast, x, to); }
  loop::Value op(Op kind, loop::Value x, loop::Value y) { return b_.compute(kind, {x, y}); }

  // A value of 32 bits or fewer is its pair's `low`, in its widened type.
  loop::Value single(loop::Value value) const { return values_[value.id].low; }
  loop::Predicate single(loop::Predicate predicate) const {
    return predicate ? loop::Predicate(single(*predicate)) : std::nullopt;
  }
  std::vector<loop::Value> single(std::vector<loop::Value> values) const {
    for (loop::Value& value : values) value = single(value);
    return values;
  }
  void define(const std::vector<loop::Value>& results, const std::vector<loop::Value>& values) {
    for (size_t i = 0; i < results.size(); ++i) values_[results[i].id].low = values[i];
  }

  Dim renamed(const Dim& index) const {
    const Dim base = index - index.offset();
    if (index.is_constant() || base.as_symbol()->serial == 0) return index;
    return symbols_.at(*base.as_symbol()) + index.offset();
  }
  // It wraps, as the index of an element that is not accessed may.
  loop::Value position(const Dim& index) {
    const loop::Value base = b_.index_value(renamed(index) - index.offset(), DType::I32);
    const loop::Value bits = as(base, DType::U32);
    return index.offset() == 0 ? bits : op(Op::Add, bits, word(index.offset()));
  }
  Dim as_index(loop::Value position) {
    return b_.bind("word", as(position, DType::I32), {-kMaxIndex - 1, kMaxIndex});
  }
  Dim first_of_pair(const Dim& index) {
    if (index.is_constant()) return index * 2;
    const loop::Value element = position(index);
    return as_index(op(Op::ShiftLeft, element, word(1)));
  }
  Field field_at(const Dim& index, DType dtype) {
    const loop::Value element = position(index);
    const loop::Value byte = op(Op::Mul, element, word(size_of(dtype)));
    const Dim at = as_index(op(Op::ShiftRight, byte, word(2)));
    const loop::Value within = op(Op::And, byte, word(3));
    return {at, op(Op::ShiftLeft, within, word(3))};
  }

  void write(const loop::Block& block) {
    for (const loop::Statement& statement : block) {
      std::visit([&](const auto& kind) { write(kind); }, statement);
    }
  }

  void write(const loop::Literal& s) {
    const DType dtype = s.result.dtype;
    if (dtype == DType::F64) bug("a kernel in words has no float64");
    values_[s.result.id] = is_pair(dtype)
                               ? PairArithmetic(b_, false).literal(std::get<int64_t>(s.value))
                               : WordPair{b_.literal(widened(dtype), s.value)};
  }

  void write(const loop::IndexValue& s) {
    const loop::Value value = b_.index_value(renamed(s.index), DType::I32);
    values_[s.result.id] =
        is_pair(s.result.dtype) ? PairArithmetic(b_, true).widen(value) : WordPair{value};
  }

  void write(const loop::Compute& s) { values_[s.result.id] = compute(s); }

  WordPair compute(const loop::Compute& s) {
    const DType from = s.operands.back().dtype;
    const DType to = widened(s.result.dtype);
    if (from == DType::F64 || to == DType::F64) bug("a kernel in words has no float64");
    const WordPair x = values_[s.operands.front().id];
    const WordPair y = values_[s.operands.back().id];
    PairArithmetic pairs(b_, is_signed(from));
    if (s.op == Op::Cast || s.op == Op::Bitcast) {
      if (is_pair(from)) return is_pair(to) ? x : WordPair{pairs.narrow(x, to)};
      if (s.op == Op::Cast && x.low.dtype == DType::U32 && to == DType::F32)
        return {pairs.to_float(x.low)};
      return is_pair(to) ? pairs.widen(x.low) : WordPair{b_.convert(s.op, x.low, to)};
    }
    if (!is_pair(from)) return {b_.compute(s.op, single(s.operands))};
    if (s.op == Op::Select) return pairs.select(x.low, values_[s.operands[1].id], y);
    return to == DType::Bool ? WordPair{pairs.compare(s.op, x, y)} : pairs.compute(s.op, x, y);
  }

  void write(const loop::Load& s) {
    const DType dtype = s.result.dtype;
    const auto load = [&](const Dim& at) {
      return b_.load(buffers_[s.buffer], at, single(s.predicate));
    };
    if (is_pair(dtype)) {
      const Dim first = first_of_pair(s.index);
      values_[s.result.id] = {load(first), load(first + 1)};
    } else if (size_of(dtype) == 4) {
      values_[s.result.id].low = load(renamed(s.index));
    } else {
      const Field field = field_at(s.index, dtype);
      const loop::Value lowered = op(Op::ShiftRight, load(field.word), field.first_bit);
      values_[s.result.id].low = compute_legally(b_, Op::Cast, {lowered}, DType::U32, dtype);
    }
  }

  void write(const loop::Store& s) {
    const DType dtype = s.value.dtype;
    const WordPair value = values_[s.value.id];
    const auto store = [&](const Dim& at, loop::Value element) {
      b_.store(buffers_[s.buffer], at, element, single(s.predicate));
    };
    if (is_pair(dtype)) {
      const Dim first = first_of_pair(s.index);
      store(first, value.low);
      store(first + 1, value.high);
    } else if (size_of(dtype) == 4) {
      store(renamed(s.index), value.low);
    } else if (s.predicate) {
      b_.branch(single(*s.predicate), [&] { store_field(s); });
    } else {
      store_field(s);
    }
  }

  void store_field(const loop::Store& s) {
    const Field field = field_at(s.index, s.value.dtype);
    const int64_t ones = (int64_t{1} << (8 * size_of(s.value.dtype))) - 1;
    const loop::Value mask = op(Op::ShiftLeft, word(ones), field.first_bit);
    const loop::Value bits = op(Op::ShiftLeft, as(single(s.value), DType::U32), field.first_bit);
    const loop::Intrinsic::Place place{buffers_[s.buffer], field.word};
    b_.intrinsic(kAndIntoWord, {}, {b_.compute(Op::Not, {mask})}, 1, {place});
    b_.intrinsic(kOrIntoWord, {}, {op(Op::And, bits, mask)}, 1, {place});
  }

  void write(const loop::VectorLoad& s) {
    if (size_of(s.results[0].dtype) == 4) {
      return define(s.results, b_.load_vector(buffers_[s.buffer], renamed(s.index),
                                              s.results.size(), single(s.predicate)));
    }
    for (size_t i = 0; i < s.results.size(); ++i)
      write(loop::Load{s.results[i], s.buffer, s.index + i, s.predicate});
  }

  void write(const loop::VectorStore& s) {
    if (size_of(s.operands[0].dtype) == 4) {
      return b_.store_vector(buffers_[s.buffer], renamed(s.index), single(s.operands),
                             single(s.predicate));
    }
    for (size_t i = 0; i < s.operands.size(); ++i)
      write(loop::Store{s.buffer, s.index + i, s.operands[i], s.predicate});
  }

  void write(const loop::Bind& s) {
    const Interval range{std::max(s.symbol.range.min, -kMaxIndex - 1),
                         std::min(s.symbol.range.max, kMaxIndex)};
    symbols_[s.symbol] = b_.bind(s.symbol.name, as(single(s.value), DType::I32), range);
  }

  void write(const loop::Allocate& s) {
    const loop::Buffer& buffer = kernel_.buffers[s.buffer];
    buffers_[s.buffer] =
        b_.allocate(buffer.scope, word_dtype(buffer), word_count(buffer).constant());
  }

  void write(const loop::For& s) {
    b_.loop(s.kind, s.variable.name, renamed(s.extent), [&](const Dim& variable) {
      symbols_[s.variable] = variable;
      write(s.body);
    });
  }

  void write(const loop::If& s) {
    b_.branch(single(s.condition), [&] { write(s.then); }, [&] { write(s.otherwise); });
  }

  void write(const loop::Coordinate& s) {
    symbols_[s.symbol] = b_.coordinate(s.level, s.symbol.range.max + 1);
  }

  void write(const loop::Shuffle& s) {
    values_[s.result.id].low = b_.shuffle(single(s.value), s.distance);
  }

  void write(const loop::Intrinsic& s) {
    if (!s.places.empty()) bug("the intrinsic '{}' cannot address words", s.name);
    std::vector<DType> dtypes;
    for (const loop::Value result : s.results) dtypes.push_back(result.dtype);
    define(s.results, b_.intrinsic(s.name, dtypes, single(s.operands), s.threads));
  }

  void write(const loop::Require& s) { b_.require(single(s.condition)); }
  void write(const loop::Barrier& /*barrier*/) { b_.barrier(); }
  static void write(const loop::Prefetch& /*hint*/) { bug("a legal kernel has no prefetch"); }
  static void write(const loop::Call& /*call*/) { bug("a legal kernel has no call"); }

  const loop::Kernel& kernel_;
  loop::Builder b_;
  std::vector<loop::BufferId> buffers_;
  std::vector<WordPair> values_;
  std::map<Symbol, Dim> symbols_;
};

}  // namespace

loop::Kernel in_words(const loop::Kernel& kernel) { return WordRewriter(kernel).run(); }

bool is_written_atomically(const loop::Kernel& kernel, loop::BufferId buffer) {
  bool found = false;
  for_each_statement(kernel.body, [&](const loop::Statement& statement) {
    const auto* call = std::get_if<loop::Intrinsic>(&statement);
    found |= call != nullptr && call->name == kOrIntoWord && call->places[0].buffer == buffer;
  });
  return found;
}

}  // namespace tenon::sdk::gpu

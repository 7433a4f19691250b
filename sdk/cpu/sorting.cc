// ArgSort, with a row in each task. Keys become unsigned ranks, and the sizes choose among three
// ways: picking the least again and again, inserting into a list of the best so far, and a radix
// sort.
#include <algorithm>

#include "tenon/ir/type_rules.h"
#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/indices.h"

namespace tenon::cpu {
namespace {

DType rank_dtype(DType key) { return size_of(key) == 8 ? DType::U64 : DType::U32; }

// Ranks rise as keys sort. Both zeros have one rank, and so have all NaNs.
loop::Value rank_of(loop::Builder& b, loop::Value key, bool descending) {
  const DType dtype = rank_dtype(key.dtype);
  const DType with_sign = dtype == DType::U64 ? DType::I64 : DType::I32;
  loop::Value rank;
  if (is_float(key.dtype)) {
    key = b.convert(Op::Cast, key, arithmetic_dtype(key.dtype));
    const loop::Value size = b.convert(Op::Bitcast, b.compute(Op::Abs, {key}), with_sign);
    const loop::Value is_negative = b.compute(Op::Less, {key, b.literal(key.dtype, 0.0)});
    rank = b.compute(Op::Select, {is_negative, b.compute(Op::Neg, {size}), size});
    rank = b.compute(Op::Select, {b.compute(Op::Equal, {key, key}), rank,
                                  b.literal(with_sign, highest(with_sign))});
  } else {
    rank = b.convert(Op::Cast, key, with_sign);
  }
  if (is_float(key.dtype) || is_signed(key.dtype))
    rank = b.compute(Op::Xor, {rank, b.literal(with_sign, lowest(with_sign))});
  return b.convert(Op::Cast, descending ? b.compute(Op::Not, {rank}) : rank, dtype);
}

struct Ranked {
  loop::Value rank;
  loop::Value position;
};

// Two buffers, from `start` on.
struct RankedList {
  loop::Builder& b;
  loop::BufferId ranks;
  loop::BufferId positions;
  Dim start;

  Ranked at(const Dim& place) const {
    return {b.load(ranks, start + place), b.load(positions, start + place)};
  }
  void put(const Dim& place, const Ranked& entry) const {
    b.store(ranks, start + place, entry.rank);
    b.store(positions, start + place, entry.position);
  }
};

class RowSort {
  // Picking takes `count` passes over a row, in vectors.
  static constexpr int64_t kLongestPickedRow = 1024;
  static constexpr int64_t kMostPickedElements = 8192;
  // Inserting wins if few are wanted, and under one element in so many, or if the row is short.
  static constexpr int64_t kMostInserted = 512;
  static constexpr int64_t kShareForInserting = 32;
  static constexpr int64_t kShortestRadixRow = 128;

 public:
  explicit RowSort(const Job& job)
      : job_(job),
        writer_(job.writer()),
        b_(writer_.builder()),
        rows_(sdk::leading(job.subject().type.shape, 1)),
        count_(job.subject().type.shape.back()),
        length_(writer_.operand_type(0).shape.back()),
        dtype_(rank_dtype(writer_.operand_type(0).dtype)),
        position_dtype_(length_.bounds().max < int64_t{1} << 31 ? DType::I32 : DType::I64),
        lanes_(job.machine.lanes(dtype_)) {}

  void write() && {
    for_each_point(b_, rows_, 4 * typical_length(length_), [&](const Index& row) {
      row_ = row;
      b_.branch(b_.less(0, count_), [&] { sort_row(); });
    });
    launch(std::move(writer_));
  }

 private:
  void sort_row() {
    if (dtype_ == DType::U32 && provably_at_most(length_, kLongestPickedRow) &&
        provably_at_most(count_ * length_, kMostPickedElements)) {
      pick();
      return;
    }
    const Dim has_many = min(max(count_ - kMostInserted, 0), 1);
    const Dim longest = min(length_, count_ * kShareForInserting);
    const loop::Value is_dense = b_.compute(Op::And, {b_.less(length_, count_ * kShareForInserting),
                                                      b_.less(kShortestRadixRow, length_)});
    b_.branch(
        b_.compute(Op::Or, {b_.less(kMostInserted, count_), is_dense}),
        [&] { sort_by_digits(max(longest, has_many * length_)); }, [&] { insert_each(); });
  }

  Ranked read(const Dim& position) {
    const loop::Value key = writer_.read_operand(0, sdk::extended(row_, {position}));
    return {rank_of(b_, key, job_.subject().integer("descending") != 0), position_of(position)};
  }
  loop::Value position_of(const Dim& position) {
    return b_.convert(Op::Cast, b_.index_value(position), position_dtype_);
  }
  void write_result(const Dim& place, loop::Value position) {
    writer_.write_result(sdk::extended(row_, {place}), b_.convert(Op::Cast, position, DType::I64));
  }
  void write_results(const RankedList& list, const Dim& count) {
    b_.vectorized(job_.machine.lanes(DType::I64), count,
                  [&](const Dim& i, const Dim&) { write_result(i, list.at(i).position); });
  }

  // Of `count` elements.
  loop::Value least(DType dtype, const Dim& count,
                    const std::function<loop::Value(const Dim&)>& element) {
    const int64_t lanes = job_.machine.lanes(dtype);
    const loop::BufferId found = b_.allocate(loop::Scope::Register, dtype, lanes);
    const auto lesser = [&](loop::Value x, loop::Value y) { return b_.compute(Op::Min, {x, y}); };
    b_.vector(lanes, lanes,
              [&](const Dim& lane) { b_.store(found, lane, b_.literal(dtype, highest(dtype))); });
    b_.vectorized(lanes, count, [&](const Dim& i, const Dim& lane) {
      b_.store(found, lane, lesser(b_.load(found, lane), element(i)));
    });
    return combine_lanes(b_, found, lanes, lesser);
  }

  // A rank and its position make one number. Those below the last pick wrap around to great ones.
  void pick() {
    const auto number = [&](int64_t value) { return b_.literal(DType::U64, value); };
    const loop::BufferId entries = b_.allocate(loop::Scope::Scratch, DType::U64, most(length_));
    b_.vectorized(lanes_, length_, [&](const Dim& i, const Dim&) {
      const auto [rank, position] = read(i);
      const loop::Value high =
          b_.compute(Op::ShiftLeft, {b_.convert(Op::Cast, rank, DType::U64), number(32)});
      b_.store(entries, i, b_.compute(Op::Or, {high, b_.convert(Op::Cast, position, DType::U64)}));
    });
    const loop::BufferId floor = b_.allocate(loop::Scope::Register, DType::U64, 1);
    b_.store(floor, 0, number(0));
    b_.serial("pick", count_, [&](const Dim& place) {
      const loop::Value from = b_.load(floor, 0);
      const loop::Value distance = least(DType::U64, length_, [&](const Dim& i) {
        return b_.compute(Op::Sub, {b_.load(entries, i), from});
      });
      const loop::Value entry = b_.compute(Op::Add, {from, distance});
      b_.store(floor, 0, b_.compute(Op::Add, {entry, number(1)}));
      write_result(place, b_.convert(Op::Cast, entry, DType::U32));
    });
  }

  // Moves up all that sort after `entry`, in vectors and with no branch. Before the list's start
  // is a rank of 0.
  void insert(const RankedList& list, const Ranked& entry, const Dim& vectors) {
    const auto unless_later = [&](loop::Value rank, const Ranked& then, const Ranked& otherwise) {
      const loop::Value is_later = b_.compute(Op::Less, {entry.rank, rank});
      return Ranked{b_.compute(Op::Select, {is_later, otherwise.rank, then.rank}),
                    b_.compute(Op::Select, {is_later, otherwise.position, then.position})};
    };
    b_.serial("vector", vectors, [&](const Dim& i) {
      b_.vector(lanes_, lanes_, [&](const Dim& lane) {
        const Dim place = (vectors - 1 - i) * lanes_ + lane;
        const Ranked own = list.at(place);
        const Ranked before = list.at(place - 1);
        list.put(place, unless_later(own.rank, own, unless_later(before.rank, entry, before)));
      });
    });
  }

  // Most blocks of a long row hold nothing that beats the list's last, which vectors show at once.
  void insert_each() {
    const Dim count = min(count_, kMostInserted);
    const int64_t room = lanes_ + rounded_up(most(count), lanes_);
    const loop::BufferId ranks = b_.allocate(loop::Scope::Scratch, dtype_, room);
    const RankedList list{b_, ranks, b_.allocate(loop::Scope::Scratch, position_dtype_, room),
                          lanes_};
    list.put(-1, {b_.literal(dtype_, int64_t{0}), b_.literal(position_dtype_, int64_t{0})});
    b_.vectorized(lanes_, room - lanes_, [&](const Dim& i, const Dim&) {
      list.put(i, {b_.literal(dtype_, highest(dtype_)), b_.literal(position_dtype_, int64_t{0})});
    });
    // An entry of the greatest rank moves nothing, and so is put at the end beforehand.
    b_.serial("first", count, [&](const Dim& i) {
      const Ranked entry = read(i);
      b_.store(list.positions, list.start + i, entry.position);
      insert(list, entry, floor_div(i, lanes_) + 1);
    });

    const int64_t block = 2 * lanes_;
    const loop::BufferId own = b_.allocate(loop::Scope::Scratch, dtype_, block);
    const auto if_better = [&](loop::Value rank, const std::function<void()>& then) {
      b_.branch(b_.compute(Op::Less, {rank, list.at(max(count - 1, 0)).rank}), then);
    };
    const Dim rest = max(length_ - count, 0);
    b_.serial("block", ceil_div(rest, block), [&](const Dim& number) {
      const Dim first = count + number * block;
      with_tile_size(b_, number, block, rest, [&](const Dim& size) {
        const loop::Value best = least(dtype_, size, [&](const Dim& i) {
          const loop::Value rank = read(first + i).rank;
          b_.store(own, i, rank);
          return rank;
        });
        if_better(best, [&] {
          b_.serial("i", size, [&](const Dim& i) {
            const Ranked entry{b_.load(own, i), position_of(first + i)};
            if_better(entry.rank, [&] { insert(list, entry, ceil_div(count, lanes_)); });
          });
        });
      });
    });
    write_results(list, count);
  }

  // A byte at a time from the lowest, between the two halves of a list. A byte in which no ranks
  // differ is skipped.
  void sort_by_digits(const Dim& longest) {
    constexpr int64_t kDigits = 256;
    const auto temporary = [&](DType dtype) {
      return writer_.output(job_.program.add_temporary(dtype, element_count(rows_) * 2 * longest));
    };
    const loop::BufferId ranks = temporary(dtype_);
    RankedList list{b_, ranks, temporary(position_dtype_),
                    flatten_index(row_, rows_) * 2 * length_};
    b_.vectorized(lanes_, length_, [&](const Dim& i, const Dim&) { list.put(i, read(i)); });
    const loop::BufferId places = b_.allocate(loop::Scope::Scratch, DType::I64, kDigits);
    const loop::BufferId half = b_.allocate(loop::Scope::Register, DType::I64, 1);
    b_.store(half, 0, b_.index_value(0));
    const auto take = [&](loop::BufferId buffer, const Dim& at, loop::Value step) {
      const loop::Value before = b_.load(buffer, at);
      b_.store(buffer, at, b_.compute(Op::Add, {before, step}));
      return before;
    };
    b_.serial("byte", size_of(dtype_), [&](const Dim& byte) {
      const Dim from = b_.bind("half", b_.load(half, 0), {0, 1});
      const auto digit_of = [&](const Dim& i) {
        const loop::Value shift = b_.convert(Op::Cast, b_.index_value(8 * byte), dtype_);
        const loop::Value low =
            b_.compute(Op::ShiftRight, {list.at(from * length_ + i).rank, shift});
        return b_.bind("digit",
                       b_.convert(Op::Cast, b_.convert(Op::Cast, low, DType::U8), DType::I64),
                       {0, kDigits - 1});
      };
      const loop::Value one = b_.index_value(1);
      b_.vectorized(lanes_, kDigits, [&](const Dim& digit, const Dim&) {
        b_.store(places, digit, b_.index_value(0));
      });
      b_.serial("count", length_, [&](const Dim& i) { take(places, digit_of(i), one); });
      b_.branch(b_.compute(Op::Less, {b_.load(places, digit_of(0)), b_.index_value(length_)}), [&] {
        const loop::BufferId total = b_.allocate(loop::Scope::Register, DType::I64, 1);
        b_.store(total, 0, b_.index_value((1 - from) * length_));
        b_.serial("start", kDigits, [&](const Dim& digit) {
          b_.store(places, digit, take(total, 0, b_.load(places, digit)));
        });
        b_.serial("move", length_, [&](const Dim& i) {
          const int64_t last = (2 * std::min(length_.bounds().max, kMaxTensorBytes)) - 1;
          const Ranked entry = list.at(from * length_ + i);
          list.put(b_.bind("place", take(places, digit_of(i), one), {0, last}), entry);
        });
        b_.store(half, 0, b_.index_value(1 - from));
      });
    });
    list.start = list.start + b_.bind("half", b_.load(half, 0), {0, 1}) * length_;
    write_results(list, count_);
  }

  const Job& job_;
  sdk::KernelWriter writer_;
  loop::Builder& b_;
  const Shape rows_;
  const Dim count_;
  const Dim length_;
  const DType dtype_;
  const DType position_dtype_;
  const int64_t lanes_;
  Index row_;
};

}  // namespace

void write_arg_sort(const Job& job) { RowSort(job).write(); }

}  // namespace tenon::cpu

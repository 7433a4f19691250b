// Keys and values are read where they lie, once for all the heads that share them.
//
// for each task (batch, token, part of the keys), in parallel:
//   for each block of keys: an online softmax, as in attention.cc
// for each query: merge the sums of its parts
#include "tenon/sdk/cpu/decoding_attention.h"

#include <bit>

#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/transposition.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/math.h"

namespace tenon::cpu {
namespace {

using Problem = sdk::AttentionProblem;

constexpr int64_t kBlockKeys = 64;

class DecodingAttention {
 public:
  DecodingAttention(const Job& job, const Problem& problem)
      : problem_(problem),
        writer_(job.writer()),
        b_(writer_.builder()),
        lanes_(job.machine.lanes(DType::F32)),
        rows_(problem.sharing_up_to(job.machine.vector_registers * 3 / 4)),
        width_(std::clamp<int64_t>((job.machine.vector_registers - 1) / (rows_ + 1), 1, 8)),
        tokens_(problem.tokens * problem.has_few_tokens()),
        queries_(sdk::extended(problem.batch, {tokens_ * problem.sharing})) {
    const int64_t units = typical_count(element_count(problem.batch)) * problem.sharing / rows_;
    parts_ = std::clamp<int64_t>(std::bit_ceil<uint64_t>(parts(kWantedTasks, units)), 2, 16);
    const Dim results = element_count(queries_) * parts_;
    sums_ = job.program.add_temporary(DType::F32, results * problem.value_size);
    statistics_ = job.program.add_temporary(DType::F32, results * 2);
  }

  void write() && {
    const Shape tasks =
        sdk::extended(problem_.batch, {tokens_ * (problem_.sharing / rows_), parts_});
    b_.loop(loop::LoopKind::Parallel, "task", element_count(tasks), [&](const Dim& task) {
      const Index at = unflatten_index(task, tasks);
      batch_ = sdk::leading(at, 2);
      first_row_ = second_last(at) * rows_;
      write_part(at.back());
    });
    Program::Launch& first = launch(writer_.take());
    first.label = "attention_parts";
    first.flops = problem_.flops() * problem_.has_few_tokens();
    for_each_point(b_, queries_, parts_ * problem_.value_size / lanes_,
                   [&](const Index& query) { merge_parts(query); });
    launch(std::move(writer_)).flops = 2 * sums_.size;
  }

 private:
  enum Statistic : uint8_t { Largest, Total };

  void write_part(const Dim& part) {
    const auto filled = [&](int64_t size, Scalar value) {
      const loop::BufferId buffer = b_.allocate(loop::Scope::Scratch, DType::F32, size);
      b_.vectorized(lanes_, size,
                    [&](const Dim& i, const Dim&) { b_.store(buffer, i, number(value)); });
      return buffer;
    };
    staged_ = b_.allocate(loop::Scope::Scratch, DType::F32, rows_ * problem_.key_size);
    products_ = b_.allocate(loop::Scope::Scratch, DType::F32, rows_ * kBlockKeys * lanes_);
    scores_ = b_.allocate(loop::Scope::Scratch, DType::F32, rows_ * kBlockKeys);
    factors_ = b_.allocate(loop::Scope::Scratch, DType::F32, rows_);
    results_ = filled(rows_ * problem_.value_size, 0.0);
    totals_ = filled(rows_, 0.0);
    largest_ = filled(rows_, lowest(DType::F32));

    const Problem::Range reach = problem_.reach(writer_, batch_, first_row_, 1);
    const int64_t most = problem_.keys.most();
    const Dim span = ceil_div(reach.end - reach.first, parts_ * kBlockKeys) * kBlockKeys;
    const Dim first = named(reach.first + part * span, most);
    const Dim count = named(min(reach.end - first, span), most);
    b_.branch(b_.less(0, count), [&] { stage_queries(); });
    b_.serial("block", ceil_div(count, kBlockKeys), [&](const Dim& block) {
      first_key_ = first + block * kBlockKeys;
      key_count_ = named(count - block * kBlockKeys, kBlockKeys);
      multiply_keys();
      b_.serial("row", rows_, [&](const Dim& row) { weigh(row); });
      add_values();
    });
    b_.serial("row", rows_, [&](const Dim& row) { store_part(row, part); });
  }

  void stage_queries() {
    b_.serial("row", rows_, [&](const Dim& row) {
      b_.vectorized(lanes_, problem_.key_size, [&](const Dim& k, const Dim&) {
        b_.store(staged_, row * problem_.key_size + k,
                 problem_.read(writer_, Problem::Queries, batch_, first_row_ + row, k));
      });
    });
  }

  // Leaves a vector of partial sums for each query and key. The last key fills up a whole vector.
  void multiply_keys() {
    const auto keys = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(width_, lanes_)));
    b_.serial("key", ceil_div(key_count_, lanes_) * (lanes_ / keys), [&](const Dim& step) {
      b_.vector(lanes_, lanes_, [&](const Dim& lane) {
        const RegisterTile sums(b_, DType::F32, rows_, keys);
        unrolled(b_, problem_.key_size / lanes_, 4, [&](const Dim& vector) {
          const Dim k = vector * lanes_ + lane;
          sums.add_products(
              [&](int64_t row) { return b_.load(staged_, row * problem_.key_size + k); },
              [&](int64_t i) {
                const Dim key = first_key_ + min(step * keys + i, key_count_ - 1);
                return problem_.read(writer_, Problem::Keys, batch_, key, k);
              });
        });
        sums.for_each([&](int64_t row, int64_t i) {
          b_.store(products_, (row * kBlockKeys + step * keys + i) * lanes_ + lane,
                   sums.get(row, i));
        });
      });
    });
  }

  // Gives a register buffer with the sum of each of a vector's worth of vectors.
  loop::BufferId add_up_products(const Dim& first) {
    int64_t size = lanes_ * lanes_;
    loop::BufferId sums = b_.allocate(loop::Scope::Register, DType::F32, size);
    b_.vector(size, size, [&](const Dim& i) { b_.store(sums, i, b_.load(products_, first + i)); });
    while (size > lanes_) {
      size /= 2;
      const loop::BufferId pairs =
          std::exchange(sums, b_.allocate(loop::Scope::Register, DType::F32, size));
      b_.vector(size, size, [&](const Dim& i) {
        b_.store(sums, i, op(Op::Add, {b_.load(pairs, 2 * i), b_.load(pairs, 2 * i + 1)}));
      });
    }
    return sums;
  }

  // Turns a row's products into weights, and notes the factor by which its earlier sums shrink.
  void weigh(const Dim& row) {
    const auto add = [&](loop::Value a, loop::Value b) { return op(Op::Add, {a, b}); };
    const auto keep_larger = std::bind_front(&DecodingAttention::larger, this);
    const Dim vectors = ceil_div(key_count_, lanes_);
    const loop::Value before = b_.load(largest_, row);
    const loop::BufferId tops = in_registers(lanes_, [&](const Dim&) { return before; });
    b_.serial("key", vectors, [&](const Dim& vector) {
      const Dim first = row * kBlockKeys + vector * lanes_;
      const loop::BufferId sums = add_up_products(first * lanes_);
      b_.vector(lanes_, lanes_, [&](const Dim& lane) {
        const Dim key = vector * lanes_ + lane;
        const loop::Value exists = b_.less(key, key_count_);
        const loop::Value score = problem_.score(writer_, batch_, first_row_ + row,
                                                 first_key_ + key, b_.load(sums, lane), exists);
        b_.store(scores_, first + lane, score);
        b_.store(tops, lane, larger(b_.load(tops, lane), score));
      });
    });
    const loop::Value largest = combine_lanes(b_, tops, lanes_, keep_larger);
    const loop::BufferId totals = in_registers(lanes_, [&](const Dim&) { return number(0.0); });
    b_.serial("key", vectors, [&](const Dim& vector) {
      b_.vector(lanes_, lanes_, [&](const Dim& lane) {
        const Dim position = row * kBlockKeys + vector * lanes_ + lane;
        const loop::Value share = weight(b_.load(scores_, position), largest);
        b_.store(scores_, position, share);
        b_.store(totals, lane, add(b_.load(totals, lane), share));
      });
    });
    const loop::Value factor = weight(before, largest);
    const loop::Value total = combine_lanes(b_, totals, lanes_, add);
    b_.store(totals_, row, op(Op::MulAdd, {b_.load(totals_, row), factor, total}));
    b_.store(factors_, row, factor);
    b_.store(largest_, row, largest);
  }

  void add_values() {
    const int64_t all = problem_.value_size / lanes_;
    const int64_t size = even_size(all, width_);
    b_.serial("panel", parts(all, size), [&](const Dim& panel) {
      with_tile_size(b_, panel, size, all, [&](const Dim& vectors) {
        b_.vector(lanes_, lanes_, [&](const Dim& lane) {
          const auto column = [&](int64_t vector) {
            return (panel * size + vector) * lanes_ + lane;
          };
          const RegisterTile sums(b_, DType::F32, rows_, vectors.constant());
          b_.serial("key", key_count_, [&](const Dim& key) {
            sums.add_products([&](int64_t row) { return b_.load(scores_, row * kBlockKeys + key); },
                              [&](int64_t vector) {
                                return problem_.read(writer_, Problem::Contents, batch_,
                                                     first_key_ + key, column(vector));
                              });
          });
          sums.for_each([&](int64_t row, int64_t vector) {
            const Dim at = row * problem_.value_size + column(vector);
            b_.store(results_, at,
                     op(Op::MulAdd,
                        {b_.load(results_, at), b_.load(factors_, row), sums.get(row, vector)}));
          });
        });
      });
    });
  }

  void store_part(const Dim& row, const Dim& part) {
    const Dim query = flatten_index(sdk::extended(batch_, {first_row_ + row}), queries_);
    const loop::BufferId statistics = writer_.output(statistics_);
    b_.store(statistics, position_of(query, Largest, part), b_.load(largest_, row));
    b_.store(statistics, position_of(query, Total, part), b_.load(totals_, row));
    b_.vectorized(lanes_, problem_.value_size, [&](const Dim& e, const Dim&) {
      b_.store(writer_.output(sums_), (query * parts_ + part) * problem_.value_size + e,
               b_.load(results_, row * problem_.value_size + e));
    });
  }

  void merge_parts(const Index& at) {
    const Dim query = flatten_index(at, queries_);
    const auto read = [&](Statistic statistic, const Dim& part) {
      return b_.load(writer_.input(statistics_), position_of(query, statistic, part));
    };
    const loop::Value largest =
        combine_lanes(b_, in_registers(parts_, std::bind_front(read, Largest)), parts_,
                      std::bind_front(&DecodingAttention::larger, this));
    const loop::BufferId shares =
        in_registers(parts_, [&](const Dim& part) { return weight(read(Largest, part), largest); });
    const loop::BufferId totals = in_registers(parts_, [&](const Dim& part) {
      return op(Op::Mul, {b_.load(shares, part), read(Total, part)});
    });
    const loop::Value scale = problem_.normalizer(
        b_, combine_lanes(b_, totals, parts_,
                          [&](loop::Value a, loop::Value b) { return op(Op::Add, {a, b}); }));
    b_.vectorized(lanes_, problem_.value_size, [&](const Dim& e, const Dim&) {
      loop::Value sum = number(0.0);
      for (int64_t part = 0; part < parts_; ++part) {
        const loop::Value own =
            b_.load(writer_.input(sums_), (query * parts_ + part) * problem_.value_size + e);
        sum = op(Op::MulAdd, {own, b_.load(shares, part), sum});
      }
      writer_.write_result(problem_.result_index(sdk::leading(at, 1), at.back(), e),
                           op(Op::Mul, {sum, scale}));
    });
  }

  Dim position_of(const Dim& query, Statistic statistic, const Dim& part) const {
    return (query * 2 + int64_t{statistic}) * parts_ + part;
  }
  loop::BufferId in_registers(int64_t size, const std::function<loop::Value(const Dim&)>& element) {
    const loop::BufferId buffer = b_.allocate(loop::Scope::Register, DType::F32, size);
    b_.vector(size, size, [&](const Dim& i) { b_.store(buffer, i, element(i)); });
    return buffer;
  }
  Dim named(const Dim& value, int64_t most) {
    return b_.bind("keys", b_.index_value(min(max(value, 0), most)), {0, most});
  }
  // It may drop a NaN, which still reaches the result through its own weight.
  loop::Value larger(loop::Value a, loop::Value b) {
    return op(Op::Select, {op(Op::Less, {a, b}), b, a});
  }
  // Where all keys so far are masked, it is 0.
  loop::Value weight(loop::Value score, loop::Value largest) {
    const loop::Value is_masked = op(Op::Equal, {largest, number(lowest(DType::F32))});
    const loop::Value shift = op(Op::Select, {is_masked, number(0.0), largest});
    return sdk::exp_without_subnormals(b_, op(Op::Sub, {score, shift}));
  }
  loop::Value op(Op kind, const std::vector<loop::Value>& operands) {
    return b_.compute(kind, operands);
  }
  loop::Value number(Scalar value) { return b_.literal(DType::F32, value); }

  const Problem& problem_;
  sdk::KernelWriter writer_;
  loop::Builder& b_;
  int64_t lanes_;
  // The register tile: queries of one token, by keys or by vectors of a value.
  int64_t rows_;
  int64_t width_;
  Dim tokens_;
  Shape queries_;
  int64_t parts_ = 1;
  // For each query: [part, column] and [statistic, part].
  sdk::Storage sums_;
  sdk::Storage statistics_;

  // Where the loops are.
  Index batch_;
  Dim first_row_;
  Dim first_key_;
  Dim key_count_;

  loop::BufferId staged_ = 0;
  loop::BufferId products_ = 0;
  loop::BufferId scores_ = 0;
  loop::BufferId results_ = 0;
  // One for each row.
  loop::BufferId factors_ = 0;
  loop::BufferId totals_ = 0;
  loop::BufferId largest_ = 0;
};

}  // namespace

// A sequence that attends to itself has few keys when it has few tokens.
bool can_decode(const Job& job, const Problem& problem) {
  const int64_t lanes = job.machine.lanes(DType::F32);
  if (problem.key_size % lanes != 0 || problem.value_size % lanes != 0) return false;
  if (problem.is_causal) return true;
  const sdk::KernelWriter writer = job.writer();
  return problem.keys != problem.tokens && problem.has_few_tokens() != 0 &&
         accesses_along(writer, Problem::Keys, -1).contiguous &&
         accesses_along(writer, Problem::Contents, -1).contiguous;
}

void write_decoding_attention(const Job& job, const Problem& problem) {
  DecodingAttention(job, problem).write();
}

}  // namespace tenon::cpu

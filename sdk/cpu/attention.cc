// Attention that never stores its scores.
//
// for each task (batch, block of queries), in parallel:
//   for each block of keys, packed with their values:
//     for each tile of queries:
//       score the keys; weigh them against each row's largest score so far;
//       rescale what the row has summed, and add the weighted values
#include <algorithm>

#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/cpu/transposition.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/math.h"

namespace tenon::cpu {
namespace {

enum AttentionOperand : uint8_t { Queries, Keys, Contents, Scale, Mask };

class Attention {
 public:
  explicit Attention(const Job& job)
      : writer_(job.writer()),
        b_(writer_.builder()),
        lanes_(job.machine.lanes(DType::F32)),
        queries_(job.subject().type.shape.end()[-2]),
        keys_(writer_.operand_type(Keys).shape.end()[-2]),
        key_size_(writer_.operand_type(Keys).shape.back().constant()),
        value_size_(job.subject().type.shape.back().constant()),
        value_stride_(rounded_up(value_size_, lanes_)) {
    choose_sizes(job.machine);
  }

  void write() && {
    const Shape tasks = sdk::extended(batch_shape(), {ceil_div(queries_, block_queries_)});
    b_.loop(loop::LoopKind::Parallel, "task", element_count(tasks), [&](const Dim& task) {
      const Index at = unflatten_index(task, tasks);
      batch_ = sdk::leading(at, 1);
      first_query_ = at.back() * block_queries_;
      query_count_ = min(queries_ - first_query_, block_queries_);
      write_task();
    });
    launch(std::move(writer_));
  }

 private:
  using Values = std::vector<loop::Value>;

  void choose_sizes(const Machine& machine) {
    constexpr int64_t kMostRows = 6;
    constexpr int64_t kMostVectors = 4;
    // Packing the keys costs as much as a few queries do, and each task does it anew.
    constexpr int64_t kLeastQueries = 48;
    const int64_t spare = machine.has_fma ? 1 : 2;
    rows_ = even_size(most(queries_), kMostRows);
    vectors_ = std::min((machine.vector_registers - spare) / (rows_ + 1), kMostVectors);
    // Each of the task's two halves, keys with values and queries with results, takes an eighth of
    // the cache.
    const int64_t fit = machine.l2_bytes / 8 / ((key_size_ + value_stride_) * size_of(DType::F32));
    block_keys_ = rounded_up(even_size(most(keys_), std::max(fit, lanes_)), vectors_ * lanes_);
    const int64_t blocks = parts(kWantedTasks / 4, most(element_count(batch_shape())));
    const int64_t shared = std::max(parts(most(queries_), blocks), kLeastQueries);
    block_queries_ = rounded_up(even_size(most(queries_), std::min(shared, 2 * fit)), rows_);
  }

  void write_task() {
    const auto allocate = [&](int64_t size) {
      return b_.allocate(loop::Scope::Scratch, DType::F32, size);
    };
    staged_ = allocate(block_queries_ * key_size_);
    packed_keys_ = allocate(key_size_ * block_keys_);
    packed_values_ = allocate(block_keys_ * value_stride_);
    scores_ = allocate(rows_ * block_keys_);
    results_ = allocate(block_queries_ * value_stride_);
    totals_ = allocate(block_queries_ * lanes_);
    largest_ = allocate(block_queries_);

    start_rows();
    b_.serial("keys", ceil_div(keys_, block_keys_), [&](const Dim& block) {
      first_key_ = block * block_keys_;
      key_count_ = min(keys_ - first_key_, block_keys_);
      pack_block();
      b_.serial("tile", ceil_div(query_count_, rows_), [&](const Dim& tile) {
        first_row_ = tile * rows_;
        score();
        add_values(weigh());
      });
    });
    finish_rows();
  }

  // Rows past the last, in its tile, are zeros that nothing reads in the end.
  void start_rows() {
    const Dim rows = ceil_div(query_count_, rows_) * rows_;
    fill(results_, 0, rows * value_stride_, 0.0);
    fill(totals_, 0, rows * lanes_, 0.0);
    fill(largest_, 0, rows, lowest(DType::F32));
    fill(staged_, query_count_ * key_size_, (rows - query_count_) * key_size_, 0.0);
    copy_matrix(b_, lanes_, rows_of(Queries, first_query_, query_count_),
                [&](const Dim& row, const Dim& k, loop::Value value, loop::Predicate inside) {
                  b_.store(staged_, row * key_size_ + k, value, inside);
                });
  }

  // Lanes past the last key or the last value hold zeros: a leftover could be subnormal, and slow.
  void pack_block() {
    const MatrixSource rows = rows_of(Keys, first_key_, key_count_);
    const MatrixSource keys{DType::F32, key_size_, key_count_,
                            [&](const Dim& k, const Dim& key, loop::Predicate inside) {
                              return rows.read(key, k, inside);
                            },
                            is_transposed(writer_, Keys, -1, -2)};
    b_.branch(b_.less(0, mod(key_count_, lanes_)), [&] {
      b_.serial("k", key_size_, [&](const Dim& k) {
        fill(packed_keys_, key_position(k, floor_div(key_count_, lanes_) * lanes_), lanes_, 0.0);
      });
    });
    copy_matrix(b_, lanes_, keys,
                [&](const Dim& k, const Dim& key, loop::Value value, loop::Predicate inside) {
                  b_.store(packed_keys_, key_position(k, key), value, inside);
                });
    if (value_stride_ != value_size_) fill(packed_values_, 0, key_count_ * value_stride_, 0.0);
    copy_matrix(b_, lanes_, rows_of(Contents, first_key_, key_count_),
                [&](const Dim& key, const Dim& e, loop::Value value, loop::Predicate inside) {
                  b_.store(packed_values_, value_position(key, e), value, inside);
                });
  }

  // Both lie a vector's width at a time, so that a product reads each such strip in order.
  Dim key_position(const Dim& k, const Dim& key) const {
    return (floor_div(key, lanes_) * key_size_ + k) * lanes_ + mod(key, lanes_);
  }
  Dim value_position(const Dim& key, const Dim& e) const {
    return (floor_div(e, lanes_) * block_keys_ + key) * lanes_ + mod(e, lanes_);
  }

  void score() {
    const Dim whole = floor_div(key_count_, vectors_ * lanes_);
    b_.serial("panel", whole, [&](const Dim& panel) { score_panel(panel * vectors_, vectors_); });
    b_.serial("rest", ceil_div(key_count_, lanes_) - whole * vectors_,
              [&](const Dim& rest) { score_panel(whole * vectors_ + rest, 1, true); });
  }

  void score_panel(const Dim& first_vector, int64_t vectors, bool may_end = false) {
    const loop::Value scale = writer_.read_operand(Scale, {});
    multiply(
        vectors, key_size_,
        [&](int64_t row, const Dim& k) {
          return b_.load(staged_, (first_row_ + row) * key_size_ + k);
        },
        [&](const Dim& k, const Dim& column) {
          return b_.load(packed_keys_, key_position(k, first_vector * lanes_ + column));
        },
        [&](int64_t row, const Dim& column, loop::Value sum) {
          const Dim key = first_vector * lanes_ + column;
          const loop::Predicate exists = may_end ? b_.less(key, key_count_) : loop::Predicate();
          loop::Value score = op(Op::Mul, {sum, scale});
          if (writer_.subject().operands.size() > Mask) {
            const Dim query = min(first_query_ + first_row_ + row, queries_ - 1);
            const Index at = index_into(Mask, query, first_key_ + key);
            score = op(Op::Add, {score, writer_.read_operand(Mask, at, exists)});
          }
          if (exists) score = op(Op::Select, {*exists, score, number(lowest(DType::F32))});
          b_.store(scores_, row * block_keys_ + key, score);
        });
  }

  // Turns the scores into weights, and gives the factor by which each row's earlier sums shrink.
  // While all of a row is masked its weights are 0. If it stays so, the result is 0 / 0: NaN, as
  // the decomposition gives.
  Values weigh() {
    const Values largest = largest_scores();
    Values shifts;
    Values factors;
    for (int64_t row = 0; row < rows_; ++row) {
      const loop::Value is_masked = op(Op::Equal, {largest[row], number(lowest(DType::F32))});
      shifts.push_back(op(Op::Select, {is_masked, number(0.0), largest[row]}));
      factors.push_back(provably_at_most(keys_, block_keys_)
                            ? number(1.0)
                            : weight(b_.load(largest_, first_row_ + row), shifts[row]));
      b_.store(largest_, first_row_ + row, largest[row]);
    }
    b_.vector(lanes_, lanes_, [&](const Dim& lane) {
      const auto total_at = [&](int64_t row) { return (first_row_ + row) * lanes_ + lane; };
      const loop::BufferId totals = b_.allocate(loop::Scope::Register, DType::F32, rows_);
      for (int64_t row = 0; row < rows_; ++row) b_.store(totals, row, number(0.0));
      for_each_score(lane, [&](int64_t row, const Dim& position) {
        const loop::Value share = weight(b_.load(scores_, position), shifts[row]);
        b_.store(scores_, position, share);
        b_.store(totals, row, op(Op::Add, {b_.load(totals, row), share}));
      });
      for (int64_t row = 0; row < rows_; ++row) {
        b_.store(
            totals_, total_at(row),
            op(Op::MulAdd, {b_.load(totals_, total_at(row)), factors[row], b_.load(totals, row)}));
      }
    });
    return factors;
  }

  // This maximum may drop a NaN, which still reaches the result through its own weight.
  Values largest_scores() {
    const auto larger = [&](loop::Value a, loop::Value b) {
      return op(Op::Select, {op(Op::Less, {a, b}), b, a});
    };
    std::vector<loop::BufferId> rows(rows_);
    for (loop::BufferId& row : rows) row = b_.allocate(loop::Scope::Register, DType::F32, lanes_);
    b_.vector(lanes_, lanes_, [&](const Dim& lane) {
      for (int64_t row = 0; row < rows_; ++row) {
        b_.store(rows[row], lane, b_.load(largest_, first_row_ + row));
      }
      for_each_score(lane, [&](int64_t row, const Dim& position) {
        b_.store(rows[row], lane, larger(b_.load(rows[row], lane), b_.load(scores_, position)));
      });
    });
    Values largest;
    for (const loop::BufferId row : rows) largest.push_back(combine_lanes(b_, row, lanes_, larger));
    return largest;
  }

  // The rows take turns, so that their chains of operations overlap.
  void for_each_score(const Dim& lane, const std::function<void(int64_t, const Dim&)>& body) {
    b_.serial("key", ceil_div(key_count_, lanes_), [&](const Dim& vector) {
      for (int64_t row = 0; row < rows_; ++row)
        body(row, row * block_keys_ + vector * lanes_ + lane);
    });
  }

  void add_values(const Values& factors) {
    const int64_t all = value_stride_ / lanes_;
    b_.serial("panel", ceil_div(all, vectors_), [&](const Dim& panel) {
      const Dim first = panel * vectors_ * lanes_;
      with_tile_size(b_, panel, vectors_, all, [&](const Dim& vectors) {
        multiply(
            vectors.constant(), key_count_,
            [&](int64_t row, const Dim& key) { return b_.load(scores_, row * block_keys_ + key); },
            [&](const Dim& key, const Dim& column) {
              return b_.load(packed_values_, value_position(key, first + column));
            },
            [&](int64_t row, const Dim& column, loop::Value sum) {
              const Dim position = (first_row_ + row) * value_stride_ + first + column;
              b_.store(results_, position,
                       op(Op::MulAdd, {b_.load(results_, position), factors[row], sum}));
            });
      });
    });
  }

  void finish_rows() {
    b_.serial("row", query_count_, [&](const Dim& row) {
      const loop::BufferId totals = b_.allocate(loop::Scope::Register, DType::F32, lanes_);
      b_.vector(lanes_, lanes_, [&](const Dim& lane) {
        b_.store(totals, lane, b_.load(totals_, row * lanes_ + lane));
      });
      const loop::Value total = combine_lanes(
          b_, totals, lanes_, [&](loop::Value a, loop::Value b) { return op(Op::Add, {a, b}); });
      const loop::Value scale = op(Op::Div, {number(1.0), total});
      b_.vectorized(lanes_, value_size_, [&](const Dim& e, const Dim&) {
        writer_.write_result(sdk::extended(batch_, {first_query_ + row, e}),
                             op(Op::Mul, {b_.load(results_, row * value_stride_ + e), scale}));
      });
    });
  }

  // A tile of a matrix product, in registers.
  void multiply(int64_t vectors, const Dim& depth,
                const std::function<loop::Value(int64_t row, const Dim& k)>& left,
                const std::function<loop::Value(const Dim& k, const Dim& column)>& right,
                const std::function<void(int64_t row, const Dim& column, loop::Value)>& finish) {
    constexpr int64_t kUnroll = 4;
    b_.vector(lanes_, lanes_, [&](const Dim& lane) {
      const RegisterTile sums(b_, DType::F32, rows_, vectors);
      unrolled(b_, depth, kUnroll, [&](const Dim& k) {
        sums.add_products(
            Op::MulAdd, [&](int64_t row) { return left(row, k); },
            [&](int64_t vector) { return right(k, vector * lanes_ + lane); });
      });
      sums.for_each([&](int64_t row, int64_t vector) {
        finish(row, vector * lanes_ + lane, sums.get(row, vector));
      });
    });
  }

  MatrixSource rows_of(AttentionOperand operand, const Dim& first, const Dim& count) {
    return {DType::F32, count, writer_.operand_type(operand).shape.back(),
            [=, this](const Dim& row, const Dim& column, loop::Predicate inside) {
              return writer_.read_operand(operand, index_into(operand, first + row, column),
                                          inside);
            },
            is_transposed(writer_, operand, -2, -1)};
  }

  Index index_into(AttentionOperand operand, const Dim& row, const Dim& column) const {
    return broadcast_index(sdk::extended(batch_, {row, column}),
                           writer_.operand_type(operand).shape);
  }

  void fill(loop::BufferId buffer, const Dim& first, const Dim& count, Scalar value) {
    b_.vectorized(lanes_, count,
                  [&](const Dim& i, const Dim&) { b_.store(buffer, first + i, number(value)); });
  }

  Shape batch_shape() const { return sdk::leading(writer_.subject().type.shape, 2); }
  loop::Value weight(loop::Value score, loop::Value shift) {
    return sdk::exp_without_subnormals(b_, op(Op::Sub, {score, shift}));
  }
  loop::Value op(Op kind, const Values& operands) { return b_.compute(kind, operands); }
  loop::Value number(Scalar value) { return b_.literal(DType::F32, value); }

  sdk::KernelWriter writer_;
  loop::Builder& b_;
  int64_t lanes_;
  Dim queries_;
  Dim keys_;
  int64_t key_size_;
  int64_t value_size_;
  int64_t value_stride_;

  // The register tile, and the blocks.
  int64_t rows_ = 1;
  int64_t vectors_ = 1;
  int64_t block_queries_ = 1;
  int64_t block_keys_ = 1;

  loop::BufferId staged_ = 0;
  loop::BufferId packed_keys_ = 0;
  loop::BufferId packed_values_ = 0;
  loop::BufferId scores_ = 0;
  // For each query of the block: the weighted values, a vector of sums of weights, and the largest
  // score so far.
  loop::BufferId results_ = 0;
  loop::BufferId totals_ = 0;
  loop::BufferId largest_ = 0;

  // Where the loops that are being written stand.
  Index batch_;
  Dim first_query_;
  Dim query_count_;
  Dim first_key_;
  Dim key_count_;
  Dim first_row_;
};

}  // namespace

bool attention_has_template(const Graph& graph, const Node& node) {
  constexpr int64_t kLargestHead = 1024;
  const auto fits = [](const Dim& size) {
    return size.is_constant() && size.constant() > 0 && size.constant() <= kLargestHead;
  };
  const Shape& keys = graph[node.operands[Keys]].type.shape;
  return node.type.dtype == DType::F32 && fits(keys.back()) && fits(node.type.shape.back()) &&
         keys.end()[-2].bounds().min > 0;
}

void write_attention(const Job& job) { Attention(job).write(); }

}  // namespace tenon::cpu

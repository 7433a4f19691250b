// Attention with an online softmax, which never stores the whole matrix of scores.
//
// for each task (batch, block of queries), in parallel:
//   for each block of keys within their reach, packed with their values:
//     for each tile of queries that sees any:
//       compute the scores, and exp(score - the row's largest score so far);
//       rescale the row's running sums, and add the weighted values
#include <algorithm>

#include "tenon/sdk/attention_problem.h"
#include "tenon/sdk/cpu/decoding_attention.h"
#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/cpu/transposition.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/math.h"

namespace tenon::cpu {
namespace {

using Problem = sdk::AttentionProblem;

// Positions in the loop nest, from the outermost loop in. Each extends the position around it.
struct QueryBlock {
  Index batch;
  Dim first_query;
  Dim query_count;
};

struct KeyBlock : QueryBlock {
  Dim first_key;
  Dim key_count;
};

struct QueryTile : KeyBlock {
  Dim first_row;  // Counted from `first_query`.
};

class Attention {
 public:
  Attention(const Job& job, const Problem& problem)
      : problem_(problem),
        writer_(job.writer()),
        b_(writer_.builder()),
        lanes_(job.machine.lanes(DType::F32)),
        queries_(problem.rows()),
        keys_(problem.keys),
        key_size_(problem.key_size),
        value_size_(problem.value_size),
        value_stride_(rounded_up(value_size_, lanes_)) {
    choose_sizes(job.machine);
  }

  // It runs where `is_used` is 1.
  void write(const Dim& is_used) && {
    const Shape tasks = sdk::extended(batch_shape(), {ceil_div(queries_, block_queries_)});
    b_.loop(loop::LoopKind::Parallel, "task", element_count(tasks) * is_used, [&](const Dim& task) {
      const Index at = unflatten_index(task, tasks);
      const Dim first_query = at.back() * block_queries_;
      write_task({sdk::leading(at, 1), first_query, min(queries_ - first_query, block_queries_)});
    });
    launch(std::move(writer_)).flops = problem_.flops() * is_used;
  }

 private:
  using Values = std::vector<loop::Value>;

  void choose_sizes(const Machine& machine) {
    constexpr int64_t kMostRows = 6;
    constexpr int64_t kMostVectors = 4;
    // Packing the keys costs as much as a few queries do, and every task repeats the packing.
    constexpr int64_t kLeastQueries = 48;
    unroll_ = machine.product_unroll;
    const int64_t spare = machine.has_fma ? 1 : 2;
    rows_ = even_size(typical_length(queries_), kMostRows);
    vectors_ = std::min((machine.vector_registers - spare) / (rows_ + 1), kMostVectors);
    // A block of keys and values takes up to 1/8 of L2, and one of queries and results up to 1/4.
    const int64_t fit = machine.l2_bytes / 8 / ((key_size_ + value_stride_) * size_of(DType::F32));
    block_keys_ = rounded_up(
        keys_.is_open() ? std::max(fit, lanes_) : even_size(most(keys_), std::max(fit, lanes_)),
        vectors_ * lanes_);
    const int64_t blocks = parts(kWantedTasks / 2, typical_count(element_count(batch_shape())));
    const int64_t shared = std::max(parts(typical_length(queries_), blocks), kLeastQueries);
    block_queries_ =
        rounded_up(even_size(typical_length(queries_), std::min(shared, 2 * fit)), rows_);
  }

  void write_task(const QueryBlock& task) {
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

    start_rows(task);
    const Problem::Range reach =
        problem_.reach(writer_, task.batch, task.first_query, task.query_count);
    b_.serial("keys", ceil_div(reach.end - reach.first, block_keys_), [&](const Dim& block) {
      const Dim first_key = reach.first + block * block_keys_;
      const KeyBlock keys{task, first_key, keys_up_to(reach.end, first_key, block_keys_)};
      pack_block(keys);
      b_.serial("tile", ceil_div(task.query_count, rows_),
                [&](const Dim& index) { write_tile({keys, index * rows_}); });
    });
    finish_rows(task);
  }

  Dim keys_up_to(const Dim& end, const Dim& first, const Dim& limit) {
    Dim count = min(end - first, limit);
    if (!problem_.is_causal) return count;
    return b_.bind("count", b_.index_value(max(count, 0)), {0, block_keys_});
  }

  void write_tile(QueryTile tile) {
    const auto write = [&] {
      score(tile);
      add_values(tile, weigh(tile));
    };
    if (!problem_.is_causal) return write();
    const Problem::Range reach =
        problem_.reach(writer_, tile.batch, tile.first_query + tile.first_row, rows_);
    tile.key_count = keys_up_to(reach.end, tile.first_key, tile.key_count);
    b_.branch(b_.less(max(reach.first - tile.first_key, 0), tile.key_count), write);
  }

  // A partial tile is padded with zero queries, whose results are never written.
  void start_rows(const QueryBlock& at) {
    const Dim rows = ceil_div(at.query_count, rows_) * rows_;
    fill(results_, 0, rows * value_stride_, 0.0);
    fill(totals_, 0, rows * lanes_, 0.0);
    fill(largest_, 0, rows, lowest(DType::F32));
    fill(staged_, at.query_count * key_size_, (rows - at.query_count) * key_size_, 0.0);
    copy_matrix(b_, lanes_, rows_of(at, Problem::Queries, at.first_query, at.query_count),
                [&](const Dim& row, const Dim& k, loop::Value value, loop::Predicate inside) {
                  b_.store(staged_, row * key_size_ + k, value, inside);
                });
  }

  // Lanes past the last key or the last value hold zeros: a leftover could be subnormal, and slow.
  void pack_block(const KeyBlock& at) {
    const MatrixSource rows = rows_of(at, Problem::Keys, at.first_key, at.key_count);
    const MatrixSource keys{DType::F32, key_size_, at.key_count,
                            [&](const Dim& k, const Dim& key, loop::Predicate inside) {
                              return rows.read(key, k, inside);
                            },
                            is_transposed(writer_, Problem::Keys, -1, -2)};
    b_.branch(b_.less(0, mod(at.key_count, lanes_)), [&] {
      b_.serial("k", key_size_, [&](const Dim& k) {
        fill(packed_keys_, key_position(k, floor_div(at.key_count, lanes_) * lanes_), lanes_, 0.0);
      });
    });
    copy_matrix(b_, lanes_, keys,
                [&](const Dim& k, const Dim& key, loop::Value value, loop::Predicate inside) {
                  b_.store(packed_keys_, key_position(k, key), value, inside);
                });
    if (value_stride_ != value_size_) fill(packed_values_, 0, at.key_count * value_stride_, 0.0);
    copy_matrix(b_, lanes_, rows_of(at, Problem::Contents, at.first_key, at.key_count),
                [&](const Dim& key, const Dim& e, loop::Value value, loop::Predicate inside) {
                  b_.store(packed_values_, value_position(key, e), value, inside);
                });
  }

  // Keys and values are packed in strips one vector wide, which a GEMM tile reads sequentially.
  Dim key_position(const Dim& k, const Dim& key) const {
    return (floor_div(key, lanes_) * key_size_ + k) * lanes_ + mod(key, lanes_);
  }
  Dim value_position(const Dim& key, const Dim& e) const {
    return (floor_div(e, lanes_) * block_keys_ + key) * lanes_ + mod(e, lanes_);
  }

  void score(const QueryTile& at) {
    const Dim whole = floor_div(at.key_count, vectors_ * lanes_);
    b_.serial("panel", whole,
              [&](const Dim& panel) { score_panel(at, panel * vectors_, vectors_); });
    b_.serial("rest", ceil_div(at.key_count, lanes_) - whole * vectors_,
              [&](const Dim& rest) { score_panel(at, whole * vectors_ + rest, 1, true); });
  }

  void score_panel(const QueryTile& at, const Dim& first_vector, int64_t vectors,
                   bool may_end = false) {
    multiply(
        vectors, key_size_,
        [&](int64_t row, const Dim& k) {
          return b_.load(staged_, (at.first_row + row) * key_size_ + k);
        },
        [&](const Dim& k, const Dim& column) {
          return b_.load(packed_keys_, key_position(k, first_vector * lanes_ + column));
        },
        [&](int64_t row, const Dim& column, loop::Value sum) {
          const Dim key = first_vector * lanes_ + column;
          const loop::Predicate exists = may_end ? b_.less(key, at.key_count) : loop::Predicate();
          const Dim query = at.first_query + at.first_row + row;
          b_.store(scores_, row * block_keys_ + key,
                   problem_.score(writer_, at.batch, query, at.first_key + key, sum, exists));
        });
  }

  // Turns the scores into weights, and gives the factor by which each row's earlier sums shrink.
  // A row whose keys so far are all masked has weights of 0. A fully masked row thus gives 0 / 0,
  // which is NaN, as in the decomposition.
  Values weigh(const QueryTile& at) {
    const Values largest = largest_scores(at);
    Values shifts;
    Values factors;
    for (int64_t row = 0; row < rows_; ++row) {
      const loop::Value is_masked = op(Op::Equal, {largest[row], number(lowest(DType::F32))});
      shifts.push_back(op(Op::Select, {is_masked, number(0.0), largest[row]}));
      factors.push_back(provably_at_most(keys_, block_keys_)
                            ? number(1.0)
                            : weight(b_.load(largest_, at.first_row + row), shifts[row]));
      b_.store(largest_, at.first_row + row, largest[row]);
    }
    b_.vector(lanes_, lanes_, [&](const Dim& lane) {
      const auto total_at = [&](int64_t row) { return (at.first_row + row) * lanes_ + lane; };
      const loop::BufferId totals = b_.allocate(loop::Scope::Register, DType::F32, rows_);
      for (int64_t row = 0; row < rows_; ++row) b_.store(totals, row, number(0.0));
      for_each_score(at, lane, [&](int64_t row, const Dim& position) {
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
  Values largest_scores(const QueryTile& at) {
    const auto larger = [&](loop::Value a, loop::Value b) {
      return op(Op::Select, {op(Op::Less, {a, b}), b, a});
    };
    std::vector<loop::BufferId> rows(rows_);
    for (loop::BufferId& row : rows) row = b_.allocate(loop::Scope::Register, DType::F32, lanes_);
    b_.vector(lanes_, lanes_, [&](const Dim& lane) {
      for (int64_t row = 0; row < rows_; ++row) {
        b_.store(rows[row], lane, b_.load(largest_, at.first_row + row));
      }
      for_each_score(at, lane, [&](int64_t row, const Dim& position) {
        b_.store(rows[row], lane, larger(b_.load(rows[row], lane), b_.load(scores_, position)));
      });
    });
    Values largest;
    for (const loop::BufferId row : rows) largest.push_back(combine_lanes(b_, row, lanes_, larger));
    return largest;
  }

  // Interleaves the rows, so that the latencies of their dependent operations overlap.
  void for_each_score(const KeyBlock& at, const Dim& lane,
                      const std::function<void(int64_t, const Dim&)>& body) {
    b_.serial("key", ceil_div(at.key_count, lanes_), [&](const Dim& vector) {
      for (int64_t row = 0; row < rows_; ++row)
        body(row, row * block_keys_ + vector * lanes_ + lane);
    });
  }

  void add_values(const QueryTile& at, const Values& factors) {
    const int64_t all = value_stride_ / lanes_;
    b_.serial("panel", ceil_div(all, vectors_), [&](const Dim& panel) {
      const Dim first = panel * vectors_ * lanes_;
      with_tile_size(b_, panel, vectors_, all, [&](const Dim& vectors) {
        multiply(
            vectors.constant(), at.key_count,
            [&](int64_t row, const Dim& key) { return b_.load(scores_, row * block_keys_ + key); },
            [&](const Dim& key, const Dim& column) {
              return b_.load(packed_values_, value_position(key, first + column));
            },
            [&](int64_t row, const Dim& column, loop::Value sum) {
              const Dim position = (at.first_row + row) * value_stride_ + first + column;
              b_.store(results_, position,
                       op(Op::MulAdd, {b_.load(results_, position), factors[row], sum}));
            });
      });
    });
  }

  void finish_rows(const QueryBlock& at) {
    b_.serial("row", at.query_count, [&](const Dim& row) {
      const loop::BufferId totals = b_.allocate(loop::Scope::Register, DType::F32, lanes_);
      b_.vector(lanes_, lanes_, [&](const Dim& lane) {
        b_.store(totals, lane, b_.load(totals_, row * lanes_ + lane));
      });
      const loop::Value total = combine_lanes(
          b_, totals, lanes_, [&](loop::Value a, loop::Value b) { return op(Op::Add, {a, b}); });
      const loop::Value scale = problem_.normalizer(b_, total);
      b_.vectorized(lanes_, value_size_, [&](const Dim& e, const Dim&) {
        writer_.write_result(problem_.result_index(at.batch, at.first_query + row, e),
                             op(Op::Mul, {b_.load(results_, row * value_stride_ + e), scale}));
      });
    });
  }

  // One GEMM tile, accumulated in registers over `depth` iterations of K.
  void multiply(int64_t vectors, const Dim& depth,
                const std::function<loop::Value(int64_t row, const Dim& k)>& left,
                const std::function<loop::Value(const Dim& k, const Dim& column)>& right,
                const std::function<void(int64_t row, const Dim& column, loop::Value)>& finish) {
    b_.vector(lanes_, lanes_, [&](const Dim& lane) {
      const RegisterTile sums(b_, DType::F32, rows_, vectors);
      unrolled(b_, depth, unroll_, [&](const Dim& k) {
        sums.add_products([&](int64_t row) { return left(row, k); },
                          [&](int64_t vector) { return right(k, vector * lanes_ + lane); });
      });
      sums.for_each([&](int64_t row, int64_t vector) {
        finish(row, vector * lanes_ + lane, sums.get(row, vector));
      });
    });
  }

  MatrixSource rows_of(const QueryBlock& at, Problem::Operand operand, const Dim& first,
                       const Dim& count) {
    return {DType::F32, count, writer_.operand_type(operand).shape.back(),
            [=, this](const Dim& row, const Dim& column, loop::Predicate inside) {
              return problem_.read(writer_, operand, at.batch, first + row, column, inside);
            },
            is_transposed(writer_, operand, -2, -1)};
  }

  void fill(loop::BufferId buffer, const Dim& first, const Dim& count, Scalar value) {
    b_.vectorized(lanes_, count,
                  [&](const Dim& i, const Dim&) { b_.store(buffer, first + i, number(value)); });
  }

  Shape batch_shape() const { return problem_.batch; }
  loop::Value weight(loop::Value score, loop::Value shift) {
    return sdk::exp_without_subnormals(b_, op(Op::Sub, {score, shift}));
  }
  loop::Value op(Op kind, const Values& operands) { return b_.compute(kind, operands); }
  loop::Value number(Scalar value) { return b_.literal(DType::F32, value); }

  const Problem& problem_;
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
  int64_t unroll_ = 1;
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
};

}  // namespace

void write_attention(const Job& job) {
  const Problem problem(job.program.graph(), job.subject());
  const Dim decodes = can_decode(job, problem) ? problem.has_few_tokens() : 0;
  if (decodes != 0) write_decoding_attention(job, problem);
  if (decodes != 1) Attention(job, problem).write(1 - decodes);
}

}  // namespace tenon::cpu

// Attention that never stores its scores. A workgroup takes a tile of queries through the keys, a
// tile at a time, and rescales what it has summed whenever a row's largest score grows.
#include <algorithm>

#include "tenon/sdk/gpu/team.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/gpu/tiles.h"

namespace tenon::sdk::gpu {
namespace {

using Values = std::vector<loop::Value>;

enum Operand : uint8_t { Queries, Keys, Contents, Scale, Mask };

class Attention {
 public:
  explicit Attention(const Job& job)
      : job_(job),
        shape_(attention_shape(job.graph(), job.subject())),
        tiling_(job.tilings.attention(job.graph(), job.subject(), shape_)),
        groups_(job, tiling_.scores.threads()),
        b_(groups_.b),
        team_(groups_, tiling_.scores.threads_across(), 1),
        rows_(tiling_.scores.thread_rows),
        largest_(b_, shape_.dtype, rows_, lowest(shape_.dtype)),
        totals_(b_, shape_.dtype, rows_, 0.0),
        results_(groups_, shape_.dtype, tiling_.result) {
    const Index any_batch(shape_.batch.size());
    const auto along_depth = [&](const Matrix& matrix) {
      return oriented(job, matrix).along_depth;
    };
    const auto allocate = [&](int64_t size) {
      return b_.allocate(loop::Scope::Shared, shape_.dtype, size);
    };
    const auto& [scores, result] = tiling_;
    const int64_t key_size = shape_.key_size.constant();
    queries_ = SharedTile::left(scores, key_size, along_depth(rows_of(job, Queries, any_batch)));
    keys_ = SharedTile::right(scores, key_size, along_depth(rows_of(job, Keys, any_batch)));
    weights_ = SharedTile::left(result, scores.columns, true);
    contents_ = SharedTile::right(result, scores.columns,
                                  along_depth(columns_of(job, Contents, any_batch)));
    queries_.buffer = allocate(queries_.size());
    weights_.buffer = allocate(weights_.size());
    // These two take turns in one buffer.
    keys_.buffer = contents_.buffer = allocate(std::max(keys_.size(), contents_.size()));
  }

  void write() {
    const Tile& tile = tiling_.scores;
    const Shape extents = extended(shape_.batch, {ceil_div(shape_.queries, tile.rows)});
    groups_.launch(extents, [&](const Index& point) {
      batch_ = leading(point, 1);
      first_query_ = point.back() * tile.rows;
      const TileCopy queries(groups_, rows_of(job_, Queries, batch_), queries_);
      const TileCopy keys(groups_, rows_of(job_, Keys, batch_), keys_);
      queries.fetch(first_query_, 0);
      keys.fetch(0, 0);
      queries.commit();
      b_.serial("keys", ceil_div(shape_.keys, tile.columns),
                [&](const Dim& step) { add_keys(keys, step * tile.columns); });
      write_results();
    });
  }

 private:
  // Each tile is on its way from memory while the one before it is used.
  void add_keys(const TileCopy& keys, const Dim& first_key) {
    const TileCopy contents(groups_, columns_of(job_, Contents, batch_), contents_);
    keys.commit();
    contents.fetch(0, first_key);
    b_.barrier();

    const Sums scores(groups_, shape_.dtype, tiling_.scores);
    scores.add_product(queries_, keys_);
    const Values largest = team_.reduce(Op::Max, finish_scores(scores, first_key));
    for (int64_t i = 0; i < rows_; ++i) weigh_row(scores, i, largest[i]);
    b_.barrier();

    contents.commit();
    const Dim next_key = first_key + tiling_.scores.columns;
    b_.branch(b_.less(next_key, shape_.keys), [&] { keys.fetch(next_key, 0); });
    b_.barrier();
    results_.add_product(weights_, contents_);
    b_.barrier();
  }

  // Scales and masks them. Gives the largest that this thread has seen in each of its rows.
  Values finish_scores(const Sums& scores, const Dim& first_key) {
    const loop::Value scale = groups_.writer.read_operand(Scale, {});
    Values largest;
    for (int64_t i = 0; i < rows_; ++i) {
      largest.push_back(largest_[i]);
      const Dim query = first_query_ + scores.row(i);
      for (int64_t j = 0; j < tiling_.scores.thread_columns; ++j) {
        const Dim key = first_key + scores.column(j);
        const loop::Value exists = b_.less(key, shape_.keys);
        loop::Value score = op(Op::Mul, {scores.get(i, j), scale});
        if (job_.subject().operands.size() > Mask) {
          const Index at =
              broadcast_index(extended(batch_, {query, key}), job_.operand_shape(Mask));
          const loop::Predicate inside = b_.both(exists, b_.less(query, shape_.queries));
          score = op(Op::Add, {score, groups_.writer.read_operand(Mask, at, inside)});
        }
        score = op(Op::Select, {exists, score, minus_infinity()});
        scores.set(i, j, score);
        largest[i] = op(Op::Max, {largest[i], score});
      }
    }
    return largest;
  }

  // While all of a row is masked its weights are 0. If it stays so, the result is 0 / 0: NaN, as
  // the decomposition gives.
  void weigh_row(const Sums& scores, int64_t i, loop::Value largest) {
    const loop::Value is_masked = op(Op::Equal, {largest, minus_infinity()});
    const loop::Value shift = op(Op::Select, {is_masked, b_.literal(shape_.dtype, 0.0), largest});
    const auto weigh = [&](loop::Value score) {
      return op(Op::Exp, {op(Op::Sub, {score, shift})});
    };
    scale_results(i, weigh(largest_[i]));
    totals_.combine(i, Op::Mul, weigh(largest_[i]));
    largest_.set(i, largest);
    for (int64_t j = 0; j < tiling_.scores.thread_columns; ++j) {
      const loop::Value weight = weigh(scores.get(i, j));
      totals_.combine(i, Op::Add, weight);
      b_.store(weights_.buffer, weights_.position(scores.row(i), scores.column(j)), weight);
    }
  }

  void scale_results(int64_t i, loop::Value factor) {
    for (int64_t j = 0; j < tiling_.result.thread_columns; ++j) {
      results_.set(i, j, op(Op::Mul, {results_.get(i, j), factor}));
    }
  }

  void write_results() {
    Values totals(rows_);
    for (int64_t i = 0; i < rows_; ++i) totals[i] = totals_[i];
    totals = team_.reduce(Op::Add, totals);
    for (int64_t i = 0; i < rows_; ++i) {
      scale_results(i, op(Op::Div, {b_.literal(shape_.dtype, 1.0), totals[i]}));
    }
    results_.for_each({first_query_, 0}, {shape_.queries, shape_.value_size},
                      [&](const Index& at, loop::Value result) {
                        groups_.writer.write_result(extended(batch_, at), result);
                      });
  }

  loop::Value op(Op kind, const Values& operands) { return groups_.writer.compute(kind, operands); }
  loop::Value minus_infinity() { return b_.literal(shape_.dtype, lowest(shape_.dtype)); }

  const Job& job_;
  AttentionShape shape_;
  AttentionTiling tiling_;
  Workgroups groups_;
  loop::Builder& b_;
  // The threads that have the same rows.
  Team team_;
  int64_t rows_;
  // For each of the thread's rows: the largest score so far, and the sum of its own weights.
  Registers largest_;
  Registers totals_;
  Sums results_;
  SharedTile queries_;
  SharedTile keys_;
  SharedTile weights_;
  SharedTile contents_;
  Index batch_;
  Dim first_query_;
};

}  // namespace

AttentionShape attention_shape(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  const Shape& keys = graph[node.operands[Keys]].type.shape;
  return {node.type.dtype,   leading(shape, 2), second_last(shape),
          second_last(keys), keys.back(),       shape.back()};
}

void write_attention(const Job& job) { Attention(job).write(); }

}  // namespace tenon::sdk::gpu

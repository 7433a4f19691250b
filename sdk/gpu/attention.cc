#include "tenon/sdk/gpu/attention.h"

#include <algorithm>

#include "tenon/sdk/gpu/sums.h"
#include "tenon/sdk/gpu/team.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/gpu/tile_copy.h"

namespace tenon::sdk::gpu {
namespace {

using Values = std::vector<loop::Value>;

class Attention : AttentionOperand {
 public:
  Attention(const Job& job, const AttentionShape& shape, const AttentionTiling& tiling)
      : job_(job),
        shape_(shape),
        tiling_(tiling),
        key_tiles_(job, shape, tiling.scores.rows, tiling.scores.columns),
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
    queries_ = SharedTile::left(scores, shape.dtype, key_size,
                                along_depth(rows_of(job, Queries, any_batch)));
    keys_ = SharedTile::right(scores, shape.dtype, key_size,
                              along_depth(rows_of(job, Keys, any_batch)));
    weights_ = SharedTile::left(result, shape.dtype, scores.columns, true);
    contents_ = SharedTile::right(result, shape.dtype, scores.columns,
                                  along_depth(columns_of(job, Contents, any_batch)));
    queries_.buffer = allocate(queries_.size());
    weights_.buffer = allocate(weights_.size());
    // These two take turns in one buffer.
    keys_.buffer = contents_.buffer = allocate(std::max(keys_.size(), contents_.size()));
  }

  void write() {
    key_tiles_.launch(groups_, [&](const KeyTiles::Walk& walk) {
      walk_ = walk;
      const TileCopy queries(groups_, rows_of(job_, Queries, walk.batch), queries_);
      const TileCopy keys(groups_, rows_of(job_, Keys, walk.batch), keys_);
      const TileCopy::Words first_queries = queries.fetch({walk.first_query, 0});
      keys.finish(keys.fetch({key_tiles_.first_key(groups_, walk, 0), 0}));
      queries.finish(first_queries);
      b_.serial("keys", walk.steps, [&](const Dim& step) { add_keys(keys, step); });
      write_results();
    });
  }

 private:
  // Each tile is on its way from memory while the one before it is used.
  void add_keys(const TileCopy& keys, const Dim& step) {
    const TileCopy contents(groups_, columns_of(job_, Contents, walk_.batch), contents_);
    const TileCopy::Words values = contents.fetch({0, key_tiles_.first_key(groups_, walk_, step)});
    b_.barrier();

    const Sums scores(groups_, shape_.dtype, tiling_.scores);
    scores.add_product(queries_, keys_);
    const Values largest = team_.reduce(Op::Max, finish_scores(scores, step));
    for (int64_t i = 0; i < rows_; ++i) weigh_row(scores, i, largest[i]);
    b_.barrier();

    contents.finish(values);
    const TileCopy::Words next = keys.fetch(
        {key_tiles_.first_key(groups_, walk_, step + 1), 0, b_.less(step + 1, walk_.steps)});
    b_.barrier();
    results_.add_product(weights_, contents_);
    b_.barrier();
    keys.finish(next);
  }

  // Scales and masks them. Gives the largest that this thread has seen in each of its rows.
  Values finish_scores(const Sums& scores, const Dim& step) {
    const auto for_each = [&](const std::function<void(int64_t, int64_t)>& visit) {
      for (int64_t i = 0; i < rows_; ++i) {
        for (int64_t j = 0; j < tiling_.scores.thread_columns; ++j) visit(i, j);
      }
    };
    const loop::Value scale = groups_.writer.read_operand(Scale, {});
    for_each(
        [&](int64_t i, int64_t j) { scores.set(i, j, op(Op::Mul, {scores.get(i, j), scale})); });
    const Dim first_key = key_tiles_.first_key(groups_, walk_, step);
    b_.branch(key_tiles_.needs_mask(groups_, walk_, step), [&] {
      for_each([&](int64_t i, int64_t j) {
        scores.set(i, j,
                   key_tiles_.masked(groups_, walk_, walk_.first_query + scores.row(i),
                                     first_key + scores.column(j), scores.get(i, j)));
      });
    });
    Values largest = largest_.all();
    for_each(
        [&](int64_t i, int64_t j) { largest[i] = op(Op::Max, {largest[i], scores.get(i, j)}); });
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
      b_.store(weights_.buffer, weights_.position(b_, scores.row(i), scores.column(j)), weight);
    }
  }

  void scale_results(int64_t i, loop::Value factor) {
    for (int64_t j = 0; j < tiling_.result.thread_columns; ++j) {
      results_.set(i, j, op(Op::Mul, {results_.get(i, j), factor}));
    }
  }

  void write_results() {
    const Values totals = team_.reduce(Op::Add, totals_.all());
    for (int64_t i = 0; i < rows_; ++i) {
      scale_results(i, key_tiles_.scale_for(b_, totals[i]));
    }
    results_.for_each({walk_.first_query, 0}, {shape_.queries, shape_.value_size},
                      [&](const Index& at, loop::Value result, loop::Predicate predicate) {
                        groups_.writer.write_result(extended(walk_.batch, at), result, predicate);
                      });
  }

  loop::Value op(Op kind, const Values& operands) { return groups_.writer.compute(kind, operands); }
  loop::Value minus_infinity() { return b_.literal(shape_.dtype, lowest(shape_.dtype)); }

  const Job& job_;
  const AttentionShape& shape_;
  const AttentionTiling& tiling_;
  KeyTiles key_tiles_;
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
  KeyTiles::Walk walk_;
};

}  // namespace

AttentionShape attention_shape(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  const Shape& keys = graph[node.operands[AttentionOperand::Keys]].type.shape;
  return {node.type.dtype, leading(shape, 2), second_last(shape),        second_last(keys),
          keys.back(),     shape.back(),      factors_of(graph, node, 3)};
}

void write_attention(const Job& job, const AttentionShape& shape, const AttentionTiling& tiling) {
  Attention(job, shape, tiling).write();
}

void write_attention(const Job& job) {
  const AttentionShape shape = attention_shape(job.graph(), job.subject());
  std::visit([&](const auto& tiling) { write_attention(job, shape, tiling); },
             job.tilings.attention(job.graph(), job.subject(), shape));
}

}  // namespace tenon::sdk::gpu

// Attention on the device's matrix unit. A subgroup has whole rows, so its scores become the
// weights of the second product without leaving its registers.
#include <numbers>

#include "tenon/sdk/gpu/attention.h"
#include "tenon/sdk/gpu/fragments.h"
#include "tenon/sdk/gpu/tile_copy.h"

namespace tenon::sdk::gpu {
namespace {

class UnitAttention : AttentionOperand {
 public:
  UnitAttention(const Job& job, const AttentionShape& shape, const UnitAttentionTiling& tiling)
      : job_(job),
        shape_(shape),
        tiling_(tiling),
        unit_(job.limits.matrix_unit),
        key_tiles_(job, shape, tiling.queries, tiling.keys),
        groups_(job, tiling.subgroups() * threads_of(unit_)),
        b_(groups_.b),
        first_row_(floor_div(groups_.thread, threads_of(unit_)) * tiling.subgroup_queries),
        results_(groups_, shape.factors, tiling.subgroup_queries,
                 padded_head_size(shape.value_size)),
        largest_(b_, DType::F32, results_.thread_rows(), lowest(DType::F32)),
        totals_(b_, DType::F32, results_.thread_rows(), 0.0) {
    const Index any_batch(shape.batch.size());
    const auto allocate = [&](const Matrix& matrix, int64_t lines, int64_t depth) {
      const SharedTile tile =
          SharedTile::packed(unit_, shape.factors, lines, depth, oriented(job, matrix).along_depth);
      return tile.at(b_.allocate(loop::Scope::Shared, DType::F32, tile.size()), 0);
    };
    const int64_t key_size = padded_head_size(shape.key_size);
    queries_ = allocate(rows_of(job, Queries, any_batch), tiling.queries, key_size);
    keys_ = allocate(rows_of(job, Keys, any_batch), tiling.keys, key_size);
    contents_ = allocate(columns_of(job, Contents, any_batch), padded_head_size(shape.value_size),
                         tiling.keys);
  }

  void write() {
    key_tiles_.launch(groups_, [&](const KeyTiles::Walk& walk) {
      walk_ = walk;
      const TileCopy queries(groups_, rows_of(job_, Queries, walk.batch), queries_);
      const TileCopy keys(groups_, rows_of(job_, Keys, walk.batch), keys_);
      const TileCopy::Words first_queries = queries.start({walk.first_query, 0});
      keys.finish(keys.start({key_tiles_.first_key(groups_, walk, 0), 0}));
      queries.finish(first_queries);
      b_.serial("keys", walk.steps, [&](const Dim& step) { add_keys(keys, step); });
      end_copy_group(groups_);
      await_copies(groups_, 0);
      write_results();
    });
  }

 private:
  // The values are on their way while the keys are used, and the next keys while the values are.
  void add_keys(const TileCopy& keys, const Dim& step) {
    const TileCopy contents(groups_, columns_of(job_, Contents, walk_.batch), contents_);
    await_tiles();
    const Dim first_key = key_tiles_.first_key(groups_, walk_, step);
    const TileCopy::Words values = contents.start({0, first_key});
    const FragmentSums scores(groups_, shape_.factors, tiling_.subgroup_queries, tiling_.keys);
    for (int64_t slice = 0; slice < slices_of(keys_); ++slice) {
      const Fragments left = load_fragments(groups_, unit_.left, queries_, first_row_,
                                            tiling_.subgroup_queries, slice);
      scores.add_product(left, keys_, slice);
    }
    contents.finish(values);
    const loop::Value scale = groups_.writer.read_operand(Scale, {});
    for (int64_t i = 0; i < scores.thread_rows(); ++i) scale_row(scores, i, scale);
    b_.branch(key_tiles_.needs_mask(groups_, walk_, step), [&] { mask(scores, first_key); });

    await_tiles();
    const TileCopy::Words next = keys.start(
        {key_tiles_.first_key(groups_, walk_, step + 1), 0, b_.less(step + 1, walk_.steps)});
    for (int64_t i = 0; i < scores.thread_rows(); ++i) weigh_row(scores, i);
    add_values(scores);
    keys.finish(next);
  }

  // The totals are the weights times ones. So they are of the weights as those were rounded.
  void add_values(const FragmentSums& weights) {
    const loop::Value one = number(1.0);
    const Fragments ones(
        count_of(unit_.right.by_register),
        b_.intrinsic(narrow_pair(shape_.factors), {DType::U32}, {one, one}).front());
    const FragmentSums totals(groups_, shape_.factors, tiling_.subgroup_queries,
                              extents_of(unit_.sums)[1]);
    for (int64_t slice = 0; slice < slices_of(contents_); ++slice) {
      const Fragments left = weights.as_left_factor(slice);
      totals.add_product(left, ones);
      results_.add_product(left, contents_, slice);
    }
    for (int64_t i = 0; i < totals.thread_rows(); ++i)
      totals_.combine(i, Op::Add, totals.get(i, 0));
  }

  int64_t slices_of(const SharedTile& tile) const {
    return tile.depth / depth_of(unit_, shape_.factors);
  }

  void await_tiles() {
    end_copy_group(groups_);
    await_copies(groups_, 0);
    b_.barrier();
  }

  void mask(const FragmentSums& scores, const Dim& first_key) {
    for (int64_t i = 0; i < scores.thread_rows(); ++i) {
      const Dim query = walk_.first_query + first_row_ + scores.row(i);
      for (int64_t j = 0; j < scores.thread_columns(); ++j) {
        scores.set(i, j,
                   key_tiles_.masked(groups_, walk_, query, first_key + scores.column(j),
                                     scores.get(i, j)));
      }
    }
  }

  // A score that is NaN makes its weight NaN, and so the row. While all of a row is masked its
  // weights are 0. If it stays so, the result is 0 / 0: NaN, as the decomposition gives.
  void weigh_row(const FragmentSums& scores, int64_t i) {
    const auto larger = [&](loop::Value x, loop::Value y) {
      return b_.intrinsic(kLargerNumber, {DType::F32}, {x, y}).front();
    };
    loop::Value largest = largest_[i];
    for (int64_t j = 0; j < scores.thread_columns(); ++j)
      largest = larger(largest, scores.get(i, j));
    largest = scores.across_row(largest, larger);
    const loop::Value is_masked = b_.compute(Op::Equal, {largest, number(lowest(DType::F32))});
    const loop::Value shift = b_.compute(Op::Select, {is_masked, number(0.0), largest});
    // The difference comes first: a mask's lowest finite number would not survive the product.
    const auto weigh = [&](loop::Value score) {
      const loop::Value power =
          b_.compute(Op::Mul, {b_.compute(Op::Sub, {score, shift}), number(std::numbers::log2e)});
      return b_.intrinsic(kQuickExp2, {DType::F32}, {power}).front();
    };
    const loop::Value decay = weigh(largest_[i]);
    largest_.set(i, largest);
    scale_row(results_, i, decay);
    totals_.combine(i, Op::Mul, decay);
    for (int64_t j = 0; j < scores.thread_columns(); ++j) scores.set(i, j, weigh(scores.get(i, j)));
  }

  void scale_row(const FragmentSums& sums, int64_t i, loop::Value factor) {
    for (int64_t j = 0; j < sums.thread_columns(); ++j) {
      sums.set(i, j, b_.compute(Op::Mul, {sums.get(i, j), factor}));
    }
  }

  void write_results() {
    for (int64_t i = 0; i < results_.thread_rows(); ++i) {
      scale_row(results_, i, key_tiles_.scale_for(b_, totals_[i]));
    }
    results_.for_each({walk_.first_query + first_row_, 0}, {shape_.queries, shape_.value_size},
                      [&](const Index& at, loop::Value result, loop::Predicate predicate) {
                        groups_.writer.write_result(extended(walk_.batch, at), result, predicate);
                      });
  }

  loop::Value number(Scalar value) { return b_.literal(DType::F32, value); }

  const Job& job_;
  const AttentionShape& shape_;
  const UnitAttentionTiling& tiling_;
  const MatrixUnit& unit_;
  KeyTiles key_tiles_;
  Workgroups groups_;
  loop::Builder& b_;
  // The subgroup's, among the workgroup's queries.
  Dim first_row_;
  FragmentSums results_;
  // For each of the thread's rows: the largest score so far, and the sum of the weights.
  Registers largest_;
  Registers totals_;
  SharedTile queries_;
  SharedTile keys_;
  SharedTile contents_;
  KeyTiles::Walk walk_;
};

}  // namespace

void write_attention(const Job& job, const AttentionShape& shape,
                     const UnitAttentionTiling& tiling) {
  UnitAttention(job, shape, tiling).write();
}

}  // namespace tenon::sdk::gpu

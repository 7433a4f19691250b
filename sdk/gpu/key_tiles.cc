#include "tenon/sdk/gpu/attention.h"
#include "tenon/sdk/gpu/team.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::sdk::gpu {
namespace {

// The bits of a tile's kind: some element is not minus infinity, and some element is not zero.
constexpr int64_t kShowsKeys = 1;
constexpr int64_t kChangesScores = 2;

loop::Value has_bit(loop::Builder& b, loop::Value kind, int64_t bit) {
  return b.compute(Op::Less, {b.literal(DType::I32, int64_t{0}),
                              b.compute(Op::And, {kind, b.literal(DType::I32, bit)})});
}

void label_as_survey(Program::Launch& launch) {
  launch.label = "attention_mask";
  launch.flops = 0;
}

}  // namespace

KeyTiles::KeyTiles(const Job& job, const AttentionShape& shape, int64_t tile_queries,
                   int64_t tile_keys)
    : job_(job),
      shape_(shape),
      tile_queries_(tile_queries),
      tile_keys_(tile_keys),
      tiles_(ceil_div(shape.keys, tile_keys)) {
  // With less work for each compute unit, the two launches cost more than they can save.
  constexpr int64_t kLeastFlops = int64_t{1} << 25;
  constexpr int64_t kLeastTiles = 4;
  // The main kernel's, with the two that this adds.
  constexpr int64_t kBuffers = 9;
  if (!has_mask()) return;
  mask_shape_ = job.operand_shape(AttentionOperand::Mask);
  mask_shape_.insert(mask_shape_.begin(), shape.batch.size() + 2 - mask_shape_.size(), 1);
  // The loop over a range that is read from memory has no limit that a run could check.
  if (shape.keys.is_open() && job.limits.max_loop_iterations < kUnlimited) return;
  if (typical_count(count_flops(job.graph(), job.subject())) / job.limits.compute_units <
          kLeastFlops ||
      typical_count(tiles_) < kLeastTiles || job.limits.max_buffers < kBuffers) {
    return;
  }
  rows_ = extended(leading(mask_shape_, 2), {ceil_div(second_last(mask_shape_), tile_queries)});
  kinds_ = job.program.add_temporary(DType::I32, element_count(rows_) * tiles_);
  ranges_ = job.program.add_temporary(DType::I32, element_count(rows_) * 2);
  classify_tiles();
  find_ranges();
}

// Beyond the mask's edges, it is zero.
loop::Value KeyTiles::read_mask(KernelWriter& writer, const Index& batch, const Dim& query,
                                const Dim& key) const {
  loop::Builder& b = writer.builder();
  loop::Predicate inside = b.less(key, shape_.keys);
  if (second_last(mask_shape_) != 1) inside = b.both(inside, b.less(query, shape_.queries));
  const Index at =
      broadcast_index(extended(batch, {query, key}), job_.operand_shape(AttentionOperand::Mask));
  return writer.read_operand(AttentionOperand::Mask, at, b.both(inside, {}));
}

void KeyTiles::classify_tiles() const {
  const int64_t rows = second_last(mask_shape_) == 1 ? 1 : tile_queries_;
  const DType stored = source_dtype(job_.graph(), job_.subject().operands[AttentionOperand::Mask]);
  const int64_t width = vector_width(tile_keys_, widest_vector(stored, job_.limits));
  const int64_t vectors = rows * tile_keys_ / width;
  Workgroups groups(job_, choose_threads(vectors, job_.limits));
  loop::Builder& b = groups.b;
  const auto integer = [&](int64_t value) { return b.literal(DType::I32, value); };
  label_as_survey(groups.launch(extended(rows_, {tiles_}), [&](const Index& point) {
    const Registers kind(b, DType::I32, 1, int64_t{0});
    b.loop(loop::LoopKind::Unrolled, "step", parts(vectors, groups.threads), [&](const Dim& step) {
      const Dim first = mod(step * groups.threads + groups.thread, vectors) * width;
      const Dim query = second_last(point) * rows + floor_div(first, tile_keys_);
      for (int64_t lane = 0; lane < width; ++lane) {
        const Dim key = point.back() * tile_keys_ + mod(first, tile_keys_) + lane;
        const loop::Value mask = read_mask(groups.writer, leading(point, 2), query, key);
        const auto unless = [&](Scalar value, int64_t bit) {
          const loop::Value is_equal = b.compute(Op::Equal, {mask, b.literal(mask.dtype, value)});
          return b.compute(Op::Select, {is_equal, integer(0), integer(bit)});
        };
        const loop::Value inside =
            b.compute(Op::And, {b.less(key, shape_.keys), b.less(query, second_last(mask_shape_))});
        const loop::Value bits = b.compute(
            Op::Or, {unless(lowest(mask.dtype), kShowsKeys), unless(0.0, kChangesScores)});
        kind.combine(0, Op::Or, b.compute(Op::Select, {inside, bits, integer(0)}));
      }
    });
    const loop::Value all = Team(groups, groups.threads, 1).reduce(Op::Or, kind[0]);
    b.store(groups.writer.output(*kinds_), flatten_index(point, extended(rows_, {tiles_})), all,
            b.less(groups.thread, 1));
  }));
}

void KeyTiles::find_ranges() const {
  Workgroups groups(job_, choose_threads(typical_count(tiles_), job_.limits));
  loop::Builder& b = groups.b;
  const auto integer = [&](const Dim& value) { return b.index_value(value, DType::I32); };
  label_as_survey(groups.launch({element_count(rows_)}, [&](const Index& row) {
    // Of the tiles that show keys: how many there are from the first on, and up to the last.
    const Registers reach(b, DType::I32, 2, int64_t{0});
    b.serial("step", ceil_div(tiles_, groups.threads), [&](const Dim& step) {
      const Dim tile = step * groups.threads + groups.thread;
      const loop::Value kind =
          b.load(groups.writer.input(*kinds_), row[0] * tiles_ + tile, b.less(tile, tiles_));
      const loop::Value shows = has_bit(b, kind, kShowsKeys);
      reach.combine(0, Op::Max, b.compute(Op::Select, {shows, integer(tiles_ - tile), integer(0)}));
      reach.combine(1, Op::Max, b.compute(Op::Select, {shows, integer(tile + 1), integer(0)}));
    });
    const std::vector<loop::Value> ends =
        Team(groups, groups.threads, 1).reduce(Op::Max, reach.all());
    const loop::Value first =
        b.compute(Op::Sub, {integer(max(tiles_, 1)), b.compute(Op::Max, {ends[0], integer(1)})});
    const loop::Value steps =
        b.compute(Op::Max, {b.compute(Op::Sub, {ends[1], first}), integer(0)});
    const loop::Value is_first = b.less(groups.thread, 1);
    b.store(groups.writer.output(*ranges_), 2 * row[0], first, is_first);
    b.store(groups.writer.output(*ranges_), 2 * row[0] + 1, steps, is_first);
  }));
}

loop::Value KeyTiles::scale_for(loop::Builder& b, loop::Value total) const {
  const loop::Value reciprocal = b.compute(Op::Div, {b.literal(total.dtype, 1.0), total});
  return b.compute(Op::Select, {b.less(0, shape_.keys), reciprocal, b.literal(total.dtype, 0.0)});
}

Dim KeyTiles::row_of(const Index& batch, const Dim& first_query) const {
  const Index row = extended(batch, {floor_div(first_query, tile_queries_)});
  return flatten_index(broadcast_index(row, rows_), rows_);
}

// Under a causal mask the last queries have the most keys, so they start first.
void KeyTiles::launch(Workgroups& groups, const std::function<void(const Walk&)>& body) const {
  loop::Builder& b = groups.b;
  const Dim count = ceil_div(shape_.queries, tile_queries_);
  groups.launch(extended(shape_.batch, {count}), [&](const Index& point) {
    Walk walk{leading(point, 1), point.back() * tile_queries_, 0, tiles_};
    if (ranges_) {
      const loop::Value tile = b.index_value(count - 1 - point.back());
      walk.first_query = b.bind("queries", tile, {0, most(count) - 1}) * tile_queries_;
      const Dim row = row_of(walk.batch, walk.first_query);
      const loop::BufferId ranges = groups.writer.input(*ranges_);
      walk.first_tile = b.bind("first", b.load(ranges, 2 * row), {0, most(tiles_) - 1});
      walk.steps = b.bind("steps", b.load(ranges, 2 * row + 1), {0, most(tiles_)});
    }
    body(walk);
  });
}

Dim KeyTiles::first_key(Workgroups& groups, const Walk& walk, const Dim& step) const {
  if (!ranges_) return step * tile_keys_;
  const loop::Value tile = groups.b.index_value(min(walk.first_tile + step, most(tiles_) - 1));
  return groups.b.bind("keys", tile, {0, most(tiles_) - 1}) * tile_keys_;
}

loop::Value KeyTiles::needs_mask(Workgroups& groups, const Walk& walk, const Dim& step) const {
  loop::Builder& b = groups.b;
  const Dim first = first_key(groups, walk, step);
  const loop::Value is_ragged =
      mod(shape_.keys, tile_keys_) == 0 ? b.less(0, 0) : b.less(shape_.keys, first + tile_keys_);
  if (!kinds_) return has_mask() ? b.less(0, 1) : is_ragged;
  const loop::Value kind =
      b.load(groups.writer.input(*kinds_),
             row_of(walk.batch, walk.first_query) * tiles_ + floor_div(first, tile_keys_));
  return b.compute(Op::Or, {is_ragged, has_bit(b, kind, kChangesScores)});
}

loop::Value KeyTiles::masked(Workgroups& groups, const Walk& walk, const Dim& query, const Dim& key,
                             loop::Value score) const {
  loop::Builder& b = groups.b;
  if (has_mask())
    score = b.compute(Op::Add, {score, read_mask(groups.writer, walk.batch, query, key)});
  return b.compute(Op::Select,
                   {b.less(key, shape_.keys), score, b.literal(score.dtype, lowest(score.dtype))});
}

}  // namespace tenon::sdk::gpu

// Pools, and convolutions whose groups are no wider than a vector: vectors of channels, for a tile
// of neighbouring pixels that share most of their inputs.
#include <algorithm>
#include <utility>

#include "tenon/ir/ops.h"
#include "tenon/ir/semantics.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/indices.h"

namespace tenon::cpu {
namespace {

// Bytes less a zero point, by constants that are no larger.
bool multiplies_short_integers(const Graph& graph, const Node& node) {
  if (node.op != Op::Conv || node.type.dtype != DType::I32) return false;
  const Node& x = graph[node.operands[0]];
  const Node& weights = graph[node.operands[1]];
  return x.op == Op::Dequantize && size_of(graph[x.operands[0]].type.dtype) == 1 &&
         graph[x.operands[1]].tensor == Tensor::scalar(DType::I32, 1.0) &&
         weights.op == Op::Constant &&
         std::ranges::all_of(weights.tensor.elements<int32_t>(), std::in_range<int16_t, int32_t>);
}

class SlidingWindow {
 public:
  SlidingWindow(const Job& job, sdk::KernelWriter& writer)
      : writer_(writer),
        b_(writer_.builder()),
        node_(job.subject()),
        input_(writer_.operand_type(0).shape),
        sliding_(sliding_of(writer_.graph(), node_)),
        combiner_(node_.op == Op::Conv ? Op::Add : combiner_of(node_.op)),
        lanes_(job.machine.lanes(node_.type.dtype)),
        width_(second_last(node_.type.shape)),
        is_stored_(job.program.is_stored(node_.operands[0]) && element_count(input_) != 1),
        depth_(node_.op == Op::Conv ? second_last(writer_.operand_type(1).shape) : 1) {
    takes_pairs_ =
        job.machine.multiplies_pairs() && multiplies_short_integers(writer_.graph(), node_);
    // A row of taps is unrolled where its weights fit in registers beside a useful tile.
    const int64_t registers = job.machine.vector_registers - 2;
    unrolled_taps_ = sliding_.sizes.back() <= registers / 2 ? sliding_.sizes.back() : 1;
    const int64_t most = std::min<int64_t>(registers - unrolled_taps_, 8);
    const int64_t widest = typical_count(width_);
    tile_ = even_size(width_.is_open() ? std::max(widest, most - 1) : widest, most);
    // Smaller images are still in the last cache, from which prefetching gains nothing.
    const Dim bytes = writer_.operand_type(0).bytes() + node_.type.bytes();
    prefetches_ = sliding_.sizes.size() == 2 && std::ranges::max(sliding_.strides) <= 2 &&
                  bytes.typical() > 16 * job.machine.l2_bytes;
  }

  void write_band(const Dim& image, const Band& band) && {
    prefetches_ = false;
    part_vectors_ = ceil_div(node_.type.shape.back(), lanes_);
    b_.serial("y", band.count, [&](const Dim& line) { write_row({image, band.first + line}); });
  }

  void write() && {
    const Shape& shape = node_.type.shape;
    const Shape rows(shape.begin(), shape.end() - 2);
    const int64_t vector_cycles =
        typical_count(width_ * depth_ * element_count(to_dims(sliding_.sizes)));
    // A small image has too few rows for many threads, so tasks share its channels too.
    constexpr int64_t kLeastVectors = 8;
    const Dim vectors = ceil_div(shape.back(), lanes_);
    const int64_t wanted = kWantedTasks * 2 / typical_count(element_count(rows));
    const bool is_cut = vectors.is_constant() && wanted > 1 && vectors != 0;
    part_vectors_ =
        is_cut ? even_size(most(vectors), std::max(parts(most(vectors), wanted), kLeastVectors))
               : vectors;
    const Dim cuts = is_cut ? ceil_div(vectors, part_vectors_) : 1;
    for_each_point(b_, sdk::extended(rows, {cuts}), vector_cycles * typical_count(part_vectors_),
                   [&](const Index& point) {
                     first_vector_ = point.back() * part_vectors_;
                     write_row(sdk::leading(point, 1));
                   });
  }

 private:
  // Tiles at the border get code of their own, in which the bounds decide every test, and so do
  // those between them.
  void write_row(const Index& row) {
    constexpr int64_t kMaxBorderTiles = 4;
    const auto write_tiles = [&](const Dim& first, const Dim& count) {
      b_.serial("x", count, [&](const Dim& tile) { write_tile(row, (first + tile) * tile_); });
    };
    const Dim tiles = ceil_div(width_, tile_);
    const Dim step = tile_ * sliding_.strides.back();
    const Dim reach = input_column(tile_ - 1, sliding_.sizes.back() - 1);
    const Dim first_inside = min(ceil_div(sliding_.low.back(), step), tiles);
    const Dim end_inside = max(
        min(ceil_div(second_last(input_) - reach, step), floor_div(width_, tile_)), first_inside);
    if (!is_constant(Shape{tiles, first_inside, end_inside}) ||
        (first_inside + tiles - end_inside).constant() > kMaxBorderTiles) {
      write_tiles(0, tiles);
      return;
    }
    for (int64_t tile = 0; tile < first_inside.constant(); ++tile) write_tiles(tile, 1);
    write_tiles(first_inside, end_inside - first_inside);
    for (int64_t tile = end_inside.constant(); tile < tiles.constant(); ++tile)
      write_tiles(tile, 1);
  }

  void write_tile(const Index& row, const Dim& first_column) {
    const DType dtype = node_.type.dtype;
    const Dim& channels = node_.type.shape.back();
    const int64_t pixels = min(width_ - first_column, tile_).bounds().max;
    b_.serial("c", min(ceil_div(channels, lanes_) - first_vector_, part_vectors_),
              [&](const Dim& chunk) {
                vector_at(b_, first_vector_ + chunk, lanes_, channels, [&](const Dim& channel) {
                  const RegisterTile totals(b_, dtype, pixels, 1, identity_of(combiner_, dtype));
                  if (prefetches_) prefetch_next_row(row, first_column, pixels, channel);
                  Shape taps = to_dims(sliding_.sizes);
                  taps.back() = floor_div(taps.back(), unrolled_taps_);
                  b_.serial("tap", taps, [&](const Index& tap) {
                    b_.serial("depth", depth_, [&](const Dim& depth) {
                      accumulate(totals, pixels, row, first_column, channel, tap, depth);
                    });
                  });
                  totals.for_each([&](int64_t x, int64_t) {
                    Index index = row;
                    index.insert(index.end(), {first_column + x, channel});
                    b_.branch(b_.less(first_column + x, width_),
                              [&] { writer_.write_result(index, totals.get(x, 0)); });
                  });
                });
              });
  }

  // A tile moves along its pixels' channels, in more streams than the hardware's prefetcher
  // follows.
  void prefetch_next_row(const Index& row, const Dim& first_column, int64_t pixels,
                         const Dim& channel) {
    const Dim next = min(row[1] + 1, node_.type.shape[1] - 1);
    const Dim last_read = next * sliding_.strides[0] +
                          (sliding_.sizes[0] - 1) * sliding_.dilations[0] - sliding_.low[0];
    writer_.prefetch_instead([&] {
      for (int64_t x = 0; x < pixels; ++x) {
        const Dim column = min(first_column + x, width_ - 1);
        writer_.write_result({row[0], next, column, channel}, identity());
        for (int64_t i = 0; i < sliding_.strides[0] * sliding_.strides[1]; ++i) {
          writer_.read_operand(
              0, {row[0], last_read - (i / sliding_.strides[1]),
                  input_column(column, 0) + (i % sliding_.strides[1]), input_channel(channel, 0)});
        }
      }
    });
  }

  // Adds one unrolled row of taps to the totals of a tile, unless it lies in the padding.
  void accumulate(const RegisterTile& totals, int64_t pixels, const Index& row,
                  const Dim& first_column, const Dim& channel, const Index& tap, const Dim& depth) {
    Index from{row.front()};
    loop::Value row_exists = b_.literal(DType::Bool, int64_t{1});
    for (size_t i = 0; i + 1 < tap.size(); ++i) {
      from.push_back(row[i + 1] * sliding_.strides[i] + tap[i] * sliding_.dilations[i] -
                     sliding_.low[i]);
      row_exists = b_.compute(Op::And, {row_exists, b_.within(from.back(), input_[i + 1])});
    }
    const bool is_conv = node_.op == Op::Conv;
    from.insert(from.end(), {0, input_channel(channel, depth)});

    b_.branch(row_exists, [&] {
      for (int64_t x = 0; x < pixels; ++x) {
        loop::Value total = totals.get(x, 0);
        for (int64_t t = 0; t < unrolled_taps_; ++t) {
          const Dim column = second_last(from) = input_column(first_column + x, tap.back() + t);
          const loop::Value inside = b_.within(column, second_last(input_));
          if (b_.literal_of(inside) == Scalar(int64_t{0})) continue;
          const loop::Value element = writer_.read_operand(0, from, inside);
          // What is not read is 0 already, unless it is dequantised on the way.
          const bool is_zero = combiner_ == Op::Add && is_stored_;
          const loop::Value padded =
              is_zero ? element : b_.compute(Op::Select, {inside, element, identity()});
          Index weight = tap;
          weight.back() = tap.back() + t;
          weight.insert(weight.end(), {depth, channel});
          total = is_conv ? multiply_add(padded, writer_.read_operand(1, weight), total)
                          : b_.compute(combiner_, {total, padded});
        }
        totals.set(x, 0, total);
      }
    });
  }

  loop::Value multiply_add(loop::Value x, loop::Value weight, loop::Value total) {
    if (!takes_pairs_) return b_.compute(Op::MulAdd, {x, weight, total});
    const loop::Value alone =
        b_.compute(Op::And, {weight, b_.literal(DType::I32, int64_t{0xffff})});
    return sdk::multiply_add(b_, sdk::Words::Pairs, x, alone, total);
  }

  Dim input_channel(const Dim& channel, const Dim& depth) const {
    if (node_.op != Op::Conv) return channel;
    const Dim group_filters = floor_div(node_.type.shape.back(), node_.integer("groups"));
    return floor_div(channel, group_filters) * depth_ + depth;
  }

  Dim input_column(const Dim& column, const Dim& tap) const {
    return column * sliding_.strides.back() + tap * sliding_.dilations.back() - sliding_.low.back();
  }

  loop::Value identity() {
    return b_.literal(node_.type.dtype, identity_of(combiner_, node_.type.dtype));
  }

  sdk::KernelWriter& writer_;
  loop::Builder& b_;
  const Node& node_;
  const Shape& input_;
  Sliding sliding_;
  Op combiner_;
  int64_t lanes_;
  Dim width_;
  bool is_stored_;
  // The channels that each result reads.
  Dim depth_;
  int64_t unrolled_taps_ = 1;
  int64_t tile_ = 1;
  // The vectors of channels that a task takes.
  Dim first_vector_;
  Dim part_vectors_;
  bool prefetches_ = false;
  // x86 multiplies 16-bit integers faster than 32-bit ones.
  bool takes_pairs_ = false;
};

}  // namespace

bool conv_slides(const Graph& graph, const Node& conv, const Machine& machine) {
  if (sdk::is_depthwise(graph, conv)) return true;
  const int64_t groups = conv.integer("groups");
  const Dim filters = floor_div(conv.type.shape.back(), groups);
  // The choice decides whether the weights are packed, so a common one must suit the narrowest CPU.
  const int64_t lanes = (machine.has_common_layout ? Machine() : machine).lanes(conv.type.dtype);
  return groups > 1 && is_float(conv.type.dtype) && filters != 0 && mod(lanes, filters) == 0;
}

void write_sliding_window(const Job& job) {
  sdk::KernelWriter writer = job.writer();
  SlidingWindow(job, writer).write();
  launch(std::move(writer));
}

void write_sliding_band(const Job& job, const Dim& image, const Band& band) {
  SlidingWindow(job, band.writer).write_band(image, band);
}

}  // namespace tenon::cpu

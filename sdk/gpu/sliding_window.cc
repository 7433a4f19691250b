// Depthwise convolutions and pools. A thread takes a vector of channels, at a few neighbouring
// pixels that share most of their inputs.
#include "tenon/ir/semantics.h"
#include "tenon/sdk/gpu/templates.h"

namespace tenon::sdk::gpu {

loop::Value read_tap(KernelWriter& writer, const Sliding& sliding, Index index, const Index& tap,
                     Scalar fill, loop::Predicate predicate) {
  loop::Builder& b = writer.builder();
  loop::Predicate inside;
  for (size_t i = 0; i < sliding.sizes.size(); ++i) {
    Dim& place = index[i + 1];
    place = place * sliding.strides[i] + tap[i] * sliding.dilations[i] - sliding.low[i];
    if (sliding.low[i] != 0) inside = b.both(inside, b.less(-1, place));
    if (sliding.high[i] != 0) {
      inside = b.both(inside, b.less(place, writer.operand_type(0).shape[i + 1]));
    }
  }
  const loop::Value element = writer.read_operand(0, index, b.both(predicate, inside));
  if (!inside) return element;
  return b.compute(Op::Select, {*inside, element, b.literal(element.dtype, fill)});
}

void write_sliding_window(const Job& job) {
  const Node& node = job.subject();
  const Shape& shape = node.type.shape;
  const DType dtype = node.type.dtype;
  const Sliding sliding = sliding_of(job.graph(), node);
  const bool is_conv = node.op == Op::Conv;
  const Op combiner = is_conv ? Op::Add : combiner_of(node.op);
  const Scalar identity = identity_of(combiner, dtype);
  const Dim filters_per_channel =
      is_conv ? floor_div(shape.back(), job.operand_shape(0).back()) : 1;
  const WindowTiling tiling = choose_window(shape, sliding, job.limits);

  Shape tiles = shape;
  second_last(tiles) = floor_div(second_last(shape), tiling.pixels);
  tiles.back() = floor_div(shape.back(), tiling.channels);
  Shape taps = to_dims(sliding.sizes);
  taps.back() = floor_div(taps.back(), tiling.unrolled_taps);
  const int64_t count = tiling.pixels * tiling.channels;

  Workgroups groups(job, choose_threads(most(element_count(tiles)), job.limits));
  loop::Builder& b = groups.b;
  groups.launch_threads(element_count(tiles), [&](const Dim& position) {
    const auto result = [&](int64_t i) {
      Index index = unflatten_index(position, tiles);
      second_last(index) = second_last(index) * tiling.pixels + i / tiling.channels;
      index.back() = index.back() * tiling.channels + i % tiling.channels;
      return index;
    };
    const Registers totals(b, dtype, count, identity);
    b.serial("tap", taps, [&](Index tap) {
      for (int64_t t = 0; t < tiling.unrolled_taps; ++t, tap.back() = tap.back() + 1) {
        for (int64_t i = 0; i < count; ++i) {
          Index index = result(i);
          const Dim filter = index.back();
          index.back() = floor_div(filter, filters_per_channel);
          const loop::Value element = read_tap(groups.writer, sliding, index, tap, identity, {});
          if (is_conv) {
            const loop::Value weight = groups.writer.read_operand(1, extended(tap, {0, filter}));
            totals.set(i, b.compute(Op::MulAdd, {element, weight, totals[i]}));
          } else {
            totals.combine(i, combiner, element);
          }
        }
      }
    });
    for (int64_t i = 0; i < count; ++i) groups.writer.write_result(result(i), totals[i]);
  });
}

}  // namespace tenon::sdk::gpu

#include "tenon/sdk/cpu/winograd_guard.h"

#include <algorithm>
#include <bit>

#include "tenon/ir/exactness.h"
#include "tenon/ir/semantics.h"
#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/winograd.h"

namespace tenon::cpu {
namespace {

Tensor unit_factors_of(const Tensor& weights) {
  const std::vector<double> largest = largest_of_each_filter(weights);
  return Tensor::make(DType::F32, {std::ssize(largest)}, [&](void* memory) {
    std::ranges::transform(largest, static_cast<float*>(memory), sdk::unit_factor);
  });
}

}  // namespace

TileGuard::Filters::Filters(sdk::ProgramBuilder& program, const Tensor& weights)
    : taps(program.add_constant(weights)),
      unit_factors(program.add_constant(unit_factors_of(weights))) {}

TileGuard::TileGuard(sdk::KernelWriter& writer, const Filters& filters, int64_t lanes, int64_t side,
                     Index corner)
    : writer_(writer),
      b_(writer.builder()),
      filters_(filters),
      lanes_(lanes),
      side_(side),
      corner_(std::move(corner)),
      partial_weights_(b_.allocate(loop::Scope::Scratch, DType::F32, side * side * lanes)) {
  b_.vector(lanes, lanes, [&](const Dim& lane) {
    for (int64_t pixel = 0; pixel < side * side; ++pixel) {
      b_.store(partial_weights_, pixel * lanes + lane, b_.literal(DType::F32, 0.0));
    }
  });
}

void TileGuard::weigh(int64_t y, int64_t x, const Dim& filter, const Dim& lane,
                      loop::Value result) const {
  const Dim at = ((y * side_) + x) * lanes_ + lane;
  const loop::Value factor = b_.load(writer_.input(filters_.unit_factors), filter);
  const loop::Value magnitude = b_.compute(Op::Abs, {result});
  b_.store(partial_weights_, at,
           b_.compute(Op::MulAdd, {magnitude, factor, b_.load(partial_weights_, at)}));
}

void TileGuard::redo_if_spoiled() const {
  const Shape& image = writer_.subject().type.shape;
  const Shape extents{min(image[1] - corner_[1], side_), min(image[2] - corner_[2], side_)};
  const auto extreme = [&](Op op) {
    const loop::BufferId buffer = b_.allocate(loop::Scope::Register, DType::F32, 1);
    b_.store(buffer, 0, b_.literal(DType::F32, identity_of(op, DType::F32)));
    return buffer;
  };
  const loop::BufferId lightest = extreme(Op::Min);
  const loop::BufferId heaviest = extreme(Op::Max);
  b_.serial("pixel", extents, [&](const Index& at) {
    const loop::BufferId parts = b_.allocate(loop::Scope::Register, DType::F32, lanes_);
    b_.vector(lanes_, lanes_, [&](const Dim& lane) {
      b_.store(parts, lane, b_.load(partial_weights_, (at[0] * side_ + at[1]) * lanes_ + lane));
    });
    const loop::Value weight = combine_lanes(b_, parts, lanes_, [&](loop::Value x, loop::Value y) {
      return b_.compute(Op::Add, {x, y});
    });
    b_.store(lightest, 0, b_.compute(Op::Min, {b_.load(lightest, 0), weight}));
    b_.store(heaviest, 0, b_.compute(Op::Max, {b_.load(heaviest, 0), weight}));
  });
  // Unlike a comparison of the two, this also fails where both are infinite.
  const loop::Value margin = b_.compute(
      Op::MulAdd, {b_.load(heaviest, 0), b_.literal(DType::F32, -1 / sdk::kWidestTileRange),
                   b_.load(lightest, 0)});
  const loop::Value is_sound = b_.compute(Op::LessEqual, {b_.literal(DType::F32, 0.0), margin});
  b_.branch(b_.compute(Op::Not, {is_sound}), [&] {
    b_.serial("pixel", extents, [&](const Index& at) {
      convolve({corner_[0], corner_[1] + at[0], corner_[2] + at[1]});
    });
  });
}

void TileGuard::convolve(const Index& pixel) const {
  // Several vectors at once hide the latency of the additions.
  constexpr int64_t kVectors = 4;
  const Shape& weights = writer_.operand_type(1).shape;
  const int64_t width = std::clamp<int64_t>(std::bit_floor<uint64_t>(weights[3].constant()), lanes_,
                                            kVectors * lanes_);
  b_.vectorized(width, weights[3], [&](const Dim& filter, const Dim&) {
    const RegisterTile sum(b_, DType::F32, 1, 1);
    b_.serial("k", sdk::leading(weights, 1), [&](const Index& k) {
      const Dim position = flatten_index(sdk::extended(k, {filter}), weights);
      sum.add_products(
          [&](int64_t) {
            return read_padded_input(writer_, {pixel[0], pixel[1] + k[0], pixel[2] + k[1], k[2]});
          },
          [&](int64_t) { return b_.load(writer_.input(filters_.taps), position); });
    });
    writer_.write_result(sdk::extended(pixel, {filter}), sum.get(0, 0));
  });
}

loop::Value read_padded_input(sdk::KernelWriter& writer, Index at) {
  loop::Builder& b = writer.builder();
  const Shape& image = writer.operand_type(0).shape;
  const Shape& low = writer.subject().dims("low");
  at[1] = at[1] - low[0];
  at[2] = at[2] - low[1];
  const loop::Value row_exists = b.within(at[1], image[1]);
  return writer.read_stored_operand(0, flatten_index(at, image),
                                    b.both(row_exists, b.within(at[2], image[2])));
}

}  // namespace tenon::cpu

// Products by packed weights in 8-bit arithmetic. One launch rounds each block of the left operand
// to bytes with a scale. The next multiplies those by the weights' codes, and scales each sum:
//
//   sum(x * weight) = step * scale * sum(byte * level) + (minimum - zero * scale) * sum(x)
#include "tenon/sdk/cpu/dot_products.h"
#include "tenon/sdk/cpu/packed_product.h"
#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/indices.h"
#include "tenon/support/labels.h"

namespace tenon::cpu {
namespace {

using sdk::kBlockQuads;
using sdk::kBlockValues;
using sdk::kPanelRows;
using Values = std::vector<loop::Value>;

// The left operand, as [tile, block, row of the tile].
class RoundedRows {
 public:
  // The floats of a block. The sums are of its rounded values.
  enum Field : uint8_t { Step, Sum, FirstHalfSum, SecondHalfSum };
  static constexpr int64_t kFields = 4;

  RoundedRows(const Job& job, int64_t blocks)
      : blocks_(blocks),
        rows_(count_rows(job.subject())),
        bytes_(job.program.add_temporary(DType::I8, records() * kBlockValues)),
        fields_(job.program.add_temporary(DType::F32, records() * kFields)) {
    constexpr int64_t kCyclesPerBlock = 12;
    sdk::KernelWriter writer = job.writer();
    for_each_point(writer.builder(), {rows_, blocks}, kCyclesPerBlock,
                   [&](const Index& at) { round_block(writer, at[0], at[1]); });
    Program::Launch& step = launch(std::move(writer));
    step.label += "+quantize";
    step.flops = bytes_.size;
  }

  Dim record(const Dim& first_row, const Dim& block, const Dim& row) const {
    return first_row * blocks_ + block * min(rows_ - first_row, kPackedTileRows) + row;
  }
  loop::Intrinsic::Place quads(sdk::KernelWriter& writer, const Dim& record, int64_t first) const {
    return {writer.input({bytes_.buffer, DType::I32, records() * kBlockQuads}),
            record * kBlockQuads + first};
  }
  loop::Value field(sdk::KernelWriter& writer, const Dim& record, int64_t which) const {
    return writer.builder().load(writer.input(fields_), record * kFields + which);
  }

 private:
  Dim records() const { return rows_ * blocks_ + kOverhangingRows; }

  void round_block(sdk::KernelWriter& writer, const Dim& row, const Dim& block) const {
    constexpr double kGreatest = 127;
    // Adding it leaves the nearest integer in a float's low bits.
    constexpr double kRounder = 3 << 22;
    loop::Builder& b = writer.builder();
    const auto number = [&](double value) { return b.literal(DType::F32, value); };
    const auto registers = [&](DType dtype, int64_t size) {
      return b.allocate(loop::Scope::Register, dtype, size);
    };
    const Index outer = unflatten_index(row, sdk::leading(writer.operand_type(0).shape, 1));
    const Dim at =
        record(floor_div(row, kPackedTileRows) * kPackedTileRows, block, mod(row, kPackedTileRows));

    // The bits of magnitudes are ordered as they are, with NaN above all.
    const loop::BufferId values = registers(DType::F32, kBlockValues);
    const loop::BufferId sizes = registers(DType::I32, kBlockValues);
    b.vector(kBlockValues, kBlockValues, [&](const Dim& k) {
      const loop::Value x =
          writer.read_operand(0, sdk::extended(outer, {block * kBlockValues + k}));
      b.store(values, k, x);
      b.store(sizes, k, b.convert(Op::Bitcast, b.compute(Op::Abs, {x}), DType::I32));
    });
    const loop::Value bits =
        combine_lanes(b, sizes, kBlockValues,
                      [&](loop::Value x, loop::Value y) { return b.compute(Op::Max, {x, y}); });
    const loop::Value largest = b.convert(Op::Bitcast, bits, DType::F32);
    // The inverse of a subnormal step would overflow.
    const loop::Value least = number(std::numeric_limits<float>::min());
    const loop::Value step =
        b.compute(Op::Max, {b.compute(Op::Div, {largest, number(kGreatest)}), least});
    const loop::Value inverse = b.compute(Op::Div, {number(1), step});

    const loop::BufferId levels = registers(DType::F32, kBlockValues);
    b.vector(kBlockValues, kBlockValues, [&](const Dim& k) {
      const loop::Value raised =
          b.compute(Op::MulAdd, {b.load(values, k), inverse, number(kRounder)});
      b.store(writer.output(bytes_), at * kBlockValues + k,
              b.convert(Op::Cast, b.convert(Op::Bitcast, raised, DType::I32), DType::I8));
      b.store(levels, k, b.compute(Op::Sub, {raised, number(kRounder)}));
    });
    // Blocks of zeros must not make subnormal products, which are slow.
    const loop::Value stored_step =
        b.compute(Op::Select, {b.compute(Op::Equal, {largest, number(0)}), largest, step});
    const auto add = [&](loop::Value x, loop::Value y) { return b.compute(Op::Add, {x, y}); };
    const auto store = [&](int64_t which, loop::Value value) {
      b.store(writer.output(fields_), at * kFields + which, value);
    };
    Values sums;
    for (const int64_t first : {int64_t{0}, kBlockValues / 2}) {
      const loop::BufferId half = registers(DType::F32, kBlockValues / 2);
      b.vector(kBlockValues / 2, kBlockValues / 2,
               [&](const Dim& k) { b.store(half, k, b.load(levels, first + k)); });
      sums.push_back(b.compute(Op::Mul, {combine_lanes(b, half, kBlockValues / 2, add), step}));
    }
    store(Step, stored_step);
    store(Sum, add(sums[0], sums[1]));
    store(FirstHalfSum, sums[0]);
    store(SecondHalfSum, sums[1]);
  }

  int64_t blocks_;
  Dim rows_;
  sdk::Storage bytes_;
  sdk::Storage fields_;
};

class RoundedProduct {
 public:
  RoundedProduct(const PanelTask& task, const RoundedRows& left, const Machine& machine)
      : task_(task),
        b_(task.writer.builder()),
        packing_(task.weights.packing()),
        left_(left),
        is_signed_((packing_.bits == 8 || !packing_.table.empty()) && !machine.has_vnni()),
        vectors_(std::min<int64_t>(kPanelRows / task.lanes, 4)),
        rows_(machine.vector_registers / 2 / vectors_) {}

  loop::Value add_to_one_row(const Dim& block, const Dim& column, loop::Value sum) {
    const Dim record = left_.record(0, block, 0);
    for (int64_t g = 0; g < groups(); ++g) {
      const Group group = unpack(block, column, g);
      Values operands{greatest()};
      operands.insert(operands.end(), group.quads.begin(), group.quads.end());
      const Values dots = b_.intrinsic(std::string(kDotQuads), {DType::I32}, operands, 1,
                                       {left_.quads(task_.writer, record, g * quads())});
      sum = add_scaled(dots[0], group, record, g, sum);
    }
    return sum;
  }

  // Each group is unpacked once into scratch, and all rows then pass by it.
  void add_to_rows(loop::BufferId sums) {
    bytes_ = b_.allocate(loop::Scope::Scratch, DType::U32, quads() * kPanelRows);
    parameters_ = b_.allocate(loop::Scope::Scratch, DType::F32, 2 * kPanelRows);
    b_.serial("block", packing_.blocks(), [&](const Dim& block) {
      task_.prefetch_after(block);
      for (int64_t g = 0; g < groups(); ++g) {
        bool has_offsets = false;
        b_.vectorized(task_.lanes, kPanelRows, [&](const Dim& column, const Dim&) {
          const Group group = unpack(block, column, g);
          for (int64_t i = 0; i < quads(); ++i)
            b_.store(bytes_, i * kPanelRows + column, group.quads[i]);
          b_.store(parameters_, column, group.scale);
          has_offsets = group.offset.has_value();
          if (group.offset) b_.store(parameters_, kPanelRows + column, *group.offset);
        });
        const int64_t width = vectors_ * task_.lanes;
        b_.serial("tile", Shape{ceil_div(task_.rows, rows_), kPanelRows / width},
                  [&](const Index& at) {
                    b_.vector(task_.lanes, task_.lanes, [&](const Dim& lane) {
                      add_tile(sums, block, g, at[0] * rows_, at[1] * width + lane, has_offsets);
                    });
                  });
      }
    });
  }

 private:
  // Weights that share their parameters, ready to be multiplied.
  struct Group {
    Values quads;
    loop::Value scale;
    std::optional<loop::Value> offset;
  };

  void add_tile(loop::BufferId sums, const Dim& block, int64_t g, const Dim& first_row,
                const Dim& first_column, bool has_offsets) {
    const Dim record = left_.record(task_.first_row, block, first_row);
    const Values sizes{greatest(), b_.literal(DType::I32, quads()), b_.literal(DType::I32, rows_),
                       b_.literal(DType::I32, vectors_)};
    const Values dots =
        b_.intrinsic(std::string(kDotTile), std::vector(rows_ * vectors_, DType::I32), sizes, 1,
                     {{bytes_, first_column}, left_.quads(task_.writer, record, g * quads())});
    for (int64_t i = 0; i < std::ssize(dots); ++i) {
      const Dim column = first_column + (i % vectors_ * task_.lanes);
      Group group{.scale = b_.load(parameters_, column)};
      if (has_offsets) group.offset = b_.load(parameters_, kPanelRows + column);
      const Dim place = (first_row + (i / vectors_)) * kPanelRows + column;
      b_.store(sums, place,
               add_scaled(dots[i], group, record + (i / vectors_), g, b_.load(sums, place)));
    }
  }

  loop::Value add_scaled(loop::Value dot, const Group& group, const Dim& record, int64_t g,
                         loop::Value sum) {
    const auto field = [&](int64_t which) { return left_.field(task_.writer, record, which); };
    const loop::Value scaled =
        b_.compute(Op::Mul, {b_.convert(Op::Cast, dot, DType::F32), group.scale});
    if (group.offset)
      sum = b_.compute(Op::MulAdd,
                       {*group.offset, field(RoundedRows::Sum + (groups() == 1 ? 0 : 1 + g)), sum});
    return b_.compute(Op::MulAdd, {scaled, field(RoundedRows::Step), sum});
  }

  // In a block, and in a group.
  int64_t groups() const { return kBlockValues / packing_.group(); }
  int64_t quads() const { return kBlockQuads / groups(); }

  loop::Value greatest() {
    const int64_t byte = packing_.table.empty() ? (1 << packing_.bits) - 1 : UINT8_MAX;
    return b_.literal(DType::I32, is_signed_ ? -1 : byte);
  }

  // What the bytes that are multiplied exceed the levels by.
  int64_t bias() const {
    if (!packing_.table.empty()) return is_signed_ ? 0 : 128;
    return is_signed_ ? -128 : 0;
  }

  Group unpack(const Dim& block, const Dim& column, int64_t g) {
    const sdk::PackedReader::Place at{task_.panel, column, block};
    const auto [scale, zero, minimum] = task_.weights.parameters(at, g * packing_.group());
    Group group{.scale = scale, .offset = minimum};
    if (b_.literal_of(zero) != Scalar(static_cast<double>(-bias()))) {
      const loop::Value below = b_.compute(Op::Sub, {b_.literal(DType::F32, -bias()), zero});
      group.offset = minimum ? b_.compute(Op::MulAdd, {below, scale, *minimum})
                             : b_.compute(Op::Mul, {below, scale});
    }
    for (int64_t i = 0; i < quads(); ++i)
      group.quads.push_back(bytes_of(task_.weights.quad(at, (g * quads()) + i)));
    return group;
  }

  loop::Value bytes_of(loop::Value codes) {
    if (packing_.table.empty())
      return is_signed_ ? b_.compute(Op::Xor, {codes, b_.literal(DType::U32, int64_t{0x80808080})})
                        : codes;
    Values operands = task_.weights.table_words(bias());
    operands.push_back(codes);
    return b_.intrinsic(std::string(kLookUpBytes), {DType::U32}, operands)[0];
  }

  const PanelTask& task_;
  loop::Builder& b_;
  const sdk::Packing& packing_;
  const RoundedRows& left_;
  // Only VNNI multiplies all of an unsigned byte's range.
  bool is_signed_;
  // The register tile.
  int64_t vectors_;
  int64_t rows_;
  // An unpacked group: [quad, column], and its scales and then its offsets.
  loop::BufferId bytes_ = 0;
  loop::BufferId parameters_ = 0;
};

}  // namespace

void write_packed_integer_product(const Job& job) {
  const RoundedRows left(job, sdk::packed_parts(job.subject())[0].packing.blocks());
  const auto product = [&](const PanelTask& task) {
    return RoundedProduct(task, left, job.machine);
  };
  multiply_panels(
      job, {[&](const PanelTask& task, const auto&... place) {
              return product(task).add_to_one_row(place...);
            },
            [&](const PanelTask& task, loop::BufferId sums) { product(task).add_to_rows(sums); },
            kInt8Activations});
}

}  // namespace tenon::cpu

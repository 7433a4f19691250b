// Matmuls and convolutions as matrix products.
#include "tenon/ir/ops.h"
#include "tenon/sdk/cpu/gemm.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/cpu/transposition.h"
#include "tenon/sdk/indices.h"
#include "tenon/support/labels.h"

namespace tenon::cpu {
namespace {

using loop::Predicate;
using sdk::extended;
using sdk::KernelWriter;
using sdk::leading;

GemmShape matmul_shape(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  const sdk::Words words = sdk::words_of(graph, node);
  return {node.type.dtype,
          leading(shape, 2),
          second_last(shape),
          shape.back(),
          {floor_div(graph[node.operands[0]].type.shape.back(), sdk::elements_per_word(words))},
          words};
}

bool is_plain_memory(const KernelWriter& writer, size_t operand) {
  const KernelWriter::Accesses accesses = accesses_along(writer, operand, -1);
  return accesses.contiguous && accesses.operations == 0;
}

// The operands last as long as the call.
using GemmUse = std::function<void(const GemmShape&, const GemmOperands&)>;

void describe_matmul(KernelWriter& writer, const GemmUse& use) {
  const GemmShape shape = matmul_shape(writer.graph(), writer.subject());
  const sdk::Factors factors(writer);
  GemmOperands operands{leading(writer.operand_type(0).shape, 2),
                        leading(writer.operand_type(1).shape, 2)};
  operands.left = [&](const Index& batch, const Dim& row, const Index& k) {
    const Index index = extended(batch, {row, k[0]});
    return factors.is_packed() ? factors.stored_left(index) : writer.read_operand(0, index);
  };
  operands.stage_left = !factors.is_packed() && !is_plain_memory(writer, 0);
  operands.right = [&](const Index& batch, const Index& k, const Dim& column, Predicate predicate) {
    return factors.right(extended(batch, {k[0], column}), predicate);
  };
  if (const std::optional<Tensor> weights = factors.weights()) {
    const int64_t columns = shape.columns.constant();
    operands.weights = {*weights, shape.depth[0].constant() * columns, columns};
  } else {
    operands.right_is_transposed = !factors.is_packed() && is_transposed(writer, 1, -2, -1);
  }
  operands.result = [&](const Index& batch, const Dim& row, const Dim& column, loop::Value sum,
                        Predicate predicate) {
    writer.write_result(extended(batch, {row, column}), sum, predicate);
  };
  use(shape, operands);
}

// Rows are output pixels, the depth is the window's taps and channels, and the batch is the groups.
// Patches are read in place: there is no im2col buffer.
void describe_conv(KernelWriter& writer, const GemmUse& use) {
  const Node& node = writer.subject();
  const Sliding sliding = sliding_of(writer.graph(), node);
  const int64_t groups = node.integer("groups");
  const Shape pixels = leading(node.type.shape, 1);
  const sdk::Factors factors(writer);
  const Shape taps = factors.in_units(leading(writer.operand_type(1).shape, 1));
  const int64_t filters = node.type.shape.back().constant();

  GemmShape shape{node.type.dtype, {groups}, element_count(pixels), filters / groups, taps};
  shape.words = factors.words();
  // A row of taps is one run in memory, which makes the inner loop long even with few channels.
  const bool merges_taps = groups == 1 && sliding.dilations.back() == 1;
  if (merges_taps) shape.depth = extended(leading(taps, 2), {second_last(taps) * taps.back()});
  const auto tap_of = [&](Index k) {
    // Past the first tap, the channel runs on into the next pixel.
    if (merges_taps) k.insert(k.end() - 1, 0);
    return k;
  };

  GemmOperands operands{shape.batch, shape.batch};
  operands.left = [&](const Index& group, const Dim& row, const Index& k) {
    const Index tap = tap_of(k);
    Index from = unflatten_index(row, pixels);
    for (size_t i = 0; i < sliding.sizes.size(); ++i) {
      from[i + 1] = from[i + 1] * sliding.strides[i] + tap[i] * sliding.dilations[i];
    }
    return factors.stored_left(extended(from, {group[0] * taps.back() + tap.back()}));
  };
  operands.right = [&](const Index& group, const Index& k, const Dim& column, Predicate predicate) {
    const Index tap = unflatten_index(flatten_index(k, shape.depth), taps);
    return factors.right(extended(tap, {group[0] * shape.columns + column}), predicate);
  };
  if (const std::optional<Tensor> weights = factors.weights()) {
    operands.weights = {*weights, filters / groups, filters};
  }
  operands.result = [&](const Index& group, const Dim& row, const Dim& column, loop::Value sum,
                        Predicate predicate) {
    writer.write_result(extended(unflatten_index(row, pixels), {group[0] * shape.columns + column}),
                        sum, predicate);
  };
  use(shape, operands);
}

void describe_product(KernelWriter& writer, const GemmUse& use) {
  (writer.subject().op == Op::Conv ? describe_conv : describe_matmul)(writer, use);
}

}  // namespace

bool matmul_reads_left_once(const Graph& graph, const Node& node, const Machine& machine,
                            sdk::Tuning& tuning) {
  const GemmShape shape = matmul_shape(graph, node);
  const GemmTiling tiling = tuned_tiling(graph, node, shape, machine, tuning);
  return tiling.pack_left ||
         provably_at_most(shape.columns, tiling.block_panels * tiling.panel_columns());
}

void write_product(const Job& job) {
  KernelWriter writer = job.writer();
  describe_product(writer, [&](const GemmShape& shape, const GemmOperands& operands) {
    write_gemm(writer, shape, job.tiling(shape), operands);
  });
  std::string& label = launch(std::move(writer)).label;
  const sdk::Words words = sdk::words_of(job.program.graph(), job.subject());
  if (words == sdk::Words::BFloats) label += kBFloat16Operands;
  if (words == sdk::Words::Halves) label += kFloat16Operands;
}

void write_product_band(const Job& job, const Band& band) {
  describe_product(band.writer, [&](GemmShape shape, const GemmOperands& whole) {
    shape.rows = band.count;
    GemmOperands operands = whole;
    operands.left = [&](const Index& batch, const Dim& row, const Index& k) {
      return whole.left(batch, band.first + row, k);
    };
    operands.result = [&](const Index& batch, const Dim& row, const auto&... rest) {
      whole.result(batch, band.first + row, rest...);
    };
    operands.is_within_task = true;
    GemmTiling tiling = choose_tiling(shape, job.machine);
    tiling.pack_left = tiling.prefetch_results = false;
    write_gemm(band.writer, shape, tiling, operands);
  });
}

}  // namespace tenon::cpu

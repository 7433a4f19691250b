// Matmuls and convolutions as matrix products.
#include "schedule/gemm.h"
#include "schedule/tasks.h"
#include "schedule/templates.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/indices.h"

namespace tenon::cpu {
namespace {

using loop::Predicate;
using sdk::extended;
using sdk::KernelWriter;
using sdk::leading;

GemmShape matmul_shape(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  return {node.type.dtype,
          leading(shape, 2),
          shape.end()[-2],
          shape.back(),
          {graph[node.operands[0]].type.shape.back()}};
}

bool is_plain_memory(const KernelWriter& writer, size_t operand) {
  Index index;
  Symbol last;
  for (const Dim& extent : writer.operand_type(operand).shape) {
    index.emplace_back(last = Symbol::fresh("i", {0, std::max<int64_t>(extent.bounds().max, 1)}));
  }
  const KernelWriter::Accesses accesses = writer.probe(last, [&](KernelWriter& trial) {
    loop::Builder& b = trial.builder();
    const loop::Value element = trial.read_operand(operand, index);
    b.store(b.allocate(loop::Scope::Register, element.dtype, 1), 0, element);
  });
  return accesses.contiguous && accesses.operations == 0;
}

std::optional<Tensor> constant_right_operand(const Job& job) {
  const Graph& graph = job.program.graph();
  NodeId right = job.subject().operands[1];
  // Widened weights are packed as they are.
  while (graph[right].op == Op::Reshape) right = graph[right].operands[0];
  if (graph[right].op == Op::Cast && sdk::widens(graph, graph[right])) {
    right = graph[right].operands[0];
  }
  if (!sdk::is_constant_view(graph, right)) return std::nullopt;
  return sdk::value_of_constant_view(graph, right);
}

}  // namespace

bool matmul_reads_left_once(const Graph& graph, const Node& node, const Machine& machine) {
  const GemmShape shape = matmul_shape(graph, node);
  const GemmTiling tiling = choose_tiling(shape, machine);
  return provably_at_most(shape.columns, tiling.block_panels * tiling.panel_columns());
}

void write_matmul(const Job& job) {
  KernelWriter writer = job.writer();
  const GemmShape shape = matmul_shape(writer.graph(), job.subject());
  const Shape left_batch = leading(writer.operand_type(0).shape, 2);
  const Shape right_batch = leading(writer.operand_type(1).shape, 2);

  GemmOperands operands;
  operands.left = [&](const Index& batch, const Dim& row, const Index& k) {
    return writer.read_operand(0, extended(broadcast_index(batch, left_batch), {row, k[0]}));
  };
  operands.stage_left = !is_plain_memory(writer, 0);
  operands.right = [&](const Index& batch, const Index& k, const Dim& column, Predicate predicate) {
    return writer.read_operand(1, extended(broadcast_index(batch, right_batch), {k[0], column}),
                               predicate);
  };
  if (const std::optional<Tensor> weights = constant_right_operand(job)) {
    const int64_t columns = shape.columns.constant();
    operands.weights = {*weights, right_batch, shape.depth[0].constant() * columns, columns};
  }
  operands.result = [&](const Index& batch, const Dim& row, const Dim& column, loop::Value sum,
                        Predicate predicate) {
    writer.write_result(extended(batch, {row, column}), sum, predicate);
  };
  write_gemm(writer, shape, choose_tiling(shape, job.machine), operands);
  launch(std::move(writer));
}

// Rows are output pixels, the depth is the window's taps and channels, and the batch is the groups.
// Patches are read in place: there is no im2col buffer.
void write_conv(const Job& job) {
  KernelWriter writer = job.writer();
  const Node& node = job.subject();
  const Sliding sliding = sliding_of(writer.graph(), node);
  const int64_t groups = node.integer("groups");
  const Shape pixels = leading(node.type.shape, 1);
  const Shape taps = leading(writer.operand_type(1).shape, 1);
  const int64_t filters = node.type.shape.back().constant();

  GemmShape shape{node.type.dtype, {groups}, element_count(pixels), filters / groups, taps};
  // A row of taps is one run in memory, which makes the inner loop long even with few channels.
  const bool merges_taps = groups == 1 && sliding.dilations.back() == 1;
  if (merges_taps) shape.depth = extended(leading(taps, 2), {taps.end()[-2] * taps.back()});
  const auto tap_of = [&](Index k) {
    // Past the first tap, the channel runs on into the next pixel.
    if (merges_taps) k.insert(k.end() - 1, 0);
    return k;
  };

  GemmOperands operands;
  operands.left = [&](const Index& group, const Dim& row, const Index& k) {
    const Index tap = tap_of(k);
    Index from = unflatten_index(row, pixels);
    for (size_t i = 0; i < sliding.sizes.size(); ++i) {
      from[i + 1] = from[i + 1] * sliding.strides[i] + tap[i] * sliding.dilations[i];
    }
    return writer.read_stored_operand(
        0, flatten_index(extended(from, {group[0] * taps.back() + tap.back()}),
                         writer.operand_type(0).shape));
  };
  operands.right = [&](const Index& group, const Index& k, const Dim& column, Predicate predicate) {
    const Index tap = unflatten_index(flatten_index(k, shape.depth), taps);
    return writer.read_operand(1, extended(tap, {group[0] * shape.columns + column}), predicate);
  };
  if (const std::optional<Tensor> weights = constant_right_operand(job)) {
    operands.weights = {*weights, {groups}, filters / groups, filters};
  }
  operands.result = [&](const Index& group, const Dim& row, const Dim& column, loop::Value sum,
                        Predicate predicate) {
    writer.write_result(extended(unflatten_index(row, pixels), {group[0] * shape.columns + column}),
                        sum, predicate);
  };
  write_gemm(writer, shape, choose_tiling(shape, job.machine), operands);
  launch(std::move(writer));
}

}  // namespace tenon::cpu

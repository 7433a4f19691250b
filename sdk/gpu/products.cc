// Matmuls and convolutions as matrix products.
#include "tenon/ir/ops.h"
#include "tenon/sdk/gpu/product.h"
#include "tenon/sdk/gpu/templates.h"

namespace tenon::sdk::gpu {
namespace {

using loop::Predicate;

void write_chosen(const Job& job, const Product& product) {
  std::visit([&](const auto& tiling) { write_product(job, product, tiling); },
             job.tilings.gemm(job.graph(), job.subject(), product.shape));
}

}  // namespace

GemmShape matmul_shape(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  return {node.type.dtype,
          leading(shape, 2),
          second_last(shape),
          shape.back(),
          graph[node.operands[0]].type.shape.back(),
          factors_of(graph, node, 2)};
}

void write_matmul(const Job& job) {
  write_chosen(job, {
                        .shape = matmul_shape(job.graph(), job.subject()),
                        .left = [&](const Index& batch) { return rows_of(job, 0, batch); },
                        .right = [&](const Index& batch) { return columns_of(job, 1, batch); },
                    });
}

// Rows are output pixels, the depth is the window's taps and channels, and the batch is the groups.
// Patches are read in place: there is no im2col buffer, and no padded copy.
void write_conv(const Job& job) {
  const Node& node = job.subject();
  const Sliding sliding = sliding_of(job.graph(), node);
  const int64_t groups = node.integer("groups");
  const Shape pixels = leading(node.type.shape, 1);
  const Shape taps = leading(job.operand_shape(1), 1);
  const Dim filters = floor_div(node.type.shape.back(), groups);

  Product product{{node.type.dtype,
                   {groups},
                   element_count(pixels),
                   filters,
                   element_count(taps),
                   factors_of(job.graph(), node, 2)}};
  const GemmShape& shape = product.shape;
  product.left = [&](const Index& group) {
    const auto read = [&, group](KernelWriter& writer, const Dim& row, const Dim& k,
                                 Predicate predicate) {
      const Index tap = unflatten_index(k, taps);
      const Index result =
          extended(unflatten_index(row, pixels), {group[0] * taps.back() + tap.back()});
      return read_tap(writer, sliding, result, tap, 0.0, predicate);
    };
    return Matrix{shape.rows, shape.depth, true, read};
  };
  product.right = [&](const Index& group) {
    const auto read = [&, group](KernelWriter& writer, const Dim& column, const Dim& k,
                                 Predicate predicate) {
      return writer.read_operand(
          1, extended(unflatten_index(k, taps), {group[0] * filters + column}), predicate);
    };
    return Matrix{shape.columns, shape.depth, false, read};
  };
  product.to_result = [&](const Index& at) {
    return extended(unflatten_index(at[1], pixels), {at[0] * filters + at[2]});
  };
  product.from_result = [&](const Index& index) {
    const Index filter = unflatten_index(index.back(), Shape{groups, filters});
    return Index{filter[0], flatten_index(leading(index, 1), pixels), filter[1]};
  };
  write_chosen(job, product);
}

}  // namespace tenon::sdk::gpu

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

// Reads the operands of a product whose elements share words. The weights are packed here.
class PackedOperands {
 public:
  explicit PackedOperands(const Job& job) {
    KernelWriter writer = job.writer();
    const Factors factors(writer);
    if (!factors.is_packed()) return;
    weights_ = job.program.add_constant(factors.weights().value());
    shape_ =
        extended(factors.in_units(leading(job.operand_shape(1), 1)), {job.operand_shape(1).back()});
  }

  explicit operator bool() const { return weights_.has_value(); }
  // Of the weights, in words.
  const Shape& shape() const { return shape_; }
  loop::Value weight(KernelWriter& writer, const Index& index, Predicate predicate) const {
    return writer.builder().load(writer.input(weights_.value()), flatten_index(index, shape_),
                                 predicate);
  }

 private:
  std::optional<Storage> weights_;
  Shape shape_;
};

void write_packed_matmul(const Job& job, const PackedOperands& packed) {
  Product product{matmul_shape(job.graph(), job.subject())};
  const GemmShape& shape = product.shape;
  product.left = [&](const Index& batch) {
    const Index own = broadcast_index(batch, leading(job.operand_shape(0), 2));
    return Matrix{shape.rows, shape.depth, true,
                  [own](KernelWriter& writer, const Dim& row, const Dim& k, Predicate predicate) {
                    return Factors(writer).stored_left(extended(own, {row, k}), predicate);
                  }};
  };
  product.right = [&](const Index& batch) {
    const Index own = broadcast_index(batch, leading(packed.shape(), 2));
    return Matrix{
        shape.columns, shape.depth, false,
        [&, own](KernelWriter& writer, const Dim& column, const Dim& k, Predicate predicate) {
          return packed.weight(writer, extended(own, {k, column}), predicate);
        }};
  };
  write_chosen(job, product);
}

}  // namespace

GemmShape matmul_shape(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  const Words words = words_of(graph, node);
  return {node.type.dtype,
          leading(shape, 2),
          second_last(shape),
          shape.back(),
          floor_div(graph[node.operands[0]].type.shape.back(), elements_per_word(words)),
          factors_of(graph, node, 2),
          words};
}

void write_matmul(const Job& job) {
  if (const PackedOperands packed{job}) return write_packed_matmul(job, packed);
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
  const PackedOperands packed(job);
  const Shape taps = leading(packed ? packed.shape() : job.operand_shape(1), 1);
  const Dim filters = floor_div(node.type.shape.back(), groups);

  Product product{{node.type.dtype,
                   {groups},
                   element_count(pixels),
                   filters,
                   element_count(taps),
                   factors_of(job.graph(), node, 2),
                   words_of(job.graph(), node)}};
  const GemmShape& shape = product.shape;
  product.left = [&](const Index& group) {
    const auto read = [&, group](KernelWriter& writer, const Dim& row, const Dim& k,
                                 Predicate predicate) {
      const Index tap = unflatten_index(k, taps);
      const Index result =
          extended(unflatten_index(row, pixels), {group[0] * taps.back() + tap.back()});
      if (!packed) return read_tap(writer, sliding, result, tap, 0.0, predicate);
      // Its image is padded already.
      Index from = result;
      for (size_t i = 0; i < sliding.sizes.size(); ++i)
        from[i + 1] = from[i + 1] * sliding.strides[i] + tap[i] * sliding.dilations[i];
      return Factors(writer).stored_left(from, predicate);
    };
    return Matrix{shape.rows, shape.depth, true, read};
  };
  product.right = [&](const Index& group) {
    const auto read = [&, group](KernelWriter& writer, const Dim& column, const Dim& k,
                                 Predicate predicate) {
      const Index at = extended(unflatten_index(k, taps), {group[0] * filters + column});
      return packed ? packed.weight(writer, at, predicate) : writer.read_operand(1, at, predicate);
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

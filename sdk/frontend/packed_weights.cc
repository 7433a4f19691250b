#include "tenon/sdk/frontend/packed_weights.h"

#include <bit>

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

// The tensors may have any number of panels, of any number of rows. The result is [panels, depth,
// rows].
Value decode_panels(const sdk::Packing& packing, const std::vector<Value>& tensors) {
  if (packing.bits == 0) return widen(tensors[0]);
  Graph& graph = tensors[0].graph();
  const Shape shape{tensors[0].shape().front(), packing.depth, tensors[0].shape().back()};
  std::vector<Value> planes;
  for (const sdk::BitPlane& plane : packing.planes()) {
    const Value words = unsqueeze(slice_axis(tensors[0], 2, plane.first, plane.bits), {3, 4});
    const Value shifts =
        positions(graph, DType::U32, 8 / plane.bits, 0, 3) * static_cast<double>(plane.bits) +
        positions(graph, DType::U32, 4, 0, 2) * 8.0;
    const Value bits = low_bits(operation(Op::ShiftRight, {words, shifts}), plane.bits);
    planes.push_back(reshape(shift_left(bits, plane.first), shape));
  }
  const Value codes = bitcast(fold(Op::Or, planes), DType::I32);
  Value levels = packing.table.empty()
                     ? cast(codes, DType::F32)
                     : gather(graph.add_constant(vector_of(DType::F32, packing.table)), codes, 0);

  const auto spread = [&](size_t tensor, int64_t kind) {
    const Value each = row_at(tensors[tensor], 2, kind);
    return cast(repeat_elements(each, 1, packing.depth / each.shape()[1].constant()), DType::F32);
  };
  const bool has_zero_points = packing.offset == sdk::Packing::Offset::ZeroPoint;
  const auto scaled = [&](int64_t kind) {
    return packing.factor_span == 0 || has_zero_points ? spread(1, kind)
                                                       : spread(1, kind) * spread(2, kind);
  };
  levels = levels + static_cast<double>(-packing.zero);
  if (has_zero_points) levels = levels - spread(2, 0);
  return packing.offset == sdk::Packing::Offset::Minimum ? levels * scaled(0) + scaled(1)
                                                         : levels * scaled(0);
}

std::vector<Value> add_inputs_like(Graph& body, const std::vector<Value>& operands) {
  std::vector<Value> inputs;
  for (const Value operand : operands)
    inputs.push_back(body.add_input(fmt::format("w{}", inputs.size()), operand.type()));
  return inputs;
}

// [depth, rows], as an encoding.
Value decoded_matrix(const sdk::Packing& packing, const std::vector<Value>& tensors) {
  Composite encoding{.name = "tenon.decode.packed", .attributes = packing.attributes()};
  const Value panels = decode_panels(packing, add_inputs_like(encoding.body, tensors));
  const Value padded = flatten_from(transpose(panels, {1, 0, 2}), 1);
  encoding.body.add_output("values", slice_axis(padded, 1, 0, packing.rows).id());
  return add_composite(tensors[0].graph(), std::move(encoding), tensors)[0];
}

}  // namespace

PackedWeights::PackedWeights(Graph& graph, const PackedMatrix& matrix) : packing_(matrix.packing) {
  for (const Tensor& tensor : matrix.tensors) tensors_.push_back(graph.add_constant(tensor));
}

PackedWeights::PackedWeights(Value product)
    : packing_(sdk::Packing::of(*product.node().composite)) {
  for (size_t i = 1; i < product.node().operands.size(); ++i)
    tensors_.push_back(product.operand(i));
}

Value PackedWeights::decoded() const { return decoded_matrix(packing_, tensors_); }

Value PackedWeights::multiply(Value x, bool allows_int8) const {
  require_same_size(require_rank(x, 1).shape().back(), packing_.depth,
                    "the input does not fit the weights");
  Composite product{.name = std::string(sdk::kPackedMatMul), .attributes = packing_.attributes()};
  product.attributes["int8"] = Tensor::scalar(DType::I64, int64_t{allows_int8 ? 1 : 0});
  const Value left = product.body.add_input("x", x.type());
  const Value right = decoded_matrix(packing_, add_inputs_like(product.body, tensors_));
  const Shape outer = dims_between(x, 0, x.rank() - 1);
  const Value result = matmul(reshape(left, {element_count(outer), packing_.depth}), right);
  product.body.add_output("y", reshape(result, outer + Shape{packing_.rows}).id());
  std::vector<Value> operands{x};
  operands.insert(operands.end(), tensors_.begin(), tensors_.end());
  return add_composite(x.graph(), std::move(product), operands)[0];
}

Value PackedWeights::gather_rows(Value indices) const {
  Graph& graph = indices.graph();
  const Dim count = element_count(indices.shape());
  // This gather resolves negative indices, and checks them.
  const Value rows =
      gather(positions(graph, DType::I64, packing_.rows), reshape(indices, {count, 1}), 0);
  const Value within = low_bits(rows, std::countr_zero<uint64_t>(sdk::kPanelRows));
  std::vector<Value> own;
  for (const Value tensor : tensors_) {
    const Shape inner = dims_between(tensor, 1, tensor.rank() - 1);
    const Dim length = element_count(inner);
    const Value places =
        (rows - within) * dim_like(rows, length) + within +
        positions(graph, DType::I64, length) * static_cast<double>(sdk::kPanelRows);
    own.push_back(
        reshape(gather(flatten_from(tensor, 0), places, 0), Shape{count} + inner + Shape{1}));
  }
  return reshape(decode_panels(packing_, own), indices.shape() + Shape{packing_.depth});
}

}  // namespace tenon::frontend

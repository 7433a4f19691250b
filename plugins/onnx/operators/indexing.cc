// Operators that pick, replace or mask elements by their indices.
#include <numeric>

#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/indexing.h"

namespace tenon::onnx {
namespace {

// The most entries for which a scatter to known places becomes a table.
constexpr int64_t kMaxScatterEntries = int64_t{1} << 20;

Results import_gather(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int64_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Dim size = x.shape()[axis];
  if (const auto known = indices.rank() == 0 ? call.known().find_elements(indices) : std::nullopt) {
    // A slice needs no check when it runs.
    const Dim index = from_start(known->front(), size);
    if (provably_at_most(0, index) && provably_less(index, size)) return row_at(x, axis, index);
  }
  return gather(x, indices, axis);
}

Results import_gather_elements(Call& call) {
  const Value x = call.input(0);
  return gather_elements_within(x, call.input(1), resolve_axis(call.integer("axis", 0), x.rank()));
}

// The row-major positions, within the leading axes of `shape`, that the last axis of `indices`
// names. The first `batch_rank` axes of the two run in step.
Value flat_positions(Value indices, const Shape& shape, int64_t batch_rank) {
  Graph& graph = indices.graph();
  const int64_t last = indices.rank() - 1;

  Value flat = align_to_axis(numbered(graph, dims_between(indices, 0, batch_rank)), 0, last);
  for (int64_t axis = batch_rank; axis < std::ssize(shape); ++axis) {
    const Value index = squeeze(slice_axis(indices, last, axis - batch_rank, 1), {last});
    flat = flat * dim_like(flat, shape[axis]) + checked_indices(index, shape[axis]);
  }
  return flat;
}

// How many leading axes of `x` the batch and the indices cover.
int64_t indexed_rank(Value x, Value indices, int64_t batch_rank) {
  const int64_t depth = require_rank(indices, 1).shape().back().constant();
  if (batch_rank < 0 || batch_rank >= indices.rank() || depth < 1 ||
      depth > x.rank() - batch_rank) {
    fail("the indices {} do not fit the data {}", to_string(indices.type()), to_string(x.type()));
  }
  require_same_shape(dims_between(x, 0, batch_rank), dims_between(indices, 0, batch_rank),
                     "the indices' batch");
  return batch_rank + depth;
}

Results import_gather_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int64_t batch_rank = call.integer("batch_dims", 0);
  const int64_t rank = indexed_rank(x, indices, batch_rank);
  return gather(merge_leading_axes(x, rank),
                flat_positions(indices, dims_between(x, 0, rank), batch_rank), 0);
}

Op scatter_operation(Call& call, DType dtype) {
  const std::string reduction = call.choice("reduction", {"none", "add", "mul", "min", "max"});
  if (reduction == "add") return dtype == DType::Bool ? Op::ScatterMax : Op::ScatterSum;
  if (reduction == "mul") return dtype == DType::Bool ? Op::ScatterMin : Op::ScatterProduct;
  if (reduction == "none") return Op::Scatter;
  return reduction == "min" ? Op::ScatterMin : Op::ScatterMax;
}

// With the targets known, replacing entries is a gather from the old and the new ones joined.
Value replace_known_entries(Value x, const Tensor& targets, Value updates) {
  const int64_t count = x.shape()[0].constant();
  const Tensor sources = Tensor::make(DType::I64, {count}, [&](void* memory) {
    const std::span source(static_cast<int64_t*>(memory), count);
    std::iota(source.begin(), source.end(), 0);
    for (int64_t i = 0; i < targets.size(); ++i) source[targets.elements<int64_t>()[i]] = count + i;
  });
  return gather(concat({x, updates}, 0), x.graph().add_constant(sources), 0);
}

// Updates the entries of `x`'s first axis that `targets` names, which are in range.
Value scatter_entries(Call& call, Value x, Value targets, Value updates) {
  const Shape entry = dims_between(x, 1, x.rank());
  require_same_shape(targets.shape() + entry, updates.shape(), "the updates");
  targets = flatten_from(targets, 0);
  updates = reshape(updates, targets.shape() + entry);
  const Op op = scatter_operation(call, x.dtype());
  if (op == Op::Scatter && x.shape()[0].is_constant() &&
      x.shape()[0].constant() <= kMaxScatterEntries) {
    if (const auto known = call.known().find_tensor(targets)) {
      return replace_known_entries(x, *known, updates);
    }
  }
  return scatter(op, x, align_to_axis(targets, 0, x.rank()), updates, 0);
}

Results import_scatter_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int64_t rank = indexed_rank(x, indices, 0);
  const Value targets = flat_positions(indices, dims_between(x, 0, rank), 0);
  return reshape(scatter_entries(call, merge_leading_axes(x, rank), targets, call.input(2)),
                 x.shape());
}

Results import_scatter_elements(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int64_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  // The indices may cover only a corner of the data.
  const Value targets = gather_elements_within(numbered(call.graph(), x.shape()), indices, axis);
  Shape covered = indices.shape();
  covered[axis] = x.shape()[axis];
  if (covered != x.shape() || call.input(2).shape() != indices.shape()) {
    return reshape(scatter_entries(call, flatten_from(x, 0), targets, call.input(2)), x.shape());
  }
  // Exporters expand one index over a whole row, which is best placed at once.
  const bool is_expanded = indices.op() == Op::Broadcast && indices.operand(0).rank() == x.rank() &&
                           indices.operand(0).shape()[axis] == indices.shape()[axis];
  return scatter(scatter_operation(call, x.dtype()), x, is_expanded ? indices.operand(0) : indices,
                 call.input(2), axis);
}

Results import_tensor_scatter(Call& call) {
  const Value cache = call.input(0);
  const Value updates = call.input(1);
  const int64_t rank = cache.rank();
  const int64_t axis = resolve_axis(call.integer("axis", -2), rank);
  if (axis == 0) fail("the axis must not be that of the batch");
  require_count("the update's shape", updates.rank(), rank);
  const Value starts = call.has_input(2) ? align_to_axis(call.input(2), 0, rank)
                                         : reshape(dim_value(call.graph(), 0), Shape(rank, 1));
  const bool wraps = call.choice("mode", {"linear", "circular"}) == "circular";
  if (provably_at_most(updates.shape()[axis], cache.shape()[axis]))
    return update_slice(cache, starts, updates, axis, wraps);
  // Two updates may then meet, and the later must win.
  Value targets = starts + positions(call.graph(), DType::I64, updates.shape()[axis], axis, rank);
  if (wraps) targets = operation(Op::Rem, {targets, dim_like(targets, cache.shape()[axis])});
  return scatter(Op::Scatter, cache, targets, updates, axis);
}

Results import_one_hot(Call& call) {
  Value indices = cast(call.input(0), DType::I64);
  const Dim depth = call.input_dim(1);
  const Value values = reshape(call.input(2), {2});
  const int64_t rank = indices.rank() + 1;
  const int64_t axis = resolve_axis(call.integer("axis", -1), rank);
  if (call.opset() >= 11)
    indices = select(is_negative(indices), indices + dim_like(indices, depth), indices);
  const Value hit =
      equal(unsqueeze(indices, {axis}), positions(call.graph(), DType::I64, depth, axis, rank));
  return select(hit, slice_axis(values, 0, 1, 1), slice_axis(values, 0, 0, 1));
}

Results import_trilu(Call& call) {
  const Value x = require_rank(call.input(0), 2);
  const Value diagonal = diagonal_offsets(call.graph(), x.shape());
  const Value k = call.has_input(1) ? call.scalar_input(1) : zero_like(diagonal);
  return select(call.flag("upper", true) ? less_equal(k, diagonal) : less_equal(diagonal, k), x,
                zero_like(x));
}

Results import_reverse_sequence(Call& call) {
  const Value x = call.input(0);
  const Ints axes =
      resolve_axes({call.integer("batch_axis", 1), call.integer("time_axis", 0)}, x.rank());
  const Value length = align_to_axis(call.input(1), axes[0], x.rank());
  const Value time = positions(call.graph(), DType::I64, x.shape()[axes[1]], axes[1], x.rank());
  const Value source = select(less(time, length), length - time + -1.0, time);
  return gather_elements(x, broadcast(source, x.shape()), axes[1]);
}

constexpr Operator kIndexingOperators[] = {
    {"Gather", import_gather},
    {"GatherElements", import_gather_elements},
    {"GatherND", import_gather_nd},
    {"OneHot", import_one_hot},
    {"ReverseSequence", import_reverse_sequence},
    {"Scatter", import_scatter_elements},
    {"ScatterElements", import_scatter_elements},
    {"ScatterND", import_scatter_nd},
    {"TensorScatter", import_tensor_scatter},
    {"Trilu", import_trilu},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace tenon::onnx

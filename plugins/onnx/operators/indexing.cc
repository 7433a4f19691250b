// Operators that pick, replace or mask elements by their indices.
#include <numeric>

#include "operators/helpers.h"

namespace tenon::onnx {
namespace {

// A scatter makes a table with one index for each.
constexpr int64_t kMaxScatterEntries = int64_t{1} << 25;

Results import_gather(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int64_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Dim size = x.shape()[axis];
  if (const auto known = indices.rank() == 0 ? call.known().find_elements(indices) : std::nullopt) {
    // A slice needs no check when it runs.
    const Dim index = from_start(known->front(), size);
    if (provably_at_most(0, index) && provably_less(index, size)) {
      return squeeze(slice_axis(x, axis, index, 1), {axis});
    }
  }
  return gather(x, indices, axis);
}

Results import_gather_elements(Call& call) {
  const Value x = call.input(0);
  return gather_elements(x, call.input(1), resolve_axis(call.integer("axis", 0), x.rank()));
}

// The row-major position of each element of a tensor of `shape`.
Value numbered(Graph& graph, const Shape& shape) {
  return reshape(positions(graph, DType::I64, element_count(shape)), shape);
}

// The row-major positions, within the leading axes of `shape`, that the last axis of `indices`
// names. The first `batch_rank` axes of the two run in step.
Value flat_positions(Value indices, const Shape& shape, int64_t batch_rank) {
  Graph& graph = indices.graph();
  const int64_t last = indices.rank() - 1;

  Value flat = align_to_axis(numbered(graph, dims_between(indices, 0, batch_rank)), 0, last);
  for (int64_t axis = batch_rank; axis < std::ssize(shape); ++axis) {
    const Value index = squeeze(slice_axis(indices, last, axis - batch_rank, 1), {last});
    // This gather resolves negative indices, and checks each against its own axis.
    flat = flat * dim_like(flat, shape[axis]) +
           gather(positions(graph, DType::I64, shape[axis]), index, 0);
  }
  return flat;
}

// How many leading axes of `x` the batch and the indices cover.
int64_t indexed_rank(Value x, Value indices, int64_t batch_rank) {
  const int64_t depth = require_rank(indices, 1).shape().back().constant();
  if (batch_rank < 0 || batch_rank >= indices.rank() || depth < 1 ||
      depth > x.rank() - batch_rank ||
      dims_between(x, 0, batch_rank) != dims_between(indices, 0, batch_rank)) {
    fail("the indices {} do not fit the data {}", to_string(indices.type()), to_string(x.type()));
  }
  return batch_rank + depth;
}

Value merge_leading_axes(Value x, int64_t count) {
  return reshape(
      x, Shape{element_count(dims_between(x, 0, count))} + dims_between(x, count, x.rank()));
}

Results import_gather_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int64_t batch_rank = call.integer("batch_dims", 0);
  const int64_t rank = indexed_rank(x, indices, batch_rank);
  return gather(merge_leading_axes(x, rank),
                flat_positions(indices, dims_between(x, 0, rank), batch_rank), 0);
}

// Replaces the entries of `x`'s first axis that `targets` names by those of `updates`. With the
// targets known, that is a gather from the two joined.
Value scatter(Call& call, Value x, Value targets, Value updates) {
  const std::optional<Tensor> known = call.known().find_tensor(targets);
  if (!known) {
    fail("it is supported only where the indices are constants and the data's shape is fixed");
  }
  call.choice("reduction", {"none"});
  const int64_t count = x.shape()[0].constant();
  if (count > kMaxScatterEntries)
    fail("it is not supported on over {} entries", kMaxScatterEntries);
  const Tensor sources = Tensor::make(DType::I64, {count}, [&](void* memory) {
    const std::span source(static_cast<int64_t*>(memory), count);
    std::iota(source.begin(), source.end(), 0);
    for (int64_t i = 0; i < known->size(); ++i) source[known->elements<int64_t>()[i]] = count + i;
  });
  updates = reshape(updates, Shape{known->size()} + dims_between(x, 1, x.rank()));
  return gather(concat({x, updates}, 0), call.graph().add_constant(sources), 0);
}

Results import_scatter_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int64_t rank = indexed_rank(x, indices, 0);
  const Value targets = flat_positions(indices, dims_between(x, 0, rank), 0);
  return reshape(scatter(call, merge_leading_axes(x, rank), targets, call.input(2)), x.shape());
}

Results import_scatter_elements(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Value targets = gather_elements(numbered(call.graph(), x.shape()), call.input(1), axis);
  return reshape(scatter(call, flatten_from(x, 0), targets, call.input(2)), x.shape());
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
    {"Trilu", import_trilu},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace tenon::onnx

// Reading and writing elements at indices that tensors give.
#include "tenon/sdk/frontend/indexing.h"

#include <algorithm>

#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::torch {
namespace {

// Most operators refuse negative indices, which the IR counts from the end.
Value natural_indices(Call& call, Key key, const Dim& size) {
  const Value indices = call.tensor(key);
  const Value wide = cast(indices, DType::I64);
  return is_unsigned(indices.dtype())
             ? wide
             : select(is_negative(wide), wide - dim_like(wide, size), wide);
}

std::vector<Value> true_coordinates(Call& call, Value flags) {
  return coordinates_of(
      true_positions(call.known(), call.node().name, flatten_from(cast(flags, DType::Bool), 0)),
      flags.shape());
}

// NumPy's indexing by tensors, as one gather from a view.
struct Indexed {
  // With the indexed axes merged into `axis`.
  Value view;
  int64_t axis = 0;
  Value indices;

  Shape result_shape() const {
    return dims_between(view, 0, axis) + indices.shape() +
           dims_between(view, axis + 1, view.rank());
  }
};

Indexed indexed(Call& call, Value x) {
  Ints axes;
  std::vector<Value> coordinates;
  int64_t next = 0;
  for (const std::optional<Value>& index : call.optional_tensors(1)) {
    if (!index) {
      ++next;
      continue;
    }
    const bool is_mask = index->dtype() == DType::Bool || index->dtype() == DType::U8;
    if (is_mask && index->rank() == 0) fail("a mask must have an axis");
    for (const Value each : is_mask ? true_coordinates(call, *index) : std::vector{*index}) {
      axes.push_back(resolve_axis(next++, x.rank()));
      coordinates.push_back(cast(each, DType::I64));
    }
  }
  if (axes.empty()) fail("it needs at least one index");
  if (axes.size() == 1) return {x, axes[0], coordinates[0]};
  Value position = checked_indices(coordinates[0], x.shape().at(axes[0]));
  for (size_t i = 1; i < axes.size(); ++i) {
    const Dim size = x.shape().at(axes[i]);
    position = position * dim_like(position, size) + checked_indices(coordinates[i], size);
  }
  const int64_t count = std::ssize(axes);
  const int64_t first = axes.back() - axes[0] < count ? axes[0] : 0;
  Ints order = identity_permutation(x.rank());
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) != 0; });
  order.insert(order.begin() + first, axes.begin(), axes.end());
  x = transpose(x, order);
  const Shape merged = dims_between(x, 0, first) +
                       Shape{element_count(dims_between(x, first, first + count))} +
                       dims_between(x, first + count, x.rank());
  return {reshape(x, merged), first, position};
}

// With an axis of updates for all the indices.
Value scatter_rows(Op op, Value x, Value indices, Value updates, int64_t axis) {
  Shape shape = x.shape();
  shape[axis] = element_count(indices.shape());
  return scatter(op, x, laid_along(indices, axis, x.rank()), reshaped(updates, shape), axis);
}

Value without_leading_ones(Value x, size_t rank) {
  while (x.shape().size() > rank && x.shape().at(0) == 1) x = squeeze(x, {0});
  return x;
}

Value put_by_indices(Call& call) {
  const Value x = call.tensor(0);
  const Value values = call.operand(2, x.dtype());
  const bool adds = call.flag("accumulate");
  const std::vector<std::optional<Value>> indices = call.optional_tensors(1);
  const auto is_given = [](const std::optional<Value>& index) { return index.has_value(); };
  const auto first = std::ranges::find_if(indices, is_given);
  // One value under one mask needs no count of the mask's elements.
  if (std::ranges::count_if(indices, is_given) == 1 && (*first)->dtype() == DType::Bool &&
      element_count(values.shape()) == 1 && !adds)
    return select(align_to_axis(**first, first - indices.begin(), x.rank()), reshape(values, {}),
                  x);
  const Indexed place = indexed(call, x);
  const Shape shape = place.result_shape();
  const Value updates = broadcast(without_leading_ones(values, shape.size()), shape);
  const Op op = !adds ? Op::Scatter : x.dtype() == DType::Bool ? Op::ScatterMax : Op::ScatterSum;
  return written_back(x, place.view,
                      scatter_rows(op, place.view, place.indices, updates, place.axis));
}

// `put` scatters updates onto a tensor. Without "include_self", an element that gets any is left
// out.
Value combine_scattered(Call& call, const std::string& method, Value x, Value updates,
                        const std::function<Value(Op, Value, Value)>& put) {
  if (method.empty()) return put(Op::Scatter, x, updates);
  if (x.dtype() == DType::Bool) x = cast(x, DType::I32);
  x = widen(x);
  updates = cast(updates, x.dtype());
  const Op op = method == "amax"                           ? Op::ScatterMax
                : method == "amin"                         ? Op::ScatterMin
                : method == "prod" || method == "multiply" ? Op::ScatterProduct
                                                           : Op::ScatterSum;
  const Scalar neutral = op == Op::ScatterMax   ? lowest(x.dtype())
                         : op == Op::ScatterMin ? highest(x.dtype())
                                                : int64_t{op == Op::ScatterProduct ? 1 : 0};
  const bool includes_self = call.flag("include_self", true);
  const auto all = [&](Scalar number) {
    return broadcast(scalar_like(x, number), updates.shape());
  };
  const Value combined = put(op, includes_self ? x : put(Op::Scatter, x, all(neutral)), updates);
  if (method != "mean") return combined;
  const Value counts = maximum(
      put(Op::ScatterSum, broadcast(scalar_like(x, int64_t{includes_self}), x.shape()), all(1.0)),
      one_like(x));
  return is_float(x.dtype()) ? combined / counts
                             : (combined - floored_remainder(combined, counts)) / counts;
}

// The indices may be smaller than the tensor along the other axes, and than the updates along all.
Value scatter_elements(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const int64_t axis = call.axis(1, x);
  const Value indices = with_an_axis(natural_indices(call, 2, x.shape().at(axis)));
  const std::string method = call.mentions("scatter_add") ? "sum" : call.text("reduce");
  Value updates = call.operand(3, x.dtype());
  call.ignore({"include_self"});
  if (element_count(indices.shape()) == 0) return x;
  const auto corner = [](Value whole, const Shape& shape) {
    return slice(whole, Shape(whole.rank()), shape, Ints(whole.rank(), 1));
  };
  updates =
      updates.rank() == 0 ? broadcast(updates, indices.shape()) : corner(updates, indices.shape());
  Shape reached = indices.shape();
  reached.at(axis) = x.shape().at(axis);
  const Value part = corner(x, reached);
  const auto put = [&](Op op, Value onto, Value parts) {
    return scatter(op, onto, indices, parts, axis);
  };
  return written_back(x, part, combine_scattered(call, method, part, updates, put));
}

Value scatter_slices(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const int64_t axis = call.axis(1, x);
  const bool fills = call.mentions("index_fill");
  const Value indices =
      flatten_from(fills ? call.tensor(2) : natural_indices(call, 2, x.shape().at(axis)), 0);
  Shape shape = x.shape();
  shape[axis] = indices.shape().at(0);
  Value updates = call.operand(3, x.dtype());
  if (call.has("alpha")) updates = updates * call.factor("alpha", updates, 1);
  const auto put = [&](Op op, Value onto, Value parts) {
    return scatter_rows(op, onto, indices, parts, axis);
  };
  return combine_scattered(call, call.mentions("index_add") ? "sum" : call.text("reduce"), x,
                           fills ? broadcast(updates, shape) : updates, put);
}

Value gather_along(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const int64_t axis = call.axis(1, x);
  const Value indices = with_an_axis(natural_indices(call, 2, x.shape().at(axis)));
  call.ignore({"sparse_grad"});
  if (element_count(indices.shape()) == 0) return broadcast(zero_like(x), indices.shape());
  return call.mentions("index_select") ? gather(x, indices, axis)
                                       : gather_elements_within(x, indices, axis);
}

Value take_along(Call& call) {
  const Value x = call.tensor(0);
  const Value indices = call.tensor(1);
  if (!call.has("dim")) return gather(flatten_from(x, 0), flatten_from(indices, 0), 0);
  const int64_t axis = call.axis("dim", x);
  Shape all = call.result_shape();
  all.at(axis) = x.shape().at(axis);
  return gather_elements(broadcast(x, all), broadcast(indices, call.result_shape()), axis);
}

Value put_flat(Call& call) {
  const Value x = call.tensor(0);
  const Op op = call.flag("accumulate") ? Op::ScatterSum : Op::Scatter;
  return reshape(scatter_rows(op, flatten_from(x, 0), call.tensor(1), call.tensor(2), 0),
                 x.shape());
}

Value scatter_under_mask(Call& call) {
  const Shape shape = call.result_shape();
  const Value mask = flatten_from(broadcast(call.tensor(1), shape), 0);
  const Value x = flatten_from(broadcast(call.tensor(0), shape), 0);
  const Value source = flatten_from(call.tensor(2), 0);
  // The unmasked elements read one that is added, since the source may be empty.
  const Value counts = running_total(Op::RunningSum, cast(mask, DType::I64), 0);
  const Value taken =
      gather(pad(source, zero_like(source), {1}, {0}), select(mask, counts, zero_like(counts)), 0);
  return reshape(select(mask, taken, x), shape);
}

Value select_under_mask(Call& call) {
  const Shape shape = broadcast_shapes(call.tensor(0).shape(), call.tensor(1).shape());
  const auto flat = [&](Key key) { return flatten_from(broadcast(call.tensor(key), shape), 0); };
  return gather(flat(0), true_coordinates(call, flat(1))[0], 0);
}

Value nonzero(Call& call) {
  const Value x = call.tensor(0);
  const Value found = stack(true_coordinates(call, with_an_axis(x)), 1);
  return slice_axis(found, 1, 0, x.rank());
}

Value nonzero_of_fixed_count(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const Value counts =
      running_total(Op::RunningSum, cast(cast(flatten_from(x, 0), DType::Bool), DType::I64), 0);
  const Value places =
      search_sorted(counts, positions(call.graph(), DType::I64, call.size("size")));
  const Value is_found = unsqueeze(less(places, dim_like(places, counts.shape().at(0))), {1});
  const Value rows = select(is_found, stack(coordinates_of(places, x.shape()), 1),
                            call.factor("fill_value", places, -1));
  return slice_axis(rows, 1, 0, call.tensor(0).rank());
}

// For each element of the result, which count it comes from.
Value repeated_indices(Call& call, Value counts) {
  counts = cast(counts, DType::I64);
  const Value total = reduce(Op::ReduceSum, counts, {0});
  const Dim size = call.has("output_size")
                       ? call.size("output_size")
                       : call.known().run_time_dims().read(call.node().name, total,
                                                           {0, kMaxOpenSize}, kTypicalSize);
  return search_sorted(running_total(Op::RunningSum, counts, 0),
                       positions(call.graph(), DType::I64, size));
}

Value repeat_each(Call& call) {
  if (call.mentions("repeat_interleave.Tensor")) return repeated_indices(call, call.tensor(0));
  const Value x = call.has("dim") ? with_an_axis(call.tensor(0)) : flatten_from(call.tensor(0), 0);
  const int64_t axis = call.axis("dim", x);
  call.ignore({"output_size"});
  if (!call.is_tensor(1)) return repeat_elements(x, axis, call.size(1));
  return gather(x, repeated_indices(call, broadcast(call.tensor(1), {x.shape().at(axis)})), axis);
}

Value embedded(Call& call) {
  const Value table = require_rank(call.tensor(0), 1);
  const Value indices = natural_indices(call, 1, table.shape().at(0));
  const Value rows = gather(table, indices, 0);
  call.ignore({"scale_grad_by_freq", "sparse"});
  const Dim padding = call.size("padding_idx", -1);
  if (padding == -1 || table.op() != Op::Input) return rows;
  return select(unsqueeze(equal(indices, dim_like(indices, padding)), {indices.rank()}),
                stop_gradient(rows), rows);
}

Value embedding_gradient(Value gradient, Call& call) {
  const Value indices = flatten_from(call.tensor(1), 0);
  const Shape table{call.size(2), last_size(gradient)};
  Value rows = reshape(gradient, {indices.shape().at(0), table[1]});
  if (call.flag(4)) {
    const Value counts = scatter(Op::ScatterSum, broadcast(zero_like(rows), {table[0]}), indices,
                                 broadcast(one_like(rows), indices.shape()), 0);
    rows = rows / unsqueeze(gather(counts, indices, 0), {1});
  }
  rows = select(unsqueeze(equal(indices, dim_like(indices, call.size(3))), {1}), zero_like(rows),
                rows);
  return scatter_rows(Op::ScatterSum, broadcast(zero_like(rows), table), indices, rows, 0);
}

// Its other results are the bag of each index, the size of each bag, and where each maximum is
// from.
Results embedded_bags(Call& call) {
  enum Mode : uint8_t { Sum, Mean, Max };
  const Value table = require_rank(call.self(), 2);
  const Value indices = natural_indices(call, 1, table.shape().at(0));
  const Dim count = require_rank(indices, 1).shape().at(0);
  const Shape shape = call.result_shape();
  const int64_t mode = call.integer("mode", Sum);
  call.ignore({"scale_grad_by_freq", "sparse", "include_last_offset"});
  const Value bag =
      search_sorted(cast(call.tensor(2), DType::I64), positions(call.graph(), DType::I64, count)) +
      -1.0;
  // What belongs to no bag goes to one more, which is dropped.
  const Value is_padding = equal(indices, dim_like(indices, call.size("padding_idx", -1)));
  const Value place = select(is_padding | is_negative(bag), dim_like(bag, shape[0]), bag);
  const auto collect = [&](Op op, Value start, Value rows) {
    const Value onto = broadcast(start, {shape[0] + 1, rows.shape().at(1)});
    return slice_axis(scatter_rows(op, onto, place, rows, 0), 0, 0, shape[0]);
  };
  Value rows = gather(table, indices, 0);
  if (call.has("per_sample_weights"))
    rows = rows * unsqueeze(call.operand("per_sample_weights", rows.dtype()), {1});
  const Value sizes = collect(Op::ScatterSum, zero_like(bag), broadcast(one_like(bag), {count, 1}));
  Results results{collect(mode == Max ? Op::ScatterMax : Op::ScatterSum,
                          mode == Max ? -infinity_like(rows) : zero_like(rows), rows),
                  bag, flatten_from(sizes, 0), flatten_from(sizes, 0)};
  if (mode == Mean) results[0] = results[0] / cast(maximum(sizes, one_like(sizes)), rows.dtype());
  if (mode == Max) {
    const Value maxima = gather(resized_axis(results[0], 0, shape[0] + 1), place, 0);
    const Value sources = select(equal(rows, maxima), unsqueeze(indices, {1}), zero_like(bag));
    results[3] = collect(Op::ScatterMax, zero_like(bag), sources);
    results[0] = select(is_zero(sizes), zero_like(rows), results[0]);
  }
  for (size_t i = 1; i < results.size(); ++i) {
    if (call.wants(i)) results[i] = resized_axis(results[i], 0, call.result_shape(i).at(0));
  }
  return results;
}

Value one_hot(Call& call) {
  const Dim classes = call.size("num_classes");
  if (classes == -1) fail("it needs num_classes");
  const Value labels = checked_indices(natural_indices(call, 0, classes), classes);
  return equal(unsqueeze(labels, {labels.rank()}), positions(call.graph(), DType::I64, classes));
}

}  // namespace

Operators indexing_operators() {
  return {
      {"index _unsafe_index",
       [](Call& call) {
         const Indexed place = indexed(call, call.tensor(0));
         return gather(place.view, place.indices, place.axis);
       },
       kMoves},
      {"index_put _unsafe_index_put", put_by_indices, kMoves},
      {"gather index_select", gather_along, kMoves},
      {"take",
       [](Call& call) { return gather(flatten_from(call.tensor(0), 0), call.tensor(1), 0); },
       kMoves},
      {"take_along_dim", take_along, kMoves},
      {"put", put_flat},
      {"scatter scatter_add scatter_reduce", scatter_elements},
      {"index_copy index_add index_fill index_reduce", scatter_slices},
      {"masked_scatter", scatter_under_mask},
      {"masked_select", select_under_mask},
      {"nonzero argwhere", nonzero},
      {"nonzero_static", nonzero_of_fixed_count},
      {"nonzero_numpy where.default",
       [](Call& call) { return true_coordinates(call, with_an_axis(call.tensor(0))); }},
      {"repeat_interleave", repeat_each},
      {"embedding", embedded},
      {"embedding_dense_backward", embedding_gradient},
      {"embedding_bag _embedding_bag _embedding_bag_forward_only", embedded_bags},
      {"one_hot", one_hot},
  };
}

}  // namespace tenon::torch

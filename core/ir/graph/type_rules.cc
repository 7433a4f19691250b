#include "tenon/ir/type_rules.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/composite.h"
#include "tenon/ir/control.h"
#include "tenon/ir/custom_kernel.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/size_conflict.h"

namespace tenon {
namespace {

class TypeRules {
 public:
  TypeRules(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  TensorType infer() const {
    switch (node_.op) {
      case Op::Input: arity(0); return node_.type;
      case Op::Constant: arity(0); return node_.tensor.type();
      case Op::DimValue:
        arity(0);
        dims("value", 1);
        return {DType::I64, {}};
      case Op::Iota:
        arity(0);
        axis(node_.type);
        return node_.type;
      case Op::Broadcast: return broadcast();
      case Op::Stretch: return stretch();
      case Op::Reshape: return reshape();
      case Op::Transpose: return transpose();
      case Op::Slice: return slice();
      case Op::Pad: return pad();
      case Op::Concat: return concat();
      case Op::Window: return window();
      case Op::Gather:
      case Op::GatherElements: return gather();
      case Op::ReduceSum:
      case Op::ReduceProduct:
      case Op::ReduceMin:
      case Op::ReduceMax: return reduce();
      case Op::MatMul: arity(2); return matmul(operand(0), operand(1));
      case Op::Conv: return conv();
      case Op::MaxPool:
      case Op::SumPool: return pool();
      case Op::Softmax:
        arity(1);
        axis(operand(0));
        return floats(operand(0));
      case Op::LayerNorm:
        arity(2);
        scalar(1);
        return floats(with_rank(operand(0), 1));
      case Op::Gelu:
        arity(1);
        node_.integer("approximate");
        return floats(operand(0));
      case Op::Attention: return attention();
      case Op::SearchSorted: return search_sorted();
      case Op::Merge: return merge();
      case Op::ArgSort: return arg_sort();
      case Op::RunningSum:
      case Op::RunningProduct: return running_total();
      case Op::Scatter:
      case Op::ScatterSum:
      case Op::ScatterProduct:
      case Op::ScatterMin:
      case Op::ScatterMax:
      case Op::UpdateSlice: return scatter();
      case Op::Composite: return infer_composite_type(graph_, node_);
      case Op::Kernel: return infer_kernel_type(graph_, node_);
      default: return elementwise();
    }
  }

 private:
  const TensorType& operand(size_t index) const { return graph_[node_.operands[index]].type; }

  void require(bool condition, std::string_view rule) const {
    if (!condition) fail("{}", breach_of(rule));
  }

  void require_same(const Dim& a, const Dim& b, std::string_view rule) const {
    if (a != b) throw SizeConflict(breach_of(rule), a, b);
  }

  void require_shape(const Shape& a, const Shape& b, std::string_view rule) const {
    require(a.size() == b.size(), rule);
    for (size_t axis = 0; axis < a.size(); ++axis) require_same(a[axis], b[axis], rule);
  }

  std::string breach_of(std::string_view rule) const {
    std::string given;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      given += (i == 0 ? "" : ", ") + to_string(operand(i));
    }
    for (const auto& [name, dims] : node_.attributes) given += "; " + name + '=' + to_string(dims);
    return fmt::format("{}({}): {}", name_of(node_.op), given, rule);
  }

  void arity(size_t count) const {
    require(node_.operands.size() == count, "wrong number of operands");
  }

  const Shape& dims(std::string_view name, size_t count) const {
    require(node_.dims(name).size() == count, fmt::format("'{}' must have {} values", name, count));
    return node_.dims(name);
  }

  const Shape& at_least(int64_t least, std::string_view name, size_t count) const {
    for (const Dim& dim : dims(name, count)) {
      require(provably_at_most(least, dim), fmt::format("'{}' must be at least {}", name, least));
    }
    return node_.dims(name);
  }

  int64_t axis(const TensorType& type) const {
    const int64_t axis = node_.integer("axis");
    require(axis >= 0 && axis < std::ssize(type.shape), "the axis is out of range");
    return axis;
  }

  void scalar(size_t index) const {
    const DType first = operand(0).dtype;
    const DType dtype = node_.op == Op::Pad ? first : arithmetic_dtype(first);
    require(operand(index) == TensorType{dtype, {}},
            fmt::format("operand {} must be a scalar of type {}", index, info(dtype).name));
  }

  const TensorType& floats(const TensorType& type) const {
    require(is_float(type.dtype), "it takes only floats");
    return type;
  }

  const TensorType& with_rank(const TensorType& type, size_t least) const {
    require(type.shape.size() >= least, fmt::format("the rank must be at least {}", least));
    return type;
  }

  DType combined_by(Op combiner, DType a, DType b) const {
    return elementwise_dtype(combiner, std::array{a, b}, node_.type.dtype);
  }

  TensorType elementwise() const {
    std::vector<DType> dtypes;
    Shape shape;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      dtypes.push_back(operand(i).dtype);
      shape = broadcast_shapes(shape, operand(i).shape);
    }
    return {elementwise_dtype(node_.op, dtypes, node_.type.dtype), shape};
  }

  TensorType broadcast() const {
    arity(1);
    const Shape& shape = node_.type.shape;
    require_shape(broadcast_shapes(operand(0).shape, shape), shape,
                  "cannot give " + to_string(shape));
    return {operand(0).dtype, shape};
  }

  TensorType stretch() const {
    arity(1);
    const auto may_give = [](const Dim& from, const Dim& to) {
      return from == to || from == 1 || !from.is_constant() || !to.is_constant();
    };
    require(std::ranges::equal(operand(0).shape, node_.type.shape, may_give),
            "cannot give " + to_string(node_.type.shape));
    return {operand(0).dtype, node_.type.shape};
  }

  TensorType reshape() const {
    arity(1);
    const Shape& shape = node_.type.shape;
    require_same(element_count(operand(0).shape), element_count(shape),
                 to_string(shape) + " has another number of elements");
    return {operand(0).dtype, shape};
  }

  TensorType transpose() const {
    arity(1);
    const Ints permutation = node_.ints("permutation");
    require(std::ranges::is_permutation(permutation,
                                        identity_permutation(std::ssize(operand(0).shape))),
            "each axis must appear once");
    return {operand(0).dtype, permute(operand(0).shape, permutation)};
  }

  TensorType slice() const {
    arity(1);
    const Shape& from = operand(0).shape;
    const Shape& shape = node_.type.shape;
    require(shape.size() == from.size(), "the rank must stay the same");
    const Shape& starts = dims("starts", from.size());
    const Ints steps = to_ints(dims("steps", from.size()));
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if (shape[axis].bounds().min <= 0) continue;
      for (const Dim& end : {starts[axis], starts[axis] + (shape[axis] - 1) * steps[axis]}) {
        require(!provably_less(end, 0) && !provably_at_most(from[axis], end),
                to_string(shape) + " reaches outside the operand");
      }
    }
    return {operand(0).dtype, shape};
  }

  TensorType pad() const {
    arity(2);
    scalar(1);
    TensorType type = operand(0);
    const size_t rank = type.shape.size();
    const Shape& low = at_least(0, "low", rank);
    const Shape& high = at_least(0, "high", rank);
    const Ints interior = to_ints(at_least(0, "interior", rank));
    for (size_t axis = 0; axis < rank; ++axis) {
      Dim& dim = type.shape[axis];
      dim = low[axis] + dim + max(dim - 1, 0) * interior[axis] + high[axis];
    }
    return type;
  }

  TensorType concat() const {
    require(!node_.operands.empty(), "it needs an operand");
    TensorType type = operand(0);
    const int64_t along = axis(type);
    for (size_t i = 1; i < node_.operands.size(); ++i) {
      require(operand(i).shape.size() == type.shape.size(), "the ranks differ");
      const Dim total = type.shape[along] + operand(i).shape[along];
      type.shape[along] = operand(i).shape[along];
      constexpr std::string_view kRule = "the operands may differ only along the axis";
      require(type.dtype == operand(i).dtype, kRule);
      for (size_t k = 0; k < type.shape.size(); ++k) {
        require_same(type.shape[k], operand(i).shape[k], kRule);
      }
      type.shape[along] = total;
    }
    return type;
  }

  // [N, O..., C] for windows of `sizes` over the first operand.
  Shape window_positions(const Shape& sizes, bool padded) const {
    Shape shape = operand(0).shape;
    const size_t count = sizes.size();
    require(shape.size() == count + 2, "the window must cover every axis but the first and last");
    const Ints strides = to_ints(at_least(1, "strides", count));
    const Ints dilations = to_ints(at_least(1, "dilations", count));
    for (size_t i = 0; i < count; ++i) {
      Dim& dim = shape[i + 1];
      if (padded) dim = dim + at_least(0, "low", count)[i] + at_least(0, "high", count)[i];
      const bool is_open = node_.op == Op::Window && sizes[i].is_open();
      require(is_open || sizes[i].constant() >= 1, "the window is empty");
      dim = max(floor_div(dim - (sizes[i] - 1) * dilations[i] - 1, strides[i]) + 1, 0);
      int64_t largest = std::max({sizes[i].typical(), strides[i], dilations[i]});
      if (padded) {
        largest =
            std::max({largest, node_.dims("low")[i].typical(), node_.dims("high")[i].typical()});
      }
      require(largest <= kMaxWindowAttribute,
              fmt::format("the limit for a window's size, stride, dilation and padding is {}",
                          kMaxWindowAttribute));
    }
    return shape;
  }

  TensorType window() const {
    arity(1);
    const Shape& sizes = node_.dims("sizes");
    Shape shape = window_positions(sizes, false);
    shape.insert(shape.end() - 1, sizes.begin(), sizes.end());
    return {operand(0).dtype, shape};
  }

  TensorType gather() const {
    arity(2);
    const Shape& indices = operand(1).shape;
    require(is_signed(operand(1).dtype), "the indices must be signed integers");
    const int64_t along = axis(operand(0));
    Shape shape = operand(0).shape;
    if (node_.op == Op::Gather) {
      shape.insert(shape.erase(shape.begin() + along), indices.begin(), indices.end());
      return {operand(0).dtype, shape};
    }
    require(indices.size() == shape.size(), "the ranks differ");
    for (int64_t i = 0; i < std::ssize(shape); ++i) {
      require(i == along || provably_at_most(indices[i], shape[i]),
              "the indices are larger than the data along another axis");
    }
    return {operand(0).dtype, indices};
  }

  TensorType reduce() const {
    arity(1);
    TensorType type = operand(0);
    combined_by(combiner_of(node_.op), type.dtype, type.dtype);
    int64_t previous = -1;
    for (const int64_t axis : node_.ints("axes")) {
      require(axis > previous && axis < std::ssize(type.shape),
              "the axes must be in range, sorted and distinct");
      type.shape[axis] = 1;
      previous = axis;
    }
    return type;
  }

  TensorType matmul(const TensorType& a, const TensorType& b) const {
    const Shape& left = with_rank(a, 2).shape;
    const Shape& right = with_rank(b, 2).shape;
    require_same(left.back(), second_last(right), "the inner sizes differ");
    Shape shape =
        broadcast_shapes({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
    shape.insert(shape.end(), {second_last(left), right.back()});
    return {combined_by(Op::Mul, a.dtype, b.dtype), shape};
  }

  TensorType conv() const {
    arity(2);
    const Ints weights = to_ints(with_rank(operand(1), 3).shape);
    const int64_t groups = at_least(1, "groups", 1)[0].constant();
    Shape shape = window_positions({weights.begin(), weights.end() - 2}, true);
    constexpr std::string_view kRule = "the channels do not match the weights and the groups";
    require(weights.back() % groups == 0, kRule);
    require_same(shape.back(), Dim(second_last(weights)) * groups, kRule);
    shape.back() = weights.back();
    return {combined_by(Op::Mul, operand(0).dtype, operand(1).dtype), shape};
  }

  TensorType pool() const {
    arity(1);
    const DType dtype = operand(0).dtype;
    return {combined_by(combiner_of(node_.op), dtype, dtype),
            window_positions(node_.dims("sizes"), true)};
  }

  TensorType attention() const {
    if (node_.operands.size() != 5) arity(4);
    scalar(3);
    TensorType keys = with_rank(floats(operand(1)), 2);
    std::swap(keys.shape.back(), second_last(keys.shape));
    const TensorType scores = matmul(operand(0), keys);
    if (node_.operands.size() == 5) {
      constexpr std::string_view kRule = "the mask must broadcast to the scores";
      require(operand(4).dtype == scores.dtype, kRule);
      require_shape(broadcast_shapes(operand(4).shape, scores.shape), scores.shape, kRule);
    }
    return matmul(scores, operand(2));
  }

  // Positions in the rows of the first operand, `length` for each.
  TensorType positions_in_rows(const Dim& length) const {
    combined_by(Op::Less, operand(0).dtype, operand(0).dtype);
    Shape shape = with_rank(operand(0), 1).shape;
    shape.back() = length;
    return {DType::I64, shape};
  }

  TensorType search_sorted() const {
    arity(2);
    TensorType type = positions_in_rows(with_rank(operand(1), 1).shape.back());
    require(operand(1) == TensorType{operand(0).dtype, type.shape},
            "the operands may differ only along the last axis");
    return type;
  }

  TensorType merge() const {
    arity(2);
    node_.integer("descending");
    const int64_t span = at_least(1, "span", 1)[0].constant();
    const int64_t count = at_least(1, "count", 1)[0].constant();
    require(span <= kMaxTensorBytes, "the span is longer than any tensor");
    const Dim& length = with_rank(operand(0), 1).shape.back();
    require(operand(1) == positions_in_rows(merged_length(length, span, count)),
            "the order does not fit the keys");
    return positions_in_rows(merged_length(length, 2 * span, count));
  }

  TensorType arg_sort() const {
    arity(1);
    node_.integer("descending");
    const Dim& count = dims("count", 1)[0];
    const Dim& length = with_rank(operand(0), 1).shape.back();
    return positions_in_rows(provably_at_most(count, length) ? count : min(count, length));
  }

  TensorType running_total() const {
    arity(1);
    axis(operand(0));
    combined_by(combiner_of(node_.op), operand(0).dtype, operand(0).dtype);
    return operand(0);
  }

  TensorType scatter() const {
    arity(3);
    const int64_t along = axis(operand(0));
    const Shape& indices = operand(1).shape;
    require(is_signed(operand(1).dtype), "the indices must be signed integers");
    require(indices.size() == operand(0).shape.size(), "the ranks differ");
    TensorType updates = operand(0);
    updates.shape[along] = indices[along];
    if (node_.op == Op::UpdateSlice) {
      node_.integer("wraps");
      updates.shape[along] = with_rank(operand(2), indices.size()).shape[along];
      require(
          indices[along] == 1 && provably_at_most(updates.shape[along], operand(0).shape[along]),
          "along the axis there must be one start, and no more updates than elements");
    }
    constexpr std::string_view kRule = "the updates do not fit the data and the indices";
    require(operand(2).dtype == updates.dtype, kRule);
    require_shape(operand(2).shape, updates.shape, kRule);
    require_shape(broadcast_shapes(indices, updates.shape), updates.shape, kRule);
    if (node_.op != Op::Scatter && node_.op != Op::UpdateSlice) {
      combined_by(combiner_of(node_.op), updates.dtype, updates.dtype);
    }
    return operand(0);
  }

  const Graph& graph_;
  const Node& node_;
};

// An empty tensor has strides too, so its other sizes must be within the limit.
double bytes_if_not_empty(const TensorType& type) {
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (const Dim& dim : type.shape) bytes *= std::max(static_cast<double>(dim.bounds().max), 1.0);
  return bytes;
}

}  // namespace

TensorType infer_type(const Graph& graph, const Node& node) {
  TensorType type = class_of(node.op) == OpClass::Control ? infer_control_type(graph, node)
                                                          : TypeRules(graph, node).infer();
  if (std::ssize(type.shape) > kMaxRank) {
    fail("a tensor has rank {}, and the limit is {}", type.shape.size(), kMaxRank);
  }
  if (std::ranges::any_of(type.shape, [](const Dim& dim) { return provably_less(dim, 0); })) {
    fail("the shape {} has a negative size", to_string(type.shape));
  }
  if (is_open(type.shape)) return type;
  if (type.bytes().bounds().max > kMaxTensorBytes ||
      bytes_if_not_empty(type) > static_cast<double>(kMaxTensorBytes)) {
    fail("a tensor of type {} can exceed the limit of {} bytes", to_string(type), kMaxTensorBytes);
  }
  return type;
}

}  // namespace tenon

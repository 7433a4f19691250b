#include "operators/ml.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/activations.h"

namespace tenon::onnx {
namespace {

// By Winitzki's approximation of the inverse of erf, which ONNX's reference uses too.
Value probit(Value p) {
  constexpr double kShape = 0.147;
  const Value x = p * 2.0 + -1.0;
  const Value logarithm = log((-x + 1.0) * (x + 1.0));
  const Value middle = logarithm * 0.5 + 2 / (std::numbers::pi * kShape);
  const Value size = sqrt(abs(sqrt(middle * middle - logarithm * (1 / kShape)) - middle) * 2.0);
  return select(is_negative(x), -size, size);
}

// Scores of zero stay zero.
Value softmax_of_nonzero(Value scores) {
  const Value weights = select(less(scalar_like(scores, 1e-7), abs(scores)),
                               exp(scores - reduce(Op::ReduceMax, scores, {1})), zero_like(scores));
  return weights / reduce(Op::ReduceSum, weights, {1});
}

}  // namespace

Value feature_rows(Call& call, bool keeps_double) {
  const Value x = call.input(0);
  if (x.rank() != 1 && x.rank() != 2) fail("{} must have one or two axes", to_string(x.type()));
  const Value rows = x.rank() == 1 ? unsqueeze(x, {0}) : x;
  return keeps_double && x.dtype() == DType::F64 ? rows : cast(rows, DType::F32);
}

Value real_attribute(Call& call, std::string_view name, Ints shape) {
  const Tensor values = vector_of(DType::F32, call.reals(name));
  const int64_t known = std::abs(element_count(to_dims(shape)).constant());
  std::ranges::replace(shape, -1, known == 0 ? 0 : values.size() / known);
  require_count(fmt::format("'{}'", name), values.size(), element_count(to_dims(shape)).constant());
  return call.graph().add_constant(values.reshaped(shape));
}

PostTransform read_post_transform(Call& call) {
  const std::initializer_list<std::string_view> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                                      "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, call.choice("post_transform", names)) -
                                    names.begin());
}

Value transformed(Value scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::Softmax: return softmax(scores, 1);
    case PostTransform::Logistic: return sigmoid(scores);
    case PostTransform::SoftmaxZero: return softmax_of_nonzero(scores);
    case PostTransform::Probit: return probit(scores);
    default: return scores;
  }
}

Value two_scores(Value score, PostTransform transform, bool is_probability) {
  const Value both = concat({is_probability ? -score + 1.0 : -score, score}, 1);
  return transform == PostTransform::Logistic && !is_probability ? sigmoid(both) : both;
}

ClassLabels::ClassLabels(Call& call, std::string_view integers) {
  const bool are_strings =
      call.has("classlabels_strings") && !call.texts("classlabels_strings").empty();
  if (are_strings) call.set_output_contents(0, {std::string(kString)});
  call.ignore(integers);
  labels_ = are_strings ? call.text_positions("classlabels_strings") : call.ints(integers);
  if (labels_.empty()) fail("it has no classes");
}

Value ClassLabels::of_indices(Value indices) const {
  const Value labels = indices.graph().add_constant(vector_of(DType::I64, labels_));
  return gather(labels, cast(squeeze(indices, {1}), DType::I64), 0);
}

Value ClassLabels::of_greatest(Value scores) const {
  return of_indices(position_of_extreme(Op::ReduceMax, scores, 1, false));
}

namespace {

// Keys that are small whole numbers index a table, whose ends stand for all other numbers.
std::optional<Value> look_up_directly(Value x, const Tensor& keys, const Tensor& values,
                                      Scalar otherwise) {
  if (x.dtype() != DType::I64 || keys.dtype() != DType::I64) return std::nullopt;
  const auto [least, greatest] = std::ranges::minmax(keys.elements<int64_t>());
  if (least < 0 || greatest > 16 * keys.size()) return std::nullopt;
  std::vector<Scalar> table(greatest + 3, otherwise);
  for (int64_t i = 0; i < keys.size(); ++i) table[keys.elements<int64_t>()[i] + 1] = values.at(i);
  const Value place = clamp(x, scalar_like(x, int64_t{-1}), scalar_like(x, greatest + 1)) + 1.0;
  return gather(x.graph().add_constant(Tensor::of(values.dtype(), {greatest + 3}, table)), place,
                0);
}

}  // namespace

Value look_up(Value x, const Tensor& keys, const Tensor& values, Scalar otherwise) {
  require_count("the values", values.size(), keys.size());
  Graph& graph = x.graph();
  const Value fallback = graph.add_constant(Tensor::scalar(values.dtype(), otherwise));
  if (keys.size() == 0) return broadcast(fallback, x.shape());
  if (const std::optional<Value> direct = look_up_directly(x, keys, values, otherwise))
    return *direct;
  const Value given = cast(graph.add_constant(keys.reshaped({keys.size()})), x.dtype());
  const Value order = arg_sort(given, 0, keys.size(), false);
  const Value sorted = gather(given, order, 0);
  const Value flat = flatten_from(x, 0);
  const Value after = search_sorted(sorted, flat);
  const Value place = maximum(after, one_like(after)) + -1.0;
  const Value key = gather(sorted, place, 0);
  Value is_found = equal(key, flat);
  if (is_float(x.dtype())) is_found = is_found | (is_nan(key) & is_nan(flat));
  const Value table = gather(graph.add_constant(values.reshaped({keys.size()})), order, 0);
  return reshape(select(is_found, gather(table, place, 0), fallback), x.shape());
}

}  // namespace tenon::onnx

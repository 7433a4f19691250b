// ai.onnx.ml's linear models and support vector machines.
#include <algorithm>

#include "operators/ml.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/control.h"

namespace tenon::onnx {
namespace {

Value linear_scores(Call& call, int64_t count, std::string_view offsets) {
  const Value product = matmul(feature_rows(call),
                               transpose_matrix(real_attribute(call, "coefficients", {count, -1})));
  return call.optional_reals(offsets).empty() ? product : product + real_attribute(call, offsets);
}

Results import_linear_regressor(Call& call) {
  return transformed(linear_scores(call, call.count("targets", 1), "intercepts"),
                     read_post_transform(call));
}

Results import_linear_classifier(Call& call) {
  const ClassLabels labels(call, "classlabels_ints");
  const PostTransform transform = read_post_transform(call);
  // The converter has applied it to the coefficients and the transform.
  call.ignore("multi_class");
  const int64_t count =
      call.has("intercepts") ? std::ssize(call.reals("intercepts")) : labels.count();
  const Value scores = linear_scores(call, count, "intercepts");
  if (count == 1 && labels.count() == 2)
    return std::vector{labels.of_indices(less(zero_like(scores), scores)),
                       two_scores(scores, transform, true)};
  require_count("'intercepts'", count, labels.count());
  return std::vector{labels.of_greatest(scores), transformed(scores, transform)};
}

// [rows, vectors].
Value kernel_values(Call& call, int64_t count) {
  const Value x = feature_rows(call);
  const Value vectors = real_attribute(call, "support_vectors", {count, -1});
  const std::string kind = call.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<double> parameters = call.optional_reals("kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  if (kind == "RBF") {
    // The differences come first, since the expanded square would cancel.
    const Value gaps = unsqueeze(x, {2}) - transpose_matrix(vectors);
    return exp(squeeze(reduce(Op::ReduceSum, gaps * gaps, {1}), {1}) * -gamma);
  }
  const Value products = matmul(x, transpose_matrix(vectors));
  if (kind == "LINEAR") return products;
  const Value inner = products * gamma + parameters[1];
  return kind == "SIGMOID" ? tanh(inner) : pow(inner, scalar_like(inner, parameters[2]));
}

// A machine with no support vectors is a linear model.
Value plain_machine_scores(Call& call, int64_t count) {
  for (const char* name : {"kernel_type", "kernel_params", "support_vectors"}) call.ignore(name);
  return linear_scores(call, count, "rho");
}

Results import_svm_regressor(Call& call) {
  const int64_t count = checked_count("n_supports", call.integer("n_supports", 0), 0);
  const Value scores = count == 0 ? plain_machine_scores(call, 1)
                                  : matmul(kernel_values(call, count),
                                           real_attribute(call, "coefficients", {count, 1})) +
                                        real_attribute(call, "rho", {1});
  call.choice("post_transform", {"NONE"});
  if (!call.flag("one_class")) return scores;
  return select(less(zero_like(scores), scores), one_like(scores), -one_like(scores));
}

// A machine for each pair of classes, in the order (0, 1), (0, 2) and so on.
class PairwiseMachines {
 public:
  PairwiseMachines(Call& call, const Ints& vectors) : call_(call), classes_(std::ssize(vectors)) {
    constexpr int64_t kMostWeights = int64_t{1} << 28;
    Ints starts{0};
    for (const int64_t count : vectors)
      starts.push_back(starts.back() + checked_count("vectors_per_class", count, 0));
    const int64_t total = starts.back();
    const std::vector<double> coefficients = call.reals("coefficients");
    require_count("'coefficients'", coefficients.size(), (classes_ - 1) * total);
    const int64_t pairs = classes_ * (classes_ - 1) / 2;
    if (pairs > kMostWeights / total) fail("its machines would hold over {} weights", kMostWeights);
    const Tensor weights = Tensor::make(DType::F32, {total, pairs}, [&](void* memory) {
      const std::span matrix(static_cast<float*>(memory), total * pairs);
      std::ranges::fill(matrix, 0);
      for (int64_t own = 0; own < classes_; ++own) {
        for (int64_t row = 0; row < classes_ - 1; ++row) {
          const int64_t pair = pair_of(own, row < own ? row : row + 1);
          for (int64_t v = starts[own]; v < starts[own + 1]; ++v)
            matrix[(v * pairs) + pair] = static_cast<float>(coefficients[(row * total) + v]);
        }
      }
    });
    margins_ = matmul(kernel_values(call, total), call.graph().add_constant(weights)) +
               real_attribute(call, "rho", {pairs});
  }

  Value margins() const { return margins_; }

  Value votes() const {
    const Value wins = against_each(cast(less(zero_like(margins_), margins_), DType::F32));
    return squeeze(reduce(Op::ReduceSum, wins, {2}), {2});
  }

  // Platt's scaling, and then the coupling of Wu, Lin and Weng (2004), stopped where LIBSVM stops.
  Value probabilities() const {
    constexpr int64_t kMostSweeps = 100;
    constexpr double kLeast = 1e-7;
    const Value odds = margins_ * real_attribute(call_, "prob_a") + real_attribute(call_, "prob_b");
    const Value r = against_each(
        clamp(sigmoid(-odds), scalar_like(odds, kLeast), scalar_like(odds, 1 - kLeast)));
    const Value q = select(is_diagonal(), transpose_matrix(reduce(Op::ReduceSum, r * r, {1})),
                           -r * transpose_matrix(r));
    const Value even =
        broadcast(scalar_like(r, 1.0 / static_cast<double>(classes_)), {r.shape()[0], 1, classes_});
    const auto sweep = [&](const Dim&, const std::vector<Value>& carried) {
      const Value p = carried[0];
      const Value error = reduce(Op::ReduceMax, abs(residual(q, p)), {1, 2});
      const Value is_open =
          less_equal(scalar_like(p, 0.005 / static_cast<double>(classes_)), error);
      const Value any = reduce(Op::ReduceMax, cast(is_open, DType::F32), {0});
      return LoopPass{.next = {select(is_open, improved(q, p), p)},
                      .proceed = as_condition(less(zero_like(any), any))};
    };
    return squeeze(repeat(call_.graph(), {.count = kMostSweeps, .initial = {even}}, sweep).last[0],
                   {1});
  }

 private:
  int64_t pair_of(int64_t a, int64_t b) const {
    const auto [low, high] = std::minmax(a, b);
    return (low * classes_) - (low * (low + 1) / 2) + high - low - 1;
  }

  Value offsets() const { return diagonal_offsets(call_.graph(), {classes_, classes_}); }
  Value is_diagonal() const { return equal(offsets(), zero_like(offsets())); }

  // From each pair's share for its first class to [rows, class, rival], with a diagonal of zeros.
  Value against_each(Value shares) const {
    Ints pairs;
    for (int64_t a = 0; a < classes_; ++a) {
      for (int64_t b = 0; b < classes_; ++b) pairs.push_back(a == b ? 0 : pair_of(a, b));
    }
    const Value places =
        call_.graph().add_constant(vector_of(DType::I64, pairs).reshaped({classes_, classes_}));
    const Value first = gather(shares, places, 1);
    return select(is_diagonal(), zero_like(first),
                  select(is_negative(offsets()), -first + 1.0, first));
  }

  // pQp - Qp, where p is [rows, 1, classes] and Q is symmetric.
  static Value residual(Value q, Value p) {
    const Value qp = reduce(Op::ReduceSum, q * transpose_matrix(p), {1});
    return reduce(Op::ReduceSum, qp * p, {2}) - qp;
  }

  Value improved(Value q, Value first) const {
    const auto step = [&](const Dim& own, const std::vector<Value>& carried) {
      const Value p = carried[0];
      const Value change =
          slice_axis(residual(q, p), 2, own, 1) / slice_axis(slice_axis(q, 1, own, 1), 2, own, 1);
      const Value index = positions(call_.graph(), DType::I64, classes_);
      return LoopPass{{select(equal(index, dim_like(index, own)), p + change, p) / (change + 1.0)}};
    };
    return repeat(call_.graph(), {.count = classes_, .initial = {first}}, step).last[0];
  }

  Call& call_;
  int64_t classes_;
  Value margins_;
};

Results import_svm_classifier(Call& call) {
  const ClassLabels labels(call, "classlabels_ints");
  const PostTransform transform = read_post_transform(call);
  const Ints vectors = call.ints("vectors_per_class", Ints());
  const bool has_probabilities = !call.optional_reals("prob_a").empty();
  call.ignore("prob_b");
  if (std::ranges::all_of(vectors, std::logical_not())) {
    const Value scores = plain_machine_scores(call, labels.count());
    return std::vector{labels.of_greatest(scores), transformed(scores, transform)};
  }
  require_count("'vectors_per_class'", vectors.size(), labels.count());
  if (labels.count() < 2) fail("it needs two classes or more");
  const PairwiseMachines machines(call, vectors);
  const Value label = labels.of_greatest(machines.votes());
  if (!has_probabilities && labels.count() == 2)
    return std::vector{label,
                       two_scores(machines.margins(), transform, transform != PostTransform::None)};
  return std::vector{
      label,
      transformed(has_probabilities ? machines.probabilities() : machines.margins(), transform)};
}

constexpr Operator kMlLinearOperators[] = {
    {"ai.onnx.ml.LinearClassifier", import_linear_classifier},
    {"ai.onnx.ml.LinearRegressor", import_linear_regressor},
    {"ai.onnx.ml.SVMClassifier", import_svm_classifier},
    {"ai.onnx.ml.SVMRegressor", import_svm_regressor},
};

}  // namespace

std::span<const Operator> ml_linear_operators() { return kMlLinearOperators; }

}  // namespace tenon::onnx

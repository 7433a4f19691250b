#include "tenon/verify/reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

#include "tenon/driver/offer.h"
#include "tenon/ir/walk.h"
#include "tenon/sdk/packed_products.h"

namespace tenon::driver {
namespace {

// Runs come in pairs with opposite errors, so that one of them moves a value off a bound such as
// ReLU's. Errors of the tolerance's size give no more slack than the tensor's largest value would.
// Errors of a few dozen roundings give any, since no float arithmetic could do much better.
enum class Errors : uint8_t { Tolerated, Unavoidable };
constexpr std::array kPairs{Errors::Tolerated, Errors::Tolerated, Errors::Unavoidable,
                            Errors::Tolerated, Errors::Tolerated, Errors::Unavoidable,
                            Errors::Tolerated, Errors::Tolerated, Errors::Unavoidable};
constexpr double kUnavoidableShare = 1.0 / 256;
// After so many runs, no luck in the others would excuse an error of so many times the allowed.
constexpr size_t kTellingRuns = 6;
constexpr double kHopelessRatio = 30;
// Ties that fall at random move a result no less than they move a disturbed run, and often more.
constexpr double kTieMargin = 4;

bool is_decision(const Node& node, const std::vector<Tensor>& operands) {
  const bool steps = !is_float(node.type.dtype) || node.op == Op::Floor || node.op == Op::Ceil ||
                     node.op == Op::Round;
  return steps && std::ranges::any_of(
                      operands, [](const Tensor& operand) { return is_float(operand.dtype()); });
}

bool rounds_its_result(const Node& node, const std::vector<Tensor>& operands) {
  switch (node.op) {
    case Op::Neg:
    case Op::Abs:
    case Op::Min:
    case Op::Max:
    case Op::Select:
    case Op::Bitcast:
    case Op::Iota:
    case Op::ReduceMin:
    case Op::ReduceMax:
    case Op::MaxPool:
    case Op::Scatter:
    case Op::UpdateSlice:
    case Op::ScatterMin:
    case Op::ScatterMax: return false;
    case Op::Cast: return size_of(node.type.dtype) < size_of(operands[0].dtype());
    default: return class_of(node.op) != OpClass::Movement;
  }
}

bool rounds_activations(const Node& node, const Tolerance& tolerance) {
  const std::vector<sdk::PackedPart> parts = sdk::packed_parts(node);
  return tolerance.rounds_activations && !parts.empty() && parts[0].allows_int8;
}

class Disturber {
 public:
  Disturber(const Tolerance& tolerance, size_t run)
      : tolerance_(tolerance),
        errors_(kPairs.at(run / 2)),
        sign_(run % 2 == 0 ? 1 : -1),
        random_(run / 2) {}

  Errors errors() const { return errors_; }

  // The terms of a sum are disturbed through its operands, of which any after the third is a scale
  // or a mask.
  Tensor evaluate(const Graph& graph, const Node& node, std::vector<Tensor> operands,
                  const DimValues& dims) {
    // A target may round to 16 bits anywhere in what is computed from them.
    if (errors_ == Errors::Tolerated && node.op == Op::Cast &&
        is_short_float(operands[0].dtype())) {
      operands[0] = disturbed(operands[0], true);
    }
    if (!is_float(node.type.dtype) || !rounds_its_result(node, operands)) {
      return evaluate_node(graph, node, operands, dims);
    }
    if (rounds_activations(node, tolerance_)) operands[0] = as_if_rounded(operands[0]);
    constexpr size_t kOperandsWithTerms = 3;
    const bool has_terms = class_of(node.op) != OpClass::Elementwise || node.op == Op::MulAdd;
    for (size_t i = 0; has_terms && i < std::min(operands.size(), kOperandsWithTerms); ++i) {
      operands[i] = disturbed(operands[i], false);
    }
    const Tensor result = disturbed(evaluate_node(graph, node, operands, dims), true);
    const bool cancels = node.op == Op::Gelu && errors_ == Errors::Unavoidable;
    return cancels ? with_cancellation(result, operands[0]) : result;
  }

 private:
  // Each moves by up to half of its block's step.
  Tensor as_if_rounded(const Tensor& x) {
    return Tensor::make(DType::F32, x.shape(), [&](void* memory) {
      for (int64_t first = 0; first < x.size(); first += sdk::kBlockValues) {
        const auto block = x.elements<float>().subspan(first, sdk::kBlockValues);
        const float largest =
            std::abs(std::ranges::max(block, {}, [](float v) { return std::abs(v); }));
        std::ranges::transform(block, static_cast<float*>(memory) + first, [&](float value) {
          return static_cast<float>(value + (draw() * largest / (2 * INT8_MAX)));
        });
      }
    });
  }

  // GELU is x / 2 + x / 2 * erf, whose terms are rounded before they cancel for a negative x.
  Tensor with_cancellation(const Tensor& gelu, const Tensor& x) {
    return Tensor::make(gelu.dtype(), gelu.shape(), [&](void* memory) {
      visit_dtype(gelu.dtype(), [&]<typename T>(T) {
        if constexpr (FloatElement<T>) {
          const auto moved = [&](double value, double operand) {
            const double error = operand / 2 * tolerance_.relative * kUnavoidableShare * draw();
            return static_cast<T>(std::isfinite(error) ? value + error : value);
          };
          std::ranges::transform(gelu.elements<T>(), x.elements<T>(), static_cast<T*>(memory),
                                 moved);
        }
      });
    });
  }

  // A small whole number is taken to be exact. It may be an exponent, or the 1 that tanh ends at.
  Tensor disturbed(const Tensor& tensor, bool spares_whole_numbers) {
    constexpr double kLargestExact = 256;
    if (!is_float(tensor.dtype())) return tensor;
    const double share = tolerance_.share(tensor.dtype());
    const double roundings = share - tolerance_.relative;
    const double size = errors_ == Errors::Tolerated
                            ? share + roundings
                            : (tolerance_.relative * kUnavoidableShare) + (roundings / 2);
    return Tensor::make(tensor.dtype(), tensor.shape(), [&](void* memory) {
      visit_dtype(tensor.dtype(), [&]<typename T>(T) {
        if constexpr (FloatElement<T>) {
          std::ranges::transform(tensor.elements<T>(), static_cast<T*>(memory), [&](T element) {
            const double value = element;
            const T moved = static_cast<T>(value * (1 + (size * draw())));
            const bool is_exact = spares_whole_numbers && std::abs(value) <= kLargestExact &&
                                  value == std::floor(value);
            return is_exact || !std::isfinite(static_cast<double>(moved)) ? element : moved;
          });
        }
      });
    });
  }

  // Between a half and 1 in magnitude.
  double draw() {
    const double half = (static_cast<double>(random_()) / std::mt19937::max()) - 0.5;
    return sign_ * (half + std::copysign(0.5, half));
  }

  const Tolerance& tolerance_;
  Errors errors_;
  double sign_;
  std::mt19937 random_;
};

void widen_slack(Slack& slack, const Tensor& expected, const Tensor& moved, double factor,
                 double most) {
  slack.resize(expected.size());
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double distance =
        std::abs(std::get<double>(moved.at(i)) - std::get<double>(expected.at(i)));
    if (std::isfinite(distance)) slack[i] = std::max(slack[i], std::min(factor * distance, most));
  }
}

}  // namespace

Reference::Reference(Graph graph, std::vector<Tensor> inputs, const Tolerance& tolerance,
                     Roundings observed)
    : graph_(std::move(graph)),
      inputs_(std::move(inputs)),
      tolerance_(tolerance),
      hidden_(hidden_roundings(graph_)) {
  std::map<const Node*, Tensor> observed_at;
  const std::vector<NodeId> roundings = rounding_nodes(graph_);
  for (size_t i = 0; roundings.size() == observed.size() && i < roundings.size(); ++i) {
    observed_at.emplace(&graph_[roundings[i]], std::move(observed[i]));
  }
  expected_ =
      walk(graph_, inputs_, bind_dims(graph_, inputs_),
           [&](const Node& node, const std::vector<Tensor>& operands, const DimValues& dims) {
             reached_.insert(node.origin);
             Tensor result = evaluate_node(graph_, node, operands, dims);
             if (observed_at.contains(&node)) {
               ties_ += follow_ties(node, operands, observed_at.at(&node), tolerance_, result);
             }
             if (hidden_.contains(&node) || rounds_activations(node, tolerance_)) {
               has_run_hidden_rounding_ = true;
             } else if (is_decision(node, operands)) {
               decisions_.push_back(result);
             }
             return result;
           });
  slacks_.resize(expected_.size());
}

Comparison Reference::compare(size_t output, std::string name, const Tensor& actual) {
  const Tensor& expected = expected_[output];
  while (true) {
    Comparison result = driver::compare(name, expected, actual, tolerance_, slacks_[output]);
    const bool is_hopeless =
        !is_float(expected.dtype()) || std::isinf(result.error) ||
        tolerance_.share(expected.dtype()) == 0 || disturbed_runs_ == 2 * kPairs.size() ||
        (disturbed_runs_ >= kTellingRuns && result.error > kHopelessRatio * result.allowed_error);
    if (result.mismatches == 0 || is_hopeless) return result;
    add_disturbed_run();
  }
}

void Reference::add_disturbed_run() {
  Disturber disturber(tolerance_, disturbed_runs_++);
  size_t decided = 0;
  const std::vector<Tensor> moved =
      walk(graph_, inputs_, bind_dims(graph_, inputs_),
           [&](const Node& node, const std::vector<Tensor>& operands, const DimValues& dims) {
             if (is_decision(node, operands) && !hidden_.contains(&node))
               return decisions_.at(decided++);
             return disturber.evaluate(graph_, node, operands, dims);
           });
  for (size_t i = 0; i < moved.size(); ++i) {
    if (!is_float(moved[i].dtype())) continue;
    const bool is_capped = disturber.errors() == Errors::Tolerated && !has_run_hidden_rounding_;
    widen_slack(
        slacks_[i], expected_[i], moved[i], has_run_hidden_rounding_ ? kTieMargin : 1,
        is_capped ? widest_error(expected_[i], tolerance_) : std::numeric_limits<double>::max());
  }
}

std::set<std::string> Reference::unreached() const {
  std::set<std::string> origins;
  const std::vector<bool> live = graph_.live();
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    if (live[id] && is_computed(node) && !reached_.contains(node.origin))
      origins.insert(node.origin);
  }
  return origins;
}

}  // namespace tenon::driver

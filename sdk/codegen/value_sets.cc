#include "tenon/sdk/value_sets.h"

#include <algorithm>
#include <cmath>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/fusion.h"

namespace tenon::sdk {
namespace {

// A byte's values, and NaN.
constexpr size_t kMostValues = 257;
constexpr size_t kMostCombinations = 1024;
constexpr int kMostSteps = 24;

// A list of the elements, or else bounds on them. NaN is within any bounds.
struct Elements {
  std::vector<double> list;
  double least = -INFINITY;
  double greatest = INFINITY;
  bool is_whole = false;

  static Elements of(std::vector<double> values) {
    const bool has_nan = std::erase_if(values, [](double x) { return std::isnan(x); }) > 0;
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    if (values.empty() || values.size() >= kMostValues) return {};
    Elements all{values, values.front(), values.back(),
                 std::ranges::all_of(values, [](double x) { return x == std::rint(x); })};
    if (has_nan) all.list.push_back(NAN);
    return all;
  }

  static Elements between(double least, double greatest, bool is_whole, DType dtype) {
    if (!is_whole || !(greatest - least < kMostValues - 1)) return {{}, least, greatest, is_whole};
    std::vector<double> values(static_cast<size_t>(std::max(greatest - least + 1, 0.0)));
    for (size_t i = 0; i < values.size(); ++i) values[i] = least + static_cast<double>(i);
    if (is_float(dtype)) values.push_back(NAN);
    return of(std::move(values));
  }
};

double as_double(Scalar value) { return std::get<double>(convert(value, DType::F64)); }

Elements elements_of(const Tensor& tensor) {
  std::vector<double> values;
  for (int64_t i = 0; i < tensor.size() && values.size() < 2 * kMostValues; ++i) {
    const double x = as_double(tensor.at(i));
    if (std::ranges::find(values, x) == values.end()) values.push_back(x);
  }
  return values.size() < 2 * kMostValues ? Elements::of(std::move(values)) : Elements();
}

// The formula of a sign, whose last case is `x` where it is neither above zero nor below.
bool is_sign(Value select) {
  const Value inner = select.operand(2);
  if (inner.op() != Op::Select || select.operand(0).op() != Op::Less ||
      inner.operand(0).op() != Op::Less) {
    return false;
  }
  const Value x = inner.operand(2);
  const auto is_zero = [](Value each) {
    return each.op() == Op::Constant && each.node().tensor.size() == 1 &&
           as_double(each.node().tensor.at(0)) == 0;
  };
  return is_zero(select.operand(0).operand(0)) && select.operand(0).operand(1) == x &&
         inner.operand(0).operand(0) == x && is_zero(inner.operand(0).operand(1));
}

class Analysis {
 public:
  const Elements& of(Value x, int steps = 0) {
    if (const auto known = known_.find(x.id()); known != known_.end()) return known->second;
    // Doubles do not hold every integer of 64 bits.
    Elements own = steps < kMostSteps && size_of(x.dtype()) < 8 ? derive(x, steps + 1) : Elements();
    if (own.list.empty() && !is_float(x.dtype())) {
      own =
          Elements::between(std::max(own.least, as_double(lowest(x.dtype()))),
                            std::min(own.greatest, as_double(highest(x.dtype()))), true, x.dtype());
    }
    return known_[x.id()] = std::move(own);
  }

 private:
  Elements derive(Value x, int steps) {
    if (x.op() == Op::Constant) return elements_of(x.node().tensor);
    if (is_view(x.op()) || x.op() == Op::Gather) return of(x.operand(0), steps);
    if (x.op() == Op::Pad) return either({of(x.operand(0), steps), of(x.operand(1), steps)});
    if (x.op() == Op::Select && is_sign(x)) {
      const Elements rest = Elements::of({0, is_float(x.dtype()) ? NAN : 0});
      const Value inner = x.operand(2);
      if (of(inner.operand(2), steps).list.empty())
        return either({of(x.operand(1), steps), of(inner.operand(1), steps), rest});
      return sign_of(x, steps);
    }
    if (x.op() == Op::Select) return either({of(x.operand(1), steps), of(x.operand(2), steps)});
    if (class_of(x.op()) != OpClass::Elementwise) return {};
    std::vector<Elements> operands;
    for (size_t i = 0; i < x.node().operands.size(); ++i)
      operands.push_back(of(x.operand(i), steps));
    Elements tried = try_all(x, operands);
    return tried.list.empty() ? bound(x, operands) : tried;
  }

  // Of an operand whose values are listed. One that is never zero has a sign that never is.
  Elements sign_of(Value x, int steps) {
    const Value inner = x.operand(2);
    std::vector<Elements> cases;
    for (const double value : of(inner.operand(2), steps).list) {
      if (value > 0 || value < 0) {
        cases.push_back(of((value > 0 ? x : inner).operand(1), steps));
      } else {
        cases.push_back({.list = {value}});
      }
    }
    return either(cases);
  }

  static Elements either(const std::vector<Elements>& cases) {
    std::vector<double> all;
    for (const Elements& each : cases) {
      if (each.list.empty()) return {};
      all.insert(all.end(), each.list.begin(), each.list.end());
    }
    return Elements::of(std::move(all));
  }

  // Evaluates the node on every combination of its operands' values.
  static Elements try_all(Value x, const std::vector<Elements>& operands) {
    size_t combinations = 1;
    for (const Elements& operand : operands) combinations *= operand.list.size();
    if (combinations == 0 || combinations > kMostCombinations) return {};
    Graph graph;
    std::vector<Value> lists;
    for (size_t i = 0; i < operands.size(); ++i) {
      const std::vector<double>& list = operands[i].list;
      Ints shape(operands.size(), 1);
      shape[i] = std::ssize(list);
      lists.push_back(
          graph.add_constant(Tensor::of(x.operand(i).dtype(), shape, {list.begin(), list.end()})));
    }
    return elements_of(folded(clone(graph, x.node(), lists)).node().tensor);
  }

  static Elements bound(Value x, const std::vector<Elements>& operands) {
    const Elements& a = operands.front();
    const Elements& b = operands.back();
    const auto between = [&](double least, double greatest, bool is_whole) {
      return Elements::between(least, greatest, is_whole, x.dtype());
    };
    switch (x.op()) {
      case Op::Floor:
      case Op::Ceil:
      case Op::Round: return between(std::floor(a.least), std::ceil(a.greatest), true);
      case Op::Min:
        return between(std::min(a.least, b.least), std::min(a.greatest, b.greatest),
                       a.is_whole && b.is_whole);
      case Op::Max:
        return between(std::max(a.least, b.least), std::max(a.greatest, b.greatest),
                       a.is_whole && b.is_whole);
      case Op::And: return b.least >= 0 ? between(0, b.greatest, true) : Elements();
      default: return {};
    }
  }

  std::map<NodeId, Elements> known_;
};

bool is_computed_from_constants(Value x, int steps) {
  if (x.op() == Op::Constant) return true;
  if (steps == 0 || x.op() == Op::Input || class_of(x.op()) == OpClass::Control ||
      !x.node().symbols().empty()) {
    return false;
  }
  return std::ranges::all_of(x.node().operands, [&](NodeId operand) {
    return is_computed_from_constants({x.graph(), operand}, steps - 1);
  });
}

Value fold_steps(Value x, std::map<NodeId, Value>& done) {
  if (x.op() == Op::Constant) return x;
  if (done.contains(x.id())) return done.at(x.id());
  std::vector<Tensor> operands;
  for (const NodeId operand : x.node().operands)
    operands.push_back(fold_steps({x.graph(), operand}, done).node().tensor);
  return done[x.id()] = x.graph().add_constant(evaluate_node(x.graph(), x.node(), operands));
}

}  // namespace

std::optional<std::vector<double>> possible_values(Value x) {
  std::vector<double> values = Analysis().of(x).list;
  std::erase_if(values, [](double each) { return std::isnan(each); });
  return values.empty() ? std::nullopt : std::optional(values);
}

Value folded(Value value) {
  const bool is_known = !value.node().operands.empty() &&
                        std::ranges::all_of(value.node().operands, [&](NodeId operand) {
                          return value.graph()[operand].op == Op::Constant;
                        });
  std::map<NodeId, Value> done;
  return is_known && value.node().symbols().empty() ? fold_steps(value, done) : value;
}

Value folded_whole(Value value) {
  std::map<NodeId, Value> done;
  return is_computed_from_constants(value, kMostSteps) ? fold_steps(value, done) : value;
}

}  // namespace tenon::sdk

// What can be known of a growing graph's values before it runs.
#pragma once

#include <map>
#include <set>

#include "tenon/sdk/frontend/run_time_dims.h"
#include "tenon/sdk/frontend/symbolic.h"

namespace tenon::frontend {

class KnownValues {
 public:
  // `samples` stand in for inputs where a value is demanded.
  KnownValues(Graph& graph, const std::map<std::string, Tensor>& samples,
              std::map<std::string, Interval> run_time_ranges)
      : graph_(graph), samples_(samples), run_time_dims_(graph, std::move(run_time_ranges)) {}

  RunTimeDims& run_time_dims() { return run_time_dims_; }

  // Both demand the value. One that cannot be had is an error, which says what it depends on.
  Tensor tensor(Value value);
  Elements elements(Value value);

  // Whether the elements can be had without binding any input but short lists of numbers.
  bool is_cheap_to_demand(Value value);
  // Notes that the model might be imported if the value were known.
  void wish_for(Value value) { wished_.push_back(value.id()); }

  // The value of a tensor that is computed from constants alone.
  std::optional<Tensor> find_tensor(Value value);

  // The elements of a small tensor of whole numbers that depends on no input. If they pass through
  // a type that could round an open size, the run checks that it does not.
  std::optional<Elements> find_elements(Value value);
  // One element of such a tensor, as a scalar that depends on no more than it must.
  Value element_of(Value value, int64_t position, int depth = 0);

  // Replaces the result of shape arithmetic by constants and DimValue nodes.
  Value simplify(Value value);

  // The inputs whose samples were demanded. The graph is right only for those values of them.
  const std::set<std::string>& sampled_inputs() const { return sampled_inputs_; }
  // The inputs with samples on which the last wish that has any depends.
  std::set<std::string> wished_inputs() const;

 private:
  // The most variable thing that a node is computed from.
  enum class Dependence : uint8_t { Constants, Dims, Inputs };

  Dependence dependence(Value value);
  std::optional<Elements> unchecked_elements(Value value);
  // In order, `value` and the nodes behind it, not looking past those that are `done`.
  std::set<NodeId> pending(Value value, const std::function<bool(NodeId)>& done) const;
  // Charges for evaluating `value`, if that is within the budget.
  bool afford(Value value);
  void take_samples(Value value);
  Tensor evaluate(Value value);

  Graph& graph_;
  const std::map<std::string, Tensor>& samples_;
  RunTimeDims run_time_dims_;
  std::vector<NodeId> wished_;
  std::vector<Dependence> dependences_;
  // By node, as far as `dependences_` goes: whether it is computed from constants and short
  // samples.
  std::vector<bool> is_cheap_;
  std::set<NodeId> too_costly_;
  int64_t spent_ = 0;
  std::map<NodeId, Tensor> tensors_;
  std::map<NodeId, std::optional<Elements>> elements_;
  // Those whose elements, or those of a node behind them, take a check.
  std::set<NodeId> inexact_;
  std::set<std::string> sampled_inputs_;
};

}  // namespace tenon::frontend

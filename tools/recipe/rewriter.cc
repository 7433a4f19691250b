#include "tenon/recipe/rewriter.h"

#include <algorithm>

#include "tenon/ir/rewrite.h"
#include "tenon/recipe/custom_encoding.h"
#include "tenon/recipe/layer_forms.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/tensor_ops.h"
#include "tenon/support/suggest.h"

namespace tenon::recipe {
namespace {

void check_fit(const Graph& graph, const Layer& layer, const Choice& choice) {
  const bool is_table = layer.kind == Layer::Kind::Table;
  if (is_table && choice.rounds_input()) {
    fail("{}: '{}' is a table, whose input is indices; remove `input`", choice.origin, layer.name);
  }
  const int64_t channels =
      is_table ? 0 : graph[graph[layer.node].operands[0]].type.shape.back().constant();
  for (const auto* list : {&choice.smoothing, &choice.mean, &choice.deviation}) {
    if (list->empty() || std::ssize(*list) == channels) continue;
    fail(
        "{}: the layer '{}' has {} channels, but a list for it has {} numbers; make the recipe "
        "again for this model",
        choice.origin, layer.name, channels, list->size());
  }
}

class Rewriter {
 public:
  Rewriter(const Graph& prepared, const std::vector<Layer>& layers,
           const std::vector<std::vector<Choice>>& options, const driver::Environment& environment)
      : prepared_(prepared), layers_(layers), options_(options), forms_(prepared, environment) {
    for (size_t i = 0; i < layers.size(); ++i) {
      layer_at_[layers[i].node] = i;
      const NodeId input = prepared[layers[i].node].operands[0];
      for (size_t option = 0; option < options[i].size(); ++option) {
        const Choice& choice = options[i][option];
        // A layer in a branch cannot round what those outside it read.
        if (choice.rounds_input() && choice.shares_input && !layers[i].is_nested &&
            !prepared.is_output(input)) {
          sharers_.try_emplace(input, i, option);
        }
      }
    }
  }

  Graph rewritten() {
    return rewrite(prepared_, [&](Value copy, NodeId original) {
      const auto layer = layer_at_.find(original);
      Value result =
          layer != layer_at_.end() ? replaced(copy, layer->second) : with_merged_bias(copy);
      if (const auto sharer = sharers_.find(original); sharer != sharers_.end()) {
        const auto [i, option] = sharer->second;
        const Choice& choice = options_[i][option];
        exact_inputs_[original] = result;
        result = if_chosen(i, option,
                           restore_input(round_input(result, layers_[i], choice), layers_[i],
                                         choice, result.dtype()),
                           result);
      }
      return result;
    });
  }

 private:
  Value replaced(Value copy, size_t i) {
    const Layer& layer = layers_[i];
    const auto exact = exact_inputs_.find(prepared_[layer.node].operands[0]);
    const Value x = exact != exact_inputs_.end() ? exact->second : copy.operand(0);
    Value result = copy;
    for (size_t option = 0; option < options_[i].size(); ++option) {
      const Choice& choice = options_[i][option];
      // Equal roundings of one input are merged by the passes.
      const Value y = choice.rounds_input()
                          ? forms_.on_integers(copy, round_input(x, layer, choice), layer, choice)
                          : forms_.on_floats(copy, layer, choice);
      if (y.op() == Op::Add) corrections_.insert(y.id());
      result = if_chosen(i, option, cast(y, copy.dtype()), result);
    }
    return result;
  }

  // No pass regroups additions, so a layer's bias joins its correction here.
  Value with_merged_bias(Value copy) const {
    if (copy.op() != Op::Add) return copy;
    for (const size_t side : {0, 1}) {
      const Value y = copy.operand(side);
      const Value bias = copy.operand(1 - side);
      if (corrections_.contains(y.id()) && bias.op() == Op::Constant)
        return y.operand(0) + (y.operand(1) + bias);
    }
    return copy;
  }

  Value if_chosen(size_t layer, size_t option, Value chosen, Value otherwise) const {
    Graph& graph = chosen.graph();
    if (graph.inputs().empty() || graph.inputs().back().name != kSwitches) return chosen;
    const Value own =
        frontend::row_at({graph, graph.inputs().back().node}, 0, static_cast<int64_t>(layer));
    return select(frontend::equal(own, scalar_like(own, static_cast<int64_t>(option) + 1)), chosen,
                  otherwise);
  }

  const Graph& prepared_;
  const std::vector<Layer>& layers_;
  const std::vector<std::vector<Choice>>& options_;
  LayerForms forms_;
  std::map<NodeId, size_t> layer_at_;
  // By the input: the layer and the option whose rounding all its readers get, and what it was.
  std::map<NodeId, std::pair<size_t, size_t>> sharers_;
  std::map<NodeId, Value> exact_inputs_;
  std::set<NodeId> corrections_;
};

}  // namespace

Recipe complete(const Graph& prepared, const std::vector<Layer>& layers, const Recipe& recipe,
                const std::string& otherwise, const driver::Environment& environment) {
  check_format(environment, otherwise);
  Recipe whole;
  std::map<std::string, size_t> positions;
  for (const Layer& layer : layers) {
    positions[layer.name] = whole.size();
    whole.push_back({.layer = layer.name, .weights = otherwise});
  }
  for (const Choice& choice : recipe) {
    if (!positions.contains(choice.layer)) {
      std::vector<std::string> names;
      for (const Layer& layer : layers) names.push_back(layer.name);
      fail("{}: the model has no layer named '{}'{}\n`tenon quantize --save-recipe` lists them.",
           choice.origin, choice.layer, did_you_mean(choice.layer, names));
    }
    frontend::within(choice.origin, [&] { check_format(environment, choice.weights); });
    const size_t position = positions.at(choice.layer);
    if (!choice.is_float()) check_fit(prepared, layers[position], choice);
    whole[position] = choice;
  }
  return whole;
}

Graph apply(const Graph& prepared, const std::vector<Layer>& layers, const Recipe& recipe,
            const driver::Environment& environment) {
  std::vector<std::vector<Choice>> options(layers.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    if (!recipe[i].is_float()) options[i].push_back(recipe[i]);
  }
  return Rewriter(prepared, layers, options, environment).rewritten();
}

Graph with_switches(const Graph& prepared, const std::vector<Layer>& layers,
                    const std::vector<std::vector<Choice>>& options,
                    const driver::Environment& environment) {
  Graph switched = prepared;
  switched.add_input(std::string(kSwitches), {DType::I32, {std::ssize(layers)}});
  return Rewriter(switched, layers, options, environment).rewritten();
}

}  // namespace tenon::recipe

#include "tenon/sdk/frontend/state.h"

#include <fmt/format.h>

#include <algorithm>

#include "tenon/ir/ops.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/run_time_dims.h"
#include "tenon/support/suggest.h"

namespace tenon::frontend {
namespace {

// What stands in `name` for the pattern's star, if it matches.
std::optional<std::string> match_star(const std::string& pattern, const std::string& name) {
  if (pattern == name) return "*";
  const size_t star = pattern.find('*');
  if (star == std::string::npos || name.size() + 1 < pattern.size() ||
      !name.starts_with(pattern.substr(0, star)) || !name.ends_with(pattern.substr(star + 1))) {
    return std::nullopt;
  }
  return name.substr(star, name.size() + 1 - pattern.size());
}

[[noreturn]] void reject_port(const char* role, const std::string& name,
                              const std::vector<Graph::Port>& ports) {
  std::vector<std::string> names;
  for (const Graph::Port& port : ports) names.push_back(port.name);
  const std::string hint = did_you_mean(name, names);
  fail("the state names the {} '{}', which the model lacks{}", role, name,
       hint.empty() ? "; `tenon inspect` lists what it has" : hint);
}

struct Cache {
  NodeId input = 0;
  int64_t axis = 0;
  int64_t capacity = 0;
};

class StateDeclarer {
 public:
  explicit StateDeclarer(wire::Imported& model) : graph_(model.graph), state_(model.state) {}

  void add_pairs(const std::string& inputs, const std::string& outputs) {
    bool has_matched = false;
    for (const Graph::Port& input : graph_.inputs()) {
      const std::optional<std::string> text = match_star(inputs, input.name);
      if (!text) continue;
      has_matched = true;
      std::string name = outputs;
      if (const size_t star = name.find('*'); star != std::string::npos)
        name.replace(star, 1, *text);
      const auto output = std::ranges::find(graph_.outputs(), name, &Graph::Port::name);
      if (output == graph_.outputs().end()) reject_port("output", name, graph_.outputs());
      add(input, *output);
    }
    if (!has_matched) reject_port("input", inputs, graph_.inputs());
  }

  void finish() {
    if (!caches_.empty()) graph_ = with_fixed_caches();
  }

 private:
  void add(const Graph::Port& input, const Graph::Port& output) {
    for (const wire::State::Tensor& earlier : state_.tensors) {
      if (earlier.input != input.name && earlier.output != output.name) continue;
      fail("the state names '{}' twice; give each input one output of its own",
           earlier.input == input.name ? input.name : output.name);
    }
    const bool grows = graph_[input.node].type != graph_[output.node].type;
    if (grows) add_cache(input, output);
    state_.tensors.push_back({input.name, output.name, grows});
  }

  void add_cache(const Graph::Port& input, const Graph::Port& output) {
    const Node& result = graph_[output.node];
    const TensorType& type = graph_[input.node].type;
    if (std::ranges::count(type.shape, Dim(0)) != 0) {
      fail(
          "the state '{}' is {}, which holds nothing; give its length a range, as in --dim "
          "NAME=0..1024",
          input.name, to_string(type));
    }
    if (result.op != Op::Concat || result.operands.front() != input.node) {
      fail(
          "'{}' is {} and '{}' is {}, so the one cannot become the other; a state must keep its "
          "type, or grow by one Concat that starts with the input",
          output.name, to_string(result.type), input.name, to_string(type));
    }
    const int64_t axis = result.integer("axis");
    const Symbol* length = type.shape[axis].as_symbol();
    if (length == nullptr || length->range.min != 0 || length->typical > 0) {
      fail(
          "the cache '{}' starts empty, so its axis {} needs a range from 0, as in --dim "
          "{}=0..1024",
          input.name, axis, length != nullptr ? RunTimeDims::source_of(length->name) : "NAME");
    }
    const Dim& next = result.type.shape[axis];
    if (next.is_open()) {
      fail("the cache '{}' grows to {}; give each of those dims a size or a range with --dim",
           input.name, to_string(next));
    }
    if (!state_.length.is_constant() &&
        (state_.length != type.shape[axis] || state_.next_length != next)) {
      fail(
          "all caches must grow alike, but '{}' goes from {} to {}, and an earlier one from {} to "
          "{}",
          input.name, length->name, to_string(next), to_string(state_.length),
          to_string(state_.next_length));
    }
    state_.length = type.shape[axis];
    state_.next_length = next;
    caches_[output.node] = {input.node, axis, next.bounds().max};
  }

  Graph with_fixed_caches() const {
    Graph graph;
    std::vector<Value> values(graph_.size());
    // The whole caches, by the nodes that were their filled parts.
    std::map<NodeId, Value> wholes;
    for (const auto& [name, id] : graph_.inputs()) {
      const auto cache =
          std::ranges::find(caches_, id, [](const auto& entry) { return entry.second.input; });
      TensorType type = graph_[id].type;
      if (cache != caches_.end()) type.shape[cache->second.axis] = cache->second.capacity;
      values[id] = wholes[id] = graph.add_input(name, type);
    }
    for (const auto& [output, cache] : caches_) {
      graph.set_origin(graph_[output].origin);
      values[cache.input] = slice_axis(wholes[cache.input], cache.axis, 0, state_.length);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op == Op::Input) continue;
      graph.set_origin(graph_[id].origin);
      std::vector<Value> operands;
      for (const NodeId operand : graph_[id].operands) operands.push_back(values[operand]);
      const auto found = caches_.find(id);
      if (found == caches_.end()) {
        values[id] = clone(graph, graph_[id], operands);
        continue;
      }
      const auto& [input, axis, capacity] = found->second;
      const Value fresh = concat({operands.begin() + 1, operands.end()}, axis);
      const Value start = reshape(dim_value(graph, state_.length), Shape(fresh.rank(), 1));
      wholes[id] = update_slice(wholes[input], start, fresh, axis, false);
      values[id] = slice_axis(wholes[id], axis, 0, state_.next_length);
    }
    for (const auto& [name, id] : graph_.outputs()) {
      const bool is_state =
          std::ranges::count(state_.tensors, name, &wire::State::Tensor::output) != 0;
      graph.add_output(name, (is_state && caches_.contains(id) ? wholes[id] : values[id]).id());
    }
    return without_dead_nodes(graph);
  }

  Graph& graph_;
  wire::State& state_;
  // By their Concats.
  std::map<NodeId, Cache> caches_;
};

}  // namespace

void declare_state(wire::Imported& model,
                   const std::vector<std::pair<std::string, std::string>>& pairs) {
  StateDeclarer declarer(model);
  for (const auto& [input, output] : pairs) declarer.add_pairs(input, output);
  declarer.finish();
}

Value add_started_flag(Graph& graph, wire::State& state) {
  const wire::State::Tensor& names =
      state.tensors.emplace_back("tenon.started", "tenon.started.next");
  const Value flag = graph.add_input(names.input, {DType::Bool, {}});
  graph.add_output(names.output, scalar_like(flag, int64_t{1}).id());
  return flag;
}

}  // namespace tenon::frontend

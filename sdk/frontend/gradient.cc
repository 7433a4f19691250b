#include "tenon/sdk/frontend/gradient.h"

#include <algorithm>

#include "tenon/ir/decompose.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/gradient_rules.h"
#include "tenon/sdk/frontend/gradient_trace.h"
#include "tenon/sdk/frontend/messages.h"

namespace tenon::frontend {
namespace {

// By position, the gradients of those results of a loop or a branch that have one.
using ResultGradients = std::map<int64_t, Value>;

// Goes through traced nodes from the last to the first. Nothing inside a loop or a branch can be
// seen from outside, so the backward pass of each computes its body again.
class Sweep {
 public:
  Sweep(Graph& graph, Variation& variation) : graph_(graph), variation_(variation) {}

  void run(NodeId first, NodeId last, Adjoints& adjoints) {
    std::map<NodeId, ResultGradients> results;
    for (NodeId id = last; id-- > first;) {
      const Value y(graph_, id);
      if (y.op() != Op::Input && y.op() != Op::Constant) graph_.set_origin(y.node().origin);
      if (y.op() == Op::EndLoop) {
        if (results.contains(id)) reverse_loop(y, results[id], adjoints);
        id = y.operand(0).id();
      } else if (y.op() == Op::EndIf) {
        if (results.contains(id)) reverse_branch(y, results[id], adjoints);
        id = y.operand(0).operand(0).id();
      } else if (!adjoints.has(y) || y.op() == Op::Input) {
        continue;
      } else if (y.op() == Op::Result) {
        results[y.operand(0).id()][y.node().integer("position")] = adjoints.of(y);
      } else if (!apply_gradient_rule(y, adjoints.of(y), adjoints)) {
        const NodeId start = graph_.size();
        const Value definition = decompose(y);
        Trace trace(graph_, graph_, variation_);
        retrace(trace, start, graph_.size(), {{definition.id(), adjoints.of(y)}}, adjoints);
      }
    }
  }

  // Copies some nodes and sweeps the copies, starting with these gradients of the originals.
  void retrace(Trace& trace, NodeId first, NodeId last,
               const std::vector<std::pair<NodeId, Value>>& seeds, Adjoints& adjoints) {
    const NodeId start = graph_.size();
    trace.copy(first, last);
    const NodeId end = graph_.size();
    for (const auto& [original, seed] : seeds)
      adjoints.add(trace[original], respelled(seed, trace[original].shape()));
    run(start, end, adjoints);
  }

 private:
  // The varying floats that a loop or a branch takes from outside, but for its initial values.
  std::vector<Value> captured(NodeId header, NodeId footer, const Adjoints& adjoints) const {
    std::set<NodeId> ids;
    for (NodeId id = header + 1; id <= footer; ++id)
      ids.insert(graph_[id].operands.begin(), graph_[id].operands.end());
    std::vector<Value> values;
    for (const NodeId id : ids) {
      const Value x(graph_, id);
      if (id < header && is_float(x.dtype()) && adjoints.wants(x)) values.push_back(x);
    }
    return values;
  }

  void reverse_branch(Value footer, const ResultGradients& results, Adjoints& adjoints) {
    const Value middle = footer.operand(0);
    const Value header = middle.operand(0);
    const std::vector<Value> outer = captured(header.id(), footer.id(), adjoints);
    const auto arm_ending_at = [&](Value end) {
      return [&, end] {
        std::vector<std::pair<NodeId, Value>> seeds;
        for (const auto& [position, g] : results)
          seeds.emplace_back(end.operand(position + 1).id(), g);
        Trace trace(graph_, graph_, variation_);
        Adjoints own(variation_.varying, false);
        retrace(trace, end.operand(0).id() + 1, end.id(), seeds, own);
        std::vector<Value> gradients;
        for (const Value x : outer) gradients.push_back(own.of(x));
        return gradients;
      };
    };
    const std::vector<Value> gradients = branch(graph_, header.node().dims("condition")[0],
                                                arm_ending_at(middle), arm_ending_at(footer));
    for (size_t i = 0; i < outer.size(); ++i) adjoints.add(outer[i], gradients[i]);
  }

  // It carries the gradients of the values that the loop took from outside, and then of its floats.
  void reverse_loop(Value footer, const ResultGradients& results, Adjoints& adjoints) {
    if (!variation_.tapes.contains(footer.id())) {
      fail(
          "the loop from '{}' has no gradient, since a value that it carries changes shape; give "
          "that value its final size from the start",
          footer.node().origin);
    }
    const Value header = footer.operand(0);
    const std::vector<Value> tape = variation_.tapes.at(footer.id());
    const std::vector<Value> outer = captured(header.id(), footer.id(), adjoints);
    const Dim passes = footer.node().dims("passes")[0];
    std::vector<Value> initial;
    for (const Value x : outer) initial.push_back(adjoints.of(x));
    Ints floats;
    for (int64_t position = 0; position < std::ssize(tape); ++position) {
      const Value x = header.operand(position);
      if (!is_float(x.dtype())) continue;
      floats.push_back(position);
      initial.push_back(results.contains(position) ? results.at(position)
                                                   : broadcast(zero_like(x), x.shape()));
    }

    const auto pass = [&](const Dim& count, const std::vector<Value>& sums) {
      Trace trace(graph_, graph_, variation_);
      const Dim index = trace.rename(*header.node().dims("index")[0].as_symbol());
      graph_.add(
          {.op = Op::SetDim, .attributes = {{"dims", {index}}, {"value", {passes - 1 - count}}}});
      const std::vector<Value> carried = restore(trace, header, footer, tape, index);
      Adjoints own(variation_.varying, true);
      for (size_t i = 0; i < outer.size(); ++i) own.set(outer[i], sums[i]);
      std::vector<std::pair<NodeId, Value>> seeds;
      for (size_t i = 0; i < floats.size(); ++i)
        seeds.emplace_back(footer.operand(floats[i] + 1).id(), sums[outer.size() + i]);
      for (const auto& [position, g] : results) {
        if (position >= std::ssize(tape))
          seeds.emplace_back(footer.operand(position + 1).id(), row_at(g, 0, index));
      }
      retrace(trace, header.id() + 1, footer.id(), seeds, own);
      LoopPass done;
      for (const Value x : outer) done.next.push_back(own.of(x));
      for (const int64_t position : floats) done.next.push_back(own.of(carried[position]));
      return done;
    };
    const std::vector<Value> sums =
        repeat(graph_, {.count = passes, .initial = initial}, pass).last;
    for (size_t i = 0; i < outer.size(); ++i) adjoints.set(outer[i], sums[i]);
    for (size_t i = 0; i < floats.size(); ++i)
      adjoints.add(header.operand(floats[i]), sums[outer.size() + i]);
  }

  // The values that a pass started from, by position. One that the body does not read is zeros.
  std::vector<Value> restore(Trace& trace, Value header, Value footer,
                             const std::vector<Value>& tape, const Dim& index) {
    std::vector<Value> carried;
    for (size_t position = 0; position < tape.size(); ++position) {
      const Value like = header.operand(position);
      carried.push_back(tape[position] == Value() ? broadcast(zero_like(like), like.shape())
                                                  : row_at(tape[position], 0, index));
      if (is_float(like.dtype())) variation_.varying.insert(carried.back().id());
    }
    for (NodeId id = header.id(); id < footer.id(); ++id) {
      const Node& node = graph_[id];
      if (node.op == Op::Carried && node.operands[0] == header.id())
        trace.bind(id, carried[node.integer("position")]);
    }
    return carried;
  }

  Graph& graph_;
  Variation& variation_;
};

NodeId port_named(const std::vector<Graph::Port>& ports, const std::string& name,
                  std::string_view role) {
  const auto found = std::ranges::find(ports, name, &Graph::Port::name);
  if (found != ports.end()) return found->node;
  std::vector<std::string> names;
  for (const Graph::Port& port : ports) names.push_back(port.name);
  fail("the gradient names the {0} '{1}', which the model lacks; its {0}s are: {2}", role, name,
       list_names(names));
}

}  // namespace

Graph gradient(const Graph& graph, const std::string& of, const std::vector<std::string>& wrt,
               const std::vector<std::string>& kept, const GradientUse& use) {
  const NodeId loss = port_named(graph.outputs(), of, "output");
  const TensorType& type = graph[loss].type;
  if (!is_float(type.dtype) || element_count(type.shape) != 1) {
    fail(
        "a gradient is that of one float, and '{}' is {}; give the model an output that sums it up",
        of, to_string(type));
  }
  if (wrt.empty()) fail("name at least one input or weight to differentiate with respect to");
  Graph result;
  Variation variation;
  Trace trace(graph, result, variation);
  for (const auto& [name, id] : graph.inputs())
    trace.bind(id, result.add_input(name, graph[id].type));
  for (const std::string& name : wrt) {
    const Value x = trace[port_named(graph.inputs(), name, "input")];
    if (!is_float(x.dtype()))
      fail("'{}' is {}, and only floats have gradients; leave it out", name, to_string(x.type()));
    if (!variation.varying.insert(x.id()).second) fail("the gradient names '{}' twice", name);
  }
  Adjoints adjoints(variation.varying, false);
  const Value one = result.add_constant(Tensor::of(type.dtype, to_ints(type.shape), {1.0}));
  Sweep(result, variation).retrace(trace, 0, graph.size(), {{loss, one}}, adjoints);
  result.add_output(of, trace[loss].id());
  for (const std::string& name : wrt) {
    const Value x = trace[port_named(graph.inputs(), name, "input")];
    if (use) {
      use(name, x, adjoints.of(x));
    } else {
      result.add_output(std::string(kGradientPrefix) + name, adjoints.of(x).id());
    }
  }
  for (const std::string& name : kept) {
    if (name != of)
      result.add_output(name, trace[port_named(graph.outputs(), name, "output")].id());
  }
  return without_dead_nodes(result);
}

std::vector<Value> pull_back(const std::vector<Value>& arguments,
                             const std::function<Value(const std::vector<Value>&)>& function,
                             Value result_gradient) {
  Graph& graph = result_gradient.graph();
  Variation variation;
  // Each gets a node of its own, since two may be one value.
  std::vector<Value> own;
  for (const Value x : arguments) {
    own.push_back(operation(Op::Reshape, {x}, {}, {.shape = x.shape()}));
    variation.varying.insert(own.back().id());
  }
  const NodeId first = graph.size();
  const Value result = function(own);
  const NodeId last = graph.size();
  Trace trace(graph, graph, variation);
  Adjoints adjoints(variation.varying, false);
  Sweep(graph, variation)
      .retrace(trace, first, last, {{result.id(), cast(result_gradient, result.dtype())}},
               adjoints);
  for (Value& x : own) x = adjoints.of(x);
  return own;
}

}  // namespace tenon::frontend

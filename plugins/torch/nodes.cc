#include "nodes.h"

#include <algorithm>
#include <stdexcept>

#include "tenon/ir/size_conflict.h"
#include "tenon/sdk/frontend/messages.h"

namespace tenon::torch {
namespace {

constexpr size_t kMostSpellings = 16;

bool is_tensor(const Argument& argument) { return argument.kind == Argument::Kind::Tensor; }

// These run a subgraph in a mode that the declared types already show.
bool is_wrapper(const NodeDef& node) { return node.target.starts_with("higher_order.wrap_with_"); }

// Its results are declared by formulas, which leaves it nothing to do.
bool is_size_arithmetic(const NodeDef& node) {
  const auto is_number = [](const Argument& result) {
    return result.kind == Argument::Kind::Symbolic;
  };
  const bool is_pythons =
      node.target.starts_with("_operator.") || node.target.starts_with("math.") ||
      node.target.starts_with("torch.sym_") || node.target.starts_with("torch._sym_");
  return !node.results.empty() && std::ranges::all_of(node.results, is_number) &&
         (is_pythons || node.target.starts_with("aten.sym_"));
}

bool has_size(Scope& scope, const Argument& argument, const Dim& size) {
  if (is_tensor(argument))
    return std::ranges::count(scope.alias(argument.text).value().shape(), size) != 0;
  return std::ranges::any_of(argument.items,
                             [&](const Argument& item) { return has_size(scope, item, size); });
}

Results apply(const Operator& definition, Call& call, const GraphDef& graph) {
  const std::vector<Argument>& declared = call.node().results;
  if ((definition.traits & Operator::ByParts) == 0 || declared.empty() || !is_tensor(declared[0]) ||
      !graph.tensor(declared[0].text).is_complex)
    return definition(call);
  call.select_part(0);
  Results results = definition(call);
  call.select_part(1);
  const Results imaginary = definition(call);
  for (size_t i = 0; i < results.size(); ++i) {
    const Shape shape = broadcast_shapes(results[i].shape(), imaginary[i].shape());
    results[i] = joined_parts({broadcast(results[i], shape), broadcast(imaginary[i], shape)});
  }
  return results;
}

void define_result(Scope& scope, Call& call, const OperatorForm& form, const Argument& name,
                   Value value) {
  if (!is_tensor(name) || !call.is_tensor(0)) return scope.define(name, value);
  const int traits = form.definition->traits;
  const std::string& first = call.argument(0).text;
  const TensorDef& declared = scope.definition().tensor(name.text);
  Alias self = scope.alias(first);
  value = scope.conform(name.text, value);
  const bool may_share = (traits & Operator::View) != 0 ||
                         ((traits & Operator::MayView) != 0 && !call.flag("copy") &&
                          have_same_layout(declared, scope.definition().tensor(first)));
  if (form.is_in_place && (traits & Operator::View) == 0) {
    if (declared.is_complex) fail("complex tensors cannot be changed in place");
    if (value != self.value()) self.write(value);
    scope.define(name.text, self);
  } else if (may_share && !form.copies && is_view_of(value, self.base())) {
    scope.define(name.text, self.viewed_as(value));
  } else {
    scope.define(name, value);
  }
}

}  // namespace

bool is_supported(const NodeDef& node, const PluginOperators& foreign) {
  return is_wrapper(node) || is_size_arithmetic(node) ||
         find_operator(node.target, true).definition != nullptr || foreign.defines(node);
}

void for_each_node(const GraphDef& graph, const std::function<void(const NodeDef&)>& visit) {
  for (const NodeDef& node : graph.nodes) {
    visit(node);
    for (const auto& [name, argument] : node.arguments) {
      if (argument.graph) for_each_node(*argument.graph, visit);
    }
  }
}

NodeImporter::NodeImporter(Graph& graph, KnownValues& known, const PluginOperators& foreign)
    : context_{graph, known, std::bind_front(&NodeImporter::add_subgraph, this)},
      foreign_(foreign) {}

void NodeImporter::add_nodes(Scope& scope) {
  for (const NodeDef& node : scope.definition().nodes) {
    const std::string place = node.source.empty() ? "" : ", from " + node.source;
    within(fmt::format("node '{}' ({}{})", node.name, node.target, place),
           [&] { add_node(scope, node); });
  }
}

Refusals NodeImporter::try_nodes(Scope& scope) {
  Refusals refusals;
  for (const NodeDef& node : scope.definition().nodes) {
    try {
      add_node(scope, node);
    } catch (const Error& error) {
      if (error.status() != TENON_FAILED) throw;
      refusals[node.name] = error.what();
      context_.graph.open_scopes().clear();
      stand_in_for(scope, node);
    }
  }
  return refusals;
}

void NodeImporter::stand_in_for(Scope& scope, const NodeDef& node) {
  Graph& graph = context_.graph;
  for (const Argument& result : node.results) {
    if (result.kind == Argument::Kind::Symbolic) {
      const DType dtype = scope.definition().number(result.text).dtype;
      scope.define(result, graph.add_input(result.text, {dtype, {}}));
    }
    if (!is_tensor(result) || !scope.definition().tensor(result.text).stored_dtype) continue;
    for (const Formula& size : scope.definition().tensor(result.text).sizes) {
      for (const std::string& name : scope.symbols().free_symbols(size))
        scope.symbols().bind(name, Symbol::named(name, {0, kMaxOpenSize}, kTypicalSize));
    }
    scope.define(result, graph.add_input(result.text, scope.type_of(result.text)));
  }
}

// PyTorch has shown that the sizes agree, though perhaps by rules that dims do not have.
void NodeImporter::add_node(Scope& scope, const NodeDef& node) {
  if (is_size_arithmetic(node)) return;
  if (is_wrapper(node)) return add_wrapped(scope, node);
  operators_.emplace(node.name, node.target);
  Call::Spellings spellings;
  while (true) {
    try {
      return attempt(scope, node, spellings);
    } catch (const SizeConflict& conflict) {
      const auto can_change = [&](const Dim& size) {
        const auto has_it = [&](const auto& named) { return has_size(scope, named.second, size); };
        return !size.is_constant() && std::ranges::any_of(node.arguments, has_it);
      };
      std::pair spelling(conflict.second, conflict.first);
      if (!can_change(spelling.first)) std::swap(spelling.first, spelling.second);
      if (!can_change(spelling.first) || spellings.size() == kMostSpellings) throw;
      spellings.push_back(spelling);
    } catch (const std::out_of_range&) {
      fail("its tensors have fewer axes than it needs; export the model again");
    }
  }
}

void NodeImporter::attempt(Scope& scope, const NodeDef& node, const Call::Spellings& spellings) {
  context_.graph.set_origin(node.name);
  Call call(node, scope, context_, spellings);
  const auto is_complex = [&](const auto& named) {
    const Argument& argument = named.second;
    return argument.kind == Argument::Kind::Complex ||
           (is_tensor(argument) && scope.definition().tensor(argument.text).is_complex);
  };
  const OperatorForm form =
      find_operator(node.target, std::ranges::any_of(node.arguments, is_complex));
  if (form.definition == nullptr && !foreign_.defines(node)) fail("Tenon has no such operator");
  const Results results = form.definition != nullptr
                              ? apply(*form.definition, call, scope.definition())
                              : foreign_.add(call);
  call.refuse_unread();
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (!call.wants(i)) continue;
    if (i >= results.size() || results[i] == Value()) fail("its result {} is not supported", i);
    if (form.definition == nullptr) {
      scope.define(node.results[i], results[i]);
    } else {
      define_result(scope, call, form, node.results[i], results[i]);
    }
  }
  for (const auto& [name, contents] : call.writes()) scope.alias(name).write(contents);
}

void NodeImporter::add_wrapped(Scope& scope, const NodeDef& node) {
  const auto body = std::ranges::find_if(
      node.arguments, [](const auto& each) { return each.second.graph != nullptr; });
  if (body == node.arguments.end()) fail("it needs a graph");
  const GraphDef& graph = *body->second.graph;
  require_count("its graph's inputs", graph.inputs.size(), node.arguments.end() - body - 1);
  require_count("its graph's outputs", graph.outputs.size(), node.results.size());
  Scope inner(graph, scope.symbols());
  for (int64_t i = 0; i < std::ssize(graph.inputs); ++i) {
    if (is_tensor(graph.inputs[i]))
      inner.define(graph.inputs[i].text, scope.alias(body[i + 1].second.text));
  }
  add_nodes(inner);
  scope.symbols() = inner.symbols();
  const bool stops_gradients = node.target.ends_with("set_grad_enabled") &&
                               node.arguments[0].second.number == Scalar(int64_t{0});
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (!is_tensor(node.results[i])) continue;
    Alias result = inner.alias(graph.outputs[i].text);
    scope.define(node.results[i].text,
                 stops_gradients ? result.viewed_as(stop_gradient(result.value())) : result);
  }
}

std::vector<Value> NodeImporter::add_subgraph(Scope& outer, const GraphDef& graph,
                                              const std::vector<Value>& arguments) {
  require_count("its graph's inputs", graph.inputs.size(), arguments.size());
  const RunTimeDims::Scope dims(context_.known.run_time_dims());
  Scope scope(graph, outer.symbols());
  for (size_t i = 0; i < arguments.size(); ++i) scope.define(graph.inputs[i], arguments[i]);
  add_nodes(scope);
  for (const Argument& input : graph.inputs) {
    if (is_tensor(input) && scope.alias(input.text).was_written())
      fail("its graph changes the input '{}' in place; change a clone, and return that",
           input.text);
  }
  std::vector<Value> outputs;
  for (const Argument& output : graph.outputs)
    outputs.push_back(scope.value_of(output, context_.graph));
  return outputs;
}

}  // namespace tenon::torch

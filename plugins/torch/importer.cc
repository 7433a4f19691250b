#include "importer.h"

#include <algorithm>

#include "inputs.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/state.h"

namespace tenon::torch {
namespace {

void check_operators(const Program& program, const PluginOperators& foreign) {
  std::map<std::string, std::vector<const NodeDef*>> unsupported;
  for_each_node(program.graph, [&](const NodeDef& node) {
    if (!is_supported(node, foreign)) unsupported[node.target].push_back(&node);
  });
  if (unsupported.empty()) return;
  std::string lines;
  for (const auto& [target, nodes] : unsupported) {
    lines += fmt::format("\n  {}: node '{}'", target, nodes[0]->name);
    if (nodes.size() > 1) lines += fmt::format(" and {} more", nodes.size() - 1);
    if (!nodes[0]->source.empty()) lines += ", from " + nodes[0]->source;
  }
  fail(
      "the model uses unsupported operators:{}\nsave program.run_decompositions(), which spells "
      "most operators with simpler ones, or run the model with torch.compile(backend=\"tenon\")",
      lines);
}

// The archive's members that are read so far, which tied weights share.
using Storages = std::map<std::pair<std::string, DType>, Tensor>;

class Importer {
 public:
  Importer(const Program& program, const PluginOperators& foreign,
           const wire::ImportRequest& request)
      : program_(program), request_(request), nodes_(graph_, known_, foreign) {
    wire::ImportRequest of_inputs = request;
    for (const auto& [input, weight] : program.weights) of_inputs.bound.erase(weight.name);
    add_inputs(graph_, known_, scope_, program, of_inputs);
    for (const Argument& input : program.inputs) {
      if (input.text == kSeedInput) nodes_.set_random_key(scope_.value_of(input, graph_));
    }
  }

  Refusals find_refusals() {
    for (const auto& [input, weight] : program_.weights)
      define_weight(input, graph_.add_input(input, scope_.type_of(input)));
    return nodes_.try_nodes(scope_);
  }

  // `states` are the inputs of the weights that change.
  void add_weights(const Archive& archive, Storages& storages,
                   const std::set<std::string>& states) {
    for (const auto& [input, weight] : program_.weights) {
      graph_.set_origin(weight.name);
      within(fmt::format("the weight '{}'", weight.name), [&, &input = input, &weight = weight] {
        if (const std::optional<Value> variable = as_variable(input, weight))
          return define_weight(input, *variable);
        const Value initial = stored_value(archive, storages, input, weight);
        define_weight(input, states.contains(input) ? as_state(weight.name, initial) : initial);
      });
    }
  }

  // Gives the inputs of the weights that the program changes.
  std::set<std::string> add_nodes() {
    nodes_.add_nodes(scope_);
    std::vector<Value> contents;
    for (const auto& [input, result] : program_.mutations)
      contents.push_back(scope_.alias(result).value());
    for (const auto& [name, output] : program_.outputs)
      graph_.add_output(name, scope_.value_of(output, graph_).id());
    for (size_t i = 0; i < contents.size(); ++i)
      scope_.alias(program_.mutations[i].first).write(contents[i]);
    std::set<std::string> changed;
    for (const auto& [input, weight] : program_.weights) {
      if (scope_.alias(input).was_written()) changed.insert(input);
    }
    return changed;
  }

  wire::Imported finish() {
    for (const Argument& input : program_.inputs) {
      if (input.kind == Argument::Kind::Tensor) add_change(input.text, "mutated." + input.text);
    }
    for (const auto& [input, weight] : program_.weights) {
      const bool is_state =
          std::ranges::count(state_.tensors, weight.name, &wire::State::Tensor::input) != 0;
      add_change(input, is_state ? weight.name + ".next" : "mutated." + weight.name);
    }
    if (graph_.outputs().empty()) fail("the model returns no tensor");
    return {.graph = without_dead_nodes(graph_),
            .files = {request_.path},
            .operators = nodes_.operators(),
            .state = state_};
  }

 private:
  void define_weight(const std::string& input, Value value) {
    scope_.define({Argument::Kind::Tensor, input}, value);
  }

  void add_change(const std::string& input, const std::string& output) {
    if (scope_.alias(input).was_written())
      graph_.add_output(output, scope_.alias(input).value().id());
  }

  // A tied weight is one variable, under whichever of its names was asked for.
  std::optional<Value> as_variable(const std::string& input, const WeightDef& weight) {
    for (const auto& [other_input, other] : program_.weights) {
      const bool is_same = other.member == weight.member &&
                           other.stored.offset.hint == weight.stored.offset.hint &&
                           have_same_layout(other.stored, weight.stored) &&
                           scope_.type_of(other_input) == scope_.type_of(input);
      if (!is_same || std::ranges::count(request_.variables, other.name) == 0) continue;
      if (!variables_.contains(other.name))
        variables_[other.name] = graph_.add_input(other.name, scope_.type_of(input));
      return variables_[other.name];
    }
    return std::nullopt;
  }

  Value stored_value(const Archive& archive, Storages& storages, const std::string& input,
                     const WeightDef& weight) {
    const TensorType type = scope_.type_of(input);
    if (const auto bound = request_.bound.find(weight.name); bound != request_.bound.end()) {
      if (bound->second.type() != type)
        fail("it is {}, and cannot be replaced by {}", to_string(type),
             to_string(bound->second.type()));
      return graph_.add_constant(bound->second);
    }
    const std::pair key(weight.member, type.dtype);
    if (!storages.contains(key)) storages[key] = archive.elements(weight.member, type.dtype);
    Shape strides = scope_.symbols().as_shape(weight.stored.strides);
    Dim offset = scope_.symbols().as_dim(weight.stored.offset);
    if (weight.stored.is_complex) {
      for (Dim& stride : strides) stride = stride * 2;
      strides.emplace_back(1);
      offset = offset * 2;
    }
    const Tensor& memory = storages[key];
    if (offset == 0 && element_count(type.shape) == memory.size() && is_row_major(weight.stored))
      return graph_.add_constant(memory.reshaped(to_ints(type.shape)));
    return strided_view(graph_.add_constant(memory), type.shape, strides, offset);
  }

  Value as_state(const std::string& name, Value initial) {
    const Value kept = graph_.add_input(name, initial.type());
    state_.tensors.push_back({name, name + ".next"});
    const auto is_zero_byte = [](std::byte byte) { return byte == std::byte{0}; };
    if (initial.op() == Op::Constant &&
        std::ranges::all_of(initial.node().tensor.bytes(), is_zero_byte))
      return kept;
    if (!has_started_) has_started_ = add_started_flag(graph_, state_);
    return select(*has_started_, kept, initial);
  }

  const Program& program_;
  const wire::ImportRequest& request_;
  const std::map<std::string, Tensor> no_samples_;
  Graph graph_;
  KnownValues known_{graph_, no_samples_, {}};
  Scope scope_{program_.graph, Symbols(graph_, known_, program_.ranges)};
  NodeImporter nodes_;
  std::map<std::string, Value> variables_;
  wire::State state_;
  std::optional<Value> has_started_;
};

}  // namespace

// Only a first import shows which weights are changed through views.
wire::Imported import_program(const Archive& archive, const Program& program,
                              const wire::ImportRequest& request, const PluginOperators& foreign) {
  check_operators(program, foreign);
  Storages storages;
  std::set<std::string> states;
  while (true) {
    Importer importer(program, foreign, request);
    importer.add_weights(archive, storages, states);
    const size_t known = states.size();
    states.merge(importer.add_nodes());
    if (states.size() == known) return importer.finish();
  }
}

Refusals find_refusals(const Program& program, const PluginOperators& foreign) {
  const wire::ImportRequest request;
  return Importer(program, foreign, request).find_refusals();
}

}  // namespace tenon::torch

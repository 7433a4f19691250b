#include "tenon/driver/link.h"

#include <algorithm>
#include <map>
#include <set>

#include "tenon/driver/link_control.h"
#include "tenon/ir/control.h"
#include "tenon/ir/input_dims.h"

namespace tenon::driver {
namespace {

using Role = Program::Buffer::Role;

std::set<Symbol> symbols_set_by_steps(const Graph& graph) {
  std::set<Symbol> symbols;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (Symbol& symbol : symbols_set_by(graph[id])) symbols.insert(std::move(symbol));
  }
  return symbols;
}

Shape largest_shape(Shape shape, const std::set<Symbol>& set_by_steps) {
  const auto is_set_by_a_step = [&](const Symbol& symbol) { return set_by_steps.contains(symbol); };
  for (Dim& size : shape) {
    if (std::ranges::any_of(size.symbols(), is_set_by_a_step)) size = size.bounds().max;
  }
  return shape;
}

// The executor learns each dim from an input's shape, or from a step.
std::vector<Symbol> bound_symbols(const Graph& graph) {
  std::set<Symbol> bound = symbols_set_by_steps(graph);
  for (const Graph::Port& input : graph.inputs()) {
    for (const Dim& dim : graph[input.node].type.shape) {
      if (const Symbol* symbol = symbol_bound_by(dim)) bound.insert(*symbol);
    }
  }
  for (const Symbol& symbol : graph.symbols()) {
    if (bound.contains(symbol)) continue;
    fail(
        "no input has the dim '{0}' as one of its sizes, so a run cannot tell its value. Fix it "
        "with --dim {0}=N",
        symbol.name);
  }
  return {bound.begin(), bound.end()};
}

// Holds a build hook to what Program promises, where a breach would corrupt other buffers.
void check_program(const BuiltRegion& built, const Target& target) {
  const auto& [region, program] = built;
  const auto breach = [&](std::string_view what) {
    bug("the program that target {} built {}", target.name, what);
  };
  std::set<size_t> written_outputs;
  for (const Program::Launch& launch : program.steps) {
    if (launch.scratch_bytes > 0 && !target.is_on_host()) breach("asks for scratch on a device");
    for (const auto& [index, written] : launch.arguments) {
      const Program::Buffer& buffer = program.buffers[index];
      if (!written || buffer.role == Role::Temporary) continue;
      if (buffer.role != Role::Output) breach("writes to an input or a constant");
      written_outputs.insert(buffer.index);
    }
  }
  for (const Program::Buffer& buffer : program.buffers) {
    if (buffer.role != Role::Input && buffer.role != Role::Output) continue;
    const auto& ports = buffer.role == Role::Input ? region.graph.inputs() : region.graph.outputs();
    if (buffer.index >= ports.size()) breach("uses an input or an output that its region lacks");
    if (provably_less(region.graph[ports[buffer.index].node].type.bytes(), buffer.bytes)) {
      breach("takes an input or an output to be larger than it is");
    }
  }
  for (size_t i = 0; i < region.outputs.size(); ++i) {
    const Dim bytes = region.graph[region.graph.outputs()[i].node].type.bytes();
    if (!written_outputs.contains(i) && bytes != 0) breach("leaves an output unwritten");
  }
}

Memory memory_of(const Region& region, const std::vector<Target>& targets) {
  return targets[region.target].is_on_host() ? kHostMemory : static_cast<Memory>(region.target);
}

std::map<NodeId, Memory> memories_of_outputs(const std::vector<BuiltRegion>& regions,
                                             const std::vector<Target>& targets) {
  std::map<NodeId, Memory> memories;
  for (const BuiltRegion& built : regions) {
    for (const NodeId id : built.region.outputs) memories[id] = memory_of(built.region, targets);
  }
  return memories;
}

class Linker {
 public:
  Linker(const Graph& graph, std::vector<Target> targets, const std::vector<BuiltRegion>& regions)
      : graph_(graph),
        linked_{std::move(targets), bound_symbols(graph)},
        values_(graph, linked_),
        control_(graph, linked_, values_, memories_of_outputs(regions, linked_.targets)) {
    for (const auto& [name, id] : graph.inputs()) {
      const Dim bytes = graph[id].type.bytes();
      values_.place(id,
                    values_.add_buffer({Role::Input, linked_.inputs.size(), bytes}, kHostMemory));
      linked_.inputs.push_back({name, graph[id].type, graph[id].type.shape});
    }
    const std::set<Symbol> set_by_steps = symbols_set_by_steps(graph);
    for (const auto& [name, id] : graph.outputs()) {
      const TensorType& type = graph[id].type;
      outputs_.push_back(
          values_.add_buffer({Role::Output, linked_.outputs.size(), type.bytes()}, kHostMemory));
      // On the host, it goes straight to the caller's memory.
      values_.prefer(id, outputs_.back());
      linked_.outputs.push_back({name, type, largest_shape(type.shape, set_by_steps)});
    }
  }

  void add(BuiltRegion built) {
    const Region& region = built.region;
    check_program(built, linked_.targets[region.target]);
    control_.advance_to(region.nodes.front());
    const Memory memory = memory_of(region, linked_.targets);
    for (const NodeId id : region.outputs) values_.place(id, values_.reserve(id, memory));

    // Buffers are resolved at their first use, so nothing is copied early or for nothing.
    std::map<size_t, size_t> resolved;
    for (Program::Launch& step : built.program.steps) {
      LinkedProgram::Launch launch{std::move(step), linked_.modules.size()};
      for (Program::Argument& argument : launch.arguments) {
        const auto [entry, is_new] = resolved.try_emplace(argument.buffer);
        if (is_new) entry->second = resolve(built, built.program.buffers[argument.buffer], memory);
        argument.buffer = entry->second;
      }
      if (launch.scratch_bytes > 0) {
        launch.scratch = values_.add_buffer({.bytes = launch.scratch_bytes}, kHostMemory);
      }
      values_.steps(values_.scope_of(region.nodes.front())).emplace_back(std::move(launch));
    }
    Program& program = built.program;
    std::ranges::move(program.code_dumps, std::back_inserter(program.ir_dumps));
    linked_.modules.push_back({region.target, std::move(program.payload),
                               std::move(program.features), std::move(program.ir_dumps)});
  }

  LinkedProgram finish() && {
    const NodeId end = graph_.size();
    control_.advance_to(end);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const NodeId id = graph_.outputs()[i].node;
      values_.fetch(id, kHostMemory);
      values_.deliver(id, outputs_[i], end);
    }
    linked_.steps = std::move(values_.steps(end));
    return std::move(linked_);
  }

 private:
  size_t resolve(const BuiltRegion& built, const Program::Buffer& buffer, Memory memory) {
    switch (buffer.role) {
      case Role::Input: return values_.fetch(built.region.inputs[buffer.index], memory);
      case Role::Output: return values_.fetch(built.region.outputs[buffer.index], memory);
      case Role::Constant:
        return values_.add_constant(built.program.constants[buffer.index], memory);
      default: return values_.add_buffer(buffer, memory);
    }
  }

  const Graph& graph_;
  LinkedProgram linked_;
  LinkedValues values_;
  ControlLinker control_;
  std::vector<size_t> outputs_;  // Buffers.
};

}  // namespace

LinkedProgram link(const Graph& graph, std::vector<Target> targets,
                   std::vector<BuiltRegion> regions) {
  Linker linker(graph, std::move(targets), regions);
  for (BuiltRegion& region : regions) linker.add(std::move(region));
  return std::move(linker).finish();
}

}  // namespace tenon::driver

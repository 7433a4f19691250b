#include "tenon/driver/link.h"

#include <algorithm>
#include <map>
#include <set>

#include "tenon/driver/copy_elision.h"
#include "tenon/driver/link_control.h"
#include "tenon/ir/control.h"
#include "tenon/ir/input_dims.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/sample_sizes.h"

namespace tenon::driver {
namespace {

using Role = Program::Buffer::Role;

constexpr const char* kLengthInput = "(the state's length)";

std::set<Symbol> symbols_set_by_steps(const Graph& graph) {
  std::set<Symbol> symbols;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (Symbol& symbol : symbols_set_by(graph[id])) symbols.insert(std::move(symbol));
  }
  return symbols;
}

// The executor learns each dim from an input's shape, from a step, or from earlier runs.
std::vector<Symbol> bound_symbols(const Graph& graph, const wire::State& state) {
  std::set<Symbol> bound = symbols_set_by_steps(graph);
  if (const Symbol* length = state.length.as_symbol()) bound.insert(*length);
  for (const Graph::Port& input : graph.inputs()) {
    if (std::ranges::count(state.tensors, input.name, &wire::State::Tensor::input) != 0) continue;
    for (const Dim& dim : graph[input.node].type.shape) {
      if (const Symbol* symbol = symbol_bound_by(dim)) bound.insert(*symbol);
    }
  }
  for (const Symbol& symbol : graph.symbols()) {
    if (symbol == seed_symbol() || symbol == run_symbol()) bound.insert(symbol);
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
    if (buffer.starts_as) {
      const size_t source = *buffer.starts_as;
      if (source >= program.buffers.size() || program.buffers[source].bytes != buffer.bytes ||
          buffer.role == Role::Input || buffer.role == Role::Constant) {
        breach("starts a buffer as one that does not fit it");
      }
      if (buffer.role == Role::Output) written_outputs.insert(buffer.index);
    }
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

std::map<NodeId, Memory> memories_of_outputs(const std::vector<BuiltRegion>& regions,
                                             const std::vector<Memory>& memories) {
  std::map<NodeId, Memory> made_in;
  for (const BuiltRegion& built : regions) {
    for (const NodeId id : built.region.outputs) made_in[id] = memories[built.region.target];
  }
  return made_in;
}

class Linker {
 public:
  Linker(const Graph& graph, LinkedProgram& linked, const std::vector<BuiltRegion>& regions)
      : graph_(graph),
        linked_(linked),
        values_(graph, linked_),
        control_(graph, linked_, values_, memories_of_outputs(regions, linked_.memories)) {}

  void add_ports(const wire::State& state) {
    std::vector<Graph::Port> inputs = graph_.inputs();
    std::vector<Graph::Port> outputs = graph_.outputs();
    for (const auto& [input, output, grows] : state.tensors) {
      add_state(input, take_port(inputs, input), take_port(outputs, output), grows);
    }
    for (const auto& [name, id] : inputs) {
      if (name == kLengthInput && !state.length.is_constant()) {
        const size_t buffer = values_.add_buffer({.bytes = graph_[id].type.bytes()}, kHostMemory);
        values_.place(id, buffer);
        values_.steps(graph_.size()).emplace_back(LinkedProgram::WriteDim{state.length, buffer});
        continue;
      }
      const Dim bytes = graph_[id].type.bytes();
      values_.place(id,
                    values_.add_buffer({Role::Input, linked_.inputs.size(), bytes}, kHostMemory));
      linked_.inputs.push_back({name, graph_[id].type, graph_[id].type.shape});
    }
    for (const auto& [name, id] : outputs) add_output(name, id);
  }

  void add(BuiltRegion built) {
    const Region& region = built.region;
    check_program(built, linked_.targets[region.target]);
    control_.advance_to(region.nodes.front());
    const Memory memory = linked_.memories[region.target];
    for (const NodeId id : region.outputs) values_.place(id, values_.reserve(id, memory));

    // Buffers are resolved at their first use, so nothing is copied early or for nothing.
    std::map<size_t, size_t> resolved;
    for (Program::Launch& step : built.program.steps) {
      LinkedProgram::Launch launch{std::move(step), linked_.modules.size()};
      for (Program::Argument& argument : launch.arguments) {
        argument.buffer = resolve(built, argument.buffer, launch.origin, resolved);
      }
      for (const Program::Limit& limit : launch.limits) {
        control_.check_limit(limit, linked_.targets[region.target].name, region.nodes.front(),
                             launch.origin);
      }
      if (launch.scratch_bytes > 0) {
        launch.scratch = values_.add_buffer({.bytes = launch.scratch_bytes}, kHostMemory);
      }
      steps_of(region).emplace_back(std::move(launch));
    }
    Program& program = built.program;
    for (size_t i = 0; i < program.buffers.size(); ++i) {
      if (program.buffers[i].starts_as)
        resolve(built, i, graph_[region.nodes.back()].origin, resolved);
    }
    std::ranges::move(program.code_dumps, std::back_inserter(program.ir_dumps));
    linked_.modules.push_back({region.target, std::move(program.payload),
                               std::move(program.features), std::move(program.ir_dumps)});
  }

  void finish() {
    const NodeId end = graph_.size();
    control_.advance_to(end);
    for (const auto& [id, buffer] : results_) {
      values_.fetch(id, values_.memory_of(buffer));
      values_.deliver(id, buffer, end);
    }
    for (const auto& [id, output] : deliveries_) {
      const size_t source = values_.find(id);
      values_.steps(end).emplace_back(LinkedProgram::Deliver{source, output, graph_[id].origin});
    }
    linked_.steps = std::move(values_.steps(end));
  }

 private:
  static NodeId take_port(std::vector<Graph::Port>& ports, const std::string& name) {
    const auto found = std::ranges::find(ports, name, &Graph::Port::name);
    if (found == ports.end()) fail("the state names '{}' twice, or the model lacks it", name);
    const NodeId id = found->node;
    ports.erase(found);
    return id;
  }

  void add_output(const std::string& name, NodeId id) {
    const TensorType& type = graph_[id].type;
    const size_t index = linked_.outputs.size();
    Shape& largest =
        linked_.outputs.emplace_back(LinkedProgram::Port{name, type, type.shape}).largest_shape;
    for (Dim& size : largest) {
      if (control_.is_late(size)) size = size.is_open() ? -1 : size.bounds().max;
    }
    if (std::ranges::count(largest, Dim(-1)) != 0) {
      deliveries_.emplace_back(id, index);
    } else {
      add_result(id, values_.add_buffer({Role::Output, index, type.bytes()}, kHostMemory));
    }
  }

  // It stays on the device that computes it.
  void add_state(const std::string& name, NodeId input, NodeId output, bool grows) {
    const TensorType& type = graph_[input].type;
    if (graph_[output].type != type) fail("the state '{}' changes its type", name);
    if (is_open(type.shape)) {
      fail("the state '{}' is {}; give each of its dims a size or a range with --dim", name,
           to_string(type));
    }
    const size_t current =
        values_.add_buffer({.bytes = type.bytes()}, control_.best_memory(output));
    const size_t next = values_.add_buffer({.bytes = type.bytes()}, values_.memory_of(current));
    linked_.states.push_back({{name, type, type.shape}, current, next, grows});
    values_.place(input, current);
    add_result(output, next);
  }

  // A value that is made in the buffer's memory goes straight there.
  void add_result(NodeId id, size_t buffer) {
    values_.prefer(id, buffer);
    results_.emplace_back(id, buffer);
  }

  std::vector<LinkedProgram::Step>& steps_of(const Region& region) {
    return values_.steps(values_.scope_of(region.nodes.front()));
  }

  size_t resolve(const BuiltRegion& built, size_t index, const std::string& origin,
                 std::map<size_t, size_t>& resolved) {
    const auto [entry, is_new] = resolved.try_emplace(index);
    if (!is_new) return entry->second;
    const auto& [region, program] = built;
    const Program::Buffer& buffer = program.buffers[index];
    const Memory memory = linked_.memories[region.target];
    size_t& linked = entry->second;
    switch (buffer.role) {
      case Role::Input: linked = values_.fetch(region.inputs[buffer.index], memory); break;
      case Role::Output: linked = values_.fetch(region.outputs[buffer.index], memory); break;
      case Role::Constant:
        linked = values_.add_constant(program.constants[buffer.index], memory);
        break;
      default: linked = values_.add_buffer(buffer, memory);
    }
    if (buffer.starts_as) {
      const size_t source = resolve(built, *buffer.starts_as, origin, resolved);
      steps_of(region).emplace_back(LinkedProgram::Copy{source, linked, origin});
    }
    return linked;
  }

  const Graph& graph_;
  LinkedProgram& linked_;
  LinkedValues values_;
  ControlLinker control_;
  // The nodes that the run ends with, and their buffers.
  std::vector<std::pair<NodeId, size_t>> results_;
  // The same for the outputs that have no memory until their sizes are known.
  std::vector<std::pair<NodeId, size_t>> deliveries_;
};

}  // namespace

std::vector<std::optional<Block>> enclosing_loops(const LinkedProgram& program) {
  std::vector<std::optional<Block>> loops(program.steps.size());
  std::vector<Block> open;
  for (size_t step = loops.size(); step-- > 0;) {
    while (!open.empty() && open.back().first > step) open.pop_back();
    if (!open.empty()) loops[step] = open.back();
    const auto* jump = std::get_if<LinkedProgram::Jump>(&program.steps[step]);
    if (jump != nullptr && jump->distance <= 0) open.push_back({0, step + jump->distance, step});
  }
  return loops;
}

Graph with_length_in_a_buffer(const Graph& graph, const wire::State& state) {
  if (state.length.is_constant()) return graph;
  std::optional<Value> length;
  return rewrite(graph, [&](Value value, NodeId) {
    if (value.op() != Op::DimValue || value.node().dims("value")[0] != state.length) return value;
    if (!length) length = value.graph().add_input(kLengthInput, value.type());
    return *length;
  });
}

LinkedProgram link(const Graph& graph, const wire::State& state, std::vector<Target> targets,
                   std::vector<Memory> memories, std::vector<BuiltRegion> regions) {
  LinkedProgram linked{.targets = std::move(targets),
                       .memories = std::move(memories),
                       .symbols = bound_symbols(graph, state),
                       .sample_sizes = sample_sizes(graph),
                       .length = state.length,
                       .next_length = state.next_length};
  Linker linker(graph, linked, regions);
  linker.add_ports(state);
  for (BuiltRegion& region : regions) linker.add(std::move(region));
  linker.finish();
  elide_copies(linked);
  return linked;
}

}  // namespace tenon::driver

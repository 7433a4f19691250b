#include "tenon/sdk/program_builder.h"

#include <fmt/format.h>

#include <set>

#include "tenon/abi/cancellation.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/quote.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/text.h"

namespace tenon::sdk {
namespace {

using Role = Program::Buffer::Role;

// Gives every output a computed node of its own, which a kernel can then write.
Graph with_distinct_outputs(const Graph& source) {
  const Graph live = without_dead_nodes(source);
  Graph graph;
  for (const Graph::Port& input : live.inputs()) graph.add_input(input.name, live[input.node].type);
  for (NodeId id = graph.size(); id < live.size(); ++id) graph.add(live[id]);
  std::set<NodeId> taken;
  for (const Graph::Port& output : live.outputs()) {
    Value value(graph, output.node);
    if (value.op() == Op::Input || value.op() == Op::Constant || !taken.insert(value.id()).second) {
      graph.set_origin(value.node().origin);
      value = operation(Op::Reshape, {value}, {}, value.type());
    }
    graph.add_output(output.name, value.id());
  }
  return graph;
}

// Layers that differ only in which dims they are given, such as each one's cache, share kernels.
std::string anonymous_text(const loop::Kernel& kernel) {
  std::string text = to_text(kernel);
  for (size_t i = 0; i < kernel.dims.size(); ++i) {
    const std::string name = quote(kernel.dims[i].name);
    const std::string number = fmt::format("?{}", i);
    for (size_t at = 0; (at = text.find(name, at)) != std::string::npos;)
      text.replace(at, name.size(), number);
  }
  return text;
}

}  // namespace

ProgramBuilder::ProgramBuilder(const Graph& graph, const FusionPolicy& policy)
    : graph_(with_distinct_outputs(graph)), fusion_(fuse(graph_, policy)) {
  std::erase_if(fusion_.groups,
                [&](const Group& group) { return graph_[group.root].type.bytes() == 0; });
  const auto add_ports = [&](Role role, const std::vector<Graph::Port>& ports) {
    for (size_t i = 0; i < ports.size(); ++i) {
      storage_[ports[i].node] = add_buffer(role, i, graph_[ports[i].node].type);
    }
  };
  add_ports(Role::Input, graph_.inputs());
  add_ports(Role::Output, graph_.outputs());
}

Storage ProgramBuilder::add_buffer(Role role, size_t index, const TensorType& type) {
  program_.buffers.push_back({role, index, type.bytes()});
  return {program_.buffers.size() - 1, type.dtype, element_count(type.shape)};
}

Storage ProgramBuilder::storage_of(NodeId node) {
  if (const auto found = storage_.find(node); found != storage_.end()) return found->second;
  return storage_[node] = graph_[node].op == Op::Constant
                              ? add_constant(graph_[node].tensor)
                              : add_buffer(Role::Temporary, 0, graph_[node].type);
}

Storage ProgramBuilder::add_constant(const Tensor& tensor) {
  program_.constants.push_back(tensor);
  return add_buffer(Role::Constant, program_.constants.size() - 1, tensor.type());
}

Storage ProgramBuilder::add_temporary(DType dtype, const Dim& size) {
  return add_buffer(Role::Temporary, 0, {dtype, {size}});
}

Program::Launch& ProgramBuilder::add_launch(loop::Kernel kernel,
                                            const std::vector<size_t>& buffers) {
  check_cancellation();
  Program::Launch launch{.scalars = {kernel.dims.begin(), kernel.dims.end()}};
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (!buffer.is_parameter()) continue;
    launch.arguments.push_back(
        {buffers[launch.arguments.size()], buffer.scope == loop::Scope::Output});
  }
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (buffer.size.is_open()) reaches_.emplace_back(program_.steps.size(), buffer.size);
  }
  const auto [entry, is_new] = entry_by_text_.emplace(anonymous_text(kernel), kernels_.size());
  if (is_new) kernels_.push_back(std::move(kernel));
  launch.entry = entry->second;
  return program_.steps.emplace_back(std::move(launch));
}

void ProgramBuilder::limit_reaches() {
  std::set<Dim, DimOrder> limited;
  for (const auto& [step, number] : reaches_) {
    if (limited.insert(number).second)
      program_.steps[step].limits.push_back({number, kMaxOpenSize, "elements in a tensor"});
  }
}

Program ProgramBuilder::finish(bool dump_ir) && {
  if (dump_ir) {
    program_.ir_dumps.emplace_back("lowered.tir", to_text(graph_));
    for (size_t entry = 0; entry < kernels_.size(); ++entry)
      program_.ir_dumps.emplace_back(fmt::format("kernel_{}.tir", entry), to_text(kernels_[entry]));
  }
  return std::move(program_);
}

bool is_constant_view(const Graph& graph, NodeId node) {
  while (graph[node].op == Op::Reshape || graph[node].op == Op::Transpose) {
    node = graph[node].operands[0];
  }
  return graph[node].op == Op::Constant;
}

Tensor value_of_constant_view(const Graph& graph, NodeId node) {
  std::vector<NodeId> views;
  for (; graph[node].op != Op::Constant; node = graph[node].operands[0]) views.push_back(node);
  Tensor value = graph[node].tensor;
  for (; !views.empty(); views.pop_back())
    value = evaluate_node(graph, graph[views.back()], {value});
  return value;
}

}  // namespace tenon::sdk

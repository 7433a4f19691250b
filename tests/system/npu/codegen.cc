// The codegen half: finds the four layers that the chip has, and hands them to its compiler.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tenon/ir/ops.h"
#include "tenon/sdk/external_tool.h"
#include "tenon/sdk/operator_call.h"

namespace npu {
namespace {

using namespace tenon;

struct Layer {
  const char* mnemonic;
  NodeId source;
  std::vector<NodeId> nodes;
  std::span<const uint32_t> weights;
};

sdk::Tool compiler() { return {{"npu-compiler"}, "compiles for the NPU", "install its SDK"}; }

bool is_matrix(const Node& node) {
  return node.op != Op::Constant && node.type.dtype == DType::F32 && node.type.shape.size() == 2 &&
         is_constant(node.type.shape) && node.type.bytes() != 0;
}

// The layer whose result is the node, if there is one.
std::optional<Layer> layer_at(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.operands.size() != 2 || !is_matrix(node)) return std::nullopt;
  const NodeId x = node.operands[0];
  const Node& right = graph[node.operands[1]];
  if (!is_matrix(graph[x])) return std::nullopt;
  const auto weights = [](const Node& constant) { return constant.tensor.elements<uint32_t>(); };
  const auto is_scalar = [](const Node& each) {
    return each.op == Op::Constant && each.tensor.size() == 1;
  };

  if (node.op == Op::MatMul && right.op == Op::Constant) {
    return Layer{"dense", x, {id}, weights(right)};
  }
  if (graph[x].type != node.type) return std::nullopt;
  if (node.op == Op::Add && right.op == Op::Constant &&
      right.type.shape == Shape{node.type.shape[1]}) {
    return Layer{"bias", x, {id}, weights(right)};
  }
  if (node.op == Op::Max && is_scalar(right) && weights(right)[0] == 0) {
    return Layer{"relu", x, {id}, {}};
  }
  if (node.op != Op::Div || right.op != Op::Add) return std::nullopt;
  const Node& magnitude = graph[right.operands[0]];
  const Node& softness = graph[right.operands[1]];
  if (magnitude.op != Op::Abs || magnitude.operands[0] != x || !is_scalar(softness)) {
    return std::nullopt;
  }
  // The chip does not give out the pieces of a layer.
  const std::vector<std::vector<NodeId>> users = graph.users();
  for (const NodeId piece : {right.operands[0], node.operands[1]}) {
    if (users[piece].size() != 1 || graph.is_output(piece)) return std::nullopt;
  }
  return Layer{"squash", x, {right.operands[0], node.operands[1], id}, weights(softness)};
}

wire::Claims claim(const Graph& graph) {
  // Without its compiler the target is unavailable.
  sdk::ToolFolder().run(compiler(), {});
  wire::Claims claims;
  for (NodeId id = 0; id < graph.size(); ++id) {
    claims.reasons[id] = "the NPU has only dense, bias, relu and squash, on fixed float32 matrices";
    if (const std::optional<Layer> layer = layer_at(graph, id)) {
      claims.groups.push_back(layer->nodes);
      for (const NodeId piece : layer->nodes) claims.reasons.erase(piece);
    }
  }
  return claims;
}

// One step, whose weights and intermediate results are the blob's own business.
Program build(const Graph& region) {
  Program program;
  Program::Launch step{.label = "network", .origin = region[region.size() - 1].origin};
  std::string netlist;
  const auto add_line = [&](const char* mnemonic, size_t result, size_t source, NodeId shaped,
                            std::span<const uint32_t> weights) {
    netlist += fmt::format("{} {} {} {} {} {}\n", mnemonic, result, source,
                           fmt::join(to_ints(region[shaped].type.shape), " "), weights.size(),
                           fmt::join(weights, " "));
  };
  const auto add_buffer = [&](Program::Buffer::Role role, size_t index, NodeId id) {
    step.arguments.push_back({program.buffers.size(), role == Program::Buffer::Role::Output});
    program.buffers.push_back({role, index, region[id].type.bytes()});
    return program.buffers.size() - 1;
  };
  for (size_t i = 0; i < region.inputs().size(); ++i) {
    const NodeId id = region.inputs()[i].node;
    add_line("load", id, add_buffer(Program::Buffer::Role::Input, i, id), id, {});
  }
  for (NodeId id = 0; id < region.size(); ++id) {
    const std::optional<Layer> layer = layer_at(region, id);
    if (layer) add_line(layer->mnemonic, id, layer->source, id, layer->weights);
  }
  for (size_t i = 0; i < region.outputs().size(); ++i) {
    const NodeId id = region.outputs()[i].node;
    add_line("store", add_buffer(Program::Buffer::Role::Output, i, id), id, id, {});
  }

  const sdk::ToolFolder folder;
  const sdk::ToolResult result =
      folder.run(compiler(), {folder.write("netlist", netlist), folder.path("blob")});
  if (!result.succeeded) throw Error(TENON_DECLINED, "npu-compiler: " + result.printed);
  program.payload = folder.read("blob");
  program.steps.push_back(std::move(step));
  return program;
}

}  // namespace
}  // namespace npu

TENON_HOOK(npu_claim) {
  return tenon::wire::encode(npu::claim(tenon::wire::decode_graph(arguments[1])));
}

TENON_HOOK(npu_build) {
  return tenon::wire::encode(npu::build(tenon::wire::decode_graph(arguments[1])));
}

// x / (|x| + softness)
TENON_HOOK(npu_squash) {
  tenon::sdk::OperatorCall call(arguments);
  const tenon::Value x = call.operand(0);
  return call.answer({x / (tenon::operation(tenon::Op::Abs, {x}) + call.real("softness", 1.0))});
}

// At these sizes a stage that is quadratic takes many minutes, and one that recurses crashes.
#include <gmock/gmock.h>

#include "tenon/driver/artifact_writer.h"
#include "tenon/driver/straight_lines.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/frontend/control.h"
#include "tests/core/driver/fake_machine.h"

namespace tenon::driver {
namespace {

constexpr int kManyNodes = 100'000;

wire::Claims claim_all_but(Op refused, const Graph& graph) {
  wire::Claims claims;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_computed(graph[id]) && graph[id].op != refused) claims.groups.push_back({id});
  }
  return claims;
}

// One launch, which reads every input and writes every output.
Program one_launch(const Graph& region) {
  Program program;
  Program::Launch launch;
  const auto add = [&](Program::Buffer::Role role, const std::vector<Graph::Port>& ports) {
    for (size_t i = 0; i < ports.size(); ++i) {
      launch.arguments.push_back({program.buffers.size(), role == Program::Buffer::Role::Output});
      program.buffers.push_back({role, i, region[ports[i].node].type.bytes()});
    }
  };
  add(Program::Buffer::Role::Input, region.inputs());
  add(Program::Buffer::Role::Output, region.outputs());
  program.steps.push_back(std::move(launch));
  return program;
}

// For two targets on the host, of which the first takes all but sines.
Variant link_on_two_targets(const Graph& graph) {
  const std::vector<Claimant> claimants{
      {"first", [](const Graph& offered) { return claim_all_but(Op::Sin, offered); }},
      {"second", [](const Graph& offered) { return claim_all_but(Op::Cos, offered); }}};
  std::vector<BuiltRegion> built;
  for (const StraightLine& line : straight_lines(graph)) {
    for (Region& region :
         Partitioner(line.graph, claimants, Pinned(line.graph.size()), "").partition()) {
      for (auto* ids : {&region.nodes, &region.inputs, &region.outputs}) {
        for (NodeId& id : *ids) id = line.source[id];
      }
      Program program = one_launch(region.graph);
      built.push_back({std::move(region), std::move(program)});
    }
  }
  Target target;
  target.device = TENON_HOST_DEVICE;
  Variant variant{link(graph, {}, {target, target}, {kHostMemory, kHostMemory}, std::move(built))};
  variant.buffers = assign_buffers(variant.program);
  const FakeMachine machine;
  write_artifact({&variant, 1}, AtomicFile(machine.path("model.tenon")));
  return variant;
}

TEST(Scale, AChainThatChangesItsTargetAtEveryOtherNode) {
  Graph graph;
  Value value = graph.add_input("x", {DType::F32, {16}});
  for (int i = 0; i < kManyNodes; ++i) value = operation(i % 4 < 2 ? Op::Cos : Op::Sin, {value});
  graph.add_output("y", value.id());
  const Variant variant = link_on_two_targets(graph);
  EXPECT_EQ(variant.program.modules.size(), kManyNodes / 2);
  EXPECT_EQ(variant.buffers.workspace_bytes, 2 * 64);
}

TEST(Scale, AnInputAndAnOutputForEveryNode) {
  Graph graph;
  for (int i = 0; i < kManyNodes / 2; ++i) {
    const Value x = graph.add_input(fmt::format("x{}", i), {DType::F32, {16}});
    graph.add_output(fmt::format("y{}", i), operation(i % 2 == 0 ? Op::Cos : Op::Sin, {x}).id());
  }
  const Variant variant = link_on_two_targets(graph);
  EXPECT_EQ(variant.program.steps.size(), 2);
  EXPECT_EQ(variant.buffers.allocations.size(), kManyNodes);
}

TEST(Scale, AChainOfLoops) {
  constexpr int kLoops = 5'000;
  Graph graph;
  Value value = graph.add_input("x", {DType::F32, {16}});
  for (int i = 0; i < kLoops; ++i) {
    value = repeat(graph, {3, {value}}, [](const Dim&, const std::vector<Value>& carried) {
              return LoopPass{{operation(Op::Cos, {carried[0]})}};
            }).last[0];
  }
  graph.add_output("y", value.id());
  const Variant variant = link_on_two_targets(graph);
  EXPECT_EQ(variant.program.modules.size(), kLoops);
  // Each loop has two buffers, which the next one's first copy still needs.
  EXPECT_EQ(variant.buffers.workspace_lower_bound_bytes, 4 * 64);
}

TEST(Scale, TensorsWhoseSumWouldOverflowAreRefused) {
  Graph graph;
  Value value = graph.add_input("x", {DType::F32, {16}});
  graph.add_output("y", operation(Op::Cos, {value}).id());
  LinkedProgram program = link_on_two_targets(graph).program;
  auto& launch = std::get<LinkedProgram::Launch>(program.steps[0]);
  for (int i = 0; i < kManyNodes; ++i) {
    launch.arguments.push_back({program.buffers.size(), true});
    program.buffers.push_back({{.bytes = int64_t{1} << 47}});
  }
  EXPECT_THAT(error_of([&] { assign_buffers(program); }),
              testing::Pair(TENON_FAILED, testing::HasSubstr("intermediate tensors take over")));
}

}  // namespace
}  // namespace tenon::driver

// A plugin can add or replace one template, and keep the rest of the SDK's list.
#include "tenon/sdk/scheduler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tenon/abi/error.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/cpu/schedule.h"
#include "tenon/sdk/gpu/schedule.h"
#include "tenon/sdk/gpu/workgroups.h"
#include "tenon/sdk/plain_schedule.h"

namespace tenon::sdk {
namespace {

Graph dense_then_softmax() {
  Graph graph;
  const Value x = graph.add_input("x", {DType::F32, {8, 8}});
  graph.add_output("y", softmax(matmul(x, x) + x, 1).id());
  return graph;
}

std::vector<std::string> labels_of(ProgramBuilder program) {
  std::vector<std::string> labels;
  for (const Program::Launch& step : std::move(program).finish(false).steps) {
    labels.push_back(step.label);
  }
  return labels;
}

TEST(Scheduler, AGpuPluginReplacesTheMatmulAlone) {
  const gpu::Limits limits;
  const auto thread_for_each_result = [&](ProgramBuilder& program, const Group& group) {
    gpu::Workgroups groups(program, group, limits, 64);
    const Shape shape = groups.writer.subject().type.shape;
    groups
        .launch_threads(element_count(shape),
                        [&](const Dim& position) {
                          const Index index = unflatten_index(position, shape);
                          groups.writer.write_result(index, groups.writer.compute_subject(index));
                        })
        .label += " (own)";
  };
  const TemplateEdit edit = [&](Templates& templates) {
    template_named(templates, "matmul").write = thread_for_each_result;
  };
  EXPECT_THAT(labels_of(gpu::schedule(dense_then_softmax(), limits, {}, edit)),
              testing::ElementsAre("matmul+add (own)", "softmax"));
}

TEST(Scheduler, ACompositeIsDecomposedUnlessATemplateMatches) {
  const TemplateEdit remove = [](Templates& templates) {
    std::erase_if(templates, [](const Template& each) { return each.name == "softmax"; });
  };
  EXPECT_THAT(labels_of(cpu::schedule(dense_then_softmax(), {}, {})), testing::Contains("softmax"));
  EXPECT_THAT(labels_of(cpu::schedule(dense_then_softmax(), {}, {}, remove)),
              testing::Contains(testing::HasSubstr("reduce_max")));

  std::vector<Op> written;
  const auto note = [&](ProgramBuilder& program, const Group& group) {
    written.push_back(program.graph()[group.subject()].op);
  };
  schedule_plainly(dense_then_softmax(), {}, {}, [&](Templates& templates) {
    templates.insert(templates.begin(), {"softmax", matching(Op::Softmax), note});
  });
  EXPECT_THAT(written, testing::ElementsAre(Op::Softmax));
}

TEST(Scheduler, AnUnknownOrMissingTemplateIsNamed) {
  const auto fails_with = [](const TemplateEdit& edit, const char* text) {
    EXPECT_THAT([&] { schedule_plainly(dense_then_softmax(), {}, {}, edit); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(text)));
  };
  fails_with([](Templates& templates) { template_named(templates, "gemm"); }, "are matmul, conv");
  fails_with([](Templates& templates) { templates = {templates.back()}; },
             "no template for reduce_sum");
}

}  // namespace
}  // namespace tenon::sdk

#include "tenon/sdk/plain_schedule.h"

#include <algorithm>

#include "tenon/ir/ops.h"
#include "tenon/sdk/in_place.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/kernel_writer.h"

namespace tenon::sdk {
namespace {

// C promises only 127 parameters to a function.
constexpr size_t kMostPlainInputs = 64;

// The decomposition would store a padded copy of the image, and divide in its innermost loop.
loop::Value convolve(KernelWriter& writer, const Index& index) {
  loop::Builder& b = writer.builder();
  const Node& conv = writer.subject();
  const Sliding sliding = sliding_of(writer.graph(), conv);
  const Shape& image = writer.operand_type(0).shape;
  const Shape& weights = writer.operand_type(1).shape;
  const Dim& channels = second_last(weights);
  const Dim& filter = index.back();
  const int64_t groups = conv.integer("groups");
  // The lanes of a partial vector reach past the filters, so no bound says that this is 0.
  const Dim group = groups == 1 ? 0 : floor_div(filter, floor_div(weights.back(), groups));

  const loop::BufferId total = b.allocate(loop::Scope::Register, conv.type.dtype, 1);
  b.store(total, 0, b.literal(conv.type.dtype, int64_t{0}));
  b.serial("tap", leading(weights, 2), [&](const Index& tap) {
    Index pixel{index.front()};
    loop::Predicate inside;
    for (size_t i = 0; i < tap.size(); ++i) {
      pixel.push_back(index[1 + i] * sliding.strides[i] + tap[i] * sliding.dilations[i] -
                      sliding.low[i]);
      inside = b.both(inside, b.within(pixel.back(), image[1 + i]));
    }
    b.serial("channel", channels, [&](const Dim& channel) {
      loop::Value x = writer.read_operand(0, extended(pixel, {group * channels + channel}), inside);
      if (inside) x = b.compute(Op::Select, {*inside, x, b.literal(x.dtype, int64_t{0})});
      const loop::Value weight = writer.read_operand(1, extended(tap, {channel, filter}));
      b.store(total, 0, b.compute(Op::MulAdd, {x, weight, b.load(total, 0)}));
    });
  });
  return b.load(total, 0);
}

void for_each_index(loop::Builder& b, const Shape& shape, int64_t lanes,
                    const std::function<void(const Index&)>& write) {
  if (lanes == 1 || shape.empty()) return b.serial("i", shape, write);
  b.serial("i", leading(shape, 1), [&](const Index& row) {
    b.vectorized(std::min(lanes, shape.back().bounds().max), shape.back(),
                 [&](const Dim& position, const Dim&) { write(extended(row, {position})); });
  });
}

void write_plain_loops(KernelWriter& writer, int64_t lanes) {
  for_each_index(writer.builder(), writer.subject().type.shape, lanes, [&](const Index& index) {
    const bool is_conv = writer.subject().op == Op::Conv;
    writer.write_result(index, is_conv ? convolve(writer, index) : writer.compute_subject(index));
  });
}

// As one kernel, it would take too many parameters, and test every operand for each element.
bool is_wide_concat(const Graph&, const Node& node) {
  return node.op == Op::Concat && node.operands.size() > kMostPlainInputs;
}

void launch_each_part(KernelWriter& writer, const PlainLoops& loops) {
  const int64_t axis = writer.subject().integer("axis");
  Dim start;
  for (size_t part = 0; part < writer.subject().operands.size(); ++part) {
    const Shape& shape = writer.operand_type(part).shape;
    if (shape[axis] == 0) continue;
    for_each_index(writer.builder(), shape, loops.lanes, [&](Index index) {
      const loop::Value element = writer.read_operand(part, index);
      index[axis] = start + index[axis];
      writer.write_result(index, element);
    });
    writer.take().launch(loops.lower);
    start = start + shape[axis];
  }
}

void write_plain_kernel(KernelWriter& writer, NodeId node, const PlainLoops& loops) {
  constexpr int64_t kMostStackBytes = int64_t{256} << 10;
  if (const int64_t bytes = private_bytes(writer.subject().kernel->cpu); bytes > kMostStackBytes) {
    fail(
        "the kernel '{}' needs {} bytes of stack, and the limit is {}; compute its stages at loops "
        "further in",
        writer.subject().origin, bytes, kMostStackBytes);
  }
  write_cpu_form(writer, node,
                 {.has_workers = false, .lanes = loops.lanes, .write_call = loops.write_call});
}

}  // namespace

ProgramBuilder schedule_plainly(const Graph& region, const wire::BuildOptions& options,
                                const PlainLoops& loops, const TemplateEdit& edit) {
  const auto with_writer = [](std::function<void(KernelWriter&, const Group&)> write) {
    return [write = std::move(write)](ProgramBuilder& program, const Group& group) {
      KernelWriter writer(program, group, Math::Native);
      write(writer, group);
    };
  };
  const auto as_loops = with_writer([&](KernelWriter& writer, const Group&) {
    write_plain_loops(writer, loops.lanes);
    std::move(writer).launch(loops.lower);
  });
  const auto by_parts =
      with_writer([&](KernelWriter& writer, const Group&) { launch_each_part(writer, loops); });
  const auto as_scheduled = with_writer([&](KernelWriter& writer, const Group& group) {
    write_plain_kernel(writer, group.root, loops);
    std::move(writer).launch(loops.lower);
  });
  const auto as_updates = with_writer([&](KernelWriter& writer, const Group&) {
    writer.builder().serial("i", writer.operand_type(2).shape,
                            [&](const Index& index) { write_update(writer, index); });
    std::move(writer).launch(loops.lower);
  });
  const auto repeatedly = reads_each_operand(OperandUse::Repeated);
  Templates templates{
      {"matmul", matching(Op::MatMul), as_loops, Fusing::Anchor, repeatedly},
      {"conv", matching(Op::Conv), as_loops, Fusing::Anchor, repeatedly},
      {"reduction", matching(OpClass::Reduction), as_loops},
      update_slice_template(options, as_updates),
      {"concat", is_wide_concat, by_parts},
      {"kernel", matching(Op::Kernel), as_scheduled, Fusing::Inlined},
      {"map", matches_any, as_loops, Fusing::Inlined},
  };
  return run_schedule(region, {.templates = std::move(templates), .max_inputs = kMostPlainInputs},
                      options, edit);
}

}  // namespace tenon::sdk

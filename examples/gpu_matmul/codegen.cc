// A target that is `opencl` but for its matmul, in which each thread keeps a block of the result
// in registers. That suits a GPU whose shared memory is no faster than its cache.
#include <tenon/sdk/gpu/back_end.h>
#include <tenon/sdk/gpu/workgroups.h>

namespace {

using namespace tenon;

constexpr int64_t kSide = 4;
constexpr int64_t kThreads = 64;

// [..., rows, depth] times [..., depth, columns], whose leading axes broadcast.
void write_matmul(sdk::ProgramBuilder& program, const sdk::Group& group,
                  const sdk::gpu::Limits& limits) {
  sdk::gpu::Workgroups groups(program, group, limits, std::min(kThreads, limits.max_threads));
  sdk::KernelWriter& writer = groups.writer;
  loop::Builder& b = groups.b;
  const TensorType& result = writer.subject().type;
  const Shape batch = sdk::leading(result.shape, 2);
  const Dim& rows = result.shape[batch.size()];
  const Dim& columns = result.shape.back();
  const Shape blocks = sdk::extended(batch, {ceil_div(rows, kSide), ceil_div(columns, kSide)});

  groups
      .launch_threads(element_count(blocks),
                      [&](const Dim& thread) {
                        const Index block = unflatten_index(thread, blocks);
                        const Index matrix = sdk::leading(block, 2);
                        const Dim top = block[batch.size()] * kSide;
                        const Dim left = block.back() * kSide;
                        // The writer computes whatever is fused before the operands and after the
                        // result.
                        const auto read = [&](size_t operand, const Dim& row, const Dim& column) {
                          const Shape own = sdk::leading(writer.operand_type(operand).shape, 2);
                          return writer.read_operand(
                              operand, sdk::extended(broadcast_index(matrix, own), {row, column}));
                        };

                        const sdk::gpu::Registers sums(b, result.dtype, kSide * kSide, int64_t{0});
                        b.serial("k", writer.operand_type(0).shape.back(), [&](const Dim& k) {
                          // A block at the edge reads the last row or column again, and drops those
                          // sums.
                          std::vector<loop::Value> xs;
                          std::vector<loop::Value> ys;
                          for (int64_t i = 0; i < kSide; ++i) {
                            xs.push_back(read(0, min(top + i, rows - 1), k));
                            ys.push_back(read(1, k, min(left + i, columns - 1)));
                          }
                          for (int64_t i = 0; i < kSide * kSide; ++i) {
                            sums.set(
                                i, b.compute(Op::MulAdd, {xs[i / kSide], ys[i % kSide], sums[i]}));
                          }
                        });
                        for (int64_t i = 0; i < kSide * kSide; ++i) {
                          const Dim row = top + i / kSide;
                          const Dim column = left + i % kSide;
                          writer.write_result(sdk::extended(matrix, {row, column}), sums[i],
                                              b.both(b.less(row, rows), b.less(column, columns)));
                        }
                      })
      .label = "blocked_matmul";
}

}  // namespace

TENON_HOOK(blocked_build) {
  return sdk::gpu::build_on(
      "opencl", arguments, [](sdk::Templates& templates, const sdk::gpu::Limits& limits) {
        sdk::Template& matmul = sdk::template_named(templates, "matmul");
        matmul.write = [&limits](sdk::ProgramBuilder& program, const sdk::Group& group) {
          write_matmul(program, group, limits);
        };
        matmul.operand_use = sdk::reads_each_operand(sdk::OperandUse::Repeated);
      });
}

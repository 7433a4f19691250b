// What the GPU templates choose, and that they keep within a device's limits. Their values are
// tested on devices, by tests/system/operators and test_gpu_values.py.
#include "tenon/ir/ops.h"
#include "tenon/ir/text.h"
#include "tenon/ir/verify.h"
#include "tenon/sdk/gpu/product_tiling.h"
#include "tenon/sdk/gpu/schedule.h"
#include "tenon/sdk/gpu/usage.h"
#include "tests/core/ir/refusal.h"

namespace tenon::sdk::gpu {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Optional;

class Gpu : public testing::Test {
 public:
  Value input(const Shape& shape, DType dtype = DType::F32) {
    return graph.add_input(std::to_string(graph.size()), {dtype, shape});
  }

  // Returns the labels of the launches.
  std::vector<std::string> compile(Value result) {
    Graph region = graph;
    region.add_output("y", result.id());
    ProgramBuilder builder = schedule(region, limits, options);
    kernels = builder.kernels();
    program = std::move(builder).finish(false);
    std::vector<std::string> labels;
    for (const Program::Launch& step : program.steps) labels.push_back(step.label);
    return labels;
  }

  // In the first kernel.
  template <typename Kind>
  int count() const {
    int found = 0;
    for_each_statement(kernels.front().body, [&](const loop::Statement& statement) {
      found += std::holds_alternative<Kind>(statement) ? 1 : 0;
    });
    return found;
  }

  static Value relu(Value x) { return operation(Op::Max, {x, scalar_like(x, 0.0)}); }
  static Sliding same(int64_t size) {
    const Shape padding(2, size / 2);
    return {{size, size}, {1, 1}, {1, 1}, padding, padding};
  }
  Value attend(const Dim& queries, const Dim& keys, int64_t size) {
    const Value q = input({12, queries, size});
    return attention(q, input({12, keys, size}), input({12, keys, size}), scalar_like(q, 0.125),
                     input({keys}));
  }

  Graph graph;
  Limits limits;
  wire::BuildOptions options;
  std::vector<loop::Kernel> kernels;
  Program program;
};

TEST_F(Gpu, ElementwiseChainIsOneKernelOfVectorsWith32BitIndices) {
  EXPECT_THAT(compile(relu(input({100, 64}) + input({64}))), ElementsAre("add+max"));
  EXPECT_EQ(count<loop::VectorLoad>(), 2);
  EXPECT_EQ(count<loop::VectorStore>(), 1);
  EXPECT_EQ(count<loop::Load>() + count<loop::Store>(), 0);
  EXPECT_THAT(dtypes_of(kernels[0]), Not(Contains(DType::I64)));
}

TEST_F(Gpu, MisalignedSliceIsNotLoadedAsOneVector) {
  compile(-slice_axis(input({9001}), 0, 1, 8192));
  // The middle two of a thread's elements are an aligned pair.
  EXPECT_EQ(count<loop::Load>(), 2);
  EXPECT_EQ(count<loop::VectorLoad>(), 1);
}

TEST_F(Gpu, HugeTensorGets64BitIndices) {
  compile(-input({int64_t{3} << 30}));
  EXPECT_THAT(dtypes_of(kernels[0]), Contains(DType::I64));
}

TEST_F(Gpu, OnlyATransposeOfTheLastAxisIsTiled) {
  compile(transpose(input({70, 3, 50}), {2, 1, 0}));
  EXPECT_EQ(count<loop::Barrier>(), 1);
  compile(transpose(input({70, 30, 50}), {1, 0, 2}));
  EXPECT_EQ(shared_bytes(kernels[0]), 0);
}

TEST_F(Gpu, LargeMatmulHasLargeTilesAndItsEpilogue) {
  const GemmTiling tiling = gemm_tilings({DType::F32, {}, 2048, 2048, 2048}, limits).at(0);
  EXPECT_GE(tiling.tile.rows * tiling.tile.columns, 128 * 64);
  EXPECT_GE(tiling.tile.thread_rows * tiling.tile.thread_columns, 32);
  EXPECT_THAT(compile(relu(matmul(input({2048, 2048}), input({2048, 2048})) + input({2048}))),
              ElementsAre("matmul+add+max"));
  EXPECT_THAT(to_text(kernels[0]), Not(HasSubstr("= load @0[")));
  EXPECT_THAT(to_text(kernels[0]), Not(HasSubstr("= load @1[")));
}

TEST_F(Gpu, FewRegistersGiveSmallerTiles) {
  const auto most_sums = [&] {
    int64_t sums = 0;
    for (const GemmTiling& each : gemm_tilings({DType::F32, {}, 2048, 2048, 2048}, limits)) {
      sums = std::max(sums, each.tile.thread_rows * each.tile.thread_columns);
    }
    return sums;
  };
  EXPECT_EQ(most_sums(), 64);
  limits.max_registers = 128;
  EXPECT_EQ(most_sums(), 32);
  EXPECT_THAT(compile(attend(512, 512, 64)), ElementsAre("attention"));
  limits.max_registers = 64;
  EXPECT_EQ(most_sums(), 4);
}

TEST_F(Gpu, DeepMatmulWithFewResultsIsSplit) {
  EXPECT_THAT(compile(relu(matmul(input({49, 4608}), input({4608, 64})))),
              ElementsAre("matmul_parts", "matmul+max"));
  EXPECT_GE(program.steps[0].grid[0].constant(), limits.compute_units);
}

TEST_F(Gpu, MatrixTimesVectorIsAReduction) {
  EXPECT_TRUE(gemm_tilings({DType::F32, {}, 1, 1000, 512}, limits).empty());
  EXPECT_THAT(compile(matmul(input({1, 512}), input({512, 1000}))), ElementsAre("matmul"));
}

TEST_F(Gpu, ConvolutionsNeedNoCopyOfTheirInput) {
  const Value x = input({4, 56, 56, 64});
  for (const int64_t groups : {1, 2, 64}) {
    const Value y = conv(x, input({3, 3, 64 / groups, 64}), same(3), groups);
    EXPECT_THAT(compile(relu(y + x)), ElementsAre("conv+add+max"));
    EXPECT_EQ(shared_bytes(kernels[0]) == 0, groups == 64);
    EXPECT_GT(count<loop::VectorLoad>(), 0);
  }
}

TEST_F(Gpu, PaddingCostsNoSelect) {
  compile(conv(input({1, 9, 9, 5}), input({3, 3, 5, 7}), same(3), 1));
  EXPECT_THAT(to_text(kernels[0]), HasSubstr(" when "));
  EXPECT_THAT(to_text(kernels[0]), Not(HasSubstr("select")));
}

TEST_F(Gpu, LongReductionHasStages) {
  const Value x = input({1'000'003});
  EXPECT_THAT(compile(reduce(Op::ReduceSum, x * x, {0})),
              ElementsAre("reduce_sum_parts", "reduce_sum"));
}

TEST_F(Gpu, SubgroupsSpareARowItsBarriers) {
  const Value x = input({128, 384});
  const Value y = layer_norm(x + input({128, 384}), scalar_like(x, 1e-5)) * input({384});
  EXPECT_THAT(compile(y), ElementsAre("add+layer_norm+mul"));
  EXPECT_EQ(count<loop::Shuffle>(), 0);
  limits.subgroup_size = 32;
  compile(y);
  EXPECT_EQ(count<loop::Shuffle>(), 10);
  EXPECT_EQ(count<loop::Barrier>(), 0);
}

TEST_F(Gpu, SoftmaxIsFusedAlongAnyAxisUnlessVeryLong) {
  EXPECT_THAT(compile(softmax(input({8, 1000}), 1)), ElementsAre("softmax"));
  EXPECT_THAT(compile(softmax(input({21, 4096}), 0)), ElementsAre("softmax"));
  EXPECT_THAT(compile(softmax(input({1, 500'000}), 1)), Contains("reduce_max_parts"));
}

TEST_F(Gpu, AttentionNeverStoresItsScores) {
  const Dim length = Symbol::named("length", {1, 512});
  for (const int64_t size : {32, 64, 128}) {
    std::vector<std::string> labels = compile(attend(length, length, size));
    std::erase(labels, "attention_mask");
    EXPECT_THAT(labels, ElementsAre("attention"));
    // What the survey of the mask keeps is less than one row of scores.
    for (const Program::Buffer& buffer : program.buffers) {
      if (buffer.role != Program::Buffer::Role::Temporary) continue;
      EXPECT_LT(buffer.bytes.bounds().max, 512 * sizeof(float));
    }
    EXPECT_FALSE(program.steps.back().grid[0].is_constant());
    EXPECT_THAT(dtypes_of(kernels.back()), Not(Contains(DType::I64)));
  }
  EXPECT_THAT(compile(attend(1, 512, 64)), Not(Contains("attention")));
}

TEST_F(Gpu, ProjectionsOfOneTensorForAttentionAreOneProduct) {
  const Value x = input({64, 16});
  const auto project = [&](double value) {
    const Tensor weights = Tensor::of(DType::F32, {16, 32}, std::vector<Scalar>(512, value));
    return transpose(reshape(matmul(x, graph.add_constant(weights)), {64, 2, 16}), {1, 0, 2});
  };
  const Value y = attention(project(1), project(2), project(3), scalar_like(x, 0.25), {});
  EXPECT_THAT(compile(y), ElementsAre(HasSubstr("matmul"), HasSubstr("attention")));
  options.disabled_passes = {"merge-projections"};
  EXPECT_EQ(compile(y).size(), 4);
}

TEST_F(Gpu, GridIsFolded) {
  limits.max_grid = {10, 10, 10};
  compile(-input({256 * 701 + 1}));
  const Ints grid = to_ints(program.steps[0].grid);
  EXPECT_THAT(grid, testing::Each(testing::Le(10)));
  EXPECT_GE(grid[0] * grid[1] * grid.at(2), 702);
  EXPECT_REFUSED(compile(-input({256 * 1000 + 1})), "1001 workgroups");
}

TEST_F(Gpu, FusionStopsAtTheBufferLimit) {
  limits.max_buffers = 6;
  Value sum = matmul(input({64, 64}), input({64, 64}));
  std::vector<Value> parts;
  for (int i = 0; i < 11; ++i) sum = sum + parts.emplace_back(input({64, 64}));
  EXPECT_EQ(compile(sum).size(), 4);
  EXPECT_EQ(compile(concat(parts, 0) * input({64})).size(), parts.size());
  limits.max_buffers = 16;
  EXPECT_EQ(compile(sum).size(), 1);
}

TEST_F(Gpu, EveryTemplateFitsASmallDevice) {
  limits = {.max_threads = 32,
            .max_shared_bytes = 4096,
            .max_buffers = 6,
            .max_loop_iterations = 2000,
            .compute_units = 1,
            .has_math_library = false};
  const Value image = input({1, 40, 40, 512});
  const Value x = input({300, 70'001});
  const std::vector<Value> results{matmul(x, transpose_matrix(x)),
                                   reduce(Op::ReduceMax, operation(Op::Rem, {x, x}), {0, 1}),
                                   softmax(x, 1),
                                   transpose_matrix(x),
                                   conv(image, input({3, 3, 512, 64}), same(3), 1),
                                   conv(image, input({39, 39, 1, 512}), same(39), 512),
                                   pool(Op::MaxPool, image, same(39)),
                                   attend(64, 5000, 16)};
  for (const Value result : results) {
    compile(result);
    for (const loop::Kernel& kernel : kernels) {
      EXPECT_LE(kernel.threads, 32);
      EXPECT_LE(shared_bytes(kernel), 4096);
      EXPECT_LE(loop_iterations(kernel), 2000);
    }
  }
}

TEST_F(Gpu, KernelPastALimitIsRefused) {
  limits.max_buffers = 2;
  graph.set_origin("/head/Add");
  EXPECT_REFUSED(compile(input({5}) + input({5})),
                 "'/head/Add' does not fit the device: it needs 3 buffers, and the limit is 2");
}

TEST_F(Gpu, ObjectionsNameTheCause) {
  limits = {.max_buffer_bytes = 400,
            .missing_dtypes = {{DType::U8, "set int8"}},
            .has_math_library = false};
  const auto against = [&](Value value) { return objection(graph, value.node(), limits); };
  EXPECT_EQ(against(-input({100})), std::nullopt);
  EXPECT_THAT(against(-input({101})), Optional(HasSubstr("404 bytes")));
  EXPECT_THAT(against(cast(input({1}), DType::Bool)), Optional(HasSubstr("set int8")));
  EXPECT_EQ(against(-input({1}, DType::F64)), std::nullopt);
  EXPECT_THAT(against(operation(Op::Sin, {input({1}, DType::F64)})), Optional(HasSubstr("sin")));
}

TEST_F(Gpu, OnlyAGatherHasAFaultFlag) {
  const Value table = input({50, 8});
  compile(gather(table, input({3}, DType::I64), 0));
  EXPECT_TRUE(has_fault_flag(kernels[0]));
  compile(-table);
  EXPECT_FALSE(has_fault_flag(kernels[0]));
}

TEST_F(Gpu, KernelsParseBack) {
  limits.subgroup_size = 4;
  compile(attend(64, 64, 8));
  const std::string text = to_text(kernels[0]);
  const loop::Kernel parsed = parse_kernel(text);
  verify(parsed);
  EXPECT_EQ(to_text(parsed), text);
}

TEST_F(Gpu, FragmentsAreUsedOnlyWhenAllowedAndParseBack) {
  const Value product = matmul(input({64, 32}), input({32, 64}));
  const FragmentLayout factor{{{16, 1, 0}, {2, 0, 4}}, {{4, 0, 1}}};
  limits.matrix_unit = {{DType::F16}, factor, factor, {{{16, 1, 0}, {2, 0, 8}}, {{8, 0, 1}}}};
  compile(product);
  EXPECT_EQ(count<loop::Intrinsic>(), 0);
  limits.matrix_unit.factors.push_back(DType::F32);
  limits.copies_asynchronously = true;
  compile(product);
  EXPECT_GT(count<loop::Intrinsic>(), 0);

  const std::string text = to_text(kernels[0]);
  const loop::Kernel parsed = parse_kernel(text);
  verify(parsed);
  EXPECT_EQ(to_text(parsed), text);
}

TEST(GpuKernel, AnIntrinsicOfManyThreadsNeedsWholeRunsOfThem) {
  const auto check = [](const std::string& threads) {
    verify(
        parse_kernel("kernel version 2 dims()\nthreads " + threads +
                     "\n%0: f32 = literal 1 intrinsic mix(%0, %0) by 32 into f32 %1 into u32 %2"));
  };
  check("64");
  EXPECT_REFUSED(check("48"), "a multiple of 32 threads");
  EXPECT_REFUSED(check("0"), "a multiple of 32 threads");
}

TEST(GpuKernel, BarrierThatSomeThreadsMissIsRefused) {
  const auto check = [](const std::string& level, const std::string& body) {
    verify(parse_kernel("kernel version 1 dims()\nthreads 8\n" + level + " $0 in 0..7\n" + body));
  };
  for (const char* body : {"serial $1 in 0..7 until $0 { barrier }",
                           "%0: i32 = index $0 %1: i32 = literal 3 %2: bool = less(%0, %1)"
                           "if %2 { %3: i32 = shuffle %0 by 1 }"}) {
    check("group_x", body);
    EXPECT_REFUSED(check("thread", body), "may not reach it");
  }
}

}  // namespace
}  // namespace tenon::sdk::gpu

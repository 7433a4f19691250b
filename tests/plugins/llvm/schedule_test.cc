// The CPU's templates for machines that this one need not be. The loop IR's interpreter runs their
// kernels, and checks every access against its buffer's end.
#include "tenon/sdk/cpu/schedule.h"

#include <cstring>

#include "tenon/ir/interpret.h"
#include "tests/core/passes/model.h"

namespace tenon::cpu {
namespace {

using Role = Program::Buffer::Role;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;

const Machine kSse{.vector_bytes = 16, .vector_registers = 16};
const Machine kAvx2{.vector_bytes = 32, .vector_registers = 16, .has_fma = true};
const Machine kAvx512{.vector_bytes = 64, .vector_registers = 32, .has_fma = true};
const Machine kNeon{.vector_bytes = 16, .vector_registers = 32, .has_fma = true};
// Makes small products take the paths of large ones.
const Machine kTinyCache{
    .vector_bytes = 32, .vector_registers = 16, .has_fma = true, .l2_bytes = 4096};

class Schedule : public Model {
 protected:
  // Expects the evaluator's values, and returns the labels of the launches.
  std::vector<std::string> run(const std::vector<Value>& outputs, const Machine& machine = kAvx2,
                               const wire::BuildOptions& options = {}) {
    const Graph graph = with_outputs(outputs);
    sdk::ProgramBuilder builder = schedule(graph, machine, options);
    kernels_ = builder.kernels();
    const Program program = std::move(builder).finish(false);

    std::vector<std::vector<std::byte>> memory;
    for (const Program::Buffer& buffer : program.buffers) {
      // All bits set is a NaN, so an element that is never written shows.
      auto& bytes = memory.emplace_back(value_of(buffer.bytes), std::byte{0xff});
      if (buffer.role == Role::Input)
        std::ranges::copy(inputs_[buffer.index].bytes(), bytes.begin());
      if (buffer.role == Role::Constant)
        std::ranges::copy(program.constants[buffer.index].bytes(), bytes.begin());
    }
    std::vector<std::string> labels;
    for (const Program::Launch& step : program.steps) {
      std::vector<std::span<const std::byte>> reads;
      std::vector<std::span<std::byte>> writes;
      for (const auto& [buffer, written] : step.arguments) {
        if (written) writes.emplace_back(memory[buffer]);
        if (!written) reads.emplace_back(memory[buffer]);
      }
      Ints dims;
      for (const Dim& scalar : step.scalars) dims.push_back(value_of(scalar));
      loop::interpret(kernels_[step.entry], reads, writes, dims);
      labels.push_back(step.label);
    }

    const std::vector<Tensor> expected = evaluate(graph, inputs_);
    for (size_t i = 0; i < memory.size(); ++i) {
      if (program.buffers[i].role != Role::Output) continue;
      const Tensor& wanted = expected[program.buffers[i].index];
      EXPECT_TRUE(are_close({wanted.dtype(), wanted.shape(), memory[i].data(), nullptr}, wanted))
          << to_text(graph);
    }
    return labels;
  }

  int64_t value_of(const Dim& dim) const { return dim.substitute(kSize, size_).constant(); }

  // Half of the time one axis is bounded, not fixed.
  Value random_input(const Ints& shape) {
    Shape declared = to_dims(shape);
    const size_t axis = random_below(std::max<int64_t>(std::ssize(shape) - 1, 1));
    if (size_ == 0 && random_below(2) == 0) {
      size_ = shape[axis];
      declared[axis] = kSize;
    }
    return input(declared, random_tensor(shape));
  }
  Value operand(const Shape& shape) {
    Ints sizes;
    for (const Dim& dim : shape) sizes.push_back(value_of(dim));
    return is_constant(shape) && random_below(3) != 0 ? weights(sizes)
                                                      : input(shape, random_tensor(sizes));
  }
  Value square(const Shape& shape) { return operand({shape.back(), shape.back()}) * 0.25; }
  int64_t between(int64_t low, int64_t high) { return low + random_below(high - low + 1); }

  void start(int seed) {
    graph_ = {};
    inputs_.clear();
    size_ = 0;
    random_.seed(seed);
  }

  Value random_step(Value x, const std::vector<Value>& earlier) {
    const int64_t axis = random_below(x.rank());
    Shape shape = x.shape();
    switch (random_below(13)) {
      case 0: return unary(Op::Tanh, x);
      case 1: shape[axis] = 1; return x * operand(shape);
      case 2:
        for (const Value other : earlier) {
          if (other.shape() == shape) return x - other;
        }
        return x;
      case 3: {
        Ints order = identity_permutation(x.rank());
        std::ranges::shuffle(order, random_);
        return transpose(x, order);
      }
      case 4:
        if (x.rank() < 3 || axis == 0)
          return reshape(x, {shape[0], 1, element_count(std::span(shape).subspan(1))});
        shape[axis - 1] = shape[axis - 1] * shape[axis];
        shape.erase(shape.begin() + axis);
        return reshape(x, shape);
      case 5: return slice_axis(x, axis, shape[axis] - 1, ceil_div(shape[axis], 2), -2);
      case 6: {
        Shape low(x.rank());
        low[axis] = between(0, 3);
        return pad(x, scalar_like(x, 0.5), low, low);
      }
      case 7: return concat({x, relu(random_below(2) == 0 ? x : matmul(x, square(shape)))}, axis);
      case 8: return mean(x, {axis});
      case 9: return x - reduce(Op::ReduceMax, x, {axis});
      case 10: return softmax(x, axis);
      case 11: return layer_norm(x, scalar_like(x, 0.1));
      default: return matmul(x, operand({shape.back(), between(1, 20)})) * 0.25;
    }
  }

  static inline const Symbol kSize = Symbol::named("n", {1, 80});
  int64_t size_ = 0;
  std::vector<loop::Kernel> kernels_;
};

class OnEachMachine : public Schedule, public testing::WithParamInterface<const Machine*> {};
INSTANTIATE_TEST_SUITE_P(Schedule, OnEachMachine,
                         testing::Values(&kSse, &kAvx2, &kAvx512, &kNeon, &kTinyCache));

wire::BuildOptions options_with(const wire::TuningProblem& problem, size_t candidate) {
  wire::TuningRecord record{problem.machine, problem.name};
  for (size_t i = 0; i < problem.parameters.size(); ++i) {
    record.parameters[problem.parameters[i]] = problem.candidates[candidate][i];
  }
  return {.records = {record}};
}

TEST_F(Schedule, NoRecordChangesWeightsThatVariantsShare) {
  Machine machine = kAvx2;
  machine.has_common_layout = true;
  const Graph graph = with_outputs({matmul(input(Ints{9, 40}), weights({40, 70}))});
  const auto weights_with = [&](const wire::BuildOptions& options) {
    return schedule(graph, machine, options).finish(false).constants;
  };
  const wire::TuningProblem problem = tuning_problems(graph, machine, {}).at(0);
  ASSERT_GT(problem.candidates.size(), 10);
  for (size_t i = 1; i < problem.candidates.size(); i += i < 10 ? 1 : 17) {
    EXPECT_TRUE(weights_with(options_with(problem, i)) == weights_with({})) << i;
  }
}

TEST_P(OnEachMachine, TuningCandidatesAreRightAndTakeEffect) {
  for (int seed = 0; seed < 4; ++seed) {
    start(seed);
    const Sliding same{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    const Value y = seed % 2 == 0
                        ? matmul(relu(random_input({37, 29})), operand({29, 70}))
                        : conv(random_input({1, 7, 6, 5}), weights({3, 3, 5, 19}), same, 1);
    const Graph graph = with_outputs({y});
    const std::vector<wire::TuningProblem> problems = tuning_problems(graph, *GetParam(), {});
    ASSERT_EQ(problems.size(), 1 + (seed % 2));
    const auto text_of = [](const std::vector<loop::Kernel>& kernels) {
      std::string text;
      for (const loop::Kernel& kernel : kernels) text += to_text(kernel);
      return text;
    };
    for (const wire::TuningProblem& problem : problems) {
      EXPECT_THAT(tuning_problems(problem.sample, *GetParam(), {}),
                  Contains(testing::Field(&wire::TuningProblem::name, problem.name)));
      std::set<std::string> programs{text_of(schedule(graph, *GetParam(), {}).kernels())};
      for (int draw = 0; draw < 3; ++draw) {
        const int64_t candidate = between(1, std::ssize(problem.candidates) - 1);
        run({y}, *GetParam(), options_with(problem, candidate));
        programs.insert(text_of(kernels_));
      }
      EXPECT_GT(programs.size(), 1) << problem.name;
    }
  }
}

TEST_P(OnEachMachine, RandomMatmulsAreRight) {
  for (int seed = 0; seed < 40; ++seed) {
    start(seed);
    Value left = random_input({between(1, 3), between(1, 40), between(1, 70)});
    if (random_below(3) == 0) left = relu(left);
    const Dim columns = between(1, 90);
    Shape right{left.shape().back(), columns};
    if (random_below(2) == 0) right.insert(right.begin(), left.shape()[0]);
    run({relu(matmul(left, operand(right)) + operand({columns}))}, *GetParam());
  }
}

TEST_P(OnEachMachine, RandomConvolutionsAndPoolsAreRight) {
  for (int seed = 0; seed < 60; ++seed) {
    start(seed);
    const int64_t groups = std::array<int64_t, 4>{1, 1, 2, 17}[random_below(4)];
    const int64_t channels = groups == 17 ? 1 : between(1, 9);
    const Value x =
        random_input({between(1, 2), between(7, 11), between(7, 25), groups * channels});
    const auto pair = [&](int64_t low, int64_t high) {
      return Ints{between(low, high), between(low, high)};
    };
    const Sliding sliding{pair(1, 4), pair(1, 3), pair(1, 2), to_dims(pair(0, 3)),
                          to_dims(pair(0, 3))};
    const Value filters = operand(
        {sliding.sizes[0], sliding.sizes[1], channels, groups * between(1, groups == 1 ? 40 : 2)});
    run({relu(conv(x, filters, sliding, groups)),
         pool(seed % 2 == 0 ? Op::MaxPool : Op::SumPool, x, sliding)},
        *GetParam());
  }
}

TEST_P(OnEachMachine, RandomGraphsAreRight) {
  for (int seed = 0; seed < 120; ++seed) {
    start(seed);
    std::vector<Value> values{random_input({between(1, 3), between(1, 6), between(1, 35)})};
    while (values.size() < 8) values.push_back(random_step(values.back(), values));
    run({values.back(), values[random_below(8)]}, *GetParam());
  }
}

TEST_P(OnEachMachine, WinogradIsRightAtEveryBorder) {
  for (int seed = 0; seed < 4; ++seed) {
    start(seed);
    const Value x = random_input({1, 13 + seed, 19 - seed, 49});
    const Sliding sliding{{3, 3}, {1, 1}, {1, 1}, {1, seed % 3}, {seed % 2, 1}};
    const Value y = conv(x * 0.1, weights({3, 3, 49, 67}), sliding, 1);
    EXPECT_THAT(run({relu(y + weights({67}))}, *GetParam()), Contains("winograd_product"));
  }
}

TEST_P(OnEachMachine, LargeMatmulsPackTheirOperandsFirst) {
  for (int seed = 0; seed < 4; ++seed) {
    start(seed);
    // Only a second block of rows makes the right operand worth packing ahead.
    const bool has_blocks = GetParam() == &kTinyCache;
    const Value left = (has_blocks ? input({between(130, 140), between(256, 270)})
                                   : random_input({between(30, 40), between(256, 270)})) *
                       0.125;
    const int64_t depth = left.shape().back().constant();
    const int64_t columns = between(512, 530);
    const Value right =
        seed % 2 == 0 ? input({depth, columns}) : transpose_matrix(input({columns, depth}));
    const auto labels = run({matmul(left, right)}, *GetParam());
    EXPECT_EQ(std::ranges::count(labels, "pack"), has_blocks ? 2 : 1);
  }
}

TEST_P(OnEachMachine, NarrowGroupsNeedNoPaddedCopy) {
  for (int seed = 0; seed < 8; ++seed) {
    start(seed);
    const int64_t groups = between(2, 9);
    const int64_t channels = between(2, 5);
    const Value x = random_input({1, between(4, 7), between(4, 12), groups * channels});
    const Value filters = operand({3, 3, channels, groups << random_below(3)});
    const Sliding sliding{{3, 3}, {1, between(1, 2)}, {1, 1}, {1, 1}, {1, 1}};
    EXPECT_THAT(run({conv(x, filters, sliding, groups)}, *GetParam()), ElementsAre("conv"));
  }
}

TEST_P(OnEachMachine, AttentionIsOneKernel) {
  for (int seed = 0; seed < 30; ++seed) {
    start(seed);
    const Value q = random_input({2, between(1, 3), between(1, 60), between(1, 20)});
    const Shape& shape = q.shape();
    const Dim keys = seed % 2 == 0 ? shape[2] : between(1, 70);
    const auto matrices = [&](const Dim& columns) {
      const Dim heads = random_below(4) == 0 ? 1 : shape[1];
      return random_below(3) == 0 ? transpose_matrix(operand({shape[0], heads, columns, keys}))
                                  : operand({shape[0], heads, keys, columns});
    };
    const Value k = matrices(shape[3]);
    const Value v = matrices(between(1, 40));
    std::optional<Value> mask;
    if (seed % 3 != 0) mask = operand({seed % 3 == 1 ? shape[2] : 1, keys});
    EXPECT_THAT(run({relu(attention(q, k, v, scalar_like(q, 3.0), mask))}, *GetParam()),
                ElementsAre(testing::EndsWith("attention+max")));
  }
}

TEST_P(OnEachMachine, AttentionTreatsMaskedAndNonFiniteScoresAsItsDecompositionDoes) {
  constexpr int64_t kKeys = 70;
  std::vector<Scalar> mask(6 * kKeys, 0.0);
  std::fill_n(mask.begin(), kKeys, -kInfinity);
  std::fill_n(mask.begin() + kKeys, kKeys - 1, -kInfinity);
  std::fill_n(mask.begin() + 2 * kKeys, kKeys, double{std::numeric_limits<float>::lowest()});
  mask[3 * kKeys] = kNan;
  mask[(4 * kKeys) + 40] = kInfinity;
  mask[(5 * kKeys) + 50] = 200.0;
  const Value q = input({6, 8});
  run({attention(q, input({kKeys, 8}), input({kKeys, 8}), scalar_like(q, 1.0),
                 input(Tensor::of(DType::F32, {6, kKeys}, mask)))},
      *GetParam());
}

TEST_F(Schedule, QueriesKeysAndValuesAreOneProduct) {
  const Value x = input({9, 16});
  const auto project = [&] { return matmul(x, weights({16, 16})) + weights({16}); };
  const Value y = attention(project(), project(), project(), scalar_like(x, 0.25), {});
  EXPECT_THAT(run({y}), ElementsAre("matmul+add", "slice+attention"));
  EXPECT_EQ(run({y}, kAvx2, {.disabled_passes = {"merge-projections"}}).size(), 4);
}

TEST_F(Schedule, AConcatenationIsWrittenInPlace) {
  const Value x = input({1, 5, 6, 8});
  const Sliding window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  const Value product = relu(matmul(x, weights({8, 11})));
  const Value all = concat({product, x, pool(Op::MaxPool, x, window)}, 3);
  // The epilogue reads a tensor that is computed after the parts.
  const Value y = all * softmax(input({27}), 0);
  EXPECT_THAT(run({y}),
              ElementsAre("softmax", "matmul+max+concat+mul", "max_pool+concat+mul", "concat+mul"));
  EXPECT_THAT(run({y, product}), Contains("matmul+max"));
  EXPECT_THAT(run({concat({product, product}, 1)}), ElementsAre("matmul+max", "concat", "concat"));
}

TEST_F(Schedule, AConvolutionsPaddedInputIsWrittenInPlace) {
  const Value x = relu(matmul(input({2, 5, 6, 8}), weights({8, 12})));
  const Value y = conv(x, weights({3, 3, 12, 4}), {{3, 3}, {2, 2}, {1, 1}, {1, 0}, {2, 1}}, 1);
  EXPECT_THAT(run({y}), ElementsAre("matmul+max+pad", "pad", "conv"));
}

TEST_P(OnEachMachine, WinogradTakesManyTilesThroughOneKernel) {
  start(0);
  const Value x = random_input({2, 29, 31, 20});
  const Value y =
      conv(x * 0.2, weights({3, 3, 20, 27}), {{3, 3}, {1, 1}, {1, 1}, {1, 0}, {1, 2}}, 1);
  Machine machine = *GetParam();
  machine.l2_bytes = Machine().l2_bytes;
  EXPECT_THAT(run({relu(y)}, machine), ElementsAre("mul", "winograd_conv+max"));
}

TEST_F(Schedule, ALongReductionDownColumnsHasTwoStages) {
  const Value x = input({2, 40, 30, 5});
  EXPECT_THAT(run({reduce(Op::ReduceMax, x, {1, 2})}), ElementsAre("reduce_max", "reduce_max"));
}

TEST_F(Schedule, WinogradCanBeDisabled) {
  const Value y = conv(input({1, 12, 12, 32}), weights({3, 3, 32, 32}),
                       {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1);
  EXPECT_THAT(run({y}), Contains("winograd_product"));
  EXPECT_THAT(run({y}, kAvx2, {.disabled_passes = {"winograd"}}),
              ElementsAre("pad", "pad", "conv"));
}

TEST_F(Schedule, FewChannelsAreNotWorthWinograd) {
  const Value y = conv(input({1, 20, 20, 3}), weights({3, 3, 3, 8}),
                       {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1);
  EXPECT_THAT(run({y}), Not(Contains("winograd_product")));
}

TEST_F(Schedule, TheRegisterTileFollowsTheMachine) {
  const Value y = matmul(input({24, 8}), weights({8, 192}));
  const auto tile_of = [&](const Machine& machine) {
    run({y}, machine);
    const auto sums =
        std::ranges::find(kernels_.at(0).buffers, loop::Scope::Register, &loop::Buffer::scope);
    return sums->size.constant();
  };
  EXPECT_EQ(tile_of(kAvx2), 12);
  EXPECT_EQ(tile_of(kAvx512), 24);
  EXPECT_EQ(tile_of(kNeon), 24);
}

TEST_F(Schedule, BiasActivationAndResidualJoinTheProduct) {
  const Value x = input({5, 16});
  const Value y = gelu(matmul(x, weights({16, 16})) + weights({16}), false) + x;
  EXPECT_THAT(run({y}), ElementsAre("matmul+add+mul+erf"));
  EXPECT_GT(run({y}, kAvx2, {.disabled_passes = {"fuse"}}).size(), 5);
}

TEST_F(Schedule, SplittingHeadsCostsNoKernel) {
  const Value heads =
      transpose(reshape(matmul(input({7, 8}), weights({8, 32})), {7, 2, 16}), {1, 0, 2});
  EXPECT_THAT(run({matmul(heads, transpose_matrix(heads))}),
              ElementsAre("matmul+transpose", "transpose+matmul"));
}

TEST_F(Schedule, WorkBeforeAnAnchorJoinsIt) {
  const Value x = input({40, 16});
  EXPECT_THAT(run({matmul(x * input({1, 16}), weights({16, 8}))}), ElementsAre("mul+matmul"));
  EXPECT_THAT(run({softmax(x + x, 1) * 2.0}), ElementsAre("add+softmax+mul"));
}

TEST_F(Schedule, ArithmeticIsNeverRepeated) {
  const Value x = input({9, 9});
  const Value shared = unary(Op::Exp, x);
  EXPECT_THAT(run({shared + transpose_matrix(shared)}), ElementsAre("exp", "transpose+add"));
  EXPECT_THAT(run({x * unary(Op::Exp, input({9}))}), ElementsAre("exp", "mul"));
}

TEST_F(Schedule, AnIntermediateThatIsNeededElsewhereEndsTheEpilogue) {
  const Value biased = matmul(input({3, 4}), weights({4, 4})) + weights({4});
  EXPECT_THAT(run({relu(biased), biased}), ElementsAre("matmul+add", "max"));
}

TEST_F(Schedule, LayersThatAreAlikeShareOneKernel) {
  Value x = input({4, 8});
  for (int layer = 0; layer < 5; ++layer) x = unary(Op::Tanh, matmul(x, weights({8, 8})));
  EXPECT_EQ(run({x}).size(), 5);
  EXPECT_EQ(kernels_.size(), 1);
}

TEST_F(Schedule, ALongChainIsCutIntoKernelsOfBoundedSize) {
  Value x = input({3});
  for (int step = 0; step < 3000; ++step) x = -x;
  EXPECT_THAT(run({x}).size(), testing::AllOf(testing::Gt(1), testing::Lt(100)));
}

}  // namespace
}  // namespace tenon::cpu

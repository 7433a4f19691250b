// What is too large or too deep is refused, and arithmetic on sizes never overflows.
#include <limits>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/memory_plan.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/text.h"
#include "tenon/ir/type_rules.h"
#include "tenon/ir/verify.h"
#include "tenon/sdk/frontend/control.h"
#include "tests/core/ir/refusal.h"

namespace tenon {
namespace {

class Limits : public testing::Test {
 protected:
  static constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kMost = std::numeric_limits<int64_t>::max();

  static Dim iterate(Dim dim, int64_t times, const std::function<Dim(const Dim&)>& step) {
    for (int64_t i = 0; i < times; ++i) dim = step(dim);
    return dim;
  }

  Value input(const Shape& shape) {
    return graph_.add_input(std::to_string(graph_.size()), {DType::F32, shape});
  }

  Graph graph_;
  const Dim n_ = Symbol::named("n", {0, 1000});
  const Dim m_ = Symbol::named("m", {0, 1000});
};

TEST_F(Limits, DimsThatGrowExponentially) {
  Dim sum;
  for (int i = 0; i < 8; ++i) sum = sum + Symbol::named(std::to_string(i), {0, 9});
  const auto square = [](const Dim& dim) { return dim * dim; };
  EXPECT_REFUSED(iterate(sum, 100, square), "factors, which is the limit");
  EXPECT_REFUSED(iterate(n_, 100, square), "factors, which is the limit");
  EXPECT_REFUSED(iterate(n_, 100, [&](const Dim& dim) { return min(dim, m_) - max(dim, 7); }),
                 "factors, which is the limit");
}

TEST_F(Limits, TheDeepestDimParsesBack) {
  const auto shrink = [](const Dim& dim) { return max(dim - 1, 0); };
  const Dim deepest = iterate(n_, kMaxDimDepth - 1, shrink);
  EXPECT_EQ(parse_dim(to_string(deepest), n_.symbols()), deepest);
  EXPECT_REFUSED(shrink(deepest), "deep, which is the limit");
}

TEST_F(Limits, DimsAtTheEndsOfTheIntegers) {
  EXPECT_EQ(min(kMost, n_ - 5), n_ - 5);
  EXPECT_EQ(max(n_ + 5, kLeast), n_ + 5);
  EXPECT_FALSE(provably_less(kMost, n_));
  EXPECT_REFUSED(floor_div(n_ * kLeast, 2000 - n_), "overflows");
  EXPECT_EQ(mod(n_ * kLeast, 3).bounds(), (Interval{0, 2}));
}

TEST_F(Limits, AttributesNearTheGreatestInteger) {
  const Value x = input({1, 8, 4});
  for (const int64_t huge : {kMaxWindowAttribute + 1, kMost / 2, kMost}) {
    for (const Sliding& sliding :
         {Sliding{{huge}, {1}, {1}, {0}, {0}}, Sliding{{2}, {huge}, {1}, {0}, {0}},
          Sliding{{2}, {1}, {huge}, {0}, {0}}, Sliding{{2}, {1}, {1}, {huge}, {0}},
          Sliding{{2}, {1}, {1}, {0}, {huge}}}) {
      EXPECT_THAT(refusal_of([&] { pool(Op::MaxPool, x, sliding); }),
                  testing::ContainsRegex("limit for a window|overflows"));
    }
  }
  const Value zero = scalar_like(x, 0.0);
  EXPECT_REFUSED(pad(x, zero, {0, kMost, 0}, {0, 0, 0}), "overflows");
  EXPECT_REFUSED(pad(x, zero, {0, 0, 0}, {0, 0, 0}, {0, kMost, 0}), "overflows");
  EXPECT_REFUSED(slice_axis(x, 1, 0, 3, kMost), "overflows");
}

TEST_F(Limits, ASliceOfOneElementTakesAnyStep) {
  const Value x = iota(graph_, {DType::I32, {4}}, 0);
  graph_.add_output(
      "y", concat({slice_axis(x, 0, 1, 1, kMost), slice_axis(x, 0, 3, 1, kLeast)}, 0).id());
  EXPECT_TRUE(evaluate(graph_, {})[0] == Tensor::of(DType::I32, {2}, {1.0, 3.0}));
}

TEST_F(Limits, TheOtherSizesOfAnEmptyTensor) {
  EXPECT_EQ(input({0, 1 << 20, 1 << 20}).type().bytes(), 0);
  EXPECT_REFUSED(input({0, kMost / 2, kMost / 2}), "can exceed the limit");
}

TEST_F(Limits, BuffersWhoseSumOverflows) {
  const std::vector<Block> blocks(3, {kMost / 2, 0, 0});
  EXPECT_REFUSED(plan_memory(blocks, {}), "too large to lay out");
  EXPECT_REFUSED(peak_live_bytes(blocks), "too large to lay out");
}

TEST_F(Limits, Nesting) {
  const Value x = input({n_});
  const std::function<std::vector<Value>(size_t)> nest = [&](size_t depth) {
    if (depth == 0) return std::vector{-x};
    return branch(graph_, n_, [&] { return nest(depth - 1); }, [&] { return std::vector{x}; });
  };
  graph_.add_output("y", nest(kMaxScopeDepth)[0].id());
  EXPECT_TRUE(evaluate(graph_, {Tensor::of(DType::F32, {1}, {2.0})})[0] ==
              Tensor::of(DType::F32, {1}, {-2.0}));
  nest(kMaxScopeDepth + 1);
  EXPECT_REFUSED(verify(graph_), "nest more than 256 deep");
}

TEST_F(Limits, ADimIsSetBeforeItsFirstUse) {
  const Value x = input({n_});
  graph_.add_output("y", (-x).id());
  set_dim(dim_value(graph_, 1), *n_.as_symbol());
  EXPECT_REFUSED(verify(graph_), "after its first use");
}

TEST_F(Limits, AnIndexEndsWithItsLoop) {
  Dim escaped;
  repeat(graph_, {.count = 3, .initial = {input({n_})}},
         [&](const Dim& index, const auto& carried) {
           escaped = index;
           return LoopPass{.next = carried};
         });
  graph_.add_output("y", dim_value(graph_, escaped).id());
  EXPECT_REFUSED(verify(graph_), "after its loop");
}

TEST_F(Limits, Nodes) {
  const Tensor zero = Tensor::scalar(DType::F32, 0.0);
  while (graph_.size() < kMaxNodes) graph_.add_constant(zero);
  EXPECT_REFUSED(graph_.add_constant(zero), "more than 4194304 nodes");
}

}  // namespace
}  // namespace tenon

// No pass may flip a comparison, a rounding or an integer cast, or change an exact sum.
#include "tenon/ir/exactness.h"

#include "tenon/ir/decompose.h"
#include "tests/core/passes/model.h"

namespace tenon {
namespace {

// Each pattern is what some pass looks for, on values whose results are at or beside whole numbers.
class Steps : public Model {
 protected:
  static constexpr int64_t kRows = 12;
  static constexpr int64_t kWidth = 16;

  Value any_pattern() {
    graph_ = {};
    inputs_.clear();
    const auto divisor = static_cast<double>(3 + random_below(120));
    const Value x = input(whole_numbers({kRows, kWidth}, divisor));
    switch (random_below(12)) {
      case 0: return binary(Op::Div, layer(divisor), divisor);
      case 1: return layer(divisor) * (1 / divisor);
      case 2: return (layer(divisor) + 7 * divisor) / row_of(divisor);
      case 3: return binary(Op::Sub, layer(0.25) + 0x1.8p23, 0x1.8p23);
      case 4: return layer(1) + 0.1 + 0.9;
      case 5: return (layer(divisor) - row_of(divisor)) / row_of(divisor) * 3.0 + 1.0;
      case 6: return binary(Op::Div, x, divisor);
      case 7: return scalar_like(x, 1.0) / (special_input() + 0.0);
      case 8: return scalar_like(x, 1.0) / binary(Op::Sub, special_input(), -0.0);
      case 9: return decompose(layer_norm(signs({kRows, kWidth}, divisor), scalar_like(x, 0.0)));
      case 10: return decompose(softmax(x * 100.0, 1)) * 2.0;
      default: {
        const Value planes = transpose(signs({1, 4, 2, kWidth}, divisor), {0, 3, 1, 2});
        return layer_norm(reshape(planes, {1, 2, 4 * kWidth}), scalar_like(x, 0.0));
      }
    }
  }

  Value behind_any_step(Value x) {
    if (random_below(2) == 0) x = reshape(-x, {element_count(x.shape())});
    switch (random_below(8)) {
      case 0: return unary(Op::Floor, x);
      case 1: return unary(Op::Ceil, x);
      case 2: return unary(Op::Round, x * 0.5);
      case 3: return cast(x, DType::I32);
      case 4: return binary(Op::Equal, x, 1);
      case 5: return binary(Op::Less, x, 1);
      case 6: return binary(Op::Rem, x, 1);
      default:
        return operation(Op::Quantize, {x, scalar_like(x, 2.0), constant(DType::I16, {}, {0.0})});
    }
  }

  // A product whose results are exact multiples of `unit`.
  Value layer(double unit) {
    const Tensor picks = table({kRows, kWidth}, [](int64_t i) { return i % (kWidth + 1) == 0; });
    // The last rows, which no pick reads, decide whether the weights look trained.
    const bool is_trained = random_below(2) == 0;
    const Tensor matrix = table({kWidth, kWidth}, [&](int64_t i) {
      if (is_trained && i >= kRows * kWidth) return std::sin(static_cast<double>(i));
      return unit * static_cast<double>(random_below(200) - 100);
    });
    if (random_below(2) == 0) return matmul(input(picks), graph_.add_constant(matrix));
    return conv(input(picks.reshaped({1, kRows, kWidth})),
                graph_.add_constant(matrix.reshaped({1, kWidth, kWidth})),
                {{1}, {1}, {1}, {0}, {0}}, 1);
  }

  static Tensor table(const Ints& shape, const std::function<double(int64_t)>& element) {
    std::vector<Scalar> numbers(element_count(to_dims(shape)).constant());
    for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = element(i);
    return Tensor::of(DType::F32, shape, numbers);
  }
  Tensor whole_numbers(const Ints& shape, double unit) {
    return table(shape, [&](int64_t) { return unit * static_cast<double>(random_below(9) - 4); });
  }
  Value row_of(double number) {
    return graph_.add_constant(table({kWidth}, [&](int64_t) { return number; }));
  }
  Value signs(const Ints& shape, double size) {
    return input(table(shape, [&](int64_t i) { return i % 2 == 0 ? size : -size; }));
  }

  void expect_same_numbers(Value output) const {
    const Graph before = with_outputs({output});
    const Graph after = optimize(before);
    const Tensor expected = evaluate(before, inputs_)[0];
    const Tensor actual = evaluate(after, inputs_)[0];
    for (int64_t i = 0; i < expected.size(); ++i) {
      const bool are_nan = actual.at(i) != actual.at(i) && expected.at(i) != expected.at(i);
      ASSERT_TRUE(are_nan || actual.at(i) == expected.at(i)) << to_text(before) << to_text(after);
    }
  }
};

TEST_F(Steps, NoPassFlipsOne) {
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    expect_same_numbers(behind_any_step(any_pattern()));
  }
}

TEST_F(Steps, SumsOfWholeNumbersStayExactWithoutOne) {
  for (int64_t divisor = 3; divisor < 60; ++divisor) {
    const Value sums = matmul(input(whole_numbers({kRows, kWidth}, 1)),
                              graph_.add_constant(whole_numbers({kWidth, kWidth}, 1)));
    expect_same_numbers(binary(Op::Div, sums, static_cast<double>(divisor)));
  }
}

TEST_F(Steps, AnAddendThatRoundsIsKept) {
  const Value product = matmul(input({kRows, kWidth}), weights({kWidth, kWidth}));
  for (const double addend : {0x1p10, 0x1p16, 0x1.8p23}) {
    expect_same_numbers(binary(Op::Sub, product + addend, addend));
    expect_same_numbers(product + addend + (3 - addend));
  }
}

TEST_F(Steps, ATrainedLayerHidesOne) {
  const Value hidden = relu(matmul(input({2, 5}), weights({5, 5})) * weights({5}));
  const Value best = cast(matmul(hidden, weights({5, 3})) * 0.3, DType::I32);
  EXPECT_EQ(operations_after(optimize, {best}), "matmul max matmul mul cast");
}

TEST_F(Steps, ExtremeFactorsStayWhereTheyAre) {
  const Value x = input({4, 4}) * 1e19;
  const Value huge = relu(x);
  const Value scores = matmul(huge * 1e-19, transpose_matrix(huge * 2e-19));
  apply(optimize, {matmul(softmax(scores, 1), input({4, 4}))});
  expect_same_numbers(matmul(huge, weights({4, 4}) * 1e-20) * 1e-25);
}

TEST_F(Steps, FiltersThatLookDesigned) {
  const auto with_filter = [&](const std::function<double(int64_t)>& element) {
    return has_designed_filter(table({32, 2}, [&](int64_t i) {
      return i % 2 == 0 ? std::sin(static_cast<double>(i)) : element(i / 2);
    }));
  };
  EXPECT_TRUE(with_filter([](int64_t i) { return i - 7; }));
  EXPECT_TRUE(with_filter([](int64_t i) { return static_cast<double>(i) / 16; }));
  EXPECT_TRUE(with_filter([](int64_t i) { return i % 3 == 0 ? 1.0 / 9 : -1.0 / 9; }));
  EXPECT_FALSE(with_filter([](int64_t) { return 0; }));
  EXPECT_FALSE(
      with_filter([](int64_t i) { return i % 8 == 0 ? std::cos(static_cast<double>(i + 1)) : 0; }));
}

}  // namespace
}  // namespace tenon

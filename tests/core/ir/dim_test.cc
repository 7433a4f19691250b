#include "tenon/ir/dim.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <random>

#include "tenon/ir/interpret.h"
#include "tenon/ir/kernel_builder.h"
#include "tenon/ir/text.h"
#include "tests/core/ir/refusal.h"

namespace tenon {
namespace {

const std::vector<Symbol> kSymbols{Symbol::named("i", {0, 7}), Symbol::named("j", {0, 3}),
                                   Symbol::named("n", {1, 12}), Symbol::named("s", {-5, 6}),
                                   Symbol::named("z", {0, 4})};

Dim dim(std::string_view text) { return parse_dim(text, kSymbols); }
std::string simplified(std::string_view text) { return to_string(dim(text)); }

TEST(Dim, CollectsLikeTerms) {
  EXPECT_EQ(simplified("n + i + n - i + 2 - 5"), "2*n - 3");
  EXPECT_EQ(simplified("(n + 1)*(n - 1)"), "n*n - 1");
  EXPECT_EQ(dim("n*i + j"), dim("j + i*n"));
  EXPECT_EQ(Dim(Symbol::named("fixed", {3, 3})), 3);
}

TEST(Dim, DividesWithTheHelpOfRanges) {
  EXPECT_EQ(simplified("floor_div(4*i + j, 4)"), "i");
  EXPECT_EQ(simplified("mod(4*i + j, 4)"), "j");
  EXPECT_EQ(simplified("floor_div(4*i + j, 8)"), "floor_div(i, 2)");
  EXPECT_EQ(simplified("mod(4*i + j, 8)"), "4*mod(i, 2) + j");
  EXPECT_EQ(simplified("floor_div(floor_div(n, 2), 3)"), "floor_div(n, 6)");
  EXPECT_EQ(simplified("mod(mod(n, 6), 3)"), "mod(n, 3)");
  EXPECT_EQ(simplified("floor_div(i*n, n)"), "i");
  EXPECT_EQ(simplified("floor_div(n*n - j*j, n + j)"), "-j + n");
  EXPECT_EQ(simplified("floor_div(-7, 2)"), "-4");
  EXPECT_EQ(simplified("mod(-7, 2)"), "1");
  EXPECT_EQ(recombine(dim("4*floor_div(n, 4) + mod(n, 4)")), dim("n"));
}

TEST(Dim, KeepsADivisorThatMayBeZero) {
  EXPECT_EQ(simplified("floor_div(i*z, z)"), "floor_div(i*z, z)");
  EXPECT_EQ(simplified("floor_div(n, 0)"), "0");
  EXPECT_EQ(simplified("mod(n, 0)"), "n");
}

TEST(Dim, DecidesMinimaAndOrderFromRanges) {
  EXPECT_EQ(simplified("min(n, 12)"), "n");
  EXPECT_EQ(simplified("max(n, n + j)"), "j + n");
  EXPECT_EQ(dim("min(i, n)"), dim("min(n, i)"));
  EXPECT_TRUE(provably_less(dim("n - 1"), dim("n + j")));
  EXPECT_FALSE(provably_less(dim("i"), dim("n")));
  EXPECT_EQ(dim("2*s - j").bounds(), (Interval{-13, 12}));
}

TEST(Dim, FindsStrides) {
  EXPECT_EQ(stride_of(dim("i*n + 3*i + j"), kSymbols[0]), dim("n + 3"));
  EXPECT_EQ(stride_of(dim("j"), kSymbols[0]), Dim(0));
  EXPECT_FALSE(stride_of(dim("i*i"), kSymbols[0]));
  EXPECT_FALSE(stride_of(dim("floor_div(i, 2)"), kSymbols[0]));
}

TEST(Dim, KeepsUnboundedRangesUnbounded) {
  constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
  const Dim open = Symbol::named("open", {0, kHighest});
  EXPECT_EQ((open - 5).bounds(), (Interval{-5, kHighest}));
  EXPECT_EQ((5 - open).bounds(), (Interval{-kHighest - 1, 5}));
  EXPECT_EQ(floor_div(open, 2).bounds(), (Interval{0, kHighest}));
  EXPECT_EQ(dim("-9223372036854775808"), -kHighest - 1);
}

TEST(Dim, RefusesWhatItCannotHold) {
  EXPECT_REFUSED(dim("4611686018427387904*n*2"), "overflows");
  EXPECT_REFUSED(dim("n").constant(), "--dim");
  EXPECT_REFUSED(floor_div(dim("n"), -2), "cannot divide");
}

// Plain integer arithmetic, as an algebra for Dim::fold. A point has a value for each of kSymbols.
struct AtPoint {
  const Ints& point;

  static int64_t constant(int64_t value) { return value; }
  int64_t symbol(const Symbol& symbol) const {
    return point[std::ranges::find(kSymbols, symbol) - kSymbols.begin()];
  }
  static int64_t add(int64_t a, int64_t b) { return a + b; }
  static int64_t multiply(int64_t a, int64_t b) { return a * b; }
  static int64_t apply(const Dim::Factor& factor, int64_t a, int64_t b) {
    if (factor.kind == Dim::Kind::Min) return std::min(a, b);
    if (factor.kind == Dim::Kind::Max) return std::max(a, b);
    const int64_t remainder = b == 0 ? a : ((a % b) + b) % b;
    if (factor.kind == Dim::Kind::Mod) return remainder;
    return b == 0 ? 0 : (a - remainder) / b;
  }
};

int64_t value_at(const Dim& dim, const Ints& point) {
  AtPoint algebra{point};
  return dim.fold(algebra);
}

class RandomDims : public testing::Test {
 protected:
  static constexpr int kRounds = 1500;

  // A Dim, and the values at `points_` of the expression from which it was built.
  struct Sample {
    Dim dim;
    Ints values;
    std::string source;
  };

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }

  // The ends of a range are where rules go wrong, so they come up often.
  void choose_points() {
    points_.assign(12, {});
    for (Ints& point : points_) {
      for (const Symbol& symbol : kSymbols) {
        const auto [least, most] = symbol.range;
        point.push_back(std::clamp(between(least - 2, most + 2), least, most));
      }
    }
  }

  Sample leaf(const Dim& dim) const {
    Sample sample{dim, {}, to_string(dim)};
    for (const Ints& point : points_) sample.values.push_back(value_at(dim, point));
    return sample;
  }

  // An operator's character, or '<' and '>' for the minimum and the maximum.
  static Sample combine(char operation, const Sample& a, const Sample& b) {
    Sample result{{}, {}, fmt::format("({} {} {})", a.source, operation, b.source)};
    const auto use = [&](const Dim& dim, const std::function<int64_t(int64_t, int64_t)>& value) {
      result.dim = dim;
      std::ranges::transform(a.values, b.values, std::back_inserter(result.values), value);
    };
    const auto factor = [](Dim::Kind kind) {
      return [kind](int64_t x, int64_t y) { return AtPoint::apply({kind}, x, y); };
    };
    switch (operation) {
      case '+': use(a.dim + b.dim, std::plus()); break;
      case '-': use(a.dim - b.dim, std::minus()); break;
      case '*': use(a.dim * b.dim, std::multiplies()); break;
      case '/': use(floor_div(a.dim, b.dim), factor(Dim::Kind::FloorDiv)); break;
      case '%': use(mod(a.dim, b.dim), factor(Dim::Kind::Mod)); break;
      case '<': use(min(a.dim, b.dim), factor(Dim::Kind::Min)); break;
      default: use(max(a.dim, b.dim), factor(Dim::Kind::Max));
    }
    return result;
  }

  Sample divisor(int depth) {
    static constexpr std::array kSymbolic{"n", "z", "2*n", "n + j", "n*z", "n + 1", "n*n", "i + z"};
    const int64_t choice = between(0, 9);
    if (choice < 6) return leaf(std::array{0, 1, 2, 2, 3, 4, 4, 6, 8, 12, 16}[between(0, 10)]);
    if (choice < 9) return leaf(dim(kSymbolic[between(0, kSymbolic.size() - 1)]));
    return combine('>', expression(depth), leaf(between(0, 1)));
  }

  Sample expression(int depth) {
    if (depth <= 0) {
      if (between(0, 3) == 0) return leaf(between(-9, 9));
      const int64_t scale = std::array{1, 1, 1, -1, 2, 3, 4, -4, 8}[between(0, 8)];
      return leaf(Dim(kSymbols[between(0, kSymbols.size() - 1)]) * scale);
    }
    const char operation = "+++-*//%%<>r"[between(0, 11)];
    const Sample a = expression(depth - 1);
    if (operation == '/' || operation == '%') return combine(operation, a, divisor(depth - 2));
    if (operation != 'r') return combine(operation, a, expression(between(0, depth - 1)));
    const Sample by = divisor(0);
    return combine('+', combine('*', combine('/', a, by), by), combine('%', a, by));
  }

  std::vector<Ints> points_;

 private:
  std::mt19937_64 random_{1};
};

TEST_F(RandomDims, KeepTheirValuesWithinTheirBounds) {
  for (int round = 0; round < kRounds; ++round) {
    choose_points();
    const Sample sample = expression(between(1, 4));
    SCOPED_TRACE(sample.source + " became " + to_string(sample.dim));
    const Interval bounds = sample.dim.bounds();
    const Dim recombined = recombine(sample.dim);
    ASSERT_EQ(simplified(to_string(sample.dim)), to_string(sample.dim));
    for (size_t i = 0; i < points_.size(); ++i) {
      const int64_t value = sample.values[i];
      ASSERT_EQ(value_at(sample.dim, points_[i]), value);
      ASSERT_EQ(value_at(recombined, points_[i]), value);
      ASSERT_TRUE(bounds.min <= value && value <= bounds.max) << value;
      const size_t fixed = i % kSymbols.size();
      ASSERT_EQ(value_at(sample.dim.substitute(kSymbols[fixed], points_[i][fixed]), points_[i]),
                value);
    }
  }
}

TEST_F(RandomDims, CompareInAKernelAsTheirValuesDo) {
  for (int round = 0; round < kRounds; ++round) {
    choose_points();
    const Sample a = expression(between(0, 2));
    const Sample b = expression(between(0, 1));
    SCOPED_TRACE(a.source + " < " + b.source);
    loop::Builder builder;
    builder.store(builder.parameter(loop::Scope::Output, DType::Bool, 1), 0,
                  builder.less(a.dim, b.dim));
    loop::Kernel kernel = std::move(builder).finish();
    kernel.dims = kSymbols;
    for (size_t i = 0; i < points_.size(); ++i) {
      std::byte less{};
      loop::interpret(kernel, {}, {{&less, 1}}, points_[i]);
      ASSERT_EQ(less == std::byte{1}, a.values[i] < b.values[i]);
    }
  }
}

TEST_F(RandomDims, ReshapedIndicesNameTheSameElement) {
  static constexpr std::array kSizes{"1", "2", "3", "4", "n", "z", "j + 1"};
  for (int round = 0; round < kRounds; ++round) {
    choose_points();
    const Ints& point = points_[0];
    Shape sizes(between(1, 5));
    for (Dim& size : sizes) size = dim(kSizes[between(0, kSizes.size() - 1)]);
    const auto regroup = [&] {
      if (between(0, 2) == 0) std::swap(sizes[0], sizes[between(0, sizes.size() - 1)]);
      Shape shape{1};
      for (const Dim& size : sizes) {
        if (between(0, 1) == 0) shape.emplace_back(1);
        shape.back() = shape.back() * size;
      }
      return shape;
    };
    const Shape from = regroup();
    const Shape to = regroup();
    if (value_at(element_count(from), point) == 0) continue;
    SCOPED_TRACE(to_string(from) + " to " + to_string(to));

    Index index;
    std::map<Symbol, Dim> coordinates;
    int64_t position = 0;
    for (const Dim& size : from) {
      const Symbol variable = Symbol::fresh("at", {0, size.bounds().max - 1});
      const int64_t coordinate = between(0, value_at(size, point) - 1);
      index.emplace_back(variable);
      coordinates[variable] = coordinate;
      position = (position * value_at(size, point)) + coordinate;
    }
    const auto value_of = [&](const Dim& dim) {
      return value_at(dim.substitute([&](const Symbol& symbol) {
        return symbol.serial == 0 ? std::nullopt : std::optional(coordinates.at(symbol));
      }),
                      point);
    };
    const Index result = reshape_index(index, from, to);
    ASSERT_EQ(value_of(flatten_index(result, to)), position);
    for (size_t axis = to.size(); axis-- > 0;) {
      ASSERT_EQ(value_of(result[axis]), position % value_at(to[axis], point));
      position /= value_at(to[axis], point);
    }
  }
}

}  // namespace
}  // namespace tenon

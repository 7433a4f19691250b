// The functions that are spelled out, against C's.
#include "tenon/sdk/math.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "tenon/ir/interpret.h"

namespace tenon::sdk {
namespace {

using Floats = std::vector<float>;
using Limits = std::numeric_limits<float>;

// The special values, and `count` spread over every exponent; each with both signs.
Floats samples(uint32_t count) {
  Floats values{0,  0.5,  1,          2,          3,     7,     31,      32,
                33, 0.1F, 1.5707964F, 3.1415927F, 1e10F, 89.0F, 16777215};
  values.insert(values.end(),
                {Limits::denorm_min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  for (uint32_t i = 1; i < count; ++i) {
    values.push_back(std::bit_cast<float>(0x7f7fffffU / count * i));
  }
  for (const float value : Floats(values)) values.push_back(-value);
  return values;
}

Floats run(Op op, const std::vector<Floats>& operands) {
  const int64_t size = std::ssize(operands[0]);
  loop::Builder builder;
  std::vector<std::span<const std::byte>> inputs;
  builder.serial("i", size, [&](const Dim& i) {
    std::vector<loop::Value> elements;
    for (const Floats& operand : operands) {
      inputs.push_back(std::as_bytes(std::span(operand)));
      elements.push_back(builder.load(builder.parameter(loop::Scope::Input, DType::F32, size), i));
    }
    builder.store(builder.parameter(loop::Scope::Output, DType::F32, size), i,
                  spell_out(builder, op, elements));
  });
  Floats results(size);
  interpret(std::move(builder).finish(), inputs, {std::as_writable_bytes(std::span(results))});
  return results;
}

bool agrees(float actual, double exact, double tolerance) {
  const auto expected = static_cast<float>(exact);
  if (std::isnan(expected)) return std::isnan(actual);
  const double error = std::abs(actual - exact);
  return std::signbit(actual) == std::signbit(expected) &&
         (actual == expected || error <= (tolerance * std::abs(exact)) + Limits::denorm_min());
}

TEST(Math, FunctionsOfOneNumber) {
  const Floats x = samples(20'011);
  const std::vector<std::pair<Op, double (*)(double)>> functions{
      {Op::Exp, std::exp}, {Op::Log, std::log}, {Op::Tanh, std::tanh},
      {Op::Erf, std::erf}, {Op::Sin, std::sin}, {Op::Cos, std::cos}};
  for (const auto& [op, exact] : functions) {
    const Floats y = run(op, {x});
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_TRUE(agrees(y[i], exact(x[i]), 1e-6)) << name_of(op) << ' ' << x[i] << ' ' << y[i];
    }
  }
}

TEST(Math, FunctionsOfTwoNumbers) {
  Floats x;
  Floats y;
  const Floats values = samples(131);
  for (const float value : values) {
    x.insert(x.end(), values.size(), value);
    y.insert(y.end(), values.begin(), values.end());
  }
  const Floats powers = run(Op::Pow, {x, y});
  const Floats remainders = run(Op::Rem, {x, y});
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_TRUE(agrees(powers[i], std::pow<double, double>(x[i], y[i]), 2e-5))
        << x[i] << " ^ " << y[i] << " = " << powers[i];
    ASSERT_TRUE(agrees(remainders[i], std::fmod(x[i], y[i]), 0))
        << x[i] << " % " << y[i] << " = " << remainders[i];
  }
}

TEST(Math, PowersOfTwoAndRootsOfSquaresAreExact) {
  EXPECT_EQ(run(Op::Pow, {{2, -2, 4, 16, 1681}, {100, 41, -30, 0.25, 0.5}}),
            (Floats{0x1p100, -0x1p41, 0x1p-60, 2, 41}));
}

TEST(Math, SmallWholePowersAreExact) {
  EXPECT_EQ(run(Op::Pow, {{2, -3, 10, 2}, {30, 5, 7, -3}}), (Floats{0x1p30, -243, 1e7, 0.125}));
}

}  // namespace
}  // namespace tenon::sdk

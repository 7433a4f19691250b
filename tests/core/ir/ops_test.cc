// Each operation's type rule, and its values through the evaluator.
#include "tenon/ir/ops.h"

#include <algorithm>
#include <cmath>

#include "tenon/ir/decompose.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/lexer.h"
#include "tenon/ir/text.h"
#include "tests/core/ir/refusal.h"

namespace tenon {
namespace {

using enum DType;

class Ops : public testing::Test {
 protected:
  // From text such as "f32[2] [1, 2]".
  static Tensor tensor(std::string text) {
    text.insert(text.find(']') + 1, " = constant");
    return parse_graph("graph version 1 dims() %0: " + text)[0].tensor;
  }
  Value constant(const std::string& text) { return graph_.add_constant(tensor(text)); }
  Value input(DType dtype, const Shape& shape) {
    return graph_.add_input(std::to_string(graph_.size()), {dtype, shape});
  }
  // 0, 1, 2...
  Value counting(const Ints& shape, DType dtype = I32) {
    return reshape(iota(graph_, {dtype, {element_count(to_dims(shape))}}, 0), to_dims(shape));
  }

  Tensor result(Value value, const std::vector<Tensor>& inputs = {}) const {
    Graph graph = graph_;
    graph.add_output("y", value.id());
    return evaluate(graph, inputs)[0];
  }

  static std::string elements(const Tensor& tensor) {
    std::string list;
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const Scalar element = tensor.at(i);
      const bool is_nan = is_float(tensor.dtype()) && std::isnan(std::get<double>(element));
      list += (i == 0 ? "" : ", ") + (is_nan ? "nan" : text::spell_element(tensor, i));
    }
    return list;
  }
  std::string shown(Value value, const std::vector<Tensor>& inputs = {}) const {
    const Tensor tensor = result(value, inputs);
    return to_string(tensor.type()) + " [" + elements(tensor) + ']';
  }

  Value vector(const std::string& dtype, const std::string& list) {
    return constant(fmt::format("{}[{}] [{}]", dtype, std::ranges::count(list, ',') + 1, list));
  }
  std::string apply(Op op, const std::string& dtype, const std::vector<std::string>& lists) {
    std::vector<Value> operands;
    operands.reserve(lists.size());
    for (const std::string& list : lists) operands.push_back(vector(dtype, list));
    return elements(result(operation(op, operands)));
  }

  void expect_near(Value value, const std::vector<double>& expected) const {
    const Tensor tensor = result(value);
    ASSERT_EQ(tensor.size(), expected.size());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      EXPECT_NEAR(std::get<double>(tensor.at(i)), expected[i], 1e-6) << name_of(value.op());
    }
  }

  Graph graph_;
  const Dim n_ = Symbol::named("n", {0, 100});
};

TEST_F(Ops, FloatArithmeticFollowsIeee) {
  for (const std::string type : {"f32", "f64"}) {
    EXPECT_EQ(apply(Op::Neg, type, {"1, 0, -inf"}), "-1, -0, inf");
    EXPECT_EQ(apply(Op::Abs, type, {"-1.5, -0, -inf"}), "1.5, 0, inf");
    EXPECT_EQ(apply(Op::Sqrt, type, {"2.25, -1, inf"}), "1.5, nan, inf");
    EXPECT_EQ(apply(Op::Exp, type, {"0, -inf, 1000"}), "1, 0, inf");
    EXPECT_EQ(apply(Op::Log, type, {"1, 0, -1"}), "0, -inf, nan");
    EXPECT_EQ(apply(Op::Floor, type, {"1.5, -1.5, nan"}), "1, -2, nan");
    EXPECT_EQ(apply(Op::Ceil, type, {"1.5, -0.5, inf"}), "2, -0, inf");
    EXPECT_EQ(apply(Op::Round, type, {"0.5, 1.5, 2.5, -2.5, 2.6"}), "0, 2, 2, -2, 3");
    EXPECT_EQ(apply(Op::Add, type, {"1, inf", "0.5, -inf"}), "1.5, nan");
    EXPECT_EQ(apply(Op::Sub, type, {"1, 0", "0.25, inf"}), "0.75, -inf");
    EXPECT_EQ(apply(Op::Mul, type, {"3, 0, 0", "0.5, inf, -1"}), "1.5, nan, -0");
    EXPECT_EQ(apply(Op::Div, type, {"1, -1, 0", "4, 0, 0"}), "0.25, -inf, nan");
    EXPECT_EQ(apply(Op::Rem, type, {"5.5, -5.5, 1", "-2, 2, 0"}), "1.5, -1.5, nan");
    EXPECT_EQ(apply(Op::Pow, type, {"2, -2, -2, 0", "-1, 3, 0.5, 0"}), "0.5, -8, nan, 1");
    EXPECT_EQ(apply(Op::Min, type, {"1, nan, 1, 3", "2, 1, nan, 2"}), "1, nan, nan, 2");
    EXPECT_EQ(apply(Op::Max, type, {"1, nan, 1, 3", "2, 1, nan, 2"}), "2, nan, nan, 3");
    EXPECT_EQ(apply(Op::MulAdd, type, {"2, 3", "4, 5", "1, -1"}), "9, 14");
    EXPECT_EQ(apply(Op::Equal, type, {"0, nan, 1", "-0, nan, 2"}), "true, false, false");
    EXPECT_EQ(apply(Op::Less, type, {"1, nan, 1", "1, 1, 2"}), "false, false, true");
    EXPECT_EQ(apply(Op::LessEqual, type, {"1, nan, 3", "1, 1, 2"}), "true, false, false");

    const Value x = vector(type, "0.5, -1");
    expect_near(operation(Op::Exp, {x}), {1.6487213, 0.3678794});
    expect_near(operation(Op::Log, {x * x}), {-1.3862944, 0});
    expect_near(operation(Op::Tanh, {x}), {0.4621172, -0.7615942});
    expect_near(operation(Op::Erf, {x}), {0.5204999, -0.8427008});
    expect_near(operation(Op::Sin, {x}), {0.4794255, -0.8414710});
    expect_near(operation(Op::Cos, {x}), {0.8775826, 0.5403023});
  }
}

TEST_F(Ops, SignedIntegersWrapAndNeverTrap) {
  for (const DType dtype : {I8, I16, I32, I64}) {
    const std::string type(info(dtype).name);
    const std::string least = std::to_string(std::get<int64_t>(lowest(dtype)));
    const std::string most = std::to_string(std::get<int64_t>(highest(dtype)));
    const std::string bits = std::to_string(8 * size_of(dtype));
    EXPECT_EQ(apply(Op::Neg, type, {"3, " + least}), "-3, " + least);
    EXPECT_EQ(apply(Op::Abs, type, {"3, -3, " + least}), "3, 3, " + least);
    EXPECT_EQ(apply(Op::Add, type, {most, "1"}), least);
    EXPECT_EQ(apply(Op::Sub, type, {least, "1"}), most);
    EXPECT_EQ(apply(Op::Mul, type, {most, most}), "1");
    EXPECT_EQ(apply(Op::MulAdd, type, {most, "2", "5"}), "3");
    EXPECT_EQ(apply(Op::Div, type, {"-7, 7, 7, " + least, "2, 0, -1, -1"}), "-3, 0, -7, " + least);
    EXPECT_EQ(apply(Op::Rem, type, {"-7, 7, 7, " + least, "2, 0, -2, -1"}), "-1, 7, 1, 0");
    EXPECT_EQ(apply(Op::Min, type, {"-1, 2", "1, -2"}), "-1, -2");
    EXPECT_EQ(apply(Op::Max, type, {"-1, 2", "1, -2"}), "1, 2");
    EXPECT_EQ(apply(Op::Less, type, {"-1, 1", "1, 1"}), "true, false");
    EXPECT_EQ(apply(Op::ShiftLeft, type, {"-3, 1, 1", "2, -1, " + bits}), "-12, 0, 0");
    EXPECT_EQ(apply(Op::ShiftRight, type, {"-7, -7, 7, -7", "1, -1, -1, " + bits}),
              "-4, -1, 0, -1");
  }
}

TEST_F(Ops, UnsignedIntegersUseTheirTopBit) {
  for (const DType dtype : {U8, U16, U32, U64}) {
    const std::string type(info(dtype).name);
    const uint64_t all = std::get<int64_t>(highest(dtype));
    const std::string most = std::to_string(all);
    const std::string half = std::to_string(all / 2);
    EXPECT_EQ(apply(Op::Abs, type, {most}), most);
    EXPECT_EQ(apply(Op::Neg, type, {"1"}), most);
    EXPECT_EQ(apply(Op::Not, type, {"0"}), most);
    EXPECT_EQ(apply(Op::Mul, type, {most, most}), "1");
    EXPECT_EQ(apply(Op::Div, type, {most + ", 5, 5", "2, 0, " + most}), half + ", 0, 0");
    EXPECT_EQ(apply(Op::Rem, type, {most + ", 5, 5", "2, 0, " + most}), "1, 5, 5");
    EXPECT_EQ(apply(Op::Max, type, {most, "1"}), most);
    EXPECT_EQ(apply(Op::LessEqual, type, {most, "1"}), "false");
    EXPECT_EQ(apply(Op::ShiftRight, type, {most, "1, 200"}), half + ", 0");
    EXPECT_EQ(apply(Op::And, type, {"12", "10"}), "8");
    EXPECT_EQ(apply(Op::Or, type, {"12", "10"}), "14");
    EXPECT_EQ(apply(Op::Xor, type, {"12", "10"}), "6");
  }
}

TEST_F(Ops, BoolsAreLogical) {
  const std::vector<std::string> pairs{"false, false, true, true", "false, true, false, true"};
  EXPECT_EQ(apply(Op::Not, "bool", {"false, true"}), "true, false");
  EXPECT_EQ(apply(Op::And, "bool", pairs), "false, false, false, true");
  EXPECT_EQ(apply(Op::Min, "bool", pairs), "false, false, false, true");
  EXPECT_EQ(apply(Op::Or, "bool", pairs), "false, true, true, true");
  EXPECT_EQ(apply(Op::Max, "bool", pairs), "false, true, true, true");
  EXPECT_EQ(apply(Op::Xor, "bool", pairs), "false, true, true, false");
  EXPECT_EQ(apply(Op::Equal, "bool", pairs), "true, false, false, true");
  EXPECT_EQ(shown(select(constant("bool[2, 1] [true, false]"), vector("f32", "1, 2"),
                         constant("f32[] [-0]"))),
            "f32[2, 2] [1, 2, -0, -0]");
}

TEST_F(Ops, CastsSaturateFloatsAndWrapIntegers) {
  const Value x = vector("f32", "-1.9, 300, nan, -inf, 0");
  EXPECT_EQ(shown(cast(x, I8)), "i8[5] [-1, 127, 0, -128, 0]");
  EXPECT_EQ(shown(cast(x, U8)), "u8[5] [0, 255, 0, 0, 0]");
  EXPECT_EQ(shown(cast(x, Bool)), "bool[5] [true, true, true, true, false]");
  EXPECT_EQ(shown(cast(vector("f32", "2147483648"), I32)), "i32[1] [2147483647]");
  EXPECT_EQ(shown(cast(vector("f64", "1e19"), U64)), "u64[1] [10000000000000000000]");
  EXPECT_EQ(shown(cast(vector("f64", "1e300"), F32)), "f32[1] [inf]");
  EXPECT_EQ(shown(cast(vector("i32", "-1, 256"), U8)), "u8[2] [255, 0]");
  EXPECT_EQ(shown(cast(vector("i32", "-1, 256, 0"), Bool)), "bool[3] [true, true, false]");
  EXPECT_EQ(shown(cast(vector("u64", "18446744073709551615"), F32)), "f32[1] [1.8446744e+19]");
  EXPECT_EQ(shown(cast(vector("bool", "true, false"), F64)), "f64[2] [1, 0]");
  EXPECT_EQ(shown(operation(Op::Bitcast, {vector("f32", "1, -0")}, {}, {.dtype = U32})),
            "u32[2] [1065353216, 2147483648]");
}

TEST_F(Ops, Movement) {
  const Value x = counting({2, 3});
  const Value nine = constant("i32[] [9]");
  EXPECT_EQ(shown(iota(graph_, {F32, {2, 2}}, 0)), "f32[2, 2] [0, 0, 1, 1]");
  EXPECT_EQ(shown(broadcast(counting({2, 1}), {1, 2, 3})), "i32[1, 2, 3] [0, 0, 0, 1, 1, 1]");
  EXPECT_EQ(shown(transpose(counting({2, 2, 2}), {2, 0, 1})),
            "i32[2, 2, 2] [0, 2, 4, 6, 1, 3, 5, 7]");
  EXPECT_EQ(shown(slice(x, {1, 0}, {2, 2}, {-1, 2})), "i32[2, 2] [3, 5, 0, 2]");
  EXPECT_EQ(shown(pad(x, nine, {1, 0}, {0, 1})), "i32[3, 4] [9, 9, 9, 9, 0, 1, 2, 9, 3, 4, 5, 9]");
  EXPECT_EQ(shown(pad(counting({3}), nine, {1}, {3}, {1})), "i32[9] [9, 0, 9, 1, 9, 2, 9, 9, 9]");
  EXPECT_EQ(shown(concat({x, counting({2, 0}), counting({2, 1})}, 1)),
            "i32[2, 4] [0, 1, 2, 0, 3, 4, 5, 1]");
  EXPECT_EQ(shown(windows(counting({1, 5, 1}), {{2}, {2}, {2}, {1}, {1}}, 9.0)),
            "i32[1, 3, 2, 1] [9, 1, 1, 3, 3, 9]");
}

TEST_F(Ops, GathersCountFromEitherEndAndCheckTheirIndices) {
  const Value x = counting({2, 3});
  EXPECT_EQ(shown(gather(x, constant("i64[1, 2] [-1, 0]"), 1)), "i32[2, 1, 2] [2, 0, 5, 3]");
  EXPECT_EQ(shown(gather(x, constant("i8[] [1]"), 0)), "i32[3] [3, 4, 5]");
  EXPECT_EQ(shown(gather_elements(x, constant("i32[1, 3] [1, 0, -1]"), 0)), "i32[1, 3] [3, 1, 5]");
  graph_.set_origin("/embed");
  for (const std::string indices : {"0, 3", "-4", "-9223372036854775808"}) {
    EXPECT_REFUSED(result(gather(x, vector("i64", indices), 1)),
                   "gather '/embed': index out of range");
  }
  EXPECT_REFUSED(result(gather(counting({0}), vector("i64", "0"), 0)), "index out of range");
}

TEST_F(Ops, Reductions) {
  const Value x = constant("i32[2, 3] [1, -2, 3, 4, 5, -6]");
  EXPECT_EQ(shown(reduce(Op::ReduceSum, x, {0})), "i32[1, 3] [5, 3, -3]");
  EXPECT_EQ(shown(reduce(Op::ReduceProduct, x, {1})), "i32[2, 1] [-6, -120]");
  EXPECT_EQ(shown(reduce(Op::ReduceMin, x, {1, 0})), "i32[1, 1] [-6]");
  EXPECT_EQ(shown(reduce(Op::ReduceMax, x, {1})), "i32[2, 1] [3, 5]");
  EXPECT_EQ(shown(reduce(Op::ReduceMax, vector("f32", "1, nan, 2"), {0})), "f32[1] [nan]");
  EXPECT_EQ(shown(reduce(Op::ReduceMin, vector("bool", "true, false"), {0})), "bool[1] [false]");
  EXPECT_EQ(shown(mean(counting({2, 2}, F32), {1})), "f32[2, 1] [0.5, 2.5]");
  EXPECT_EQ(shown(matmul(x, counting({3, 2}))), "i32[2, 2] [8, 10, -14, -11]");
  EXPECT_EQ(shown(matmul(counting({2, 1, 1, 2}), counting({2, 2, 1}))),
            "i32[2, 2, 1, 1] [1, 3, 3, 13]");
}

TEST_F(Ops, FloatSumsLoseNothingToTheOrderOfAdding) {
  const Value x = constant("f32[1, 3] [1e8, 1, -1e8]");
  EXPECT_EQ(shown(reduce(Op::ReduceSum, x, {1})), "f32[1, 1] [1]");
  EXPECT_EQ(shown(matmul(x, constant("f32[3, 1] [3, 3, 3]"))), "f32[1, 1] [3]");
}

TEST_F(Ops, EmptyTensors) {
  const Value empty = counting({2, 0}, F32);
  EXPECT_EQ(shown(empty + empty), "f32[2, 0] []");
  EXPECT_EQ(shown(reduce(Op::ReduceProduct, empty, {1})), "f32[2, 1] [1, 1]");
  EXPECT_EQ(shown(reduce(Op::ReduceMax, empty, {1})), "f32[2, 1] [-inf, -inf]");
  EXPECT_EQ(shown(matmul(empty, counting({0, 1}, F32))), "f32[2, 1] [0, 0]");
  EXPECT_EQ(shown(pad(empty, scalar_like(empty, 7.0), {0, 1}, {0, 0})), "f32[2, 1] [7, 7]");
}

TEST_F(Ops, Convolutions) {
  EXPECT_EQ(shown(conv(counting({1, 3, 3, 1}, F32), constant("f32[2, 2, 1, 1] [1, 2, 3, 4]"),
                       {{}, {2, 2}, {1, 1}, {1, 0}, {0, 1}}, 1)),
            "f32[1, 2, 2, 1] [4, 6, 57, 29]");
  EXPECT_EQ(shown(conv(counting({1, 3, 2}), counting({2, 2, 2}), {{}, {1}, {2}, {0}, {0}}, 1)),
            "i32[1, 1, 2] [48, 58]");
  EXPECT_EQ(shown(conv(counting({2, 1, 4}), counting({1, 2, 4}), {{}, {1}, {1}, {0}, {0}}, 2)),
            "i32[2, 1, 4] [4, 5, 22, 27, 20, 29, 54, 67]");
}

TEST_F(Ops, PoolsIgnorePadding) {
  const Value x = constant("f32[1, 4, 1] [-1, -2, -3, -4]");
  const Sliding sliding{{2}, {2}, {1}, {1}, {1}};
  EXPECT_EQ(shown(pool(Op::MaxPool, x, sliding)), "f32[1, 3, 1] [-1, -2, -4]");
  EXPECT_EQ(shown(pool(Op::SumPool, x, sliding)), "f32[1, 3, 1] [-1, -5, -4]");
  EXPECT_EQ(shown(pool(Op::MaxPool, cast(x, I8), sliding)), "i8[1, 3, 1] [-1, -2, -4]");
}

TEST_F(Ops, NormalisationsAndActivations) {
  expect_near(softmax(constant("f32[2, 2] [1000, 0, 1001, -inf]"), 0),
              {0.2689414, 1, 0.7310586, 0});
  expect_near(layer_norm(constant("f32[2, 2] [1, 3, 5, 5]"), constant("f32[] [3]")),
              {-0.5, 0.5, 0, 0});
  expect_near(gelu(vector("f32", "1, -2"), false), {0.8413447, -0.0455003});
  expect_near(gelu(vector("f32", "1, -2"), true), {0.8411920, -0.0454023});
}

TEST_F(Ops, Attention) {
  const Value q = constant("f32[2, 2] [2, 0, 0, 0]");
  const Value k = constant("f32[2, 2] [1, 5, 0, 7]");
  const Value v = constant("f32[2, 1] [1, -1]");
  const Value scale = constant("f32[] [0.5]");
  expect_near(attention(q, k, v, scale, {}), {0.4621172, 0});
  EXPECT_EQ(shown(attention(q, k, v, scale, constant("f32[2, 2] [-inf, 0, -inf, -inf]"))),
            "f32[2, 1] [-1, nan]");

  graph_.add_output("y", attention(q, k, v, scale, {}).id());
  const std::string spelled_out = to_text(decompose_all(graph_, [](Value) { return false; }));
  EXPECT_THAT(spelled_out, testing::HasSubstr("reduce_max"));
  EXPECT_THAT(spelled_out, testing::Not(testing::HasSubstr("softmax")));
}

TEST_F(Ops, ShapesThatEndPartWayThroughAVector) {
  for (const Ints& shape : {Ints{3, 1031, 2}, {2, 3, 2049}, {65, 7, 5}, {33, 1, 63}, {700, 3, 1}}) {
    Ints order{0, 1, 2};
    do {
      const Tensor moved = result(transpose(counting(shape), order));
      const Ints sizes = permute(shape, order);
      const Ints strides = permute(Ints{shape[1] * shape[2], shape[2], 1}, order);
      for (int64_t i = 0; i < moved.size(); ++i) {
        ASSERT_EQ(moved.elements<int32_t>()[i], (i / sizes[2] / sizes[1] * strides[0]) +
                                                    (i / sizes[2] % sizes[1] * strides[1]) +
                                                    (i % sizes[2] * strides[2]));
      }
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST_F(Ops, ReshapeSharesMemory) {
  const Value x = vector("f32", "1, 2");
  EXPECT_EQ(result(reshape(x, {2, 1})).bytes().data(), x.node().tensor.bytes().data());
}

TEST_F(Ops, InputsBindTheDims) {
  const Value x = input(I64, {n_});
  const Value y = concat({x, x}, 0) + input(I64, {n_ * 2}) * dim_value(graph_, n_ + 8);
  const Tensor two = tensor("i64[2] [1, 2]");
  const Tensor four = tensor("i64[4] [0, 1, 2, 3]");
  const Tensor none = tensor("i64[0] []");
  EXPECT_EQ(shown(y, {two, four}), "i64[4] [1, 12, 21, 32]");
  EXPECT_EQ(shown(y, {none, none}), "i64[0] []");
  EXPECT_REFUSED(result(y, {two}), "takes 2 inputs, not 1");
  EXPECT_REFUSED(result(y, {two, two}), "must be i64[2*n], not i64[2]");
  EXPECT_REFUSED(result(y, {tensor("i32[2] [1, 2]"), four}), "must be i64[n], not i32[2]");
  EXPECT_REFUSED(result(y, {Tensor::of(I64, {101}, std::vector<Scalar>(101)), four}),
                 "'n' is 101, outside its range 0..100");
  EXPECT_REFUSED(result(slice_axis(x, 0, 1, 2), {two, four}), "reaches outside");
  EXPECT_REFUSED(evaluate_node(graph_, y.node(), {four, four}), "'n' has no value");
}

TEST_F(Ops, TypesKeepSymbolicDims) {
  const Value x = input(F32, {n_, 6});
  const Value image = input(F32, {1, n_ + 8, 4});
  const auto type = [](Value value) { return to_string(value.type()); };
  EXPECT_EQ(type(operation(Op::Less, {x, input(F32, {3, 1, 1})})), "bool[3, n, 6]");
  EXPECT_EQ(type(reshape(x, {n_ * 2, 3})), "f32[2*n, 3]");
  EXPECT_EQ(type(pad(x, scalar_like(x, 0.0), {1, 0}, {n_, 0}, {0, 2})), "f32[2*n + 1, 16]");
  EXPECT_EQ(type(matmul(x, transpose_matrix(x))), "f32[n, n]");
  EXPECT_EQ(type(gather(x, input(I32, {2, n_}), 1)), "f32[n, 2, n]");
  EXPECT_EQ(type(conv(image, input(F32, {3, 2, 6}), {{}, {2}, {1}, {1}, {1}}, 2)),
            "f32[1, floor_div(n + 1, 2) + 4, 6]");
}

TEST_F(Ops, TypeRulesRefuseWhatDoesNotFit) {
  const Value x = input(F32, {2, 3});
  const Value integers = input(I32, {2, 3});
  const Value image = input(F32, {1, 8, 4});
  const Value zero = scalar_like(x, 0.0);
  EXPECT_REFUSED(x + integers, "add cannot mix float32 and int32");
  EXPECT_REFUSED(x + input(F32, {n_}), "do not broadcast");
  EXPECT_REFUSED(operation(Op::Exp, {integers}), "exp does not take int32");
  EXPECT_REFUSED(operation(Op::Add, {x}), "takes 2 operands");
  EXPECT_REFUSED(select(x, x, x), "must be bool");
  EXPECT_REFUSED(operation(Op::Bitcast, {x}, {}, {.dtype = I64}), "cannot bitcast");
  EXPECT_REFUSED(iota(graph_, {I64, {2}}, 1), "axis is out of range");
  EXPECT_REFUSED(broadcast(x, {3}), "cannot give [3]");
  EXPECT_REFUSED(reshape(x, {5}), "another number of elements");
  EXPECT_REFUSED(reshape(x, {-2, -3}), "negative size");
  EXPECT_REFUSED(transpose(x, {0, 0}), "each axis must appear once");
  EXPECT_REFUSED(slice_axis(x, 1, 1, 2, 2), "reaches outside");
  EXPECT_REFUSED(pad(x, zero, {-1, 0}, {0, 0}), "'low' must be at least 0");
  EXPECT_REFUSED(pad(x, x, {1, 0}, {0, 0}), "must be a scalar");
  EXPECT_REFUSED(concat({x, transpose_matrix(x)}, 0), "may differ only along the axis");
  EXPECT_REFUSED(gather(x, x, 0), "signed integers");
  EXPECT_REFUSED(gather_elements(x, transpose_matrix(integers), 1), "larger than the data");
  EXPECT_REFUSED(reduce(Op::ReduceSum, x, {0, 0}), "sorted and distinct");
  EXPECT_REFUSED(matmul(x, x), "inner sizes differ");
  EXPECT_REFUSED(conv(image, input(F32, {3, 3, 6}), {{}, {1}, {1}, {0}, {0}}, 1), "channels");
  EXPECT_REFUSED(pool(Op::MaxPool, image, {{2}, {0}, {1}, {0}, {0}}), "'strides' must be");
  EXPECT_REFUSED(softmax(integers, 0), "only floats");
  EXPECT_REFUSED(layer_norm(zero, zero), "rank must be at least 1");
  EXPECT_REFUSED(attention(x, x, x, zero, input(F32, {4, 2, 2})), "the mask must broadcast");
  EXPECT_REFUSED(operation(Op::Softmax, {x}), "lacks the attribute 'axis'");
  EXPECT_REFUSED(input(F32, Shape(17, 1)), "rank 17");
  EXPECT_REFUSED(input(F32, {n_, int64_t{1} << 40}), "can exceed the limit");
}

}  // namespace
}  // namespace tenon

// The passes that know networks: layout, scales and composites.
#include <numbers>

#include "tenon/ir/decompose.h"
#include "tenon/passes/passes.h"
#include "tests/core/passes/model.h"

namespace tenon {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

const Ints kChannelsLast{0, 2, 3, 1};
const Ints kChannelsFirst{0, 3, 1, 2};

// Builds layers as an importer does, on images that are channels-first.
class Network : public Model {
 protected:
  Value conv_layer(Value x, int64_t filters, int64_t groups = 1) {
    const int64_t channels = x.shape()[1].constant() / groups;
    const Value kernel = transpose(weights({filters, channels, 3, 3}) * 0.3, {2, 3, 1, 0});
    const Sliding same{{}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    return transpose(conv(transpose(x, kChannelsLast), kernel, same, groups), kChannelsFirst);
  }

  Value per_channel(Value x) { return weights({x.shape()[1].constant(), 1, 1}); }
  Value batch_norm(Value x) { return x * per_channel(x) + per_channel(x); }

  std::string optimized(const std::vector<Value>& outputs) const {
    return operations_after(optimize, outputs);
  }
  int64_t count_optimized(Value output, Op op) const {
    return count(apply(optimize, {output}), op);
  }
};

class ChannelsLast : public Network {
 protected:
  // Puts `block` between a convolution and a classifier, and counts the transposes that remain.
  int64_t transposes_around(const std::function<Value(Value)>& block) {
    const Value features = conv_layer(block(relu(conv_layer(image_, 4))), 5);
    const Value pooled = reshape(mean(features, {2, 3}), {image_.shape()[0], 5});
    return count_optimized(matmul(pooled, weights({5, 2})), Op::Transpose);
  }

  Value image_ = input({Symbol::named("batch", {1, 4}), 3, 4, 6}, random_tensor({2, 3, 4, 6}));
};

TEST_F(ChannelsLast, ResidualBlock) {
  EXPECT_EQ(transposes_around([&](Value x) { return relu(batch_norm(conv_layer(x, 4)) + x); }), 1);
}

TEST_F(ChannelsLast, SqueezeAndExcite) {
  const auto block = [&](Value x) {
    return x * unary(Op::Tanh, conv_layer(relu(batch_norm(conv_layer(mean(x, {2, 3}), 2))), 4));
  };
  EXPECT_EQ(transposes_around(block), 1);
  EXPECT_THAT(optimized({conv_layer(block(conv_layer(image_, 4)), 2)}), Not(HasSubstr("reshape")));
}

TEST_F(ChannelsLast, InstanceAndGroupNorms) {
  for (const int64_t groups : {1, 4, 12}) {
    const auto block = [&](Value x) {
      x = conv_layer(x, 12) + 30.0;
      const Value rows = reshape(x, {x.shape()[0], groups, 12 / groups * 4 * 6});
      return relu(batch_norm(reshape(layer_norm(rows, scalar_like(x, 0.01)), x.shape())));
    };
    EXPECT_EQ(transposes_around(block), 1) << groups;
  }
}

TEST_F(ChannelsLast, ConcatSliceAndPad) {
  EXPECT_EQ(transposes_around([&](Value x) {
              const Value dense = concat({x, conv_layer(batch_norm(x), 2), image_}, 1);
              return pad(slice_axis(batch_norm(dense), 1, 1, 4, 2), scalar_like(x, 1.0),
                         {0, 0, 1, 0}, {0, 1, 0, 2});
            }),
            1);
}

TEST_F(ChannelsLast, Upsampling) {
  EXPECT_EQ(transposes_around([&](Value x) {
              const Dim n = x.shape()[0];
              return reshape(broadcast(reshape(x, {n, 4, 4, 1, 6, 1}), {n, 4, 4, 2, 6, 2}),
                             {n, 4, 8, 12});
            }),
            1);
  EXPECT_EQ(transposes_around([&](Value x) {
              const Value rows = constant(DType::I64, {3}, {0.0, 0.0, 3.0});
              return gather(gather(x, rows, 2) * weights({3, 1}), rows, 3);
            }),
            1);
}

TEST_F(ChannelsLast, NormsOverChannels) {
  EXPECT_EQ(transposes_around([&](Value x) { return softmax(x, 1); }), 1);
  const Value x = conv_layer(image_, 4);
  const Value centred = x - mean(x, {1});
  const Value normed = centred / unary(Op::Sqrt, mean(centred * centred, {1}) + 1e-5);
  EXPECT_EQ(optimized({conv_layer(normed, 2)}), "transpose conv layer_norm conv transpose");
}

TEST_F(ChannelsLast, AShuffleIsOneTranspose) {
  EXPECT_EQ(transposes_around([&](Value x) {
              const Value groups = reshape(x, {x.shape()[0], 2, 2, 4, 6});
              return relu(reshape(transpose(groups, {0, 2, 1, 3, 4}), x.shape()));
            }),
            2);
}

TEST_F(ChannelsLast, PixelShuffleIsOneTranspose) {
  EXPECT_EQ(transposes_around([&](Value x) {
              const Dim n = x.shape()[0];
              const Value cells = reshape(conv_layer(x, 8), {n, 2, 2, 2, 4, 6});
              return relu(reshape(transpose(cells, {0, 1, 4, 2, 5, 3}), {n, 2, 8, 12}));
            }),
            2);
}

TEST_F(ChannelsLast, PatchEmbeddingNeedsNoTranspose) {
  const Value patches = reshape(conv_layer(image_, 5), {image_.shape()[0], 5, 24});
  EXPECT_EQ(optimized({transpose_matrix(patches)}), "transpose conv reshape");
}

using SinkTransposes = Network;

TEST_F(SinkTransposes, NeverMakesAGraphWorse) {
  const Value x = transpose_matrix(input({4, 4}));
  const auto sunk = [&](const std::vector<Value>& outputs) {
    return operations_after(sink_transposes, outputs);
  };
  EXPECT_EQ(sunk({x + input({4, 4})}), "transpose add");
  EXPECT_EQ(sunk({-x, relu(x)}), "transpose neg max");
  EXPECT_EQ(sunk({concat({x, x}, 0)}), "transpose concat");
  EXPECT_EQ(sunk({softmax(x, 1)}), "transpose softmax");
  EXPECT_EQ(sunk({layer_norm(x, scalar_like(x, 1e-5))}), "transpose layer_norm");
  EXPECT_EQ(sunk({x + transpose_matrix(input({4, 4}))}), "add transpose");
}

class RandomGraphs : public Model {
 protected:
  Value random_operation(Value x, Value other) {
    const int64_t axis = random_below(x.rank());
    const int64_t extent = x.shape()[axis].constant();
    const bool small = element_count(x.shape()).constant() < 200 && x.rank() < 6;
    Shape shape = x.shape();
    switch (random_below(small ? 14 : 9)) {
      case 0:
      case 1: {
        Ints permutation = identity_permutation(x.rank());
        std::ranges::shuffle(permutation, random_);
        return transpose(x, permutation);
      }
      case 2: return x * weights(to_ints(std::span(shape).subspan(axis)));
      case 3: return other.shape() == shape ? x - other : gelu(x, true);
      case 4: return random_below(2) == 0 ? softmax(x, axis) : x - reduce(Op::ReduceMax, x, {axis});
      case 5: return reduce(Op::ReduceSum, x, {axis});
      case 6: return slice_axis(x, axis, extent - 1, (extent + 1) / 2, -1 - random_below(2));
      case 7: return slice_axis(x, axis, random_below(extent / 2 + 1), (extent + 1) / 2);
      case 8:
        if (axis == 0) return layer_norm(x, scalar_like(x, 0.1));
        shape[axis - 1] = shape[axis - 1] * extent;
        shape.erase(shape.begin() + axis);
        return reshape(x, shape);
      case 9: {
        const int64_t factor = extent % 2 == 0 ? 2 : 1;
        shape[axis] = extent / factor;
        shape.insert(shape.begin() + axis + random_below(2), factor);
        return reshape(x, shape);
      }
      case 10: std::ranges::replace(shape, Dim(1), Dim(2)); return broadcast(x, shape);
      case 11: return concat({x, other.shape() == shape ? other : -x}, axis);
      case 12: return gather(x, constant(DType::I64, {2, 1}, {-1.0, 0.0}), axis);
      default: {
        Shape low(x.rank());
        low[axis] = 1;
        return pad(x, scalar_like(x, 0.5), low, Shape(x.rank()));
      }
    }
  }
};

TEST_F(RandomGraphs, KeepTheirValues) {
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    graph_ = {};
    inputs_.clear();
    std::vector<Value> values{input({1 + random_below(2), 4, 1 + random_below(4), 3})};
    const auto recent = [&](int64_t among) {
      return values.end()[-1 - random_below(std::min(among, std::ssize(values)))];
    };
    for (int i = 0; i < 16; ++i) {
      const Value x = recent(2);
      values.push_back(random_operation(x, recent(4)));
    }
    apply(optimize, {values.back(), recent(8)});
  }
}

using FoldScales = Network;

TEST_F(FoldScales, BatchNormBecomesABias) {
  const Value image = input({1, 4, 3, 3});
  for (const int64_t groups : {1, 2, 4}) {
    const Value x = conv_layer(image, 4, groups) + per_channel(image);
    const Value normed = (x - per_channel(x)) / (per_channel(x) + 2.0);
    EXPECT_EQ(optimized({relu(batch_norm(normed))}), "transpose conv add max transpose");
  }
  const Value dense = weights({3}) + matmul(input({2, 5}), weights({5, 3}));
  EXPECT_EQ(optimized({weights({3}) * dense * 0.7 + 1.0}), "matmul add");
}

TEST_F(FoldScales, KeepsTheProductsOrigin) {
  graph_.set_origin("dense");
  const Value product = matmul(input({2, 5}), weights({5, 3}));
  graph_.set_origin("norm");
  const Graph result = apply(optimize, {product * weights({3})});
  EXPECT_EQ(result[result.outputs()[0].node].origin, "dense");
}

TEST_F(FoldScales, NearMisses) {
  const Value x = input({3, 3});
  const Value product = matmul(x, weights({3, 3}));
  EXPECT_EQ(optimized({product * weights({3, 1})}), "matmul mul");
  EXPECT_EQ(optimized({product * weights({3}), product}), "matmul mul");
  EXPECT_EQ(optimized({weights({3}) / product}), "matmul div");
  EXPECT_EQ(optimized({product * kInfinity}), "matmul mul");
  EXPECT_EQ(optimized({product / constant(DType::F32, {3}, {1.0, 0.0, 2.0})}), "matmul div");
  EXPECT_EQ(optimized({matmul(x, x) * 3.0}), "matmul mul");
  EXPECT_EQ(optimized({matmul(x * 1e-30, weights({3, 3}) * 1e20) * 1e20}), "mul matmul mul");
  EXPECT_EQ(optimized({x + 0x1.8p23 + -0x1.8p23}), "add add");
  const Value shared = weights({300, 300});
  EXPECT_EQ(optimized({matmul(matmul(input({1, 300}), shared) * 0.1, shared)}),
            "matmul mul matmul");
}

using Recognize = Network;

TEST_F(Recognize, Decompositions) {
  const Value x = input({2, 3, 5});
  const Value rows = input({2, Symbol::named("n", {1, 8})}, random_tensor({2, 6}));
  for (const Value composite :
       {softmax(x, 1), layer_norm(x, scalar_like(x, 1e-3)), layer_norm(rows, scalar_like(x, 1e-3)),
        gelu(x, false), gelu(special_input(), true),
        attention(x, input({2, 4, 5}), input({4, 2}), scalar_like(x, 0.3), input({3, 4}))}) {
    EXPECT_EQ(optimized({decompose(composite)}), name_of(composite.op()));
  }
}

TEST_F(Recognize, SoftmaxNearMisses) {
  const Value x = input({3, 3});
  const auto normalized = [&](Value e, int64_t axis) {
    return e / reduce(Op::ReduceSum, e, {axis});
  };
  const Value shifted = unary(Op::Exp, x - reduce(Op::ReduceMax, x, {1}));
  EXPECT_EQ(optimized({normalized(shifted, 1)}), "softmax");
  EXPECT_EQ(count_optimized(normalized(shifted, 0), Op::Softmax), 0);
  EXPECT_EQ(count_optimized(normalized(unary(Op::Exp, x), 1), Op::Softmax), 0);
  EXPECT_EQ(count_optimized(normalized(shifted, 1) + shifted, Op::Softmax), 0);
}

TEST_F(Recognize, LayerNorm) {
  const Value x = input({4, 4});
  const auto norm = [&](int64_t axis, double divisor) {
    const Value squares = binary(Op::Pow, x - mean(x, {axis}), 2);
    const Value variance = binary(Op::Div, reduce(Op::ReduceSum, squares, {axis}), divisor);
    return (x - mean(x, {axis})) * (scalar_like(x, 1.0) / binary(Op::Pow, variance + 1e-5, 0.5));
  };
  EXPECT_EQ(optimized({norm(1, 4) * weights({4}) + weights({4})}), "layer_norm mul add");
  EXPECT_EQ(count_optimized(norm(1, 3), Op::LayerNorm), 0);
  EXPECT_EQ(count_optimized(norm(0, 4), Op::LayerNorm), 0);
  EXPECT_EQ(count_optimized(x / unary(Op::Sqrt, mean(x * x, {1}) + 1e-5), Op::LayerNorm), 0);
}

TEST_F(Recognize, GeluSpellings) {
  const Value x = special_input() * 0.9;
  const Value erf = unary(Op::Erf, binary(Op::Div, x, std::numbers::sqrt2));
  const Value cubic = unary(Op::Tanh, (x + binary(Op::Pow, x, 3) * 0.044715) * 0.7978845608);
  const Value factored = unary(Op::Tanh, x * 0.7978845608 * (x * 0.044715 * x + 1.0));
  for (const Value gate : {erf, cubic, factored}) {
    EXPECT_EQ(optimized({x * (gate + 1.0) * 0.5}), "mul gelu");
    EXPECT_EQ(optimized({x * 0.5 * (gate + 1.0)}), "mul gelu");
    EXPECT_EQ(optimized({x * ((gate + 1.0) * 0.5)}), "mul gelu");
    EXPECT_EQ(count_optimized(x * (gate + 1.0) * 0.501, Op::Gelu), 0);
    EXPECT_EQ(count_optimized(x * 0.5 * (gate + 1.0) + gate, Op::Gelu), 0);
    EXPECT_EQ(count_optimized(relu(x) * 0.5 * (gate + 1.0), Op::Gelu), 0);
  }
  const Value erfc = scalar_like(x, 1.0) - unary(Op::Erf, -x * 0.70710678);
  EXPECT_EQ(optimized({x * 0.5 * erfc}), "mul gelu");
  EXPECT_EQ(count_optimized(x * 0.5 * (unary(Op::Erf, x * 0.707) + 1.0), Op::Gelu), 0);
  EXPECT_EQ(count_optimized(x * 0.5 * (unary(Op::Tanh, x * 0.70710678) + 1.0), Op::Gelu), 0);
}

TEST_F(Recognize, AttentionAsExportersWriteIt) {
  const Dim seq = Symbol::named("seq", {1, 16});
  for (const int64_t batch : {1, 2}) {
    const auto heads = [&] {
      return transpose(input({batch, seq, 3, 4}, random_tensor({batch, 5, 3, 4})), {0, 2, 1, 3});
    };
    const Value flat_keys = transpose_matrix(reshape(heads(), {batch * 3, seq, 4}));
    const Value keys = reshape(flat_keys, {batch, 3, 4, seq});
    const Value mask = input({batch, 1, 1, seq}, random_tensor({batch, 1, 1, 5}));
    for (const Value scores :
         {matmul(heads() * 0.7, keys * 0.7) + mask,
          mask + binary(Op::Div, matmul(heads(), keys), 3), matmul(heads(), keys)}) {
      const Graph result = apply(optimize, {matmul(softmax(scores, 3), heads())});
      EXPECT_EQ(operations_of(result), "transpose transpose transpose attention");
    }
  }
}

TEST_F(Recognize, AttentionNearMisses) {
  const Value v = input({4, 4});
  const Value scores = matmul(input({4, 4}), input({4, 4}));
  const Value rows = softmax(scores, 1);
  EXPECT_THAT(optimized({matmul(rows, v)}), EndsWith("attention"));
  for (const Value miss : {matmul(softmax(scores, 0), v), matmul(v, rows), matmul(rows, v) + rows,
                           matmul(rows, v) + scores, matmul(softmax((scores + v) * 0.5, 1), v),
                           matmul(softmax(scores * weights({4}), 1), v),
                           matmul(softmax(scores + input({2, 4, 4}), 2), v)}) {
    EXPECT_EQ(count_optimized(miss, Op::Attention), 0);
  }
}

TEST_F(Recognize, SafeSoftmaxKeepsItsCheckUnlessThatIsIdle) {
  const Value tokens = input(Tensor::of(DType::I64, {3}, {0.0, 4.0, 2.0}));
  const Value visible = input(Tensor::of(DType::Bool, {3, 1}, {1.0, 0.0, 1.0}));
  const auto safe_attention = [&](Value x, double masked) {
    const Value zero = scalar_like(x, 0.0);
    const Value mask = select(visible, zero, scalar_like(x, masked));
    const Value p = softmax(matmul(matmul(x, weights({4, 4})), transpose_matrix(x)) + mask, 1);
    return matmul(select(unary(Op::Not, operation(Op::Equal, {p, p})), zero, p), x);
  };
  const Value embedded = gather(weights({5, 4}), tokens, 0);
  const Value normed = layer_norm(embedded, scalar_like(embedded, 1e-12));
  const double least = std::numeric_limits<float>::lowest();
  EXPECT_EQ(count_optimized(safe_attention(normed, least), Op::Attention), 1);
  EXPECT_EQ(count_optimized(safe_attention(normed, least), Op::Equal), 0);
  EXPECT_EQ(count_optimized(safe_attention(normed, -kInfinity), Op::Attention), 1);
  EXPECT_EQ(count_optimized(safe_attention(normed, -kInfinity), Op::Equal), 1);
  EXPECT_EQ(count_optimized(safe_attention(embedded * 1e17, least), Op::Equal), 1);
  EXPECT_EQ(count_optimized(safe_attention(input({3, 4}), least), Op::Equal), 1);
  const Value unguarded = layer_norm(embedded, scalar_like(embedded, 0.0));
  EXPECT_EQ(count_optimized(safe_attention(unguarded, least), Op::Equal), 1);
}

}  // namespace
}  // namespace tenon

// Properties of seeded random graphs, which are made of what the simplifier's rules look for, over
// every element type and the numbers at its edges.
#include <algorithm>

#include "tenon/ir/decompose.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/semantics.h"
#include "tenon/passes/passes.h"
#include "tests/core/passes/model.h"

namespace tenon {
namespace {

// Simplifying may change the last bit of a power, so nothing here uses one.
class EdgyGraphs : public Model {
 protected:
  // Starts a new graph, and returns its outputs.
  std::vector<Value> generate() {
    graph_ = {};
    inputs_.clear();
    const DType dtype = any_dtype();
    const Dim rows = random_below(3) == 0 ? Dim(Symbol::named("n", {2, 5})) : Dim(3);
    const int64_t columns = 1 + random_below(4);
    const Value x = input({rows, columns, 2}, edgy_tensor(dtype, {3, columns, 2}));
    std::vector<Value> values{x};
    for (int i = 0; i < 10; ++i) {
      const Value operand = values.end()[-1 - random_below(std::min<int64_t>(2, i + 1))];
      const int64_t kind = random_below(8);
      values.push_back(kind < 3   ? arithmetic(operand)
                       : kind < 7 ? movement(operand)
                                  : layer(operand));
    }
    const Value last = values.back();
    if (is_float(dtype)) values.push_back(binary(Op::Pow, x, -1));
    if (is_float(last.dtype())) {
      const Value base = random_below(2) == 0 ? last : last * last + 1.0;
      const double cube = is_short_float(last.dtype()) ? 1 : 3;
      values.push_back(binary(Op::Pow, base, one_of({0.5, 0.5, 1.0, 2.0, cube})));
    }
    return values;
  }

  // The kernel for one primitive, over buffers that are numbered as the graph's nodes are.
  static loop::Kernel kernel_for(const Graph& graph, NodeId id) {
    loop::Builder builder;
    for (NodeId buffer = 0; buffer <= id; ++buffer) {
      const TensorType& type = graph[buffer].type;
      builder.parameter(buffer == id ? loop::Scope::Output : loop::Scope::Input, type.dtype,
                        element_count(type.shape));
    }
    const ElementReader read = [&](NodeId from, const Index& index, loop::Predicate predicate) {
      return builder.load(from, flatten_index(index, graph[from].type.shape), predicate);
    };
    const Shape& shape = graph[id].type.shape;
    builder.vectorized(4, element_count(shape), [&](const Dim& position, const Dim&) {
      const Index index = unflatten_index(position, shape);
      builder.store(id, position, compute_element(builder, graph, graph[id], index, {}, read));
    });
    return std::move(builder).finish();
  }

 private:
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_below(std::ssize(choices))];
  }

  DType any_dtype() {
    return random_below(3) == 0 ? DType::F32 : DType(random_below(std::ssize(kDTypes)));
  }

  Scalar edgy_number(DType dtype) {
    return one_of<Scalar>({lowest(dtype), highest(dtype), kNan, -0.0, 0.0, 1.0, int64_t{-1}, 2.0,
                           -2.5, 0.25, 200.0, 1e-40, 65504.0, 3e38, int64_t{16777217}});
  }

  Tensor edgy_tensor(DType dtype, const Ints& shape) {
    std::vector<Scalar> numbers(element_count(to_dims(shape)).constant());
    for (Scalar& number : numbers) number = edgy_number(dtype);
    return Tensor::of(dtype, shape, numbers);
  }

  // One number, which is often an identity, as a scalar, a tensor or a broadcast.
  Value uniform_like(Value x) {
    const Scalar number =
        random_below(2) == 0 ? one_of<Scalar>({0.0, 1.0}) : edgy_number(x.dtype());
    if (random_below(2) == 0) return scalar_like(x, number);
    if (!is_constant(x.shape())) return broadcast(scalar_like(x, number), x.shape());
    return constant(x.dtype(), to_ints(x.shape()),
                    std::vector<Scalar>(element_count(x.shape()).constant(), number));
  }

  Value with_uniform(Op op, Value x) {
    const Value other = uniform_like(x);
    const bool swaps = op != Op::Div && random_below(3) == 0;
    return operation(op, {swaps ? other : x, swaps ? x : other});
  }

  Value arithmetic(Value x) {
    const bool is_bool = x.dtype() == DType::Bool;
    switch (random_below(6)) {
      case 0: {
        const Value middle = cast(x, any_dtype());
        return cast(middle, random_below(2) == 0 ? x.dtype() : any_dtype());
      }
      case 1: {
        const Op op =
            is_bool || (is_integer(x.dtype()) && random_below(2) == 0) ? Op::Not : Op::Neg;
        return unary(op, unary(op, x));
      }
      case 2: {
        const Op logic = one_of({Op::And, Op::Or});
        Value condition = with_uniform(logic, with_uniform(Op::Equal, x));
        if (random_below(2) == 0) condition = unary(Op::Not, condition);
        return select(condition, x, random_below(3) == 0 ? x : uniform_like(x));
      }
      default:
        return with_uniform(is_bool
                                ? one_of({Op::And, Op::Or, Op::Min, Op::Max})
                                : one_of({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max}),
                            x);
    }
  }

  Value movement(Value x) {
    const int64_t axis = random_below(x.rank());
    const int64_t extent = x.shape()[axis].bounds().min;
    const bool may_grow = element_count(x.shape()).bounds().max < 100 && x.rank() < 5;
    const int64_t start = random_below(std::max<int64_t>(extent, 1));
    const int64_t size = extent == 0 ? 0 : 1 + random_below(extent - start);
    Shape shape = x.shape();
    switch (random_below(may_grow ? 11 : 7)) {
      case 0:
      case 1: {
        Ints permutation = identity_permutation(x.rank());
        std::ranges::shuffle(permutation, random_);
        return transpose(x, permutation);
      }
      case 2: return slice_axis(x, axis, start, random_below(12) == 0 ? 0 : size);
      case 3: return slice_axis(x, axis, extent - 1, (extent + 1) / 2, -1 - random_below(2));
      case 4: {
        const int64_t first = random_below(2) == 0 ? start : start - extent;
        std::vector<Scalar> run(size);
        for (int64_t i = 0; i < size; ++i) run[i] = first + i;
        if (random_below(4) == 0) std::ranges::reverse(run);
        return gather(x, constant(DType::I64, {size}, run), axis);
      }
      case 5:
        if (axis == 0) return reshape(x, {element_count(shape)});
        shape[axis - 1] = shape[axis - 1] * shape[axis];
        shape.erase(shape.begin() + axis);
        return reshape(x, shape);
      case 6: return reduce(one_of({Op::ReduceMin, Op::ReduceMax}), x, {axis});
      case 7: shape.insert(shape.begin() + axis, 1); return reshape(x, shape);
      case 8:
        std::ranges::replace(shape, Dim(1), Dim(2));
        shape.insert(shape.begin(), 1 + random_below(2));
        return broadcast(x, shape);
      case 9: return concat({x, slice_axis(x, axis, 0, start), x}, axis);
      default: {
        Shape low(x.rank());
        low[axis] = 1;
        return pad(x, scalar_like(x, edgy_number(x.dtype())), low, Shape(x.rank()));
      }
    }
  }

  Value layer(Value x) {
    const Sliding sliding{{2}, {1}, {1}, {1}, {0}};
    const auto as_image = [](Value value) {
      return reshape(value, {1, element_count(value.shape()), 1});
    };
    if (random_below(2) == 0 && x.dtype() != DType::Bool) {
      const Value fill = scalar_like(x, one_of({0.0, 0.0, 1.0}));
      const Value padded = pad(as_image(x), fill, {0, 1, 0}, {0, 2, 0});
      if (random_below(2) == 0) return pool(Op::SumPool, padded, sliding);
      return conv(padded, graph_.add_constant(edgy_tensor(x.dtype(), {2, 1, 1})), sliding, 1);
    }
    const DType narrow = one_of({DType::I8, DType::U8, DType::I16});
    const Value scale = constant(DType::F32, {}, {one_of({0.1, 3.0, -1.0, 1e-42, 3e38})});
    const Value zero = constant(narrow, {}, {edgy_number(narrow)});
    const bool pools = random_below(2) == 0;
    Value real = operation(Op::Dequantize, {cast(pools ? as_image(x) : x, narrow), scale, zero});
    real = pools ? pool(Op::MaxPool, real, sliding) : movement(real);
    return operation(Op::Quantize, {real, scale, zero});
  }
};

TEST_F(EdgyGraphs, KeepTheirValuesWhenSimplified) {
  int64_t removed = 0;
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    const std::vector<Value> outputs = generate();
    const Graph simplified = apply(simplify, outputs);
    removed += int64_t{graph_.size()} - simplified.size();
    if (round % 4 == 0) apply(optimize, {outputs[10]});
  }
  EXPECT_GT(removed, 1000);
}

TEST_F(EdgyGraphs, ParseBack) {
  for (int round = 0; round < 300; ++round) {
    const Graph graph = with_outputs(generate());
    std::vector<Tensor> constants;
    const std::string text = to_text(graph, &constants);
    const Graph parsed =
        parse_graph(text, [&](size_t number, const TensorType&) { return constants.at(number); });
    ASSERT_EQ(to_text(parsed), text);
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      ASSERT_TRUE(parsed[id].op == node.op && parsed[id].operands == node.operands &&
                  parsed[id].attributes == node.attributes && parsed[id].type == node.type &&
                  parsed[id].tensor == node.tensor)
          << '%' << id << " of " << text;
    }
  }
}

TEST_F(EdgyGraphs, HaveKernelsThatParseBack) {
  for (int round = 0; round < 100; ++round) {
    const Graph graph =
        rewrite(decompose_all(with_outputs(generate()), [](Value) { return false; }),
                [](Value value, NodeId) { return with_wide_arithmetic(value); });
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (class_of(graph[id].op) == OpClass::Source) continue;
      const std::string text = to_text(kernel_for(graph, id));
      const loop::Kernel parsed = parse_kernel(text);
      verify(parsed);
      ASSERT_EQ(to_text(parsed), text);
    }
  }
}

}  // namespace
}  // namespace tenon

// Sizes are awkward on purpose: primes, and one past a vector or a tile.
#include "tenon/conformance/forms.h"

#include <algorithm>
#include <iterator>

#include "tenon/abi/error.h"
#include "tenon/conformance/number_forms.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/te/schedule.h"
#include "tenon/sdk/frontend/control.h"

namespace tenon::conformance {
namespace {

using Forms = std::vector<Form>;

Value relu(Value x) { return operation(Op::Max, {x, scalar_like(x, int64_t{0})}); }

// The executor runs control flow itself. Named composites are checked through their hooks.
bool is_offered_to_targets(Op op) {
  return op != Op::Input && op != Op::Constant && op != Op::Composite &&
         class_of(op) != OpClass::Control;
}

// The type rules know each operation's number of operands, and refuse the others.
Value on_extremes(Op op, Sampler& s) {
  constexpr size_t kMostOperands = 3;
  std::vector<Value> operands;
  while (true) {
    const bool is_condition = op == Op::Select && operands.empty();
    operands.push_back(s.extremes(is_condition ? DType::Bool : s.dtype(), operands.size()));
    try {
      return operation(op, operands);
    } catch (const Error&) {
      if (operands.size() == kMostOperands) throw;
    }
  }
}

// The operand holds the bits of ordinary numbers of the result's type.
Value bitcast_to(DType to, Sampler& s) {
  const DType from = s.dtype();
  elementwise_dtype(Op::Bitcast, {&from, 1}, to);
  const DType drawn = is_float(from) ? from : to;
  const Value x = s.input(from, {s.n(), 7}, [&](int64_t) {
    const Tensor number = Tensor::scalar(drawn, s.ordinary(drawn));
    return Tensor(from, {}, number.bytes().data(), nullptr).at(0);
  });
  return operation(Op::Bitcast, {x}, {}, {.dtype = to});
}

void add_elementwise(Forms& forms) {
  for (const Op op : all_ops()) {
    const bool changes_type =
        op == Op::Cast || op == Op::Bitcast || op == Op::Quantize || op == Op::Dequantize;
    if (class_of(op) != OpClass::Elementwise || changes_type) continue;
    forms.push_back({op, "", [op](Sampler& s) { return on_extremes(op, s); }});
  }
  for (size_t i = kDTypes.size(); i-- > 0;) {
    const auto to = static_cast<DType>(i);
    const std::string variant = fmt::format("to-{}", info(to).numpy_name);
    forms.push_back({Op::Cast, variant, [to](Sampler& s) {
                       if (s.dtype() == to) fail("the cast changes nothing");
                       return cast(s.extremes(s.dtype(), 0), to);
                     }});
    if (to == DType::Bool) continue;
    forms.push_back({Op::Bitcast, variant, [to](Sampler& s) { return bitcast_to(to, s); }});
  }
  const auto add = [&](const char* variant, const Shape& left, const Shape& right) {
    forms.push_back({Op::Add, variant, [=](Sampler& s) {
                       const Value first = s.input(left);
                       return first + s.input(right);
                     }});
  };
  add("broadcast", {3, 1, 17}, {5, 1});
  add("scalars", {}, {});
  add("empty", {0, 3}, {3});
  add("large", {257, 129}, {257, 129});
  forms.push_back({Op::Add, "bias", [](Sampler& s) {
                     const Value x = s.input({s.n(), 17});
                     return x + s.constant({17});
                   }});
  forms.push_back({Op::Max, "relu", [](Sampler& s) { return relu(s.extremes(s.dtype(), 0)); }});
}

void add_sources_and_movement(Forms& forms) {
  const auto add = [&](Op op, const char* variant, Value (*build)(Sampler&, Value x)) {
    forms.push_back({op, variant, [=](Sampler& s) { return build(s, s.input({s.n(), 6, 11})); }});
  };
  add(Op::DimValue, "", [](Sampler& s, Value) {
    if (s.dtype() != DType::I64) fail("a dim's value is an int64");
    return dim_value(s.graph(), 3 * s.n() + 1);
  });
  add(Op::Iota, "", [](Sampler& s, Value x) { return iota(s.graph(), x.type(), 1); });
  add(Op::Stretch, "", [](Sampler& s, Value x) {
    // The rows are one or all, as the dim is even or odd.
    Shape rows = x.shape();
    rows[1] = 1 + mod(s.n(), 2) * (rows[1] - 1);
    return operation(Op::Stretch, {slice(x, Shape(x.rank()), rows, Ints(x.rank(), 1))}, {},
                     x.type());
  });
  add(Op::Broadcast, "", [](Sampler& s, Value x) { return broadcast(x, {3, s.n(), 6, 11}); });
  add(Op::Reshape, "", [](Sampler& s, Value x) { return reshape(x, {2 * s.n(), 33}); });
  add(Op::Transpose, "", [](Sampler&, Value x) { return transpose(x, {2, 0, 1}); });
  add(Op::Slice, "",
      [](Sampler& s, Value x) { return slice(x, {0, 1, 10}, {s.n(), 3, 4}, {1, 2, -3}); });
  add(Op::Pad, "",
      [](Sampler& s, Value x) { return pad(x, s.constant({}), {0, 1, 2}, {1, 0, 3}); });
  add(Op::Pad, "interior",
      [](Sampler& s, Value x) { return pad(x, s.input({}), {0, 1, 0}, {0, 0, 2}, {0, 1, 2}); });
  add(Op::Concat, "",
      [](Sampler& s, Value x) { return concat({x, s.input({s.n(), 1, 11}), x}, 1); });
  add(Op::Window, "",
      [](Sampler&, Value x) { return windows(x, {{2}, {2}, {3}, {0}, {0}}, int64_t{0}); });
  add(Op::Gather, "", [](Sampler& s, Value x) { return gather(x, s.indices({2, 7}, 6), 1); });
  add(Op::GatherElements, "",
      [](Sampler& s, Value x) { return gather_elements(x, s.indices({s.n(), 4, 13}, 11), 2); });
}

void add_reductions(Forms& forms) {
  for (const Op op : {Op::ReduceSum, Op::ReduceProduct, Op::ReduceMin, Op::ReduceMax}) {
    forms.push_back({op, "", [op](Sampler& s) { return reduce(op, s.input({s.n(), 67}), {1}); }});
    forms.push_back({op, "outer-axes",
                     [op](Sampler& s) { return reduce(op, s.input({s.n(), 3, 2, 17}), {0, 2}); }});
  }
  forms.push_back({Op::ReduceSum, "long",
                   [](Sampler& s) { return reduce(Op::ReduceSum, s.input({s.n(), 4099}), {1}); }});
  forms.push_back({Op::ReduceMax, "extremes", [](Sampler& s) {
                     return reduce(Op::ReduceMax, s.extremes(s.dtype(), 1), {1});
                   }});

  const auto add = [&](const char* variant, Value (*build)(Sampler&, Value x)) {
    forms.push_back(
        {Op::MatMul, variant, [=](Sampler& s) { return build(s, s.input({s.n(), 33})); }});
  };
  add("", [](Sampler& s, Value x) { return matmul(x, s.constant({33, 17})); });
  add("of-inputs", [](Sampler& s, Value x) { return matmul(x, s.input({33, 65})); });
  add("batched", [](Sampler& s, Value x) { return matmul(x, s.input({2, 3, 33, 7})); });
  add("bias-relu", [](Sampler& s, Value x) {
    const Value product = matmul(x, s.constant({33, 17}));
    return relu(product + s.constant({17}));
  });
}

Tensor pixels_in_windows(Value image, const Sliding& sliding) {
  Graph graph;
  const Value one = graph.add_constant(Tensor::scalar(image.dtype(), int64_t{1}));
  const Value ones = broadcast(one, {1, image.shape()[1], image.shape()[2], 1});
  graph.add_output("pixels", pool(Op::SumPool, ones, sliding).id());
  return evaluate(graph, {})[0];
}

void add_sliding_windows(Forms& forms) {
  const Sliding same{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  const Sliding uneven{{2, 3}, {2, 1}, {1, 2}, {0, 2}, {1, 1}};
  const Sliding pixel{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  const Sliding line{{3}, {2}, {1}, {1}, {0}};
  const auto image = [](Sampler& s, const Sliding& sliding, int64_t channels) {
    return s.input(sliding.sizes.size() == 1 ? Shape{s.n(), 13, channels}
                                             : Shape{s.n(), 9, 7, channels});
  };
  const auto convolution = [=](const Sliding& sliding, int64_t channels, int64_t filters,
                               int64_t groups) {
    return [=](Sampler& s) {
      const Value x = image(s, sliding, channels);
      Ints weights = sliding.sizes;
      weights.insert(weights.end(), {channels / groups, filters});
      return conv(x, s.constant(weights), sliding, groups);
    };
  };
  forms.push_back({Op::Conv, "", convolution(same, 5, 17, 1)});
  forms.push_back({Op::Conv, "strided-dilated", convolution(uneven, 3, 8, 1)});
  forms.push_back({Op::Conv, "pointwise", convolution(pixel, 17, 9, 1)});
  forms.push_back({Op::Conv, "depthwise", convolution(same, 5, 5, 5)});
  forms.push_back({Op::Conv, "grouped", convolution(same, 6, 10, 2)});
  forms.push_back({Op::Conv, "1d", convolution(line, 3, 5, 1)});
  forms.push_back({Op::Conv, "bias-relu", [=](Sampler& s) {
                     const Value y = convolution(same, 16, 16, 1)(s);
                     return relu(y + s.constant({16}));
                   }});
  forms.push_back({Op::Conv, "of-inputs", [=](Sampler& s) {
                     const Value x = image(s, same, 3);
                     return conv(x, s.input({3, 3, 3, 4}), same, 1);
                   }});
  for (const Op op : {Op::MaxPool, Op::SumPool}) {
    for (const auto& [variant, sliding] : {std::pair("", same), std::pair("uneven", uneven)}) {
      forms.push_back({op, variant, [=, window = sliding](Sampler& s) {
                         return pool(op, image(s, window, 5), window);
                       }});
    }
  }
  // A library takes a sum only with its division. The padding counts, or else is left out.
  forms.push_back({Op::SumPool, "average", [=](Sampler& s) {
                     const Value sum = pool(Op::SumPool, image(s, same, 5), same);
                     return sum / scalar_like(sum, int64_t{9});
                   }});
  forms.push_back({Op::SumPool, "average-inside", [=](Sampler& s) {
                     const Value x = image(s, same, 5);
                     const Value sum = pool(Op::SumPool, x, same);
                     return sum / s.graph().add_constant(pixels_in_windows(x, same));
                   }});
}

void add_row_functions(Forms& forms) {
  const auto add = [&](Op op, const char* variant, Value (*build)(Sampler&, Value x)) {
    forms.push_back({op, variant, [=](Sampler& s) { return build(s, s.input({2, s.n(), 33})); }});
  };
  add(Op::Softmax, "", [](Sampler&, Value x) { return softmax(x, 2); });
  add(Op::Softmax, "outer-axis", [](Sampler&, Value x) { return softmax(x, 1); });
  add(Op::LayerNorm, "", [](Sampler& s, Value x) {
    return layer_norm(x, s.scalar(arithmetic_dtype(s.dtype()), 1e-2));
  });
  add(Op::Gelu, "", [](Sampler&, Value x) { return gelu(x, false); });
  add(Op::Gelu, "tanh", [](Sampler&, Value x) { return gelu(x, true); });

  for (const bool is_masked : {false, true}) {
    forms.push_back({Op::Attention, is_masked ? "masked" : "", [is_masked](Sampler& s) {
                       const Value q = s.input({2, s.n(), 16});
                       const Value k = s.input({2, 19, 16});
                       const Value v = s.input({2, 19, 8});
                       std::optional<Value> mask;
                       if (is_masked) mask = s.input({s.n(), 19});
                       return attention(q, k, v, s.scalar(arithmetic_dtype(s.dtype()), 0.25), mask);
                     }});
  }
}

void add_orderings(Forms& forms) {
  for (const Op op : {Op::RunningSum, Op::RunningProduct}) {
    forms.push_back(
        {op, "", [op](Sampler& s) { return running_total(op, s.input({s.n(), 13}), 1); }});
  }
  forms.push_back({Op::SearchSorted, "", [](Sampler& s) {
                     const Value sorted =
                         s.input(s.dtype(), {s.n(), 13}, [](int64_t i) { return i % 13 / 4; });
                     return search_sorted(sorted, s.input({s.n(), 7}));
                   }});
  forms.push_back({Op::Merge, "", [](Sampler& s) {
                     const Value keys = s.extremes(s.dtype(), 0);
                     const Value order = s.input(DType::I64, keys.shape(), [&](int64_t i) {
                       return i % keys.shape()[1].constant();
                     });
                     return operation(Op::Merge, {keys, order},
                                      {{"span", {1}}, {"count", {2}}, {"descending", {0}}});
                   }});
  forms.push_back(
      {Op::ArgSort, "", [](Sampler& s) { return arg_sort(s.input({s.n(), 7}), 1, 7, false); }});
  forms.push_back({Op::ArgSort, "greatest",
                   [](Sampler& s) { return arg_sort(s.extremes(s.dtype(), 0), 1, 3, true); }});
  for (const Op op :
       {Op::Scatter, Op::ScatterSum, Op::ScatterProduct, Op::ScatterMin, Op::ScatterMax}) {
    forms.push_back({op, "", [op](Sampler& s) {
                       const Value x = s.input({s.n(), 7});
                       const Value indices = s.indices({s.n(), 4}, 7);
                       return scatter(op, x, indices, s.input({s.n(), 4}), 1);
                     }});
  }
  for (const bool wraps : {false, true}) {
    forms.push_back({Op::UpdateSlice, wraps ? "wrapping" : "", [wraps](Sampler& s) {
                       const Value x = s.input({s.n(), 7, 17});
                       const Value starts = s.input(DType::I64, {s.n(), 1, 1}, [&](int64_t i) {
                         return wraps ? 5 + i : i % 5;
                       });
                       return update_slice(x, starts, s.input({s.n(), 3, 17}), 1, wraps);
                     }});
  }
}

// A product in ragged tiles, with a shared block of the right factor and sums in registers.
Value scheduled_product(Sampler& s) {
  if (s.dtype() != DType::F32 && s.dtype() != DType::I32) fail("two types are enough");
  const te::Tensor a = te::placeholder({s.n(), 11}, s.dtype());
  const te::Tensor b = te::placeholder({11, 19}, s.dtype());
  const te::Axis k = te::reduce_axis(11);
  const te::Tensor c = te::compute({s.n(), 19}, [&](const std::vector<te::Axis>& i) {
    return te::sum(a(i[0], k) * b(k, i[1]), {k});
  });
  const te::Schedule schedule({c});
  const te::Tensor panel = schedule.cache_read(b, te::Memory::Shared, {c});
  const te::Stage sums = schedule[schedule.cache_write(c, te::Memory::Local)];
  const te::Stage result = schedule[c];
  const auto [top, left, row, column] = result.tile(result.axes()[0], result.axes()[1], 4, 8);
  result.bind(top, te::ThreadAxis::BlockY);
  result.bind(left, te::ThreadAxis::BlockX);
  result.bind(row, te::ThreadAxis::ThreadX);
  result.vectorize(column);
  sums.compute_at(result, row);
  const auto [run, step] = sums.split(k, 4);
  sums.reorder({run, step, sums.axes()[0], sums.axes()[1]});
  sums.vectorize(sums.axes()[1]);
  schedule[panel].compute_at(sums, run);
  return te::call(schedule, s.graph(), {{a, s.input({s.n(), 11})}, {b, s.input({11, 19})}})[0];
}

}  // namespace

std::vector<Form> all_forms() {
  Forms known;
  add_elementwise(known);
  add_sources_and_movement(known);
  add_reductions(known);
  add_sliding_windows(known);
  add_row_functions(known);
  add_orderings(known);
  std::ranges::move(number_forms(), std::back_inserter(known));
  known.push_back({Op::Kernel, "", scheduled_product});

  Forms forms;
  for (const Op op : all_ops()) {
    if (!is_offered_to_targets(op)) continue;
    std::ranges::copy_if(known, std::back_inserter(forms),
                         [&](const Form& form) { return form.op == op; });
    if (!forms.empty() && forms.back().op == op) continue;
    forms.push_back({op, "", [op](Sampler&) -> Value {
                       bug("Tenon's conformance kit has no form of the operation {}", name_of(op));
                     }});
  }
  return forms;
}

Form form_with_loop() {
  return {Op::Loop, "", [](Sampler& s) {
            const Value x = s.input({s.n(), 11});
            const auto pass = [&](const Dim& index, const std::vector<Value>& carried) {
              const Value sum = carried[0] + slice_axis(x, 0, index, 1);
              return LoopPass{{sum}, {sum}};
            };
            return repeat(s.graph(), {s.n(), {s.input({1, 11})}}, pass).stacked[0];
          }};
}

Form form_with_bad_index() {
  return {Op::Gather, "out-of-range", [](Sampler& s) {
            const Value x = s.input({7, 11});
            return gather(x, s.input(DType::I64, {3}, [](int64_t i) { return 5 + i; }), 0);
          }};
}

}  // namespace tenon::conformance

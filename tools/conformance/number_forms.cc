#include "tenon/conformance/number_forms.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/frontend/packed_weights.h"
#include "tenon/sdk/frontend/sparse.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::conformance {
namespace {

Sliding padded_3x3() { return {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}; }

// Without a short period, and the same in every run.
int64_t scattered(int64_t position, int64_t count) {
  return position * position * 7 % 1009 % count;
}

void only_float32(const Sampler& s) {
  if (s.dtype() != DType::F32) fail("one type is enough");
}

void only_bytes(const Sampler& s) {
  if (size_of(s.dtype()) != 1) fail("bytes are enough");
}

// The scale is a power of two, so that no result hangs on how a division rounds.
Value rescaled(Sampler& s, Op op, Value x, DType scale, DType zero_point) {
  return operation(op, {x, s.scalar(scale, 1.0 / 32), s.scalar(zero_point, int64_t{3})});
}

Value dequantized(Sampler& s, Value codes) {
  return rescaled(s, Op::Dequantize, codes, DType::F32, codes.dtype());
}

void add_quantized(std::vector<Form>& forms) {
  for (const DType to : {DType::I8, DType::U8, DType::I16}) {
    forms.push_back({Op::Quantize, fmt::format("to-{}", info(to).numpy_name), [to](Sampler& s) {
                       return rescaled(s, Op::Quantize, s.extremes(s.dtype(), 0), s.dtype(), to);
                     }});
  }
  forms.push_back(
      {Op::Dequantize, "", [](Sampler& s) { return dequantized(s, s.extremes(s.dtype(), 0)); }});
  forms.push_back({Op::MatMul, "quantized", [](Sampler& s) {
                     const Value x = dequantized(s, s.input({s.n(), 33}));
                     return matmul(x, dequantized(s, s.constant({33, 17})));
                   }});
  const auto image = [](Sampler& s) {
    only_bytes(s);
    return dequantized(s, s.input({s.n(), 5, 7, 19}));
  };
  for (const int64_t groups : {1, 19}) {
    forms.push_back({Op::Conv, groups == 1 ? "quantized" : "quantized-depthwise", [=](Sampler& s) {
                       const Value x = image(s);
                       const Value weights = dequantized(s, s.constant({3, 3, 19 / groups, 19}));
                       return conv(x, weights, padded_3x3(), groups);
                     }});
  }
  for (const Op op : {Op::MaxPool, Op::SumPool}) {
    forms.push_back(
        {op, "quantized", [=](Sampler& s) { return pool(op, image(s), padded_3x3()); }});
  }
}

Value times_packed(Sampler& s, int64_t bits) {
  only_float32(s);
  const sdk::Packing packing{.rows = 37, .depth = 96, .bits = bits, .zero = 1 << (bits - 1)};
  int64_t position = 0;
  const auto fill = [&](int64_t, frontend::UnpackedRow& row) {
    for (uint8_t& code : row.codes) code = scattered(++position, 1 << bits);
    for (float& scale : row.scales[0])
      scale = static_cast<float>(1 + scattered(++position, 7)) / 64;
  };
  const Value x = s.input({s.n(), packing.depth});
  return frontend::PackedWeights(s.graph(), frontend::pack_codes(packing, fill)).multiply(x, false);
}

void add_narrow_weights(std::vector<Form>& forms) {
  forms.push_back({Op::MatMul, "quantized-weights", [](Sampler& s) {
                     only_bytes(s);
                     const Value x = s.input(DType::F32, {s.n(), 33},
                                             [&](int64_t) { return s.ordinary(DType::F32); });
                     return matmul(x, dequantized(s, s.constant({33, 17})));
                   }});
  forms.push_back({Op::MatMul, "packed-4-bit", [](Sampler& s) { return times_packed(s, 4); }});
  forms.push_back({Op::MatMul, "packed-8-bit", [](Sampler& s) { return times_packed(s, 8); }});
}

// The first is -1 or 1. The second is 0, 1, 2 or 3.
Value few_bit_input(Sampler& s, const Shape& shape, int64_t bits) {
  only_float32(s);
  const Value x = s.input(shape);
  const auto number = [&](double value) { return scalar_like(x, value); };
  if (bits == 1) return select(operation(Op::Less, {x, number(0)}), number(-1), number(1));
  return frontend::clamp(operation(Op::Round, {x + number(1)}), number(0), number(3));
}

Value few_bit_weights(Sampler& s, const Ints& shape, int64_t bits) {
  return s.constant(shape, [=](int64_t i) { return (2 * scattered(i, 1 << bits)) - 1; });
}

void add_few_bits(std::vector<Form>& forms) {
  for (const int64_t bits : {1, 2}) {
    const std::string variant = fmt::format("{}-bit", bits);
    forms.push_back({Op::MatMul, variant, [=](Sampler& s) {
                       const Value x = few_bit_input(s, {s.n(), 131}, bits);
                       return matmul(x, few_bit_weights(s, {131, 17}, bits));
                     }});
    forms.push_back({Op::Conv, variant, [=](Sampler& s) {
                       const Value x = few_bit_input(s, {s.n(), 4, 3, 67}, bits);
                       return conv(x, few_bit_weights(s, {3, 3, 67, 17}, bits), padded_3x3(), 1);
                     }});
  }
}

// Of 7 rows, of which some are empty, and 11 columns.
frontend::SparseMatrix sparse_input(Sampler& s) {
  only_float32(s);
  const Value values = s.input({12});
  const Value columns = s.input(DType::I32, {12}, [](int64_t i) { return i * 5 % 11; });
  return {values, columns, s.input(DType::I32, {8}, [](int64_t i) { return i * i / 4; })};
}

void add_sparse(std::vector<Form>& forms) {
  for (const int64_t width : {1, 16}) {
    forms.push_back({Op::MatMul, width == 1 ? "pruned" : "pruned-blocks", [=](Sampler& s) {
                       only_float32(s);
                       const Value x = s.input({s.n(), 13, 257});
                       return matmul(x, s.constant({257, 144}, [=](int64_t i) {
                         return scattered(i / width, 40) == 7 ? scattered(i, 9) - 4 : 0;
                       }));
                     }});
  }
  forms.push_back({Op::MatMul, "sparse", [](Sampler& s) {
                     const frontend::SparseMatrix matrix = sparse_input(s);
                     return frontend::sparse_matmul(matrix, s.input({11, s.n()}));
                   }});
  forms.push_back({Op::MatMul, "sparse-transposed", [](Sampler& s) {
                     const frontend::SparseMatrix matrix = sparse_input(s);
                     return frontend::sparse_matmul(frontend::sparse_transpose(matrix, 11),
                                                    s.input({7, s.n()}));
                   }});
}

}  // namespace

std::vector<Form> number_forms() {
  std::vector<Form> forms;
  add_quantized(forms);
  add_narrow_weights(forms);
  add_few_bits(forms);
  add_sparse(forms);
  return forms;
}

}  // namespace tenon::conformance

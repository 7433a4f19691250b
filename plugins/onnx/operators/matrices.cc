// Matrix products.
#include <cmath>

#include "operators/helpers.h"

namespace tenon::onnx {
namespace {

Results import_matmul(Call& call) {
  const Value a = require_rank(call.input(0), 1);
  const Value b = require_rank(call.input(1), 1);
  const Value product =
      matmul(a.rank() == 1 ? unsqueeze(a, {0}) : a, b.rank() == 1 ? unsqueeze(b, {1}) : b);
  Ints added;
  if (a.rank() == 1) added.push_back(product.rank() - 2);
  if (b.rank() == 1) added.push_back(product.rank() - 1);
  return squeeze(product, added);
}

Results import_gemm(Call& call) {
  const auto matrix = [&](size_t index, std::string_view transposed) {
    const Value x = call.input(index);
    require_count("a matrix's shape", x.rank(), 2);
    return call.flag(transposed) ? transpose_matrix(x) : x;
  };
  const auto scaled = [&](Value x, std::string_view name) {
    const double factor = call.real(name, 1);
    if (!is_float(x.dtype()) && factor != std::trunc(factor)) {
      fail("{}={} is not supported on integers", name, factor);
    }
    return factor == 1 ? x : x * factor;
  };
  const Value a = matrix(0, "transA");
  const Value product = scaled(matmul(a, matrix(1, "transB")), "alpha");
  if (call.real("beta", 1) != 0 && call.has_input(2))
    return product + scaled(call.input(2), "beta");
  call.ignore_input(2);
  return product;
}

constexpr Operator kMatrixOperators[] = {
    {"Gemm", import_gemm},
    {"MatMul", import_matmul},
};

}  // namespace

std::span<const Operator> matrix_operators() { return kMatrixOperators; }

}  // namespace tenon::onnx

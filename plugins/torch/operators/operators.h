// The table of operators. Each is defined once for all its overloads, for its form that works in
// place (add_), and if it is a view, for its form that copies (view_copy).
#pragma once

#include <cmath>
#include <limits>
#include <variant>

#include "call.h"

namespace tenon::torch {

// They are cast to their declared types, and gain or lose axes of size 1 as declared.
using Results = std::vector<Value>;

struct Operator {
  enum Trait : uint8_t {
    // The results share memory with the first argument: always, or where their strides allow it.
    View = 1,
    MayView = 2,
    // It is linear or only moves elements, so complex numbers can go through it part by part.
    ByParts = 4,
  };

  // Separated by spaces. One may name an overload, as in "max.other", or another namespace than
  // ATen's, as in "higher_order::cond".
  std::string_view names;
  // The values that these take are the first arguments, in the type of the result's arithmetic.
  std::variant<Results (*)(Call&), Value (*)(Call&), Value (*)(Value), Value (*)(Value, Call&),
               Value (*)(Value, Value)>
      function;
  int traits = 0;

  Results operator()(Call& call) const;
};

using Operators = std::vector<Operator>;

inline constexpr int kMoves = Operator::ByParts;
inline constexpr int kViews = Operator::View | Operator::ByParts;
inline constexpr int kMayView = Operator::MayView | Operator::ByParts;

// How a node uses an operator.
struct OperatorForm {
  const Operator* definition = nullptr;
  bool is_in_place = false;
  bool copies = false;
};

// From a node's target. The definition is null if there is none. One for complex arguments has the
// namespace "complex" and the name of ATen's operator.
OperatorForm find_operator(std::string_view target, bool is_complex = false);
// With their namespaces. One has an overload only if that has a definition of its own.
std::vector<std::string> operator_names();

Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators complex_operators();
Operators control_operators();
Operators convolution_operators();
Operators factorization_operators();
Operators indexing_operators();
Operators loss_operators();
Operators matrix_operators();
Operators movement_operators();
Operators normalization_operators();
Operators ordering_operators();
Operators pool_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resampling_operators();
Operators source_operators();
Operators special_operators();
Operators view_operators();

// What several families share.

// A scalar as a vector of one, so that it has the axis that PyTorch lets it have.
inline Value with_an_axis(Value x) { return x.rank() == 0 ? reshape(x, {1}) : x; }
inline Value zeros(Graph& graph, DType dtype, const Shape& shape) {
  return broadcast(graph.add_constant(Tensor::scalar(dtype, int64_t{0})), shape);
}
inline Dim last_size(Value x) { return require_rank(x, 1).shape().back(); }
inline Dim row_count(Value x) { return second_last(require_rank(x, 2).shape()); }
inline Value square(Value x) { return x * x; }
inline Value reciprocal(Value x) { return one_like(x) / x; }
inline Value infinity_like(Value x) { return scalar_like(x, highest(x.dtype())); }
inline Value nan_like(Value x) { return scalar_like(x, std::numeric_limits<double>::quiet_NaN()); }
inline Value is_zero(Value x) { return equal(x, zero_like(x)); }
// How many spatial axes an operator such as max_pool2d has.
inline int64_t spatial_rank(const Call& call) {
  return call.mentions("1d") ? 1 : call.mentions("2d") ? 2 : 3;
}
// From the arguments kernel_size, stride, padding and dilation. No stride means the kernel's size.
Sliding read_sliding(Call& call, size_t count);
// With an axis for the batch, if it has only `count` spatial ones and the channels.
Value with_batch(Value x, int64_t count);
// Without overflow on the way.
Value hypotenuse(Value a, Value b);
Value log_add_exp(Value a, Value b);
// For a backward operator whose second argument is the forward one's input.
Value gradient_of(Value gradient, Call& call, const std::function<Value(Value)>& forward);
// x @ weights.T + bias.
Value linear(Value x, Value weights, std::optional<Value> bias);
// The elements (i, i + offset) of two axes, as a new last axis. It is a view.
Value diagonal_of(Value x, int64_t offset, int64_t rows, int64_t columns);
// As torch.linalg.vector_norm. The axes stay, with size 1.
Value vector_norm(Value x, double order, const Ints& axes);
// The scaled result of dropout, and the mask of what it keeps.
Results dropped_out(Call& call, Value x, double rate, const Shape& mask_shape);

}  // namespace tenon::torch

// Small graphs, with values for their inputs.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tenon/ir/evaluate.h"

namespace tenon::conformance {

// Values for a graph's inputs, by name.
using Inputs = std::map<std::string, Tensor>;

// Its label is the name of its first output and the origin of its nodes, and starts its inputs'
// names.
struct Sample {
  std::string label;
  // The operation that it is there for.
  Op op = Op::Input;
  Graph graph;
  Inputs inputs;
};

// In the graph's order.
std::vector<Tensor> ordered_inputs(const Sample& sample);

// The value that every bounded dim has when a sample runs.
DimValues sample_dims();

// Gives a form its operands, all of the element type being tried unless they say otherwise.
class Sampler {
 public:
  // `seed` changes the values of the inputs, and nothing else.
  Sampler(Sample& sample, DType dtype, bool is_bounded, unsigned seed);

  Graph& graph() const { return sample_.graph; }
  DType dtype() const { return dtype_; }
  // A size of 5, which may be a bounded dim. Some input must have it as one of its sizes.
  const Dim& n() const { return n_; }

  // Small, ordinary numbers.
  Value input(const Shape& shape);
  Value constant(const Ints& shape);
  // `element` gives the value at each row-major position.
  Value input(DType dtype, const Shape& shape, const std::function<Scalar(int64_t)>& element);
  Value constant(const Ints& shape, const std::function<Scalar(int64_t)>& element) const;
  Value scalar(DType dtype, Scalar value) const;
  // For an elementwise operation: the first two operands start with every pair of extreme values.
  Value extremes(DType dtype, size_t operand);
  // Valid along an axis of `extent`; some are negative.
  Value indices(const Shape& shape, int64_t extent);

  Scalar ordinary(DType dtype);

 private:
  Sample& sample_;
  DType dtype_;
  Dim n_;
  std::mt19937 input_random_;
  std::mt19937 constant_random_;
};

// One way to use an operation.
struct Form {
  Op op = Op::Input;
  // Tells an operation's forms apart; empty for the plain one.
  std::string variant;
  // It throws for an element type that the operation does not take.
  std::function<Value(Sampler&)> build;

  std::string name() const;
};

// The form in each element type that it takes, float32 first, and once more with a bounded dim.
std::vector<Sample> samples_of(const Form& form, unsigned seed = 0);

// The samples side by side in one graph. It has no label.
Sample merge(const std::vector<Sample>& samples);

}  // namespace tenon::conformance

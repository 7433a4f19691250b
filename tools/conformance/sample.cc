#include "tenon/conformance/sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "tenon/abi/error.h"
#include "tenon/ir/rewrite.h"

namespace tenon::conformance {
namespace {

constexpr int64_t kRows = 5;
constexpr size_t kExtremes = 8;

Symbol bounded_rows() { return Symbol::named("n", {1, 9}); }

// A float lies between a half and 2, so that long products stay in range.
Scalar draw(std::mt19937& random, DType dtype) {
  const int64_t sign = !is_unsigned(dtype) && random() % 2 == 0 ? -1 : 1;
  if (dtype == DType::Bool) return int64_t{sign < 0};
  if (!is_float(dtype)) return sign * static_cast<int64_t>(random() % 10);
  const double exponent = (static_cast<double>(random() % 2001) / 1000) - 1;
  return convert(static_cast<double>(sign) * std::exp2(exponent), dtype);
}

std::array<Scalar, kExtremes> extreme_values(DType dtype) {
  if (is_float(dtype)) {
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    return {lowest(dtype), highest(dtype), kNan, 0.0, -0.0, 1.0, -3.0, 2.5};
  }
  const int64_t bits = 8 * size_of(dtype);
  return {lowest(dtype), highest(dtype), int64_t{0}, int64_t{1},
          int64_t{-1},   int64_t{2},     bits - 1,   bits};
}

Tensor filled(DType dtype, const Ints& shape, const std::function<Scalar(int64_t)>& element) {
  std::vector<Scalar> values(element_count(to_dims(shape)).constant());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = convert(element(i), dtype);
  return Tensor::of(dtype, shape, values);
}

// The commonest come first.
std::vector<DType> dtypes_to_try() {
  std::vector<DType> dtypes{DType::F32, DType::I32};
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (std::ranges::count(dtypes, dtype) == 0) dtypes.push_back(dtype);
  }
  return dtypes;
}

Sample make_sample(const Form& form, DType dtype, bool is_bounded, unsigned seed) {
  Sample sample{fmt::format("{} on {}{}", form.name(), info(dtype).numpy_name,
                            is_bounded ? " with a bounded dim" : ""),
                form.op};
  sample.graph.set_origin(sample.label);
  Sampler sampler(sample, dtype, is_bounded, seed);
  sample.graph.add_output(sample.label, form.build(sampler).id());
  sample.graph = without_dead_nodes(sample.graph);
  return sample;
}

}  // namespace

std::vector<Tensor> ordered_inputs(const Sample& sample) {
  std::vector<Tensor> ordered;
  for (const Graph::Port& port : sample.graph.inputs())
    ordered.push_back(sample.inputs.at(port.name));
  return ordered;
}

DimValues sample_dims() { return {{bounded_rows(), kRows}}; }

Sampler::Sampler(Sample& sample, DType dtype, bool is_bounded, unsigned seed)
    : sample_(sample),
      dtype_(dtype),
      n_(is_bounded ? Dim(bounded_rows()) : Dim(kRows)),
      input_random_(seed) {}

Scalar Sampler::ordinary(DType dtype) { return draw(input_random_, dtype); }

Value Sampler::input(DType dtype, const Shape& shape,
                     const std::function<Scalar(int64_t)>& element) {
  Ints sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.substitute(bounded_rows(), kRows).constant());
  const std::string name = fmt::format("{}, input {}", sample_.label, graph().inputs().size());
  sample_.inputs[name] = filled(dtype, sizes, element);
  return graph().add_input(name, {dtype, shape});
}

Value Sampler::input(const Shape& shape) {
  return input(dtype_, shape, [&](int64_t) { return ordinary(dtype_); });
}

Value Sampler::constant(const Ints& shape) {
  return constant(shape, [&](int64_t) { return draw(constant_random_, dtype_); });
}

Value Sampler::constant(const Ints& shape, const std::function<Scalar(int64_t)>& element) const {
  return graph().add_constant(filled(dtype_, shape, element));
}

Value Sampler::scalar(DType dtype, Scalar value) const {
  return graph().add_constant(Tensor::scalar(dtype, value));
}

Value Sampler::extremes(DType dtype, size_t operand) {
  const std::array<Scalar, kExtremes> values = extreme_values(dtype);
  return input(dtype, {n_, 27}, [&](size_t i) {
    if (i >= kExtremes * kExtremes) return ordinary(dtype);
    const size_t row = i / kExtremes;
    return values[(operand == 0 ? i : row + ((operand - 1) * i)) % kExtremes];
  });
}

Value Sampler::indices(const Shape& shape, int64_t extent) {
  return input(DType::I64, shape, [&](int64_t) {
    return static_cast<int64_t>(input_random_() % (2 * extent)) - extent;
  });
}

std::string Form::name() const {
  return std::string(name_of(op)) + (variant.empty() ? "" : "-" + variant);
}

std::vector<Sample> samples_of(const Form& form, unsigned seed) {
  std::vector<Sample> samples;
  std::optional<DType> first;
  std::string refusal;
  for (const DType dtype : dtypes_to_try()) {
    try {
      samples.push_back(make_sample(form, dtype, false, seed));
      first = first.value_or(dtype);
    } catch (const Error& error) {
      if (error.status() != TENON_FAILED) throw;
      if (refusal.empty()) refusal = error.what();
    }
  }
  if (!first) bug("Tenon's own case {} is not valid: {}", form.name(), refusal);
  Sample bounded = make_sample(form, *first, true, seed);
  if (!bounded.graph.symbols().empty()) samples.push_back(std::move(bounded));
  return samples;
}

Sample merge(const std::vector<Sample>& samples) {
  Sample merged;
  for (const auto& [label, op, graph, inputs] : samples) {
    std::vector<Value> values(graph.size());
    for (const auto& [name, id] : graph.inputs()) {
      values[id] = merged.graph.add_input(name, graph[id].type);
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].op == Op::Input) continue;
      std::vector<Value> operands;
      for (const NodeId operand : graph[id].operands) operands.push_back(values[operand]);
      values[id] = clone(merged.graph, graph[id], operands);
    }
    for (const auto& [name, id] : graph.outputs()) merged.graph.add_output(name, values[id].id());
    merged.inputs.insert(inputs.begin(), inputs.end());
  }
  return merged;
}

}  // namespace tenon::conformance

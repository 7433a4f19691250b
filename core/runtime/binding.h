// Matches a caller's tensors with a program's inputs and outputs.
#pragma once

#include <span>
#include <vector>

#include "tenon/abi/runtime.h"
#include "tenon/runtime/dims.h"

namespace tenon::runtime {

using Tensors = std::span<const TenonNamedTensor>;

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b);

// After it is made, it allocates only on failure. It refers to the tensors that it was last given.
class Binding {
 public:
  explicit Binding(const artifact::ProgramT& program);

  // Checks the inputs' names, types and shapes, and settles every dim.
  void bind_inputs(Tensors inputs);
  // Checks the outputs against the inputs, and the memory of both.
  void bind_outputs(Tensors outputs);

  // For the steps of a run. A value outside the symbol's range is an error.
  void set_symbol(uint32_t index, int64_t value);

  const DimValues& dims() const { return dims_; }
  uint64_t allocation_bytes(size_t allocation) const { return allocation_bytes_[allocation]; }
  // Without data: the shapes to allocate, and those that the dims give now.
  Tensors wanted_outputs() const { return wanted_outputs_.tensors; }
  Tensors results();
  const DLTensor& input(size_t index) const { return *inputs_[index]; }
  const DLTensor& output(size_t index) const { return *outputs_[index]; }
  std::span<std::byte> input_memory(size_t index) const;
  std::span<std::byte> output_memory(size_t index) const;

 private:
  struct OutputShapes {
    explicit OutputShapes(const artifact::ProgramT& program);

    std::vector<std::vector<int64_t>> shapes;
    std::vector<TenonNamedTensor> tensors;
  };

  void bind_symbols();
  void check_input_sizes() const;
  void settle_shapes();
  void check_overlaps() const;
  [[noreturn]] void reject_input(size_t input, const std::string& detail) const;

  const artifact::ProgramT& program_;
  std::vector<const DLTensor*> inputs_;
  std::vector<const DLTensor*> outputs_;
  std::vector<int64_t> symbols_;
  // The input that gave each symbol its value.
  std::vector<std::optional<size_t>> binders_;

  // The symbols' values for which the members below hold, if `is_settled_`.
  std::vector<int64_t> settled_symbols_;
  bool is_settled_ = false;
  DimValues dims_;
  OutputShapes wanted_outputs_;
  std::vector<uint64_t> allocation_bytes_;

  OutputShapes results_;
};

}  // namespace tenon::runtime

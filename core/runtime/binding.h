// Matches a caller's tensors with a program's inputs and outputs.
#pragma once

#include <span>
#include <vector>

#include "tenon/runtime/dims.h"
#include "tenon/runtime/output_shapes.h"

namespace tenon::runtime {

bool has_valid_shape(const DLTensor& tensor);
uint64_t bytes_of(const DLTensor& tensor);
bool overlap(std::span<const std::byte> a, std::span<const std::byte> b);

// What matching needs of a program's inputs or of its outputs, worked out once.
struct PortIndex {
  explicit PortIndex(const std::vector<std::unique_ptr<artifact::TensorT>>& ports);

  std::vector<DType> dtypes;
  // Their positions, sorted by name.
  std::vector<size_t> by_name;
};

// After it is made, it allocates only on failure. It refers to the tensors that it was last given.
class Binding {
 public:
  explicit Binding(const artifact::ProgramT& program);

  // For the random numbers of the next inputs.
  void set_draw(int64_t seed, int64_t run);
  // Checks the inputs' names, types and shapes, and settles every dim. `length` is the state's.
  void bind_inputs(Tensors inputs, int64_t length);
  // Checks the outputs against the inputs, and the memory of both.
  void bind_outputs(Tensors outputs);

  // For the steps of a run. A value outside the symbol's range is an error.
  void set_symbol(uint32_t index, int64_t value);
  void set_dims(const artifact::SetDimsT& set);
  void check(const artifact::StepT& step) const;

  const DimValues& dims() const { return dims_; }
  uint64_t allocation_bytes(size_t allocation) const { return allocation_bytes_[allocation]; }
  // Without data: the shapes to allocate, and those that the dims give now.
  Tensors wanted_outputs() const { return wanted_outputs_.tensors; }
  Tensors results();
  // Whether the caller gave the output as output_shapes did, with a size of -1 and so no memory.
  bool lacks_memory(size_t output) const { return outputs_[output] == &no_memory_; }
  const DLTensor& input(size_t index) const { return *inputs_[index]; }
  const DLTensor& output(size_t index) const { return *outputs_[index]; }
  // Each input that starts where an output does, with that output.
  std::span<const std::pair<size_t, size_t>> aliases() const { return aliases_; }

 private:
  // The memory of an input or an output.
  struct Extent {
    bool is_output = false;
    size_t index = 0;
    uintptr_t begin = 0;
    uintptr_t end = 0;
  };

  void bind_symbols(int64_t length);
  void check_input_sizes() const;
  void run_prologue();
  void settle_shapes();
  void check_overlaps();
  [[noreturn]] void reject_input(size_t input, const std::string& detail) const;

  const artifact::ProgramT& program_;
  PortIndex input_index_;
  PortIndex output_index_;
  std::vector<const DLTensor*> inputs_;
  std::vector<const DLTensor*> outputs_;
  // Sorted by address, which the next run's tensors then usually are too.
  std::vector<Extent> extents_;
  std::vector<std::pair<size_t, size_t>> aliases_;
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
  std::vector<int64_t> new_values_;
  // Stands for an output that lacks memory.
  int64_t no_elements_ = 0;
  DLTensor no_memory_{.device = {kDLCPU, 0}, .ndim = 1, .shape = &no_elements_};
};

}  // namespace tenon::runtime

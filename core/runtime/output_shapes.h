// The names, types and shapes of a program's outputs, as the C API gives them.
#pragma once

#include <span>
#include <vector>

#include "tenon/abi/runtime.h"
#include "tenon/runtime/program.h"

namespace tenon::runtime {

using Tensors = std::span<const TenonNamedTensor>;

// The tensors have no data, and point into `shapes`. It allocates only when it is made.
struct OutputShapes {
  explicit OutputShapes(const artifact::ProgramT& program) {
    shapes.reserve(program.outputs.size());
    for (const auto& output : program.outputs) {
      std::vector<int64_t>& shape = shapes.emplace_back(output->shape.size());
      tensors.push_back({output->name.data(),
                         output->name.size(),
                         {.device = {kDLCPU, 0},
                          .ndim = static_cast<int>(shape.size()),
                          .dtype = info(dtype_of(*output)).dlpack,
                          .shape = shape.data()}});
    }
  }
  OutputShapes(const OutputShapes&) = delete;
  OutputShapes& operator=(const OutputShapes&) = delete;
  ~OutputShapes() = default;

  // Takes the shapes of the same program's outputs, and returns whether any differed.
  bool assign(Tensors others) {
    bool has_changed = false;
    for (size_t i = 0; i < shapes.size(); ++i) {
      for (size_t axis = 0; axis < shapes[i].size(); ++axis) {
        if (shapes[i][axis] == others[i].tensor.shape[axis]) continue;
        shapes[i][axis] = others[i].tensor.shape[axis];
        has_changed = true;
      }
    }
    return has_changed;
  }

  std::vector<std::vector<int64_t>> shapes;
  std::vector<TenonNamedTensor> tensors;
};

}  // namespace tenon::runtime

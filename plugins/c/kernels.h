// A graph's kernels, as C99.
#pragma once

#include <string>
#include <vector>

#include "tenon/ir/kernel.h"
#include "tenon/ir/wire.h"

namespace tenon::c99 {

struct Kernels {
  Kernels(const Graph& graph, const wire::BuildOptions& options);

  // The includes, and a static function for each kernel.
  std::string definitions() const;
  // A statement that runs a kernel on these expressions. It may set the uint32_t `fault`.
  std::string call(size_t entry, std::vector<std::string> buffers,
                   const std::vector<std::string>& dims) const;
  // The type of the elements of each buffer that a kernel takes.
  std::vector<DType> parameter_dtypes(size_t entry) const;

  std::vector<loop::Kernel> by_entry;
  // It lacks its payload.
  Program program;
};

const std::string& type_name(DType dtype);
// A constant expression of exactly this value.
std::string initializer(DType dtype, Scalar value);

}  // namespace tenon::c99

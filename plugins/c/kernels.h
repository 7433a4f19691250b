// A graph's kernels, as C99.
#pragma once

#include <string>
#include <vector>

#include "tenon/ir/kernel.h"
#include "tenon/ir/wire.h"

namespace tenon::c99 {

class Kernels {
 public:
  // Memory that a kernel needs for each thread, while it runs.
  struct Scratch {
    DType dtype = DType::F32;
    int64_t bytes = 0;
    // In the block of Program::Launch::scratch_bytes.
    int64_t offset = 0;
  };

  // C expressions for what a kernel takes.
  struct Arguments {
    std::vector<std::string> buffers;
    std::vector<std::string> scratch;
    // Points to two int64_t: the first task, and the one after the last, which may be too large.
    std::string tasks;
    // One for each of the launch's scalars.
    std::vector<std::string> dims;
  };

  Kernels(const wire::Target& target, const Graph& graph, const wire::BuildOptions& options);

  size_t size() const { return scheduled_.size(); }
  // The includes, and a static function for each kernel.
  std::string definitions() const;
  // A statement that runs a kernel. It may set the uint32_t `fault`.
  std::string call(size_t entry, const Arguments& arguments) const;
  // The type of the elements of each of a launch's buffers.
  std::vector<DType> parameter_dtypes(size_t entry) const;
  std::vector<Scratch> scratch(size_t entry) const;
  size_t dim_count(size_t entry) const { return scheduled_[entry].dims.size(); }

  // It lacks its payload.
  Program program;

 private:
  // By entry: as the program launches them, and as they are printed.
  std::vector<loop::Kernel> scheduled_;
  std::vector<loop::Kernel> legal_;
};

const std::string& type_name(DType dtype);
// A constant expression of exactly this value.
std::string initializer(DType dtype, Scalar value);

}  // namespace tenon::c99

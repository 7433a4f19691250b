// A CPU's kernels as source in C99, or in a dialect of that.
#pragma once

#include <string>
#include <vector>

#include "tenon/ir/wire.h"
#include "tenon/sdk/printer/dialect.h"
#include "tenon/sdk/program_builder.h"

namespace tenon::sdk::c {

// The includes, types and macros that the dialects below need.
std::string_view prelude();
Dialect dialect();
// For kernels with vector loops. GCC vectorises no loop in which one float's `?:` decides
// another's, as in a series of maxima.
Dialect branch_free_dialect();

// Why such kernels cannot compute the node, if they cannot: for claim_each. They count in 32 bits,
// and call no external function.
std::optional<std::string> objection(const Graph& graph, const Node& node);
// Makes a program's kernels fit for those 32 bits, or fails.
void limit_to_32_bits(ProgramBuilder& program);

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

  // Vector loops become loops of the kind `lanes`.
  Kernels(ProgramBuilder builder, const wire::BuildOptions& options,
          loop::LoopKind lanes = loop::LoopKind::Serial);

  size_t size() const { return scheduled_.size(); }
  // A static function for each kernel.
  std::string definitions(const Dialect& plain, const Dialect& with_vectors) const;
  // The function that sdk/host_compiler.h describes, which calls those.
  std::string launcher() const;
  // A statement that runs a kernel. It may set the uint32_t `fault`.
  std::string call(size_t entry, const Arguments& arguments) const;
  // The type of the elements of each of a launch's buffers.
  std::vector<DType> parameter_dtypes(size_t entry) const;
  std::vector<Scratch> scratch(size_t entry) const;

  // It lacks its payload.
  Program program;

 private:
  // By entry: as the program launches them, and as they are printed.
  std::vector<loop::Kernel> scheduled_;
  std::vector<loop::Kernel> legal_;
};

// Of the elements of a tensor in memory.
std::string type_name(DType dtype);
// A constant expression of exactly this value.
std::string initializer(DType dtype, Scalar value);

}  // namespace tenon::sdk::c
